//! Says why a test failed, by rerunning it where one thing differs. It never changes a status.

mod forensics;
mod lab;
mod reasoning;
// Compiled for the foreign machine at run time, and named here only to be linted.
#[cfg(clippy)]
mod witness;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use xarch_images::Catalog;

use self::lab::Lab;
use crate::discover::Discovery;
use crate::event::Event;
use crate::model::{Cause, Diagnosis, PROCESS_RESULT, TestId, TestResult};
use crate::tasks::in_parallel;

const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// With this many failures, a few causes will do: after the first of each kind, triage takes less time
/// than the run did.
const MANY_FAILURES: usize = 100;
const MOST_KINDS: usize = 8;

pub fn needs_triage(result: &TestResult) -> bool {
    result.status.is_own_failure() && result.name != PROCESS_RESULT
}

/// `limit` is the config's, and `run_time` is how long the run took.
pub fn triage(
    discovery: &Discovery,
    catalog: &Catalog,
    failures: Vec<TestResult>,
    limit: Option<Duration>,
    run_time: Duration,
) {
    let is_many = failures.len() >= MANY_FAILURES;
    // One test's failures stay together, since two copies of it at once could disturb each other.
    let mut by_test: BTreeMap<TestId, Vec<TestResult>> = BTreeMap::new();
    for failure in failures {
        by_test.entry(failure.test()).or_default().push(failure);
    }
    let lab = Lab::new(discovery, by_test.keys().cloned(), limit.unwrap_or(DEFAULT_LIMIT));
    let explain = |failure: &TestResult| {
        let machine = discovery.roster.machine(&failure.machine).filter(|_| !lab.is_closed());
        let found =
            machine.and_then(|machine| reasoning::diagnose(&lab, catalog, &machine, failure));
        if lab.is_closed() && found.as_ref().is_none_or(|found| found.cause == Cause::Unknown) {
            let so_far = found.map(|found| found.message + "\n").unwrap_or_default();
            let message =
                format!("{so_far}triage ran out of time: rerun this test alone for its cause");
            return Some(Diagnosis { cause: Cause::Unknown, message });
        }
        found
    };
    let Discovery { events, plan, .. } = discovery;
    let explain_all = |tests: &[Vec<TestResult>]| {
        in_parallel(tests, plan.jobs, |failures| {
            for failure in failures {
                if let Some(found) = explain(failure) {
                    events.emit(Event::Diagnosed(failure.machine.clone(), failure.test(), found));
                }
            }
            Ok(())
        })
    };
    let (firsts, rest) = first_of_each_kind(by_test.into_values().collect());
    events.during("finding out why (skip this with --no-triage)".into(), || {
        if is_many {
            explain_all(&firsts);
            lab.end_within(run_time.mul_f64(0.8));
            explain_all(&rest)
        } else {
            explain_all(&[firsts, rest].concat())
        }
    });
}

type ByTest = Vec<Vec<TestResult>>;

/// Sets apart one failure for each binary and place of panic, so that a short triage covers them all.
/// The rest stay in the order of their binaries, to share fork servers.
fn first_of_each_kind(tests: ByTest) -> (ByTest, ByTest) {
    let (mut binaries, mut kinds) = (HashSet::new(), HashSet::new());
    tests.into_iter().partition(|failures| {
        let (binary, place) =
            (failures[0].test().binary, failures[0].gist().first().map(|it| it.to_string()));
        let is_new_kind = kinds.len() < MOST_KINDS && kinds.insert((binary.clone(), place));
        binaries.insert(binary) || is_new_kind
    })
}
