//! Everything that happens, as data. Reporters fold these, and nothing else prints.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use xarch_images::Progress;

use crate::model::{Diagnosis, MachineId, MachineInfo, RunError, TestId, TestResult};

#[derive(Clone, Debug)]
pub enum Event {
    /// A step of set-up, building or triage began, advanced or ended.
    Progress(Progress),
    /// A line from cargo or a compiler.
    ToolOutput(String),
    /// Something that the user should know, and that changes no result.
    Warning(String),
    /// The machines that were asked for, in the order of the summary.
    Planned(Vec<MachineId>),
    /// A machine gets its row: it is ready, or it has failed before it was.
    Machine(MachineInfo),
    /// A machine has come to use more parts, such as a kernel.
    Parts(MachineId, BTreeMap<String, String>),
    /// That many more tests will get a status.
    Expecting(usize),
    /// That many of a machine's tests are left to other machines, and to other shards.
    Elsewhere {
        machine: MachineId,
        on_other_machines: usize,
        in_other_shards: usize,
    },
    /// A piece of work began or ended on a machine.
    Busy(MachineId),
    Idle(MachineId),
    /// A test has been running for this long.
    Slow(MachineId, TestId, Duration),
    /// For standard output: what tests print under `--nocapture`, and cargo's JSON if it is asked for.
    Output(String),
    /// The number of tests that have ended and still await their status has changed by this.
    Held(isize),
    Finished(TestResult),
    Diagnosed(MachineId, TestId, Diagnosis),
    /// A test's instructions.
    Counted(MachineId, TestId, u64),
    /// Set-up, a build or an emulator failed, on one machine or for all. The run is incomplete.
    Failed(Option<MachineId>, RunError),
}

#[derive(Clone)]
pub struct Events(Arc<dyn Fn(Event) + Send + Sync>);

impl Events {
    pub fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Events {
        Events(Arc::new(listener))
    }

    pub fn emit(&self, event: Event) {
        (self.0)(event);
    }

    pub fn warn(&self, text: String) {
        self.emit(Event::Warning(text));
    }

    /// Passes on only the events that are `wanted`.
    pub fn filter(&self, wanted: fn(&Event) -> bool) -> Events {
        let all = self.clone();
        Events::new(move |event| {
            if wanted(&event) {
                all.emit(event);
            }
        })
    }

    /// For a caller that shows results in a way of its own.
    pub fn without_results(&self) -> Events {
        self.filter(|event| !matches!(event, Event::Finished(_) | Event::Expecting(_)))
    }

    /// Shows `step` as under way while `work` runs.
    pub fn during<T>(&self, step: String, work: impl FnOnce() -> T) -> T {
        self.emit(Event::Progress(Progress::Started { step: step.clone() }));
        let result = work();
        self.emit(Event::Progress(Progress::Finished { step }));
        result
    }
}
