//! Starts the processes that a [`Ledger`] asks for, and tells it what they did.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::ledger::{Attempt, End, Finding, Ledger, Remains};
use super::route::Route;
use super::watch::{Brief, News, watch};
use crate::model::{Outcome, Place};
use crate::plan::Selection;
use crate::process::forks::Forks;
use crate::process::{Ending, Launcher};
use crate::suite::protocol::MOST_OUTPUT;
use crate::suite::{Manner, Moves, Program, Request};
use crate::tasks::{Cancel, contain_panic, in_parallel};

/// Under `--nocapture`, how long the output of a process that may yet move is kept back.
const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// The way to start a program's processes on one back end.
#[derive(Clone)]
pub struct Access {
    pub launcher: Arc<dyn Launcher>,
    pub forks: Option<Arc<Forks>>,
}

/// What the user sees of a process before there is a finding.
pub enum Aside {
    Slow(usize, Duration),
    Output(String),
    /// The output so far was that of a process which now starts anew.
    Void,
}

pub struct Driver<'a> {
    pub program: &'a Program,
    pub selection: &'a Selection,
    pub threads: usize,
    pub access: &'a (dyn Fn(Place) -> anyhow::Result<Access> + Sync),
    pub moves: Option<&'a Moves>,
    pub aside: &'a (dyn Fn(Aside) + Sync),
    pub cancel: &'a Cancel,
    pub clock: fn() -> Instant,
}

type Limits = (BTreeMap<usize, Duration>, Duration);

impl Driver<'_> {
    /// Every test gets its finding, even after an error. Each comes with the number of tests that
    /// have yet to give a verdict.
    pub fn drive(
        &self,
        mut ledger: Ledger,
        report: &mut dyn FnMut(Finding, usize),
    ) -> anyhow::Result<()> {
        let mut flush = |ledger: &mut Ledger| {
            let left = ledger.outstanding();
            ledger.take_findings().into_iter().for_each(|finding| report(finding, left));
        };
        let driven = contain_panic(|| {
            while !self.cancel.is_requested() && self.step(&mut ledger, &mut flush)? {}
            Ok(())
        });
        ledger.abandon();
        flush(&mut ledger);
        driven
    }

    /// Returns whether there was anything to do.
    fn step(
        &self,
        ledger: &mut Ledger,
        flush: &mut dyn FnMut(&mut Ledger),
    ) -> anyhow::Result<bool> {
        let capacity =
            |wanted: &[usize]| self.program.capacity(&self.request(wanted, Manner::Captured));
        let attempts = ledger.next(capacity).into_iter();
        let attempts: Vec<_> = attempts.map(|attempt| (ledger.limits(&attempt), attempt)).collect();
        if let [(limits, attempt)] = &attempts[..] {
            let remains = self.run(attempt, limits, &mut |test, outcome| {
                ledger.heard(attempt, test, outcome);
                flush(ledger);
            })?;
            ledger.ended(attempt, remains);
        } else if let Some(all) = NonZeroUsize::new(attempts.len()) {
            let ends = in_parallel(&attempts, all, |(limits, attempt)| {
                let mut verdicts = Vec::new();
                let remains =
                    self.run(attempt, limits, &mut |test, it| verdicts.push((test, it)))?;
                Ok((verdicts, remains))
            });
            let mut errors = Ok(());
            for ((_, attempt), end) in attempts.iter().zip(ends) {
                errors = errors.and(end.map(|(verdicts, remains)| {
                    verdicts
                        .into_iter()
                        .for_each(|(test, outcome)| ledger.heard(attempt, test, outcome));
                    ledger.ended(attempt, remains);
                }));
            }
            errors?;
        }
        flush(ledger);
        Ok(!attempts.is_empty())
    }

    fn request<'a>(&'a self, wanted: &'a [usize], manner: Manner) -> Request<'a> {
        Request { wanted, threads: self.threads, manner, selection: self.selection }
    }

    fn run(
        &self,
        attempt: &Attempt,
        limits: &Limits,
        on_verdict: &mut dyn FnMut(usize, Outcome),
    ) -> anyhow::Result<Remains> {
        let Attempt { tests, route, manner, .. } = attempt;
        let moves = self.moves.filter(|_| *route == Route::Watched);
        if let Some(call) = moves.and_then(|moves| moves.recall(tests)) {
            return Ok(Remains::of(End::Diverted(Route::Moved(call.clone()))));
        }
        let Access { launcher, forks } = (self.access)(route.place())?;
        // Without its log, libtest does not become a fork server.
        let forks = forks.filter(|forks| *manner != Manner::Plain || !forks.is_optional());
        let is_optional = forks.as_ref().is_some_and(|forks| forks.is_optional());
        let (process, mut decoder) = self.program.command(&self.request(tests, *manner));
        let running = match &forks {
            Some(forks) => forks.start(&*launcher, &process)?,
            None => launcher.start(&process)?,
        };

        let mut echo = Echo::new(self, route);
        let brief = Brief {
            route,
            limits: &limits.0,
            limit_outside_tests: limits.1,
            cancel: self.cancel,
            clock: self.clock,
        };
        let remains = watch(running, &mut *decoder, &brief, &mut |news| match news {
            News::Verdict(test, outcome) => on_verdict(test, outcome),
            News::Slow(test, time) => (self.aside)(Aside::Slow(test, time)),
            News::Stray(text) => echo.push(&text),
            News::Lull => echo.push(""),
        });
        echo.finish(&remains.end);
        match (&remains.end, moves, forks) {
            (End::Diverted(Route::Moved(call)), Some(moves), _) => moves.note(tests, call),
            (End::Ended(Ending::MachineFault(_)) | End::Cancelled, ..) => {}
            // A libtest that does not start the test may not bear being forked.
            (.., Some(forks)) if is_optional && !remains.unstarted.is_empty() => {
                forks.give_up();
                return self.run(attempt, limits, on_verdict);
            }
            _ => {}
        }
        Ok(remains)
    }
}

/// Shows a process's output under `--nocapture`, unless it moves soon after its start.
struct Echo<'a> {
    driver: &'a Driver<'a>,
    from: Instant,
    kept: String,
    has_shown: bool,
}

impl<'a> Echo<'a> {
    fn new(driver: &'a Driver<'a>, route: &Route) -> Self {
        let may_move = matches!(route, Route::Watched | Route::Moved(_));
        let from = (driver.clock)() + if may_move { LONGEST_DELAY } else { Duration::ZERO };
        Echo { driver, from, kept: String::new(), has_shown: false }
    }

    fn push(&mut self, text: &str) {
        if self.driver.selection.no_capture {
            self.kept += text;
            if (self.driver.clock)() >= self.from || self.kept.len() > MOST_OUTPUT {
                self.show();
            }
        }
    }

    fn show(&mut self) {
        if !self.kept.is_empty() {
            self.has_shown = true;
            (self.driver.aside)(Aside::Output(std::mem::take(&mut self.kept)));
        }
    }

    fn finish(mut self, end: &End) {
        match end {
            End::Diverted(_) if self.has_shown => (self.driver.aside)(Aside::Void),
            End::Diverted(_) => {}
            _ => self.show(),
        }
    }
}
