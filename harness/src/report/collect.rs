//! Folds events into the report.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::event::{Event, Events};
use crate::model::{
    Diagnosis, FORMAT, MachineId, MachineInfo, Report, Run, RunError, Status, TestId, TestResult,
};

/// Passes events on, and keeps them for a report.
pub struct Recording {
    pub events: Events,
    kept: Arc<Mutex<Collector>>,
}

#[derive(Default)]
pub struct Collector {
    planned: Vec<MachineId>,
    machines: Vec<MachineInfo>,
    /// How many pieces of work each machine has, and since when it has had any.
    busy: HashMap<MachineId, (usize, Instant)>,
    pub results: Vec<TestResult>,
    errors: Vec<RunError>,
    diagnoses: HashMap<(MachineId, TestId), Diagnosis>,
    counts: HashMap<(MachineId, TestId), u64>,
}

impl Recording {
    pub fn new(shown: Events) -> Recording {
        let kept = Arc::new(Mutex::new(Collector::default()));
        let collector = kept.clone();
        let events = Events::new(move |event| {
            shown.emit(event.clone());
            collector.lock().unwrap().fold(event);
        });
        Recording { events, kept }
    }

    pub fn look<T>(&self, look: impl FnOnce(&Collector) -> T) -> T {
        look(&self.kept.lock().unwrap())
    }

    pub fn into_report(self, run: Run) -> Report {
        std::mem::take(&mut *self.kept.lock().unwrap()).into_report(run)
    }
}

impl Collector {
    fn fold(&mut self, event: Event) {
        match event {
            Event::Planned(machines) => self.planned = machines,
            Event::Machine(machine) => self.machines.push(machine),
            Event::Parts(id, parts) => self.update(&id, |machine| machine.parts.extend(parts)),
            Event::Elsewhere { machine, on_other_machines, in_other_shards } => {
                self.update(&machine, |row| {
                    row.on_other_machines += on_other_machines;
                    row.in_other_shards += in_other_shards;
                })
            }
            Event::Busy(id) => self.busy.entry(id).or_insert((0, Instant::now())).0 += 1,
            Event::Idle(id) => self.idle(&id),
            Event::Finished(result) => self.results.push(result),
            Event::Diagnosed(machine, test, found) => {
                drop(self.diagnoses.insert((machine, test), found))
            }
            Event::Counted(machine, test, count) => _ = self.counts.insert((machine, test), count),
            Event::Failed(machine, error) => {
                if let Some(id) = machine {
                    self.update(&id, |machine| _ = machine.failed_at.get_or_insert(error.stage));
                }
                if !self.errors.contains(&error) {
                    self.errors.push(error);
                }
            }
            _ => {}
        }
    }

    fn update(&mut self, id: &MachineId, change: impl FnOnce(&mut MachineInfo)) {
        if let Some(machine) = self.machines.iter_mut().find(|machine| machine.id == *id) {
            change(machine);
        }
    }

    fn idle(&mut self, id: &MachineId) {
        let Some((count, since)) = self.busy.get_mut(id) else {
            return;
        };
        *count -= 1;
        if *count == 0 {
            let seconds = since.elapsed().as_secs_f64();
            self.update(id, |machine| machine.seconds += seconds);
            self.busy.remove(id);
        }
    }

    /// Chosen machines come first, in the order given.
    pub fn machines(&self) -> Vec<MachineInfo> {
        let mut machines = self.machines.clone();
        let rank =
            |id: &MachineId| self.planned.iter().position(|it| it == id).unwrap_or(usize::MAX);
        machines.sort_by_key(|machine| (rank(&machine.id), machine.id.clone()));
        machines
    }

    /// All errors as one, whose stage decides the exit code.
    pub fn error(&self) -> Option<RunError> {
        let stage = self.errors.iter().map(|error| error.stage).min()?;
        let messages: Vec<&str> = self.errors.iter().map(|error| error.message.as_str()).collect();
        Some(RunError { stage, message: messages.join("\n") })
    }

    /// An error already in `run` stands in place of all others.
    fn into_report(self, mut run: Run) -> Report {
        let machines = self.machines();
        run.error = run.error.or(self.error());
        let Collector { mut results, diagnoses, counts, .. } = self;
        let position = |id: &MachineId| machines.iter().position(|machine| machine.id == *id);
        fn key(result: &TestResult) -> impl Ord {
            (&result.package, result.kind, &result.binary, &result.name)
        }
        results.sort_by(|a, b| {
            position(&a.machine).cmp(&position(&b.machine)).then_with(|| key(a).cmp(&key(b)))
        });
        // Two tests can share a name, and then only the status tells them apart.
        for result in &mut results {
            let key = |result: &TestResult| (result.machine.clone(), result.test());
            if result.status.is_own_failure() {
                result.diagnosis = diagnoses.get(&key(result)).cloned();
            } else if result.status == Status::Passed && !counts.is_empty() {
                result.instructions = counts.get(&key(result)).copied();
            }
        }
        Report { format: FORMAT, run, machines, results }
    }
}
