//! `test --count`: a second run of the tests that passed, each alone on a counting machine.
//!
//! That machine sees only a copy of the workspace, so it never decides a test's status.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use super::{counter_for, in_parallel};
use crate::event::{Event, Events};
use crate::machine::system::counting::{self, Counted, Tick};
use crate::model::{MachineId, Report, RunError, Stage, Status};
use crate::plan::{Focus, Plan, TestId};
use crate::process::Ending;
use crate::run::{self, Subject};
use crate::session::Session;
use crate::tasks::Cancel;

/// Tests to one restore. A count depends a little on the tests before it, so this is fixed.
const BATCH: usize = 100;

/// Fills in the `instructions` of the tests that passed.
pub fn count(session: &Arc<Session>, mut plan: Plan, report: &mut Report) {
    let passed = || report.results.iter().filter(|result| result.status == Status::Passed);
    let wanted: HashSet<(MachineId, TestId)> =
        passed().map(|it| (it.machine.clone(), TestId::from(it))).collect();
    let mut focus = Focus::new();
    for (_, test) in &wanted {
        focus.entry(test.binary.clone()).or_default().insert(test.name.clone());
    }
    plan.focus = Some(focus);
    let jobs = plan.jobs;
    let mut subjects = run::subjects(session, plan, Events::new(drop), Cancel::default());
    subjects.retain(|it| {
        counter_for(&it.machine).is_ok() && wanted.contains(&(it.machine.id(), it.test.clone()))
    });
    subjects.sort_by(|a, b| a.test.cmp(&b.test));

    let mut by_binary: BTreeMap<_, Vec<&Subject>> = BTreeMap::new();
    for subject in &subjects {
        by_binary.entry((subject.machine.id(), &subject.test.binary)).or_default().push(subject);
    }
    let batches: Vec<_> = by_binary.values().flat_map(|tests| tests.chunks(BATCH)).collect();
    let outcomes = session.events.during("counting instructions".to_owned(), || {
        in_parallel(&batches, jobs, |batch| count_batch(session, batch))
    });

    let (mut counts, mut missed) = (HashMap::new(), Vec::new());
    for (batch, outcome) in batches.iter().zip(outcomes) {
        let batch_counts = outcome.unwrap_or_else(|error| {
            let message = format!("cannot count instructions: {error:#}");
            report.run.error.get_or_insert(RunError { stage: Stage::Setup, message });
            Vec::new()
        });
        for (subject, count) in batch.iter().zip(batch_counts) {
            match count {
                Some(count) => {
                    counts.extend([((subject.machine.id(), subject.test.clone()), count)])
                }
                None => missed.push(format!("{} on {}", subject.test.name, subject.machine.id())),
            }
        }
    }
    if let Some(first) = missed.first() {
        session.events.emit(Event::Warning(format!(
            "{} of the tests have no count, {first} among them: they do not pass alone on the \
             counting machine, which has one processor and only a copy of the workspace",
            missed.len()
        )));
    }
    for result in &mut report.results {
        result.instructions = counts.remove(&(result.machine.clone(), TestId::from(&*result)));
    }
}

fn count_batch(session: &Session, batch: &[&Subject]) -> anyhow::Result<Vec<Option<u64>>> {
    let timed: Vec<_> = batch.iter().map(|subject| subject.timed_process()).collect();
    let processes: Vec<_> = batch
        .iter()
        .zip(&timed)
        .map(|(it, timed)| timed.clone().unwrap_or_else(|| it.process()))
        .collect();
    let limit =
        batch.iter().map(|subject| subject.timeout).max().unwrap_or_default().saturating_mul(2);
    let Some((tick, outcomes)) = counting::run(
        &session.site,
        &crate::machine::hardware(&counter_for(&batch[0].machine)?)?,
        &processes,
        limit,
    )?
    else {
        return Ok(vec![None; batch.len()]);
    };
    Ok(outcomes
        .iter()
        .zip(timed)
        .map(|(counted, timed)| instructions(counted, tick, timed.is_some()))
        .collect())
}

/// Of the test's own function where libtest times it, and otherwise of the whole process.
fn instructions(counted: &Counted, tick: Tick, is_timed: bool) -> Option<u64> {
    #[derive(Deserialize)]
    struct Line {
        r#type: String,
        exec_time: f64,
    }
    if Ending::from(counted.exit) != Ending::Code(0) {
        return None;
    }
    let busy = if is_timed {
        // What a test writes past libtest's capture may stand before the event, on its line.
        let events =
            counted.output.lines().rev().filter_map(|line| Some(&line[line.find("{ \"type\"")?..]));
        let line = events
            .filter_map(|text| serde_json::from_str::<Line>(text).ok())
            .find(|it| it.r#type == "test")?;
        ((line.exec_time * 1e9).round() as u64).saturating_sub(counted.idle)
    } else {
        counted.busy()
    };
    Some(tick.net_on_average(busy as f64).round() as u64)
}
