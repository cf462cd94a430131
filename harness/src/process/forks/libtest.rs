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

use camino::Utf8PathBuf;
use object::{Object, ObjectSymbol, ReadCache};
use xarch_images::{LIBTEST_ENTRIES, libtest_symbol};

use super::SERVER;
use crate::process::{Process, REQUESTS_FD, RESULTS_FD};

/// Tells the library which symbol is libtest's entry.
const ENTRY_VARIABLE: &str = "XARCH_LIBTEST_ENTRY";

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
        let file = ReadCache::new(File::open(&process.program).ok()?);
        // Our linker exports it, unless the program is static or was optimised as a whole.
        let (entry, name) = object::File::parse(&file).ok()?.dynamic_symbols().find_map(|it| {
            let symbol = it.name().ok()?;
            let is_named = |name: &&str| symbol.contains(&libtest_symbol(name));
            Some((symbol, LIBTEST_ENTRIES.into_iter().find(is_named)?))
        })?;
        let source = format!(
            "#![feature(test)]\nextern crate test;\nuse test::{name} as libtest_entry;\n\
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

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// A stand-in for the libtest whose entry has another name, and returns an exit code.
    const RENAMED: &str = "#![feature(test)] extern crate test as real;
        pub use real::{ShouldPanic, StaticTestFn, StaticTestName, TestDesc, TestDescAndFn, TestType};
        #[inline(never)]
        pub fn test_main_env_args(_: &[&TestDescAndFn]) -> std::process::ExitCode { 0.into() }";

    #[test]
    fn a_renamed_entry_is_found_and_the_library_compiles_against_it() {
        let dir = tempfile::tempdir().unwrap();
        let rustc = |name: &str, source: &str, arguments: &str| {
            std::fs::write(dir.path().join(name), source).unwrap();
            let mut rustc = Command::new("rustc");
            rustc.current_dir(&dir).env("RUSTC_BOOTSTRAP", "1").args([name, "--edition=2024"]);
            xarch_images::output_lines(rustc.args(arguments.split(' '))).unwrap();
        };
        rustc("test.rs", RENAMED, "--crate-type=rlib");
        let linked = "--extern=test=libtest.rlib";
        let export = libtest_symbol("test_main_env_args");
        rustc(
            "program.rs",
            "fn main() -> std::process::ExitCode { test::test_main_env_args(&[]) }",
            &format!("{linked} -Clink-arg=-Wl,--export-dynamic-symbol=*{export}*"),
        );
        let (program, cwd) = (dir.path().join("program"), dir.path().into());
        let process = Process { program, args: Vec::new(), cwd, env: Default::default() };
        let preload = Preload::prepare(&process, |source| {
            rustc("library.rs", source, &format!("{linked} --crate-type=lib --emit=metadata"));
            Ok(Utf8PathBuf::new())
        });
        assert!(preload.unwrap().entry.contains(&export));
    }
}
