//! Files of ours in the target folder, which other runs may be using at the same time.

use std::hash::{DefaultHasher, Hash, Hasher};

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
