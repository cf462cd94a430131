//! Finds out which protocol a test binary speaks, and which tests it has.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::protocol::{Protocol, json};
use super::{Listed, Program};
use crate::build::Binary;
use crate::model::{Outcome, Status};
use crate::plan::Selection;
use crate::process::output::{Captured, capture};
use crate::process::{Conduct, Ending, Launcher, Process};
use crate::tasks::Cancel;

const TERSE_LIST: [&str; 3] = ["--list", "--format", "terse"];

/// The binary did not get as far as listing its tests.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.output.trim())]
pub struct Unlistable(pub Outcome);

/// Kept beside a binary. libtest's list is fixed when it is linked; a custom harness's is not.
#[derive(Serialize, Deserialize)]
struct Remembered {
    stamp: (SystemTime, u64),
    protocol: Protocol,
    tests: Option<Vec<Listed>>,
}

pub struct Lister<'a> {
    pub binary: &'a Binary,
    /// Asked for only if the binary has to be run.
    pub launcher: &'a dyn Fn() -> anyhow::Result<Arc<dyn Launcher>>,
    /// Where a process that leaves the allow-list goes, if anywhere.
    pub kernel: Option<&'a dyn Fn() -> anyhow::Result<Arc<dyn Launcher>>>,
    pub selection: &'a Selection,
    pub limit: Duration,
    pub cancel: &'a Cancel,
}

/// Changes when the program is built anew.
pub(super) fn stamp(program: &Path) -> std::io::Result<(SystemTime, u64)> {
    let metadata = fs::metadata(program)?;
    Ok((metadata.modified()?, metadata.len()))
}

impl Lister<'_> {
    pub fn program(&self) -> anyhow::Result<Program> {
        let process = self.process();
        let stamp = stamp(&process.program)?;
        let path = process.program.with_added_extension("xarch-list");
        let is_usual = self.selection.passed_on.is_empty();
        let remembered =
            fs::read(&path).ok().and_then(|json| serde_json::from_slice::<Remembered>(&json).ok());
        let (protocol, tests) = match remembered.filter(|old| old.stamp == stamp && is_usual) {
            Some(Remembered { protocol, tests: Some(tests), .. }) => (protocol, tests),
            Some(Remembered { protocol, .. }) => self.list_custom(protocol)?,
            None => {
                let (protocol, tests) = match self.binary.uses_libtest {
                    true => self.list_libtest()?,
                    false => self.list_custom(likely_protocol(&fs::read(&process.program)?))?,
                };
                if is_usual {
                    let fixed = self.binary.uses_libtest.then(|| tests.clone());
                    xarch_images::write_if_changed(
                        &path,
                        &serde_json::to_vec(&Remembered { stamp, protocol, tests: fixed })?,
                        0o644,
                    )?;
                }
                (protocol, tests)
            }
        };
        Ok(Program { process, protocol, tests: tests.into() })
    }

    fn process(&self) -> Process {
        let mut process = self.binary.process.clone();
        if self.binary.uses_libtest && !self.binary.has_unstable_options {
            // Any value makes libtest take `-Z`. This one means nothing to a compiler that a test starts.
            process.env.entry("RUSTC_BOOTSTRAP".into()).or_insert_with(|| "0".into());
        }
        process
    }

    fn ask(&self, process: &Process) -> anyhow::Result<Captured> {
        let process = process.with_args(&self.selection.passed_on);
        let mut output = capture(&*(self.launcher)()?, &process, self.limit, self.cancel)?;
        // A custom harness may choose its tests by what it finds out about the machine.
        let is_fixed = self.binary.uses_libtest && output.succeeded();
        if let (Some(kernel), Conduct { left_list: Some(_), needs_host: None }, false) =
            (self.kernel, &output.conduct, is_fixed)
        {
            let there = capture(&*kernel()?, &process, self.limit, self.cancel)?;
            if there.conduct.needs_host.is_none() {
                output = there;
            }
        }
        match &output.ending {
            Some(Ending::MachineFault(cause)) => anyhow::bail!("{cause}"),
            _ => Ok(output),
        }
    }

    fn list_libtest(&self) -> anyhow::Result<(Protocol, Vec<Listed>)> {
        // A libtest that lacks any of these options refuses them here.
        let options = ["--list", "--logfile", "/dev/null"].into_iter().chain(json::OPTIONS);
        let output = self.ask(&self.process().with_args(options))?;
        match json::listing(&output.stdout).filter(|_| output.succeeded()) {
            Some(tests) => Ok((Protocol::Libtest, tests)),
            None if output.ending.is_none() => Err(unlistable(output)),
            None => match self.list_tersely()?.map_err(unlistable)? {
                // It took the options, and left without a word.
                tests if tests.is_empty() && output.succeeded() => Err(unlistable(output)),
                tests => Ok((Protocol::PlainLibtest, tests)),
            },
        }
    }

    fn list_custom(&self, protocol: Protocol) -> anyhow::Result<(Protocol, Vec<Listed>)> {
        let opaque = || (Protocol::Opaque, vec![Listed::named(&self.binary.id.name)]);
        if protocol == Protocol::Opaque {
            return Ok(opaque());
        }
        match self.list_tersely()? {
            Ok(tests) if protocol == Protocol::Mimic || !tests.is_empty() => Ok((protocol, tests)),
            Err(output)
                if output.ending.is_none()
                    || protocol == Protocol::Mimic && !output.succeeded() =>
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
        let Some(names) = self.names_in(&all) else {
            return Ok(Err(all));
        };
        let mut tests: Vec<Listed> = names.into_iter().map(Listed::named).collect();
        if !tests.is_empty() {
            let output = self.ask(&list.with_args(["--ignored"]))?;
            let Some(ignored) = self.names_in(&output) else {
                return Ok(Err(output));
            };
            let ignored: std::collections::HashSet<&str> = ignored.into_iter().collect();
            for test in tests.iter_mut().filter(|test| ignored.contains(test.name.as_str())) {
                test.ignored = Some(String::new());
            }
        }
        Ok(Ok(tests))
    }

    /// A custom harness must print nothing else, or we may have misunderstood it.
    fn names_in<'o>(&self, output: &'o Captured) -> Option<Vec<&'o str>> {
        let lines = output.stdout.lines().filter(|line| !line.is_empty());
        let names = lines.map(|line| {
            [": test", ": benchmark", ": bench"].iter().find_map(|kind| line.strip_suffix(kind))
        });
        let names = names.filter(|name| name.is_some() || !self.binary.uses_libtest);
        names.collect::<Option<_>>().filter(|_| output.succeeded())
    }
}

/// Asking a program that ignores its arguments would run it twice, so look for signs first.
fn likely_protocol(executable: &[u8]) -> Protocol {
    let mentions = |word: &str| memchr::memmem::find(executable, word.as_bytes()).is_some();
    if mentions("libtest-mimic") && mentions("failed to create logfile") {
        Protocol::Mimic
    } else if mentions("terse") && mentions(": test") || mentions("terse") && mentions(": bench") {
        Protocol::ByName
    } else {
        Protocol::Opaque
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
