//! Runs the tests of each suite as it is found, and turns what is learnt into events.

mod choice;
mod driver;
mod lane;
mod ledger;
mod route;
mod runnable;
#[cfg(test)]
mod scripted;
mod subject;
mod watch;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use xarch_images::Progress;

use self::choice::Setting;
pub use self::choice::{Batch, Choice, choose};
use self::driver::Aside;
use self::lane::{Phase, TestLane};
use self::ledger::{Finding, STOPPED};
use self::runnable::Order;
pub use self::runnable::{Runnable, Starting};
pub use self::subject::{Subject, Subjects};
use crate::discover::{Discovery, Listing};
use crate::event::{Event, Events};
use crate::model::{
    BinaryId, Code, Failure, Origin, Outcome, PROCESS_RESULT, Place, Status, TestResult,
};
use crate::plan::{Machine, Plan};
use crate::suite::{Program, Unlistable};
use crate::tasks::{Cancel, Pool, Turn};

struct Runner<'a> {
    discovery: &'a Discovery<'a>,
    plan: &'a Plan,
    events: &'a Events,
    cancel: Cancel,
}

/// Returns when every listed test has had its event.
pub fn execute(discovery: &Discovery) {
    let Discovery { plan, events, .. } = discovery;
    let runner = Runner { discovery, plan, events, cancel: Cancel::default() };
    Pool::serve(plan.jobs, |pool| {
        let found =
            |machine: &Machine, id: &BinaryId, listing| runner.found(pool, machine, id, listing);
        discovery.each(&runner.cancel, &found)
    });
}

impl<'a> Runner<'a> {
    fn found(
        &'a self,
        pool: &Pool<'a, TestLane>,
        machine: &Machine,
        id: &BinaryId,
        listing: Listing,
    ) {
        let origin = || Origin::from(machine.mode().first_place());
        let suite = match listing {
            Ok(suite) => suite,
            Err(Unlistable(outcome)) => return self.report_process(machine, id, outcome, origin()),
        };
        let Choice { batches, skipped, on_other_machines, in_other_shards } =
            choose(self.plan, machine, &suite);
        let to_run: usize = batches.iter().map(|batch| batch.members.len()).sum();
        let skipped_count = skipped.len();
        self.events.emit(Event::Expecting(to_run + skipped_count));
        self.events.emit(Event::Elsewhere {
            machine: machine.id(),
            on_other_machines,
            in_other_shards,
        });
        if machine.arch().is_none() && suite.builder.build.arch.is_some() {
            self.credit_foreign_machines(machine, to_run + in_other_shards);
        }
        for (test, reason) in skipped {
            let reason = Some(reason).filter(|reason| !reason.is_empty());
            let outcome = Outcome { reason, ..Outcome::new(Status::Skipped) };
            self.report(machine, id, &suite.tests[test].name, outcome, origin());
        }
        if to_run + skipped_count == suite.tests.len() {
            suite.history.iter().for_each(|history| history.expect(to_run));
        }
        for mut batch in batches {
            match suite.program() {
                Some(program) => self.submit(pool, batch, program.clone()),
                None => (suite.parts(batch.tests()).iter())
                    .for_each(|part| self.prepare(pool, batch.split_off(part))),
            }
        }
    }

    /// A proc macro's tests run on `host` on behalf of the other machines, which are then not idle.
    fn credit_foreign_machines(&self, host: &Machine, on_other_machines: usize) {
        let is_served = |it: &&Machine| it.arch().is_some() && it.features == host.features;
        for machine in self.plan.machines.iter().filter(is_served) {
            // Discovery reports a machine that does not come up.
            let _ = self.discovery.roster.admit(machine, &self.cancel);
            let machine = machine.id();
            self.events.emit(Event::Elsewhere { machine, on_other_machines, in_other_shards: 0 });
        }
    }

    /// Queues the compiling that `batch` needs before it can run.
    fn prepare(&'a self, pool: &Pool<'a, TestLane>, mut batch: Batch) {
        pool.submit(TestLane::new(&batch.setting, Phase::Prepare), 1, move |turn| {
            let setting = batch.setting.clone();
            let compile = || setting.suite.prepare(&batch.tests(), &self.cancel);
            let Some(prepared) = self.attempt(&setting, compile) else {
                return self.settle(batch, Vec::new());
            };
            if let Some((program, tests)) = prepared.program {
                self.submit(turn.pool, batch.split_off(&tests), program);
            }
            let judged: Vec<usize> = prepared.judged.iter().map(|(test, _)| *test).collect();
            self.settle(batch.split_off(&judged), prepared.judged);
            batch
                .tests()
                .iter()
                .for_each(|test| self.prepare(turn.pool, batch.split_off(&[*test])));
        });
    }

    /// Gives tests the outcomes that took no machine to find. The other members were not run.
    fn settle(&self, Batch { setting, members }: Batch, judged: Vec<(usize, Outcome)>) {
        let mut judged = BTreeMap::from_iter(judged);
        for (test, terms) in members {
            let outcome = judged.remove(&test).unwrap_or(Outcome::because(Status::NotRun, STOPPED));
            let origin = setting.machine.mode().first_place().into();
            self.pass_on(&setting, Finding::Test(test, terms.at_start.judge(outcome), origin));
        }
    }

