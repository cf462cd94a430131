//! Debian 13's programs for the host, which run on any distribution because they bring their own C
//! library and loader.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::apt::{self, Dependencies, Release};
use crate::provisioner::Part;
use crate::sysroot::{GCC, relocate_linker_script};
use crate::{Arch, Entry, Provisioner, files};

/// Raised when the way of making a bundle changes.
const RECIPE: u32 = 1;

/// A program that runs on the host.
#[derive(Clone, Debug)]
pub struct HostProgram {
    pub path: PathBuf,
    args: Vec<OsString>,
    env: Vec<(&'static str, PathBuf)>,
}

impl HostProgram {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, args: Vec::new(), env: Vec::new() }
    }

    pub(crate) fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    pub(crate) fn env(mut self, name: &'static str, value: PathBuf) -> Self {
        self.env.push((name, value));
        self
    }

    /// A command that is ready for the caller's own arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.args).envs(self.env.iter().cloned());
        command
    }
}

impl Provisioner {
    /// A gdb for every architecture: the host's `gdb-multiarch`, or else Debian's.
    pub fn gdb(&self) -> Result<HostProgram> {
        if let Ok(path) = which::which("gdb-multiarch") {
            return Ok(HostProgram::new(path));
        }
        let root = self.bundle("gdb-multiarch", "gdb", None, |_| Ok(()))?.dir;
        Ok(HostProgram::new(root.join("usr/bin/gdb-multiarch"))
            .arg("--data-directory")
            .arg(root.join("usr/share/gdb"))
            .env("PYTHONHOME", root.join("usr"))
            .env("PYTHONPYCACHEPREFIX", root.join("pycache"))
            .env("GCONV_PATH", host_libraries(&root)?.join("gconv")))
    }

    pub fn objdump(&self, arch: &Arch) -> Result<HostProgram> {
        self.binutil(arch, "objdump")
    }

    /// One of GNU binutils for `arch`, such as `ar`.
    pub fn binutil(&self, arch: &Arch, name: &str) -> Result<HostProgram> {
        let package = format!("binutils-{}", arch.gnu_triple.replace('_', "-"));
        let entry =
            self.bundle(&package, &format!("binutils for {}", arch.name), None, |_| Ok(()))?;
        Ok(HostProgram::new(entry.dir.join(format!("usr/bin/{}-{name}", arch.gnu_triple))))
    }

    /// GCC's `gcc`, `g++` or `cpp` for `arch`, which sees the sysroot and nothing of the host.
    pub fn c_compiler(&self, arch: &Arch, driver: &str) -> Result<HostProgram> {
        let gnu = &arch.gnu_triple;
        let package = format!("g++-{GCC}-{}", gnu.replace('_', "-"));
        let entry =
            self.bundle(&package, &format!("the C compiler for {}", arch.name), None, |root| {
                let libraries = files::children(&root.join("usr").join(gnu).join("lib"));
                libraries.iter().try_for_each(|path| relocate_linker_script(path, arch))
            })?;
        let mut sysroot = OsString::from("--sysroot=");
        sysroot.push(self.sysroot(arch)?.root);
        Ok(HostProgram::new(entry.dir.join(format!("usr/bin/{gnu}-{driver}-{GCC}"))).arg(sysroot))
    }

    /// The host's own `program`, or else the one in Debian's `package`.
    pub(crate) fn host_or_debian(
        &self,
        program: &str,
        package: &str,
        there: &str,
    ) -> Result<HostProgram> {
        Ok(HostProgram::new(match which::which(program) {
            Ok(path) => path,
            Err(_) => {
                self.bundle(package, program, None, |_| Ok(()))?.dir.join("usr/bin").join(there)
            }
        }))
    }

    /// A host package with all that it depends on, adjusted by `finish`.
    pub(crate) fn bundle(
        &self,
        package: &str,
        title: &str,
        pin: Option<&str>,
        finish: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Entry> {
        let release = Release::Debian13;
        let part =
            Part { name: package, release, key: RECIPE.to_string(), title: title.to_owned(), pin };
        self.part(part, |root, step| {
            let scratch = apt::scratch(root);
            let index = self.host_index(release)?;
            let packages =
                self.fetch(&index, &[package.to_owned()], Dependencies::All, pin, &scratch, step)?;
            apt::unpack_all(&packages, &scratch, root)?;
            finish(root)?;
            wrap_programs(root)?;
            Ok(apt::facts(&packages))
        })
    }
}

pub(crate) fn host_libraries(root: &Path) -> Result<PathBuf> {
    Ok(root.join("usr/lib").join(apt::host().context("unsupported host")?.gnu_triple))
}

/// Puts a script in each program's place that starts it through the bundle's loader, so that the
/// programs can also start each other, as GCC's do.
fn wrap_programs(root: &Path) -> Result<()> {
    let host = apt::host().context("unsupported host")?;
    for dir in
        ["usr/bin", "usr/libexec"].map(|dir| root.join(dir)).iter().filter(|dir| dir.exists())
    {
        for leaf in files::leaves(dir)? {
            let (path, metadata) = (leaf.path(), leaf.metadata()?);
            let is_program = metadata.is_file()
                && metadata.permissions().mode() & 0o100 != 0
                && !files::utf8(leaf.file_name())?.contains(".so")
                && files::starts_with(path, b"\x7fELF");
            if !is_program {
                continue;
            }
            fs::rename(path, path.with_added_extension("elf"))?;
            let libraries = files::way_up(path, root)?.join("usr/lib").join(host.gnu_triple);
            let (libraries, loader) = (files::utf8(&libraries)?, host.loader);
            // `$ORIGIN` keeps the cache's own path, which may hold a colon, out of a list of paths.
            let script = format!(
                "self=$(readlink -f \"$0\")\n\
                 exec \"${{self%/*}}/{libraries}/{loader}\" --library-path '$ORIGIN/{libraries}' \
                 --argv0 \"$self\" \"$self.elf\" \"$@\""
            );
            files::write_script(path, &script)?;
        }
    }
    Ok(())
}
