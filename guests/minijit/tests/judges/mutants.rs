//! Holds what the front end accepts, and what that prints, to javac and java. The engines share
//! the front end, so comparing them with each other cannot see its faults.

use super::mutate::mutant;
use super::verdict::{Verdict, verdicts};
use crate::java_files;
use fastrand::Rng;
use guest_checker::Refusal;
use guest_flags::Flags;
use guest_program::Exception;
use libtest_mimic::Failed;
use minijit::{Engine, Outcome, TestFile};
use std::collections::BTreeMap;

/// Below the interpreter's limit on calls, so that no recursion which ends on the JVM is too deep.
const STEPS: u32 = 90_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Agreement {
    BothRefuse,
    OutsideSubset,
    /// Both accept it, but it runs too long, out of memory or unpredictably, or has no `main`.
    BothAccept,
    SameOutcome,
}

pub fn check() -> Result<(), Failed> {
    let setting =
        |name, default| std::env::var(name).map_or(Ok(default), |text| text.parse::<u64>());
    let (count, first) = (setting("MINIJIT_MUTANTS", 300)?, setting("MINIJIT_MUTANT_SEED", 0)?);
    let mut originals = Vec::new();
    for (_, path) in java_files() {
        let source = minijit::read_source(&path)?;
        if TestFile::parse(&source)?.no_jvm.is_none() {
            let code: String =
                source.split_inclusive('\n').filter(|line| !line.starts_with("//")).collect();
            originals.push(code);
        }
    }
    let sources = Vec::from_iter((first..first + count).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        mutant(&originals[rng.usize(..originals.len())], &mut rng)
    }));
    let verdicts = verdicts(sources.iter().map(String::as_str), Some(STEPS))?;

    let (mut tally, mut failures) = (BTreeMap::<_, u64>::new(), String::new());
    for ((seed, source), verdict) in (first..).zip(&sources).zip(verdicts) {
        let compared = std::panic::catch_unwind(|| compare(source, verdict));
        match compared.unwrap_or_else(|_| Err("minijit panicked".into())) {
            Ok(agreement) => *tally.entry(agreement).or_default() += 1,
            Err(problem) => {
                let path = format!("{}/Mutant{seed}.java", env!("CARGO_TARGET_TMPDIR"));
                std::fs::write(&path, source)?;
                failures += &format!("{path}: {problem}\n");
            }
        }
    }
    println!("{count} mutants: {tally:?}");
    let [refused, outside, same] =
        [Agreement::BothRefuse, Agreement::OutsideSubset, Agreement::SameOutcome]
            .map(|agreement| tally.get(&agreement).copied().unwrap_or(0));
    match count - refused {
        _ if !failures.is_empty() => Err(failures.into()),
        valid if outside * 10 > valid => {
            Err(format!("{outside} of {valid} valid mutants are outside the subset").into())
        }
        _ if refused == 0 || same == 0 => Err("the mutants should be both refused and run".into()),
        _ => Ok(()),
    }
}

fn compare(source: &str, verdict: Verdict) -> Result<Agreement, String> {
    let (program, expected) = match (guest_checker::check(source), verdict) {
        (Err(_), Verdict::Refused(_)) => return Ok(Agreement::BothRefuse),
        (Ok(_), Verdict::Refused(message)) => {
            return Err(format!("accepted, but javac says {message}"));
        }
        (Err(error), _) if error.refusal == Refusal::OutsideSubset => {
            return Ok(Agreement::OutsideSubset);
        }
        (Err(error), _) => return Err(format!("javac accepts it, but {error}")),
        (Ok(_), Verdict::Unfinished) => return Ok(Agreement::BothAccept),
        (Ok(program), Verdict::Ran(expected)) => (program, expected),
    };
    // The limits of the heap and of the stack are each machine's own.
    let is_exhausted = |outcome: &Outcome| {
        [Exception::OutOfMemory, Exception::StackOverflow]
            .iter()
            .any(|each| outcome.exception.as_deref() == Some(each.java_name()))
    };
    for engine in [Engine::Interpreter, Engine::OPTIMISED_GRAPH] {
        let found =
            engine.outcome(&program, &Flags::default()).map_err(|error| error.to_string())?;
        match found.difference_from(&expected) {
            Some(_) if is_exhausted(&expected) || is_exhausted(&found) => {
                return Ok(Agreement::BothAccept);
            }
            Some(difference) => return Err(format!("on {engine}, {difference}")),
            None => {}
        }
    }
    Ok(Agreement::SameOutcome)
}
