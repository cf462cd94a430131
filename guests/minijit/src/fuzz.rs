//! `minijit fuzz` and `minijit generate`.

use anyhow::Result;
use clap::Args;
use guest_ir::generator;
use minijit::{Engine, check_random_program};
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
}

impl Fuzz {
    pub fn execute(self) -> Result<ExitCode> {
        let engine = Engine::best();
        let (mut lines, mut exceptions) = (0, 0);
        for seed in (0..self.count).map(|offset| self.seed.wrapping_add(offset)) {
            match check_random_program(seed, engine) {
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
        Ok(ExitCode::SUCCESS)
    }
}

pub fn generate(seed: u64) -> Result<ExitCode> {
    write!(stdout(), "{}", generator::program(seed))?;
    Ok(ExitCode::SUCCESS)
}
