//! Finds out which protocol a test binary speaks, and which tests it has.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Outcome;
use super::dialect::{Dialect, Listed, Program};
use crate::build::Binary;
use crate::model::Status;
use crate::plan::Selection;
use crate::process::output::{Captured, capture};
use crate::process::{Ending, Launcher, Process};
use crate::tasks::Cancel;

const TERSE_LIST: [&str; 3] = ["--list", "--format", "terse"];

/// The binary did not get as far as listing its tests.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.output.trim())]
pub struct Unlistable(pub Outcome);

/// Kept beside a binary. libtest's list is fixed when it is linked; a custom harness's is not.
#[derive(Serialize, Deserialize)]
struct Remembered {
    stamp: (SystemTime, u64),
    dialect: Dialect,
    tests: Option<Vec<Listed>>,
}

pub struct Lister<'a> {
    pub binary: &'a Binary,
    pub launcher: &'a dyn Launcher,
    pub selection: &'a Selection,
    pub limit: Duration,
    pub cancel: &'a Cancel,
}

pub fn beside(binary: &Binary, extension: &str) -> PathBuf {
    binary.process.program.with_added_extension(extension)
}

impl Lister<'_> {
    pub fn program(&self) -> anyhow::Result<Program> {
        let process = self.process();
        let metadata = fs::metadata(&process.program)?;
        let stamp = (metadata.modified()?, metadata.len());
        let path = beside(self.binary, "xarch-list");
        let is_usual = self.selection.passed_on.is_empty();
        let remembered =
            fs::read(&path).ok().and_then(|json| serde_json::from_slice::<Remembered>(&json).ok());
        let (dialect, tests) = match remembered.filter(|old| old.stamp == stamp && is_usual) {
            Some(Remembered { dialect, tests: Some(tests), .. }) => (dialect, tests),
            Some(Remembered { dialect, .. }) => self.list_custom(dialect)?,
            None => {
                let (dialect, tests) = match self.binary.uses_libtest {
                    true => self.list_libtest()?,
                    false => self.list_custom(likely_dialect(&fs::read(&process.program)?))?,
                };
                if is_usual {
                    let fixed = self.binary.uses_libtest.then(|| tests.clone());
                    xarch_images::write_if_changed(
                        &path,
                        &serde_json::to_vec(&Remembered { stamp, dialect, tests: fixed })?,
                        0o644,
                    )?;
                }
                (dialect, tests)
            }
        };
        Ok(Program { process, dialect, tests: tests.into() })
    }

    fn process(&self) -> Process {
        let mut process = self.binary.process.clone();
        if self.binary.uses_libtest && !self.binary.has_unstable_options {
            // Any value makes libtest take `-Z`. This one keeps a compiler that a test starts stable.
            process.env.entry("RUSTC_BOOTSTRAP".into()).or_insert_with(|| "-1".into());
        }
        process
    }

    fn ask(&self, process: &Process) -> anyhow::Result<Captured> {
        let output = capture(
            self.launcher,
            &process.with_args(&self.selection.passed_on),
            self.limit,
            self.cancel,
        )?;
        match &output.ending {
            Some(Ending::MachineFault(cause)) => anyhow::bail!("{cause}"),
            _ => Ok(output),
        }
    }

    fn list_libtest(&self) -> anyhow::Result<(Dialect, Vec<Listed>)> {
        let process =
            self.process().with_args(["--list", "-Z", "unstable-options", "--format", "json"]);
        let output = self.ask(&process)?;
        match parse_json(&output) {
            Some(tests) => Ok((Dialect::Libtest, tests)),
            None if output.ending.is_none() => Err(unlistable(output)),
            None => match self.list_tersely()?.map_err(unlistable)? {
                // It took the options, and left without a word.
                tests if tests.is_empty() && output.succeeded() => Err(unlistable(output)),
                tests => Ok((Dialect::PlainLibtest, tests)),
            },
        }
    }

    fn list_custom(&self, dialect: Dialect) -> anyhow::Result<(Dialect, Vec<Listed>)> {
        let opaque = || (Dialect::Opaque, vec![Listed::named(&self.binary.id.name)]);
        if dialect == Dialect::Opaque {
            return Ok(opaque());
        }
        match self.list_tersely()? {
            Ok(tests) if dialect == Dialect::Mimic || !tests.is_empty() => Ok((dialect, tests)),
            Err(output)
                if output.ending.is_none() || dialect == Dialect::Mimic && !output.succeeded() =>
            {
                Err(unlistable(output))
            }
            _ => Ok(opaque()),
        }
    }

    /// The inner error is the output that is no list.
    fn list_tersely(&self) -> anyhow::Result<Result<Vec<Listed>, Captured>> {
        let list = self.process().with_args(TERSE_LIST);
        let all = self.ask(&list)?;
        let Some(names) = parse_terse(&all, self.binary.uses_libtest) else {
            return Ok(Err(all));
        };
        let mut tests: Vec<Listed> = names.into_iter().map(Listed::named).collect();
        if !tests.is_empty() {
            let output = self.ask(&list.with_args(["--ignored"]))?;
            let Some(ignored) = parse_terse(&output, self.binary.uses_libtest) else {
                return Ok(Err(output));
            };
            let ignored: std::collections::HashSet<&str> = ignored.into_iter().collect();
            for test in tests.iter_mut().filter(|test| ignored.contains(test.name.as_str())) {
                test.ignored = Some(String::new());
            }
        }
        Ok(Ok(tests))
    }
}

