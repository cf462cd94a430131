//! What makes a libtest binary a fork server.

// Compiled for the foreign side, and named here only to be linted.
#[cfg(clippy)]
#[expect(dead_code)]
#[path = "preload.rs"]
mod preload;
#[cfg(clippy)]
#[path = "server.rs"]
mod server;
#[cfg(clippy)]
#[expect(non_upper_case_globals)]
const rehearse: unsafe fn(*mut std::ffi::c_void, &'static str) = |_, _| {};

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;

use camino::Utf8PathBuf;

use super::SERVER;
use crate::process::{Process, REQUESTS_FD, RESULTS_FD};

/// Tells the library which symbol is libtest's entry.
const ENTRY_VARIABLE: &str = "XARCH_LIBTEST_ENTRY";
/// A program's dynamic symbols lie this near its start.
const HEAD: u64 = 1 << 20;

pub struct Preload {
    library: Utf8PathBuf,
    entry: String,
}

impl Preload {
    /// Nothing if the program cannot be a server. `compile` makes a library from its source.
    pub fn prepare(
        process: &Process,
        compile: impl FnOnce(&str) -> anyhow::Result<Utf8PathBuf>,
    ) -> Option<Preload> {
        if process.env.contains_key(OsStr::new("LD_PRELOAD")) {
            return None;
        }
        let mut head = Vec::new();
        File::open(&process.program).ok()?.take(HEAD).read_to_end(&mut head).ok()?;
        // Our linker exports it, unless the program is static or was optimised as a whole.
        let is_entry =
            |text: &&str| text.starts_with('_') && text.contains("4test16test_main_static");
        let entry = head
            .split(|byte| *byte == 0)
            .filter_map(|it| str::from_utf8(it).ok())
            .find(is_entry)?;
        let source = format!(
            "#![feature(test)]\nextern crate test;\n\
             const ENTRY_VARIABLE: &str = {ENTRY_VARIABLE:?};\n\
             const REQUESTS_FD: i32 = {REQUESTS_FD};\nconst RESULTS_FD: i32 = {RESULTS_FD};\n\
             {}mod server {{\n{SERVER}}}\nmod preload {{\n{}}}\n",
            include_str!("rehearsal.rs"),
            include_str!("preload.rs")
        );
        Some(Preload { library: compile(&source).ok()?, entry: entry.to_owned() })
    }

    pub fn apply(&self, process: &Process) -> Process {
        let mut process = process.clone().with_preload(&self.library);
        process.env.insert(ENTRY_VARIABLE.into(), self.entry.clone().into());
        process
    }
}
