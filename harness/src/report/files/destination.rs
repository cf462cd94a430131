//! Where a report goes, and how it gets there whole.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use tempfile::NamedTempFile;

pub enum Destination {
    /// Replaced by a rename. Symbolic links are resolved, so that they survive it.
    File(PathBuf),
    /// A pipe, a device or one of our own descriptors, which a rename would destroy.
    Stream(PathBuf),
}

impl Destination {
    /// Creates the folders that lead to `path`.
    pub fn prepare(path: &Utf8Path) -> io::Result<Self> {
        if path.is_dir() || path.as_str().ends_with('/') {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
            .iter()
            .any(|prefix| path.starts_with(prefix));
        if descriptor || (path.exists() && !path.is_file()) {
            return Ok(Destination::Stream(path.into()));
        }
        if path.exists() {
            return path.canonicalize().map(Destination::File);
        }
        let path = std::path::absolute(path)?;
        let (folder, name) =
            (path.parent().zip(path.file_name())).ok_or(io::ErrorKind::InvalidFilename)?;
        fs::create_dir_all(folder)?;
        Ok(Destination::File(folder.canonicalize()?.join(name)))
    }

    /// Fails where [`Self::write`] would, and changes nothing.
    pub fn probe(&self) -> io::Result<()> {
        let Destination::File(path) = self else {
            return Ok(());
        };
        match File::options().append(true).open(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => draft_beside(path).map(drop),
        }
    }

    pub fn write(&self, render: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let fill = |file: &File| {
            let mut out = BufWriter::new(file);
            render(&mut out)?;
            out.flush()
        };
        match self {
            Destination::Stream(path) => fill(&File::options().append(true).open(path)?),
            Destination::File(path) => {
                let draft = draft_beside(path)?;
                fill(draft.as_file())?;
                draft.persist(path)?;
                Ok(())
            }
        }
    }
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let permissions = fs::metadata(path).map_or(Permissions::from_mode(0o666), |m| m.permissions());
    tempfile::Builder::new()
        .prefix(".xarch-")
        .permissions(permissions)
        .tempfile_in(path.parent().unwrap_or(path))
}
