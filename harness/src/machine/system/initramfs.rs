//! The guest's own files, which live in its memory and so in the snapshot.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use cpio::newc::{Builder, ModeFileType};
use walkdir::WalkDir;
use xarch_images::{Arch, Kernel, Sysroot};

use super::wire::{BUSYBOX_LAYER, GNU_LAYER, MODULES_DIR, OWN_LAYER};

/// The sysroot leaves these out, since on some hosts they are folders with programs of their own.
const PROGRAM_DIRS: [&str; 2] = ["bin", "sbin"];

pub struct Contents<'a> {
    pub arch: &'a Arch,
    pub agent: &'a Path,
    pub busybox: &'a Path,
    pub kernel: &'a Kernel,
    pub sysroot: &'a Sysroot,
    pub layout: Layout<'a>,
}

pub enum Layout<'a> {
    /// The archive is the machine's root.
    Root,
    /// The agent lays the archive's layers over the host's root.
    Layers { gnu_programs: Option<&'a Path> },
}

impl Contents<'_> {
    pub fn write(&self, to: &fs::File) -> anyhow::Result<()> {
        let mut archive =
            Archive { out: BufWriter::new(to), written: BTreeSet::new(), within: PathBuf::new() };
        archive.copy(self.agent, "init".as_ref())?;
        archive.enter(MODULES_DIR)?;
        for module in &self.kernel.modules {
            archive.copy(module, module.file_name().unwrap_or_default().as_ref())?;
        }
        let (busybox, own) = match self.layout {
            Layout::Root => {
                archive.enter("/")?;
                for dir in ["etc", "home", "root", "var"] {
                    archive.folder(dir.as_ref())?;
                }
                ("/", "/")
            }
            Layout::Layers { gnu_programs } => {
                archive.enter(GNU_LAYER)?;
                for program in gnu_programs.map(fs::read_dir).transpose()?.into_iter().flatten() {
                    let program = program?;
                    if !program.file_name().as_bytes().starts_with(b".") {
                        archive.copy(
                            &program.path(),
                            &Path::new("usr/bin").join(program.file_name()),
                        )?;
                    }
                }
                (BUSYBOX_LAYER, OWN_LAYER)
            }
        };
        archive.enter(busybox)?;
        archive.link_into_usr(PROGRAM_DIRS)?;
        archive.copy(self.busybox, "usr/bin/busybox".as_ref())?;
        archive.enter(own)?;
        archive.link_into_usr(["lib", "lib64"])?;
        match self.sysroot.is_own {
            true => self.add_libraries(&mut archive)?,
            false => self.add_all_that_runs(&mut archive)?,
        }
        Ok(cpio::newc::trailer(archive.out)?.flush()?)
    }

    fn add_all_that_runs(&self, archive: &mut Archive<impl Write>) -> anyhow::Result<()> {
        let root = &self.sysroot.root;
        let is_for_building = |path: &Path| {
            path.ends_with("usr/include")
                || path.ends_with("usr/lib/gcc")
                || path.extension().is_some_and(|it| it == "a" || it == "o")
        };
        for entry in WalkDir::new(root)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|it| !is_for_building(it.path()))
        {
            let entry = entry?;
            let name = entry.path().strip_prefix(root)?;
            match entry.file_type() {
                _ if PROGRAM_DIRS.iter().any(|dir| name == Path::new(dir)) => {}
                kind if kind.is_dir() => archive.folder(name)?,
                kind if kind.is_symlink() => {
                    let target = fs::read_link(entry.path())?;
                    archive.add(
                        name,
                        ModeFileType::Symlink,
                        0o777,
                        target.as_os_str().as_bytes(),
                    )?;
                }
                _ => archive.copy(entry.path(), name)?,
            }
        }
        Ok(())
    }

    /// The user's own sysroot may be a whole distribution.
    fn add_libraries(&self, archive: &mut Archive<impl Write>) -> anyhow::Result<()> {
        let loader = self.arch.loader.strip_prefix("/")?;
        archive.copy(&self.sysroot.root.join(loader), &Path::new("usr").join(loader))?;
        for dir in &self.sysroot.library_dirs {
            // The loader searches the folders of the layout that it was built for.
            let inside = dir.strip_prefix(&self.sysroot.root)?;
            let inside = Path::new("usr").join(inside.strip_prefix("usr").unwrap_or(inside));
            for entry in fs::read_dir(dir)? {
                let entry = entry?;
                if entry.file_name().to_string_lossy().contains(".so.") && entry.path().is_file() {
                    archive.copy(&entry.path(), &inside.join(entry.file_name()))?;
                }
            }
        }
        Ok(())
    }
}

/// Keeps the first of two entries with one name.
struct Archive<W> {
    out: W,
    written: BTreeSet<PathBuf>,
    /// The folder that names start from.
    within: PathBuf,
}

impl<W: Write> Archive<W> {
    fn enter(&mut self, dir: &str) -> io::Result<()> {
        self.within = dir.trim_start_matches('/').into();
        self.add_at(&self.within.clone(), ModeFileType::Directory, 0o755, &[])
    }

    fn link_into_usr(&mut self, dirs: [&str; 2]) -> io::Result<()> {
        for dir in dirs {
            let target = format!("usr/{dir}");
            self.folder(target.as_ref())?;
            self.add(dir.as_ref(), ModeFileType::Symlink, 0o777, target.as_bytes())?;
        }
        Ok(())
    }

    fn folder(&mut self, name: &Path) -> io::Result<()> {
        self.add(name, ModeFileType::Directory, 0o755, &[])
    }

    fn copy(&mut self, from: &Path, name: &Path) -> anyhow::Result<()> {
        let content = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
        // The host's umask must not keep the guest's user out.
        let mode =
            if fs::metadata(from)?.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
        Ok(self.add(name, ModeFileType::Regular, mode, &content)?)
    }

    fn add(
        &mut self,
        name: &Path,
        kind: ModeFileType,
        mode: u32,
        content: &[u8],
    ) -> io::Result<()> {
        self.add_at(&self.within.join(name), kind, mode, content)
    }

    fn add_at(
        &mut self,
        name: &Path,
        kind: ModeFileType,
        mode: u32,
        content: &[u8],
    ) -> io::Result<()> {
        let Some(parent) = name.parent().filter(|_| self.written.insert(name.to_owned())) else {
            return Ok(());
        };
        self.add_at(parent, ModeFileType::Directory, 0o755, &[])?;
        let length = u32::try_from(content.len()).map_err(io::Error::other)?;
        let header = Builder::new(&name.to_string_lossy()).mode(mode).set_mode_file_type(kind);
        let mut entry = header.write(&mut self.out, length);
        entry.write_all(content)?;
        entry.finish().map(drop)
    }
}
