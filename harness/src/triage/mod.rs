//! Says why a test failed, by rerunning it where one thing differs. It never changes a status.

mod forensics;
mod lab;
mod reasoning;
mod servers;
// Compiled for the foreign machine at run time, and named here only to be linted.
#[cfg(clippy)]
mod witness;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use self::lab::Lab;
use crate::event::{Event, Events};
use crate::model::{Cause, Diagnosis, PROCESS_RESULT, TestResult};
use crate::plan::{Machine, Plan, TestId};
use crate::session::Session;
use crate::tasks::Cancel;

const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// With this many failures, a few causes will do, and triage takes less time than the run did.
const MANY_FAILURES: usize = 100;

pub fn needs_triage(result: &TestResult) -> bool {
    result.status.is_own_failure() && result.name != PROCESS_RESULT
}

pub fn triage(
    session: &Arc<Session>,
    plan: &Plan,
    failures: Vec<TestResult>,
    run_time: Duration,
    events: &Events,
) {
    let mut limit = session.config.triage_limit.map_or(DEFAULT_LIMIT, |limit| limit.0.0);
    if failures.len() >= MANY_FAILURES {
        limit = limit.min(run_time.mul_f64(0.8));
    }
    // One test's failures stay together, since two copies of it at once could disturb each other.
    let mut by_test: BTreeMap<TestId, Vec<TestResult>> = BTreeMap::new();
    for failure in failures {
        by_test.entry(TestId::from(&failure)).or_default().push(failure);
    }
    let lab =
        Lab::new(session, plan, by_test.keys(), Cancel::at(Instant::now() + limit), events.clone());
    let machines = Machine::every(&session.catalog);
    let queue = Mutex::new(stacked(by_test));

    let work = || {
        while let Some(failures) = { queue.lock().unwrap().pop() } {
            for failure in failures {
                let machine = machines.iter().find(|machine| machine.id() == failure.machine);
                let mut diagnosis = machine
                    .filter(|_| !lab.is_closed())
                    .and_then(|machine| reasoning::diagnose(&lab, machine, &failure));
                if lab.is_closed()
                    && diagnosis.as_ref().is_none_or(|found| found.cause == Cause::Unknown)
                {
                    let so_far = diagnosis.map(|found| found.message + "\n").unwrap_or_default();
                    let message = format!(
                        "{so_far}triage ran out of time: rerun this test alone for its cause"
                    );
                    diagnosis = Some(Diagnosis { cause: Cause::Unknown, message });
                }
                if let Some(diagnosis) = diagnosis {
                    events.emit(Event::Diagnosed(
                        failure.machine.clone(),
                        TestId::from(&failure),
                        diagnosis,
                    ));
                }
            }
        }
    };
    events.during("finding out why (skip this with --no-triage)".into(), || {
        std::thread::scope(|scope| (0..plan.jobs.get()).for_each(|_| drop(scope.spawn(work))));
    });
}

/// A stack with each binary's first failure on top, so that a short triage covers them all. The
/// rest follow binary by binary, to share its fork servers.
fn stacked(by_test: BTreeMap<TestId, Vec<TestResult>>) -> Vec<Vec<TestResult>> {
    let mut seen = HashSet::new();
    let (firsts, rest): (Vec<_>, Vec<_>) =
        by_test.into_iter().partition(|(test, _)| seen.insert(test.binary.clone()));
    firsts.into_iter().chain(rest).rev().map(|(_, failures)| failures).collect()
}
