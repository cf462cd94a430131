//! Applies filters, shards and overrides to a binary's tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Group, Member, Sharing};
use crate::event::{Event, ListedTest};
use crate::model::Status;
use crate::plan::{Ignored, Machine, Treatment};
use crate::run::dialect::Listed;
use crate::run::{Action, Outcome, Placement, Run};

impl Group {
    /// Applies the plan to a binary's tests, and reports at once those that will not run.
    pub fn form(
        run: &Arc<Run>,
        placement: &Placement,
        tests: &[Listed],
        is_opaque: bool,
    ) -> Vec<Group> {
        let (plan, binary) = (&run.plan, &placement.binary);
        let treatment_of = run.rules.treatments(plan, &placement.machine, binary);
        // Words meant for a custom harness look like filters, so naming its target is enough.
        let is_named = is_opaque
            && plan.focus.is_none()
            && [&plan.targets.test, &plan.targets.bench]
                .iter()
                .any(|names| names.contains(&binary.name));
        let mut by_name: Vec<usize> = (0..tests.len()).collect();
        by_name.sort_by_key(|index| &tests[*index].name);

        let mut groups: BTreeMap<Sharing, BTreeMap<usize, Member>> = BTreeMap::new();
        let mut skipped = Vec::new();
        for (position, index) in by_name.into_iter().enumerate() {
            let Listed { name, ignored, .. } = &tests[index];
            let Treatment {
                exclude,
                skip,
                expected_failure,
                needs_system,
                isolate,
                serial,
                timeout,
                env,
            } = treatment_of(name);
            let is_passed_over =
                plan.selection.ignored == Ignored::Only && ignored.is_none() && !is_opaque;
            if exclude
                || is_passed_over
                || !(is_named || plan.wants_test(binary, name))
                || !plan.is_in_shard(binary, position)
            {
                continue;
            }
            let needs_system = needs_system && placement.machine.emulated().is_some();
            let host = placement.host_of(needs_system);
            // A chosen machine that the test would move to runs it anyway.
            if host.as_ref().is_some_and(|host| {
                host.id() != placement.machine.id()
                    && plan.machines.iter().any(|m| m.id() == host.id())
            }) {
                skipped.push((name, "needs system mode".to_owned()));
                continue;
            }
            let ignored = ignored.clone().filter(|_| plan.selection.ignored == Ignored::Skip);
            let lacks_system = host
                .is_none()
                .then(|| "needs system mode, which this architecture lacks".to_owned());
            match skip.or(ignored).or(lacks_system) {
                Some(reason) => skipped.push((name, reason)),
                None => {
                    let members =
                        groups.entry(Sharing { needs_system, isolate, serial, env }).or_default();
                    members.insert(index, Member { name: name.clone(), timeout, expected_failure });
                }
            }
        }

        if let Action::List = run.action {
            skipped.iter().for_each(|(name, _)| run.events.emit(placement.listed(name, true)));
        }
        if let Action::Run = run.action {
            run.events.emit(Event::Expecting(
                skipped.len() + groups.values().map(BTreeMap::len).sum::<usize>(),
            ));
            for (name, reason) in skipped {
                let reason = Some(reason).filter(|reason| !reason.is_empty());
                run.report(placement, name, Outcome { reason, ..Outcome::new(Status::Skipped) });
            }
        }
        let mut formed = Vec::new();
        for (sharing, members) in groups {
            let machine = placement.host_of(sharing.needs_system).expect("checked for each member");
            let placement = Placement { machine, ..placement.clone() };
            if let Action::List = run.action {
                members
                    .values()
                    .for_each(|member| run.events.emit(placement.listed(&member.name, false)));
            } else {
                formed.push(Group {
                    run: run.clone(),
                    placement,
                    sharing: Arc::new(sharing),
                    members,
                });
            }
        }
        formed
    }
}

impl Placement {
    fn listed(&self, name: &str, is_skipped: bool) -> Event {
        Event::Listed(ListedTest { machine: self.machine.id(), id: self.test(name), is_skipped })
    }

    /// The machine that runs a test of this placement, if there is one.
    fn host_of(&self, needs_system: bool) -> Option<Machine> {
        match self.machine.emulated() {
            Some(emulated) if needs_system => emulated.in_system_mode().map(Machine::Emulated),
            _ => Some(self.machine.clone()),
        }
    }
}
