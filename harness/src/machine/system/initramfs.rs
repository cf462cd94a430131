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

use super::wire::MODULES_DIR;

pub struct Contents<'a> {
    pub arch: &'a Arch,
    pub agent: &'a Path,
    pub busybox: &'a Path,
    pub kernel: &'a Kernel,
    pub sysroot: &'a Sysroot,
}

impl Contents<'_> {
    pub fn write(&self, to: &fs::File) -> anyhow::Result<()> {
        let mut archive = Archive { out: BufWriter::new(to), written: BTreeSet::new() };
        for dir in ["bin", "sbin", "lib", "lib64"] {
            archive.folder(&Path::new("usr").join(dir))?;
            archive.add(
                dir.as_ref(),
                ModeFileType::Symlink,
                0o777,
                format!("usr/{dir}").as_bytes(),
            )?;
        }
        for dir in ["etc", "home", "root", "var", &MODULES_DIR[1..]] {
            archive.folder(dir.as_ref())?;
        }
        archive.copy(self.agent, "init".as_ref())?;
        for module in &self.kernel.modules {
            archive.copy(
                module,
                &Path::new(&MODULES_DIR[1..]).join(module.file_name().unwrap_or_default()),
            )?;
        }
        archive.copy(self.busybox, "usr/bin/busybox".as_ref())?;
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
}

impl<W: Write> Archive<W> {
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
        let Some(parent) = name.parent().filter(|_| self.written.insert(name.to_owned())) else {
            return Ok(());
        };
        self.folder(parent)?;
        let length = u32::try_from(content.len()).map_err(io::Error::other)?;
        let header = Builder::new(&name.to_string_lossy()).mode(mode).set_mode_file_type(kind);
        let mut entry = header.write(&mut self.out, length);
        entry.write_all(content)?;
        entry.finish().map(drop)
    }
}
