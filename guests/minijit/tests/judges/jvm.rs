//! Holds the test files' expectations, and the interpreter, to what a real JVM does.

#[expect(dead_code, reason = "the front end's own test reads the columns")]
#[path = "../../../checker/tests/front/errors.rs"]
mod errors;
mod mutants;
mod mutate;
mod verdict;

use crate::{IS_GUEST_MACHINE, java_files};
use guest_flags::Flags;
use guest_program::CharacterClass;
use libtest_mimic::{Completion, Failed, Trial};
use minijit::{Engine, Outcome, TestFile};
use std::path::Path;
use std::process::{Command, Output};
use verdict::{JVM_OPTIONS, Verdict, verdicts};

struct Case {
    name: String,
    source: String,
    expected: Outcome,
}

pub fn trials() -> Vec<Trial> {
    let trial = |name: &str, check: fn() -> Result<(), Failed>| {
        Trial::ignorable_test(format!("jvm::{name}"), move || {
            if IS_GUEST_MACHINE {
                return Ok(Completion::ignored_with("starts the host's `java`"));
            }
            let modules = Command::new("java").arg("--list-modules").output();
            if !modules.is_ok_and(|listed| {
                String::from_utf8_lossy(&listed.stdout).contains("jdk.compiler")
            }) {
                return Ok(Completion::ignored_with("no JDK's `java` is on PATH"));
            }
            check().map(|()| Completion::Completed)
        })
    };
    vec![
        trial("test_files", test_files),
        trial("random_programs", random_programs),
        trial("mutants", mutants::check),
        trial("errors", errors),
        trial("exit_code", exit_code),
        trial("character_classes", character_classes),
    ]
}

fn test_files() -> Result<(), Failed> {
    let mut cases = Vec::new();
    for (name, path) in java_files() {
        let source = minijit::read_source(&path)?;
        let TestFile { no_jvm, expected, .. } = TestFile::parse(&source)?;
        cases.extend(no_jvm.is_none().then_some(Case { name, source, expected }));
    }
    judge(&cases)
}

fn random_programs() -> Result<(), Failed> {
    let count = std::env::var("MINIJIT_JVM_PROGRAMS").map_or(Ok(20), |count| count.parse())?;
    let case = |seed| {
        let source = guest_generator::program(seed);
        let expected =
            Engine::Interpreter.outcome(&guest_checker::check(&source)?, &Flags::default())?;
        Ok(Case { name: guest_generator::class_name(seed), source, expected })
    };
    judge(&(0..count).map(case).collect::<Result<Vec<_>, Failed>>()?)
}

/// What the front end's own tests call an error, javac does too.
fn errors() -> Result<(), Failed> {
    let cases: Vec<_> = errors::cases().filter(|case| !case.message.contains("outside")).collect();
    let verdicts = verdicts(cases.iter().map(|case| case.source.as_str()), Some(1))?;
    let accepted =
        cases.iter().zip(verdicts).filter(|(_, verdict)| !matches!(verdict, Verdict::Refused(_)));
    match String::from_iter(accepted.map(|(case, _)| format!("javac accepts {}\n", case.source))) {
        report if report.is_empty() => Ok(()),
        report => Err(report.into()),
    }
}

/// The judge sees an exception from inside. This is how one looks from outside, on both.
fn exit_code() -> Result<(), Failed> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/java/ThrowsDivisionByZero.java");
    let seen = |output: Output| {
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        (
            output.status.code(),
            output.stdout,
            message
                .split([':', '\n'])
                .find(|part| part.starts_with("Exception"))
                .map(str::to_owned),
        )
    };
    let theirs = seen(Command::new("java").args(JVM_OPTIONS).arg(&file).output()?);
    let ours = seen(Command::new(env!("CARGO_BIN_EXE_minijit")).arg("run").arg(&file).output()?);
    assert_eq!(ours, theirs);
    assert_eq!(ours.0, Some(1));
    Ok(())
}

/// Every code point on Java 17. Other versions follow another Unicode, so only Latin-1 there.
fn character_classes() -> Result<(), Failed> {
    let version = Command::new("java").arg("--version").output()?.stdout;
    let is_17 = String::from_utf8(version)?
        .split(' ')
        .nth(1)
        .is_some_and(|number| number.starts_with("17"));
    let last = if is_17 { 0x11_0000 } else { 0xFF };
    let case = |class: CharacterClass| {
        Case {
        name: format!("{class:?}"),
        source: format!(
            "class {class:?} {{ public static void main(String[] args) {{ for (int c = -1; c <= {last}; c++)
                if (Character.is{class:?}(c) != Character.is{class:?}(c - 1)) System.out.println(c); }} }}"
        ),
        expected: Outcome {
            output: (-1..=last).filter(|&c| class.contains(c) != class.contains(c - 1)).map(|c| format!("{c}\n")).collect(),
            exception: None,
        },
    }
    };
    judge(&CharacterClass::ALL.map(case))
}

fn judge(cases: &[Case]) -> Result<(), Failed> {
    let verdicts = verdicts(cases.iter().map(|case| case.source.as_str()), None)?;
    for (Case { name, source, expected }, verdict) in cases.iter().zip(verdicts) {
        let jvm = match verdict {
            Verdict::Refused(message) => {
                return Err(format!("javac refuses {name}: {message}").into());
            }
            Verdict::Unfinished => return Err(format!("{name} has no `main`").into()),
            Verdict::Ran(outcome) => outcome,
        };
        if let Some(difference) = expected.difference_from(&jvm) {
            let file = TestFile::render(source, &Flags::default(), &jvm);
            return Err(format!("// {name} is not as on the JVM: {difference}\n{file}").into());
        }
    }
    Ok(())
}
