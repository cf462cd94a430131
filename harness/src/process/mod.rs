//! The one thing that the host, user mode and system mode all do: start a process and stream its
//! output. Test protocols, timeouts and retries sit above this, once.

pub mod children;
pub mod forks;
pub mod local;
pub mod output;
pub mod ports;
pub mod warden;
pub mod watch;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use camino::Utf8Path;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

/// Every started process has a pipe on this descriptor, which it can open as `/dev/fd/198`.
/// Verdicts travel there, so that nothing a test prints can pass for one.
pub const RESULTS_FD: i32 = 198;

/// And one on this, from which a [fork server](forks) reads.
pub const REQUESTS_FD: i32 = RESULTS_FD - 1;

/// A program to start, with its whole environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    #[serde(with = "as_pairs")]
    pub env: Environment,
}

pub type Environment = BTreeMap<OsString, OsString>;

impl Process {
    pub fn with_args(&self, args: impl IntoIterator<Item: Into<OsString>>) -> Process {
        let mut process = self.clone();
        process.args.extend(args.into_iter().map(Into::into));
        process
    }

    /// `LD_PRELOAD` cannot hold a path with a space, but the search path can.
    pub fn with_preload(mut self, library: &Utf8Path) -> Process {
        let search_path = self.env.entry("LD_LIBRARY_PATH".into()).or_default();
        search_path.push(format!(":{}", library.parent().unwrap_or(library)));
        self.env.insert("LD_PRELOAD".into(), library.file_name().unwrap_or_default().into());
        self
    }

    pub fn with_env(mut self, variables: &BTreeMap<String, String>) -> Process {
        self.env.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        self
    }
}

/// JSON's keys are text, which a variable's name need not be.
mod as_pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Environment;

    pub fn serialize<S: Serializer>(env: &Environment, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(env)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Environment, D::Error> {
        Ok(Vec::deserialize(input)?.into_iter().collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
    /// The pipe on [`RESULTS_FD`].
    Results,
}

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Code(i32),
    Signal(i32),
    /// The machine ran out of memory and killed the process.
    OutOfMemory,
    /// The emulator or its kernel failed, so no test is to blame. Holds the cause, and where the
    /// log is. The launcher's next process starts on a fresh machine.
    MachineFault(String),
}

/// Completes "the process …".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Code(code) => write!(f, "exited with code {code}"),
            Ending::Signal(number) => match Signal::try_from(*number) {
                Ok(signal) => write!(f, "was killed by {signal}"),
                Err(_) => write!(f, "was killed by signal {number}"),
            },
            Ending::OutOfMemory => write!(f, "was killed because the machine ran out of memory"),
            Ending::MachineFault(cause) => write!(f, "was lost with its machine: {cause}"),
        }
    }
}

#[derive(Debug)]
pub enum Activity {
    Output(Stream, Vec<u8>),
    /// The process, or one that it started, made this call, which qemu-user is not known to answer
    /// as the real machine does. It comes once, before any output that was written after the call.
    LeftList(String),
    /// The process reached for this program or network of the host's, which a virtual machine lacks.
    /// It comes once, before any output that was written afterwards.
    NeedsHost(String),
    /// Always last, after all that the process wrote. It does not wait for leaked children, which
    /// are killed.
    Ended(Ending),
}

/// What a back end has said of a process.
#[derive(Clone, Debug, Default)]
pub struct Conduct {
    /// The first call off the allow-list.
    pub left_list: Option<String>,
    /// The program or address of the host's that it reached for.
    pub needs_host: Option<String>,
}

impl Conduct {
    pub fn note(&mut self, activity: Activity) {
        match activity {
            Activity::LeftList(call) => self.left_list = Some(call),
            Activity::NeedsHost(what) => self.needs_host = Some(what),
            Activity::Output(..) | Activity::Ended(_) => {}
        }
    }
}

/// A started process. Dropping it kills the process and all its descendants.
pub trait Running: Send {
    /// What happened next, or `None` if nothing did within `patience`.
    fn next(&mut self, patience: Duration) -> Option<Activity>;

    /// Writes to the pipe on [`REQUESTS_FD`]. If the process is gone, `next` says so.
    fn request(&mut self, _bytes: &[u8]) {}

    /// Kills the process, and undoes what can be undone of its work, so that it can start anew on
    /// another back end. It may have ended already.
    fn retract(self: Box<Self>) {}
}

/// A machine that runs processes, several at once.
pub trait Launcher: Send + Sync {
    /// Starts `process` with an empty standard input and captured output.
    fn start(&self, process: &Process) -> anyhow::Result<Box<dyn Running>>;

    /// Like `start`, but a machine that has to wait for room gives up once `is_served` holds.
    fn start_unless(
        &self,
        process: &Process,
        _is_served: &dyn Fn() -> bool,
    ) -> anyhow::Result<Option<Box<dyn Running>>> {
        self.start(process).map(Some)
    }

    /// Like `start`, but the process waits for gdb to connect to `socket`, which appears once it
    /// is listening.
    fn start_for_debugger(
        &self,
        process: &Process,
        socket: &Path,
    ) -> anyhow::Result<Box<dyn Running>>;

    /// Runs `process` to its end on the harness's own input and output.
    fn attach(&self, process: &Process) -> anyhow::Result<Ending>;

    /// Like `attach`, but a watched machine calls `on_leaving` at once with the first call off the
    /// list. The process runs on.
    fn attach_watched(
        &self,
        process: &Process,
        _on_leaving: &mut dyn FnMut(&str),
    ) -> anyhow::Result<Ending> {
        self.attach(process)
    }
}
