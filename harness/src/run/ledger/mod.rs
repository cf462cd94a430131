//! The verdict state machine. What processes did goes in; results, and the processes to start next,
//! come out. It does no I/O, and `docs/architecture.md` has its table.

mod deaths;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use self::deaths::{Death, WayOfDeath};
use super::route::Route;
use crate::model::{Origin, Outcome, Place, Status};
use crate::plan::Expectation;
use crate::process::Conduct;
use crate::process::Ending;
use crate::suite::protocol::Protocol;
use crate::suite::{Listed, Manner};

/// Why a test was not run.
pub const STOPPED: &str = "the run stopped first";

/// What is expected of one test, which depends on where it comes to run.
#[derive(Clone, Debug)]
pub struct Terms {
    pub at_start: Expectation,
    pub with_kernel: Expectation,
}

pub struct Policy {
    /// Of the first process.
    pub route: Route,
    pub retries: u32,
    /// For a process with several tests.
    pub shared: Manner,
    /// For a test's first run, if that is alone.
    pub alone: Manner,
    /// The least time that a process gets outside its tests.
    pub grace: Duration,
    pub protocol: Protocol,
}

/// A process to start.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// In ascending order.
    pub tests: Vec<usize>,
    pub route: Route,
    pub manner: Manner,
    aim: Aim,
}

#[derive(Clone, Debug, PartialEq)]
enum Aim {
    /// To get the tests' verdicts.
    Verdicts,
    /// To see whether the test ends this way alone.
    Suspect(WayOfDeath),
    /// To get the output that a crash has lost.
    Output,
    Retry(u32),
    /// To see whether the tests end well without those that were forgiven for a death.
    Replay,
}

pub enum End {
    Ended(Ending),
    /// We killed it, for this test or for making no progress outside any test.
    TimedOut(Option<usize>),
    /// We killed it, so that it can start anew there.
    Diverted(Route),
    Cancelled,
}

/// What is left when a process is gone, apart from its verdicts.
pub struct Remains {
    pub end: End,
    /// Whether it exited as its protocol has it after its verdicts.
    pub is_orderly: bool,
    pub conduct: Conduct,
    /// Tests that had started and have no verdict, each with its time and output so far.
    pub in_flight: Vec<(usize, Outcome)>,
    /// Tests that ran, but whose verdicts could not be read.
    pub unclear: Vec<usize>,
    pub unstarted: Vec<usize>,
    /// The first test that failed.
    pub failed: Option<usize>,
    /// All output that went round the test harness.
    pub stray: String,
}

#[derive(Debug)]
pub enum Finding {
    /// A test's one status.
    Test(usize, Outcome, Origin),
    /// A process went wrong, and no test's status says so.
    Process(Outcome, Origin),
    /// The emulator failed.
    Fault(String),
    /// The number of verdicts that wait for their process's end has changed by this.
    Held(isize),
    /// A test has failed, and that will stand unless its process moves.
    Failing,
}

pub struct Ledger {
    policy: Policy,
    names: Arc<[Listed]>,
    terms: BTreeMap<usize, Terms>,
    /// The tests with no status yet, each with the failure that it has shown so far.
    open: BTreeMap<usize, Option<(Outcome, Origin)>>,
    /// The statuses that are neither a pass nor a skip.
    failures: BTreeMap<usize, Status>,
    queue: VecDeque<Waiting>,
    held: Vec<(usize, Outcome)>,
    deaths: Vec<Death>,
    /// The abnormal ends of processes with one test.
    ends_alone: Vec<(usize, WayOfDeath)>,
    /// Whether a machine has failed before any test had started.
    has_had_false_start: bool,
    findings: Vec<Finding>,
}

/// Tests for as many processes as their command lines need.
struct Waiting {
    tests: VecDeque<usize>,
    route: Route,
    /// Set where the policy's will not do.
    manner: Option<Manner>,
    aim: Aim,
}

impl Remains {
    /// Of a process that said nothing.
    pub fn of(end: End) -> Remains {
        Remains {
            end,
            is_orderly: false,
            conduct: Conduct::default(),
            in_flight: Vec::new(),
            unclear: Vec::new(),
            unstarted: Vec::new(),
            failed: None,
            stray: String::new(),
        }
    }
}

impl Attempt {
    /// Whether all that the process does can be put down to one test.
    fn is_alone(&self) -> bool {
        self.tests.len() == 1
    }

    /// More of the same, for these of its tests.
    fn again(&self, tests: Vec<usize>) -> Waiting {
        let manner = self.is_alone().then_some(self.manner);
        Waiting { tests: tests.into(), route: self.route.clone(), manner, aim: self.aim.clone() }
    }

    fn alone(&self, test: usize, aim: Aim) -> Waiting {
        let manner = Some(Manner::Uncaptured);
        Waiting { tests: [test].into(), route: self.route.clone(), manner, aim }
    }
}

