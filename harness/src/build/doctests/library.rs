//! A library whose doctests are to run, and what cargo's command for them says.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use camino::Utf8PathBuf;
use xarch_images::Toolchain;

use super::inputs::Contents;
use crate::build::digest;
use crate::model::BinaryId;
use crate::process::{Environment, Process};

/// Variables that change what the compiler accepts, or which linker and libraries it finds.
const TOOLS_VARIABLES: [&str; 4] = ["RUSTC_BOOTSTRAP", "PATH", "LIBRARY_PATH", "LD_RUN_PATH"];

/// What cargo asked rustdoc to test.
#[derive(Clone)]
pub struct Library {
    pub id: BinaryId,
    pub needs_host: bool,
    pub(in crate::build) triple: String,
    pub(in crate::build) edition: String,
    pub(in crate::build) rustdoc: Process,
    pub(in crate::build) rustc: PathBuf,
    pub(in crate::build) toolchain: Toolchain,
    pub(in crate::build) run_env: Environment,
    pub(in crate::build) folder: Utf8PathBuf,
}

/// The values of the option `name`, in any of its spellings.
pub(super) fn values_of<'a>(process: &'a Process, name: &'a str) -> impl Iterator<Item = &'a str> {
    let mut arguments = process.args.iter().filter_map(|argument| argument.to_str());
    std::iter::from_fn(move || {
        loop {
            match arguments.next()?.strip_prefix(name) {
                Some("") => return arguments.next(),
                Some(value) if !name.starts_with("--") => return Some(value),
                Some(rest) if rest.starts_with('=') => return Some(&rest[1..]),
                _ => {}
            }
        }
    })
}

/// `process` less these long options and their values.
pub(super) fn without(process: &Process, options: &[&str]) -> Process {
    let mut given = process.args.iter();
    let mut args = Vec::new();
    while let Some(argument) = given.next() {
        let text = argument.to_str().unwrap_or_default();
        if options.contains(&text) {
            given.next();
        } else if !text.split_once('=').is_some_and(|(name, _)| options.contains(&name)) {
            args.push(argument.clone());
        }
    }
    Process { args, ..process.clone() }
}

/// The folders of the `-L` options, in the order of cargo's library path: those that build scripts
/// named come before those of the crates.
pub(in crate::build) fn search_folders(rustdoc: &Process) -> impl Iterator<Item = PathBuf> {
    let (crates, native): (Vec<_>, Vec<_>) =
        values_of(rustdoc, "-L").partition(|option| is_for_crates(option));
    native.into_iter().chain(crates).map(folder_of)
}

fn is_for_crates(search_option: &str) -> bool {
    search_option.starts_with("dependency=")
}

fn folder_of(search_option: &str) -> PathBuf {
    match search_option.split_once('=') {
        Some((kind, folder)) if !kind.contains('/') => folder.into(),
        _ => search_option.into(),
    }
}

impl Library {
    /// cargo's command, which runs every doctest, with plain messages and without a runner.
    pub fn rustdoc_for_people(&self) -> Process {
        without(
            &self.rustdoc,
            &["--error-format", "--json", "--test-runtool", "--test-runtool-arg"],
        )
    }

    /// The files of each crate that a doctest can name.
    pub(super) fn externs(&self) -> BTreeMap<String, Vec<PathBuf>> {
        let mut externs = BTreeMap::<_, Vec<_>>::new();
        for option in values_of(&self.rustdoc, "--extern") {
            let (name, file) = option.split_once('=').unzip();
            // Modifiers may come first, as in `priv:NAME`.
            let name = name.unwrap_or(option).rsplit(':').next().unwrap_or_default();
            let files = externs.entry(name.to_owned()).or_default();
            files.extend(file.map(|file| self.rustdoc.cwd.join(file)));
        }
        externs
    }

    /// A digest of what shapes every doctest's program. The files that the linker reads are not
    /// known until it has run.
    pub(super) fn digest(&self, contents: &Contents) -> anyhow::Result<u64> {
        let rustdoc = &self.rustdoc;
        let linkers = values_of(rustdoc, "-C").filter_map(|option| option.strip_prefix("linker="));
        let files = self.externs().into_values().flatten().chain(linkers.map(PathBuf::from));
        let hashes: Vec<_> = files.map(|file| contents.hash(&rustdoc.cwd.join(file))).collect();
        // A new file in one of these may hide a library that the linker found further on.
        let native = values_of(rustdoc, "-L").filter(|option| !is_for_crates(option));
        let names_in = |option| -> BTreeSet<_> {
            let entries = fs::read_dir(rustdoc.cwd.join(folder_of(option))).into_iter().flatten();
            entries.flatten().map(|entry| entry.file_name()).collect()
        };
        let natives: Vec<_> = native.map(names_in).collect();
        let variables = TOOLS_VARIABLES.map(|name| rustdoc.env.get(OsStr::new(name)));
        // Another xarch may have other lists, or write other programs.
        let harness = fs::metadata("/proc/self/exe")?;
        let tools = (&self.rustc, &self.toolchain.commit, harness.len(), harness.modified()?);
        Ok(digest(&(hashes, natives, variables, tools)))
    }
}
