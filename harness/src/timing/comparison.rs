//! Benchmarks' counts, side by side and against a baseline.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use super::baseline::{self, Baseline, Record, Threshold};
use super::benches::Measurement;
use super::table::{self, Table};
use crate::event::{Event, Events};
use crate::model::{
    BinaryId, MachineId, MachineInfo, Outcome, PROCESS_RESULT, Place, Run, Status, TestResult,
    printable,
};
use crate::plan::Plan;

pub struct Comparison<'a> {
    plan: &'a Plan,
    events: &'a Events,
    before: Option<&'a Baseline>,
    threshold: Threshold,
    pub records: BTreeMap<MachineId, Record>,
    /// How many counts the baseline has too.
    pub compared: usize,
    regressed: usize,
    /// How many programs gave no counts.
    pub failed: usize,
    table: Table,
    notes: String,
}

impl<'a> Comparison<'a> {
    pub fn new(
        plan: &'a Plan,
        events: &'a Events,
        before: Option<&'a Baseline>,
        threshold: Threshold,
    ) -> Self {
        let (records, compared, regressed, failed, table, notes) = Default::default();
        Comparison {
            plan,
            events,
            before,
            threshold,
            records,
            compared,
            regressed,
            failed,
            table,
            notes,
        }
    }

    fn note(&mut self, line: String) {
        let _ = writeln!(self.notes, "{}", printable(&line));
    }

    fn report(
        &self,
        machine: &MachineId,
        binary: &BinaryId,
        name: &str,
        outcome: Outcome,
        count: Option<f64>,
    ) {
        let result =
            TestResult::new(machine.clone(), binary.test(name), outcome, Place::System.into());
        let instructions = count.map(|count| count.round() as u64);
        self.events.emit(Event::Finished(TestResult { instructions, ..result }));
    }

    /// Gives each of `machine`'s benchmarks its result.
    pub fn add(&mut self, run: &Run, machine: &MachineInfo, measurements: &[Measurement]) {
        let id = &machine.id;
        let profile = format!("{}{}", run.profile, if run.fast { " --fast" } else { "" });
        let mut record = Record::new(machine, &profile, &run.features);
        let old = self.before.and_then(|baseline| baseline.counterpart(id, &machine.arch));
        let differences =
            old.map(|old| record.differences_from(old).join(", ")).filter(|it| !it.is_empty());
        if let Some(list) = &differences {
            self.note(format!("{id} differs from its baseline in more than the code: {list}"));
        }
        let (mut ran, mut broken) = (HashSet::new(), HashSet::new());
        for Measurement { binary, counts, .. } in measurements.iter().filter(|it| it.machine == *id)
        {
            ran.insert(binary.to_string());
            if let Err(failure) = counts {
                let reason = failure.reason.as_deref().unwrap_or_default();
                self.note(format!("FAILED on {id}: {binary}: {reason}"));
                failure.output.lines().for_each(|line| self.note(format!("    | {line}")));
                self.report(id, binary, PROCESS_RESULT, failure.clone(), None);
                broken.insert(binary.to_string());
                self.failed += 1;
            }
            for (name, count) in counts.iter().flatten() {
                let label = table::label(&binary.test(name));
                let was = old.and_then(|old| old.instructions.get(&label)).copied();
                let outcome = match self.regression(id, &label, was, *count) {
                    Some(mut reason) => {
                        reason.extend(
                            differences.iter().map(|list| format!("; also changed: {list}")),
                        );
                        Outcome::because(Status::Failed, reason)
                    }
                    None => Outcome::new(Status::Passed),
                };
                self.report(id, binary, name, outcome, Some(*count));
                record.instructions.insert(label, *count);
            }
        }
        // What the options left out has not vanished.
        let Plan { targets, cargo, selection, .. } = self.plan;
        let chose_all = targets.is_empty() && cargo.packages == Default::default();
        for label in old.iter().flat_map(|old| old.instructions.keys()) {
            let (binary, name) = label.split_once(' ').unwrap_or((label, ""));
            let was_due = (chose_all || ran.contains(binary))
                && !broken.contains(binary)
                && selection.matches(name);
            if was_due && !record.instructions.contains_key(label) {
                self.note(format!("vanished on {id}: {label}"));
            }
        }
        self.records.insert(id.clone(), record);
    }

    /// Puts a count in the table, and says how it has regressed, if it has.
    fn regression(
        &mut self,
        id: &MachineId,
        label: &str,
        was: Option<f64>,
        count: f64,
    ) -> Option<String> {
        let now = table::number(count);
        let change = was.map(|was| baseline::change(was, count));
        let cell = match change {
            Some(change) => format!("{now} {change:+7.2}%"),
            None if self.before.is_some() => {
                self.note(format!("new on {id}: {label}"));
                format!("{now} {:>8}", "new")
            }
            None => now.clone(),
        };
        self.table.add(id, label, cell);
        self.compared += usize::from(was.is_some());
        let (Threshold(threshold), was) = (self.threshold, table::number(was?));
        let change = change.filter(|change| *change > threshold)?;
        let reason = format!(
            "{was} -> {now} instructions, {change:+.2}%, over the threshold of {threshold}%"
        );
        self.note(format!("REGRESSED on {id}: {label}: {reason}"));
        self.regressed += 1;
        Some(reason)
    }

    pub fn counted(&self) -> usize {
        self.records.values().map(|record| record.instructions.len()).sum()
    }

    pub fn render(&self) -> String {
        let Comparison { notes, regressed, failed, .. } = self;
        let (table, counted) = (self.table.render("instructions per iteration"), self.counted());
        let gap = if notes.is_empty() { "" } else { "\n" };
        format!("{table}{gap}{notes}\n{counted} counted, {regressed} regressed, {failed} failed\n")
    }
}
