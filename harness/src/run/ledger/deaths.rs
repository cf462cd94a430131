//! Processes that end abnormally. Each such end is put down to a test that ends the same way alone,
//! or it is a finding of its own.

use nix::libc::SIGKILL;

use super::{Aim, Attempt, End, Finding, Ledger, Remains, Waiting};
use crate::model::{Origin, Outcome, Place, Status, Verdict};
use crate::process::Ending;
use crate::run::route::Route;
use crate::suite::protocol::{FAILURE, Protocol};

const KILLED: &str = "QEMU was killed by SIGKILL; is the host short of memory?";

/// How a process ended abnormally.
#[derive(Clone, Debug, PartialEq)]
pub enum WayOfDeath {
    Ended(Ending),
    Hang,
}

pub struct Death {
    way: WayOfDeath,
    /// The tests that may be to blame.
    pub suspects: Vec<usize>,
    /// The tests to run again if the culprit is forgiven, since it may have hidden another.
    company: Vec<usize>,
    route: Route,
    /// What is reported if no test is to blame.
    unexplained: Finding,
}

impl WayOfDeath {
    /// This signal comes from outside QEMU, unless a test brings it on itself every time.
    fn may_be_from_outside(&self, route: &Route) -> bool {
        *self == WayOfDeath::Ended(Ending::Signal(SIGKILL)) && route.place() == Place::User
    }
}

impl Ledger {
    pub(super) fn ended_alone(
        &mut self,
        attempt: &Attempt,
        verdict: Option<Outcome>,
        mut remains: Remains,
        origin: Origin,
    ) {
        let test = attempt.tests[0];
        let way = match remains.end {
            End::Ended(ending) => WayOfDeath::Ended(ending),
            _ => WayOfDeath::Hang,
        };
        if attempt.aim == Aim::Verdicts && way.may_be_from_outside(&attempt.route) {
            self.queue.push_front(attempt.alone(test, Aim::Suspect(way.clone())));
            let (suspects, company, route) = (vec![test], Vec::new(), attempt.route.clone());
            let unexplained = Finding::Fault(KILLED.into());
            return self.deaths.push(Death { way, suspects, company, route, unexplained });
        }
        let seconds = remains.in_flight.pop().and_then(|(_, so_far)| so_far.seconds);
        let (status, so_far) = match verdict {
            Some(verdict) => (Some(verdict.status), verdict),
            None => {
                (None, Outcome { seconds, output: remains.stray, ..Outcome::new(Status::Crashed) })
            }
        };
        let crashed =
            |reason| Outcome { status: Status::Crashed, reason: Some(reason), ..so_far.clone() };
        let outcome = match (&way, status) {
            (WayOfDeath::Hang, _) => self.timed_out(attempt, test, so_far),
            (_, Some(_)) if remains.is_orderly => so_far,
            // A custom harness may have an exit code of its own for a failure.
            (WayOfDeath::Ended(Ending::Code(_)), Some(Status::Failed)) => so_far,
            (WayOfDeath::Ended(ending), Some(status)) => {
                crashed(format!("{ending} after the test had {status}"))
            }
            (WayOfDeath::Ended(ending), None) if *ending == FAILURE => crashed(format!(
                "{ending} before the test had finished, as libtest does when a test closes the \
                 descriptors on which it reports"
            )),
            (WayOfDeath::Ended(ending @ Ending::Code(_)), None) => {
                crashed(format!("{ending} before the test had finished"))
            }
            (WayOfDeath::Ended(ending), None) => crashed(ending.to_string()),
        };
        if !remains.is_orderly || outcome.status == Status::Crashed {
            self.ends_alone.push((test, way));
        }
        self.take(attempt, test, outcome, origin);
    }

    fn timed_out(&self, attempt: &Attempt, test: usize, so_far: Outcome) -> Outcome {
        let limit = self.expectation(test, attempt.route.place()).timeout;
        let reason = Some(format!("did not finish within {limit:?}"));
        Outcome { status: Status::TimedOut, reason, ..so_far }
    }

