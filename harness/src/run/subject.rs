//! One test, for those who run it by themselves: triage, counting and the debugger.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::choice::{Batch, Setting, choose};
use super::ledger::{Finding, Terms};
use super::runnable::{Order, Runnable, Starting};
use crate::discover::Discovery;
use crate::machine::Machines;
use crate::model::{BinaryId, Failure, MachineId, Mode, Outcome, Place, Status, TestId};
use crate::plan::{Expectation, Machine, Plan, Selection, TargetArgs, focus_on};
use crate::process::Process;
use crate::suite::Program;
use crate::suite::protocol::Protocol;
use crate::tasks::{Cancel, Memo};

#[derive(Clone)]
pub struct Subject {
    pub setting: Arc<Setting>,
    /// With the variables of the config's overrides.
    pub program: Program,
    index: usize,
    pub expectation: Expectation,
}

/// Finds some tests of a finished run again, on its machines or on others.
pub struct Subjects<'a> {
    discovery: &'a Discovery<'a>,
    /// The run's, for these tests alone.
    pub plan: Plan,
    found: Memo<(MachineId, Mode, BinaryId), Result<Arc<ByName>, Failure>>,
}

/// A name that several tests share leads to none.
type ByName = HashMap<String, Option<(Arc<Batch>, usize)>>;

impl<'a> Subjects<'a> {
    pub fn new(discovery: &'a Discovery, tests: impl IntoIterator<Item = TestId>) -> Self {
        let focus = focus_on(tests);
        let targets = TargetArgs::only(focus.keys());
        let mut plan = Plan {
            targets,
            focus: Some(focus),
            repeats: None,
            trials: None,
            shard: None,
            ..discovery.plan.clone()
        };
        plan.selection.no_capture = false;
        Subjects { discovery, plan, found: Memo::default() }
    }

    /// Nothing if the test does not run on that machine.
    pub fn find(
        &self,
        machine: &Machine,
        test: &TestId,
        cancel: &Cancel,
    ) -> anyhow::Result<Option<Subject>> {
        let by_name =
            self.found.try_get((machine.id(), machine.mode(), test.binary.clone()), || {
                let suite =
                    self.discovery.one(machine, &test.binary, &self.plan.targets, cancel)?;
                let batches =
                    suite.into_iter().flat_map(|it| choose(&self.plan, machine, &it).batches);
                let mut by_name = ByName::new();
                for batch in
                    batches.filter(|it| it.setting.machine.id() == machine.id()).map(Arc::new)
                {
                    for (index, id) in batch.ids() {
                        by_name
                            .entry(id.name)
                            .and_modify(|it| *it = None)
                            .or_insert(Some((batch.clone(), index)));
                    }
                }
                Ok(Arc::new(by_name))
            })?;
        match by_name.get(&test.name) {
            Some(Some((batch, index))) => batch.subject(*index, cancel),
            _ => Ok(None),
        }
    }
}

impl Batch {
    /// One of its tests, compiled if need be. Nothing if the compiler alone decides the test.
    pub fn subject(&self, index: usize, cancel: &Cancel) -> anyhow::Result<Option<Subject>> {
        let (setting, expectation) = (self.setting.clone(), self.members[&index].at_start.clone());
        Ok(setting.suite.prepare(&[index], cancel)?.program.map(|(program, _)| Subject {
            program: setting.adapt(program),
            setting,
            index,
            expectation,
        }))
    }

    /// Each member's position and id.
    pub fn ids(&self) -> impl Iterator<Item = (usize, TestId)> {
        let suite = &self.setting.suite;
        self.members.keys().map(|index| (*index, suite.id.test(&suite.tests[*index].name)))
    }
}

impl Subject {
    pub fn machine(&self) -> &Machine {
        &self.setting.machine
    }

    /// Its machine, with the one back end on which it starts.
    pub fn first_backend(&self) -> Machine {
        self.machine().at(self.setting.route(self.program.protocol).place())
    }

    pub fn test(&self) -> TestId {
        self.setting.suite.id.test(&self.program.tests[self.index].name)
    }

    pub fn timeout(&self) -> Duration {
        self.expectation.timeout
    }

    /// Whether it must have the host to itself.
    pub fn is_serial(&self, selection: &Selection) -> bool {
        self.setting.threads_asked(&self.program, selection) == Some(1)
    }

    /// The process that runs this test and no other, printing as under `cargo test`.
    pub fn process(&self, selection: &Selection) -> Process {
        self.program.plain_command(self.index, selection)
    }

    /// The same with its output captured, if libtest can print the test's own time, as JSON.
    pub fn timed_process(&self, selection: &Selection) -> Option<Process> {
        self.program.timed_command(self.index, selection)
    }

    /// The function at which the test begins.
    pub fn entry(&self) -> String {
        let TestId { binary, name } = self.test();
        let root = binary.name.replace('-', "_");
        match self.program.protocol {
            Protocol::Libtest | Protocol::PlainLibtest => format!("{root}::{name}"),
            Protocol::Doctest | Protocol::MergedDoctests | Protocol::Rustdoc => {
                "rust_out::main".to_owned()
            }
            Protocol::Mimic | Protocol::ByName | Protocol::Opaque => format!("{root}::main"),
        }
    }

    /// What starts this test, and any other of its program and setting.
    pub fn runnable(&self, starting: Starting) -> Runnable {
        Runnable::new(self.setting.clone(), self.program.clone(), starting)
    }

    /// Runs the test alone, once. Gives nothing if that was cancelled or the machine failed.
    pub fn run(
        &self,
        runnable: &Runnable,
        machines: &Machines,
        selection: &Selection,
        cancel: &Cancel,
    ) -> Option<(Outcome, Place)> {
        let bare = Expectation { failure: None, ..self.expectation.clone() };
        let members = [(self.index, Terms { at_start: bare.clone(), with_kernel: bare })].into();
        let order = Order { members, selection, threads: 1, retries: 0, aside: &drop, cancel };
        let mut found = None;
        let mut keep = |finding, _| {
            if let Finding::Test(_, outcome, origin) = finding {
                found = Some((outcome, origin.ran_in));
            }
        };
        runnable.run(machines, order, &mut keep).ok()?;
        found.filter(|(outcome, _)| outcome.status != Status::NotRun)
    }
}
