//! The command line, which `cargo xarch` and `cargo xtask` share.

mod bench;
mod cargo;
mod clean;
mod debug;
mod doctor;
mod env;
mod failed;
pub mod list;
mod program;
mod restart;
pub mod session;
mod setup;
mod shell;
mod sieve;
pub mod test;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ContextKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::session::{Session, SetupArgs};
use crate::init::InitArgs;
use crate::model::{Code, Failure};
use crate::plan::{CargoArgs, INVOCATION, Selection};
use crate::report::files::ReportArgs;
use crate::report::summary::Shown;
use crate::report::terminal::{self, Verbosity};

const EXAMPLES: &str = "\
Examples:
  cargo xarch test                              every test, on the default machines
  cargo xarch test --arch s390x --lib checksum  the library's tests with `checksum` in their names
  cargo xarch test --arch ppc64le --cpu all     each CPU model of one architecture
  cargo xarch test --page-size 64k              a real kernel with 64K pages
  cargo xarch clippy --all-targets              lint the code behind each architecture's cfg
  cargo xarch run --arch s390x -- --help        the package's program";

/// Test Rust code on machines that you do not own
#[derive(Parser)]
#[command(name = "cargo-xarch", version, after_help = EXAMPLES)]
struct Cli<Chore: Subcommand> {
    #[command(subcommand)]
    command: Command<Chore>,
}

#[derive(Subcommand)]
enum Command<Chore: Subcommand> {
    /// Build and run tests, doctests included, on each chosen machine
    #[command(after_help = EXAMPLES)]
    Test(Box<test::TestArgs>),
    /// List the tests that `test` would run
    List(Box<list::ListCommand>),
    /// `cargo build`, for each chosen architecture
    #[command(after_help = cargo::OTHER_OPTIONS)]
    Build(Box<cargo::PassArgs>),
    /// `cargo check`, for each chosen architecture
    #[command(after_help = cargo::OTHER_OPTIONS)]
    Check(Box<cargo::PassArgs>),
    /// `cargo clippy`, for each chosen architecture
    #[command(after_help = cargo::OTHER_OPTIONS)]
    Clippy(Box<cargo::PassArgs>),
    /// `cargo doc`, for each chosen architecture
    #[command(after_help = cargo::OTHER_OPTIONS)]
    Doc(Box<cargo::PassArgs>),
    /// Any other command of cargo's, for one machine
    Cargo(Box<cargo::PassArgs>),
    /// Print the variables with which plain cargo builds and runs for one machine
    Env(Box<env::EnvArgs>),
    /// Build a package's program and run it on a machine
    Run(Box<program::RunArgs>),
    /// Run any foreign program on a machine
    Exec(Box<program::ExecArgs>),
    /// Start gdb on one test, stopped at its first line
    Debug(Box<debug::DebugArgs>),
    /// Count the instructions of benchmarks, across machines and against a baseline
    #[command(after_help = bench::EXAMPLES)]
    Bench(Box<bench::BenchArgs>),
    /// Open a shell in the virtual machine, in the workspace's folder
    Shell(Box<shell::ShellArgs>),
    /// Fetch and build ahead of time what the chosen machines need
    Setup(Box<setup::SetupCommand>),
    /// Say what works on this host, and why not
    Doctor(Box<doctor::DoctorArgs>),
    /// Free the cache
    Clean(Box<clean::CleanArgs>),
    /// Merge JSON reports and render them in any format
    Report(ReportArgs),
    /// Write a config, and workflows for each night and each pull request
    Init {
        /// Path to Cargo.toml
        #[arg(long, value_name = "PATH")]
        manifest_path: Option<camino::Utf8PathBuf>,
        #[command(flatten)]
        init: InitArgs,
    },
    /// Print a script that completes `cargo-xarch` in a shell
    Completions { shell: clap_complete::Shell },
    #[command(flatten)]
    Chore(Chore),
}

/// For a program that adds no commands.
#[derive(Subcommand)]
pub enum NoChores {}

/// The `main` of `cargo xarch`.
pub fn main() -> ExitCode {
    main_as::<NoChores>("cargo xarch", |chore| match chore {})
}

