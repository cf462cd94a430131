//! Reads a process that is one test, and whose exit is the verdict.

use super::{FAILURE, Sign};
use crate::model::{Outcome, Status};
use crate::process::{Ending, Stream};

/// What a `should_panic` doctest writes to the results pipe just before its own code begins.
const STARTED: &str = "started";

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Success,
    /// As for rustdoc, any failure will do for the panic. But the doctest must have started.
    ShouldPanic,
    /// libtest's closing line must agree, or the test has ended the process itself.
    Summarised,
}

pub struct Decoder {
    index: usize,
    rule: Rule,
    has_started: bool,
    summary: Option<Status>,
}

impl Decoder {
    pub fn new(index: usize, rule: Rule) -> Decoder {
        Decoder { index, rule, has_started: false, summary: None }
    }

    fn verdict(&self, ending: &Ending) -> Option<Outcome> {
        let succeeded = *ending == Ending::Code(0);
        Some(match self.rule {
            Rule::Summarised => Outcome::new(self.summary.filter(|status| match status {
                Status::Failed => *ending == FAILURE,
                _ => succeeded,
            })?),
            Rule::ShouldPanic if succeeded => {
                Outcome::because(Status::Failed, "succeeded, but is marked `should_panic`")
            }
            Rule::ShouldPanic if self.has_started => Outcome::new(Status::Passed),
            Rule::ShouldPanic => Outcome::because(
                Status::Crashed,
                format!("{ending} before the doctest had started"),
            ),
            Rule::Success if succeeded => Outcome::new(Status::Passed),
            Rule::Success => {
                let exited = matches!(ending, Ending::Code(_));
                let status = if exited { Status::Failed } else { Status::Crashed };
                Outcome::because(status, ending.to_string())
            }
        })
    }
}

impl super::Decoder for Decoder {
    fn begin(&mut self, out: &mut Vec<Sign>) {
        out.push(Sign::Started(self.index));
    }

    fn line(&mut self, stream: Stream, line: String, out: &mut Vec<Sign>) {
        if stream == Stream::Results {
            self.has_started |= line.trim_end() == STARTED;
            return;
        }
        let summaries = [
            ("test result: ok. 1 passed", Status::Passed),
            ("test result: ok. 0 passed; 0 failed; 1 ignored", Status::Skipped),
            ("test result: FAILED.", Status::Failed),
        ];
        let summary = summaries.into_iter().find(|(start, _)| line.starts_with(start));
        self.summary = summary.map(|(_, status)| status).or(self.summary);
        out.push(Sign::Stray(line));
    }

    fn end(&mut self, ending: Option<&Ending>, out: &mut Vec<Sign>) {
        if let Some(ending @ (Ending::Code(_) | Ending::Signal(_))) = ending {
            out.extend(self.verdict(ending).map(|outcome| Sign::Finished(self.index, outcome)));
        }
    }

    fn judges_by_exit(&self) -> bool {
        true
    }
}
