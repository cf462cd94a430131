//! `debug`: gdb on one test, stopped at its first line.

use std::ffi::OsString;
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, anyhow};
use xarch_images::Arch;

use super::list::{self, ListArgs};
use super::session::{Session, SetupArgs};
use crate::model::{Code, Failure, TestId};
use crate::plan::{CargoArgs, CargoCommand, Ignored, MachineArgs, TargetArgs};
use crate::process::local::Local;
use crate::process::{Activity, Ending, Launcher, Process, Running, Stream};
use crate::report::terminal;
use crate::report::terminal::Verbosity;
use crate::run::{Batch, Subject};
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
    /// Start no gdb, and wait on this port of 127.0.0.1 for an editor's debugger; 0 takes any
    #[arg(long, value_name = "PORT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1234", conflicts_with = "gdb")]
    listen: Option<u16>,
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
    let session = Session::open(&args.cargo, &args.setup, Verbosity::Usual)?;
    let machine = session.resolve_one(&args.machines)?;
    if args.listen.is_some() && machine.arch().is_none() {
        let cure = "have the debugger start the program that `test --no-run` prints";
        return Err(Failure::usage(format!("--listen is for an emulated machine: {cure}")).into());
    }
    let listener = args.listen.map(|port| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| {
            format!("cannot listen on port {port}: name another with --listen=PORT")
        })
    });
    let listener = listener.transpose().map_err(Failure::usage)?;
    let tests = ListArgs {
        filters: vec![args.name.clone()],
        machines: args.machines.clone(),
        targets: args.targets.clone(),
        cargo: args.cargo.clone(),
        ..ListArgs::default()
    };
    let mut plan = tests.plan(&session, CargoCommand::Test)?;
    plan.machines = vec![machine];
    plan.selection.ignored = Ignored::Include;
    let profile = plan.cargo.profile_for(plan.command).to_owned();
    plan.cargo.config.extend(
        ["debug=true", "strip=false"].map(|setting| format!("profile.{profile}.{setting}")),
    );

    let found = list::find(&session, &plan)?.into_iter();
    let subject = choose(&Vec::from_iter(found.flat_map(|it| it.choice.batches)), &args.name)?;
    let process = subject.process(&plan.selection);
    let ending = match (subject.machine().arch(), listener) {
        (Some(arch), Some(listener)) => {
            return serve(&session, Halted::start(&session, &subject, process, arch)?, &listener);
        }
        (Some(arch), None) => debug_remotely(&session, &subject, process, arch, args)?,
        (None, _) => debug_natively(&session, &subject, process, args)?,
    };
    match ending {
        Ending::Code(code) => Ok(Code::Program(code as u8)),
        ending => Err(anyhow!("gdb {ending}")),
    }
}

fn choose(batches: &[Batch], name: &str) -> anyhow::Result<Subject> {
    let each =
        batches.iter().flat_map(|batch| batch.ids().map(move |(index, id)| (id, batch, index)));
    let mut tests: Vec<(TestId, &Batch, usize)> = each.collect();
    if tests.iter().any(|(test, ..)| test.name == name) {
        tests.retain(|(test, ..)| test.name == name);
    }
    tests.sort_by(|a, b| a.0.cmp(&b.0));
    let failure = match &tests[..] {
        [] => Failure::new(
            Code::NoTests,
            format!("no test has `{name}` in its name: see `list`, and add --doc for a doctest"),
        ),
        [(test, batch, index)] => match batch.subject(*index, &Cancel::default())? {
            Some(subject) => return Ok(subject),
            None => Failure::new(
                Code::NoTests,
                format!("`{}` is only compiled, or does not compile", test.name),
            ),
        },
        _ => {
            let lines = tests.iter().take(MOST_CANDIDATES);
            let lines: String =
                lines.map(|(test, ..)| format!("\n  {}  {}", test.binary, test.name)).collect();
            Failure::usage(format!(
                "`{name}` fits {} tests: give a whole name, or choose with -p, --lib or --test{lines}",
                tests.len()
            ))
        }
    };
    Err(failure.into())
}

/// gdb takes a path with spaces in double quotes.
fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.display().to_string().replace('\\', "\\\\").replace('"', "\\\""))
}