/// The `main` of a `cargo xtask` that has xarch's commands and some of its own.
pub fn main_with<Chore: Subcommand>(
    do_chore: impl FnOnce(Chore) -> anyhow::Result<ExitCode>,
) -> ExitCode {
    main_as("cargo xtask", do_chore)
}

fn main_as<Chore: Subcommand>(
    invocation: &'static str,
    do_chore: impl FnOnce(Chore) -> anyhow::Result<ExitCode>,
) -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if let Some(code) = crate::roles::play(&arguments) {
        return code;
    }
    INVOCATION.get_or_init(|| invocation);
    // Cargo repeats the name of a subcommand.
    if arguments.get(1).is_some_and(|word| word == "xarch") {
        arguments.remove(1);
    }
    let command = restart::if_needed(&arguments[1..]).map(|()| parse(invocation, arguments));
    let result = match command {
        Err(error) => Err(error),
        Ok(Command::Chore(chore)) => match do_chore(chore) {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        Ok(command) => dispatch(command),
    };
    let code = result.map_err(Failure::from).unwrap_or_else(|Failure { code, message }| {
        let is_interrupt = crate::tasks::interrupted();
        terminal::print_error(if is_interrupt { "interrupted" } else { &message });
        if is_interrupt { Code::Interrupted } else { code }
    });
    ExitCode::from(code.number())
}

/// Exits if the command line is wrong, or asks for help.
fn parse<Chore: Subcommand>(invocation: &'static str, mut words: Vec<OsString>) -> Command<Chore> {
    let is_one_of =
        |names: &[&str]| words.get(1).is_some_and(|it| names.iter().any(|name| it == name));
    let chooses_tests = is_one_of(&["test", "list", "bench"]);
    if is_one_of(&cargo::NAMESAKES) {
        let rest = words.split_off(2);
        words.extend(cargo::set_apart(&rest));
    }
    let matches = Cli::<Chore>::command().bin_name(invocation).try_get_matches_from(words);
    let cli = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    cli.map(|cli| cli.command).unwrap_or_else(|mut error| {
        // clap's tip is to put any unknown option after `--`, where it goes to the test binaries.
        let unknown = error.get(ContextKind::InvalidArg).map(ToString::to_string);
        if chooses_tests && !unknown.is_some_and(|option| Selection::is_libtests(&option)) {
            error.remove(ContextKind::Suggested);
        }
        error.exit()
    })
}

fn dispatch<Chore: Subcommand>(command: Command<Chore>) -> anyhow::Result<Code> {
    match command {
        Command::Test(args) => test::test(&args),
        Command::List(args) => list::list_command(&args),
        Command::Build(args) => cargo::for_each_architecture("build", &args),
        Command::Check(args) => cargo::for_each_architecture("check", &args),
        Command::Clippy(args) => cargo::for_each_architecture("clippy", &args),
        Command::Doc(args) => cargo::for_each_architecture("doc", &args),
        Command::Cargo(args) => cargo::for_one_machine(&args),
        Command::Env(args) => env::env(&args),
        Command::Run(args) => program::run(&args),
        Command::Exec(args) => program::exec(&args),
        Command::Bench(args) => bench::bench(&args),
        Command::Shell(args) => shell::shell(&args),
        Command::Setup(args) => setup::setup(&args),
        Command::Doctor(args) => doctor::doctor(&args),
        Command::Clean(args) => clean::clean(&args),
        Command::Debug(args) => debug::debug(&args),
        Command::Report(args) => Ok(test::conclude(&args.run()?, Shown::Failures)),
        Command::Init { manifest_path, init } => {
            let cargo = CargoArgs { manifest_path, ..CargoArgs::default() };
            let session = Session::open(&cargo, &SetupArgs::default(), Verbosity::Quiet)?;
            init.run(&session.site().root)?
                .iter()
                .for_each(|line| terminal::print(&format!("{line}\n")));
            Ok(Code::Success)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut Cli::<NoChores>::command(),
                "cargo-xarch",
                &mut script,
            );
            terminal::print(&String::from_utf8_lossy(&script));
            Ok(Code::Success)
        }
        Command::Chore(_) => unreachable!("chores are done before dispatch"),
    }
}

#[test]
fn the_command_line_is_consistent() {
    Cli::<NoChores>::command().debug_assert();
}
