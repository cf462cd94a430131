//! `bench`.

use anyhow::Context;
use camino::Utf8PathBuf;

use super::list::ListArgs;
use super::session::Session;
use super::test;
use crate::config::TimeLimit;
use crate::discover::Discovery;
use crate::event::Events;
use crate::model::{Code, Failure, Run};
use crate::plan::{CargoCommand, Machine, Plan};
use crate::report::collect::Recording;
use crate::report::files::{Destination, Outputs};
use crate::report::terminal;
use crate::timing::baseline::{Baseline, Threshold};
use crate::timing::comparison::Comparison;
use crate::timing::{benches, counter_for};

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
        return Err(Failure::usage("`bench` takes neither --shard nor --doc").into());
    }
    let saving = args.save_baseline.as_ref().map(|path| {
        let destination = Destination::prepare(path).and_then(|it| it.probe().map(|()| it));
        destination
            .with_context(|| format!("cannot write the baseline {path}"))
            .map_err(Failure::usage)
    });
    let saving = saving.transpose()?;

    let (run, mut whole) = (args.benches.begin_run(CargoCommand::Bench), None);
    let work = |session: &Session, recording: &Recording| {
        measure(args, &run, session, recording).map(|counts| whole = counts)
    };
    let open = || args.benches.open();
    let report = test::record(&args.outputs, run.clone(), open, Events::without_results, work)?;
    args.outputs.write(&report)?;
    if let Some(error) = report.run.error {
        return Err(Failure::new(error.stage.into(), error.message).into());
    }
    if report.exit_code() == Code::NoTests {
        let cure = "check the filter, and that the chosen packages have benchmarks";
        return Err(Failure::new(
            Code::NoTests,
            format!("a machine has no benchmark to count: {cure}"),
        )
        .into());
    }
    match (saving, whole) {
        (Some(file), Some(counts)) => {
            file.write(|out| counts.write(out)).context("cannot write the baseline")?
        }
        (Some(_), None) => {
            terminal::print_error("the baseline is not saved, because a benchmark's program failed")
        }
        (None, _) => {}
    }
    Ok(report.exit_code())
}

/// Counts, compares and prints. Returns the counts if every program gave its own.
fn measure(
    args: &BenchArgs,
    run: &Run,
    session: &Session,
    recording: &Recording,
) -> anyhow::Result<Option<Baseline>> {
    let before =
        args.baseline.as_deref().map(Baseline::read).transpose().map_err(Failure::usage)?;
    let plan = args.benches.plan(session, CargoCommand::Bench)?;
    let mut machines: Vec<Machine> = Vec::new();
    for machine in &plan.machines {
        let counter = counter_for(machine).map_err(Failure::usage)?;
        if machines.iter().all(|known| known.id() != counter.id()) {
            machines.push(counter);
        }
    }
    let plan = Plan { machines, timeout: args.timeout.map(|limit| limit.0), ..plan };
    let measurements =
        benches::measure(&Discovery::new(&plan, &session.machines, recording.events.clone())?);

    let mut comparison = Comparison::new(&plan, &recording.events, before.as_ref(), args.threshold);
    for machine in
        recording.look(|so_far| so_far.machines()).iter().filter(|it| it.failed_at.is_none())
    {
        comparison.add(run, machine, &measurements);
    }
    session.view.clear();
    if !comparison.records.is_empty() {
        terminal::print(&comparison.render());
    }
    if before.is_some() && comparison.compared + comparison.failed == 0 && comparison.counted() > 0
    {
        let cure = "choose its machines and packages, or save a new one";
        let message =
            format!("the baseline has none of these benchmarks on these machines: {cure}");
        return Err(Failure::usage(message).into());
    }
    Ok((comparison.failed == 0).then(|| Baseline::new(comparison.records)))
}
