//! `minijit fuzz` and `minijit generate`.

use crate::FlagArguments;
use anyhow::Result;
use clap::Args;
use guest_jit::{Jit, Statistics, Variant};
use minijit::{Engine, check_random_program_with};
use std::collections::BTreeSet;
use std::io::{Write, stdout};
use std::process::ExitCode;

#[derive(Args)]
pub struct Fuzz {
    /// How many programs to try
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    flags: FlagArguments,
}

impl Fuzz {
    pub fn execute(self) -> Result<ExitCode> {
        let engine = Engine::best();
        let (mut lines, mut exceptions) = (0, 0);
        let mut coverage = Variant::host().map(Coverage::new);
        for seed in (0..self.count).map(|offset| self.seed.wrapping_add(offset)) {
            let flags = self.flags.over(guest_generator::flags(seed))?;
            let inspect = |jit: &Jit| coverage.iter_mut().for_each(|it| it.add(jit));
            match check_random_program_with(seed, &flags, engine, inspect) {
                Ok(outcome) => {
                    lines += outcome.output.lines().count();
                    exceptions += usize::from(outcome.exception.is_some());
                }
                Err(test_file) => {
                    write!(stdout(), "{test_file}")?;
                    eprintln!("seed {seed} failed; the output is a test file that reproduces it");
                    return Ok(ExitCode::FAILURE);
                }
            }
        }
        writeln!(
            stdout(),
            "{engine} agrees with the interpreter on {} programs ({lines} lines of output, {exceptions} exceptions)",
            self.count
        )?;
        if let Some(coverage) = coverage {
            writeln!(stdout(), "{coverage}")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// What the programs have used of a back end and its code cache.
struct Coverage {
    variant: Variant,
    unused: BTreeSet<String>,
    statistics: Statistics,
}

impl Coverage {
    fn new(variant: Variant) -> Self {
        Self { variant, unused: guest_jit::lowerings(variant), statistics: Statistics::default() }
    }

    fn add(&mut self, jit: &Jit) {
        self.statistics += jit.statistics();
        if !self.unused.is_empty() {
            self.unused = &self.unused - &jit.lowerings();
        }
    }
}

impl std::fmt::Display for Coverage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let total = guest_jit::lowerings(self.variant).len();
        writeln!(f, "{}", self.statistics)?;
        write!(f, "they use {} of {total} lowerings", total - self.unused.len())?;
        self.unused.iter().try_for_each(|name| write!(f, "\nunused: {name}"))
    }
}

pub fn generate(seed: u64) -> Result<ExitCode> {
    write!(stdout(), "{}", guest_generator::program(seed))?;
    Ok(ExitCode::SUCCESS)
}
