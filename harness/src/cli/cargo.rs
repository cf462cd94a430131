//! `build`, `check`, `clippy`, `doc` and `cargo`: cargo itself, with a machine's toolchain.

use std::ffi::OsString;

use anyhow::anyhow;
use camino::Utf8PathBuf;
use clap::Parser;

use super::session::{Session, SetupArgs};
use super::sieve::sieve;
use crate::build::Builder;
use crate::model::{Code, Failure};
use crate::plan::{Build, CargoArgs, Machine, MachineArgs};
use crate::process::local::Local;
use crate::process::{Ending, Environment, Launcher, Process};
use crate::report::terminal::Verbosity;
use crate::tasks::{self, Background, Cancel};

/// The commands of cargo's that we have under their own names.
pub const NAMESAKES: [&str; 4] = ["build", "check", "clippy", "doc"];
pub const OTHER_OPTIONS: &str = "Every other option goes to cargo as it is.";

/// What a toolchain is made for.
#[derive(Debug, clap::Args)]
pub struct ToolchainArgs {
    /// Compile for the emulated CPU, not for rustc's baseline
    #[arg(long)]
    target_cpu: bool,
    #[command(flatten)]
    pub machines: MachineArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

#[derive(Debug, clap::Args)]
pub struct PassArgs {
    /// Arguments for cargo
    #[arg(last = true, value_name = "ARGS")]
    words: Vec<OsString>,
    #[command(flatten)]
    toolchain: ToolchainArgs,
}

/// The options of cargo's that concern us too.
#[derive(Debug, Parser)]
#[command(no_binary_name = true, disable_help_flag = true, args_override_self = true)]
struct Shared {
    #[arg(long)]
    manifest_path: Option<Utf8PathBuf>,
    #[arg(long)]
    target_dir: Option<Utf8PathBuf>,
    #[arg(long)]
    config: Vec<String>,
    #[arg(short = 'Z')]
    unstable: Vec<String>,
    #[arg(long, visible_alias = "frozen")]
    offline: bool,
    #[arg(long, short)]
    quiet: bool,
}

/// Puts our own options first, and those for cargo after a `--`.
pub fn set_apart(words: &[OsString]) -> Vec<OsString> {
    let (own, others) = sieve::<ToolchainArgs>(words);
    [own, vec!["--".into()], others].concat()
}

/// Cargo's toolchains for the machines of one command.
pub struct Toolchains {
    pub session: Session,
    cargo: CargoArgs,
}

impl Toolchains {
    /// `words` are those that cargo will get.
    pub fn open(args: &ToolchainArgs, words: &[OsString]) -> anyhow::Result<Toolchains> {
        let Shared { manifest_path, target_dir, config, unstable, offline, quiet } =
            Shared::try_parse_from(sieve::<Shared>(words).0).unwrap_or_else(|error| error.exit());
        let cargo = CargoArgs {
            manifest_path,
            target_dir,
            config,
            unstable,
            offline,
            target_cpu: args.target_cpu,
            ..CargoArgs::default()
        };
        let verbosity = if quiet { Verbosity::Quiet } else { Verbosity::Usual };
        Ok(Toolchains { session: Session::open(&cargo, &args.setup, verbosity)?, cargo })
    }

    /// Starts to provision `machine`'s toolchain, and gives the variables that make cargo use it.
    pub fn prepare(&self, machine: &Machine) -> anyhow::Result<Background<CargoFor>> {
        let site = self.session.site();
        let (project, provisioner) = (site.project()?.clone(), site.provisioner.clone());
        let mut runner = vec![Utf8PathBuf::try_from(std::env::current_exe()?)?.into_string()];
        runner.extend([
            "exec".into(),
            format!("--manifest-path={}/Cargo.toml", site.root),
            format!("--cache-dir={}", provisioner.cache_dir().display()),
        ]);
        runner.extend(machine.arguments().into_iter().chain(["--".into()]));
        let (build, cargo) = (Build::plain(machine, &self.cargo), self.cargo.clone());
        Ok(Background::start(move || {
            let builder = Builder::prepare(project, provisioner, build, cargo)?;
            Ok((builder.variables_for_cargo(&runner)?, builder.into()))
        }))
    }
}

pub type CargoFor = (Environment, std::sync::Arc<Builder>);

/// Runs one of [`NAMESAKES`] for each architecture, whether or not it failed for the one before.
pub fn for_each_architecture(command: &str, args: &PassArgs) -> anyhow::Result<Code> {
    let toolchains = Toolchains::open(&args.toolchain, &args.words)?;
    let mut machines = toolchains.session.resolve(&args.toolchain.machines)?;
    let mut shapes = std::collections::HashSet::new();
    machines.retain(|machine| shapes.insert(Build::plain(machine, &toolchains.cargo).shape()));
    run(&toolchains, &machines, &[&[command.into()], &args.words[..]].concat())
}

pub fn for_one_machine(args: &PassArgs) -> anyhow::Result<Code> {
    if args.words.is_empty() {
        return Err(Failure::usage("name cargo's command after `--`, as in `-- tree`").into());
    }
    let toolchains = Toolchains::open(&args.toolchain, &args.words)?;
    let machine = toolchains.session.resolve_one(&args.toolchain.machines)?;
    run(&toolchains, &[machine], &args.words)
}

/// The exit code is that of the first cargo to fail.
fn run(toolchains: &Toolchains, machines: &[Machine], words: &[OsString]) -> anyhow::Result<Code> {
    let session = &toolchains.session;
    let started: anyhow::Result<Vec<_>> =
        machines.iter().map(|it| toolchains.prepare(it)).collect();
    let prepared = started?.into_iter().map(|it| it.wait(&Cancel::default()));
    let prepared = prepared.collect::<anyhow::Result<Vec<_>>>()?;
    session.view.clear();
    tasks::leave_keyboard_signals_to_child()?;
    let mut code = 0;
    for (env, builder) in prepared {
        if machines.len() > 1 {
            session.view.announce(&format!("for {}", builder.build.label()));
        }
        let cargo = Process { env, ..session.site().project()?.cargo.with_args(words) };
        match builder.in_users_folders(|| Local::native().attach(&cargo))? {
            Ending::Code(own) if code == 0 => code = own as u8,
            Ending::Code(_) => {}
            Ending::Signal(nix::libc::SIGINT) => return Ok(Code::Interrupted),
            ending => return Err(anyhow!("cargo {ending}")),
        }
    }
    Ok(Code::Program(code))
}
