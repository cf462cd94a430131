//! Gets exactly one outcome for each test, in as few processes as will do.
//!
//! When a shared process dies, each test that was running is rerun alone to find the culprit, and
//! the rest go on in a new process. A death that no rerun explains is a finding of its own.

use std::collections::BTreeMap;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::Outcome;
use super::dialect::{Dialect, Program, Request};
use super::watch::{End, Remains, watch};
use crate::model::Status;
use crate::plan::Selection;
use crate::process::forks::Forks;
use crate::process::{Ending, Launcher};
use crate::tasks::Cancel;

const KILLED: &str = "QEMU was killed by SIGKILL; is the host short of memory?";

pub struct Executor<'a> {
    pub launcher: &'a dyn Launcher,
    pub forks: Option<&'a Forks>,
    pub is_emulated: bool,
    pub program: &'a Program,
    pub env: &'a BTreeMap<String, String>,
    pub selection: &'a Selection,
    pub threads: usize,
    /// The limit for a test, or for the time outside any.
    pub timeout: &'a dyn Fn(Option<usize>) -> Duration,
    pub cancel: &'a Cancel,
}

pub enum Finding {
    Test(usize, Outcome),
    /// The process ended abnormally, and no test is to blame.
    Process(Outcome),
    /// The emulator failed.
    Fault(String),
    Slow(usize, Duration),
    Output(String),
}

