//! The helper process between the harness and each process that it starts.
//!
//! It adopts the process's orphans, and kills them all when the process ends or when the harness
//! hangs up, which the kernel does for a harness that was killed. So nothing outlives the harness.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{ForkResult, Pid, fork, getpid, getppid, setpgid};
use serde::{Deserialize, Serialize};

use super::children::{self, ChildRoute, Emulator, Tracer};
use super::watch::Watch;
use super::watch::stops::{self, Stops};
use super::{Ending, Process, RESULTS_FD};

/// The hidden first argument that makes xarch a warden.
pub const ROLE: &str = "__warden";

/// The socket on which the warden gets its [`Commission`] and answers with an [`Ending`].
pub(super) const CONTROL_FD: i32 = RESULTS_FD + 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Commission {
    pub process: Process,
    pub emulator: Option<Emulator>,
    /// What QEMU is to call itself in its messages.
    pub emulator_name: String,
    pub watch: Option<Watch>,
    pub custody: Custody,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Custody {
    /// Off the terminal, out of the reach of Ctrl-C, which would look like a crash.
    Test,
    /// On the user's terminal.
    Foreground,
    /// On the user's terminal, and free to leave a daemon such as a compiler cache behind.
    Tool,
}

pub(super) fn command() -> Command {
    // Unlike the program's path, this still works after cargo has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("xarch").arg(ROLE);
    command
}

static ABANDONED: AtomicBool = AtomicBool::new(false);

pub fn main() -> ExitCode {
    // SAFETY: the harness opened this descriptor for us, and nothing else here owns it.
    let mut control = unsafe { UnixStream::from_raw_fd(CONTROL_FD) };
    let ending = guard(&control).unwrap_or_else(|error| Ending::MachineFault(format!("{error:#}")));
    let reply = serde_json::to_vec(&ending).expect("an ending is plain data");
    ExitCode::from(u8::from(control.write_all(&reply).is_err()))
}

fn guard(control: &UnixStream) -> anyhow::Result<Ending> {
    fcntl(control, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    let mut line = String::new();
    BufReader::new(control).read_line(&mut line)?;
    let order: Commission = serde_json::from_str(&line)?;
    if order.custody == Custody::Test {
        leave_terminal()?;
    }
    prctl::set_child_subreaper(true)?;
    // Signals to the whole group are for the process. Only Ctrl-Z has to stop the warden too.
    let mut ignored = SigSet::all();
    if order.custody != Custody::Test {
        ignored.remove(Signal::SIGTSTP);
    }
    ignored.thread_block()?;
    let group = (order.custody == Custody::Test).then(new_group).transpose()?;
    // SAFETY: the harness opens these descriptors whenever it sends a `Watch`.
    let mut stops = order.watch.as_ref().map(|watch| unsafe { Stops::new(watch) }).transpose()?;
    if order.custody != Custody::Test {
        stops.iter_mut().for_each(Stops::keep_no_journal);
    }

    let (mut ours, theirs) = UnixStream::pair()?;
    // SAFETY: the warden has one thread so far, so the child may run any code.
    let child = match unsafe { fork() }? {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            drop(ours);
            let Err(error) = become_process(&order, stops.as_ref(), &theirs);
            let _ = write!(&theirs, "{error:#}");
            std::process::exit(127);
        }
    };
    drop(theirs);
    group.map(|group| setpgid(child, group)).transpose()?;
    match order.emulator {
        Some(_) => children::start_tracing(child, &ours)?,
        None => ours.write_all(&[0])?,
    }
    let mut tracer = order.emulator.as_ref().map(|emulator| Tracer::new(emulator, child, stops));

    let mut harness = control.try_clone()?;
    std::thread::spawn(move || {
        let _ = harness.read(&mut [0]);
        ABANDONED.store(true, Ordering::SeqCst);
        let _ = kill(child, Signal::SIGKILL);
    });

    let ending = loop {
        let (pid, status) = wait_for_any(0).context("the process vanished")?;
        match &mut tracer {
            Some(tracer) if libc::WIFSTOPPED(status) => tracer.resume(pid, status),
            _ if pid != child => {}
            _ if libc::WIFEXITED(status) => break Ending::Code(libc::WEXITSTATUS(status)),
            _ => break Ending::Signal(libc::WTERMSIG(status)),
        }
    };
    let interrupted = ABANDONED.load(Ordering::SeqCst) || matches!(ending, Ending::Signal(_));
    if order.custody != Custody::Tool || interrupted {
        kill_descendants();
    }
    let mut complaint = String::new();
    let _ = ours.read_to_string(&mut complaint);
    anyhow::ensure!(complaint.is_empty(), complaint);
    let has_emulator_aborted = tracer.is_some_and(|tracer| tracer.has_emulator_aborted());
    anyhow::ensure!(
        !has_emulator_aborted || ending != Ending::Signal(libc::SIGABRT),
        "QEMU crashed: it aborted"
    );
    Ok(ending)
}

/// A process group without the warden, which a test that signals its own group would stop or kill.
/// Under cargo a test does not lead its group, so the leader is a child that exits at once. The
/// group can be joined until that child is reaped.
fn new_group() -> nix::Result<Pid> {
    // SAFETY: the child only exits.
    let ForkResult::Parent { child } = (unsafe { fork() })? else {
        // SAFETY: this touches no memory.
        unsafe { libc::_exit(0) }
    };
    setpgid(child, child).map(|()| child)
}

/// A new session would do this too, but would also escape the user's `nice`.
fn leave_terminal() -> nix::Result<()> {
    if let Ok(terminal) = fs::File::open("/dev/tty") {
        // SAFETY: this request takes no argument, and the descriptor is open.
        unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) };
    }
    setpgid(Pid::from_raw(0), Pid::from_raw(0))
}