impl Ledger {
    pub fn new(names: Arc<[Listed]>, terms: BTreeMap<usize, Terms>, policy: Policy) -> Ledger {
        let (tests, route) = (terms.keys().copied().collect(), policy.route.clone());
        Ledger {
            open: terms.keys().map(|test| (*test, None)).collect(),
            queue: [Waiting { tests, route, manner: None, aim: Aim::Verdicts }].into(),
            policy,
            names,
            terms,
            failures: BTreeMap::new(),
            held: Vec::new(),
            deaths: Vec::new(),
            ends_alone: Vec::new(),
            has_had_false_start: false,
            findings: Vec::new(),
        }
    }

    /// The processes to run next, side by side. With none, every test has its status.
    /// `capacity` says how many tests, from the first, one process can be asked for.
    pub fn next(&mut self, capacity: impl Fn(&[usize]) -> usize) -> Vec<Attempt> {
        self.queue.retain(|waiting| !waiting.tests.is_empty());
        if self.queue.is_empty() {
            self.review_deaths();
        }
        let mut attempts = Vec::new();
        // One after another, each suspect of a hang would cost a whole timeout.
        let joins = |attempts: &[Attempt], aim: &Aim| {
            attempts.iter().all(|first| first.aim == *aim && *aim == Aim::Suspect(WayOfDeath::Hang))
        };
        while let Some(waiting) = self.queue.front_mut().filter(|it| joins(&attempts, &it.aim)) {
            let count = capacity(waiting.tests.make_contiguous());
            let usual = if count == 1 { self.policy.alone } else { self.policy.shared };
            attempts.push(Attempt {
                tests: waiting.tests.drain(..count).collect(),
                route: waiting.route.clone(),
                manner: waiting.manner.unwrap_or(usual),
                aim: waiting.aim.clone(),
            });
            self.queue.pop_front_if(|waiting| waiting.tests.is_empty());
        }
        attempts
    }

    /// Each test's time limit in `attempt`, and the limit outside its tests.
    pub fn limits(&self, attempt: &Attempt) -> (BTreeMap<usize, Duration>, Duration) {
        let limit = |test: &usize| (*test, self.expectation(*test, attempt.route.place()).timeout);
        let limits: BTreeMap<_, _> = attempt.tests.iter().map(limit).collect();
        let outside = limits.values().copied().fold(self.policy.grace, Duration::max);
        (limits, outside)
    }

    /// How many tests have yet to give a verdict.
    pub fn outstanding(&self) -> usize {
        self.open.len().saturating_sub(self.held.len())
    }

