//! The parts of a virtual machine: the emulator, the kernel and the programs that tests may call.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::apt::{self, Dependencies, Index, Order, Package, Release};
use crate::bundle::host_libraries;
use crate::emulator::upstream;
use crate::provisioner::Part;
use crate::{Arch, Entry, HostProgram, PageSize, Provisioner, System, cache, files};

#[derive(Clone, Debug)]
pub struct SystemEmulator {
    pub program: HostProgram,
    /// QEMU's own number, such as `10.0.13`.
    pub version: String,
    /// Changes when the program does.
    pub id: String,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub image: PathBuf,
    /// The modules that a machine needs, in the order to load them. The kernel unpacks them itself.
    pub modules: Vec<PathBuf>,
    pub version: String,
    /// Changes when the image or a module does.
    pub id: String,
}

/// What reaches the host's folders, lays the guest's over them, and reaches the control port, each
/// after those it needs. A kernel that lacks one has it built in.
const MODULES: &[&str] = &[
    "virtio_pci",
    "virtio_ccw",
    "virtio_mmio",
    "virtio_console",
    "netfs",
    "9pnet",
    "9pnet_virtio",
    "9p",
    "overlay",
];

impl Arch {
    pub fn require_system(&self) -> Result<&System> {
        self.system.as_ref().with_context(|| format!("{} runs in user mode only", self.name))
    }
}

impl Provisioner {
    pub fn system_emulator(&self, arch: &Arch) -> Result<SystemEmulator> {
        let system = arch.require_system()?;
        if let Some(qemu) = self.own(arch, |own| &own.qemu_system)? {
            let (version, id) =
                (self.own_qemu_version(&qemu)?, cache::digest(&files::stamp(&qemu)?));
            return Ok(SystemEmulator { program: HostProgram::new(qemu), version, id });
        }
        let title = format!("qemu-system for {}", arch.name);
        let entry =
            self.bundle(&system.package, &title, self.settings.pins.qemu.as_deref(), |_| Ok(()))?;
        let program =
            HostProgram::new(entry.dir.join(format!("usr/bin/qemu-system-{}", system.qemu)))
                .arg("-L")
                .arg(entry.dir.join("usr/share/qemu"))
                .env("QEMU_MODULE_DIR", host_libraries(&entry.dir)?.join("qemu"));
        Ok(SystemEmulator { program, version: upstream(entry.version()), id: entry.id })
    }

    pub fn kernel(&self, arch: &Arch, page_size: PageSize) -> Result<Kernel> {
        let flavour = arch.require_system()?.kernels.get(&page_size);
        let flavour = flavour
            .with_context(|| format!("{} has no kernel with {page_size} pages", arch.name))?;
        if let Some(image) = self.own(arch, |own| &own.kernel)? {
            let id = cache::digest(&files::stamp(&image)?);
            return Ok(Kernel { image, modules: Vec::new(), version: "own".to_owned(), id });
        }
        let pin = self.settings.pins.kernel.as_deref();
        let part = Part {
            name: &format!("kernel-{}-{page_size}", arch.name),
            release: Release::Debian13,
            key: format!("{} {flavour} {MODULES:?}", arch.debian),
            title: format!("the {} kernel with {page_size} pages", arch.name),
            pin,
        };
        let entry = self.part(part, |dir, step| {
            let scratch = apt::scratch(dir);
            let index = self.index(Release::Debian13, &arch.debian)?;
            let mut offers = kernels(&index, flavour)?;
            if let Some(pin) = pin {
                offers = apt::pinned(offers, "the kernel", pin)?;
            }
            let substitutes = |_: &Package| Ok(index.offering(offers.clone()));
            let order =
                Order { index: &index, packages: offers[..1].to_vec(), substitutes: &substitutes };
            let packages = self.download(order, &scratch, step)?;
            packages[0].unpack(&scratch, &scratch.join("root"), &[])?;
            keep_kernel(&scratch.join("root"), dir)?;
            Ok(apt::facts(&packages))
        })?;
        Ok(Kernel {
            image: entry.dir.join("image"),
            modules: files::children(&entry.dir.join("modules")),
            version: entry.version().to_owned(),
            id: entry.id,
        })
    }

    /// An entry that holds `programs`, from Debian's `packages` for `arch`. They must need no
    /// library beyond the sysroot's.
    pub fn guest_programs(
        &self,
        arch: &Arch,
        title: &str,
        packages: &[&str],
        programs: &[&str],
    ) -> Result<Entry> {
        let part = Part {
            name: &format!("{}-{}", title.to_lowercase(), arch.name),
            release: Release::Debian13,
            key: format!("{} {packages:?} {programs:?}", arch.debian),
            title: format!("{title} for {}", arch.name),
            pin: None,
        };
        self.part(part, |dir, step| {
            let scratch = apt::scratch(dir);
            let names: Vec<_> = packages.iter().map(ToString::to_string).collect();
            let packages =
                self.fetch_for_target(arch, &names, Dependencies::None, &scratch, step)?;
            apt::unpack_all(&packages, &scratch, &scratch.join("root"))?;
            for program in programs {
                fs::rename(scratch.join("root/usr/bin").join(program), dir.join(program))?;
            }
            Ok(apt::facts(&packages))
        })
    }
}

/// The kernels of one flavour, newest first. Each is a package of its own, `linux-image-ABI-FLAVOUR`.
fn kernels(index: &Index, flavour: &str) -> Result<Vec<Package>> {
    let abi = |name: &str| -> Option<Vec<u64>> {
        let abi = name.strip_prefix("linux-image-")?.strip_suffix(flavour)?.strip_suffix('-')?;
        let numbers = abi.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
        (!abi.contains('-')).then(|| numbers.collect())
    };
    let mut names = index.names("linux-image-")?;
    names.retain(|name| abi(name).is_some());
    ensure!(!names.is_empty(), "the mirror lists no kernel of the flavour {flavour}");
    let mut packages = index.resolve(&names, Dependencies::None)?;
    packages.sort_by_key(|package| std::cmp::Reverse(abi(&package.name)));
    Ok(packages)
}

/// Moves the image and the wanted modules out of an unpacked kernel package.
fn keep_kernel(root: &Path, dir: &Path) -> Result<()> {
    let leaves = files::leaves(root)?;
    let named = |test: &dyn Fn(&str) -> bool| {
        let mut files = leaves.iter().filter(|leaf| leaf.file_type().is_file());
        files
            .find(|leaf| test(&leaf.file_name().to_string_lossy()))
            .map(|leaf| leaf.path().to_owned())
    };
    let image = named(&|name| name.starts_with("vmlinu")).context("the package holds no kernel")?;
    fs::rename(image, dir.join("image"))?;

    fs::create_dir(dir.join("modules"))?;
    for (at, module) in MODULES.iter().enumerate() {
        if let Some(path) = named(&|name| name.starts_with(&format!("{module}.ko"))) {
            let name = path.file_name().unwrap_or_default().display();
            fs::rename(&path, dir.join(format!("modules/{at:02}-{name}")))?;
        }
    }
    Ok(())
}
