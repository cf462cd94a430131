//! Follows one test process from its start to its end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::ledger::{End, Remains};
use super::route::Route;
use crate::model::{Outcome, Status};
use crate::process::output::{Clip, Lines};
use crate::process::{Activity, Conduct, Ending, Running};
use crate::suite::protocol::{Decoder, FAILURE, MOST_OUTPUT, Sign};
use crate::tasks::{Cancel, PATIENCE};

/// Escaped as JSON, a test's output takes up to six times its size.
const LONGEST_LINE: usize = 6 * MOST_OUTPUT;
const LONGEST_LOOK_AWAY: Duration = Duration::from_secs(1);
const SLOW_NOTICE_PERIOD: Duration = Duration::from_secs(60);

/// What is known before the process ends.
pub enum News {
    Verdict(usize, Outcome),
    Slow(usize, Duration),
    /// Output that went round the test harness.
    Stray(String),
    /// Nothing has happened for a moment.
    Lull,
}

/// What one process is held to.
pub struct Brief<'a> {
    pub route: &'a Route,
    /// Its tests, and the time that each may take.
    pub limits: &'a BTreeMap<usize, Duration>,
    pub limit_outside_tests: Duration,
    pub cancel: &'a Cancel,
    pub clock: fn() -> Instant,
}

struct Flight {
    started: Instant,
    took: Option<Duration>,
    next_notice: Duration,
    stray: Clip,
    /// Whether another test was running when some of `stray` came.
    shared: bool,
}

struct Follower<'a> {
    brief: &'a Brief<'a>,
    report: &'a mut dyn FnMut(News),
    unstarted: BTreeSet<usize>,
    flights: BTreeMap<usize, Flight>,
    running: BTreeSet<usize>,
    /// The tests that stray output may have come from.
    audible: BTreeSet<usize>,
    unclear: Vec<usize>,
    failed: Option<usize>,
    now: Instant,
    last_progress: Instant,
    stray: Clip,
}

pub fn watch(
    mut process: Box<dyn Running + '_>,
    decoder: &mut dyn Decoder,
    brief: &Brief,
    report: &mut dyn FnMut(News),
) -> Remains {
    let now = (brief.clock)();
    let mut watch = Follower {
        brief,
        report,
        unstarted: brief.limits.keys().copied().collect(),
        flights: BTreeMap::new(),
        running: BTreeSet::new(),
        audible: BTreeSet::new(),
        unclear: Vec::new(),
        failed: None,
        now,
        last_progress: now,
        stray: Clip::new(MOST_OUTPUT),
    };
    let (mut lines, mut signs, mut conduct) =
        (Lines::new(LONGEST_LINE), Vec::new(), Conduct::default());
    decoder.begin(&mut signs);
    let end = loop {
        watch.read_clock();
        signs.drain(..).for_each(|sign| watch.apply(sign));
        if let Some(end) = watch.reason_to_stop() {
            break end;
        }
        match process.next(PATIENCE) {
            Some(Activity::Ended(ending)) => break End::Ended(ending),
            Some(Activity::Output(stream, bytes)) => {
                lines.push(stream, &bytes, |line| decoder.line(stream, line, &mut signs));
            }
            Some(news) => conduct.note(news),
            None => (watch.report)(News::Lull),
        }
        if let Some(route) = brief.route.diversion(&conduct) {
            process.retract();
            return Remains::of(End::Diverted(route));
        }
    };
    watch.read_clock();
    drop(process);
    let ending = if let End::Ended(ending) = &end { Some(ending) } else { None };
    lines.rest().for_each(|(stream, line)| decoder.line(stream, line, &mut signs));
    decoder.end(ending, &mut signs);
    signs.into_iter().for_each(|sign| watch.apply(sign));

    let Follower { flights, unstarted, unclear, failed, now, mut stray, .. } = watch;
    let may_have_failed = failed.is_some() || !unclear.is_empty();
    let is_usual =
        |ending: &Ending| *ending == Ending::Code(0) || *ending == FAILURE && may_have_failed;
    let is_through = flights.is_empty() && (unstarted.is_empty() || !unclear.is_empty());
    let unfinished = |(index, flight): (usize, Flight)| {
        (index, flight.complete(Outcome::new(Status::Crashed), now))
    };
    Remains {
        is_orderly: is_through && ending.is_some_and(|it| decoder.judges_by_exit() || is_usual(it)),
        end,
        conduct,
        in_flight: flights.into_iter().map(unfinished).collect(),
        unclear,
        unstarted: unstarted.into_iter().collect(),
        failed,
        stray: stray.take(),
    }
}

