//! `test`.

use std::time::Instant;

use camino::{Utf8Path, Utf8PathBuf};

use super::failed::{self, Earlier};
use super::list::{self, ListArgs};
use super::session::Session;
use crate::build::Binary;
use crate::config::TimeLimit;
use crate::discover::Discovery;
use crate::event::{Event, Events};
use crate::model::{Code, Failure, Report, Run, RunError, Stage, Status, TestResult};
use crate::plan::{CargoCommand, Plan, command_line};
use crate::report::collect::Recording;
use crate::report::files::Outputs;
use crate::report::summary::{self, Shown};
use crate::report::terminal;
use crate::tasks::Cancel;
use crate::timing::table::Table;
use crate::{run, tasks, timing, triage};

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
    /// Only the failures of the last run, or of this JSON report, each on its own machine
    #[arg(long, value_name = "REPORT", num_args = 0..=1, require_equals = true)]
    pub failed: Option<Option<Utf8PathBuf>>,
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
    /// Fail if a result is qemu-user's alone, though its process made a call that it may get wrong
    #[arg(long)]
    pub require_confirmed: bool,
    /// Give each test that passes its instruction count
    #[arg(long)]
    pub count: bool,
    /// Build the test binaries, print their paths, and run nothing
    #[arg(long)]
    pub no_run: bool,
    /// Do not rerun failures to find their cause
    #[arg(long)]
    pub no_triage: bool,
}

impl TestArgs {
    pub fn plan(&self, session: &Session) -> anyhow::Result<Plan> {
        let (plan, running) = (self.tests.plan(session, CargoCommand::Test)?, &self.running);
        // One machine that can count is enough, so that the others can still be tested beside it.
        if running.count && plan.machines.iter().all(|it| timing::counter_for(it).is_err()) {
            timing::counter_for(&plan.machines[0]).map_err(Failure::usage)?;
        }
        Ok(Plan {
            isolate: running.isolate,
            timeout: running.timeout.map(|limit| limit.0),
            retries: running.retries.unwrap_or(plan.retries),
            fail_fast: running.fail_fast,
            ..plan
        })
    }

    pub fn begin_run(&self) -> Run {
        let require_confirmed = self.running.require_confirmed;
        Run { require_confirmed, ..self.tests.begin_run(CargoCommand::Test) }
    }

    /// Runs `plan`, triages its failures and counts its passes.
    pub fn carry_out(
        &self,
        session: &Session,
        plan: &Plan,
        recording: &Recording,
    ) -> anyhow::Result<()> {
        let started = Instant::now();
        let discovery = Discovery::new(plan, &session.machines, recording.events.clone())?;
        run::execute(&discovery);

        let failures: Vec<TestResult> = recording.look(|so_far| {
            so_far.results.iter().filter(|it| triage::needs_triage(it)).cloned().collect()
        });
        if !failures.is_empty() && !self.running.no_triage && !tasks::interrupted() {
            let limit = session.config.triage_limit.map(|limit| limit.0.0);
            triage::triage(&discovery, &session.catalog, failures, limit, started.elapsed());
        }
        if self.running.count && !tasks::interrupted() {
            let passed = recording.look(|so_far| {
                let passed = so_far.results.iter().filter(|result| result.status == Status::Passed);
                passed.map(|result| (result.machine.clone(), result.test())).collect()
            });
            timing::passed::count(&discovery, passed);
        }
        Ok(())
    }
}

