//! Reruns the failed tests, on their machines and on others.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use xarch_images::Provisioner;

use crate::discover::Discovery;
use crate::machine::Machines;
use crate::model::{BinaryId, Code, Failure, MachineId, Mode, Outcome, Place, Status, TestId};
use crate::plan::{Backend, Machine, Selection};
use crate::process::Process;
use crate::run::{Runnable, Starting, Subject, Subjects};
use crate::tasks::{Cancel, Memo};

/// With fewer failures in a binary, a fork server takes as long to start as it saves.
const FEWEST_FOR_FORKS: usize = 3;

pub struct Lab<'a> {
    pub machines: &'a Machines,
    deadline: Mutex<Instant>,
    subjects: Subjects<'a>,
    forked: HashSet<BinaryId>,
    /// By all that their processes have in common.
    runnables: Memo<(BinaryId, MachineId, Mode, u64), Arc<Runnable>>,
    /// Written by a test that must run alone, and read by any other.
    host: RwLock<()>,
}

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

impl<'a> Lab<'a> {
    pub fn new(
        discovery: &'a Discovery,
        tests: impl Iterator<Item = TestId>,
        limit: Duration,
    ) -> Self {
        let subjects = Subjects::new(discovery, tests);
        let failures = subjects.plan.focus.iter().flatten();
        let many = failures.filter(|(_, tests)| tests.len() >= FEWEST_FOR_FORKS);
        let forked = many.map(|(binary, _)| binary.clone()).collect();
        let (runnables, host) = Default::default();
        let deadline = Mutex::new(Instant::now() + limit);
        Lab { machines: discovery.machines, deadline, subjects, forked, runnables, host }
    }

    /// Stops work when triage's time is up.
    pub fn cancel(&self) -> Cancel {
        Cancel::at(*self.deadline.lock().unwrap())
    }

    pub fn end_within(&self, time: Duration) {
        let mut deadline = self.deadline.lock().unwrap();
        *deadline = (Instant::now() + time).min(*deadline);
    }

    /// Building and fetching take the same time however many tests have failed, and are not counted.
    pub fn off_the_clock<T>(&self, work: impl FnOnce(&Cancel) -> T) -> T {
        if self.is_closed() {
            return work(&self.cancel());
        }
        let left = self.deadline.lock().unwrap().saturating_duration_since(Instant::now());
        let result = work(&Cancel::default());
        let mut deadline = self.deadline.lock().unwrap();
        *deadline = (Instant::now() + left).max(*deadline);
        result
    }

    pub fn provisioner(&self) -> &Provisioner {
        &self.machines.site.provisioner
    }

    fn selection(&self) -> &Selection {
        &self.subjects.plan.selection
    }

    pub fn is_closed(&self) -> bool {
        self.cancel().is_requested()
    }

    /// Only on a machine that needs no large download.
    pub fn subject(&self, machine: &Machine, test: &TestId) -> Result<Subject, Missing> {
        if !is_at_hand(machine, &self.provisioner().cached_only()) {
            return Err(Missing::NotDownloaded);
        }
        self.subject_anywhere(machine, test)
    }

    pub fn subject_anywhere(&self, machine: &Machine, test: &TestId) -> Result<Subject, Missing> {
        let found = self.off_the_clock(|cancel| {
            self.machines.start(machine).wait(cancel)?;
            self.subjects.find(machine, test, cancel)
        });
        match found.map_err(Failure::from) {
            Ok(Some(subject)) => Ok(subject),
            Err(Failure { code: Code::BuildFailed, .. }) => Err(Missing::DoesNotBuild),
            _ => Err(Missing::Absent),
        }
    }

    pub fn process(&self, subject: &Subject) -> Process {
        subject.process(self.selection())
    }

    /// Runs `work` when `subject` would not disturb another rerun, nor be disturbed.
    pub fn with_host<T>(&self, subject: &Subject, work: impl FnOnce() -> T) -> T {
        let is_serial = subject.is_serial(self.selection());
        let _alone = is_serial.then(|| self.host.write().unwrap());
        let _beside_others = (!is_serial).then(|| self.host.read().unwrap());
        work()
    }

    pub fn run(&self, subject: &Subject) -> Option<(Outcome, Place)> {
        let (binary, machine) = (&subject.setting.suite.id, subject.machine());
        // Only the latest binary's are kept, since an idle fork server can hold a virtual machine.
        self.runnables.retain(|(kept, ..)| kept == binary);
        let Process { program, args, env, .. } = &subject.program.process;
        let key = (
            binary.clone(),
            machine.id(),
            machine.mode(),
            crate::build::digest(&(program, args, env)),
        );
        let starting =
            if self.forked.contains(binary) { Starting::Forked } else { Starting::Afresh };
        let runnable = self.runnables.get(key, || Arc::new(subject.runnable(starting)));
        self.with_host(subject, || {
            subject.run(&runnable, self.machines, self.selection(), &self.cancel())
        })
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
            match self.run(subject).map(|(outcome, _)| outcome.status) {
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
    let Some(arch) = machine.arch() else {
        return true;
    };
    match machine.backend {
        Backend::OlderUser => cache.older_user_emulator(arch).is_ok(),
        Backend::System(size) | Backend::Moved(size) | Backend::Counting(size) => {
            cache.system_emulator(arch).is_ok() && cache.kernel(arch, size).is_ok()
        }
        _ => arch.default || cache.user_emulator(arch).is_ok(),
    }
}