    /// Returns the tests that go on in a new process, which are fewer than this one had.
    pub(super) fn died_together(
        &mut self,
        attempt: &Attempt,
        remains: Remains,
        origin: Origin,
    ) -> Vec<usize> {
        let Remains { end, mut in_flight, unstarted: mut rest, failed, stray, .. } = remains;
        let ran: Vec<usize> = attempt
            .tests
            .iter()
            .copied()
            .filter(|test| rest.binary_search(test).is_err())
            .collect();
        let (way, status, what) = match end {
            End::Ended(ending) => {
                (WayOfDeath::Ended(ending.clone()), Status::Crashed, ending.to_string())
            }
            End::TimedOut(Some(late)) => {
                // A test that has used half its time may hang too, or be what the late one waits for.
                let is_prompt = |(test, so_far): &mut (usize, Outcome)| {
                    let limit = self.expectation(*test, attempt.route.place()).timeout;
                    *test != late && so_far.seconds < Some(limit.as_secs_f64() / 2.0)
                };
                rest.extend(in_flight.extract_if(.., is_prompt).map(|(test, _)| test));
                rest.sort_unstable();
                if let [(_, so_far)] = &in_flight[..] {
                    let outcome = self.timed_out(attempt, late, so_far.clone());
                    self.take(attempt, late, outcome, origin);
                    return rest;
                }
                (WayOfDeath::Hang, Status::TimedOut, "timed out".to_owned())
            }
            _ => (
                WayOfDeath::Hang,
                Status::TimedOut,
                format!("made no progress for {:?}", self.limits(attempt).1),
            ),
        };

        let running: Vec<usize> = in_flight.iter().map(|(test, _)| *test).collect();
        let names: Vec<&str> = running.iter().map(|test| self.names[*test].name.as_str()).collect();
        let when = match (&names[..], rest.len()) {
            ([], 0) => "after every test had finished".to_owned(),
            ([], _) => "while no test was running".to_owned(),
            _ => format!("while running {}, which did not end so alone", names.join(" and ")),
        };
        let mut suspects = match (&way, failed) {
            _ if !running.is_empty() => running.clone(),
            (WayOfDeath::Hang, _) if ran.is_empty() => {
                for test in std::mem::take(&mut rest) {
                    self.give_up(test, attempt.route.place(), "its process did not start");
                }
                Vec::new()
            }
            _ if ran.is_empty() => std::mem::take(&mut rest),
            // A custom harness may have an exit code of its own for a failure.
            (WayOfDeath::Ended(Ending::Code(_)), Some(failed)) => vec![failed],
            _ => Vec::new(),
        };
        self.queue
            .extend(suspects.iter().map(|test| attempt.alone(*test, Aim::Suspect(way.clone()))));

        let mut company = if running.len() == 1 { Vec::new() } else { ran };
        // Its report lags behind its threads, so the culprit may be among those that seem unstarted.
        if self.policy.protocol == Protocol::Mimic {
            suspects.extend(&rest);
            company.clone_from(&attempt.tests);
        }
        let outcome =
            Outcome { output: stray, ..Outcome::because(status, format!("{what} {when}")) };
        let unexplained = match way.may_be_from_outside(&attempt.route) {
            true => Finding::Fault(KILLED.into()),
            false => Finding::Process(outcome, origin),
        };
        self.deaths.push(Death {
            way,
            suspects,
            company,
            route: attempt.route.clone(),
            unexplained,
        });
        rest
    }

    /// Call this when every suspect has its status.
    pub(super) fn review_deaths(&mut self) {
        for Death { way, suspects, mut company, route, unexplained } in
            std::mem::take(&mut self.deaths)
        {
            let alike =
                self.ends_alone.iter().filter(|(test, own)| *own == way && suspects.contains(test));
            let culprits: Vec<Status> =
                alike.filter_map(|(test, _)| self.failures.get(test).copied()).collect();
            company.retain(|test| self.ends_alone.iter().all(|(dying, _)| dying != test));
            company.retain(|test| self.failures.get(test) != Some(&Status::NotRun));
            if culprits.is_empty() {
                self.findings.push(unexplained);
            } else if culprits.iter().all(|it| it.verdict() == Verdict::Passed)
                && !company.is_empty()
            {
                self.queue.push_back(Waiting {
                    tests: company.into(),
                    route,
                    manner: None,
                    aim: Aim::Replay,
                });
            }
        }
    }
}