pub fn test(args: &TestArgs) -> anyhow::Result<Code> {
    let selection = args.tests.selection().unwrap_or_default();
    if selection.list {
        return list::list(&args.tests);
    }
    if args.running.no_run || args.tests.cargo.messages.unit_graph {
        return build_only(args);
    }
    let (mut args, mut opened, mut earlier) = (args.clone(), None, None);
    if let Some(named) = args.running.failed.clone() {
        let session = args.tests.open()?;
        let run = Earlier::read(&session, named.as_deref())?;
        if run.is_green() {
            terminal::print("no test has failed, so there is nothing to rerun\n");
            return Ok(Code::Success);
        }
        run.build_alike(&mut args.tests.cargo);
        (opened, earlier) = (Some(session), Some(run));
    }
    let (mut last_run, mut planned) = (None, None);
    let work = |session: &Session, recording: &Recording| {
        last_run = Some(failed::last_run(session)?);
        let plan = planned.insert(args.plan(session)?);
        if let Some(earlier) = &earlier {
            earlier.narrow(session, &args.tests.machines, plan)?;
        }
        args.carry_out(session, plan, recording)
    };
    let open = || opened.map_or_else(|| args.tests.open(), Ok);
    let report = record(&args.outputs, args.begin_run(), open, Events::clone, work)?;
    let written = args.outputs.write(&report);
    // While a mistake in the fix stops the build, the failures are still the same.
    let is_news =
        report.run.error.as_ref().is_none_or(|it| earlier.is_none() && it.stage != Stage::Usage);
    let kept = last_run.filter(|_| is_news).map(|path| failed::keep(&path, &report));
    if let Some(Err(error)) = kept {
        terminal::print_aside(&format!("note: --failed will not know of this run: {error:#}\n"));
    }
    if args.running.count && !args.tests.quiet {
        terminal::print(&Table::of_tests(&report).render("instructions"));
    }
    let shown = match &planned {
        _ if selection.show_output => Shown::All,
        Some(plan) if args.tests.is_brief() => Shown::Groups(next_steps(plan, &report)),
        _ => Shown::Failures,
    };
    let code = conclude(&report, shown);
    written.map(|()| code)
}

/// What to type after a run with failures, each with its label.
fn next_steps(plan: &Plan, report: &Report) -> Vec<(&'static str, String)> {
    let debug = report.results.iter().filter(|it| triage::needs_triage(it)).find_map(|result| {
        let machine = plan.machines.iter().find(|machine| machine.id() == result.machine)?;
        Some(("debug the first", plan.debug(machine, &result.test())))
    });
    let place =
        [("--manifest-path", &plan.cargo.manifest_path), ("--target-dir", &plan.cargo.target_dir)];
    let place =
        place.into_iter().filter_map(|(name, path)| Some(format!("{name}={}", path.as_ref()?)));
    let rerun = command_line("test", &Vec::from_iter(place.chain(["--failed".into()])));
    [("rerun them all", rerun)].into_iter().chain(debug).collect()
}

fn build_only(args: &TestArgs) -> anyhow::Result<Code> {
    let session = args.tests.open()?;
    let (plan, events) = (args.plan(&session)?, session.view.events());
    let discovery = Discovery::new(&plan, &session.machines, events.clone())?;
    let mut outcome = Ok(Code::Success);
    for (build, binaries) in discovery.binaries(&Cancel::default()) {
        let shown = binaries.iter().flatten().filter(|_| !plan.cargo.messages.are_for_a_program());
        for Binary { id, process, .. } in shown {
            let (label, path) = (build.label(), process.program.display());
            events.emit(Event::Output(format!("  Executable {id} for {label} ({path})\n")));
        }
        outcome = outcome.and_then(|code| binaries.map(|_| code));
    }
    outcome
}

/// The report on `work`, whose error becomes the run's. `shown` picks the terminal's events.
pub fn record(
    outputs: &Outputs,
    mut run: Run,
    open: impl FnOnce() -> anyhow::Result<Session>,
    shown: fn(&Events) -> Events,
    work: impl FnOnce(&Session, &Recording) -> anyhow::Result<()>,
) -> anyhow::Result<Report> {
    outputs.check()?;
    outputs.reserve(run.clone())?;
    tasks::catch_signals()?;
    let session = open();
    let recording =
        Recording::new(session.as_ref().map_or(Events::new(drop), |it| shown(&it.view.events())));
    let done = session.and_then(|session| {
        std::thread::scope(|scope| {
            let asking = scope.spawn(|| commit(&session.site().root));
            let done = work(&session, &recording);
            run.commit = asking.join().ok().flatten();
            done
        })
    });
    if let Err(error) = done {
        recording.events.emit(Event::Failed(None, Failure::from(error).into()));
    }
    run.error = tasks::interrupted()
        .then(|| RunError { stage: Stage::Interrupted, message: "interrupted".into() });
    Ok(recording.into_report(run))
}

/// Prints the summary, and gives the exit code.
pub fn conclude(report: &Report, shown: Shown) -> Code {
    if report.run.error.is_none() || !report.results.is_empty() {
        terminal::print(&summary::summary(report, shown));
    }
    summary::complaint(report).inspect(|complaint| terminal::print_error(complaint));
    report.exit_code()
}

fn commit(root: &Utf8Path) -> Option<String> {
    let shell = xshell::Shell::new().ok()?;
    shell.change_dir(root);
    xshell::cmd!(shell, "git rev-parse --short HEAD").quiet().ignore_stderr().read().ok()
}