    pub fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.findings)
    }

    /// A verdict from a process that is still running.
    pub fn heard(&mut self, attempt: &Attempt, test: usize, outcome: Outcome) {
        if !attempt.is_alone() && !attempt.route.holds_verdicts() {
            return self.take(attempt, test, outcome, attempt.route.origin(&Conduct::default()));
        }
        let is_expected = self.expectation(test, attempt.route.place()).failure.is_some();
        let is_final = self.policy.retries == 0 && attempt.aim == Aim::Verdicts;
        if !attempt.is_alone() && outcome.status.is_own_failure() && !is_expected && is_final {
            self.findings.push(Finding::Failing);
        }
        self.findings.push(Finding::Held(1));
        self.held.push((test, outcome));
    }

    pub fn ended(&mut self, attempt: &Attempt, mut remains: Remains) {
        let mut verdicts = self.release();
        let origin = attempt.route.origin(&remains.conduct);
        // A lone test's output is all that its process wrote, unless the harness kept it apart.
        let is_kept_apart =
            attempt.manner == Manner::Captured || self.policy.protocol == Protocol::Mimic;
        if let [(_, verdict)] = &mut verdicts[..]
            && attempt.is_alone()
            && !is_kept_apart
        {
            verdict.output.clone_from(&remains.stray);
        }
        match &remains.end {
            End::Diverted(route) => {
                let moved =
                    Waiting { route: route.clone(), ..attempt.again(attempt.tests.clone()) };
                return self.queue.push_front(moved);
            }
            End::Cancelled | End::Ended(Ending::MachineFault(_)) => {}
            _ if attempt.is_alone() && remains.unclear.is_empty() => {
                return self.ended_alone(attempt, verdicts.pop().map(|it| it.1), remains, origin);
            }
            _ => {}
        }
        for (test, outcome) in verdicts {
            self.take(attempt, test, outcome, origin.clone());
        }
        for test in std::mem::take(&mut remains.unclear) {
            self.queue
                .push_back(Waiting { manner: Some(Manner::Plain), ..attempt.again(vec![test]) });
        }
        let rest = match &remains.end {
            End::Ended(Ending::MachineFault(cause)) => {
                self.findings.push(Finding::Fault(cause.clone()));
                self.lose_machine(attempt, remains)
            }
            End::Ended(_) | End::TimedOut(_) if !remains.is_orderly => {
                self.died_together(attempt, remains, origin)
            }
            _ => remains.unstarted,
        };
        self.queue.push_back(attempt.again(rest));
    }

    /// Ends the work early. A test that has failed keeps its failure, and the others were not run.
    pub fn abandon(&mut self) {
        self.release();
        self.deaths.retain(|death| death.suspects.iter().all(|it| !self.open.contains_key(it)));
        while let Some(test) = self.open.keys().next() {
            self.give_up(*test, self.policy.route.place(), STOPPED);
        }
        self.review_deaths();
        self.queue.clear();
    }

    fn release(&mut self) -> Vec<(usize, Outcome)> {
        let count = self.held.len().cast_signed();
        self.findings.extend((count > 0).then_some(Finding::Held(-count)));
        std::mem::take(&mut self.held)
    }

    fn expectation(&self, test: usize, place: Place) -> &Expectation {
        let Terms { at_start, with_kernel } = &self.terms[&test];
        if place == Place::System { with_kernel } else { at_start }
    }

    /// Returns the tests that go on in a fresh machine.
    fn lose_machine(&mut self, attempt: &Attempt, remains: Remains) -> Vec<usize> {
        let (mut lost, mut rest) =
            (Vec::from_iter(remains.in_flight.iter().map(|it| it.0)), remains.unstarted);
        if rest.len() == attempt.tests.len()
            && std::mem::replace(&mut self.has_had_false_start, true)
        {
            lost.append(&mut rest);
        }
        for test in lost {
            self.give_up(test, attempt.route.place(), "the emulator failed");
        }
        rest
    }

    fn give_up(&mut self, test: usize, place: Place, reason: &str) {
        if let Some(seen) = self.open.get_mut(&test) {
            let not_run = || (Outcome::because(Status::NotRun, reason), place.into());
            let (outcome, origin) = seen.take().unwrap_or_else(not_run);
            self.settle(test, outcome, origin);
        }
    }

    /// Takes what one run of a test has shown.
    fn take(&mut self, attempt: &Attempt, test: usize, outcome: Outcome, origin: Origin) {
        let Some(seen) = self.open.get_mut(&test) else {
            // The test ran only as evidence. If it had passed, this is a failure of its own.
            if outcome.status.is_own_failure() && !self.failures.contains_key(&test) {
                let (name, status) = (&self.names[test].name, outcome.status);
                let reason = Some(format!("{name} had passed, but {status} when it was run again"));
                self.findings.push(Finding::Process(Outcome { reason, ..outcome }, origin));
            }
            return;
        };
        match (&attempt.aim, seen.take()) {
            (Aim::Output, Some((mut crash, origin))) => {
                if outcome.status == Status::Crashed {
                    crash.output = outcome.output;
                }
                self.retry_or_settle(attempt, test, crash, origin, 0);
            }
            (Aim::Retry(number), Some((first, mut first_origin))) => {
                first_origin.unconfirmed = first_origin.unconfirmed.or(origin.unconfirmed);
                if outcome.status == Status::Passed {
                    let reason =
                        Some(format!("{} at first, and passed on retry {number}", first.status));
                    self.settle(
                        test,
                        Outcome { status: Status::Flaky, reason, ..first },
                        first_origin,
                    );
                } else {
                    self.retry_or_settle(attempt, test, first, first_origin, *number);
                }
            }
            // It ran as evidence while it waits for a retry.
            (_, Some(first)) => *seen = Some(first),
            (_, None)
                if attempt.is_alone()
                    && attempt.manner == Manner::Captured
                    && outcome.status == Status::Crashed =>
            {
                *seen = Some((outcome, origin));
                self.queue.push_front(attempt.alone(test, Aim::Output));
            }
            (_, None) => self.retry_or_settle(attempt, test, outcome, origin, 0),
        }
    }

    fn retry_or_settle(
        &mut self,
        attempt: &Attempt,
        test: usize,
        outcome: Outcome,
        origin: Origin,
        retries_used: u32,
    ) {
        let is_expected = self.expectation(test, origin.ran_in).failure.is_some();
        if outcome.status.is_own_failure() && !is_expected && retries_used < self.policy.retries {
            self.open.insert(test, Some((outcome, origin)));
            self.queue.push_back(attempt.alone(test, Aim::Retry(retries_used + 1)));
        } else {
            self.settle(test, outcome, origin);
        }
    }

    fn settle(&mut self, test: usize, outcome: Outcome, origin: Origin) {
        self.open.remove(&test);
        let outcome = self.expectation(test, origin.ran_in).judge(outcome);
        if !matches!(outcome.status, Status::Passed | Status::Skipped) {
            self.failures.insert(test, outcome.status);
        }
        self.findings.push(Finding::Test(test, outcome, origin));
    }
}
