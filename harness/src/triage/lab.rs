//! Builds the failed tests for other machines, once each and only when asked, and reruns them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use xarch_images::Provisioner;

use super::servers::Servers;
use crate::event::{Event, Events};
use crate::model::{MachineId, Stage, Status};
use crate::plan::{Emulation, Focus, Machine, Plan, TargetArgs, TestId};
use crate::run::{self, Outcome, Subject};
use crate::session::Session;
use crate::tasks::Cancel;

pub struct Lab {
    pub session: Arc<Session>,
    pub cancel: Cancel,
    plan: Plan,
    events: Events,
    benches: Mutex<HashMap<MachineId, Arc<OnceLock<Bench>>>>,
    servers: Servers,
    /// Written by a test that must run alone, and read by any other.
    host: RwLock<()>,
}

type Bench = Result<HashMap<TestId, Subject>, Missing>;

/// Why a test cannot be tried on a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    NotDownloaded,
    DoesNotBuild,
    /// It is not compiled there, or is skipped, or the machine did not come up.
    Absent,
}

/// How a test fared in several reruns on one machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Showing {
    Passes,
    Fails,
    Varies,
    Untried(Missing),
}

impl Lab {
    pub fn new<'a>(
        session: &Arc<Session>,
        plan: &Plan,
        tests: impl Iterator<Item = &'a TestId>,
        cancel: Cancel,
        events: Events,
    ) -> Lab {
        let mut focus = Focus::new();
        for test in tests {
            focus.entry(test.binary.clone()).or_default().insert(test.name.clone());
        }
        let servers = Servers::new(&focus);
        let mut plan = Plan {
            targets: TargetArgs::only(focus.keys()),
            focus: Some(focus),
            shard: None,
            ..plan.clone()
        };
        plan.selection.no_capture = false;
        Lab {
            session: session.clone(),
            cancel,
            plan,
            events,
            benches: Mutex::default(),
            servers,
            host: RwLock::default(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.cancel.is_requested()
    }

    pub fn subject(&self, machine: &Machine, test: &TestId) -> Result<Subject, Missing> {
        let bench = self.benches.lock().unwrap().entry(machine.id()).or_default().clone();
        let subjects =
            bench.get_or_init(|| self.build(machine)).as_ref().map_err(|missing| *missing)?;
        subjects.get(test).cloned().ok_or(Missing::Absent)
    }

    fn build(&self, machine: &Machine) -> Bench {
        if !is_at_hand(machine, &self.session.provisioner.cached_only()) {
            return Err(Missing::NotDownloaded);
        }
        // The compiler's complaints about another machine are not what the user asked for.
        let (shown, refused) = (self.events.clone(), Arc::new(OnceLock::new()));
        let noted = refused.clone();
        let events = Events::new(move |event| match event {
            Event::Progress(_) => shown.emit(event),
            Event::Failed(error) if error.stage == Stage::Build => drop(noted.set(())),
            _ => {}
        });
        let plan = Plan { machines: vec![machine.clone()], ..self.plan.clone() };
        let found = run::subjects(&self.session, plan, events, self.cancel.with_same_deadline());
        if found.is_empty() && refused.get().is_some() {
            return Err(Missing::DoesNotBuild);
        }
        let here = found.into_iter().filter(|subject| subject.machine.id() == machine.id());
        Ok(here.map(|subject| (subject.test.clone(), subject)).collect())
    }

    /// Runs `work` when `subject` would not disturb another rerun, nor be disturbed.
    pub fn with_host<T>(&self, subject: &Subject, work: impl FnOnce() -> T) -> T {
        let _alone = subject.is_serial.then(|| self.host.write().unwrap());
        let _beside_others = (!subject.is_serial).then(|| self.host.read().unwrap());
        work()
    }

    pub fn run(&self, subject: &Subject) -> Option<Outcome> {
        let forks = self.servers.serving(subject, &self.cancel);
        self.with_host(subject, || subject.run(forks.as_deref(), &self.cancel))
    }

    /// Reruns until the test has had `passes` passes or `failures` failures, or one of each.
    pub fn showing(
        &self,
        subject: &Result<Subject, Missing>,
        passes: usize,
        failures: usize,
    ) -> Showing {
        let subject = match subject {
            Ok(subject) => subject,
            Err(missing) => return Showing::Untried(*missing),
        };
        let (mut passed, mut failed) = (0, 0);
        while passed < passes && failed < failures {
            match self.run(subject).map(|outcome| outcome.status) {
                None | Some(Status::Skipped) => return Showing::Untried(Missing::Absent),
                Some(Status::Passed) => passed += 1,
                Some(_) => failed += 1,
            }
            if passed > 0 && failed > 0 {
                return Showing::Varies;
            }
        }
        if passed > 0 { Showing::Passes } else { Showing::Fails }
    }
}

/// Whether `machine` needs no large download. A default architecture in user mode takes only a
/// sysroot of a few megabytes, and is the witness that tells byte order from other causes.
fn is_at_hand(machine: &Machine, cache: &Provisioner) -> bool {
    let Some(machine) = machine.emulated() else {
        return true;
    };
    match machine.emulation {
        Emulation::User => machine.arch.default || cache.user_emulator(&machine.arch).is_ok(),
        Emulation::OlderUser => cache.older_user_emulator(&machine.arch).is_ok(),
        Emulation::System(size) => {
            cache.system_emulator(&machine.arch).is_ok()
                && cache.kernel(&machine.arch, size).is_ok()
        }
    }
}
