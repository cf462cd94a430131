//! `shell`: a shell in the virtual machine.

use std::ffi::OsString;

use anyhow::anyhow;

use super::setup::PlaceArgs;
use super::{View, program};
use crate::model::{Code, Failure};
use crate::plan::{MachineArgs, Way};
use crate::process::Process;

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
    if args.machines.mode.contains(&Way::User) {
        return Err(
            Failure::usage(anyhow!("only system mode has a shell: leave out --mode")).into()
        );
    }
    let view = View::new(false);
    let session = args.place.open(&view)?;
    let choice = MachineArgs { mode: vec![Way::System], ..args.machines.clone() };
    let machine = choice.resolve_one(&session.config, &session.catalog).map_err(Failure::usage)?;
    let mut env = session.env.clone();
    env.insert("SHELL".into(), "/bin/sh".into());
    env.insert("PS1".into(), format!("{}:\\w\\$ ", machine.id()).into());
    let process = Process {
        program: "/bin/sh".into(),
        args: args.command.iter().flat_map(|command| ["-c".into(), command.clone()]).collect(),
        cwd: session.root.clone().into(),
        env,
    };
    program::attach(&session, &machine, &process, &view)
}
