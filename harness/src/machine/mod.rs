//! The one thing that the host, user mode and system mode all do: start a process and stream its
//! output. Test protocols, timeouts and retries sit above this, once.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// Every started process has a pipe on this descriptor, which it can open as `/dev/fd/198`.
/// Verdicts travel there, so that nothing a test prints can pass for one.
pub const RESULTS_FD: i32 = 198;

/// A program to start, with its whole environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: BTreeMap<OsString, OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
    /// The pipe on [`RESULTS_FD`].
    Results,
}

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Code(i32),
    Signal(i32),
    /// The machine ran out of memory and killed the process.
    OutOfMemory,
    /// The emulator or its kernel failed, so no test is to blame. Holds the cause, and where the
    /// log is. The launcher's next process starts on a fresh machine.
    MachineFault(String),
}

#[derive(Debug)]
pub enum Activity {
    Output(Stream, Vec<u8>),
    /// Always last, after all that the process wrote. It does not wait for leaked children, which
    /// are killed.
    Ended(Ending),
}

/// A started process. Dropping it kills the process and all its descendants.
pub trait Running: Send {
    /// What happened next, or `None` if nothing did within `patience`.
    fn next(&mut self, patience: Duration) -> Option<Activity>;
}

/// A machine that runs processes, several at once.
pub trait Launcher: Send + Sync {
    /// Starts `process` with an empty standard input and captured output.
    fn start(&self, process: &Process) -> anyhow::Result<Box<dyn Running>>;

    /// Runs `process` to its end on the harness's own input and output.
    fn attach(&self, process: &Process) -> anyhow::Result<Ending>;
}
