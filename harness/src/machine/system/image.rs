//! A booted machine, kept in the cache as a snapshot.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, anyhow, bail};
use serde_json::json;
use xarch_images::{
    Arch, Cpu, Entry, Facts, Kernel, PageSize, Provisioner, Sysroot, SystemEmulator, both,
};

use super::changes::Undoing;
use super::guest::Guest;
use super::initramfs::Layout;
use super::qemu::{CommandLine, Shape};
use super::wire::{Extent, MAILBOX_VARIABLE, Reply};
use super::{agent, initramfs};
use crate::machine::Site;
use crate::model::Cancelled;
use crate::model::{MachineId, MachineInfo};
use crate::tasks;

/// A panic ends QEMU at once. The rest leaves out work that only costs time under emulation.
const KERNEL_OPTIONS: &str = "quiet panic=-1 mitigations=off cryptomgr.notests nowatchdog audit=0 init_on_alloc=0 norandmaps";
/// Nothing may vary from one boot to the next, or work in the background.
const COUNTING_OPTIONS: &str = "nokaslr randomize_kstack_offset=off transparent_hugepage=never";
/// Whatever the host, so that counts agree between hosts.
const COUNTING_MEBIBYTES: u64 = 2048;
/// Raised when the way of making a snapshot changes.
const RECIPE: u32 = 3;
/// The host's programs that a moved process gets in the target's build. They need only the C
/// library. BusyBox's take other options and print other text, so they cannot serve.
const GNU_PROGRAMS: &str = "[ basename cat chmod cut dash date dd dirname echo env false head ln \
    mktemp printenv printf pwd readlink rm rmdir seq sleep tail tee test timeout touch tr true \
    tty uname uniq wc yes";
const STATE_FILE: &str = "state";
const MAILBOX_FILE: &str = "mailbox.json";

#[derive(Clone, Copy)]
pub enum Workload {
    Serve { writable: usize, undoing: Undoing },
    Count { mailbox_mebibytes: u64 },
}

/// One kind of virtual machine.
pub struct Hardware {
    pub id: MachineId,
    pub arch: Arc<Arch>,
    pub cpu: Cpu,
    pub page_size: PageSize,
}

/// What a virtual machine takes from Debian.
pub struct Parts {
    page_size: PageSize,
    pub emulator: SystemEmulator,
    pub kernel: Kernel,
    sysroot: Sysroot,
    busybox: Entry,
    /// Absent with the user's own sysroot, whose C library may be too old for them.
    gnu_programs: Option<Entry>,
}

impl Parts {
    pub fn fetch(provisioner: &Provisioner, machine: &Hardware) -> anyhow::Result<Parts> {
        let arch = &machine.arch;
        let page_size = machine.page_size;
        let ((emulator, kernel), (sysroot, busybox)) = both(
            || both(|| provisioner.system_emulator(arch), || provisioner.kernel(arch, page_size)),
            || {
                both(
                    || provisioner.sysroot(arch),
                    || {
                        provisioner.guest_programs(
                            arch,
                            "BusyBox",
                            &["busybox-static"],
                            &["busybox"],
                        )
                    },
                )
            },
        )?;
        let gnu_programs = || {
            let programs: Vec<_> = GNU_PROGRAMS.split_whitespace().collect();
            provisioner.guest_programs(arch, "coreutils", &["coreutils", "dash"], &programs)
        };
        let gnu_programs = (!sysroot.is_own).then(gnu_programs).transpose()?;
        Ok(Parts { page_size, emulator, kernel, sysroot, busybox, gnu_programs })
    }
}

pub fn gdb_server(provisioner: &Provisioner, arch: &Arch) -> anyhow::Result<PathBuf> {
    const NAME: &str = "gdbserver";
    Ok(provisioner.guest_programs(arch, NAME, &[NAME], &[NAME])?.dir.join(NAME))
}

pub struct Image {
    provisioner: Provisioner,
    arch: Arc<Arch>,
    pub shape: Shape,
    undoing: Undoing,
    kernel_options: String,
    parts: Parts,
    agent: Entry,
    title: String,
    log_stem: PathBuf,
    snapshot: Mutex<Option<Entry>>,
}