    fn submit(&'a self, pool: &Pool<'a, TestLane>, batch: Batch, program: Program) {
        let (setting, count) = (batch.setting.clone(), batch.members.len());
        let (program, history) = (setting.adapt(program), setting.suite.history.as_ref());
        let asked = setting.threads_asked(&program, &self.plan.selection);
        let threads = asked.unwrap_or(self.plan.jobs.get());
        // One thread is how a user says that tests disturb each other.
        let lane =
            TestLane::new(&setting, if asked == Some(1) { Phase::RunAlone } else { Phase::Run });
        if program.protocol.shares_process() && !setting.sharing.isolate {
            let weight = threads.min(count).min(history.map_or(threads, |it| it.cores_needed()));
            let runnable = Runnable::new(setting, program, Starting::Afresh);
            return pool
                .submit(lane, weight, move |turn| self.run(&runnable, batch, threads, turn));
        }
        // A slow test must not be left to the end, unless the user has asked for one at a time.
        let (mut order, history) = (batch.tests(), history.filter(|_| threads > 1));
        order.sort_by_cached_key(|test| {
            Reverse(history.and_then(|it| it.expected_of(&program.tests[*test].name)))
        });
        let starting = if count > threads { Starting::Forked } else { Starting::Afresh };
        // Each task takes its test only when it starts, so that a waiting one costs little memory.
        let shared = Arc::new((Runnable::new(setting, program, starting), Mutex::new(batch)));
        for test in order {
            let shared = shared.clone();
            pool.submit(lane.clone(), 1, move |turn| {
                let next = shared.1.lock().unwrap().split_off(&[test]);
                self.run(&shared.0, next, threads, turn)
            });
        }
    }

    fn run(&self, runnable: &Runnable, batch: Batch, threads: usize, turn: &Turn<TestLane>) {
        let (setting, Discovery { roster, machines, .. }) = (&*runnable.setting, self.discovery);
        if self.attempt(setting, || roster.admit(&setting.machine, &self.cancel)).is_none() {
            return self.settle(batch, Vec::new());
        }
        let order = Order {
            members: batch.members,
            selection: &self.plan.selection,
            threads,
            retries: self.plan.retries,
            aside: &|aside| self.show(setting, aside),
            cancel: &self.cancel,
        };
        let mut has_used_kernel = false;
        self.events.emit(Event::Busy(setting.machine.id()));
        self.attempt(setting, || {
            runnable.run(machines, order, &mut |finding, left| {
                turn.lighten_to(left);
                has_used_kernel |= matches!(&finding, Finding::Test(.., it) if it.moved.is_some());
                self.pass_on(setting, finding);
            })
        });
        self.events.emit(Event::Idle(setting.machine.id()));
        if has_used_kernel
            && let Ok(kernel) =
                machines.start(&setting.machine.at(Place::System)).wait(&self.cancel)
        {
            self.events.emit(Event::Parts(setting.machine.id(), kernel.info.parts.clone()));
        }
    }

    fn attempt<T>(&self, setting: &Setting, work: impl FnOnce() -> anyhow::Result<T>) -> Option<T> {
        self.discovery.roster.attempt(std::slice::from_ref(&setting.machine), &self.cancel, work)
    }

    fn show(&self, Setting { machine, suite, .. }: &Setting, aside: Aside) {
        self.events.emit(match aside {
            Aside::Slow(test, time) => {
                Event::Slow(machine.id(), suite.id.test(&suite.tests[test].name), time)
            }
            Aside::Output(text) => Event::Output(text),
            Aside::Void => Event::Progress(Progress::Notice(format!(
                "{} on {} starts anew on another back end, so its output so far is void",
                suite.id,
                machine.id()
            ))),
        });
    }

    fn pass_on(&self, Setting { machine, suite, .. }: &Setting, finding: Finding) {
        match finding {
            Finding::Test(test, outcome, origin) => {
                let name = &suite.tests[test].name;
                if let Some(history) =
                    suite.history.as_ref().filter(|_| outcome.status != Status::NotRun)
                {
                    history.note(name, outcome.seconds.unwrap_or_default());
                }
                self.report(machine, &suite.id, name, outcome, origin);
            }
            Finding::Process(outcome, origin) => {
                self.report_process(machine, &suite.id, outcome, origin)
            }
            Finding::Fault(cause) => {
                let id = machine.id();
                let failure =
                    Failure::new(Code::Setup, format!("the emulator of {id} failed: {cause}"));
                self.events.emit(Event::Failed(Some(id), failure.into()));
            }
            Finding::Held(change) => self.events.emit(Event::Held(change)),
            Finding::Failing => self.note_failure(),
        }
    }

    fn note_failure(&self) {
        if self.plan.fail_fast {
            self.cancel.request();
        }
    }

    fn report(
        &self,
        machine: &Machine,
        binary: &BinaryId,
        name: &str,
        outcome: Outcome,
        origin: Origin,
    ) {
        let mut result = TestResult::new(machine.id(), binary.test(name), outcome, origin);
        let has_failed = result.status.is_own_failure();
        let test = Some(name).filter(|name| *name != PROCESS_RESULT && *name != binary.name);
        result.rerun = has_failed.then(|| self.plan.rerun(machine, binary, test));
        self.events.emit(Event::Finished(result));
        if has_failed {
            self.note_failure();
        }
    }

    fn report_process(
        &self,
        machine: &Machine,
        binary: &BinaryId,
        outcome: Outcome,
        origin: Origin,
    ) {
        self.events.emit(Event::Expecting(1));
        self.report(machine, binary, PROCESS_RESULT, outcome, origin);
    }
}
