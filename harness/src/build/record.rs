//! Learns the exact commands that cargo would run, by standing in for its runner and its rustdoc.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use crate::process::Process;

/// The hidden first argument that makes xarch a runner which only prints its command.
pub const ROLE: &str = "__record";
/// `RUSTDOC` takes no arguments, so there this variable marks the role. It names the real rustdoc.
pub const AS_RUSTDOC: &str = "XARCH_RECORD_RUSTDOC";

const LINE_START: &str = "xarch-command ";

/// A path to this program that has no space in it, at which cargo would split a runner.
pub fn own_path() -> String {
    format!("/proc/{}/exe", std::process::id())
}

/// A recorded rustdoc has [`own_path`] for its program.
pub fn main(command: &[OsString]) -> ExitCode {
    let (Some((program, args)), Ok(cwd)) = (command.split_first(), std::env::current_dir()) else {
        return ExitCode::FAILURE;
    };
    let harness = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if !reads_our_output(&harness) {
        // A build script has inherited our variables, and wants the real thing.
        let rustdoc = std::env::var_os(AS_RUSTDOC).filter(|_| harness == *program);
        let error = Command::new(rustdoc.as_ref().unwrap_or(program)).args(args).exec();
        eprintln!("cannot start {}: {error}", program.display());
        return ExitCode::FAILURE;
    }
    let env = std::env::vars_os().collect();
    let process = Process { program: cwd.join(program), args: args.to_vec(), cwd, env };
    match serde_json::to_string(&process) {
        Ok(json) => println!("{LINE_START}{json}"),
        Err(_) => return ExitCode::FAILURE,
    }
    ExitCode::SUCCESS
}

/// `harness` is its [`own_path`].
fn reads_our_output(harness: &Path) -> bool {
    let ours = fs::read_link("/proc/self/fd/1").ok();
    let mut theirs = fs::read_dir(harness.with_file_name("fd")).into_iter().flatten().flatten();
    theirs.any(|descriptor| fs::read_link(descriptor.path()).ok() == ours)
}

pub fn parse(line: &str) -> Option<Process> {
    serde_json::from_str(line.strip_prefix(LINE_START)?).ok()
}
