//! Gives each machine that takes part its row in the report, whether it comes up or fails.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::build::Builder;
use crate::event::{Event, Events};
use crate::machine::{self, Machines};
use crate::model::{Code, Failure, MachineId, MachineInfo};
use crate::plan::{Machine, Plan};
use crate::tasks::{Cancel, Memo, contain_panic};

pub struct Roster<'a> {
    plan: &'a Plan,
    machines: &'a Machines,
    events: Events,
    builders: Mutex<Vec<Arc<Builder>>>,
    /// Whether the machine was ready when it got its row.
    rows: Memo<MachineId, Result<(), Failure>>,
    admitted: Mutex<Vec<Machine>>,
    has_failures: AtomicBool,
}

impl<'a> Roster<'a> {
    pub(super) fn new(plan: &'a Plan, machines: &'a Machines, events: Events) -> Self {
        let (builders, rows, admitted) = Default::default();
        Roster { plan, machines, events, builders, rows, admitted, has_failures: false.into() }
    }

    /// The rows of its architecture's machines will name its parts.
    pub(super) fn note_build(&self, builder: &Arc<Builder>) {
        self.builders.lock().unwrap().push(builder.clone());
    }

    pub(super) fn has_failures(&self) -> bool {
        self.has_failures.load(Ordering::SeqCst)
    }

    /// Waits for `machine`, and gives it its row the first time.
    pub fn admit(&self, machine: &Machine, cancel: &Cancel) -> anyhow::Result<()> {
        self.rows.try_get(machine.id(), || {
            let ready = self.machines.start(machine).wait(cancel);
            match &ready {
                Ok(ready) => self.give_row(machine, ready.info.clone()),
                Err(_) => self.give_row(machine, machine::describe(&self.machines.site, machine)),
            }
            ready.map(drop)
        })
    }

    /// The machine that has this row.
    pub fn machine(&self, id: &MachineId) -> Option<Machine> {
        self.admitted.lock().unwrap().iter().find(|machine| machine.id() == *id).cloned()
    }

    fn give_row(&self, machine: &Machine, mut info: MachineInfo) {
        self.admitted.lock().unwrap().push(machine.clone());
        info.id = machine.id();
        info.auxiliary = !self.plan.is_chosen(machine);
        let is_sibling = |other: &Machine| {
            machine.arch().zip(other.arch()).is_some_and(|(a, b)| a.name == b.name)
                && machine.cpu.name == other.cpu.name
        };
        let builders = self.builders.lock().unwrap();
        if let Some(builder) = builders.iter().find(|it| it.build.machines.iter().any(is_sibling)) {
            info.target_cpu = builder.target_cpu();
            info.parts.extend(builder.parts());
        }
        self.events.emit(Event::Machine(info));
    }

    /// Does `work` for `machines`, and puts its error down to them. Only bad usage stops the others.
    pub fn attempt<T>(
        &self,
        machines: &[Machine],
        cancel: &Cancel,
        work: impl FnOnce() -> anyhow::Result<T>,
    ) -> Option<T> {
        let failure = match contain_panic(work) {
            Ok(value) => return Some(value),
            Err(error) => Failure::from(error),
        };
        self.has_failures.store(true, Ordering::SeqCst);
        if failure.code == Code::Usage {
            self.events.emit(Event::Failed(None, failure.into()));
            cancel.request();
        } else if !failure.is_cancellation() && !cancel.is_requested() {
            for machine in machines {
                let _ = self.rows.get(machine.id(), || {
                    self.give_row(machine, machine::describe(&self.machines.site, machine));
                    Err(failure.clone())
                });
                self.events.emit(Event::Failed(Some(machine.id()), failure.clone().into()));
            }
        }
        None
    }
}
