//! Lets a program under qemu-user start foreign programs, which the host kernel cannot execute.
//!
//! Both routes act where the kernel is asked, so they hold for every descendant, foreign or
//! native, whatever its environment.

mod elf;
mod namespace;
mod trace;
pub(super) mod tracee;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use seccompiler::SeccompRule;
use serde::{Deserialize, Serialize};

pub use self::elf::ElfKind;

pub use namespace::{INTERPRETER, interpreter_main};
pub(super) use trace::Tracer;

/// The hidden first argument that makes xarch try the routes, and exit with the one that works.
pub const PROBE_ROLE: &str = "__children";

/// Set to `namespace` to keep xarch from tracing, so that a test can run a debugger of the host's.
const PREFERENCE: &str = "XARCH_CHILDREN";

/// How to run one machine's programs under qemu-user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Emulator {
    pub qemu: PathBuf,
    pub options: Vec<OsString>,
    pub programs: ElfKind,
    /// An empty folder, over which the namespace route mounts its files.
    pub scratch: PathBuf,
}

impl Emulator {
    /// QEMU's arguments up to and including the program.
    fn arguments(&self, program: &OsStr, argv0: &OsStr) -> Vec<OsString> {
        let own = [OsStr::new("-0"), argv0, OsStr::new("--"), program];
        self.options.iter().cloned().chain(own.map(OsStr::to_owned)).collect()
    }

    pub(super) fn command(&self, options: &[OsString], program: &OsStr, argv0: &OsStr) -> Command {
        let mut command = Command::new(&self.qemu);
        command.args(options).args(self.arguments(program, argv0));
        command
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChildRoute {
    Trace,
    Namespace,
    Unavailable,
}

impl fmt::Display for ChildRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ChildRoute::Trace => "started through ptrace; no user namespace is needed",
            ChildRoute::Namespace => "started through binfmt_misc in a user namespace",
            ChildRoute::Unavailable => {
                "cannot be started in user mode: allow ptrace, or user namespaces on Linux 6.7 \
                 or later, or use --mode system"
            }
        })
    }
}

/// The parent's half of the set-up. It tells `child`, which waits in [`offered_route`].
pub(super) fn start_tracing(child: Pid, mut to_child: &UnixStream) -> std::io::Result<()> {
    let declined = std::env::var(PREFERENCE).is_ok_and(|way| way.eq_ignore_ascii_case("namespace"));
    to_child.write_all(&[u8::from(!declined && trace::attach(child).is_ok())])
}

pub(super) fn offered_route(mut from_parent: &UnixStream) -> std::io::Result<ChildRoute> {
    let mut is_traced = [0];
    from_parent.read_exact(&mut is_traced)?;
    Ok(if is_traced == [0] { ChildRoute::Namespace } else { ChildRoute::Trace })
}

/// The child's half, just before it executes QEMU. Most tests start no program, so they run even
/// where no route works. Tracing comes first because a namespace hides who owns others' files.
pub(super) fn arrange(
    emulator: &Emulator,
    offered: ChildRoute,
    more_stops: Vec<(i64, Vec<SeccompRule>)>,
) -> ChildRoute {
    if offered == ChildRoute::Trace && trace::stop_at_every_exec(more_stops).is_ok() {
        ChildRoute::Trace
    } else if namespace::enter(emulator).is_ok() {
        ChildRoute::Namespace
    } else {
        ChildRoute::Unavailable
    }
}

/// The route that works on this host.
pub fn available_route() -> anyhow::Result<ChildRoute> {
    let scratch = tempfile::tempdir()?;
    let status = Command::new("/proc/self/exe").arg(PROBE_ROLE).arg(scratch.path()).status()?;
    let works = |route: &ChildRoute| status.code() == Some(*route as i32);
    Ok([ChildRoute::Trace, ChildRoute::Namespace]
        .into_iter()
        .find(works)
        .unwrap_or(ChildRoute::Unavailable))
}

pub fn probe_main(scratch: PathBuf) -> ExitCode {
    let emulator =
        Emulator { qemu: PathBuf::new(), options: Vec::new(), programs: ElfKind::NONE, scratch };
    let probe = || -> anyhow::Result<u8> {
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: this process has one thread, so the child may run any code.
        let ForkResult::Parent { child } = (unsafe { fork() })? else {
            return Ok(arrange(&emulator, offered_route(&theirs)?, Vec::new()) as u8);
        };
        start_tracing(child, &ours)?;
        match waitpid(child, None)? {
            WaitStatus::Exited(_, code) => Ok(u8::try_from(code)?),
            other => anyhow::bail!("{other:?}"),
        }
    };
    ExitCode::from(probe().unwrap_or(ChildRoute::Unavailable as u8))
}
