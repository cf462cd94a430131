//! `debug`: gdb on one test, stopped at its first line.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, anyhow};

use super::View;
use super::test::{ListArgs, Recording, RunningArgs, expect_no_results};
use crate::model::{Code, Failure};
use crate::plan::{CargoArgs, Emulated, Ignored, MachineArgs, TargetArgs};
use crate::process::local::Local;
use crate::process::{Activity, Ending, Launcher, Process, Running, Stream};
use crate::report::terminal;
use crate::run::{self, Subject};
use crate::session::{Session, SetupArgs};
use crate::tasks::{Cancel, PATIENCE};

/// Of the tests that an ambiguous name could mean.
const MOST_CANDIDATES: usize = 20;

#[derive(Debug, clap::Args)]
pub struct DebugArgs {
    /// The test's name, or a part of it that no other test has
    #[arg(value_name = "TEST")]
    name: String,
    /// Arguments for gdb, such as `-batch -ex next -ex 'info locals'`
    #[arg(last = true, value_name = "GDB-ARGS")]
    gdb: Vec<OsString>,
    #[command(flatten)]
    machines: MachineArgs,
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    cargo: CargoArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

pub fn debug(args: &DebugArgs) -> anyhow::Result<Code> {
    let view = View::new(false);
    let session = Session::open(&args.cargo, &args.setup, view.events())?;
    let machine =
        args.machines.resolve_one(&session.config, &session.catalog).map_err(Failure::usage)?;
    let tests = ListArgs {
        filters: vec![args.name.clone()],
        machines: args.machines.clone(),
        targets: args.targets.clone(),
        cargo: args.cargo.clone(),
        ..ListArgs::default()
    };
    let mut plan = tests.plan(&session, &RunningArgs::default())?;
    plan.machines = vec![machine];
    plan.selection.ignored = Ignored::Include;
    let profile = plan.cargo.profile_or("test").to_owned();
    plan.cargo.config.extend(
        ["debug=true", "strip=false"].map(|setting| format!("profile.{profile}.{setting}")),
    );

    let recording = Recording::new(view.events());
    let subjects = run::subjects(&session, plan, recording.events(), Cancel::default());
    expect_no_results(&recording.finish().into_report(tests.begin_run()))?;
    let subject = choose(subjects, &args.name)?;
    let gdb = session.provisioner.gdb()?.command();
    let ending = match subject.machine.emulated() {
        Some(machine) => debug_remotely(&session, &subject, machine, gdb, args, &view)?,
        None => debug_natively(&session, &subject, gdb, args, &view)?,
    };
    session.shut_down();
    match ending {
        Ending::Code(code) => Ok(Code::Program(code as u8)),
        ending => Err(anyhow!("gdb {ending}").into()),
    }
}

fn choose(mut subjects: Vec<Subject>, name: &str) -> anyhow::Result<Subject> {
    if subjects.iter().any(|subject| subject.test.name == name) {
        subjects.retain(|subject| subject.test.name == name);
    }
    subjects.sort_by(|a, b| a.test.cmp(&b.test));
    match subjects.len() {
        0 => Err(Failure::new(
            Code::NoTests,
            anyhow!("no test has `{name}` in its name: see `list`, and add --doc for a doctest"),
        )
        .into()),
        1 => Ok(subjects.remove(0)),
        count => {
            let lines = subjects
                .iter()
                .take(MOST_CANDIDATES)
                .map(|subject| format!("\n  {}  {}", subject.test.binary, subject.test.name));
            let lines: String = lines.collect();
            Err(Failure::usage(anyhow!(
                "`{name}` fits {count} tests: give a whole name, or choose with -p, --lib or --test{lines}"
            )).into())
        }
    }
}

/// gdb takes a path with spaces in double quotes.
fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.display().to_string().replace('\\', "\\\\").replace('"', "\\\""))
}