fn become_process(
    order: &Commission,
    stops: Option<&Stops>,
    warden: &UnixStream,
) -> anyhow::Result<std::convert::Infallible> {
    let Commission { process, emulator, .. } = order;
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    SigSet::all().thread_unblock()?;
    let offered = children::offered_route(warden)?;
    // A crash must not leave a core file in the user's tree.
    setrlimit(Resource::RLIMIT_CORE, 0, getrlimit(Resource::RLIMIT_CORE)?.1)?;
    let mut obstacle = stops.and_then(Stops::obstacle);
    if let Some(emulator) = emulator {
        let more_stops = if stops.is_some() { stops::rules()? } else { Vec::new() };
        if children::arrange(emulator, offered, more_stops) != ChildRoute::Trace {
            obstacle = Some("any call, since xarch may not use ptrace here");
        }
    }
    if let Some((stops, reason)) = stops.zip(obstacle) {
        stops.ask_to_run_unwatched(reason)?;
    }
    // A program of the host's, such as rustdoc, may start foreign ones too.
    let mut command = match emulator.as_ref().filter(|it| it.programs.fits(&process.program)) {
        Some(emulator) => {
            let preloaded = process.env.get(OsStr::new("LD_PRELOAD")).map(|it| &**it);
            let path = process.cwd.join(&process.program);
            let watching = stops.filter(|_| obstacle.is_none());
            let options = watching.map(|it| it.options_for(getppid(), getpid(), &path, preloaded));
            let program = process.program.as_os_str();
            let mut command = emulator.command(&options.unwrap_or_default(), program, program);
            command.arg0(&order.emulator_name);
            command
        }
        None => {
            stops.into_iter().for_each(Stops::share_log);
            Command::new(&process.program)
        }
    };
    command.args(&process.args).current_dir(&process.cwd).env_clear().envs(&process.env);
    let error = command.exec();
    let (program, cwd) = (command.get_program().display(), process.cwd.display());
    Err(error).with_context(|| format!("cannot start {program} in {cwd}"))
}

/// The next child or tracee to change state, and its raw status: `nix` cannot name real-time
/// signals, which QEMU uses. With `WNOHANG` the id may be 0. `None` if there are no children.
fn wait_for_any(flags: i32) -> Option<(Pid, i32)> {
    let mut status = 0;
    // SAFETY: `status` is a live integer. Signals are blocked, so the call is not interrupted.
    let pid = unsafe { libc::waitpid(-1, &mut status, flags | libc::__WALL) };
    (pid >= 0).then(|| (Pid::from_raw(pid), status))
}

/// Each death hands the next generation to the warden, so killing children kills them all.
fn kill_descendants() {
    while let Some((reaped, _)) = wait_for_any(libc::WNOHANG) {
        if reaped.as_raw() == 0 {
            // One that became another user's, through `sudo`, is out of reach.
            let killed = own_children().filter(|pid| kill(*pid, Signal::SIGKILL).is_ok());
            if killed.count() == 0 {
                return;
            }
            wait_for_any(0);
        }
    }
}

fn own_children() -> impl Iterator<Item = Pid> {
    let own_id = getpid().to_string();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The command's name, in parentheses, is followed by the state and the parent.
        let stat = String::from_utf8_lossy(&stat);
        let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?;
        (parent == own_id).then(|| Pid::from_raw(pid))
    })
}
