//! `--failed`: the failures of an earlier run, each on its own machine.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use clap::Parser;

use super::session::Session;
use crate::config::Way;
use crate::model::{Failure, MachineId, MachineInfo, Mode, Report, TestResult, Verdict};
use crate::plan::{
    CargoArgs, Focus, HOST, Ignored, Machine, MachineArgs, PackageArgs, Plan, TargetArgs,
};
use crate::report::files::read_report;

/// Where the failures of a workspace's last run are kept.
pub fn last_run(session: &Session) -> anyhow::Result<Utf8PathBuf> {
    Ok(session.site().project()?.target_dir.join("xarch/last-run.json"))
}

fn has_failed(result: &&TestResult) -> bool {
    result.status.verdict() == Verdict::Failed
}

pub fn keep(path: &Utf8Path, report: &Report) -> anyhow::Result<()> {
    let results = report.results.iter().filter(has_failed).cloned().collect();
    let Report { format, run, machines, .. } = report;
    let failures =
        Report { format: *format, run: run.clone(), machines: machines.clone(), results };
    xarch_images::write_if_changed(path.as_ref(), &serde_json::to_vec(&failures)?, 0o644)
}

/// A run whose failures are to be repeated.
pub struct Earlier(Report);

#[derive(Parser)]
#[command(no_binary_name = true)]
struct StoredPackages {
    #[command(flatten)]
    packages: PackageArgs,
}

impl Earlier {
    pub fn read(session: &Session, named: Option<&Utf8Path>) -> anyhow::Result<Earlier> {
        let last = last_run(session)?;
        if named.is_none() && !last.exists() {
            let cure = "run `test` first, or name a report with --failed=FILE";
            return Err(Failure::usage(format!("no earlier run is kept in {last}: {cure}")).into());
        }
        let report = read_report(named.unwrap_or(&last)).map_err(Failure::usage)?;
        let earlier = Earlier(report);
        match &earlier.0.run.error {
            Some(error) if earlier.is_green() => {
                let message =
                    format!("no test has failed, but that run stopped: {}", error.message);
                Err(Failure::new(error.stage.into(), message).into())
            }
            _ => Ok(earlier),
        }
    }

    fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.0.results.iter().filter(has_failed)
    }

    pub fn is_green(&self) -> bool {
        self.failures().next().is_none()
    }

    /// Builds as that run did, in whatever `cargo` leaves open.
    pub fn build_alike(&self, cargo: &mut CargoArgs) {
        let run = &self.0.run;
        if !cargo.release && cargo.profile.is_none() && run.profile != "test" {
            cargo.profile = Some(run.profile.clone());
        }
        if cargo.features.is_empty() && cargo.feature_options().is_empty() {
            let had = |option: &str| run.feature_options.iter().any(|it| it == option);
            cargo.features = run.features.clone();
            cargo.all_features = had("--all-features");
            cargo.no_default_features = had("--no-default-features");
        }
        cargo.fast |= run.fast;
        cargo.target_cpu |= run.for_each_cpu;
        if cargo.packages == PackageArgs::default() {
            let stored = run.package_options.as_ref().map(StoredPackages::try_parse_from);
            cargo.packages =
                stored.and_then(Result::ok).map(|it| it.packages).unwrap_or_else(|| {
                    let mut package: Vec<_> =
                        self.failures().map(|it| it.package.clone()).collect();
                    package.sort();
                    package.dedup();
                    PackageArgs { package, ..PackageArgs::default() }
                });
        }
    }

    /// Leaves in `plan` only the failures. If the user has chosen machines, only theirs.
    pub fn narrow(
        &self,
        session: &Session,
        choice: &MachineArgs,
        plan: &mut Plan,
    ) -> anyhow::Result<()> {
        let is_chosen = |info: &&MachineInfo| {
            let is_it =
                |it: &Machine| it.hardware_id().with_features(&info.id.features()) == info.id;
            *choice == MachineArgs::default() || info.auxiliary || plan.machines.iter().any(is_it)
        };
        let mut repeats: BTreeMap<MachineId, Focus> = BTreeMap::new();
        for result in self.failures() {
            let (focus, test) = (repeats.entry(result.machine.clone()).or_default(), result.test());
            focus.entry(test.binary).or_default().insert(test.name);
        }
        let infos = self.0.machines.iter().filter(|it| repeats.contains_key(&it.id));
        let machines = infos.filter(is_chosen).map(|info| machine_of(session, info));
        plan.machines = machines.collect::<anyhow::Result<_>>()?;
        repeats.retain(|id, _| plan.machines.iter().any(|machine| machine.id() == *id));
        if repeats.is_empty() {
            let cure = "leave out the options that choose machines";
            return Err(
                Failure::usage(format!("the failures were on other machines: {cure}")).into()
            );
        }
        if plan.targets.is_empty() {
            let binaries = BTreeSet::from_iter(repeats.values().flat_map(Focus::keys));
            plan.targets = TargetArgs::only(binaries);
        }
        // An ignored test has failed only if it was asked for.
        let is_whole_binary = |it: &TestResult| it.name == crate::model::PROCESS_RESULT;
        if !self.failures().any(is_whole_binary) {
            plan.selection.ignored = Ignored::Include;
        }
        plan.repeats = Some(repeats);
        Ok(())
    }
}

fn machine_of(session: &Session, info: &MachineInfo) -> anyhow::Result<Machine> {
    let way = match info.mode {
        Mode::Native => None,
        Mode::Auto => Some(Way::Auto),
        Mode::User => Some(Way::User),
        Mode::System => Some(Way::System),
    };
    let usual = |way| MachineArgs {
        arch: vec![info.arch.clone()],
        cpu: vec![info.cpu.clone()],
        mode: vec![way],
        page_size: Vec::new(),
    };
    let find = |choice: &MachineArgs| session.resolve(choice).map(|mut all| all.swap_remove(0));
    let machine = match way {
        None => {
            find(&MachineArgs { arch: vec![HOST.into()], mode: vec![Way::User], ..<_>::default() })
        }
        Some(way) => {
            let pages = format!("{}k", info.page_size / 1024).parse().map_err(Failure::usage)?;
            // With `auto`, naming pages that qemu-user lacks would choose system mode.
            let is_implied = way == Way::Auto && pages != xarch_images::PageSize::USER;
            find(&MachineArgs {
                page_size: Vec::from_iter((!is_implied).then_some(pages)),
                ..usual(way)
            })
        }
    };
    let machine = machine.with_context(|| format!("cannot rerun the failures of {}", info.id))?;
    Ok(Machine { features: Some(info.id.features()), ..machine })
}
