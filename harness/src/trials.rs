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

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::process::ExitCode;
use std::sync::{Arc, LazyLock};

use anyhow::Context;
use clap::Parser;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use serde::Deserialize;

use crate::cli::View;
use crate::cli::test::{self, TestArgs};
use crate::model::Failure;
use crate::model::{Kind, MachineId, Report, TestResult, Verdict};
use crate::plan::{BinaryId, Focus, Ignored, Plan, TestId};
use crate::report::{summary, terminal};
use crate::session::Session;

const SEPARATOR: &str = "::";

type Key = (MachineId, TestId);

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
    run(Options::parse_from(options).test, &Arguments::from_args())
        .map_err(Failure::from)
        .unwrap_or_else(|failure| {
            terminal::print_error(&format!("{:#}", failure));
            ExitCode::from(failure.code.number())
        })
}

fn run(args: TestArgs, mimic: &Arguments) -> anyhow::Result<ExitCode> {
    let view = View::new(true);
    let session = Session::open(&args.tests.cargo, &args.tests.setup, view.events())?;
    let mut plan = args.tests.plan(&session, &args.running)?;
    if !mimic.list && (mimic.ignored || mimic.include_ignored) {
        plan.selection.ignored = if mimic.ignored { Ignored::Only } else { Ignored::Include };
    }
    // nextest starts a process for each trial, and those must not each list everything.
    let named = mimic.filter.as_deref().filter(|_| mimic.exact && !mimic.list).and_then(parse_name);
    let mut tests = match named {
        Some(key) => vec![(key, mimic.ignored)],
        None => test::listed(&session, plan.clone(), &args.tests, &view)?
            .into_iter()
            // Only at run time can a trial give the reason for a skip.
            .map(|test| {
                (
                    (test.machine, test.id),
                    mimic.ignored && !mimic.list || mimic.list && test.is_skipped,
                )
            })
            .collect(),
    };
    tests.retain(|(key, ignored)| {
        !mimic.is_filtered_out(&Trial::test(name_of(key), || Ok(())).with_ignored_flag(*ignored))
    });

    narrow(&mut plan, tests.iter().map(|(key, _)| key));
    let events = view.events();
    let results = Arc::new(LazyLock::new(move || {
        run_all(&session, plan, &args, &events).map_err(|error| format!("{error:#}"))
    }));
    let trial = |(key, ignored): (Key, bool)| {
        let results = results.clone();
        let name = name_of(&key);
        Trial::ignorable_test(name, move || judge(results.as_ref().as_ref()?, &key))
            .with_ignored_flag(ignored)
    };
    let mut trials: Vec<Trial> = tests.into_iter().map(trial).collect();
    if !mimic.list && !mimic.exact && !trials.is_empty() {
        trials.extend(leftovers(results.as_ref().as_ref().ok(), mimic));
    }
    view.clear();
    Ok(libtest_mimic::run(mimic, trials).exit_code())
}

fn name_of((machine, TestId { binary, name }): &Key) -> String {
    [&machine.0, &binary.package, &binary.kind.to_string(), &binary.name, name]
        .map(String::as_str)
        .join(SEPARATOR)
}

fn parse_name(name: &str) -> Option<Key> {
    let [machine, package, kind, binary, test] = name.splitn(5, SEPARATOR).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let kind = Kind::deserialize(serde_json::Value::from(kind)).ok()?;
    let binary = BinaryId { package: package.into(), kind, name: binary.into() };
    Some((MachineId(machine.into()), TestId { binary, name: test.into() }))
}

/// The build stays the same, so that it is done once for all trials.
fn narrow<'a>(plan: &mut Plan, keys: impl Iterator<Item = &'a Key>) {
    let (mut focus, mut machines) = (Focus::new(), HashSet::new());
    for (machine, test) in keys {
        machines.insert(machine);
        focus.entry(test.binary.clone()).or_default().insert(test.name.clone());
    }
    // A test on an auxiliary machine gets there by way of a chosen one.
    let chosen: Vec<MachineId> = plan.machines.iter().map(|machine| machine.id()).collect();
    if machines.iter().all(|machine| chosen.contains(machine)) {
        plan.machines.retain(|machine| machines.contains(&machine.id()));
    }
    plan.focus = Some(focus);
}

type Results = HashMap<Key, TestResult>;

fn key_of(result: &TestResult) -> Key {
    (result.machine.clone(), TestId::from(result))
}

fn run_all(
    session: &Arc<Session>,
    plan: Plan,
    args: &TestArgs,
    events: &crate::event::Events,
) -> anyhow::Result<Results> {
    let report = test::report_on(session, plan, args, &events.without_results());
    args.outputs.write(&report)?;
    keep(session, &report).context("cannot keep the trials' times")?;
    if let Some(error) = report.run.error {
        anyhow::bail!(error.message);
    }
    Ok(report.results.into_iter().map(|result| (key_of(&result), result)).collect())
}

/// Adds `new` to the kept report, which several processes may be doing at once.
fn keep(session: &Session, new: &Report) -> anyhow::Result<()> {
    let folder = session.project()?.target_dir.join("xarch");
    let _lock = crate::build::lock_folder(&folder)?;
    let path = folder.join("trials.json");
    let mut kept = new.clone();
    let old = fs::read(&path).ok().and_then(|json| serde_json::from_slice::<Report>(&json).ok());
    if let Some(old) = old.filter(|old| old.run.commit == new.run.commit) {
        let replaced: HashSet<Key> = new.results.iter().map(key_of).collect();
        kept.results
            .extend(old.results.into_iter().filter(|result| !replaced.contains(&key_of(result))));
        kept.machines.extend(
            old.machines
                .into_iter()
                .filter(|old| new.machines.iter().all(|machine| machine.id != old.id)),
        );
    }
    xarch_images::write_if_changed(path.as_ref(), &serde_json::to_vec(&kept)?, 0o644)
}

fn judge(results: &Results, key: &Key) -> Result<Completion, Failed> {
    let result = results.get(key).ok_or("there is no such test")?;
    match result.status.verdict() {
        Verdict::Passed => Ok(Completion::Completed),
        Verdict::Skipped => Ok(Completion::Ignored { reason: result.reason.clone() }),
        Verdict::Failed => Err(summary::explanation(result).into()),
    }
}

/// A failing trial for each process that ended abnormally, which no listing could foresee.
fn leftovers(results: Option<&Results>, mimic: &Arguments) -> Vec<Trial> {
    let deaths = results
        .into_iter()
        .flatten()
        .filter(|(_, result)| result.name == crate::model::PROCESS_RESULT);
    let trial = |(key, result): (&Key, &TestResult)| {
        let explanation = summary::explanation(result);
        // The filter is part of the name, or it would hide the failure.
        let name = format!("{} {}", name_of(key), mimic.filter.as_deref().unwrap_or_default());
        Trial::test(name.trim_end(), || Err(explanation.into())).with_ignored_flag(mimic.ignored)
    };
    deaths.map(trial).collect()
}
