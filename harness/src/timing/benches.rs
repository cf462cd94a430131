//! Counting each benchmark on each machine.

use std::sync::Mutex;

use anyhow::Context;

use super::framework::Framework;
use crate::discover::Discovery;
use crate::machine;
use crate::machine::system::counting;
use crate::model::{BinaryId, MachineId, Outcome, Place, Status};
use crate::plan::Machine;
use crate::process::Ending;
use crate::suite::Suite;
use crate::tasks::{Cancel, in_parallel};

/// One binary on one machine.
pub struct Measurement {
    pub machine: MachineId,
    pub binary: BinaryId,
    pub counts: Measured,
}

/// The instructions for one iteration of each benchmark, or the failure of their process.
pub type Measured = Result<Vec<(String, f64)>, Outcome>;

/// The plan's machines are counting ones.
pub fn measure(discovery: &Discovery) -> Vec<Measurement> {
    let (cancel, found) = (Cancel::default(), Mutex::new(Vec::new()));
    discovery.each(&cancel, &|machine, _, listing| {
        found.lock().unwrap().extend(listing.map(|suite| (machine.clone(), suite)))
    });
    let mut suites = found.into_inner().unwrap();
    suites.sort_by(|(_, a), (_, b)| a.id.cmp(&b.id));
    let measured = in_parallel(&suites, discovery.plan.jobs, |(machine, suite)| {
        let step = format!("counting {} on {}", suite.id, machine.id());
        let counts = discovery.roster.attempt(std::slice::from_ref(machine), &cancel, || {
            discovery.events.during(step, || count(discovery, machine, suite))
        });
        Ok(counts.map(|counts| Measurement {
            machine: machine.id(),
            binary: suite.id.clone(),
            counts,
        }))
    });
    measured.into_iter().flatten().flatten().collect()
}

fn count(discovery: &Discovery, machine: &Machine, suite: &Suite) -> anyhow::Result<Measured> {
    let (plan, site) = (discovery.plan, &discovery.machines.site);
    let program = suite.program().context("a benchmark is a program")?;
    let framework = Framework::of(program)?;
    let treatment_of = plan.treatments(machine, Place::System, &suite.id);
    let process =
        framework.command(program, &plan.selection).with_env(&treatment_of(&suite.id.name).env);
    let (hardware, limit) = (machine::hardware(machine)?, plan.default_timeout());
    let Some((tick, mut outcomes)) = counting::run(site, &hardware, &[process], limit)? else {
        let reason = format!(
            "took longer than {} s: raise --timeout, or choose fewer benchmarks",
            limit.as_secs()
        );
        return Ok(Err(Outcome::because(Status::Failed, reason)));
    };
    let counted = outcomes.remove(0);
    let counts = match Ending::from(counted.exit) {
        Ending::Code(0) => {
            framework.read(&counted, tick, &plan.selection).map_err(|error| format!("{error:#}"))
        }
        ending => Err(format!("the process {ending}")),
    };
    let is_wanted = |(name, _): &(String, f64)| {
        let treatment = treatment_of(name);
        !treatment.exclude && treatment.skip.is_none()
    };
    let hundredths = |(name, count): (String, f64)| (name, (count * 100.0).round() / 100.0);
    let counts =
        counts.map(|counts| counts.into_iter().filter(is_wanted).map(hundredths).collect());
    Ok(counts
        .map_err(|why| Outcome { output: counted.output, ..Outcome::because(Status::Failed, why) }))
}
