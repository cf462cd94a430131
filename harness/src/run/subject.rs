//! One built test, for those who run it by themselves: triage and the debugger.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::dialect::{Dialect, Program};
use super::executor::Executor;
use super::{Action, Outcome, execute};
use crate::build::Builder;
use crate::event::Events;
use crate::machine::Ready;
use crate::plan::{Machine, Plan, Selection, TestId};
use crate::process::Process;
use crate::process::forks::{Forks, Preload};
use crate::session::Session;
use crate::tasks::Cancel;

#[derive(Clone)]
pub struct Subject {
    pub machine: Machine,
    pub test: TestId,
    pub builder: Arc<Builder>,
    pub ready: Arc<Ready>,
    pub timeout: Duration,
    /// Whether it must have the host to itself.
    pub is_serial: bool,
    pub is_expected_to_fail: bool,
    pub env: BTreeMap<String, String>,
    pub(super) program: Arc<Program>,
    pub(super) index: usize,
    pub(super) selection: Arc<Selection>,
}

/// Builds and lists the tests of `plan`, and runs none.
pub fn subjects(
    session: &Arc<Session>,
    plan: Plan,
    events: Events,
    cancel: Cancel,
) -> Vec<Subject> {
    let found = Arc::new(Mutex::new(Vec::new()));
    execute(session, plan, Action::Inspect(found.clone()), events, cancel);
    std::mem::take(&mut found.lock().unwrap())
}

impl Subject {
    /// The process that runs this test and no other, printing as under `cargo test`.
    pub fn process(&self) -> Process {
        self.program.plain_command(self.index, &self.selection).with_env(&self.env)
    }

    /// The same with its output captured, if libtest can print the test's own time, as JSON.
    pub fn timed_process(&self) -> Option<Process> {
        Some(self.program.timed_command(self.index, &self.selection)?.with_env(&self.env))
    }

    /// The same test, started by `wrapper`, such as an emulator.
    pub fn under(&self, wrapper: &std::path::Path) -> Subject {
        let inner = &self.program.process;
        let outer = Process { program: wrapper.into(), args: Vec::new(), ..inner.clone() };
        let process = outer.with_args([&inner.program]).with_args(&inner.args);
        Subject {
            program: Arc::new(Program { process, ..(*self.program).clone() }),
            ..self.clone()
        }
    }

    /// The function at which the test begins.
    pub fn entry(&self) -> String {
        let TestId { binary, name } = &self.test;
        let root = binary.name.replace('-', "_");
        match self.program.dialect {
            Dialect::Libtest | Dialect::PlainLibtest => format!("{root}::{name}"),
            Dialect::Doctest | Dialect::MergedDoctests => "rust_out::main".to_owned(),
            Dialect::Mimic | Dialect::ByName | Dialect::Opaque => format!("{root}::main"),
        }
    }

    /// A quicker way to start the tests that share this one's machine, binary and variables.
    pub fn forks(&self, cancel: &Cancel) -> Option<Forks> {
        self.machine.emulated()?;
        // An option that we do not know may change which thread libtest starts first.
        if self.program.dialect != Dialect::Libtest || !self.selection.passed_on.is_empty() {
            return None;
        }
        let compile =
            |source: &str| self.builder.helper_library("xarch_forks", source, false, cancel);
        Preload::prepare(&self.process(), compile).map(Forks::of_libtest)
    }

    /// Runs the test alone. Gives nothing if that was cancelled or the machine failed.
    pub fn run(&self, forks: Option<&Forks>, cancel: &Cancel) -> Option<Outcome> {
        let executor = Executor {
            launcher: &*self.ready.launcher,
            is_emulated: self.machine.emulated().is_some(),
            forks,
            program: &self.program,
            env: &self.env,
            selection: &self.selection,
            threads: 1,
            timeout: &|_| self.timeout,
            cancel,
        };
        let outcome = executor.alone(self.index, false, &mut drop).ok()??;
        (outcome.status != crate::model::Status::NotRun).then_some(outcome)
    }
}
