//! `setup`: fetching ahead of time.

use std::sync::Arc;

use camino::Utf8PathBuf;
use xarch_images::{CrossOptions, Provisioner, both};

use super::View;
use crate::machine;
use crate::machine::system::{self, counting};
use crate::model::{Code, Failure};
use crate::plan::{CargoArgs, Emulated, Emulation, Machine, MachineArgs};
use crate::report::{summary, terminal};
use crate::session::{Session, SetupArgs};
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
    pub(super) fn open(&self, view: &View) -> anyhow::Result<Arc<Session>> {
        let cargo = CargoArgs {
            manifest_path: self.manifest_path.clone(),
            offline: self.offline,
            ..CargoArgs::default()
        };
        Session::open_anywhere(&cargo, &self.setup, view.events())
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
    let view = View::new(false);
    let session = args.place.open(&view)?;
    let machines =
        args.machines.resolve(&session.config, &session.catalog).map_err(Failure::usage)?;
    if args.extras.count {
        machines
            .iter()
            .try_for_each(|machine| timing::counter_for(machine).map(drop))
            .map_err(Failure::usage)?;
    }
    let mut provisioner = session.provisioner.thorough();
    if args.update {
        provisioner = provisioner.updating();
    }
    let start = |machine: &Machine| {
        let (session, provisioner, machine, extras) =
            (session.clone(), provisioner.clone(), machine.clone(), args.extras);
        Background::start(move || set_up(&session, &provisioner, &machine, extras))
    };
    let started: Vec<_> = machines.iter().map(start).collect();
    let lines: anyhow::Result<String> =
        started.iter().map(|it| it.wait(&Cancel::default())).collect();
    view.clear();
    terminal::print(&lines?);
    Ok(Code::Success)
}

/// Returns a line on the machine.
fn set_up(
    session: &Session,
    provisioner: &Provisioner,
    machine: &Machine,
    extras: Extras,
) -> anyhow::Result<String> {
    let mut parts = Default::default();
    if let Some(emulated) = machine.emulated() {
        let tools_dir = tempfile::tempdir()?;
        let options = CrossOptions {
            tools_dir: tools_dir.path().into(),
            harness_exe: std::env::current_exe()?,
            target_cpu: None,
        };
        let build = || provisioner.cross_build(&emulated.arch, &session.toolchain()?, &options);
        parts = both(build, || fetch(provisioner, emulated, extras))?.0.parts;
        if extras.count {
            counting::prepare(
                &session.site,
                &machine::hardware(&timing::counter_for(machine)?)?,
                &mut machine::describe(&session.site, machine),
            )?;
        }
    }
    // Bringing it up makes its snapshot, and shows that it works.
    let mut info = machine::bring_up(&session.site, machine)?.info;
    info.rustc = session.toolchain()?.version;
    info.parts.extend(parts);
    let parts: String =
        info.parts.iter().map(|(name, version)| format!("  {name}: {version}\n")).collect();
    Ok(format!("{}{parts}", summary::header(&info)))
}

fn fetch(provisioner: &Provisioner, machine: &Emulated, extras: Extras) -> anyhow::Result<()> {
    let arch = &machine.arch;
    let is_system = matches!(machine.emulation, Emulation::System(_));
    if !is_system {
        provisioner.user_emulator(arch)?;
    }
    if is_system || extras.count {
        system::Parts::fetch(provisioner, &machine::hardware(machine)?)?;
    }
    if extras.c_compiler {
        both(|| provisioner.c_compiler(arch, "gcc"), || provisioner.binutil(arch, "ar"))?;
    }
    if extras.gdb {
        both(|| provisioner.gdb(), || provisioner.objdump(arch))?;
    }
    if extras.gdb && is_system {
        system::gdb_server(provisioner, arch)?;
    }
    if extras.older_qemu {
        provisioner.older_user_emulator(arch)?;
    }
    Ok(())
}
