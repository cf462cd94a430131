//! Applies filters, shards and overrides to a suite's tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ledger::Terms;
use super::route::Route;
use crate::model::{Mode, Place};
use crate::plan::{Ignored, Machine, Plan, Selection, Treatment};
use crate::suite::protocol::Protocol;
use crate::suite::{Listed, Suite};

/// What the plan makes of one suite on one machine.
#[derive(Default)]
pub struct Choice {
    pub batches: Vec<Batch>,
    /// With the reason, which may be empty.
    pub skipped: Vec<(usize, String)>,
    pub on_other_machines: usize,
    pub in_other_shards: usize,
}

/// Tests that can share a process.
pub struct Batch {
    pub setting: Arc<Setting>,
    pub members: BTreeMap<usize, Terms>,
}

pub struct Setting {
    /// The one whose row gets the results.
    pub machine: Machine,
    pub suite: Arc<Suite>,
    pub sharing: Sharing,
}

/// What tests must agree on to share a process.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Sharing {
    needs_system: bool,
    pub isolate: bool,
    pub serial: bool,
    pub env: BTreeMap<String, String>,
}

pub fn choose(plan: &Plan, machine: &Machine, suite: &Arc<Suite>) -> Choice {
    let Suite { id, tests, .. } = &**suite;
    // Where a test with `needs-system` gets its result, if anywhere.
    let with_kernel = match machine.mode() {
        Mode::User => machine.in_system_mode(),
        Mode::Auto => machine.in_system_mode().map(|_| machine.clone()),
        Mode::Native | Mode::System => Some(machine.clone()),
    };
    let at_start = plan.treatments(machine, machine.mode().first_place(), id);
    let at_kernel = with_kernel.as_ref().map(|there| plan.treatments(there, Place::System, id));
    let is_opaque = suite.program().is_some_and(|program| program.protocol == Protocol::Opaque);
    // Words meant for a custom harness look like filters, so naming its target is enough.
    let is_named = is_opaque
        && plan.focus.is_none()
        && [&plan.targets.test, &plan.targets.bench].iter().any(|names| names.contains(&id.name));
    let mut by_name: Vec<usize> = (0..tests.len()).collect();
    by_name.sort_by_key(|index| &tests[*index].name);

    let (machine_id, mut choice) = (machine.id(), Choice::default());
    let mut batches: BTreeMap<Sharing, BTreeMap<usize, Terms>> = BTreeMap::new();
    for (position, index) in by_name.into_iter().enumerate() {
        let Listed { name, ignored, .. } = &tests[index];
        let first = at_start(name);
        let moved = at_kernel.as_ref().map_or_else(|| first.clone(), |treatment| treatment(name));
        let needs_system = first.needs_system && machine.mode().first_place() == Place::User;
        let with_kernel_expects = moved.expectation.clone();
        let Treatment { exclude, skip, isolate, serial, env, expectation, .. } =
            if needs_system { moved } else { first };
        let is_passed_over =
            plan.selection.ignored == Ignored::Only && ignored.is_none() && !is_opaque;
        let other_row =
            with_kernel.as_ref().filter(|it| needs_system && it.mode() != machine.mode());
        let row = other_row.filter(|it| !plan.is_chosen(it)).unwrap_or(machine);
        let is_trial = |trials: &Selection| trials.matches(&id.test(name).trial_name(&row.id()));
        let is_wanted = (is_named || plan.wants_test(id, name))
            && plan.repeats(&machine_id, id, name)
            && plan.trials.as_ref().is_none_or(is_trial);
        if exclude || is_passed_over || !is_wanted {
            continue;
        }
        let ignored = ignored.clone().filter(|_| plan.selection.ignored == Ignored::Skip);
        let lacks_system = (needs_system && with_kernel.is_none())
            .then(|| "needs system mode, which this architecture lacks".to_owned());
        let skip = skip.or(ignored).or(lacks_system);
        let is_in_shard = plan.is_in_shard(id, position);
        choice.in_other_shards += usize::from(skip.is_none() && !is_in_shard);
        choice.on_other_machines +=
            usize::from(skip.is_none() && is_in_shard && other_row.is_some());
        // A machine that was chosen too runs the test in any case.
        let runs_anyway =
            other_row.filter(|it| plan.is_chosen(it)).map(|_| "needs system mode".to_owned());
        match runs_anyway.or(skip) {
            _ if !is_in_shard => {}
            Some(reason) => choice.skipped.push((index, reason)),
            None => {
                let members =
                    batches.entry(Sharing { needs_system, isolate, serial, env }).or_default();
                members.insert(
                    index,
                    Terms { at_start: expectation, with_kernel: with_kernel_expects },
                );
            }
        }
    }
    for (sharing, members) in batches {
        let machine =
            with_kernel.as_ref().filter(|_| sharing.needs_system).unwrap_or(machine).clone();
        let setting = Arc::new(Setting { machine, suite: suite.clone(), sharing });
        choice.batches.push(Batch { setting, members });
    }
    choice
}

impl Batch {
    pub fn tests(&self) -> Vec<usize> {
        self.members.keys().copied().collect()
    }

    /// Moves those of `tests` that are members to a batch of their own.
    pub fn split_off(&mut self, tests: &[usize]) -> Batch {
        let members = tests.iter().filter_map(|test| self.members.remove_entry(test)).collect();
        Batch { setting: self.setting.clone(), members }
    }
}

impl Setting {
    /// Where the first process of a program with this protocol starts.
    pub fn route(&self, protocol: Protocol) -> Route {
        match self.machine.mode() {
            Mode::Auto if protocol == Protocol::Rustdoc => Route::Stayed,
            Mode::Auto if self.sharing.needs_system => Route::Demanded,
            Mode::Auto if self.machine.in_system_mode().is_some() => Route::Watched,
            Mode::Auto => Route::Stayed,
            mode => Route::Direct(mode.first_place()),
        }
    }
}
