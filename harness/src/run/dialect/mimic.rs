//! Reads libtest-mimic, whose whole report goes to our results pipe.
//!
//! Only its plain format gives the reason for a skip. It does not say when a test starts, but its
//! threads take the tests in order, so each verdict means that the next test has started.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{Listed, Request, Signal};
use crate::model::Status;
use crate::process::output::Clip;
use crate::process::{Ending, Stream};
use crate::run::{MOST_OUTPUT, Outcome};

pub struct Decoder<'a> {
    tests: &'a [Listed],
    unstarted: std::slice::Iter<'a, usize>,
    threads: usize,
    /// By name with its padding removed. Names need not be unique.
    unfinished: HashMap<String, VecDeque<usize>>,
    /// Failures' messages come last, after all verdicts.
    failed: BTreeMap<usize, Clip>,
    section: Section,
}

enum Section {
    Verdicts,
    Messages(Option<usize>),
}

fn unpadded(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl<'a> Decoder<'a> {
    pub fn new(tests: &'a [Listed], request: &Request<'a>) -> Self {
        let mut unfinished: HashMap<String, VecDeque<usize>> = HashMap::new();
        for &index in request.wanted {
            unfinished.entry(unpadded(&tests[index].name)).or_default().push_back(index);
        }
        let (unstarted, threads) = (request.wanted.iter(), request.threads);
        Decoder {
            tests,
            unstarted,
            threads,
            unfinished,
            failed: BTreeMap::new(),
            section: Section::Verdicts,
        }
    }

    /// A verdict is `test NAME ... WORD[ (REASON)]`.
    fn verdict(&mut self, line: &str, out: &mut Vec<Signal>) -> Option<()> {
        let line = line.strip_prefix("test ")?;
        let (index, word) = line.match_indices(" ... ").find_map(|(at, dots)| {
            let word = Some(line[at + dots.len()..].trim_end()).filter(|word| !word.is_empty())?;
            Some((self.unfinished.get_mut(&unpadded(&line[..at]))?.pop_front()?, word))
        })?;
        out.extend([Signal::Stopped(index), Signal::FellSilent(index)]);
        if let Some(rest) = word.strip_prefix("ignored") {
            let reason = rest
                .strip_prefix(" (")
                .map(|reason| reason.strip_suffix(')').unwrap_or(reason).to_owned());
            out.push(Signal::Finished(index, Outcome { reason, ..Outcome::new(Status::Skipped) }));
        } else if word == "ok" {
            out.push(Signal::Finished(index, Outcome::new(Status::Passed)));
        } else {
            self.failed.insert(index, Clip::new(MOST_OUTPUT));
        }
        out.extend(self.unstarted.next().copied().map(Signal::Started));
        Some(())
    }

    fn message_line(&mut self, current: Option<usize>, line: &str) {
        let heading =
            line.trim_end().strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" ----"));
        let is_headed = |index: &usize| {
            let name = self.tests[*index].name.as_str();
            heading == Some(name)
                || heading.is_some() && heading == name.split_once("] ").map(|(_, bare)| bare)
        };
        if let Some(next) = heading.and_then(|_| self.failed.keys().copied().find(is_headed)) {
            self.section = Section::Messages(Some(next));
        } else if line == "failures:\n" {
            self.section = Section::Messages(None);
        } else if let Some(message) = current.and_then(|index| self.failed.get_mut(&index)) {
            message.push(line.as_bytes());
        }
    }
}

impl super::Decoder for Decoder<'_> {
    fn begin(&mut self, out: &mut Vec<Signal>) {
        out.extend(self.unstarted.by_ref().take(self.threads).copied().map(Signal::Started));
    }

    fn line(&mut self, stream: Stream, line: String, out: &mut Vec<Signal>) {
        match (stream, &self.section) {
            (Stream::Stdout | Stream::Stderr, _) => out.push(Signal::Stray(line)),
            (_, Section::Messages(current)) => self.message_line(*current, &line),
            (_, Section::Verdicts) if line == "failures:\n" => {
                self.section = Section::Messages(None)
            }
            (_, Section::Verdicts) => drop(self.verdict(&line, out)),
        }
    }

    fn end(&mut self, _: Option<&Ending>, out: &mut Vec<Signal>) {
        for (index, mut message) in std::mem::take(&mut self.failed) {
            let output = format!("{}\n", message.take().trim_end());
            out.push(Signal::Finished(index, Outcome { output, ..Outcome::new(Status::Failed) }));
        }
    }
}
