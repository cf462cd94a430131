//! The driver, the watch, libtest's decoder and the ledger together, on scripted processes.

mod launcher;
mod properties;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::launcher::{Act, Life, Mishap, Role, Scripted, TICK, When, World, clock};
use super::driver::{Access, Driver};
use super::ledger::{Finding, Ledger, Policy, Terms};
use super::route::Route;
use crate::model::{Origin, Outcome, Place, Status, Verdict};
use crate::plan::{Expectation, Selection};
use crate::process::Process;
use crate::suite::protocol::Protocol;
use crate::suite::{Listed, Manner, Program};
use crate::tasks::Cancel;

const TIMEOUT: Duration = TICK.saturating_mul(10);
const SIGABRT: i32 = 6;
const SIGSEGV: i32 = 11;

#[derive(Clone, Debug)]
struct Script {
    roles: Vec<Role>,
    expected_to_fail: Vec<usize>,
    threads: usize,
    retries: u32,
    route: Route,
    mishap: Option<(usize, Mishap)>,
}

/// What xarch made of a script, and what really happened.
#[derive(Debug, Default)]
struct Played {
    results: Vec<(usize, Outcome, Origin)>,
    processes: Vec<Outcome>,
    has_error: bool,
    lives: Vec<Life>,
    mishap: Option<Mishap>,
}

impl Script {
    fn of(acts: &[(Act, When, u32)]) -> Script {
        let role =
            |&(act, when, ticks)| Role { act, when, ticks, leaves_list: false, needs_host: false };
        Script {
            roles: acts.iter().map(role).collect(),
            expected_to_fail: Vec::new(),
            threads: 2,
            retries: 0,
            route: Route::Direct(Place::User),
            mishap: None,
        }
    }

    fn play(&self) -> Played {
        let (roles, cancel) = (self.roles.clone(), Cancel::default());
        let world =
            Arc::new(World { roles, mishap: self.mishap, cancel, record: Mutex::default() });
        let tests = (0..self.roles.len()).map(|test| Listed::named(format!("t{test}"))).collect();
        let process =
            Process { program: "script".into(), args: Vec::new(), cwd: "/".into(), env: [].into() };
        let program = Program { process, protocol: Protocol::Libtest, tests };
        let terms = |test| {
            let failure = self.expected_to_fail.contains(&test).then(|| "known".into());
            let expectation = Expectation { timeout: TIMEOUT, failure };
            (test, Terms { at_start: expectation.clone(), with_kernel: expectation })
        };
        let policy = Policy {
            route: self.route.clone(),
            retries: self.retries,
            shared: Manner::Captured,
            alone: Manner::Uncaptured,
            grace: TIMEOUT,
            protocol: program.protocol,
        };
        let ledger =
            Ledger::new(program.tests.clone(), (0..self.roles.len()).map(terms).collect(), policy);
        let driver = Driver {
            program: &program,
            selection: &Selection::default(),
            threads: self.threads,
            access: &|place| {
                Ok(Access { launcher: Arc::new(Scripted(world.clone(), place)), forks: None })
            },
            moves: None,
            aside: &drop,
            cancel: &world.cancel,
            clock,
        };
        let mut played = Played::default();
        let driven = driver.drive(ledger, &mut |finding, _| match finding {
            Finding::Test(test, outcome, origin) => played.results.push((test, outcome, origin)),
            Finding::Process(outcome, _) => played.processes.push(outcome),
            Finding::Fault(_) => played.has_error = true,
            Finding::Held(_) | Finding::Failing => {}
        });
        played.results.sort_by_key(|(test, ..)| *test);
        let record = std::mem::take(&mut *world.record.lock().unwrap());
        let has_error = played.has_error || driven.is_err();
        Played { has_error, lives: record.lives, mishap: record.mishap, ..played }
    }
}

impl Played {
    fn statuses(&self) -> Vec<Status> {
        self.results.iter().map(|(_, outcome, _)| outcome.status).collect()
    }

    fn is_green(&self) -> bool {
        let has_failure = self.statuses().iter().any(|status| status.verdict() == Verdict::Failed);
        !has_failure && !self.has_error && self.processes.is_empty()
    }
}

const FINE: (Act, When, u32) = (Act::Pass, When::Always, 0);

#[test]
fn an_expected_crash_hides_no_other() {
    for signal in [SIGSEGV, SIGABRT] {
        let acts =
            [(Act::Crash(SIGABRT), When::Always, 4), FINE, (Act::Crash(signal), When::After(1), 0)];
        let played = Script { expected_to_fail: vec![0], ..Script::of(&acts) }.play();
        assert_eq!(played.statuses(), [Status::ExpectedFailure, Status::Passed, Status::Passed]);
        assert_eq!(played.processes.len(), 1, "{played:#?}");
    }
}

#[test]
fn an_expected_failure_hides_no_exit_code() {
    let acts = [(Act::SpoilExit(23), When::Always, 0), (Act::Fail, When::Always, 0)];
    let played = Script { expected_to_fail: vec![1], ..Script::of(&acts) }.play();
    let reason = played.processes[0].reason.as_deref();
    assert_eq!(reason, Some("exited with code 23 after every test had finished"));
}

#[test]
fn tests_that_hang_together_are_judged_together() {
    let started = clock();
    let played = Script { threads: 8, ..Script::of(&[(Act::Hang, When::Always, 0); 8]) }.play();
    assert_eq!((played.statuses(), played.processes.len()), (vec![Status::TimedOut; 8], 0));
    // The reruns are side by side, so this thread has waited for the first process alone.
    assert!(clock() - started < 2 * TIMEOUT);
}

#[test]
fn a_test_that_only_waits_for_a_hanging_one_is_not_blamed() {
    let played = Script::of(&[(Act::Hang, When::Always, 0), (Act::Hang, When::After(0), 0)]).play();
    assert_eq!(played.statuses(), [Status::TimedOut, Status::Passed]);
}

#[test]
fn a_test_whose_machine_is_lost_was_not_run() {
    let script = Script::of(&[FINE, (Act::Pass, When::Always, 2), FINE]);
    let played = Script { threads: 1, mishap: Some((5, Mishap::MachineFault)), ..script }.play();
    assert_eq!(played.statuses(), [Status::Passed, Status::NotRun, Status::Passed]);
    assert!(played.has_error);
}

#[test]
fn a_failure_outlasts_an_error_before_its_retry() {
    let script = Script::of(&[(Act::Fail, When::Always, 0), FINE]);
    let played = Script { retries: 2, mishap: Some((1, Mishap::Error)), ..script }.play();
    assert_eq!((played.statuses(), played.has_error), (vec![Status::Failed, Status::Passed], true));
}

#[test]
fn a_whole_process_moves_and_uses_no_retry() {
    let wrong_there = |place| (Act::Fail, When::At(place), 0);
    let mut script = Script::of(&[wrong_there(Place::User), wrong_there(Place::System), FINE]);
    (script.route, script.threads, script.roles[2].leaves_list) = (Route::Watched, 1, true);
    let played = script.play();
    assert_eq!(played.statuses(), [Status::Passed, Status::Failed, Status::Passed]);
    assert!(played.results.iter().all(|(.., origin)| origin.moved.as_deref() == Some("a call")));

    script.roles.push(Role { needs_host: true, ..script.roles[2].clone() });
    let played = script.play();
    assert_eq!(played.statuses(), [Status::Failed, Status::Passed, Status::Passed, Status::Passed]);
    assert!(
        played.results.iter().all(|(.., it)| it.ran_in == Place::User && it.unconfirmed.is_some())
    );
}
