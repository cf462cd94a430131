//! From a machine of the plan to one that runs processes.

use std::collections::BTreeMap;

use xarch_images::{Endian, PageSize};

use super::Launcher;
use super::children::Emulator;
use super::local::Local;
use super::system::VirtualMachines;
use crate::plan::{Emulated, Emulation, Machine};
use crate::report::model::MachineInfo;
use crate::session::Session;

pub struct Ready {
    pub launcher: Box<dyn Launcher>,
    /// Without what only the build knows.
    pub info: MachineInfo,
}

/// What is known of `machine` before it is provisioned.
pub fn describe(session: &Session, machine: &Machine) -> MachineInfo {
    let emulated = machine.emulated();
    MachineInfo {
        id: machine.id(),
        arch: emulated.map_or(std::env::consts::ARCH, |machine| &machine.arch.name).to_owned(),
        cpu: emulated.map_or("native", |machine| &machine.cpu.name).to_owned(),
        mode: machine.mode(),
        page_size: PageSize::USER.bytes(),
        qemu: None,
        rustc: session
            .project()
            .map(|project| project.toolchain.version.clone())
            .unwrap_or_default(),
        target_cpu: None,
        parts: BTreeMap::new(),
        seconds: 0.0,
        auxiliary: false,
    }
}

pub fn bring_up(session: &Session, machine: &Machine) -> anyhow::Result<Ready> {
    let mut info = describe(session, machine);
    let launcher: Box<dyn Launcher> = match machine.emulated() {
        None => {
            let page_size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?;
            info.page_size = u32::try_from(page_size.unwrap_or_default())?;
            Box::new(Local::native())
        }
        Some(machine) if matches!(machine.emulation, Emulation::System(_)) => {
            let machines = VirtualMachines::bring_up(session, machine)?;
            machines.describe(&mut info);
            Box::new(machines)
        }
        Some(machine) => {
            let (emulator, version) = user_emulator(session, machine)?;
            info.qemu = Some(version);
            Box::new(Local::emulated(emulator))
        }
    };
    Ok(Ready { launcher, info })
}

/// qemu-user for `machine`, and its version.
pub fn user_emulator(session: &Session, machine: &Emulated) -> anyhow::Result<(Emulator, String)> {
    let Emulated { arch, cpu, .. } = machine;
    let parts = match machine.emulation {
        Emulation::OlderUser => session.provisioner.older_user_emulator(arch)?,
        _ => session.provisioner.user_emulator(arch)?,
    };
    let emulator = Emulator {
        qemu: parts.qemu,
        options: vec!["-L".into(), parts.prefix.into(), "-cpu".into(), cpu.qemu.clone().into()],
        elf_machine: arch.elf_machine,
        big_endian: arch.endian == Endian::Big,
        scratch: session.provisioner.cache_dir().join("mount-point"),
    };
    Ok((emulator, parts.version))
}
