//! Learns the exact command that cargo would run, by standing in for it.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::process::Process;

/// The hidden first argument that makes xarch a runner which only prints its command.
pub const ROLE: &str = "__record";
/// `RUSTDOC` takes no arguments, so there this variable marks the role.
pub const AS_RUSTDOC: &str = "XARCH_RECORD_RUSTDOC";

const LINE_START: &str = "xarch-command ";

/// A path to this program that has no space in it, at which cargo would split a runner.
pub fn own_path() -> String {
    format!("/proc/{}/exe", std::process::id())
}

pub fn main(command: &[OsString]) -> ExitCode {
    let (Some((program, args)), Ok(cwd)) = (command.split_first(), std::env::current_dir()) else {
        return ExitCode::FAILURE;
    };
    let process = Process {
        program: cwd.join(program),
        args: args.to_vec(),
        cwd,
        env: std::env::vars_os().collect(),
    };
    match serde_json::to_string(&process) {
        Ok(json) => println!("{LINE_START}{json}"),
        Err(_) => return ExitCode::FAILURE,
    }
    ExitCode::SUCCESS
}

pub fn parse(line: &str) -> Option<Process> {
    serde_json::from_str(line.strip_prefix(LINE_START)?).ok()
}
