//! Foreign tests as trials of an ordinary test target, so that `cargo test` and
//! `cargo nextest run` collect them.
//!
//! Give a package a test target with `harness = false`, and this `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     cargo_xarch::trials::main(&["--arch", "s390x", "-p", "codec"])
//! }
//! ```
//!
//! The options must not choose that package itself. Each trial is named
//! `MACHINE::PACKAGE::KIND::BINARY::TEST`. Results and times are also kept as a JSON report, in
//! `xarch/trials.json` under the target folder.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::process::ExitCode;

use anyhow::Context;
use camino::Utf8Path;
use clap::Parser;
use libtest_mimic::{Arguments, Completion, Trial};

use crate::cli::list::{self, ListedTest};
use crate::cli::session::Session;
use crate::cli::test::{self, TestArgs};
use crate::event::Events;
use crate::model::{Code, Failure, PROCESS_RESULT, Report, TestId, TestResult, Verdict};
use crate::plan::{Ignored, Plan, Selection, focus_on};
use crate::report::collect::Recording;
use crate::report::summary;
use crate::report::terminal::{self, Verbosity};

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Options {
    #[command(flatten)]
    test: TestArgs,
}

/// Runs the tests that `cargo xarch test` would run with `options`, as libtest-mimic trials.
pub fn main(options: &[&str]) -> ExitCode {
    let own_arguments: Vec<OsString> = std::env::args_os().collect();
    if let Some(code) = crate::roles::play(&own_arguments) {
        return code;
    }
    let (args, mimic) = (Options::parse_from(options).test, Arguments::from_args());
    let trials = if mimic.list { names(&args) } else { results(&args, &mimic) };
    match trials.map_err(Failure::from) {
        Ok(trials) => libtest_mimic::run(&mimic, trials).exit_code(),
        Err(Failure { code, message }) => {
            terminal::print_error(&message);
            ExitCode::from(code.number())
        }
    }
}

fn open(args: &TestArgs) -> anyhow::Result<Session> {
    Session::open(&args.tests.cargo, &args.tests.setup, Verbosity::Quiet)
}

/// Trials that are only listed. Tests that share a name are one trial.
fn names(args: &TestArgs) -> anyhow::Result<Vec<Trial>> {
    let session = open(args)?;
    let mut all_skipped = BTreeMap::new();
    for ListedTest { machine, id, is_skipped } in list::listed(&session, &args.plan(&session)?)? {
        *all_skipped.entry(id.trial_name(&machine)).or_insert(true) &= is_skipped;
    }
    let trial = |(name, is_skipped)| {
        Trial::test(name, || Err("only listed".into())).with_ignored_flag(is_skipped)
    };
    Ok(all_skipped.into_iter().map(trial).collect())
}

/// Runs the tests, and gives trials that only tell what became of them.
fn results(args: &TestArgs, mimic: &Arguments) -> anyhow::Result<Vec<Trial>> {
    let mut folder = None;
    let work = |session: &Session, recording: &Recording| {
        folder = Some(session.site().project()?.target_dir.join("xarch"));
        args.carry_out(session, &narrow(args.plan(session)?, mimic)?, recording)
    };
    let report = test::record(
        &args.outputs,
        args.begin_run(),
        || open(args),
        Events::without_results,
        work,
    )?;
    args.outputs.write(&report)?;
    if let Some(folder) = folder {
        keep(&folder, &report).context("cannot keep the trials' times")?;
    }
    // As for any test target, cargo's filter may match nothing here. Our own options must match.
    let is_filtered =
        mimic.filter.is_some() || !mimic.skip.is_empty() || mimic.ignored || mimic.bench;
    let code = report.exit_code();
    if report.run.error.is_some() || code == Code::NoTests && !is_filtered {
        let complaint = summary::complaint(&report).unwrap_or_else(|| "no test ran".into());
        return Err(Failure::new(code, complaint).into());
    }

    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for result in &report.results {
        by_name.entry(result.test().trial_name(&result.machine)).or_default().push(result);
    }
    // No list could foresee a process's failure, so it must not be filtered out with its trial.
    let (deaths, mut tests): (BTreeMap<_, _>, BTreeMap<_, _>) =
        by_name.into_iter().partition(|(_, results)| results[0].name == PROCESS_RESULT);
    for (name, results) in deaths {
        let name = match &mimic.filter {
            Some(filter) if mimic.exact => filter.clone(),
            Some(filter) => format!("{name} {filter}"),
            None => name,
        };
        tests.entry(name).or_default().extend(results);
    }
    // nextest takes an empty run for a pass.
    if let Some(name) =
        mimic.filter.as_ref().filter(|it| mimic.exact && TestId::of_trial(it).is_some())
    {
        tests.entry(name.clone()).or_default();
    }
    let trial = |(name, results): (String, Vec<&TestResult>)| {
        let completion = judge(&report, &results);
        Trial::ignorable_test(name, move || Ok(completion?)).with_ignored_flag(mimic.ignored)
    };
    Ok(tests.into_iter().map(trial).collect())
}

