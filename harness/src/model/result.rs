//! What became of one test on one machine.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{BinaryId, Kind, MachineId, TestId};

/// The name of the extra result that records a process which ended abnormally with no culprit.
pub const PROCESS_RESULT: &str = "(process)";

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
    /// Reports of the first release lack it, and `report` then takes the machine's mode.
    #[serde(default)]
    pub ran_in: Option<Place>,
    /// The call that moved the test's process from qemu-user to a real kernel.
    #[serde(default)]
    pub moved: Option<String>,
    /// The call that would have moved it, had it been able to move.
    #[serde(default)]
    pub unconfirmed: Option<String>,
}

/// The back end that ran a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    Native,
    User,
    System,
}

/// How one run of one test went.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub status: Status,
    pub seconds: Option<f64>,
    pub output: String,
    pub reason: Option<String>,
}

/// Where an outcome was found, and why there. The fields are those of a [`TestResult`].
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub ran_in: Place,
    pub moved: Option<String>,
    pub unconfirmed: Option<String>,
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
    /// These two are among the others too.
    pub moved: usize,
    pub unconfirmed: usize,
}

impl TestResult {
    pub fn new(machine: MachineId, test: TestId, outcome: Outcome, origin: Origin) -> TestResult {
        TestResult {
            machine,
            package: test.binary.package,
            binary: test.binary.name,
            kind: test.binary.kind,
            name: test.name,
            status: outcome.status,
            seconds: outcome.seconds.unwrap_or_default(),
            instructions: None,
            output: outcome.output,
            diagnosis: None,
            reason: outcome.reason,
            rerun: None,
            ran_in: Some(origin.ran_in),
            moved: origin.moved,
            unconfirmed: origin.unconfirmed,
        }
    }

    pub fn test(&self) -> TestId {
        let TestResult { package, kind, binary, name, .. } = self;
        BinaryId { package: package.clone(), kind: *kind, name: binary.clone() }.test(name)
    }

    /// The line of a test's first panic and the start of its message, or else why it failed.
    pub fn gist(&self) -> Vec<&str> {
        let mut lines = self.output.lines().skip_while(|line| !line.contains(" panicked at "));
        let place = lines.next().and_then(|line| line.get(line.find("panicked at ")?..));
        let is_message =
            |line: &&str| !line.starts_with("note: run with") && *line != "stack backtrace:";
        match place {
            Some(place) => {
                [place].into_iter().chain(lines.take_while(is_message).take(3)).collect()
            }
            None => self.reason.iter().flat_map(|reason| reason.lines()).take(1).collect(),
        }
    }

    /// A line on the process's move to a real kernel, or on the move that it could not make.
    pub fn note_on_origin(&self) -> Option<String> {
        let moved = self.moved.as_ref().map(|call| format!("moved to a real kernel by {call}"));
        let unconfirmed = self.unconfirmed.as_ref();
        moved.or(unconfirmed.map(|call| format!("unconfirmed: qemu-user may get {call} wrong")))
    }
}

impl Outcome {
    pub fn new(status: Status) -> Outcome {
        Outcome { status, seconds: None, output: String::new(), reason: None }
    }

    pub fn because(status: Status, reason: impl Into<String>) -> Outcome {
        Outcome { reason: Some(reason.into()), ..Outcome::new(status) }
    }
}

impl From<Place> for Origin {
    fn from(ran_in: Place) -> Origin {
        Origin { ran_in, moved: None, unconfirmed: None }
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
            counts.moved += usize::from(result.moved.is_some());
            counts.unconfirmed += usize::from(result.unconfirmed.is_some());
        }
        counts
    }
}

/// The closing line of a run.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { passed, failed, skipped, .. } = self;
        write!(f, "{passed} passed, {failed} failed, {skipped} skipped")
    }
}

/// A test's text must not move the cursor or retitle the window.
pub fn printable(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}
