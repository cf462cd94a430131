//! `shell`: a shell in the virtual machine.

use std::ffi::OsString;

use anyhow::anyhow;

use super::program;
use super::setup::PlaceArgs;
use crate::config::Way;
use crate::model::{Code, Failure};
use crate::plan::MachineArgs;
use crate::process::Process;
use crate::report::terminal::Verbosity;

#[derive(Debug, clap::Args)]
#[command(mut_arg("mode", |arg| arg.hide(true)))]
pub struct ShellArgs {
    /// Run this, in place of reading commands
    #[arg(long, short, value_name = "COMMAND")]
    command: Option<OsString>,
    #[command(flatten)]
    place: PlaceArgs,
    #[command(flatten)]
    machines: MachineArgs,
}

pub fn shell(args: &ShellArgs) -> anyhow::Result<Code> {
    if args.machines.mode.iter().any(|way| *way != Way::System) {
        return Err(
            Failure::usage(anyhow!("only system mode has a shell: leave out --mode")).into()
        );
    }
    let session = args.place.open(Verbosity::Usual)?;
    let choice = MachineArgs { mode: vec![Way::System], ..args.machines.clone() };
    let machine = session.resolve_one(&choice)?;
    let mut env = session.site().env.clone();
    env.insert("SHELL".into(), "/bin/sh".into());
    env.insert("PS1".into(), format!("{}:\\w\\$ ", machine.id()).into());
    let process = Process {
        program: "/bin/sh".into(),
        args: args.command.iter().flat_map(|command| ["-c".into(), command.clone()]).collect(),
        cwd: session.site().root.clone().into(),
        env,
    };
    program::attach(&session, &machine, &process)
}
