//! Everything that happens, as data. Reporters fold these, and nothing else prints.

use std::sync::Arc;
use std::time::Duration;

use xarch_images::Progress;

use crate::model::{Diagnosis, MachineId, MachineInfo, RunError, TestResult};
use crate::plan::TestId;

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
    MachineReady(MachineInfo),
    /// That many more tests will get a status.
    Expecting(usize),
    Listed(ListedTest),
    /// A piece of work began or ended on a machine.
    Busy(MachineId),
    Idle(MachineId),
    /// A test has been running for this long.
    Slow(MachineId, TestId, Duration),
    /// What tests print under `--nocapture`.
    TestOutput(String),
    Finished(TestResult),
    Diagnosed(MachineId, TestId, Diagnosis),
    /// Set-up, a build or an emulator failed, so the run is incomplete.
    Failed(RunError),
}

/// A test that a run would give a status.
#[derive(Clone, Debug)]
pub struct ListedTest {
    pub machine: MachineId,
    pub id: TestId,
    pub is_skipped: bool,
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

    /// For a caller that shows results in a way of its own.
    pub fn without_results(&self) -> Events {
        let all = self.clone();
        Events::new(move |event| {
            if !matches!(event, Event::Finished(_) | Event::Expecting(_)) {
                all.emit(event);
            }
        })
    }

    /// Shows `step` as under way while `work` runs.
    pub fn during<T>(&self, step: String, work: impl FnOnce() -> T) -> T {
        self.emit(Event::Progress(Progress::Started { step: step.clone() }));
        let result = work();
        self.emit(Event::Progress(Progress::Finished { step }));
        result
    }
}