impl Image {
    pub fn provision(site: &Site, machine: &Hardware, workload: Workload) -> anyhow::Result<Image> {
        let (provisioner, arch) = (&site.provisioner, &machine.arch);
        let system = arch.require_system()?;
        let (parts, agent) =
            both(|| Parts::fetch(provisioner, machine), || agent::build(site, arch))?;
        let options = &site.options;
        let (system, cpu) = (system.clone(), machine.cpu.qemu.clone());
        let mut kernel_options = format!("{KERNEL_OPTIONS} {}", system.kernel_options);
        let shape = match workload {
            // Most workspaces need one or two, and can then share a snapshot.
            Workload::Serve { writable, .. } => {
                let writable = Some(writable.next_multiple_of(2));
                Shape {
                    system,
                    cpu,
                    mebibytes: options.memory().mebibytes,
                    vcpus: options.vcpus(),
                    writable,
                }
            }
            Workload::Count { mailbox_mebibytes } => {
                kernel_options +=
                    &format!(" {COUNTING_OPTIONS} {MAILBOX_VARIABLE}={mailbox_mebibytes}");
                let own =
                    options.chosen_memory().map_or(COUNTING_MEBIBYTES, |memory| memory.mebibytes);
                // The files are held twice: in the mailbox, and unpacked.
                Shape {
                    system,
                    cpu,
                    mebibytes: own + 2 * mailbox_mebibytes,
                    vcpus: 1,
                    writable: None,
                }
            }
        };
        let id = &machine.id;
        let logs = match site.project() {
            Ok(project) => project.target_dir.join("xarch/logs").into(),
            Err(_) => provisioner.logs_dir(),
        };
        let suffix = if shape.writable.is_some() { "" } else { " for counting" };
        Ok(Image {
            provisioner: provisioner.clone(),
            arch: arch.clone(),
            title: format!("a snapshot of {id}{suffix}"),
            log_stem: logs.join(id.0.replace('/', "-")),
            snapshot: Mutex::default(),
            shape,
            undoing: match workload {
                Workload::Serve { undoing, .. } => undoing,
                Workload::Count { .. } => Undoing::Never,
            },
            kernel_options,
            parts,
            agent,
        })
    }

    pub fn gdb_server(&self) -> anyhow::Result<PathBuf> {
        gdb_server(&self.provisioner, &self.arch)
    }

    pub fn describe(&self, info: &mut MachineInfo) {
        info.page_size = self.parts.page_size.bytes();
        info.qemu = Some(self.parts.emulator.version.clone());
        info.parts.insert("kernel".to_owned(), self.parts.kernel.version.clone());
    }

    /// A paused machine, which `wake` gets going.
    /// A snapshot that does not load is made anew.
    pub fn restore(
        &self,
        writable: &[PathBuf],
        wake: impl FnOnce(&mut Guest) -> anyhow::Result<()>,
    ) -> anyhow::Result<Guest> {
        let snapshot = self.snapshot()?;
        let mut guest = self.load(&snapshot, writable).or_else(|error| {
            anyhow::ensure!(!tasks::interrupted(), Cancelled);
            self.provisioner
                .notice(format!("{} did not load, and is being replaced: {error:#}", self.title));
            if self.snapshot.lock().unwrap().take_if(|current| current.id == snapshot.id).is_some()
            {
                self.provisioner.discard(&snapshot)?;
            }
            self.load(&self.snapshot()?, writable)
        })?;
        attend(&mut guest, wake).context("the virtual machine failed")?;
        Ok(guest)
    }

    /// Where a counting machine's mailbox lies in its memory.
    pub fn mailbox(&self) -> anyhow::Result<Vec<Extent>> {
        Ok(serde_json::from_slice(&std::fs::read(self.snapshot()?.dir.join(MAILBOX_FILE))?)?)
    }

