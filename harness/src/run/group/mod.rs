//! Tests of one binary that can share a process, from their selection to their results.

mod forming;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::dialect::{Dialect, Program};
use super::executor::{Executor, Finding};
use super::pool::{self, Share};
use super::{Action, LEAST_TIME_OUTSIDE_TESTS, Outcome, Placement, Run, Subject};
use crate::event::Event;
use crate::model::{RunError, Stage, Status};
use crate::plan::thread_count;
use crate::process::forks::Forks;

/// Gets a test that fails here time after time another hearing, by taking it over.
pub type Appeal = Arc<dyn Fn(Group) + Send + Sync>;

/// A test that passes any of these reruns is flaky, and an appeal would hide that.
const RERUNS_BEFORE_APPEAL: u32 = 3;

/// Owns its tests until each has a result. Those left when it is dropped were not run, so no path
/// through the scheduler can lose one.
pub struct Group {
    run: Arc<Run>,
    placement: Placement,
    sharing: Arc<Sharing>,
    /// By position in the binary's list.
    members: BTreeMap<usize, Member>,
}

/// What tests must agree on to share a process.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Sharing {
    needs_system: bool,
    isolate: bool,
    serial: bool,
    env: BTreeMap<String, String>,
}

struct Member {
    name: String,
    timeout: Duration,
    expected_failure: Option<String>,
}

impl Group {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn indices(&self) -> Vec<usize> {
        self.members.keys().copied().collect()
    }

    /// Moves those of `indices` that are members to a group of their own.
    pub fn split_off(&mut self, indices: &[usize]) -> Group {
        let members = indices.iter().filter_map(|index| self.members.remove_entry(index)).collect();
        let (run, placement, sharing) =
            (self.run.clone(), self.placement.clone(), self.sharing.clone());
        Group { run, placement, sharing, members }
    }

    /// Queues work that this group needs before it can run.
    pub fn prepare(self, work: impl FnOnce(Group) -> anyhow::Result<()> + Send + 'static) {
        if !self.members.is_empty() {
            self.run
                .clone()
                .submit(self.placement.lane(pool::Stage::Prepare), 1, |_, _| work(self));
        }
    }

    /// Gives every member an outcome that took no machine to find.
    pub fn settle_all(mut self, outcome: &Outcome) {
        self.indices().into_iter().for_each(|index| self.settle(index, outcome.clone()));
    }

    /// The number of threads that the user has asked libtest for.
    fn threads_asked(&self, program: &Program) -> Option<usize> {
        const VARIABLE: &str = "RUST_TEST_THREADS";
        let inherited = program
            .process
            .env
            .get(std::ffi::OsStr::new(VARIABLE))
            .and_then(|value| value.to_str());
        let variable = self.sharing.env.get(VARIABLE).map(String::as_str).or(inherited);
        let asked =
            self.run.plan.selection.threads.or_else(|| thread_count(VARIABLE, variable?).ok());
        if self.sharing.serial { Some(1) } else { asked.map(usize::from) }
    }

    pub fn submit(self, program: &Arc<Program>, appeal: Option<&Appeal>) {
        if let Action::Inspect(found) = &self.run.action {
            return self.run.attempt(|| {
                let subjects = self.subjects(program)?;
                found.lock().unwrap().extend(subjects);
                Ok(())
            });
        }
        let asked = self.threads_asked(program);
        let threads = asked.unwrap_or(self.run.plan.jobs.get());
        // One thread is how a user says that tests disturb each other.
        let stage = if asked == Some(1) { pool::Stage::RunAlone } else { pool::Stage::Run };
        let history = self.placement.history.clone();
        let (run, lane) = (self.run.clone(), self.placement.lane(stage));
        let (program, appeal) = (program.clone(), appeal.cloned());
        if program.dialect.shares_process() && !self.sharing.isolate {
            let needed = history.map_or(threads, |history| history.cores_needed());
            return run.submit(lane, threads.min(self.len()).min(needed), move |_, share| {
                self.execute(&program, None, threads, appeal, share)
            });
        }
        // A slow test must not be left to the end, unless the user has asked for one at a time.
        let history = history.filter(|_| threads > 1);
        let mut order = self.indices();
        order.sort_by_cached_key(|index| {
            Reverse(history.as_ref().and_then(|it| it.expected_of(&self.members[index].name)))
        });
        // Each task takes its test only when it starts, so that a waiting one costs little memory.
        let shared = Arc::new((self.forks(&program, threads), program, appeal, Mutex::new(self)));
        for index in order {
            let shared = shared.clone();
            run.submit(lane.clone(), 1, move |_, share| {
                let (forks, program, appeal, rest) = &*shared;
                let next = rest.lock().unwrap().split_off(&[index]);
                next.execute(program, forks.as_ref(), threads, appeal.clone(), share)
            });
        }
    }

    fn forks(&self, program: &Arc<Program>, threads: usize) -> Option<Forks> {
        if program.dialect == Dialect::MergedDoctests {
            return Some(Forks::of_server());
        }
        if !self.sharing.isolate || self.members.len() <= threads {
            return None;
        }
        self.subjects(program).ok()?.next()?.forks(&self.run.cancel)
    }

