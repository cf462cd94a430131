//! Carries out a plan: builds, lists and runs, with all three overlapping.

mod dialect;
mod doctests;
mod executor;
mod group;
mod history;
mod listing;
mod pool;
mod results;
mod subject;
mod watch;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::dialect::Dialect;
use self::group::Group;
use self::history::History;
use self::listing::{Lister, Unlistable};
use self::pool::{Lane, Pool, Share};
pub use self::subject::{Subject, subjects};
use crate::build::{Binary, Builder, Console, Purpose};
use crate::event::{Event, Events};
use crate::machine::Ready;
use crate::model::{MachineId, MachineInfo, RunError, Stage, Status};
use crate::plan::{BinaryId, Build, Machine, Plan, Rules};
use crate::session::Session;
use crate::tasks::{Background, Cancel, contain_panic};

/// The output kept of one test: its first and its last half.
pub const MOST_OUTPUT: usize = 1 << 20;

/// How one run of one test went.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub status: Status,
    pub seconds: Option<f64>,
    pub output: String,
    pub reason: Option<String>,
}

impl Outcome {
    pub fn new(status: Status) -> Outcome {
        Outcome { status, seconds: None, output: String::new(), reason: None }
    }

    pub fn because(status: Status, reason: impl Into<String>) -> Outcome {
        Outcome { reason: Some(reason.into()), ..Outcome::new(status) }
    }
}

/// What to do with each test of the plan.
#[derive(Clone)]
pub enum Action {
    List,
    Run,
    /// Add it to this list, for [`subjects`].
    Inspect(Arc<Mutex<Vec<Subject>>>),
}

/// One execution of a plan, shared by all its tasks.
struct Run {
    session: Arc<Session>,
    plan: Plan,
    action: Action,
    rules: Rules,
    events: Events,
    cancel: Cancel,
    pool: Arc<Pool>,
    announced: Mutex<HashSet<MachineId>>,
    /// Several builds may each bring the same proc macro's tests to the host.
    taken: Mutex<HashSet<(MachineId, BinaryId)>>,
}

/// A binary on one machine.
#[derive(Clone)]
struct Placement {
    builder: Arc<Builder>,
    machine: Machine,
    binary: BinaryId,
    /// Doctests have none.
    history: Option<Arc<History>>,
}

/// Returns when every listed test has had its event.
pub fn execute(session: &Arc<Session>, plan: Plan, action: Action, events: Events, cancel: Cancel) {
    let run = Arc::new(Run {
        session: session.clone(),
        rules: Rules::new(session.config.clone()),
        pool: Pool::new(plan.jobs.get()),
        plan,
        action,
        events,
        cancel,
        announced: Mutex::default(),
        taken: Mutex::default(),
    });
    run.events.emit(Event::Planned(run.plan.machines.iter().map(Machine::id).collect()));
    let mut chosen = Vec::new();
    run.pool.serve(|| run.attempt(|| run.build_all(&mut chosen)));

    let is_complete = run.plan.targets.is_empty()
        && run.plan.selection.cargo_filter.is_none()
        && run.plan.focus.is_none();
    if let (Ok(project), true) = (session.project(), is_complete && !run.cancel.is_requested()) {
        let complaints = run.rules.unmatched(&run.plan.machines, &chosen, &project.members());
        complaints.into_iter().for_each(|complaint| run.events.emit(Event::Warning(complaint)));
    }
}

impl Run {
    /// Reports an error, and stops the run unless other work is still of use.
    fn attempt(&self, work: impl FnOnce() -> anyhow::Result<()>) {
        let Err(error) = contain_panic(work) else {
            return;
        };
        let error = RunError::from(crate::model::Failure::from(error));
        let stage = error.stage;
        if stage != Stage::Interrupted && !self.cancel.is_requested() {
            self.events.emit(Event::Failed(error));
        }
        // Code that does not compile for one architecture may well do so for the next.
        if stage != Stage::Build {
            self.cancel.request();
        }
    }

    fn submit(
        self: &Arc<Self>,
        lane: Lane,
        weight: usize,
        work: impl FnOnce(&Arc<Run>, &Share) -> anyhow::Result<()> + Send + 'static,
    ) {
        let run = self.clone();
        self.pool.submit(lane, weight, move |share| run.attempt(|| work(&run, share)));
    }

    fn build_all(self: &Arc<Self>, chosen: &mut Vec<String>) -> anyhow::Result<()> {
        let (session, plan) = (&self.session, &self.plan);
        let members = session.project()?.members();
        if plan.focus.is_none() {
            let complaints = self.rules.unknown_names(&members, &Machine::every(&session.catalog));
            complaints
                .into_iter()
                .for_each(|complaint| self.events.emit(Event::Warning(complaint)));
        }
        plan.machines.iter().for_each(|machine| drop(session.machine(machine)));
        let prepare = |build: Build| {
            chosen.extend(build.members.clone());
            let (session, args) = (session.clone(), plan.cargo.clone());
            Background::start(move || Builder::prepare(session, build, args).map(Arc::new))
        };
        let builders: Vec<_> = Build::group(&plan.machines, &plan.cargo, &members, &self.rules)
            .into_iter()
            .map(prepare)
            .collect();

        let console = Console::new(self.events.clone());
        let mut any_built = builders.is_empty();
        for builder in &builders {
            let builder = builder.wait(&self.cancel)?;
            self.events.during(format!("building for {}", builder.build.label()), || {
                self.attempt(|| self.build(&builder, &console).map(|()| any_built = true));
            });
        }
        if !any_built {
            self.cancel.request();
        }
        // A machine with no tests still gets its row.
        plan.machines.iter().try_for_each(|machine| self.ready(machine, None).map(drop))
    }

