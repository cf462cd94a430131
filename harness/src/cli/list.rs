//! `list`, and the options by which every command chooses tests.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use super::session::{Session, SetupArgs};
use crate::discover::Discovery;
use crate::model::{
    BinaryId, Code, Failure, FeatureSet, MachineId, Outcome, PROCESS_RESULT, Run, Shard, TestId,
    TestResult, printable,
};
use crate::plan::{
    CargoArgs, CargoCommand, Machine, MachineArgs, Plan, Rules, Selection, TargetArgs,
};
use crate::report::collect::Recording;
use crate::report::summary;
use crate::report::terminal::{self, Verbosity};
use crate::run::{self, Choice};
use crate::suite::{Suite, Unlistable};
use crate::tasks::Cancel;

/// Which tests, and where.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ListArgs {
    /// Only tests whose names contain this
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// Arguments for libtest, such as --exact, --skip, --ignored, --nocapture or --test-threads
    #[arg(last = true, value_name = "LIBTEST-ARGS")]
    pub libtest: Vec<String>,
    /// Only this part of the tests, for one of several CI jobs
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Test once for each of these lists of features, which add to --features
    #[arg(long, value_name = "FEATURES")]
    pub feature_set: Vec<FeatureSet>,
    /// Compilers and tests at once; a negative number leaves cores free [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = job_count, allow_negative_numbers = true)]
    pub jobs: Option<NonZeroUsize>,
    /// Leave out progress, cargo's too, and the lines of tests that pass or are skipped
    #[arg(long, short)]
    pub quiet: bool,
    /// On a terminal too, show a line for each test that passes or is skipped
    #[arg(long, conflicts_with = "quiet")]
    pub show_passes: bool,
    #[command(flatten)]
    pub machines: MachineArgs,
    #[command(flatten)]
    pub targets: TargetArgs,
    #[command(flatten)]
    pub cargo: CargoArgs,
    #[command(flatten)]
    pub setup: SetupArgs,
}

fn cores() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// Takes what cargo takes.
fn job_count(text: &str) -> Result<NonZeroUsize, &'static str> {
    let count = match text.parse::<isize>() {
        _ if text == "default" => return Ok(cores()),
        Ok(spare @ ..0) => cores().get().saturating_add_signed(spare).max(1),
        Ok(count) => count.unsigned_abs(),
        Err(_) => 0,
    };
    NonZeroUsize::new(count).ok_or("give a number other than 0, or `default`")
}

impl ListArgs {
    pub fn selection(&self) -> anyhow::Result<Selection> {
        let mut selection =
            Selection::parse(&self.filters, &self.libtest).map_err(Failure::usage)?;
        selection.no_capture |=
            std::env::var("RUST_TEST_NOCAPTURE").is_ok_and(|value| value != "0");
        Ok(selection)
    }

    pub fn open(&self) -> anyhow::Result<Session> {
        let verbosity = match self.is_quiet()? {
            true => Verbosity::Quiet,
            false if self.is_brief() => Verbosity::Brief,
            false => Verbosity::Usual,
        };
        Session::open(&self.cargo, &self.setup, verbosity)
    }

    fn is_quiet(&self) -> anyhow::Result<bool> {
        Ok(self.quiet || self.selection()?.quiet)
    }

    /// Whether a person is watching, who wants to see only what went wrong.
    pub fn is_brief(&self) -> bool {
        std::io::stdout().is_terminal() && !self.show_passes
    }

    /// Each chosen machine, once for each feature set.
    fn machines(&self, session: &Session) -> anyhow::Result<Vec<Machine>> {
        let chosen = session.resolve(&self.machines)?;
        let sets = match self.feature_set.is_empty() {
            true => session.config.feature_sets.iter().map(|set| set.0.clone()).collect(),
            false => self.feature_set.clone(),
        };
        let mut machines: Vec<Machine> = Vec::new();
        for (machine, set) in chosen.iter().flat_map(|it| sets.iter().map(move |set| (it, set))) {
            let machine = Machine { features: Some(set.clone()), ..machine.clone() };
            if machines.iter().all(|known| known.id() != machine.id()) {
                machines.push(machine);
            }
        }
        Ok(if sets.is_empty() { chosen } else { machines })
    }

    pub fn plan(&self, session: &Session, command: CargoCommand) -> anyhow::Result<Plan> {
        let config = &session.config;
        let jobs = self.jobs.or(config.jobs);
        let rules = Rules::new(config.clone());
        let members = session.site().project()?.members();
        for complaint in rules.unknown_names(&members, &Machine::every(&session.catalog)) {
            session.view.events().warn(complaint);
        }
        Ok(Plan {
            command,
            machines: self.machines(session)?,
            cargo: CargoArgs { jobs, quiet: self.quiet, ..self.cargo.clone() },
            targets: self.targets.clone(),
            selection: self.selection()?,
            rules: Arc::new(rules),
            focus: None,
            repeats: None,
            trials: None,
            shard: self.shard,
            jobs: jobs.unwrap_or_else(cores),
            isolate: false,
            timeout: None,
            retries: config.retries,
            fail_fast: false,
        })
    }

