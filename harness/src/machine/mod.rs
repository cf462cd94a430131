//! From a machine of the plan to one that runs processes.

mod interposer;
pub mod system;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use camino::Utf8PathBuf;
use xarch_images::{PageSize, Provisioner, Toolchain};

use self::system::{Arrival, Hardware, VirtualMachines, counting};
use crate::config::SystemOptions;
use crate::model::{MachineId, MachineInfo, Mode, Place};
use crate::plan::{Backend, Machine};
use crate::process::children::{ElfKind, Emulator};
use crate::process::local::Local;
use crate::process::watch::Watch;
use crate::process::{Environment, Launcher};
use crate::project::Project;
use crate::tasks::{Background, Cancel, Memo};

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

/// The machines that a command has brought up. Dropping it shuts them down.
pub struct Machines {
    pub site: Site,
    started: Memo<(MachineId, Backend), Background<Arc<Ready>>>,
}

pub struct Ready {
    /// A counting machine has none, as it takes its processes in batches.
    launcher: Option<Arc<dyn Launcher>>,
    /// Without what only the build knows.
    pub info: MachineInfo,
}

impl Machines {
    pub fn new(site: Site) -> Machines {
        Machines { site, started: Memo::default() }
    }

    /// Starts to bring `machine` up, unless that has begun already.
    pub fn start(&self, machine: &Machine) -> Background<Arc<Ready>> {
        self.started.get((machine.hardware_id(), machine.backend), || {
            let (site, machine) = (self.site.clone(), machine.clone());
            Background::start(move || bring_up(&site, &machine).map(Arc::new))
        })
    }

    /// That of a machine in `auto` mode is its watched qemu-user.
    pub fn launcher(
        &self,
        machine: &Machine,
        cancel: &Cancel,
    ) -> anyhow::Result<Arc<dyn Launcher>> {
        let ready = self.start(machine).wait(cancel)?;
        ready.launcher.clone().context("a counting machine starts no single process")
    }

    /// The back end of `machine` that runs processes at `place`.
    pub fn launcher_at(
        &self,
        machine: &Machine,
        place: Place,
        cancel: &Cancel,
    ) -> anyhow::Result<Arc<dyn Launcher>> {
        if (machine.mode(), place) != (Mode::Auto, Place::System) {
            return self.launcher(machine, cancel);
        }
        self.launcher(&machine.at(place), cancel).with_context(|| {
            format!(
                "tests on {} need a real kernel, which cannot be had; `--mode user` runs them \
                 under qemu-user",
                machine.id()
            )
        })
    }
}

/// What is known of `machine` before it is provisioned.
pub fn describe(site: &Site, machine: &Machine) -> MachineInfo {
    let rustc = site.project.as_ref().map(|project| project.toolchain.version.clone());
    MachineInfo {
        id: machine.id(),
        arch: machine.arch().map_or(std::env::consts::ARCH, |arch| &arch.name).to_owned(),
        cpu: machine.cpu.name.clone(),
        mode: machine.mode(),
        page_size: machine.page_size().unwrap_or(PageSize::USER).bytes(),
        qemu: None,
        rustc: rustc.unwrap_or_default(),
        target_cpu: None,
        parts: BTreeMap::new(),
        seconds: 0.0,
        auxiliary: false,
        on_other_machines: 0,
        in_other_shards: 0,
        failed_at: None,
    }
}

pub fn bring_up(site: &Site, machine: &Machine) -> anyhow::Result<Ready> {
    let mut info = describe(site, machine);
    let launcher: Option<Arc<dyn Launcher>> = match machine.backend {
        Backend::Native => {
            let page_size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?;
            info.page_size = u32::try_from(page_size.unwrap_or_default())?;
            Some(Arc::new(Local::native()))
        }
        Backend::Auto(_) => {
            let (emulator, version) = user_emulator(site, machine)?;
            let watch = watch(site, machine, &version)?;
            info.qemu = Some(version);
            Some(Arc::new(Local::watched(emulator, watch)))
        }
        Backend::User | Backend::OlderUser => {
            let (emulator, version) = user_emulator(site, machine)?;
            info.qemu = Some(version);
            Some(Arc::new(Local::emulated(emulator)))
        }
        Backend::System(_) | Backend::Moved(_) => {
            let is_moved = matches!(machine.backend, Backend::Moved(_));
            let arrival = if is_moved { Arrival::Moved } else { Arrival::Chosen };
            let machines = VirtualMachines::bring_up(site, &hardware(machine)?, arrival)?;
            machines.describe(&mut info);
            Some(Arc::new(machines))
        }
        Backend::Counting(_) => {
            counting::prepare(site, &hardware(machine)?, &mut info)?;
            None
        }
    };
    Ok(Ready { launcher, info })
}

/// qemu-user for `machine`, and its version.
pub fn user_emulator(site: &Site, machine: &Machine) -> anyhow::Result<(Emulator, String)> {
    let arch = machine.arch().context("the host's own programs need no emulator")?;
    let parts = match machine.backend {
        Backend::OlderUser => site.provisioner.older_user_emulator(arch)?,
        _ => site.provisioner.user_emulator(arch)?,
    };
    let cpu = machine.cpu.qemu.clone();
    let emulator = Emulator {
        qemu: parts.qemu,
        options: vec!["-L".into(), parts.prefix.into(), "-cpu".into(), cpu.into()],
        programs: ElfKind::of(arch),
        scratch: site.provisioner.cache_dir().join("mount-point"),
    };
    Ok((emulator, parts.version))
}

/// What [`Local::watched`] needs for `machine`, whose qemu-user has this version. Without a kernel,
/// the real page is taken to be QEMU's.
pub fn watch(site: &Site, machine: &Machine, qemu_version: &str) -> anyhow::Result<Watch> {
    let arch = machine.arch().context("the host's own programs are not watched")?;
    Ok(Watch {
        page_size: machine.page_size().unwrap_or(PageSize::USER),
        qemu_version: qemu_version.to_owned(),
        interposer: interposer::build(site, arch).map_err(|error| {
            let cause = format!("{error:#}");
            format!("any call: {}", cause.lines().next().unwrap_or_default())
        }),
    })
}

/// The virtual machine that has `machine`'s CPU.
pub fn hardware(machine: &Machine) -> anyhow::Result<Hardware> {
    let (Some(arch), Some(page_size)) = (machine.arch(), machine.kernel_pages()) else {
        anyhow::bail!("{} has no system mode: choose another machine with --arch", machine.id());
    };
    let id = machine.with(Backend::System(page_size)).hardware_id();
    Ok(Hardware { id, arch: arch.clone(), cpu: machine.cpu.clone(), page_size })
}
