//! `test` and `list`.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::anyhow;
use camino::Utf8Path;

use super::View;
use crate::config::TimeLimit;
use crate::event::{Events, ListedTest};
use crate::model::{Code, Failure};
use crate::model::{Report, Run, RunError, Shard, Stage, TestResult};
use crate::plan::{CargoArgs, Focus, MachineArgs, Plan, Selection, TargetArgs};
use crate::report::collect::Collector;
use crate::report::files::Outputs;
use crate::report::{summary, terminal};
use crate::run::{self, Action};
use crate::session::{Session, SetupArgs};
use crate::tasks::{self, Cancel};
use crate::triage;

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
    /// Compilers and tests at once [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Leave out progress, and the lines of tests that pass or are skipped
    #[arg(long, short)]
    pub quiet: bool,
    #[command(flatten)]
    pub machines: MachineArgs,
    #[command(flatten)]
    pub targets: TargetArgs,
    #[command(flatten)]
    pub cargo: CargoArgs,
    #[command(flatten)]
    pub setup: SetupArgs,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct TestArgs {
    #[command(flatten)]
    pub tests: ListArgs,
    #[command(flatten)]
    pub running: RunningArgs,
    #[command(flatten, next_help_heading = "Reports")]
    pub outputs: Outputs,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Running")]
pub struct RunningArgs {
    /// Give each test a process of its own
    #[arg(long)]
    pub isolate: bool,
    /// Limit for each test, from its start [default: 10min]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<TimeLimit>,
    /// Rerun a failed test up to N times; if it passes, it is flaky
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,
    /// Stop at the first failure
    #[arg(long, overrides_with = "no_fail_fast")]
    pub fail_fast: bool,
    /// Run every test, which is the default
    #[arg(long)]
    pub no_fail_fast: bool,
    /// Give each test that passes its instruction count
    #[arg(long)]
    pub count: bool,
    /// Build the test binaries, and run nothing
    #[arg(long)]
    pub no_run: bool,
    /// Do not rerun failures to find their cause
    #[arg(long)]
    pub no_triage: bool,
}

impl ListArgs {
    pub fn selection(&self) -> anyhow::Result<Selection> {
        let mut selection =
            Selection::parse(&self.filters, &self.libtest).map_err(Failure::usage)?;
        selection.no_capture |=
            std::env::var("RUST_TEST_NOCAPTURE").is_ok_and(|value| value != "0");
        Ok(selection)
    }

    pub fn plan(&self, session: &Session, running: &RunningArgs) -> anyhow::Result<Plan> {
        let config = &session.config;
        let jobs = self.jobs.or(config.jobs);
        let mut cargo = self.cargo.clone();
        cargo.jobs = jobs;
        let machines = self.machines.resolve(config, &session.catalog).map_err(Failure::usage)?;
        // One machine that can count is enough, so that the others can still be tested beside it.
        if running.count && machines.iter().all(|it| crate::timing::counter_for(it).is_err()) {
            crate::timing::counter_for(&machines[0]).map_err(Failure::usage)?;
        }
        Ok(Plan {
            machines,
            cargo,
            targets: self.targets.clone(),
            selection: self.selection()?,
            focus: None,
            shard: self.shard,
            jobs: jobs.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN),
            isolate: running.isolate,
            timeout: running.timeout.map(|limit| limit.0),
            retries: running.retries.unwrap_or(config.retries),
            fail_fast: running.fail_fast,
        })
    }

    /// The head of a report on a run that starts now.
    pub fn begin_run(&self) -> Run {
        Run {
            started: jiff::Timestamp::now(),
            commit: None,
            profile: self.cargo.profile_or("test").to_owned(),
            features: self.cargo.feature_names(),
            shard: self.shard,
            fast: self.cargo.fast,
            error: None,
        }
    }
}

/// Sends events to `shown` and keeps them for a report.
pub struct Recording(Arc<Mutex<Collector>>, Events);

impl Recording {
    pub fn new(shown: Events) -> Recording {
        let collector = Arc::new(Mutex::new(Collector::default()));
        let kept = collector.clone();
        let events = Events::new(move |event| {
            shown.emit(event.clone());
            kept.lock().unwrap().fold(event);
        });
        Recording(collector, events)
    }

    pub fn events(&self) -> Events {
        self.1.clone()
    }

    pub fn look<T>(&self, look: impl FnOnce(&Collector) -> T) -> T {
        look(&self.0.lock().unwrap())
    }

