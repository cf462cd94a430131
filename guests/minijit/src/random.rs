//! Random programs, judged by the interpreter.

use crate::{Engine, Outcome, TestFile};
use guest_flags::Flags;
use guest_jit::Jit;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs a seed's program on `engine`, with the seed's flags, and returns what it should show.
///
/// # Errors
/// If it shows anything else, or the compiler panics: a test file that reproduces that.
pub fn check_random_program(seed: u64, engine: Engine) -> Result<Outcome, String> {
    check_random_program_with(seed, &guest_generator::flags(seed), engine, |_| ())
}

/// As [`check_random_program`], with other flags and a look at the JIT.
pub fn check_random_program_with(
    seed: u64,
    flags: &Flags,
    engine: Engine,
    inspect: impl FnOnce(&Jit),
) -> Result<Outcome, String> {
    let source = guest_generator::program(seed);
    let failure = |problem: &dyn std::fmt::Display, expected: &Outcome| {
        let file = TestFile::render(&source, flags, expected);
        format!("// Seed {seed} fails on {engine}: {problem}\n{file}")
    };
    let nothing = Outcome::default();
    let program = guest_checker::check(&source).map_err(|error| failure(&error, &nothing))?;
    let plain = Flags { max_heap_size: flags.max_heap_size, ..Flags::default() };
    let expected = (Engine::Interpreter.outcome(&program, &plain))
        .map_err(|error| failure(&error, &nothing))?;
    let run = AssertUnwindSafe(|| engine.outcome_and_inspect(&program, flags, inspect));
    let problem = match catch_unwind(run) {
        Ok(Ok(found)) => found.difference_from(&expected),
        Ok(Err(error)) => Some(error.to_string()),
        Err(_) => Some("the compiler panicked".to_owned()),
    };
    match problem {
        Some(problem) => Err(failure(&problem, &expected)),
        None => Ok(expected),
    }
}
