//! `bench`.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use anyhow::{Context, anyhow};
use camino::Utf8PathBuf;

use super::View;
use super::test::{self, ListArgs, RunningArgs};
use crate::config::TimeLimit;
use crate::model::{Code, Failure};
use crate::model::{FORMAT, PROCESS_RESULT, Report, Run, RunError, Stage, Status, TestResult};
use crate::plan::{Selection, TestId};
use crate::report::files::{Destination, Outputs};
use crate::report::summary::{self, printable};
use crate::report::terminal;
use crate::session::Session;
use crate::tasks;
use crate::timing::baseline::{self, Baseline, Record, Threshold};
use crate::timing::benches::{self, Measured};
use crate::timing::table::{self, Table};

pub const EXAMPLES: &str = "\
Examples:
  cargo xarch bench                                         every benchmark, machines side by side
  cargo xarch bench --save-baseline counts.json             keep the counts
  cargo xarch bench --baseline counts.json --threshold 1%   fail if one has grown by more than 1%";

#[derive(Debug, clap::Args)]
#[command(mut_arg("shard", |arg| arg.hide(true)), mut_arg("mode", |arg| arg.hide(true)))]
#[command(mut_arg("filters", |arg| arg.help("Only benchmarks whose names contain this")))]
#[command(mut_arg("libtest", |arg| arg.value_name("ARGS").help("Arguments for each benchmark's program")))]
pub struct BenchArgs {
    #[command(flatten)]
    benches: ListArgs,
    /// Compare with the counts in this file
    #[arg(long, value_name = "FILE", help_heading = "Counts")]
    baseline: Option<Utf8PathBuf>,
    /// The growth that is a regression
    #[arg(long, value_name = "PERCENT", default_value = "2%", help_heading = "Counts")]
    threshold: Threshold,
    /// Write the counts to this file
    #[arg(long, value_name = "FILE", help_heading = "Counts")]
    save_baseline: Option<Utf8PathBuf>,
    /// Limit for each benchmark program [default: 10min]
    #[arg(long, value_name = "TIME", help_heading = "Counts")]
    timeout: Option<TimeLimit>,
    #[command(flatten, next_help_heading = "Reports")]
    outputs: Outputs,
}

pub fn bench(args: &BenchArgs) -> anyhow::Result<Code> {
    if args.benches.shard.is_some() || args.benches.targets.doc {
        return Err(Failure::usage(anyhow!("`bench` takes neither --shard nor --doc")).into());
    }
    args.outputs.check()?;
    let saving = args.save_baseline.as_ref().map(|path| {
        let destination = Destination::prepare(path).and_then(|it| it.probe().map(|()| it));
        destination
            .with_context(|| format!("cannot write the baseline {path}"))
            .map_err(Failure::usage)
    });
    let saving = saving.transpose()?;
    tasks::catch_signals()?;

    let profile = args.benches.cargo.profile_or("bench").to_owned();
    let run = Run { profile, ..args.benches.begin_run() };
    let mut report = Report { format: FORMAT, run, machines: Vec::new(), results: Vec::new() };
    let compared = measure_and_compare(args, &mut report).map_err(Failure::from);
    if let Err(failure) = &compared {
        let stage = match failure.code {
            _ if tasks::interrupted() => Stage::Interrupted,
            Code::Usage => Stage::Usage,
            Code::BuildFailed => Stage::Build,
            _ => Stage::Setup,
        };
        report.run.error = Some(RunError { stage, message: format!("{:#}", failure) });
    }
    args.outputs.write(&report)?;
    let Comparison { counts, text, is_whole, .. } = compared?;
    terminal::print(&text);
    if report.exit_code() == Code::NoTests {
        let cure = "check the filter, and that the chosen packages have benchmarks";
        return Err(Failure::new(
            Code::NoTests,
            anyhow!("a machine has no benchmark to count: {cure}"),
        )
        .into());
    }
    match saving {
        Some(destination) if is_whole => {
            Baseline::new(counts).write(&destination).context("cannot write the baseline")?
        }
        Some(_) => {
            terminal::print_error("the baseline is not saved, because a benchmark's program failed")
        }
        None => {}
    }
    Ok(report.exit_code())
}

#[derive(Default)]
struct Comparison {
    counts: BTreeMap<crate::model::MachineId, Record>,
    /// Whether every program gave its counts.
    is_whole: bool,
    /// How many counts the baseline has too.
    compared: usize,
    text: String,
}

fn measure_and_compare(args: &BenchArgs, report: &mut Report) -> anyhow::Result<Comparison> {
    let before =
        args.baseline.as_deref().map(Baseline::read).transpose().map_err(Failure::usage)?;
    let view = View::new(args.benches.quiet);
    let session = Session::open(&args.benches.cargo, &args.benches.setup, view.events())?;
    let plan = args
        .benches
        .plan(&session, &RunningArgs { timeout: args.timeout, ..RunningArgs::default() })?;
    report.run.commit = test::commit(&session.root);
    let measured = benches::measure(&session, &plan)?;
    report.machines = measured.machines.clone();

    let comparison = compare(args, &measured, before.as_ref(), &plan.selection, report);
    if before.is_some()
        && comparison.compared == 0
        && comparison.is_whole
        && !report.results.is_empty()
    {
        terminal::print(&comparison.text);
        let cure = "choose its machines and packages, or save a new one";
        return Err(Failure::usage(anyhow!(
            "the baseline has none of these benchmarks on these machines: {cure}"
        ))
        .into());
    }
    Ok(comparison)
}

