//! Small file operations that several parts share.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// `text` as one word of a shell command.
pub(crate) fn quote(text: impl AsRef<OsStr>) -> Result<String> {
    Ok(shlex::try_quote(utf8(text.as_ref())?)?.into_owned())
}

pub(crate) fn utf8(text: &(impl AsRef<OsStr> + ?Sized)) -> Result<&str> {
    let text = text.as_ref();
    text.to_str()
        .with_context(|| format!("{} is not valid UTF-8, which cargo requires", text.display()))
}

pub(crate) fn write_script(path: &Path, body: &str) -> Result<()> {
    write_if_changed(path, format!("#!/bin/sh\n{body}\n").as_bytes(), 0o755)
}

/// Replaces the file in one step, so that a concurrent reader sees the old or the new.
pub fn write_if_changed(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    replace(path, |new| {
        let mut file = File::options().write(true).create_new(true).mode(mode).open(new)?;
        file.write_all(content)
    })
}

pub(crate) fn link(target: &Path, path: &Path) -> Result<()> {
    if fs::read_link(path).is_ok_and(|old| old == target) {
        return Ok(());
    }
    replace(path, |new| symlink(target, new))
}

fn replace(path: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    let new = path.with_added_extension(format!("{}-{serial}", std::process::id()));
    let written = fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| create(&new))
        .and_then(|()| fs::rename(&new, path));
    if written.is_err() {
        let _ = fs::remove_file(&new);
    }
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Removes a file or a folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

/// Everything under `dir` that is not a folder, in a fixed order.
pub(crate) fn leaves(dir: &Path) -> Result<Vec<walkdir::DirEntry>> {
    let all: Result<Vec<_>, _> = WalkDir::new(dir).sort_by_file_name().into_iter().collect();
    Ok(all?.into_iter().filter(|entry| !entry.file_type().is_dir()).collect())
}

/// The entries of `dir`, sorted; none if it does not exist.
pub(crate) fn children(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Moves all that is under `from` to the same place under `to`.
pub(crate) fn merge(from: &Path, to: &Path) -> Result<()> {
    if !from.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(());
    }
    for leaf in leaves(from)? {
        let destination = to.join(leaf.path().strip_prefix(from)?);
        fs::create_dir_all(destination.parent().unwrap_or(to))?;
        fs::rename(leaf.path(), destination)?;
    }
    remove(from)
}

/// The way from the folder of `path` up to `root`, which contains it.
pub(crate) fn way_up(path: &Path, root: &Path) -> Result<PathBuf> {
    Ok(path.strip_prefix(root)?.iter().skip(1).map(|_| "..").collect())
}

pub(crate) fn starts_with(path: &Path, magic: &[u8]) -> bool {
    let mut head = vec![0; magic.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok() && head == magic
}

/// Turns each C string in a program that starts with `text` into an empty one.
pub(crate) fn blank_string(program: &Path, text: &str) -> Result<()> {
    overwrite_starts(program, text, "\0")
}

/// Writes `start` over the start of each `text` in a program.
pub(crate) fn overwrite_starts(program: &Path, text: &str, start: &str) -> Result<()> {
    let mut bytes = fs::read(program)?;
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, text).collect();
    for place in places {
        bytes[place..][..start.len()].copy_from_slice(start.as_bytes());
    }
    Ok(fs::write(program, bytes)?)
}

/// Names the present content of one of the user's files, without reading it. An unpacked archive
/// can set the time of modification, but not that of the last change.
pub(crate) fn stamp(path: &Path) -> Result<String> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    let changed = (metadata.ctime(), metadata.ctime_nsec());
    Ok(format!("{path:?} {} {:?} {changed:?}", metadata.len(), metadata.modified()?))
}