/// The build stays the same, so that it is done once for all trials.
fn narrow(mut plan: Plan, mimic: &Arguments) -> anyhow::Result<Plan> {
    if mimic.ignored || mimic.include_ignored {
        plan.selection.ignored = if mimic.ignored { Ignored::Only } else { Ignored::Include };
    }
    let mut words = Vec::from_iter(mimic.skip.iter().map(|name| format!("--skip={name}")));
    words.extend(mimic.exact.then(|| "--exact".into()));
    words.extend(["--".into()].into_iter().chain(mimic.filter.clone()));
    plan.trials = Some(Selection::parse(&[], &words)?);
    // nextest starts a process for each trial, and those must not each list everything.
    if let Some((machine, test)) =
        mimic.filter.as_deref().filter(|_| mimic.exact).and_then(TestId::of_trial)
    {
        // A test on an auxiliary machine gets there by way of a chosen one.
        if plan.machines.iter().any(|chosen| chosen.id() == machine) {
            plan.machines.retain(|chosen| chosen.id() == machine);
        }
        plan.focus = Some(focus_on([test]));
    }
    Ok(plan)
}

/// Tests that share a name are one trial, which fails if any of them does.
fn judge(report: &Report, results: &[&TestResult]) -> Result<Completion, String> {
    let has_failed = |result: &&&TestResult| {
        result.status.verdict() == Verdict::Failed
            || report.run.require_confirmed && result.unconfirmed.is_some()
    };
    let failures: String =
        results.iter().filter(has_failed).map(|it| summary::explanation(it)).collect();
    match results.iter().min_by_key(|result| result.status.verdict() == Verdict::Skipped) {
        _ if !failures.is_empty() => Err(failures),
        None => Err("there is no such test".into()),
        Some(result) if result.status.verdict() == Verdict::Skipped => {
            Ok(Completion::Ignored { reason: result.reason.clone() })
        }
        Some(_) => Ok(Completion::Completed),
    }
}

/// Adds `new` to the kept report, which several processes may be doing at once.
fn keep(folder: &Utf8Path, new: &Report) -> anyhow::Result<()> {
    let _lock = crate::build::lock_folder(folder)?;
    let path = folder.join("trials.json");
    let mut kept = new.clone();
    let old = fs::read(&path).ok().and_then(|json| serde_json::from_slice::<Report>(&json).ok());
    if let Some(mut old) = old.filter(|old| old.run.commit == new.run.commit) {
        let key = |result: &TestResult| (result.machine.clone(), result.test());
        let replaced: HashSet<_> = new.results.iter().map(key).collect();
        old.results.retain(|result| !replaced.contains(&key(result)));
        old.machines.retain(|old| new.machines.iter().all(|machine| machine.id != old.id));
        kept.results.extend(old.results);
        kept.machines.extend(old.machines);
    }
    xarch_images::write_if_changed(path.as_ref(), &serde_json::to_vec(&kept)?, 0o644)
}