impl Follower<'_> {
    fn start(&mut self, index: usize) {
        if self.unstarted.remove(&index) {
            let (started, stray) = (self.now, Clip::new(MOST_OUTPUT));
            let next_notice = SLOW_NOTICE_PERIOD;
            self.flights
                .insert(index, Flight { started, took: None, next_notice, stray, shared: false });
            self.running.insert(index);
            self.last_progress = started;
        }
    }

    fn stop(&mut self, index: usize) {
        self.start(index);
        if self.running.remove(&index) {
            let now = self.now;
            self.flights.entry(index).and_modify(|flight| flight.took = Some(now - flight.started));
            self.last_progress = now;
        }
    }

    fn land(&mut self, index: usize) -> Option<Flight> {
        self.stop(index);
        self.audible.remove(&index);
        self.flights.remove(&index)
    }

    fn apply(&mut self, sign: Sign) {
        match sign {
            Sign::Started(index) => {
                self.start(index);
                self.audible.extend(self.flights.contains_key(&index).then_some(index));
            }
            Sign::Stopped(index) => self.stop(index),
            Sign::FellSilent(index) => drop(self.audible.remove(&index)),
            Sign::Finished(index, outcome) => {
                if let Some(flight) = self.land(index) {
                    self.failed =
                        self.failed.or((outcome.status == Status::Failed).then_some(index));
                    (self.report)(News::Verdict(index, flight.complete(outcome, self.now)));
                }
            }
            Sign::Unclear(index) => {
                let flight = self.land(index);
                self.unclear.extend(flight.map(|_| index));
            }
            Sign::Stray(text) => {
                self.stray.push(text.as_bytes());
                for index in &self.audible {
                    self.flights.entry(*index).and_modify(|flight| {
                        flight.stray.push(text.as_bytes());
                        flight.shared |= self.audible.len() > 1;
                    });
                }
                (self.report)(News::Stray(text));
            }
        }
    }

    /// Time for which we were suspended, or stuck writing to a pager, is not held against the tests.
    /// Their verdicts may have lain unread in the pipe.
    fn read_clock(&mut self) {
        let before = std::mem::replace(&mut self.now, (self.brief.clock)());
        let away = self.now - before;
        if away > LONGEST_LOOK_AWAY {
            let clocks = self.flights.values_mut().map(|flight| &mut flight.started);
            clocks.chain([&mut self.last_progress]).for_each(|clock| *clock += away);
        }
    }

    fn reason_to_stop(&mut self) -> Option<End> {
        if self.brief.cancel.is_requested() {
            return Some(End::Cancelled);
        }
        for index in &self.running {
            let flight = self.flights.get_mut(index)?;
            let elapsed = self.now - flight.started;
            if elapsed > self.brief.limits[index] {
                return Some(End::TimedOut(Some(*index)));
            }
            if elapsed > flight.next_notice {
                (self.report)(News::Slow(*index, flight.next_notice));
                flight.next_notice += SLOW_NOTICE_PERIOD;
            }
        }
        let is_stuck = self.running.is_empty()
            && self.now - self.last_progress > self.brief.limit_outside_tests;
        is_stuck.then_some(End::TimedOut(None))
    }
}

impl Flight {
    fn complete(mut self, mut outcome: Outcome, now: Instant) -> Outcome {
        outcome.seconds.get_or_insert(self.took.unwrap_or(now - self.started).as_secs_f64());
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
