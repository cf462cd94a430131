//! Reading a Java file.

use anyhow::{Context, Result, anyhow, bail};
use guest_checker::MAX_SOURCE_BYTES;
use guest_program::Program;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Reads and checks a file. An error starts with the file's name, and its line and column if any.
pub fn load(path: &Path) -> Result<Program> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    guest_checker::check_named(&read_source(path)?, &stem)
        .map_err(|error| anyhow!("{}:{error}", path.display()))
}

pub fn read_source(path: &Path) -> Result<String> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("{name}: error: cannot read the file"))?;
    if bytes.len() > MAX_SOURCE_BYTES {
        bail!("{name}: error: the file is larger than {} MiB", MAX_SOURCE_BYTES >> 20);
    }
    String::from_utf8(bytes).with_context(|| format!("{name}: error: save the file as UTF-8"))
}