    /// The head of a report on a run that starts now.
    pub fn begin_run(&self, command: CargoCommand) -> Run {
        Run {
            started: jiff::Timestamp::now(),
            commit: None,
            profile: self.cargo.profile_for(command).to_owned(),
            features: self.cargo.feature_names(),
            feature_options: self.cargo.feature_options(),
            package_options: Some(self.cargo.packages.arguments()),
            shard: self.shard,
            fast: self.cargo.fast,
            for_each_cpu: self.cargo.target_cpu,
            require_confirmed: false,
            absent: Vec::new(),
            error: None,
        }
    }
}

/// What the plan makes of one suite on one machine.
pub struct Found {
    pub machine: Machine,
    pub suite: Arc<Suite>,
    pub choice: Choice,
}

/// Builds and lists the suites of `plan`, and runs no test.
pub fn find(session: &Session, plan: &Plan) -> anyhow::Result<Vec<Found>> {
    let (recording, all) = (Recording::new(session.view.events()), Mutex::new(Vec::new()));
    let discovery = Discovery::new(plan, &session.machines, recording.events.clone())?;
    discovery.each(&Cancel::default(), &|machine, id, listing| {
        let found = listing.map_err(|Unlistable(outcome)| unlistable(machine, id, outcome));
        let choose = |suite| Found {
            machine: machine.clone(),
            choice: run::choose(plan, machine, &suite),
            suite,
        };
        let found = found.map(choose);
        all.lock().unwrap().push(found);
    });
    session.view.clear();
    if let Some(error) = recording.look(|so_far| so_far.error()) {
        return Err(Failure::new(error.stage.into(), error.message).into());
    }
    Ok(all.into_inner().unwrap().into_iter().collect::<Result<_, _>>()?)
}

fn unlistable(machine: &Machine, binary: &BinaryId, outcome: Outcome) -> Failure {
    let origin = machine.mode().first_place().into();
    let result = TestResult::new(machine.id(), binary.test(PROCESS_RESULT), outcome, origin);
    Failure::new(
        Code::TestFailed,
        format!("cannot list the tests\n{}", summary::explanation(&result)),
    )
}

/// A test that a run would give a status.
#[derive(PartialEq)]
pub struct ListedTest {
    pub machine: MachineId,
    pub id: TestId,
    pub is_skipped: bool,
}

/// The tests of `plan`, in the order of its machines and then by name.
pub fn listed(session: &Session, plan: &Plan) -> anyhow::Result<Vec<ListedTest>> {
    let mut tests = Vec::new();
    for Found { machine, suite, choice } in find(session, plan)? {
        tests.extend(choice.skipped.iter().map(|(index, _)| {
            let id = suite.id.test(&suite.tests[*index].name);
            ListedTest { machine: machine.id(), id, is_skipped: true }
        }));
        for batch in &choice.batches {
            let machine = batch.setting.machine.id();
            tests.extend(batch.ids().map(|(_, id)| ListedTest {
                machine: machine.clone(),
                id,
                is_skipped: false,
            }));
        }
    }
    let chosen: Vec<MachineId> = plan.machines.iter().map(Machine::id).collect();
    let rank = |id: &MachineId| chosen.iter().position(|it| it == id).unwrap_or(usize::MAX);
    tests.sort_by(|a, b| {
        (rank(&a.machine), &a.machine, &a.id).cmp(&(rank(&b.machine), &b.machine, &b.id))
    });
    if tests.iter().all(|test| test.is_skipped) {
        let message = "no test matches: check the filter and the chosen packages";
        return Err(Failure::new(Code::NoTests, message).into());
    }
    Ok(tests)
}

#[derive(Debug, clap::Args)]
pub struct ListCommand {
    /// Print a JSON array, which has the skipped tests too
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tests: ListArgs,
}

pub fn list_command(args: &ListCommand) -> anyhow::Result<Code> {
    if !args.json {
        return list(&args.tests);
    }
    let object = |ListedTest { machine, id: TestId { binary, name }, is_skipped }| {
        let BinaryId { package, kind, name: binary } = binary;
        serde_json::json!({
            "machine": machine, "package": package, "binary": binary, "kind": kind, "name": name,
            "skipped": is_skipped,
        })
    };
    let tests = Vec::from_iter(listed_quietly(&args.tests)?.into_iter().map(object));
    terminal::print(&(serde_json::to_string_pretty(&tests)? + "\n"));
    Ok(Code::Success)
}

fn listed_quietly(args: &ListArgs) -> anyhow::Result<Vec<ListedTest>> {
    let session = Session::open(&args.cargo, &args.setup, Verbosity::Quiet)?;
    listed(&session, &args.plan(&session, CargoCommand::Test)?)
}

pub fn list(args: &ListArgs) -> anyhow::Result<Code> {
    let tests = listed_quietly(args)?;
    let line = |ListedTest { machine, id, .. }: &ListedTest| {
        format!("{machine}  {}  {}\n", id.binary, printable(&id.name))
    };
    terminal::print(&tests.iter().filter(|test| !test.is_skipped).map(line).collect::<String>());
    Ok(Code::Success)
}
