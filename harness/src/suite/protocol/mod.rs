//! How to read the answers of each kind of test program.

pub(super) mod exit;
pub mod json;
pub(super) mod libtest;
pub(super) mod mimic;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::model::Outcome;
use crate::process::{Ending, Stream};

/// The output kept of one test: its first and its last half.
pub const MOST_OUTPUT: usize = 1 << 20;

/// How libtest and libtest-mimic exit after a failure.
pub const FAILURE: Ending = Ending::Code(101);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    Libtest,
    /// libtest without its JSON output or its log: slower, as each test needs a process.
    PlainLibtest,
    Mimic,
    /// A custom harness that lists its tests and runs one by name, as nextest specifies.
    ByName,
    /// A custom harness that speaks no protocol, and so is one test.
    Opaque,
    Doctest,
    /// Runs only as a [fork server](crate::process::forks).
    MergedDoctests,
    /// The host's rustdoc, which compiles and runs all of a library's doctests as one test.
    Rustdoc,
}

impl Protocol {
    /// Whether one process can run several tests.
    pub fn shares_process(self) -> bool {
        matches!(self, Protocol::Libtest | Protocol::Mimic)
    }
}

/// What a decoder has learnt.
#[derive(Debug, PartialEq)]
pub enum Sign {
    Started(usize),
    /// The verdict is in, so the test is no longer running. This may come before its start.
    Stopped(usize),
    /// Stray output after this is not the test's.
    FellSilent(usize),
    Finished(usize, Outcome),
    /// The test ran, but its verdict was lost, or is mixed up with that of a child of its process.
    Unclear(usize),
    /// Output that went round the test harness.
    Stray(String),
}

pub trait Decoder {
    fn begin(&mut self, _out: &mut Vec<Sign>) {}
    fn line(&mut self, stream: Stream, line: String, out: &mut Vec<Sign>);
    /// Finishes the tests that it can. Without an ending, we killed the process.
    fn end(&mut self, ending: Option<&Ending>, out: &mut Vec<Sign>);
    /// Whether the process's exit is the verdict, and so need not agree with one.
    fn judges_by_exit(&self) -> bool {
        false
    }
}