/// Asking a program that ignores its arguments would run it twice, so look for signs first.
fn likely_dialect(executable: &[u8]) -> Dialect {
    let mentions = |word: &str| memchr::memmem::find(executable, word.as_bytes()).is_some();
    if mentions("libtest-mimic") && mentions("failed to create logfile") {
        Dialect::Mimic
    } else if mentions("terse") && mentions(": test") || mentions("terse") && mentions(": bench") {
        Dialect::ByName
    } else {
        Dialect::Opaque
    }
}

fn unlistable(output: Captured) -> anyhow::Error {
    let outcome = match &output.ending {
        Some(ending) => {
            Outcome::because(Status::Crashed, format!("{ending} instead of listing its tests"))
        }
        None => Outcome::because(Status::TimedOut, "did not list its tests in time"),
    };
    Unlistable(Outcome { output: output.stdout + &output.stderr, ..outcome }).into()
}

/// libtest does not escape the reason for ignoring a test, so this output is not quite JSON.
pub(super) fn parse_json(output: &Captured) -> Option<Vec<Listed>> {
    let (listing, summary) =
        output.stdout.rsplit_once(r#"{ "type": "suite", "event": "completed""#)?;
    let test = |entry: &str| {
        let (name, rest) = entry.split_once(r#"", "ignore": "#)?;
        let (is_ignored, rest) = rest.split_once(r#", "ignore_message": ""#)?;
        let (reason, _) = rest.rsplit_once(r#"", "source_path": "#)?;
        let name: String = serde_json::from_str(&format!("\"{name}\"")).ok()?;
        Some(Listed {
            ignored: is_ignored.parse::<bool>().ok()?.then(|| reason.to_owned()),
            ..Listed::named(name)
        })
    };
    let tests: Vec<Listed> = listing
        .split(r#""event": "discovered", "name": ""#)
        .skip(1)
        .map(test)
        .collect::<Option<_>>()?;
    (output.succeeded() && summary.contains(&format!(r#""total": {},"#, tests.len())))
        .then_some(tests)
}

/// A custom harness must print nothing else, or we may have misunderstood it.
fn parse_terse(output: &Captured, tolerate_noise: bool) -> Option<Vec<&str>> {
    let lines = output.stdout.lines().filter(|line| !line.is_empty());
    let names = lines.map(|line| {
        [": test", ": benchmark", ": bench"].iter().find_map(|kind| line.strip_suffix(kind))
    });
    names
        .filter(|name| name.is_some() || !tolerate_noise)
        .collect::<Option<_>>()
        .filter(|_| output.succeeded())
}