fn run_gdb(
    session: &Session,
    script: Vec<String>,
    arguments: Vec<OsString>,
) -> anyhow::Result<Ending> {
    let gdb = session.site().provisioner.gdb()?.command();
    let toolchain = &session.site().project()?.toolchain;
    let mut commands = vec![
        "set pagination off".to_owned(),
        "set print thread-events off".into(),
        "set breakpoint pending on".into(),
        // An emulator on a busy host can take longer to answer than gdb's two seconds.
        "set remotetimeout 60".into(),
    ];
    if let Some(source) = session.site().provisioner.rust_source(toolchain) {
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
    let mut env = session.site().env.clone();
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
    session.view.clear();
    crate::tasks::leave_keyboard_signals_to_child()?;
    Local::native().attach(
        &process.with_args(["-quiet"]).with_args(early).with_args(commands).with_args(arguments),
    )
}

fn debug_natively(
    session: &Session,
    subject: &Subject,
    process: Process,
    args: &DebugArgs,
) -> anyhow::Result<Ending> {
    let changed =
        process.env.iter().filter(|(name, value)| session.site().env.get(*name) != Some(value));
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
    run_gdb(session, script, arguments)
}

fn debug_remotely(
    session: &Session,
    subject: &Subject,
    process: Process,
    arch: &Arch,
    args: &DebugArgs,
) -> anyhow::Result<Ending> {
    let Halted { mut running, socket, mut script, _folder } =
        Halted::start(session, subject, process, arch)?;
    let socket = socket.to_str().context("the temporary folder's name is not UTF-8")?;
    script.insert(BEFORE_CONNECTING, format!("target remote {socket}"));
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| while relay(&mut *running).is_none() && !is_over.load(Ordering::SeqCst) {});
        let ending = run_gdb(session, script, args.gdb.clone());
        std::thread::sleep(PATIENCE);
        is_over.store(true, Ordering::SeqCst);
        ending
    })
}

/// Lets one debugger in, and ends with the test.
fn serve(session: &Session, mut halted: Halted, listener: &TcpListener) -> anyhow::Result<Code> {
    let address = listener.local_addr()?;
    halted.script.insert(BEFORE_CONNECTING, format!("target remote {address}"));
    let script: String = halted.script.iter().map(|command| format!("  {command}\n")).collect();
    session.view.clear();
    terminal::print_aside(&format!(
        "waiting for a debugger on {address}; in gdb's words:\n{script}"
    ));
    let (debugger, _) = listener.accept()?;
    debugger.set_nodelay(true)?;
    let emulator = UnixStream::connect(&halted.socket)?;
    let (mut from_debugger, mut to_emulator) = (debugger.try_clone()?, emulator.try_clone()?);
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut from_debugger, &mut to_emulator);
        to_emulator.shutdown(Shutdown::Both)
    });
    let answers = std::thread::spawn(move || std::io::copy(&mut &emulator, &mut &debugger));
    let ending = std::iter::repeat_with(|| relay(&mut *halted.running)).flatten().next();
    // The debugger is yet to hear of the end.
    drop(halted);
    let _ = answers.join();
    Ok(if ending == Some(Ending::Code(0)) { Code::Success } else { Code::TestFailed })
}

/// The commands at the start of [`Halted::script`] that must come before `target remote`.
const BEFORE_CONNECTING: usize = 2;

/// A test that waits for a debugger before its first instruction.
struct Halted {
    running: Box<dyn Running>,
    socket: PathBuf,
    /// What takes gdb to the test's first line.
    script: Vec<String>,
    _folder: tempfile::TempDir,
}

impl Halted {
    fn start(
        session: &Session,
        subject: &Subject,
        process: Process,
        arch: &Arch,
    ) -> anyhow::Result<Halted> {
        // A socket's path must be short, which the target folder's need not be.
        let folder = tempfile::tempdir()?;
        let socket = folder.path().join("gdb");
        let launcher = session.machines.launcher(&subject.first_backend(), &Cancel::default())?;
        let mut running = launcher.start_for_debugger(&process, &socket)?;
        while !socket.exists() {
            if let Some(ending) = relay(&mut *running) {
                anyhow::bail!("the test {ending} before a debugger could attach");
            }
        }
        let sysroot = session.site().provisioner.user_emulator(arch)?.prefix;
        let script = vec![
            format!("set sysroot {}", sysroot.display()),
            format!("file {}", quoted(&process.program)),
            format!("break {}", subject.entry()),
            "continue".into(),
        ];
        Ok(Halted { running, socket, script, _folder: folder })
    }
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
