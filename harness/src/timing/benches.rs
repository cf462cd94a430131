//! Building the benchmarks, and counting each on each machine.

use std::sync::Arc;

use super::framework::Framework;
use super::{counter_for, in_parallel};
use crate::build::{Binary, Builder, Console, Purpose};
use crate::machine;
use crate::machine::system::counting;
use crate::model::Failure;
use crate::model::{MachineId, MachineInfo};
use crate::plan::{BinaryId, Build, Emulated, Machine, Plan, Rules};
use crate::process::Ending;
use crate::session::Session;
use crate::tasks::{Background, Cancel};

pub struct Measured {
    pub machines: Vec<MachineInfo>,
    pub runs: Vec<Run>,
}

/// One binary on one machine.
pub struct Run {
    pub machine: MachineId,
    pub binary: BinaryId,
    /// The instructions for one iteration of each benchmark, or why there are none.
    pub counts: Counts,
}

pub struct Broken {
    pub reason: String,
    pub output: String,
}

pub fn measure(session: &Arc<Session>, plan: &Plan) -> anyhow::Result<Measured> {
    let mut machines: Vec<Machine> = Vec::new();
    for machine in &plan.machines {
        let counter = Machine::Emulated(counter_for(machine).map_err(Failure::usage)?);
        if !machines.iter().any(|known| known.id() == counter.id()) {
            machines.push(counter);
        }
    }
    let prepare = |machine: &Machine| {
        let (session, machine) = (session.clone(), machine.clone());
        Background::start(move || {
            let mut info = machine::describe(&session.site, &machine);
            counting::prepare(
                &session.site,
                &machine::hardware(&counter_for(&machine)?)?,
                &mut info,
            )
            .map(|()| info)
        })
    };
    let preparing: Vec<_> = machines.iter().map(prepare).collect();

    let (rules, cancel) = (Rules::new(session.config.clone()), Cancel::default());
    let console = Console::new(session.events.clone());
    let (mut builders, mut tasks) = (Vec::new(), Vec::new());
    for build in Build::group(&machines, &plan.cargo, &session.project()?.members(), &rules) {
        let (own, args) = (session.clone(), plan.cargo.clone());
        let builder = Background::start(move || Builder::prepare(own, build, args).map(Arc::new))
            .wait(&cancel)?;
        let mut binaries = Vec::new();
        let filter = plan.selection.cargo_filter.as_deref();
        let build = || {
            builder.binaries(Purpose::Bench, &plan.targets, filter, &console, &cancel, |more| {
                binaries.extend(more)
            })
        };
        session.events.during(format!("building for {}", builder.build.label()), build)?;
        binaries.sort_by(|a, b| a.id.cmp(&b.id));
        for binary in binaries.iter().filter(|binary| !binary.needs_host) {
            tasks.extend(
                builder.build.machines.iter().map(|machine| (machine.clone(), binary.clone())),
            );
        }
        builders.push(builder);
    }
    let mut infos = Vec::new();
    for prepared in preparing {
        let mut info = prepared.wait(&cancel)?;
        if let Some(builder) = builders
            .iter()
            .find(|it| it.build.machines.iter().any(|machine| machine.id() == info.id))
        {
            info.target_cpu = builder.target_cpu();
            info.parts.extend(builder.parts());
        }
        infos.push(info);
    }

    let runs = in_parallel(&tasks, plan.jobs, |(machine, binary)| {
        let count = || count(session, plan, &rules, &counter_for(machine)?, binary);
        let counts =
            session.events.during(format!("counting {} on {}", binary.id, machine.id()), count)?;
        Ok(Run { machine: machine.id(), binary: binary.id.clone(), counts })
    });
    Ok(Measured { machines: infos, runs: runs.into_iter().collect::<Result<_, _>>()? })
}

pub type Counts = Result<Vec<(String, f64)>, Broken>;

fn count(
    session: &Session,
    plan: &Plan,
    rules: &Rules,
    machine: &Emulated,
    binary: &Binary,
) -> anyhow::Result<Counts> {
    let framework = Framework::of(binary)?;
    let counter = Machine::Emulated(machine.clone());
    let treatment_of = rules.treatments(plan, &counter, &binary.id);
    let process =
        framework.command(binary, &plan.selection).with_env(&treatment_of(&binary.id.name).env);
    let limit = rules.default_timeout(plan);
    let Some((tick, mut outcomes)) =
        counting::run(&session.site, &machine::hardware(machine)?, &[process], limit)?
    else {
        let reason = format!(
            "took longer than {} s: raise --timeout, or choose fewer benchmarks",
            limit.as_secs()
        );
        return Ok(Err(Broken { reason, output: String::new() }));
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
    Ok(counts.map_err(|reason| Broken { reason, output: counted.output }))
}
