//! `setup`: fetching ahead of time.

use camino::Utf8PathBuf;
use xarch_images::{Arch, CrossOptions, Provisioner, both};

use super::session::{Session, SetupArgs};
use crate::machine::system;
use crate::machine::{self, Site};
use crate::model::{Code, Failure, Mode, Place};
use crate::plan::{CargoArgs, Machine, MachineArgs};
use crate::report::terminal::Verbosity;
use crate::report::{summary, terminal};
use crate::tasks::{self, Background, Cancel};
use crate::timing;

/// What a command needs to find its config and its cache, in a workspace or not.
#[derive(Debug, clap::Args)]
pub struct PlaceArgs {
    /// Path to the Cargo.toml of a workspace whose config applies
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<Utf8PathBuf>,
    /// Do not use the network
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    setup: SetupArgs,
}

impl PlaceArgs {
    pub(super) fn open(&self, verbosity: Verbosity) -> anyhow::Result<Session> {
        let cargo = CargoArgs {
            manifest_path: self.manifest_path.clone(),
            offline: self.offline,
            ..CargoArgs::default()
        };
        Session::open_anywhere(&cargo, &self.setup, verbosity)
    }
}

#[derive(Debug, clap::Args)]
pub struct SetupCommand {
    /// Replace the cached emulators, sysroots and kernels with the newest, unless they are pinned
    #[arg(long, conflicts_with = "offline")]
    update: bool,
    #[command(flatten)]
    extras: Extras,
    #[command(flatten)]
    place: PlaceArgs,
    #[command(flatten)]
    machines: MachineArgs,
}

/// Parts that are otherwise fetched when first used.
#[derive(Clone, Copy, Debug, clap::Args)]
struct Extras {
    /// Also the C and C++ compiler
    #[arg(long)]
    c_compiler: bool,
    /// Also the machines that count instructions
    #[arg(long)]
    count: bool,
    /// Also gdb and the disassembler
    #[arg(long)]
    gdb: bool,
    /// Also Debian 12's QEMU, which triage asks for a second opinion
    #[arg(long)]
    older_qemu: bool,
}

pub fn setup(args: &SetupCommand) -> anyhow::Result<Code> {
    tasks::catch_signals()?;
    let session = args.place.open(Verbosity::Usual)?;
    let machines = session.resolve(&args.machines)?;
    if args.extras.count {
        machines
            .iter()
            .try_for_each(|machine| timing::counter_for(machine).map(drop))
            .map_err(Failure::usage)?;
    }
    let mut provisioner = session.site().provisioner.thorough();
    if args.update {
        provisioner = provisioner.updating();
    }
    let start = |machine: &Machine| {
        let (site, provisioner, machine, extras) =
            (session.site().clone(), provisioner.clone(), machine.clone(), args.extras);
        Background::start(move || set_up(&site, &provisioner, &machine, extras))
    };
    let started: Vec<_> = machines.iter().map(start).collect();
    let lines: anyhow::Result<String> =
        started.iter().map(|it| it.wait(&Cancel::default())).collect();
    session.view.clear();
    terminal::print(&lines?);
    Ok(Code::Success)
}

/// Returns a line on the machine.
fn set_up(
    site: &Site,
    provisioner: &Provisioner,
    machine: &Machine,
    extras: Extras,
) -> anyhow::Result<String> {
    let mut parts = Default::default();
    // In `auto` mode, any test may turn out to need it.
    let with_kernel = machine.in_system_mode().filter(|_| machine.mode() != Mode::User);
    if let Some(arch) = machine.arch() {
        let tools_dir = tempfile::tempdir()?;
        let options = CrossOptions {
            tools_dir: tools_dir.path().into(),
            harness_exe: std::env::current_exe()?,
            target_cpu: None,
        };
        let build = || provisioner.cross_build(arch, &site.toolchain()?, &options);
        let fetch = || {
            if machine.mode().first_place() == Place::User {
                provisioner.user_emulator(arch)?;
            }
            if with_kernel.is_some() || extras.count {
                system::Parts::fetch(provisioner, &machine::hardware(machine)?)?;
            }
            if extras.gdb && with_kernel.is_some() {
                system::gdb_server(provisioner, arch)?;
            }
            fetch_extras(provisioner, arch, extras)
        };
        parts = both(build, fetch)?.0.parts;
    }
    // Bringing a machine up makes its snapshot, and shows that it works.
    if extras.count {
        machine::bring_up(site, &timing::counter_for(machine)?)?;
    }
    if with_kernel.is_some() && machine.mode() == Mode::Auto {
        parts.append(&mut machine::bring_up(site, &machine.at(Place::System))?.info.parts);
    }
    let mut info = machine::bring_up(site, machine)?.info;
    info.rustc = site.toolchain()?.version;
    info.parts.extend(parts);
    let parts: String =
        info.parts.iter().map(|(name, version)| format!("  {name}: {version}\n")).collect();
    Ok(format!("{}{parts}", summary::header(&info)))
}

fn fetch_extras(provisioner: &Provisioner, arch: &Arch, extras: Extras) -> anyhow::Result<()> {
    if extras.c_compiler {
        both(|| provisioner.c_compiler(arch, "gcc"), || provisioner.binutil(arch, "ar"))?;
    }
    if extras.gdb {
        both(|| provisioner.gdb(), || provisioner.objdump(arch))?;
    }
    if extras.older_qemu {
        provisioner.older_user_emulator(arch)?;
    }
    Ok(())
}