fn run_gdb(
    session: &Session,
    gdb: Command,
    script: Vec<String>,
    arguments: Vec<OsString>,
    view: &View,
) -> anyhow::Result<Ending> {
    let toolchain = &session.project()?.toolchain;
    let mut commands = vec![
        "set pagination off".to_owned(),
        "set print thread-events off".into(),
        "set breakpoint pending on".into(),
    ];
    if let Some(source) = session.provisioner.rust_source(toolchain) {
        commands.push(format!(
            "set substitute-path /rustc/{} {}",
            toolchain.commit,
            quoted(&source)
        ));
    }
    commands.extend(script);

    // The toolchain's pretty-printers, which a Rust program asks gdb to load.
    let printers = toolchain.sysroot.join("lib/rustlib/etc").display().to_string();
    let early = [
        format!("--directory={printers}"),
        "-iex".into(),
        format!("add-auto-load-safe-path {printers}"),
    ];
    let mut env = session.env.clone();
    env.insert("PYTHONPATH".into(), printers.into());
    env.extend(
        gdb.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))),
    );
    let own: Vec<OsString> = gdb.get_args().map(Into::into).collect();
    let process = Process {
        program: gdb.get_program().into(),
        args: own,
        cwd: session.cwd.clone().into(),
        env,
    };
    let commands = commands.into_iter().flat_map(|command| ["-ex".to_owned(), command]);
    view.clear();
    crate::tasks::leave_keyboard_signals_to_child()?;
    Local::native().attach(
        &process.with_args(["-quiet"]).with_args(early).with_args(commands).with_args(arguments),
    )
}

fn debug_natively(
    session: &Session,
    subject: &Subject,
    gdb: Command,
    args: &DebugArgs,
    view: &View,
) -> anyhow::Result<Ending> {
    let process = subject.process();
    let changed = process.env.iter().filter(|(name, value)| session.env.get(*name) != Some(value));
    let mut script: Vec<String> = changed
        .map(|(name, value)| format!("set environment {}={}", name.display(), value.display()))
        .collect();
    script.extend([
        format!("set cwd {}", process.cwd.display()),
        format!("break {}", subject.entry()),
        "run".into(),
    ]);
    let arguments =
        [args.gdb.clone(), vec!["--args".into(), process.program.into()], process.args].concat();
    run_gdb(session, gdb, script, arguments, view)
}

fn debug_remotely(
    session: &Session,
    subject: &Subject,
    machine: &Emulated,
    gdb: Command,
    args: &DebugArgs,
    view: &View,
) -> anyhow::Result<Ending> {
    let process = subject.process();
    // A socket's path must be short, which the target folder's need not be.
    let folder = tempfile::tempdir()?;
    let socket = folder.path().join("gdb");
    let mut running = subject.ready.launcher.start_for_debugger(&process, &socket)?;
    while !socket.exists() {
        if let Some(ending) = relay(&mut *running) {
            anyhow::bail!("the test {ending} before gdb could attach");
        }
    }
    let script = vec![
        format!(
            "set sysroot {}",
            session.provisioner.user_emulator(&machine.arch)?.prefix.display()
        ),
        format!("file {}", quoted(&process.program)),
        format!(
            "target remote {}",
            socket.to_str().context("the temporary folder's name is not UTF-8")?
        ),
        format!("break {}", subject.entry()),
        "continue".into(),
    ];
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| while relay(&mut *running).is_none() && !is_over.load(Ordering::SeqCst) {});
        let ending = run_gdb(session, gdb, script, args.gdb.clone(), view);
        std::thread::sleep(PATIENCE);
        is_over.store(true, Ordering::SeqCst);
        ending
    })
}

/// Passes on a piece of the test's output, and says if the test has ended.
fn relay(running: &mut dyn Running) -> Option<Ending> {
    match running.next(PATIENCE)? {
        Activity::Ended(ending) => return Some(ending),
        Activity::Output(Stream::Stdout, bytes) => {
            terminal::print(&String::from_utf8_lossy(&bytes))
        }
        Activity::Output(_, bytes) => terminal::print_aside(&String::from_utf8_lossy(&bytes)),
        Activity::LeftList(_) | Activity::NeedsHost(_) => {}
    }
    None
}