    fn subjects(&self, program: &Arc<Program>) -> anyhow::Result<impl Iterator<Item = Subject>> {
        let is_serial = self.threads_asked(program) == Some(1);
        let Placement { machine, builder, .. } = &self.placement;
        let ready = self.run.ready(machine, Some(builder))?;
        let selection = Arc::new(self.run.plan.selection.clone());
        let subject = move |(index, member): (&usize, &Member)| Subject {
            machine: machine.clone(),
            test: self.placement.test(&member.name),
            builder: builder.clone(),
            ready: ready.clone(),
            timeout: member.timeout,
            is_serial,
            is_expected_to_fail: member.expected_failure.is_some(),
            env: self.sharing.env.clone(),
            program: program.clone(),
            index: *index,
            selection: selection.clone(),
        };
        Ok(self.members.iter().map(subject))
    }

    fn execute(
        mut self,
        program: &Program,
        forks: Option<&Forks>,
        threads: usize,
        appeal: Option<Appeal>,
        share: &Share,
    ) -> anyhow::Result<()> {
        let (run, sharing, id) =
            (self.run.clone(), self.sharing.clone(), self.placement.machine.id());
        let ready = run.ready(&self.placement.machine, Some(&self.placement.builder))?;
        let limits: BTreeMap<usize, Duration> =
            self.members.iter().map(|(index, member)| (*index, member.timeout)).collect();
        let outside_tests = limits.values().copied().fold(LEAST_TIME_OUTSIDE_TESTS, Duration::max);
        let executor = Executor {
            launcher: &*ready.launcher,
            forks,
            is_emulated: self.placement.machine.emulated().is_some(),
            program,
            env: &sharing.env,
            selection: &run.plan.selection,
            threads,
            timeout: &|index| index.map_or(outside_tests, |index| limits[&index]),
            cancel: &run.cancel,
        };
        run.events.emit(Event::Busy(id.clone()));
        let ran = self.run_and_retry(&executor, appeal, share);
        run.events.emit(Event::Idle(id));
        ran
    }

    fn run_and_retry(
        &mut self,
        executor: &Executor,
        appeal: Option<Appeal>,
        share: &Share,
    ) -> anyhow::Result<()> {
        let mut failures = Vec::new();
        let wanted = self.indices();
        let mut left = wanted.len();
        let may_rerun = appeal.is_some() || self.run.plan.retries > 0;
        executor.run(&wanted, &mut |finding| {
            let Some((index, outcome)) = self.outcome_in(finding, executor.program) else {
                return;
            };
            left -= 1;
            share.shrink_to(left);
            match may_rerun && outcome.status.is_own_failure() {
                true => failures.push((index, outcome)),
                false => self.settle(index, outcome),
            }
        })?;
        for (index, mut outcome) in failures {
            if let Some(appeal) = appeal.as_ref().filter(|_| outcome.status != Status::TimedOut)
                && self.rerun_until_pass(executor, index, RERUNS_BEFORE_APPEAL)?.is_none()
            {
                appeal(self.split_off(&[index]));
                continue;
            }
            if self.members[&index].expected_failure.is_none()
                && let Some(retry) =
                    self.rerun_until_pass(executor, index, self.run.plan.retries)?
            {
                let reason =
                    Some(format!("{} at first, and passed on retry {retry}", outcome.status));
                outcome = Outcome { status: Status::Flaky, reason, ..outcome };
            }
            self.settle(index, outcome);
        }
        Ok(())
    }

    /// Returns the number of the rerun that passed.
    fn rerun_until_pass(
        &self,
        executor: &Executor,
        index: usize,
        most: u32,
    ) -> anyhow::Result<Option<u32>> {
        for rerun in 1..=most {
            let again = executor.alone(index, false, &mut |finding| {
                drop(self.outcome_in(finding, executor.program))
            })?;
            if again.is_some_and(|again| again.status == Status::Passed) {
                return Ok(Some(rerun));
            }
        }
        Ok(None)
    }

    /// Passes on any finding that is no test's outcome.
    fn outcome_in(&self, finding: Finding, program: &Program) -> Option<(usize, Outcome)> {
        let (events, machine) = (&self.run.events, self.placement.machine.id());
        match finding {
            Finding::Test(index, outcome) => return Some((index, outcome)),
            Finding::Process(outcome) => self.run.report_process(&self.placement, outcome),
            Finding::Fault(cause) => {
                let message = format!("the emulator of {machine} failed: {cause}");
                events.emit(Event::Failed(RunError { stage: Stage::Setup, message }));
            }
            Finding::Slow(index, time) => events.emit(Event::Slow(
                machine,
                self.placement.test(&program.tests[index].name),
                time,
            )),
            Finding::Output(text) => events.emit(Event::TestOutput(text)),
        }
        None
    }

    fn settle(&mut self, index: usize, outcome: Outcome) {
        let Some(Member { name, expected_failure, .. }) = self.members.remove(&index) else {
            return;
        };
        if let Some(history) = &self.placement.history {
            history.note(&name, outcome.seconds.unwrap_or_default());
        }
        let outcome = match (expected_failure, outcome.status) {
            (Some(why), _) if outcome.status.is_own_failure() => {
                Outcome { status: Status::ExpectedFailure, reason: Some(why), ..outcome }
            }
            (Some(why), Status::Passed) => {
                let reason = Some(format!("passed, but the config expects it to fail: {why}"));
                Outcome { status: Status::Failed, reason, ..outcome }
            }
            _ => outcome,
        };
        self.run.report(&self.placement, &name, outcome);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for member in self.members.values() {
            self.run.report(
                &self.placement,
                &member.name,
                Outcome::because(Status::NotRun, "the run stopped first"),
            );
        }
    }
}
