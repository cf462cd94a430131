//! Files of ours in the target folder, which other runs may be using at the same time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use camino::Utf8Path;

/// Creates `folder`. Other threads and runs that ask for it wait until the result is dropped.
pub fn lock_folder(folder: &Utf8Path) -> anyhow::Result<std::fs::File> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {folder}"))?;
    let lock = std::fs::File::open(folder)?;
    lock.lock()?;
    Ok(lock)
}

/// Names a build product after its inputs.
pub fn digest(inputs: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    hasher.finish()
}

/// Another run sees the old file or the new one, never a part.
pub fn write_whole(path: &Path, content: &[u8], mode: u32) -> anyhow::Result<()> {
    let write = || {
        let folder = path.parent().context("no folder")?;
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(mode))
            .tempfile_in(folder)?;
        file.write_all(content)?;
        anyhow::Ok(file.into_temp_path().persist(path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
