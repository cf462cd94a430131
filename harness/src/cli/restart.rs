//! Starts xarch anew where a command must not see the variables that it was given.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Context;

use super::env::Exports;
use crate::model::Failure;
use crate::process::Environment;

/// Returns only if there is no need, or with an error. `arguments` are those after the program.
pub fn if_needed(arguments: &[OsString]) -> anyhow::Result<()> {
    let given: Environment = std::env::vars_os().collect();
    let mut env = given.clone();
    Exports::in_force(&given).undo(&mut env);
    let toolchain = arguments.first().and_then(|word| word.to_str()?.strip_prefix('+'));
    if let Some(toolchain) = toolchain {
        // That is the cargo which started us, of the toolchain that is not wanted.
        env.remove(std::ffi::OsStr::new("CARGO"));
        env.insert("RUSTUP_TOOLCHAIN_SOURCE".into(), "cli".into());
        let mut rustup = Command::new("rustup");
        rustup.args(["run", toolchain]).arg(std::env::current_exe()?).args(&arguments[1..]);
        let error = rustup.env_clear().envs(env).exec();
        return Err(Failure::usage(format!("`+{toolchain}` needs rustup on PATH: {error}")).into());
    }
    if env != given {
        let error =
            Command::new(std::env::current_exe()?).args(arguments).env_clear().envs(env).exec();
        return Err(error).context("xarch cannot start itself");
    }
    Ok(())
}
