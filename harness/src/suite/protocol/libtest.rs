//! Reads libtest.
//!
//! Its JSON shares standard output with the tests, so a test could forge it. Verdicts therefore
//! come only from its log file, which is our results pipe. The JSON adds starts, times and output.
//!
//! A test that starts its own binary with its own arguments gives the log a second writer. So a
//! verdict counts at once only if the JSON has it too, and only until a second libtest speaks there.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::json::{self, JsonEvent};
use super::{FAILURE, Sign};
use crate::model::{Outcome, Status};
use crate::process::{Ending, Stream};
use crate::suite::Listed;

const LOG_WARNING: &str = "warning: `--logfile` is deprecated";
/// libtest's last words when it cannot write its log, as after a test has closed all descriptors.
const LOG_LOST: &str = "error: io error when listing tests";

#[derive(Default)]
struct Pending {
    has_started: bool,
    logged: BTreeSet<Status>,
    told: BTreeMap<Status, Outcome>,
}

pub struct Decoder<'a> {
    positions: HashMap<&'a str, usize>,
    pending: BTreeMap<usize, Pending>,
    /// Whether the log is in the middle of a failure's message.
    is_in_failure: bool,
    /// How many libtests have begun to write JSON.
    speakers: usize,
    has_lost_log: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(tests: &'a [Listed], wanted: &[usize]) -> Self {
        // An ignored test gets its events though we did not ask for it.
        let unasked = if wanted.len() > 1 { tests.len() } else { 0 };
        let others = (0..unasked).filter(|index| tests[*index].ignored.is_some());
        let known = wanted.iter().copied().chain(others);
        Decoder {
            positions: known.map(|index| (tests[index].name.as_str(), index)).collect(),
            pending: wanted.iter().map(|index| (*index, Pending::default())).collect(),
            is_in_failure: false,
            speakers: 0,
            has_lost_log: false,
        }
    }

    /// A test that ran is logged as `VERDICT[: MESSAGE] NAME <TIME>`. The message can have several
    /// lines, but none of them ends in a time, as libtest puts a test's words in quotes.
    fn log_line(&mut self, line: &str, out: &mut Vec<Sign>) -> Option<()> {
        self.is_in_failure |= line.starts_with("failed");
        let (record, _) = line.trim_end().strip_suffix("s>")?.rsplit_once(" <")?;
        let (verdict, name) = record.rsplit_once(' ')?;
        let status = match (verdict, std::mem::take(&mut self.is_in_failure)) {
            ("ok", _) => Status::Passed,
            (_, true) => Status::Failed,
            _ => return None,
        };
        let index = *self.positions.get(name)?;
        self.pending.get_mut(&index)?.logged.insert(status);
        out.push(Sign::Stopped(index));
        self.finish_if_agreed(index, status, out)
    }

    /// Returns whether the event is one that libtest could have written.
    fn event(&mut self, event: JsonEvent, out: &mut Vec<Sign>) -> bool {
        let Some(&index) = event.name.as_deref().and_then(|name| self.positions.get(name)) else {
            self.speakers += usize::from(event.subject == "suite" && event.event == "started");
            return event.subject == "suite";
        };
        let Some(pending) = self.pending.get_mut(&index) else {
            return true;
        };
        let status = match event.event.as_str() {
            "ok" => Status::Passed,
            "failed" => Status::Failed,
            "started" => {
                pending.has_started = true;
                out.push(Sign::Started(index));
                return true;
            }
            other => return other == "timeout",
        };
        out.push(Sign::FellSilent(index));
        let output = event.stdout.unwrap_or_default();
        let told = Outcome { status, seconds: event.exec_time, output, reason: event.message };
        pending.told.insert(status, told);
        self.finish_if_agreed(index, status, out);
        true
    }

    fn finish_if_agreed(
        &mut self,
        index: usize,
        status: Status,
        out: &mut Vec<Sign>,
    ) -> Option<()> {
        let pending = self.pending.get_mut(&index)?;
        if self.speakers <= 1 && pending.logged.contains(&status) {
            out.push(Sign::Finished(index, pending.told.remove(&status)?));
            self.pending.remove(&index);
        }
        Some(())
    }
}

impl super::Decoder for Decoder<'_> {
    fn line(&mut self, stream: Stream, line: String, out: &mut Vec<Sign>) {
        let stray = match stream {
            Stream::Results => return self.log_line(&line, out).unwrap_or_default(),
            Stream::Stderr => {
                self.has_lost_log |= line.contains(LOG_LOST);
                line.strip_prefix(LOG_WARNING).unwrap_or(&line)
            }
            Stream::Stdout => match json::event_in(&line) {
                Some((at, event)) => {
                    out.extend((at > 0).then(|| Sign::Stray(line[..at].to_owned())));
                    if self.event(event, out) { "" } else { &line[at..] }
                }
                None => &line,
            },
        };
        out.extend((!stray.is_empty()).then(|| Sign::Stray(stray.to_owned())));
    }

    /// If the process did not exit, a record that only the log has may be a child's.
    fn end(&mut self, ending: Option<&Ending>, out: &mut Vec<Sign>) {
        if !matches!(ending, Some(Ending::Code(_))) {
            return;
        }
        let has_lost_log = self.has_lost_log && ending == Some(&FAILURE);
        for (index, mut pending) in std::mem::take(&mut self.pending) {
            match Vec::from_iter(pending.logged)[..] {
                [] => out
                    .extend((has_lost_log && pending.has_started).then_some(Sign::Unclear(index))),
                [status] => {
                    let outcome = pending.told.remove(&status).unwrap_or(Outcome::new(status));
                    out.push(Sign::Finished(index, outcome));
                }
                _ => out.push(Sign::Unclear(index)),
            }
        }
    }
}