    fn snapshot(&self) -> anyhow::Result<Entry> {
        let mut known = self.snapshot.lock().unwrap();
        if let Some(entry) = &*known {
            return Ok(entry.clone());
        }
        let Parts { emulator, kernel, sysroot, busybox, gnu_programs, .. } = &self.parts;
        let parts = [&emulator.id, &kernel.id, &sysroot.id, &busybox.id, &self.agent.id];
        let gnu_programs = gnu_programs.as_ref().map(|entry| &entry.id);
        let key = format!(
            "{:?}",
            (&self.shape, &self.kernel_options, &self.arch.loader, parts, gnu_programs, RECIPE)
        );
        let name = format!("snapshot-{}", self.arch.name);
        let entry = self.provisioner.derive(&name, &key, &self.title, |dir| self.boot(dir))?;
        Ok(known.insert(entry).clone())
    }

    fn start(
        &self,
        writable: &[PathBuf],
        add: impl FnOnce(&mut CommandLine) -> std::io::Result<()>,
    ) -> anyhow::Result<Guest> {
        let writable: Vec<&Path> = writable.iter().map(PathBuf::as_path).collect();
        let mut line = CommandLine::new(&self.parts.emulator.program, &self.shape, &writable)?;
        add(&mut line)?;
        Guest::start(line, &self.shape, self.undoing, self.log_stem.clone())
    }

    fn boot(&self, dir: &Path) -> anyhow::Result<Facts> {
        let archive = tempfile::tempfile_in(dir)?;
        let agent = self.agent.dir.join(agent::PROGRAM);
        let contents = initramfs::Contents {
            arch: &self.arch,
            agent: &agent,
            busybox: &self.parts.busybox.dir.join("busybox"),
            layout: match self.shape.writable {
                Some(_) => Layout::Layers {
                    gnu_programs: self.parts.gnu_programs.as_ref().map(|it| &*it.dir),
                },
                None => Layout::Root,
            },
            kernel: &self.parts.kernel,
            sysroot: &self.parts.sysroot,
        };
        contents.write(&archive).context("cannot write the initramfs")?;
        let (kernel, state) =
            (File::open(&self.parts.kernel.image)?, File::create(dir.join(STATE_FILE))?);
        let mut destination = String::new();
        let mut guest = self.start(&[], |line| {
            let (kernel, archive) = (line.pass(&kernel)?, line.pass(&archive)?);
            line.option("-kernel", &kernel)
                .option("-initrd", &archive)
                .option("-append", &self.kernel_options);
            destination = format!("file:{}", line.pass(&state)?);
            Ok(())
        })?;
        attend(&mut guest, |guest| {
            guest.monitor.greet()?;
            let Reply::Booted(mailbox) = guest.expect()? else {
                bail!("its agent spoke out of turn")
            };
            std::fs::write(dir.join(MAILBOX_FILE), serde_json::to_vec(&mailbox)?)?;
            // A counting machine never rests, as its idle time takes none of ours.
            if self.shape.writable.is_some() {
                guest.await_rest();
            }
            guest.monitor.execute("stop", json!({}))?;
            guest.monitor.execute("migrate", json!({ "uri": destination }))?;
            guest.monitor.await_migration()
        })
        .context("the virtual machine did not boot")?;
        guest.memory.save(dir).context("cannot save the machine's memory")?;
        Ok(Facts::new())
    }

    fn load(&self, snapshot: &Entry, writable: &[PathBuf]) -> anyhow::Result<Guest> {
        let state = File::open(snapshot.dir.join(STATE_FILE))?;
        let mut source = String::new();
        let mut guest = self.start(writable, |line| {
            source = format!("file:{}", line.option("-incoming", "defer").pass(&state)?);
            Ok(())
        })?;
        attend(&mut guest, |guest| {
            guest.monitor.greet()?;
            guest.memory.load(&snapshot.dir)?;
            guest.monitor.execute("migrate-incoming", json!({ "uri": source }))?;
            guest.monitor.await_migration()
        })?;
        Ok(guest)
    }
}

/// Does `work`, and explains its failure from the machine's log.
fn attend(
    guest: &mut Guest,
    work: impl FnOnce(&mut Guest) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    work(guest).map_err(|error| match error.is::<Cancelled>() {
        true => error,
        false => anyhow!(guest.post_mortem(&format!("{error:#}"))),
    })
}
