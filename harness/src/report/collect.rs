//! Folds events into the report.

use std::collections::HashMap;
use std::time::Instant;

use crate::event::{Event, ListedTest};
use crate::model::{Diagnosis, FORMAT, MachineId, MachineInfo, Report, Run, RunError, TestResult};
use crate::plan::TestId;

#[derive(Default)]
pub struct Collector {
    planned: Vec<MachineId>,
    machines: Vec<MachineInfo>,
    /// How many pieces of work each machine has, and since when it has had any.
    busy: HashMap<MachineId, (usize, Instant)>,
    pub results: Vec<TestResult>,
    pub listed: Vec<ListedTest>,
    pub errors: Vec<RunError>,
    diagnoses: HashMap<(MachineId, TestId), Diagnosis>,
}

impl Collector {
    pub fn fold(&mut self, event: Event) {
        match event {
            Event::Planned(machines) => self.planned = machines,
            Event::MachineReady(machine) => self.machines.push(machine),
            Event::Busy(id) => self.busy.entry(id).or_insert((0, Instant::now())).0 += 1,
            Event::Idle(id) => self.idle(&id),
            Event::Listed(test) => self.listed.push(test),
            Event::Finished(result) => self.results.push(result),
            Event::Diagnosed(machine, test, diagnosis) => {
                drop(self.diagnoses.insert((machine, test), diagnosis))
            }
            Event::Failed(error) if !self.errors.contains(&error) => self.errors.push(error),
            _ => {}
        }
    }

    fn idle(&mut self, id: &MachineId) {
        let Some((count, since)) = self.busy.get_mut(id) else {
            return;
        };
        *count -= 1;
        if *count == 0 {
            let seconds = since.elapsed().as_secs_f64();
            self.machines
                .iter_mut()
                .filter(|machine| machine.id == *id)
                .for_each(|machine| machine.seconds += seconds);
            self.busy.remove(id);
        }
    }

    /// Chosen machines come first, in the order given.
    pub fn rank(&self, id: &MachineId) -> (usize, MachineId) {
        (self.planned.iter().position(|planned| planned == id).unwrap_or(usize::MAX), id.clone())
    }

    /// An error already in `run` is the one that decides the exit code.
    pub fn into_report(mut self, mut run: Run) -> Report {
        let mut machines = std::mem::take(&mut self.machines);
        machines.sort_by_key(|machine| self.rank(&machine.id));
        let position = |id: &MachineId| machines.iter().position(|machine| machine.id == *id);
        let mut results = self.results;
        fn key(result: &TestResult) -> impl Ord {
            (&result.package, result.kind, &result.binary, &result.name)
        }
        results.sort_by(|a, b| {
            position(&a.machine).cmp(&position(&b.machine)).then_with(|| key(a).cmp(&key(b)))
        });
        if !self.diagnoses.is_empty() {
            for result in &mut results {
                result.diagnosis =
                    self.diagnoses.remove(&(result.machine.clone(), TestId::from(&*result)));
            }
        }
        let errors: Vec<RunError> = run.error.into_iter().chain(self.errors).collect();
        let messages: Vec<&str> = errors.iter().map(|error| error.message.as_str()).collect();
        run.error = errors
            .first()
            .map(|first| RunError { stage: first.stage, message: messages.join("\n") });
        Report { format: FORMAT, run, machines, results }
    }
}
