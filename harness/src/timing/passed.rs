//! `test --count`: a second run of the tests that passed, each alone on a counting machine.
//!
//! That machine sees only a copy of the workspace, so it never decides a test's status.

use std::collections::BTreeSet;
use std::sync::Mutex;

use anyhow::Context;

use super::counter_for;
use crate::discover::Discovery;
use crate::event::Event;
use crate::machine::system::counting::{self, Counted, Tick};
use crate::machine::{self, Site};
use crate::model::{MachineId, TestId};
use crate::plan::{Machine, Selection};
use crate::process::Ending;
use crate::run::{Subject, Subjects};
use crate::suite::protocol::json;
use crate::tasks::{Cancel, in_parallel};

/// Tests to one restore. A count depends a little on the tests before it, so this is fixed.
const BATCH: usize = 100;

pub fn count(discovery: &Discovery, mut passed: Vec<(MachineId, TestId)>) {
    let Discovery { events, roster, .. } = discovery;
    passed.sort();
    let subjects = Subjects::new(discovery, passed.iter().map(|(_, test)| test.clone()));
    let binaries = passed.chunk_by(|a, b| a.0 == b.0 && a.1.binary == b.1.binary);
    let can_count = |tests: &[(MachineId, TestId)]| {
        let machine = roster.machine(&tests[0].0)?;
        counter_for(&machine).is_ok().then_some(machine)
    };
    let batches: Vec<(Machine, _)> = (binaries.flat_map(|tests| tests.chunks(BATCH)))
        .filter_map(|tests| Some((can_count(tests)?, tests)))
        .collect();

    let (cancel, missed) = (Cancel::default(), Mutex::new(BTreeSet::new()));
    let count = |machine: &Machine, tests: &[(MachineId, TestId)]| {
        let found = tests.iter().map(|(_, test)| subjects.find(machine, test, &cancel));
        let batch: Vec<Subject> = found.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let counts =
            count_batch(&discovery.machines.site, machine, &batch, &subjects.plan.selection);
        for (subject, count) in batch.iter().zip(counts.context("cannot count instructions")?) {
            match count {
                Some(count) => events.emit(Event::Counted(machine.id(), subject.test(), count)),
                None => drop(missed.lock().unwrap().insert((subject.test(), machine.id()))),
            }
        }
        Ok(())
    };
    events.during("counting instructions".to_owned(), || {
        in_parallel(&batches, discovery.plan.jobs, |(machine, tests)| {
            Ok(roster.attempt(std::slice::from_ref(machine), &cancel, || count(machine, tests)))
        })
    });
    let missed = missed.into_inner().unwrap();
    if let Some((test, machine)) = missed.first() {
        events.warn(format!(
            "{} of the tests have no count, {} on {machine} among them: they do not pass alone on \
             the counting machine, which has one processor and only a copy of the workspace",
            missed.len(),
            test.name
        ));
    }
}

fn count_batch(
    site: &Site,
    machine: &Machine,
    batch: &[Subject],
    selection: &Selection,
) -> anyhow::Result<Vec<Option<u64>>> {
    let Some(longest) = batch.iter().map(Subject::timeout).max() else {
        return Ok(Vec::new());
    };
    let process = |subject: &Subject| match subject.timed_process(selection) {
        Some(process) => (process, Span::Test),
        None => (subject.process(selection), Span::Process),
    };
    let (processes, spans): (Vec<_>, Vec<_>) = batch.iter().map(process).unzip();
    let (hardware, limit) = (machine::hardware(machine)?, longest.saturating_mul(2));
    Ok(match counting::run(site, &hardware, &processes, limit)? {
        Some((tick, all)) => {
            all.iter().zip(spans).map(|(it, span)| span.instructions(it, tick)).collect()
        }
        None => vec![None; batch.len()],
    })
}

/// What a count covers.
enum Span {
    /// The test's own function, where libtest times it.
    Test,
    Process,
}

impl Span {
    fn instructions(self, counted: &Counted, tick: Tick) -> Option<u64> {
        if Ending::from(counted.exit) != Ending::Code(0) {
            return None;
        }
        let busy = match self {
            Span::Test => ((json::seconds(&counted.output)? * 1e9).round() as u64)
                .saturating_sub(counted.idle),
            Span::Process => counted.busy(),
        };
        Some(tick.net_on_average(busy as f64).round() as u64)
    }
}
