//! From a machine of the plan to one that runs processes.

pub mod system;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use camino::Utf8PathBuf;
use xarch_images::{Endian, PageSize, Provisioner, Toolchain};

use self::system::VirtualMachines;
use crate::config::SystemOptions;
use crate::model::MachineInfo;
use crate::plan::{Emulated, Emulation, Machine};
use crate::process::children::Emulator;
use crate::process::local::Local;
use crate::process::{Environment, Launcher};
use crate::project::Project;

/// What a machine is made from, and the folders and variables that its processes get.
#[derive(Clone)]
pub struct Site {
    pub provisioner: Provisioner,
    pub options: SystemOptions,
    /// The workspace's root, or the current folder outside one.
    pub root: Utf8PathBuf,
    /// The user's variables.
    pub env: Environment,
    pub project: Option<Arc<Project>>,
}

impl Site {
    pub fn project(&self) -> anyhow::Result<&Arc<Project>> {
        self.project.as_ref().context("this needs a Cargo workspace: run it in one")
    }

    /// The workspace's toolchain, or the current folder's outside one.
    pub fn toolchain(&self) -> anyhow::Result<Toolchain> {
        match &self.project {
            Some(project) => Ok(project.toolchain.clone()),
            None => Toolchain::detect(self.root.as_std_path()),
        }
    }
}

pub struct Ready {
    pub launcher: Box<dyn Launcher>,
    /// Without what only the build knows.
    pub info: MachineInfo,
}

/// What is known of `machine` before it is provisioned.
pub fn describe(site: &Site, machine: &Machine) -> MachineInfo {
    let emulated = machine.emulated();
    MachineInfo {
        id: machine.id(),
        arch: emulated.map_or(std::env::consts::ARCH, |machine| &machine.arch.name).to_owned(),
        cpu: emulated.map_or("native", |machine| &machine.cpu.name).to_owned(),
        mode: machine.mode(),
        page_size: PageSize::USER.bytes(),
        qemu: None,
        rustc: site.project().map(|project| project.toolchain.version.clone()).unwrap_or_default(),
        target_cpu: None,
        parts: BTreeMap::new(),
        seconds: 0.0,
        auxiliary: false,
    }
}

pub fn bring_up(site: &Site, machine: &Machine) -> anyhow::Result<Ready> {
    let mut info = describe(site, machine);
    let launcher: Box<dyn Launcher> = match machine.emulated() {
        None => {
            let page_size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?;
            info.page_size = u32::try_from(page_size.unwrap_or_default())?;
            Box::new(Local::native())
        }
        Some(machine) if matches!(machine.emulation, Emulation::System(_)) => {
            let machines = VirtualMachines::bring_up(site, &hardware(machine)?)?;
            machines.describe(&mut info);
            Box::new(machines)
        }
        Some(machine) => {
            let (emulator, version) = user_emulator(site, machine)?;
            info.qemu = Some(version);
            Box::new(Local::emulated(emulator))
        }
    };
    Ok(Ready { launcher, info })
}

/// qemu-user for `machine`, and its version.
pub fn user_emulator(site: &Site, machine: &Emulated) -> anyhow::Result<(Emulator, String)> {
    let Emulated { arch, cpu, .. } = machine;
    let parts = match machine.emulation {
        Emulation::OlderUser => site.provisioner.older_user_emulator(arch)?,
        _ => site.provisioner.user_emulator(arch)?,
    };
    let emulator = Emulator {
        qemu: parts.qemu,
        options: vec!["-L".into(), parts.prefix.into(), "-cpu".into(), cpu.qemu.clone().into()],
        elf_machine: arch.elf_machine,
        big_endian: arch.endian == Endian::Big,
        scratch: site.provisioner.cache_dir().join("mount-point"),
    };
    Ok((emulator, parts.version))
}

/// The virtual machine that has `machine`'s CPU.
pub fn hardware(machine: &Emulated) -> anyhow::Result<system::Hardware> {
    let page_size = match machine.emulation {
        Emulation::System(size) => size,
        _ => machine.arch.require_system()?.default_page_size,
    };
    let id = Machine::Emulated(machine.with(Emulation::System(page_size))).id();
    Ok(system::Hardware { id, arch: machine.arch.clone(), cpu: machine.cpu.clone(), page_size })
}
