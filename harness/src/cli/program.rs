//! `run` and `exec`. Input, output and exit code are the program's own.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use xarch_images::Arch;

use super::env::Exports;
use super::session::{Session, SetupArgs};
use crate::build::{Builder, Console};
use crate::model::{Code, Failure, Mode, printable};
use crate::plan::{Build, CargoArgs, Machine, MachineArgs, Rules, TargetArgs};
use crate::process::children::ElfKind;
use crate::process::{Ending, Process};
use crate::report::terminal;
use crate::report::terminal::Verbosity;
use crate::tasks::Cancel;

#[derive(Debug, clap::Args)]
pub struct RunArgs {
    /// Arguments for the program
    #[arg(trailing_var_arg = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
    /// The binary to run
    #[arg(long, value_name = "NAME")]
    bin: Option<String>,
    /// The example to run
    #[arg(long, value_name = "NAME", conflicts_with = "bin")]
    example: Option<String>,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    machines: MachineArgs,
    #[command(flatten)]
    cargo: CargoArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

#[derive(Debug, clap::Args)]
pub struct ExecArgs {
    /// The program's path, and its arguments
    #[arg(trailing_var_arg = true, required = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
    /// Path to the Cargo.toml of a workspace whose config applies
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<camino::Utf8PathBuf>,
    /// Do not use the network
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    machines: MachineArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

pub fn run(args: &RunArgs) -> anyhow::Result<Code> {
    let verbosity = if args.quiet { Verbosity::Quiet } else { Verbosity::Usual };
    let session = Session::open(&args.cargo, &args.setup, verbosity)?;
    let machine = session.resolve_one(&args.machines)?;
    session.machines.start(&machine);

    let rules = Rules::new(session.config.clone());
    let asked = &args.cargo.packages;
    let build =
        Build::for_machine(&machine, &args.cargo, &session.site().project()?.members(), &rules)
            .with_context(|| {
                format!("the config excludes every chosen package on {}", machine.id())
            })
            .map_err(Failure::usage)?;
    // `cargo run` takes one `-p`, and finds the program among the default packages by itself.
    let builder = Builder::prepare(
        session.site().project()?.clone(),
        session.site().provisioner.clone(),
        Build { packages: asked.clone(), ..build },
        CargoArgs { quiet: args.quiet, ..args.cargo.clone() },
    )?;
    let targets = TargetArgs {
        bin: Vec::from_iter(args.bin.clone()),
        example: Vec::from_iter(args.example.clone()),
        ..TargetArgs::default()
    };
    let program =
        builder.program(&targets, &Console::new(session.view.events()), &Cancel::default())?;
    attach(&session, &machine, &program.with_args(&args.arguments))
}

pub fn exec(args: &ExecArgs) -> anyhow::Result<Code> {
    let cargo = CargoArgs {
        manifest_path: args.manifest_path.clone(),
        offline: args.offline,
        ..CargoArgs::default()
    };
    let session = Session::open_anywhere(&cargo, &args.setup, Verbosity::Usual)?;
    let (name, arguments) = args.command.split_first().expect("clap requires a program");
    let machine = machine_for(&session, &args.machines, &session.cwd.as_std_path().join(name))?;
    // So that a failure of the set-up is not taken for a bad path.
    session.machines.start(&machine).wait(&Cancel::default())?;
    let program = locate(&session, &machine, name.into()).map_err(Failure::usage)?;
    let mut env = session.site().env.clone();
    Exports::in_force(&env).redo(&mut env);
    let process =
        Process { program, args: arguments.to_vec(), cwd: session.cwd.clone().into(), env };
    attach(&session, &machine, &process)
}

/// Without `--arch`, the program's header chooses.
fn machine_for(session: &Session, choice: &MachineArgs, program: &Path) -> anyhow::Result<Machine> {
    let fits = |arch: &Arc<Arch>| ElfKind::of(arch).fits(program);
    let usual = session.resolve_one(choice);
    if !choice.arch.is_empty() || usual.as_ref().is_ok_and(|it| it.arch().is_some_and(fits)) {
        return usual;
    }
    let fitting = session.catalog.all().iter().filter(|arch| fits(arch));
    let arch = fitting.map(|arch| arch.name.clone()).collect();
    session.resolve_one(&MachineArgs { arch, ..choice.clone() })
}

/// A virtual machine has programs of its own, which only it can find.
fn locate(session: &Session, machine: &Machine, name: PathBuf) -> anyhow::Result<PathBuf> {
    let path = session.cwd.as_std_path().join(&name);
    let Some(arch) = machine.arch() else {
        return Ok(name);
    };
    match (path.is_file(), machine.mode() == Mode::System) {
        (false, true) => Ok(name),
        (false, false) => {
            Err(anyhow!("there is no file {}: give the path of a program", name.display()))
        }
        (true, true) => Ok(path),
        (true, false) if ElfKind::of(arch).fits(&path) => Ok(path),
        (true, false) => Err(anyhow!(
            "{} is no program for {}: choose its architecture with --arch",
            name.display(),
            arch.name
        )),
    }
}

pub(super) fn attach(
    session: &Session,
    machine: &Machine,
    process: &Process,
) -> anyhow::Result<Code> {
    let launcher = session.machines.launcher(machine, &Cancel::default())?;
    session.view.clear();
    // Ctrl-C is the program's to handle.
    crate::tasks::leave_keyboard_signals_to_child()?;
    // A program may have done anything by then, so unlike a test it cannot be started anew.
    let ending = launcher.attach_watched(process, &mut |call| {
        if std::io::stderr().is_terminal() {
            let cure = if machine.kernel_pages().is_some() {
                "; `--mode system` has a real kernel"
            } else {
                ""
            };
            let call = printable(call);
            session
                .view
                .events()
                .warn(format!("qemu-user may not answer {call} as the real machine does{cure}"));
        }
    })?;
    let number = match ending {
        Ending::Code(code) => return Ok(Code::Program(code as u8)),
        Ending::Signal(signal) => signal,
        Ending::OutOfMemory => nix::libc::SIGKILL,
        Ending::MachineFault(cause) => return Err(anyhow!(cause)),
    };
    if ![nix::libc::SIGINT, nix::libc::SIGPIPE].contains(&number) {
        terminal::print_error(&format!("{} {ending}", process.program.display()));
    }
    // As a shell reports a death by signal.
    Ok(Code::Program(128 + number as u8))
}
