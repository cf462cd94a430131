//! Follows one test process from its start to its end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::dialect::{Request, Signal};
use super::executor::{Executor, Finding};
use super::{MOST_OUTPUT, Outcome};
use crate::model::Status;
use crate::process::output::{Clip, Lines};
use crate::process::{Activity, Ending};
use crate::tasks::PATIENCE;

/// Escaped as JSON, a test's output takes up to six times its size.
const LONGEST_LINE: usize = 6 * MOST_OUTPUT;
const LONGEST_LOOK_AWAY: Duration = Duration::from_secs(1);
const SLOW_NOTICE_PERIOD: Duration = Duration::from_secs(60);

pub enum End {
    Ended(Ending),
    /// We killed it, for this test or for making no progress outside any test.
    TimedOut(Option<usize>),
    Cancelled,
}

/// What is left when a process is gone.
pub struct Remains {
    pub end: End,
    /// Tests that had started and have no verdict, each with its time and output so far.
    pub in_flight: Vec<(usize, Outcome)>,
    pub unstarted: Vec<usize>,
    pub any_failed: bool,
    /// All output that went round the test harness.
    pub stray: String,
}

struct Flight {
    started: Instant,
    took: Option<Duration>,
    next_notice: Duration,
    stray: Clip,
    /// Whether another test was running when some of `stray` came.
    shared: bool,
}

struct Watch<'a> {
    executor: &'a Executor<'a>,
    report: &'a mut dyn FnMut(Finding),
    unstarted: BTreeSet<usize>,
    flights: BTreeMap<usize, Flight>,
    running: BTreeSet<usize>,
    /// The tests that stray output may have come from.
    audible: BTreeSet<usize>,
    last_progress: Instant,
    last_look: Instant,
    any_failed: bool,
    stray: Clip,
}

pub fn watch(
    executor: &Executor,
    request: &Request,
    report: &mut dyn FnMut(Finding),
) -> anyhow::Result<Remains> {
    let (process, mut decoder) = executor.program.command(request);
    let process = process.with_env(executor.env);

    let mut running = match executor.forks {
        Some(forks) => forks.start(executor.launcher, &process)?,
        None => executor.launcher.start(&process)?,
    };
    let mut watch = Watch {
        executor,
        report,
        unstarted: request.wanted.iter().copied().collect(),
        flights: BTreeMap::new(),
        running: BTreeSet::new(),
        audible: BTreeSet::new(),
        last_progress: Instant::now(),
        last_look: Instant::now(),
        any_failed: false,
        stray: Clip::new(MOST_OUTPUT),
    };
    let (mut lines, mut signals) = (Lines::new(LONGEST_LINE), Vec::new());
    decoder.begin(&mut signals);
    let end = loop {
        signals.drain(..).for_each(|signal| watch.apply(signal));
        watch.forgive_own_delay();
        if let Some(end) = watch.reason_to_stop() {
            break end;
        }
        match running.next(PATIENCE) {
            Some(Activity::Ended(ending)) => break End::Ended(ending),
            Some(Activity::Output(stream, bytes)) => {
                lines.push(stream, &bytes, |line| decoder.line(stream, line, &mut signals));
            }
            _ => {}
        }
    };
    drop(running);
    lines.rest().for_each(|(stream, line)| decoder.line(stream, line, &mut signals));
    decoder.end(if let End::Ended(ending) = &end { Some(ending) } else { None }, &mut signals);
    signals.into_iter().for_each(|signal| watch.apply(signal));

    let unfinished =
        |(index, flight): (usize, Flight)| (index, flight.complete(Outcome::new(Status::Crashed)));
    Ok(Remains {
        end,
        in_flight: watch.flights.into_iter().map(unfinished).collect(),
        unstarted: watch.unstarted.into_iter().collect(),
        any_failed: watch.any_failed,
        stray: watch.stray.take(),
    })
}

impl Watch<'_> {
    fn start(&mut self, index: usize) {
        if self.unstarted.remove(&index) {
            let (started, stray) = (Instant::now(), Clip::new(MOST_OUTPUT));
            self.flights.insert(
                index,
                Flight {
                    started,
                    took: None,
                    next_notice: SLOW_NOTICE_PERIOD,
                    stray,
                    shared: false,
                },
            );
            self.running.insert(index);
            self.last_progress = started;
        }
    }

    fn stop(&mut self, index: usize) {
        self.start(index);
        if self.running.remove(&index) {
            self.flights
                .entry(index)
                .and_modify(|flight| flight.took = Some(flight.started.elapsed()));
            self.last_progress = Instant::now();
        }
    }

    fn apply(&mut self, signal: Signal) {
        match signal {
            Signal::Started(index) => {
                self.start(index);
                self.audible.extend(self.flights.contains_key(&index).then_some(index));
            }
            Signal::Stopped(index) => self.stop(index),
            Signal::FellSilent(index) => drop(self.audible.remove(&index)),
            Signal::Finished(index, outcome) => {
                self.stop(index);
                self.audible.remove(&index);
                if let Some(flight) = self.flights.remove(&index) {
                    self.any_failed |= outcome.status == Status::Failed;
                    (self.report)(Finding::Test(index, flight.complete(outcome)));
                }
            }
            Signal::Stray(text) => {
                self.stray.push(text.as_bytes());
                for index in &self.audible {
                    self.flights.entry(*index).and_modify(|flight| {
                        flight.stray.push(text.as_bytes());
                        flight.shared |= self.audible.len() > 1;
                    });
                }
                if self.executor.selection.no_capture {
                    (self.report)(Finding::Output(text));
                }
            }
        }
    }

    /// While we were suspended, or stuck writing to a pager, verdicts lay unread in the pipe.
    fn forgive_own_delay(&mut self) {
        let away = std::mem::replace(&mut self.last_look, Instant::now()).elapsed();
        if away > LONGEST_LOOK_AWAY {
            let now = Instant::now();
            let clocks = self.flights.values_mut().map(|flight| &mut flight.started);
            clocks
                .chain([&mut self.last_progress])
                .for_each(|clock| *clock = now.min(*clock + away));
        }
    }

    fn reason_to_stop(&mut self) -> Option<End> {
        if self.executor.cancel.is_requested() {
            return Some(End::Cancelled);
        }
        for index in &self.running {
            let flight = self.flights.get_mut(index)?;
            let elapsed = flight.started.elapsed();
            if elapsed > (self.executor.timeout)(Some(*index)) {
                return Some(End::TimedOut(Some(*index)));
            }
            if elapsed > flight.next_notice {
                (self.report)(Finding::Slow(*index, flight.next_notice));
                flight.next_notice += SLOW_NOTICE_PERIOD;
            }
        }
        let is_stuck =
            self.running.is_empty() && self.last_progress.elapsed() > (self.executor.timeout)(None);
        is_stuck.then_some(End::TimedOut(None))
    }
}

impl Flight {
    fn complete(mut self, mut outcome: Outcome) -> Outcome {
        outcome
            .seconds
            .get_or_insert(self.took.unwrap_or_else(|| self.started.elapsed()).as_secs_f64());
        let mut output = Clip::new(MOST_OUTPUT);
        output.push(outcome.output.as_bytes());
        if !self.stray.is_empty() && (!self.shared || outcome.status != Status::Passed) {
            if self.shared {
                output.push(b"[uncaptured output, from this test or one beside it]\n");
            }
            output.push(self.stray.take().as_bytes());
        }
        Outcome { output: output.take(), ..outcome }
    }
}
