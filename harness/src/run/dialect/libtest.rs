//! Reads libtest.
//!
//! Its JSON shares standard output with the tests, so a test could forge it. Verdicts therefore
//! come only from its log file, which is our results pipe. The JSON adds starts, times and output.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::{Listed, Signal};
use crate::model::Status;
use crate::process::{Ending, Stream};
use crate::run::Outcome;

pub const JSON_OPTIONS: [&str; 5] = ["-Z", "unstable-options", "--format", "json", "--report-time"];

const EVENT_START: &str = r#"{ "type": ""#;
const LOG_WARNING: &str = "warning: `--logfile` is deprecated";

#[derive(Deserialize)]
struct JsonEvent {
    #[serde(rename = "type")]
    subject: String,
    event: String,
    name: Option<String>,
    exec_time: Option<f64>,
    stdout: Option<String>,
    message: Option<String>,
}

#[derive(Default)]
struct Pending {
    verdict: Option<Status>,
    told: Option<Outcome>,
}

pub struct Decoder<'a> {
    positions: HashMap<&'a str, usize>,
    pending: BTreeMap<usize, Pending>,
    /// The verdict of a log record whose message has run over the end of a line.
    open_record: Option<Status>,
    has_json: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(tests: &'a [Listed], wanted: &[usize], has_json: bool) -> Self {
        // An ignored test is logged though we did not ask for it, and its record must be closed.
        let unasked = if wanted.len() > 1 { tests.len() } else { 0 };
        let others = (0..unasked).filter(|index| tests[*index].ignored.is_some());
        Decoder {
            positions: wanted
                .iter()
                .copied()
                .chain(others)
                .map(|index| (tests[index].name.as_str(), index))
                .collect(),
            pending: wanted.iter().map(|index| (*index, Pending::default())).collect(),
            open_record: None,
            has_json,
        }
    }

    /// A record is `VERDICT[: MESSAGE] NAME[ <TIME>]`.
    fn log_line(&mut self, line: &str, out: &mut Vec<Signal>) {
        let verdicts =
            [("ok ", Status::Passed), ("failed", Status::Failed), ("ignored", Status::Skipped)];
        let opening =
            verdicts.iter().find(|(word, _)| line.starts_with(word)).map(|(_, status)| *status);
        let Some(status) = self.open_record.take().or(opening) else {
            return;
        };
        let name = line
            .split_whitespace()
            .rev()
            .find(|word| !(word.starts_with('<') && word.ends_with("s>")));
        let Some(&index) = name.and_then(|name| self.positions.get(name)) else {
            self.open_record = Some(status).filter(|status| *status != Status::Passed);
            return;
        };
        if let Some(pending) = self.pending.get_mut(&index) {
            pending.verdict = Some(status);
            out.push(Signal::Stopped(index));
            self.finish_if_agreed(index, out);
        }
    }

    /// Returns whether the event is one that libtest could have written.
    fn event(&mut self, event: JsonEvent, out: &mut Vec<Signal>) -> bool {
        let Some(&index) = event.name.as_deref().and_then(|name| self.positions.get(name)) else {
            return event.subject == "suite";
        };
        let Some(pending) = self.pending.get_mut(&index) else {
            return true;
        };
        let status = match event.event.as_str() {
            "ok" => Status::Passed,
            "failed" => Status::Failed,
            "ignored" => Status::Skipped,
            "started" => {
                out.push(Signal::Started(index));
                return true;
            }
            other => return other == "timeout",
        };
        out.push(Signal::FellSilent(index));
        let output = event.stdout.unwrap_or_default();
        pending.told =
            Some(Outcome { status, seconds: event.exec_time, output, reason: event.message });
        self.finish_if_agreed(index, out);
        true
    }

    fn finish_if_agreed(&mut self, index: usize, out: &mut Vec<Signal>) {
        let Pending { verdict, told } = &self.pending[&index];
        if told.as_ref().is_some_and(|told| Some(told.status) == *verdict) {
            out.extend(
                self.pending
                    .remove(&index)
                    .and_then(|pending| pending.told)
                    .map(|told| Signal::Finished(index, told)),
            );
        }
    }
}

impl super::Decoder for Decoder<'_> {
    fn begin(&mut self, out: &mut Vec<Signal>) {
        if !self.has_json {
            out.extend(self.pending.keys().copied().map(Signal::Started));
        }
    }

    fn line(&mut self, stream: Stream, line: String, out: &mut Vec<Signal>) {
        let stray = match stream {
            Stream::Results => return self.log_line(&line, out),
            Stream::Stderr => line.strip_prefix(LOG_WARNING).unwrap_or(&line),
            Stream::Stdout => {
                // An event follows any unfinished line of a test's. It cannot hold its own start.
                let at = line.rfind(EVENT_START).unwrap_or(line.len());
                match serde_json::from_str(&line[at..]) {
                    Ok(event) => {
                        out.extend((at > 0).then(|| Signal::Stray(line[..at].to_owned())));
                        if self.event(event, out) { "" } else { &line[at..] }
                    }
                    Err(_) => &line,
                }
            }
        };
        out.extend((!stray.is_empty()).then(|| Signal::Stray(stray.to_owned())));
    }

    fn end(&mut self, _: Option<&Ending>, out: &mut Vec<Signal>) {
        for (index, Pending { verdict, .. }) in std::mem::take(&mut self.pending) {
            out.extend(verdict.map(|status| Signal::Finished(index, Outcome::new(status))));
        }
    }
}