fn compare(
    args: &BenchArgs,
    measured: &Measured,
    before: Option<&Baseline>,
    selection: &Selection,
    report: &mut Report,
) -> Comparison {
    let mut all = Comparison { is_whole: true, ..Comparison::default() };
    let (mut table, mut notes, mut regressed) = (Table::default(), String::new(), 0);
    let profile = format!("{}{}", report.run.profile, if report.run.fast { " --fast" } else { "" });
    for machine in &measured.machines {
        let id = &machine.id;
        let mut record = Record::new(machine, &profile, &report.run.features);
        let old = before.and_then(|baseline| baseline.counterpart(id, &machine.arch));
        let differences =
            old.map(|old| record.differences_from(old).join(", ")).filter(|list| !list.is_empty());
        if let Some(list) = &differences {
            let _ = writeln!(
                notes,
                "{id} differs from its baseline in more than the code: {}",
                printable(list)
            );
        }
        let (mut ran, mut broken) = (HashSet::new(), HashSet::new());
        for run in measured.runs.iter().filter(|run| run.machine == *id) {
            let result = |name: &str| TestResult {
                machine: id.clone(),
                package: run.binary.package.clone(),
                binary: run.binary.name.clone(),
                kind: run.binary.kind,
                name: name.to_owned(),
                status: Status::Passed,
                seconds: 0.0,
                instructions: None,
                output: String::new(),
                diagnosis: None,
                reason: None,
                rerun: None,
            };
            ran.insert(run.binary.to_string());
            let counts = match &run.counts {
                Ok(counts) => counts,
                Err(failure) => {
                    let _ = writeln!(
                        notes,
                        "FAILED on {id}: {}: {}",
                        run.binary,
                        printable(&failure.reason)
                    );
                    failure
                        .output
                        .lines()
                        .for_each(|line| notes += &format!("    | {}\n", summary::printable(line)));
                    let (reason, output) = (Some(failure.reason.clone()), failure.output.clone());
                    report.results.push(TestResult {
                        status: Status::Failed,
                        reason,
                        output,
                        ..result(PROCESS_RESULT)
                    });
                    broken.insert(run.binary.to_string());
                    all.is_whole = false;
                    continue;
                }
            };
            for (name, count) in counts {
                let mut result =
                    TestResult { instructions: Some(count.round() as u64), ..result(name) };
                let label = table::label(&TestId::from(&result));
                let mut cell = table::number(*count);
                match old.and_then(|old| old.instructions.get(&label)) {
                    Some(was) => {
                        let change = baseline::change(*was, *count);
                        all.compared += 1;
                        if change > args.threshold.0 {
                            let mut reason = format!(
                                "{} -> {cell} instructions, {change:+.2}%, over the threshold of {}%",
                                table::number(*was),
                                args.threshold.0
                            );
                            let _ = writeln!(
                                notes,
                                "REGRESSED on {id}: {}: {reason}",
                                printable(&label)
                            );
                            reason.extend(
                                differences.iter().map(|list| format!("; also changed: {list}")),
                            );
                            (result.status, result.reason) = (Status::Failed, Some(reason));
                            regressed += 1;
                        }
                        cell = format!("{cell} {change:+7.2}%");
                    }
                    None if before.is_some() => {
                        let _ = writeln!(notes, "new on {id}: {}", printable(&label));
                        cell = format!("{cell} {:>8}", "new");
                    }
                    None => {}
                }
                table.add(id, &label, cell);
                record.instructions.insert(label, *count);
                report.results.push(result);
            }
        }
        // What the options left out has not vanished.
        let chose_all =
            args.benches.targets.is_empty() && args.benches.cargo.packages == Default::default();
        for label in old.iter().flat_map(|old| old.instructions.keys()) {
            let (binary, name) = label.split_once(' ').unwrap_or((label, ""));
            let was_due = (chose_all || ran.contains(binary))
                && !broken.contains(binary)
                && selection.matches(name);
            if was_due && !record.instructions.contains_key(label) {
                let _ = writeln!(notes, "vanished on {id}: {}", printable(label));
            }
        }
        all.counts.insert(id.clone(), record);
    }
    let counted: usize = all.counts.values().map(|record| record.instructions.len()).sum();
    let failed = report.counts().failed - regressed;
    let gap = if notes.is_empty() { "" } else { "\n" };
    all.text = format!(
        "{}{gap}{notes}\n{counted} counted, {regressed} regressed, {failed} failed\n",
        table.render("instructions per iteration")
    );
    all
}