    pub fn finish(self) -> Collector {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

pub fn test(args: &TestArgs) -> anyhow::Result<Code> {
    let selection = args.tests.selection()?;
    if selection.list {
        return list(&args.tests);
    }
    if args.running.no_run {
        return build_only(&args.tests);
    }
    args.outputs.check()?;
    tasks::catch_signals()?;
    let view = View::new(args.tests.quiet || selection.quiet);
    let planned = Session::open(&args.tests.cargo, &args.tests.setup, view.events())
        .and_then(|session| Ok((args.tests.plan(&session, &args.running)?, session)));
    let mut report = match planned.map_err(Failure::from) {
        Ok((plan, session)) => report_on(&session, plan, args, &view.events()),
        // A report of the last run must not be taken for this one's.
        Err(Failure { code, message: error }) => {
            let stage = if code == Code::Usage { Stage::Usage } else { Stage::Setup };
            let error = Some(RunError { stage, message: format!("{error:#}") });
            Collector::default().into_report(Run { error, ..args.tests.begin_run() })
        }
    };
    view.clear();
    if tasks::interrupted() {
        report.run.error =
            Some(RunError { stage: Stage::Interrupted, message: "interrupted".into() });
    }
    let written = args.outputs.write(&report);
    if args.running.count && !args.tests.quiet {
        terminal::print(&crate::timing::table::Table::of_tests(&report).render("instructions"));
    }
    let code = conclude(&report, selection.show_output);
    written?;
    Ok(code)
}

/// Runs `plan`, and triages its failures.
pub fn report_on(session: &Arc<Session>, plan: Plan, args: &TestArgs, shown: &Events) -> Report {
    let (head, started) = (args.tests.begin_run(), Instant::now());
    let recording = Recording::new(shown.clone());
    let root = session.root.clone();
    let commit = std::thread::spawn(move || commit(&root));
    run::execute(session, plan.clone(), Action::Run, recording.events(), Cancel::default());

    let failures: Vec<TestResult> = recording.look(|so_far| {
        so_far.results.iter().filter(|r| triage::needs_triage(r)).cloned().collect()
    });
    if !failures.is_empty() && !args.running.no_triage && !tasks::interrupted() {
        triage::triage(session, &plan, failures, started.elapsed(), &recording.events());
    }
    let mut report =
        recording.finish().into_report(Run { commit: commit.join().ok().flatten(), ..head });
    if args.running.count && report.run.error.is_none() && !tasks::interrupted() {
        crate::timing::tests::count(session, plan, &mut report);
    }
    session.shut_down();
    report
}

/// Prints the summary, and gives the exit code.
pub fn conclude(report: &Report, show_output: bool) -> Code {
    if report.run.error.is_none() || !report.results.is_empty() {
        terminal::print(&summary::summary(report, show_output));
    }
    summary::complaint(report).inspect(|complaint| terminal::print_error(complaint));
    report.exit_code()
}

fn build_only(args: &ListArgs) -> anyhow::Result<Code> {
    let view = View::new(args.quiet);
    let session = Session::open(&args.cargo, &args.setup, view.events())?;
    let mut plan = args.plan(&session, &RunningArgs::default())?;
    plan.focus = Some(Focus::new());
    listed(&session, plan, args, &view)?;
    session.shut_down();
    Ok(Code::Success)
}

pub fn list(args: &ListArgs) -> anyhow::Result<Code> {
    let view = View::new(true);
    let session = Session::open(&args.cargo, &args.setup, view.events())?;
    let mut tests = listed(&session, args.plan(&session, &RunningArgs::default())?, args, &view)?;
    session.shut_down();
    tests.retain(|test| !test.is_skipped);
    if tests.is_empty() {
        return Err(Failure::new(
            Code::NoTests,
            anyhow!("no test matches: check the filter and the chosen packages"),
        )
        .into());
    }
    let line = |ListedTest { machine, id, .. }: &ListedTest| {
        format!("{machine}  {}  {}\n", id.binary, summary::printable(&id.name))
    };
    terminal::print(&tests.iter().map(line).collect::<String>());
    Ok(Code::Success)
}

/// The tests of `plan`, in order.
pub fn listed(
    session: &Arc<Session>,
    plan: Plan,
    args: &ListArgs,
    view: &View,
) -> anyhow::Result<Vec<ListedTest>> {
    let recording = Recording::new(view.events().without_results());
    run::execute(session, plan, Action::List, recording.events(), Cancel::default());
    view.clear();
    let mut collected = recording.finish();
    let mut tests = std::mem::take(&mut collected.listed);
    tests.sort_by_cached_key(|test| (collected.rank(&test.machine), test.id.clone()));
    expect_no_results(&collected.into_report(args.begin_run()))?;
    Ok(tests)
}

/// Where no test is run, a result is a binary that would not list its tests.
pub fn expect_no_results(report: &Report) -> anyhow::Result<()> {
    let complaint = report.run.error.as_ref().map(|error| error.message.clone());
    match complaint.or_else(|| {
        Some(format!("cannot list the tests\n{}", summary::explanation(report.results.first()?)))
    }) {
        Some(complaint) => Err(Failure::new(report.exit_code(), anyhow!(complaint)).into()),
        None => Ok(()),
    }
}

pub(super) fn commit(root: &Utf8Path) -> Option<String> {
    let shell = xshell::Shell::new().ok()?;
    shell.change_dir(root);
    xshell::cmd!(shell, "git rev-parse --short HEAD").quiet().ignore_stderr().read().ok()
}
