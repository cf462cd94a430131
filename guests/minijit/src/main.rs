//! The command line. Each subcommand has a file of its own.

mod check;
mod fuzz;
mod graphs;
mod run;
mod target;

use anyhow::Result;
use clap::{Args, Parser};
use guest_flags::Flags;
use guest_program::Program;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// An optimising compiler and an interpreter for a subset of Java.
#[derive(Parser)]
#[command(name = "minijit", version, after_help = EXAMPLES)]
enum Command {
    /// Run a program
    Run(run::Run),
    /// Check the @IR rules of a program's @Test methods, and run the tests
    Check(check::Check),
    /// Compare the compiler with the interpreter on random programs
    Fuzz(fuzz::Fuzz),
    /// Print the random program of a seed
    Generate { seed: u64 },
    /// List the flags with their default values
    Flags,
}

const EXAMPLES: &str = "\
Examples:
  minijit run Sieve.java
  minijit run --interpret Sieve.java
  minijit run --print-assembly --target power9 Sieve.java
  minijit run --graph-html sieve.html Sieve.java
  minijit check Rules.java
  minijit run --flag Inline=false --flag Collector=concurrent Sieve.java";

/// The program and how to compile it.
#[derive(Args)]
struct Input {
    /// A Java source file
    file: PathBuf,
    #[command(flatten)]
    flags: FlagArguments,
}

impl Input {
    fn load(&self) -> Result<(Program, Flags)> {
        let flags = self.flags.over(Flags::default())?;
        Ok((minijit::load(&self.file)?, flags))
    }
}

#[derive(Args)]
struct FlagArguments {
    /// Set a flag; `minijit flags` lists them
    #[arg(long = "flag", value_name = "NAME=VALUE")]
    assignments: Vec<String>,
}

impl FlagArguments {
    fn over(&self, mut flags: Flags) -> Result<Flags> {
        for assignment in &self.assignments {
            flags.assign(assignment).map_err(|error| anyhow::anyhow!("error: {error}"))?;
        }
        Ok(flags)
    }
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(run) => run.execute(),
        Command::Check(check) => check.execute(),
        Command::Fuzz(fuzz) => fuzz.execute(),
        Command::Generate { seed } => fuzz::generate(seed),
        Command::Flags => list_flags(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::from(2)
    })
}

fn list_flags() -> Result<ExitCode> {
    let defaults = Flags::default();
    for flag in Flags::ALL {
        if let Some(value) = defaults.get(flag.name) {
            writeln!(std::io::stdout(), "{:<30} {value:<9} {}", flag.name, flag.help)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
