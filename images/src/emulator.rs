//! The user-mode emulator.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::apt::{self, Dependencies, Release};
use crate::provisioner::Part;
use crate::{Arch, Catalog, Facts, Provisioner, both, files, supervise};

#[derive(Clone, Debug)]
pub struct UserEmulator {
    pub qemu: PathBuf,
    /// QEMU's own number, such as `10.0.13`.
    pub version: String,
    /// The value for `-L`. The loader finds the sysroot's libraries there with no variable set.
    pub prefix: PathBuf,
    /// Where those libraries are on the host.
    pub library_dirs: Vec<PathBuf>,
}

/// QEMU prints this on the standard error of a program that dies by signal, and no option stops it.
const SIGNAL_CHATTER: &str = "qemu: uncaught target signal";

impl Provisioner {
    pub fn user_emulator(&self, arch: &Arch) -> Result<UserEmulator> {
        self.with_sysroot(arch, || match self.own(arch, |own| &own.qemu)? {
            Some(qemu) => Ok((qemu.clone(), self.own_qemu_version(&qemu)?)),
            None => {
                self.debian_qemu(&arch.qemu, Release::Debian13, self.settings.pins.qemu.as_deref())
            }
        })
    }

    /// Debian 12's QEMU, as a second opinion on the usual one.
    pub fn older_user_emulator(&self, arch: &Arch) -> Result<UserEmulator> {
        self.with_sysroot(arch, || self.debian_qemu(&arch.qemu, Release::Debian12, None))
    }

    /// qemu-user for the host's own programs, which shows what emulation alone does to a test.
    pub fn host_user_emulator(&self) -> Result<PathBuf> {
        let pin = self.settings.pins.qemu.as_deref();
        Ok(self.debian_qemu(std::env::consts::ARCH, Release::Debian13, pin)?.0)
    }

    fn with_sysroot(
        &self,
        arch: &Arch,
        qemu: impl FnOnce() -> Result<(PathBuf, String)> + Send,
    ) -> Result<UserEmulator> {
        let ((qemu, version), sysroot) = both(qemu, || self.sysroot(arch))?;
        Ok(UserEmulator {
            qemu,
            version,
            prefix: sysroot.prefix,
            library_dirs: sysroot.library_dirs,
        })
    }

    fn debian_qemu(
        &self,
        emulated: &str,
        release: Release,
        pin: Option<&str>,
    ) -> Result<(PathBuf, String)> {
        let (package, suffix) = match release {
            Release::Debian13 => ("qemu-user", ""),
            Release::Debian12 => ("qemu-user-static", "-static"),
        };
        // One large package holds every emulator, so one download serves all the built-in ones.
        static BUILTIN: std::sync::LazyLock<Catalog> = std::sync::LazyLock::new(Catalog::builtin);
        let mut wanted: Vec<_> = BUILTIN.all().iter().map(|it| it.qemu.as_str()).collect();
        wanted.push(std::env::consts::ARCH);
        if !wanted.contains(&emulated) {
            wanted = vec![emulated];
        }
        wanted.sort_unstable();
        wanted.dedup();
        let title = format!("{}'s qemu-user", release.title());
        let key = format!("{wanted:?} {SIGNAL_CHATTER}");
        let part = Part { name: package, release, key, title, pin };
        let entry = self.part(part, |dir, step| {
            let scratch = apt::scratch(dir);
            let index = self.host_index(release)?;
            let packages =
                self.fetch(&index, &[package.to_owned()], Dependencies::None, pin, &scratch, step)?;
            let members: Vec<_> =
                wanted.iter().map(|name| format!("./usr/bin/qemu-{name}{suffix}")).collect();
            packages[0].unpack(&scratch, &scratch, &members)?;
            for (name, member) in wanted.iter().zip(&members) {
                let program = dir.join(format!("qemu-{name}"));
                fs::rename(scratch.join(member), &program)?;
                files::blank_string(&program, SIGNAL_CHATTER)?;
            }
            Ok(apt::facts(&packages))
        })?;
        Ok((entry.dir.join(format!("qemu-{emulated}")), upstream(entry.version())))
    }

    /// The version of the user's own QEMU, which is asked only when the file changes.
    pub(crate) fn own_qemu_version(&self, qemu: &Path) -> Result<String> {
        let entry = self.derive("own-qemu", &files::stamp(qemu)?, "your own QEMU", |_| {
            let said = supervise::lines(Command::new(qemu).arg("--version"))?.join(" ");
            let version = said.split_whitespace().skip_while(|word| *word != "version").nth(1);
            let version =
                version.with_context(|| format!("{} does not seem to be QEMU", qemu.display()))?;
            Ok(Facts::from([("version".to_owned(), version.to_owned())]))
        })?;
        Ok(entry.version().to_owned())
    }
}

/// A Debian version without the packager's additions.
pub(crate) fn upstream(version: &str) -> String {
    version.split(['+', '-', '~']).next().unwrap_or(version).to_owned()
}
