//! The JSON report. Users store these, so a field's name and meaning never change within a format.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Code;

pub const FORMAT: u32 = 1;

/// The name of the extra result that records a process which ended abnormally with no culprit.
pub const PROCESS_RESULT: &str = "(process)";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    pub run: Run,
    pub machines: Vec<MachineInfo>,
    pub results: Vec<TestResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub started: jiff::Timestamp,
    pub commit: Option<String>,
    pub profile: String,
    pub features: Vec<String>,
    pub shard: Option<Shard>,
    /// Whether `--fast` changed the profile.
    #[serde(default)]
    pub fast: bool,
    /// Why the run is incomplete, if it is.
    #[serde(default)]
    pub error: Option<RunError>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunError {
    pub stage: Stage,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Usage,
    Setup,
    Build,
    Interrupted,
}

/// One of `count` parts of a run, numbered from 1 and written `2/3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

/// Such as `s390x/z15`, `ppc64le/power9/system-64k` or `host`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MachineId(pub String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineInfo {
    pub id: MachineId,
    pub arch: String,
    pub cpu: String,
    pub mode: Mode,
    pub page_size: u32,
    pub qemu: Option<String>,
    pub rustc: String,
    /// The CPU that the code was compiled for.
    #[serde(default)]
    pub target_cpu: Option<String>,
    /// Versions of the other parts, such as `sysroot` and `kernel`.
    #[serde(default)]
    pub parts: BTreeMap<String, String>,
    /// Wall time during which a test was running here.
    #[serde(default)]
    pub seconds: f64,
    /// Not asked for: it only takes tests that cannot run on the chosen machine, such as a
    /// proc macro's or those that need system mode.
    #[serde(default)]
    pub auxiliary: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Native,
    User,
    System,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub machine: MachineId,
    pub package: String,
    pub binary: String,
    pub kind: Kind,
    pub name: String,
    pub status: Status,
    /// Wall time, which is emulated time on any machine but the host.
    pub seconds: f64,
    pub instructions: Option<u64>,
    pub output: String,
    pub diagnosis: Option<Diagnosis>,
    /// One line on the status: why it was skipped, which signal ended it, what was expected.
    #[serde(default)]
    pub reason: Option<String>,
    /// For a failure, the command that reruns exactly this test.
    #[serde(default)]
    pub rerun: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Lib,
    Bin,
    Test,
    Example,
    Bench,
    Doc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    Crashed,
    TimedOut,
    Skipped,
    Flaky,
    ExpectedFailure,
    NotRun,
}

/// The three columns of a summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub cause: Cause,
    /// The evidence, one finding a line.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Endianness,
    PageSize,
    CpuFeature,
    CharSignedness,
    UserModeLimit,
    Emulator,
    StackOverflow,
    Architecture,
    Everywhere,
    /// The test both passes and fails on the same machine.
    Random,
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Report {
    pub fn counts(&self) -> Counts {
        self.results.iter().collect()
    }

    pub fn counts_on(&self, machine: &MachineId) -> Counts {
        let results = self.results.iter();
        results.filter(|result| result.machine == *machine).collect()
    }

    /// The chosen machines on which no test executed.
    pub fn idle_machines(&self) -> impl Iterator<Item = &MachineInfo> {
        self.machines.iter().filter(|machine| {
            let Counts { passed, failed, .. } = self.counts_on(&machine.id);
            !machine.auxiliary && passed + failed == 0
        })
    }

    pub fn exit_code(&self) -> Code {
        match self.run.error.as_ref().map(|error| error.stage) {
            Some(stage) => stage.into(),
            None if self.counts().failed > 0 => Code::TestFailed,
            None if self.machines.is_empty() || self.idle_machines().next().is_some() => {
                Code::NoTests
            }
            None => Code::Success,
        }
    }
}

impl Status {
    /// Whether the test ran, and did not pass.
    pub fn is_own_failure(self) -> bool {
        matches!(self, Status::Failed | Status::Crashed | Status::TimedOut)
    }

    pub fn verdict(self) -> Verdict {
        match self {
            Status::Passed | Status::Flaky | Status::ExpectedFailure => Verdict::Passed,
            Status::Failed | Status::Crashed | Status::TimedOut | Status::NotRun => Verdict::Failed,
            Status::Skipped => Verdict::Skipped,
        }
    }
}

impl<'a> FromIterator<&'a TestResult> for Counts {
    fn from_iter<I: IntoIterator<Item = &'a TestResult>>(results: I) -> Self {
        let mut counts = Counts::default();
        for result in results {
            match result.status.verdict() {
                Verdict::Passed => counts.passed += 1,
                Verdict::Failed => counts.failed += 1,
                Verdict::Skipped => counts.skipped += 1,
            }
        }
        counts
    }
}

/// The closing line of a run.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { passed, failed, skipped } = self;
        write!(f, "{passed} passed, {failed} failed, {skipped} skipped")
    }
}

impl fmt::Display for MachineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// These print as they are spelled in JSON.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_serialized!(Mode, Kind, Status, Cause, Stage);

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some((index.trim().parse().ok()?, count.trim().parse().ok()?))
        });
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index, count }),
            _ => Err(format!("`{text}` is no shard: write I/N with I from 1 to N, such as 1/3")),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> String {
        shard.to_string()
    }
}
