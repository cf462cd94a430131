//! Reads libtest-mimic, whose whole report goes to our results pipe.
//!
//! Only its plain format gives the reason for a skip. It does not say when a test starts, but its
//! threads take the tests in order, so each verdict means that the next test has started.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{MOST_OUTPUT, Sign};
use crate::model::{Outcome, Status};
use crate::process::output::Clip;
use crate::process::{Ending, Stream};
use crate::suite::{Listed, Request};

pub struct Decoder<'a> {
    tests: &'a [Listed],
    unstarted: std::slice::Iter<'a, usize>,
    threads: usize,
    /// By name with its padding removed. Names need not be unique.
    unfinished: HashMap<String, VecDeque<usize>>,
    /// Failures' messages come last, after all verdicts.
    failed: BTreeMap<usize, Clip>,
    section: Section,
    /// How many harnesses have begun to write. A test may start its binary with its own arguments.
    speakers: usize,
    /// The tests whose verdicts came after a second one had begun.
    unclear: Vec<usize>,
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
            speakers: 0,
            unclear: Vec::new(),
        }
    }

    /// A verdict is `test NAME ... WORD[ (REASON)]`.
    fn verdict(&mut self, line: &str, out: &mut Vec<Sign>) -> Option<()> {
        let line = line.strip_prefix("test ")?;
        let (index, word) = line.match_indices(" ... ").find_map(|(at, dots)| {
            let word = Some(line[at + dots.len()..].trim_end()).filter(|word| !word.is_empty())?;
            Some((self.unfinished.get_mut(&unpadded(&line[..at]))?.pop_front()?, word))
        })?;
        out.extend([Sign::Stopped(index), Sign::FellSilent(index)]);
        if self.speakers > 1 {
            self.unclear.push(index);
        } else if let Some(rest) = word.strip_prefix("ignored") {
            let reason = rest
                .strip_prefix(" (")
                .map(|reason| reason.strip_suffix(')').unwrap_or(reason).to_owned());
            out.push(Sign::Finished(index, Outcome { reason, ..Outcome::new(Status::Skipped) }));
        } else if word == "ok" {
            out.push(Sign::Finished(index, Outcome::new(Status::Passed)));
        } else {
            self.failed.insert(index, Clip::new(MOST_OUTPUT));
        }
        out.extend(self.unstarted.next().copied().map(Sign::Started));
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
    fn begin(&mut self, out: &mut Vec<Sign>) {
        out.extend(self.unstarted.by_ref().take(self.threads).copied().map(Sign::Started));
    }

    fn line(&mut self, stream: Stream, line: String, out: &mut Vec<Sign>) {
        match (stream, &self.section) {
            (Stream::Stdout | Stream::Stderr, _) => out.push(Sign::Stray(line)),
            (_, Section::Messages(current)) => self.message_line(*current, &line),
            (_, Section::Verdicts) if line.starts_with("running ") => self.speakers += 1,
            (_, Section::Verdicts) if line == "failures:\n" => {
                self.section = Section::Messages(None)
            }
            (_, Section::Verdicts) => drop(self.verdict(&line, out)),
        }
    }

    fn end(&mut self, _: Option<&Ending>, out: &mut Vec<Sign>) {
        if self.speakers > 1 {
            let unheard = self.unfinished.values().flatten();
            out.extend(self.unclear.iter().chain(unheard).copied().map(Sign::Unclear));
        }
        for (index, mut message) in std::mem::take(&mut self.failed) {
            let output = format!("{}\n", message.take().trim_end());
            out.push(Sign::Finished(index, Outcome { output, ..Outcome::new(Status::Failed) }));
        }
    }
}