    fn build(self: &Arc<Self>, builder: &Arc<Builder>, console: &Console) -> anyhow::Result<()> {
        let plan = &self.plan;
        if let Some(targets) = plan.targets.binaries() {
            let filter = plan.selection.cargo_filter.as_deref();
            builder.binaries(
                Purpose::Test,
                &targets,
                filter,
                console,
                &self.cancel,
                |binaries| self.submit_listings(builder, binaries),
            )?;
        }
        if plan.wants_doctests() {
            for library in builder.libraries(plan.targets.doc, console, &self.cancel)? {
                let placements = self.placements(builder, &library.id, library.needs_host);
                if let Some(first) = placements.first() {
                    self.submit(first.lane(pool::Stage::Prepare), 1, move |run, _| {
                        doctests::schedule(run, library, &placements)
                    });
                }
            }
        }
        builder
            .build
            .machines
            .iter()
            .try_for_each(|machine| self.ready(machine, Some(builder)).map(drop))
    }

    fn submit_listings(self: &Arc<Self>, builder: &Arc<Builder>, binaries: Vec<Binary>) {
        let mut tasks = Vec::new();
        for binary in binaries {
            for placement in self.placements(builder, &binary.id, binary.needs_host) {
                let history = Some(Arc::new(History::of(&binary)));
                tasks.push((Placement { history, ..placement }, binary.clone()));
            }
        }
        tasks.sort_by_cached_key(|(placement, _)| placement.lane(pool::Stage::Prepare));
        for (placement, binary) in tasks {
            let lane = placement.lane(pool::Stage::Prepare);
            self.submit(lane, 1, move |run, _| run.list(&placement, &binary));
        }
    }

    fn placements(
        &self,
        builder: &Arc<Builder>,
        binary: &BinaryId,
        needs_host: bool,
    ) -> Vec<Placement> {
        let machines = if needs_host { &[Machine::Host][..] } else { &builder.build.machines };
        let is_new =
            |machine: &&Machine| self.taken.lock().unwrap().insert((machine.id(), binary.clone()));
        let place = |machine: &Machine| Placement {
            builder: builder.clone(),
            machine: machine.clone(),
            binary: binary.clone(),
            history: None,
        };
        machines
            .iter()
            .filter(|_| self.plan.wants_binary(binary))
            .filter(is_new)
            .map(place)
            .collect()
    }

    /// Waits for `machine`, and announces it the first time.
    fn ready(&self, machine: &Machine, builder: Option<&Builder>) -> anyhow::Result<Arc<Ready>> {
        let ready = self.session.machine(machine).wait(&self.cancel)?;
        let mut announced = self.announced.lock().unwrap();
        if announced.insert(machine.id()) {
            let mut info: MachineInfo = ready.info.clone();
            info.auxiliary = !self.plan.machines.iter().any(|chosen| chosen.id() == info.id);
            if let Some(builder) = builder.filter(|_| machine.emulated().is_some()) {
                info.target_cpu = builder.target_cpu();
                info.parts.extend(builder.parts());
            }
            self.events.emit(Event::MachineReady(info));
        }
        Ok(ready)
    }

    fn list(self: &Arc<Self>, placement: &Placement, binary: &Binary) -> anyhow::Result<()> {
        let ready = self.ready(&placement.machine, Some(&placement.builder))?;
        let selection = &self.plan.selection;
        let limit = self.rules.default_timeout(&self.plan).max(LEAST_TIME_OUTSIDE_TESTS);
        let lister =
            Lister { binary, launcher: &*ready.launcher, selection, limit, cancel: &self.cancel };
        let program = match lister.program().map_err(|error| error.downcast::<Unlistable>()) {
            Ok(program) => Arc::new(program),
            Err(Ok(refusal)) if !selection.passed_on.is_empty() => {
                let message =
                    format!("{} refused `{}`: {refusal}", binary.id, selection.passed_on.join(" "));
                return Err(crate::model::Failure::usage(message).into());
            }
            Err(Ok(Unlistable(outcome))) => {
                self.report_process(placement, outcome);
                return Ok(());
            }
            Err(Err(error)) => return Err(error),
        };
        let groups =
            Group::form(self, placement, &program.tests, program.dialect == Dialect::Opaque);
        let is_whole = selection.verbatim.is_empty() && self.plan.focus.is_none();
        if let Some(history) = placement.history.as_ref().filter(|_| is_whole) {
            history.expect(groups.iter().map(Group::len).sum());
        }
        groups.into_iter().for_each(|group| group.submit(&program, None));
        Ok(())
    }
}

/// A short `--timeout` is meant for tests, not for an emulator's start on a busy host.
const LEAST_TIME_OUTSIDE_TESTS: Duration = Duration::from_secs(20);

impl Placement {
    fn lane(&self, stage: pool::Stage) -> Lane {
        Lane {
            stage,
            expected: Reverse(self.history.as_ref().map_or(Duration::ZERO, |it| it.expected())),
            binary: self.binary.clone(),
            machine: self.machine.id(),
        }
    }
}