impl Executor<'_> {
    /// `wanted` is in ascending order. After an error or a cancellation, some have no outcome.
    pub fn run(&self, wanted: &[usize], report: &mut dyn FnMut(Finding)) -> anyhow::Result<()> {
        if self.program.dialect != Dialect::Mimic {
            return self.run_in_processes(wanted, report);
        }
        // Its report lags behind its threads, so a culprit may come to light only in a later process.
        let (mut unexplained, mut has_culprit) = (Vec::new(), false);
        let ran = self.run_in_processes(wanted, &mut |finding| match finding {
            Finding::Process(outcome) => unexplained.push(outcome),
            finding => {
                has_culprit |= matches!(&finding, Finding::Test(_, outcome) if outcome.status == Status::Crashed);
                report(finding);
            }
        });
        unexplained.into_iter().filter(|_| !has_culprit).map(Finding::Process).for_each(report);
        ran
    }

    fn run_in_processes(
        &self,
        wanted: &[usize],
        report: &mut dyn FnMut(Finding),
    ) -> anyhow::Result<()> {
        let mut wanted = wanted.to_vec();
        let mut done = 0;
        while done < wanted.len() && !self.cancel.is_requested() {
            let capture = !self.selection.no_capture;
            let mut request = Request {
                wanted: &wanted[done..],
                threads: self.threads,
                capture,
                selection: self.selection,
            };
            request.wanted = &request.wanted[..self.program.capacity(&request)];
            done += request.wanted.len();
            if let [index] = *request.wanted {
                self.report_isolated(index, report)?;
                continue;
            }
            let remains = watch(self, &request, report)?;
            let left = self.recover(request.wanted.len(), remains, report)?;
            done -= left.len();
            wanted[done..][..left.len()].copy_from_slice(&left);
        }
        Ok(())
    }

    /// Returns the tests that are still to run, which are fewer than were `asked`.
    fn recover(
        &self,
        asked: usize,
        remains: Remains,
        report: &mut dyn FnMut(Finding),
    ) -> anyhow::Result<Vec<usize>> {
        let Remains { end, in_flight, mut unstarted, any_failed, stray } = remains;
        let ending = match end {
            End::Cancelled => return Ok(Vec::new()),
            End::Ended(ending) => ending,
            End::TimedOut(None) => {
                let reason =
                    format!("made no progress outside any test for {:?}", (self.timeout)(None));
                report(Finding::Process(Outcome {
                    output: stray,
                    ..Outcome::because(Status::TimedOut, reason)
                }));
                return Ok(if unstarted.len() < asked { unstarted } else { Vec::new() });
            }
            End::TimedOut(Some(culprit)) => {
                for (index, so_far) in in_flight {
                    match index == culprit {
                        true => report(Finding::Test(index, self.timed_out(index, so_far))),
                        false => unstarted.push(index),
                    }
                }
                unstarted.sort_unstable();
                return Ok(unstarted);
            }
        };
        if in_flight.is_empty() && unstarted.is_empty() && self.is_orderly(&ending, any_failed) {
            return Ok(Vec::new());
        }
        let mut suspects: Vec<usize> = in_flight.iter().map(|(index, _)| *index).collect();
        let names: Vec<&str> =
            suspects.iter().map(|index| self.program.tests[*index].name.as_str()).collect();
        let when = match (&names[..], unstarted.len()) {
            ([], 0) => "after every test had finished".to_owned(),
            ([], _) => "while no test was running".to_owned(),
            _ => format!("while running {}, which did not end so alone", names.join(" and ")),
        };
        if unstarted.len() == asked {
            suspects = std::mem::take(&mut unstarted);
        }
        let mut is_explained = false;
        for index in suspects {
            is_explained |= self.report_alone(index, report)? == Some(Status::Crashed);
        }
        match ending {
            Ending::MachineFault(cause) => report(Finding::Fault(cause)),
            _ if is_explained || self.cancel.is_requested() => {}
            _ if self.may_be_foul_play(&ending) => report(Finding::Fault(KILLED.into())),
            _ => report(Finding::Process(Outcome {
                output: stray,
                ..Outcome::because(Status::Crashed, format!("{ending} {when}"))
            })),
        }
        Ok(unstarted)
    }

    /// This signal came from outside, unless the test brings it on itself every time.
    fn may_be_foul_play(&self, ending: &Ending) -> bool {
        self.is_emulated && *ending == Ending::Signal(Signal::SIGKILL as i32)
    }

    /// Whether a process that gave all its verdicts also ended as it should.
    fn is_orderly(&self, ending: &Ending, any_failed: bool) -> bool {
        self.program.dialect.judges_by_exit()
            || *ending == Ending::Code(0)
            || any_failed && matches!(ending, Ending::Code(_))
    }

    fn timed_out(&self, index: usize, so_far: Outcome) -> Outcome {
        let reason = Some(format!("did not finish within {:?}", (self.timeout)(Some(index))));
        Outcome { status: Status::TimedOut, reason, ..so_far }
    }

    /// Among many isolated tests, libtest captures the output as usual, since a chatty test takes
    /// several times as long to write it out. Only a crash needs a rerun to show it.
    fn report_isolated(&self, index: usize, report: &mut dyn FnMut(Finding)) -> anyhow::Result<()> {
        let capture = self.forks.is_some()
            && self.program.dialect == Dialect::Libtest
            && !self.selection.no_capture;
        let Some(mut outcome) = self.alone(index, capture, report)? else {
            return Ok(());
        };
        if capture
            && outcome.status == Status::Crashed
            && let Some(again) = self.alone(index, false, report)?
            && again.status == Status::Crashed
        {
            outcome.output = again.output;
        }
        report(Finding::Test(index, outcome));
        Ok(())
    }

    fn report_alone(
        &self,
        index: usize,
        report: &mut dyn FnMut(Finding),
    ) -> anyhow::Result<Option<Status>> {
        let outcome = self.alone(index, false, report)?;
        let status = outcome.as_ref().map(|outcome| outcome.status);
        outcome.into_iter().for_each(|outcome| report(Finding::Test(index, outcome)));
        Ok(status)
    }

    /// Runs one test in a process of its own, so that all its output and its end are the test's.
    /// Returns nothing if cancelled, and reports all findings but the outcome. What libtest is to
    /// `capture` is lost in a crash.
    pub fn alone(
        &self,
        index: usize,
        capture: bool,
        report: &mut dyn FnMut(Finding),
    ) -> anyhow::Result<Option<Outcome>> {
        let Some((outcome, ending)) = self.once_alone(index, capture, report)? else {
            return Ok(None);
        };
        let first = match ending {
            Some(ending @ Ending::MachineFault(_)) => ending,
            Some(ending) if self.may_be_foul_play(&ending) => ending,
            _ => return Ok(Some(outcome)),
        };
        let Some((outcome, second)) = self.once_alone(index, capture, report)? else {
            return Ok(None);
        };
        match &first {
            Ending::MachineFault(cause) => report(Finding::Fault(cause.clone())),
            _ if second.as_ref() != Some(&first) => report(Finding::Fault(KILLED.into())),
            _ => {}
        }
        if let Some(Ending::MachineFault(cause)) = second {
            report(Finding::Fault(cause));
        }
        Ok(Some(outcome))
    }

    /// Also gives the process's ending, unless we killed it.
    fn once_alone(
        &self,
        index: usize,
        capture: bool,
        report: &mut dyn FnMut(Finding),
    ) -> anyhow::Result<Option<(Outcome, Option<Ending>)>> {
        if self.cancel.is_requested() {
            return Ok(None);
        }
        let request =
            Request { wanted: &[index], threads: self.threads, capture, selection: self.selection };
        let optional_forks = self.forks.filter(|forks| forks.is_optional());
        let mut verdict = None;
        let mut remains = watch(self, &request, &mut |finding| match finding {
            Finding::Test(_, outcome) => verdict = Some(outcome),
            other => report(other),
        })?;
        // A libtest that does not start the test may not bear being forked.
        if let Some(forks) = optional_forks
            && !remains.unstarted.is_empty()
            && !matches!(remains.end, End::Ended(Ending::MachineFault(_)))
        {
            forks.give_up();
            return self.once_alone(index, capture, report);
        }
        let has_verdict = verdict.is_some();
        let mut outcome = verdict
            .or(remains.in_flight.pop().map(|(_, so_far)| so_far))
            .unwrap_or(Outcome::new(Status::Crashed));
        // Otherwise the verdict brings output of its own: libtest-mimic keeps a failure's message.
        if !(has_verdict && (capture || self.program.dialect == Dialect::Mimic)) {
            outcome.output = remains.stray;
        }
        let crashed =
            |reason| Outcome { status: Status::Crashed, reason: Some(reason), ..outcome.clone() };
        let ending =
            if let End::Ended(ending) = &remains.end { Some(ending.clone()) } else { None };
        let outcome = match remains.end {
            End::Cancelled if has_verdict => outcome,
            End::Cancelled => return Ok(None),
            End::TimedOut(_) => self.timed_out(index, outcome),
            End::Ended(Ending::MachineFault(_)) => {
                Outcome::because(Status::NotRun, "the emulator failed")
            }
            End::Ended(ending) if has_verdict && self.is_orderly(&ending, remains.any_failed) => {
                outcome
            }
            End::Ended(ending) if has_verdict => {
                crashed(format!("{ending} after the test had {}", outcome.status))
            }
            End::Ended(ending @ Ending::Code(_)) => {
                crashed(format!("{ending} before the test had finished"))
            }
            End::Ended(ending) => crashed(ending.to_string()),
        };
        Ok(Some((outcome, ending)))
    }
}
