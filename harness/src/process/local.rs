//! Runs processes on this host, natively or under qemu-user, each below a [warden](super::warden).

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use command_fds::{CommandFdExt, FdMapping};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::children::Emulator;
use super::warden::{self, CONTROL_FD, Commission, Custody};
use super::watch::{Callers, Watch, Watcher};
use super::{Activity, Ending, Launcher, Process, REQUESTS_FD, RESULTS_FD, Running, Stream};

/// How long the log is left to fill after it was read. Waking at each of QEMU's writes would cost
/// more than the calls that they describe.
const LOG_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_COMPLAINT: usize = 256;

pub struct Local {
    emulator: Option<Emulator>,
    watch: Option<Watch>,
    callers: Arc<Callers>,
    custody: Custody,
}

impl Local {
    pub fn native() -> Local {
        Local { emulator: None, watch: None, callers: Arc::default(), custody: Custody::Test }
    }

    pub fn emulated(emulator: Emulator) -> Local {
        Local { emulator: Some(emulator), ..Local::native() }
    }

    /// Its processes report [`Activity::LeftList`] and [`Activity::NeedsHost`], and can be retracted.
    pub fn watched(emulator: Emulator, watch: Watch) -> Local {
        Local { watch: Some(watch), ..Local::emulated(emulator) }
    }

    /// For cargo and the compilers.
    pub fn tools() -> Local {
        Local { custody: Custody::Tool, ..Local::native() }
    }

    fn unwatched(&self) -> Local {
        Local { emulator: self.emulator.clone(), custody: self.custody, ..Local::native() }
    }

    fn spawn(
        &self,
        process: &Process,
        custody: Custody,
        mut command: Command,
        mut inherited: Vec<(OwnedFd, RawFd)>,
    ) -> anyhow::Result<LocalProcess> {
        let (mut control, theirs) = UnixStream::pair()?;
        inherited.push((theirs.into(), CONTROL_FD));
        let mut watcher = None;
        if let Some(watch) = &self.watch {
            let (ours, theirs) = Watcher::new(watch, self.callers.clone())?;
            watcher = Some(ours);
            inherited.extend(theirs);
        }
        let mapping = |(parent_fd, child_fd)| FdMapping { parent_fd, child_fd };
        command.fd_mappings(inherited.into_iter().map(mapping).collect())?;
        let child = command.spawn().context("cannot start xarch's helper process")?;
        // No test knows this name, so none can print a message of QEMU's.
        let emulator_name = format!("qemu-{:016x}", RandomState::new().hash_one(()));
        let crash_mark = format!("{emulator_name}: QEMU internal SIG");
        let (emulator, watch) = (self.emulator.clone(), self.watch.clone());
        let order =
            Commission { process: process.clone(), emulator, emulator_name, watch, custody };
        let mut line = serde_json::to_vec(&order)?;
        line.push(b'\n');
        let sent = control.write_all(&line);
        let process = LocalProcess {
            warden: child,
            control,
            watcher,
            is_log_busy: false,
            requests: None,
            pipes: Vec::new(),
            ready: Vec::new(),
            held: None,
            ending: None,
            crash_mark,
            recent_errors: Vec::new(),
            emulator_complaint: None,
        };
        sent.context("xarch's helper process ended at once")?;
        Ok(process)
    }
}

impl Launcher for Local {
    fn start(&self, process: &Process) -> anyhow::Result<Box<dyn Running>> {
        let (stdout, stdout_end) = std::io::pipe()?;
        let (stderr, stderr_end) = std::io::pipe()?;
        let (results, results_end) = std::io::pipe()?;
        let mut command = warden::command();
        command.stdin(Stdio::null()).stdout(stdout_end).stderr(stderr_end);
        let (requests_end, requests) = std::io::pipe()?;
        let ends = match self.custody {
            Custody::Test => {
                vec![(results_end.into(), RESULTS_FD), (requests_end.into(), REQUESTS_FD)]
            }
            _ => Vec::new(),
        };
        let mut started = self.spawn(process, self.custody, command, ends)?;
        // Standard error first: a panic message belongs to the test whose verdict follows it.
        let pipes =
            [(Stream::Stderr, stderr), (Stream::Stdout, stdout), (Stream::Results, results)];
        started.pipes = pipes.map(|(stream, pipe)| (stream, OwnedFd::from(pipe).into())).into();
        started.requests = Some(requests);
        Ok(Box::new(started))
    }

    fn start_for_debugger(
        &self,
        process: &Process,
        socket: &Path,
    ) -> anyhow::Result<Box<dyn Running>> {
        anyhow::ensure!(self.emulator.is_some(), "gdb starts a native program itself");
        // Unlike an option, a variable can be kept from the process's children.
        let mut process = process.clone();
        process.env.insert("QEMU_GDB".into(), socket.into());
        process.env.insert("QEMU_UNSET_ENV".into(), "QEMU_GDB,QEMU_UNSET_ENV".into());
        self.unwatched().start(&process)
    }

    fn attach(&self, process: &Process) -> anyhow::Result<Ending> {
        self.unwatched().attach_watched(process, &mut |_| {})
    }

    fn attach_watched(
        &self,
        process: &Process,
        on_leaving: &mut dyn FnMut(&str),
    ) -> anyhow::Result<Ending> {
        let mut started =
            self.spawn(process, Custody::Foreground, warden::command(), Vec::new())?;
        loop {
            match started.next(Duration::MAX) {
                Some(Activity::Ended(ending)) => return Ok(ending),
                Some(Activity::LeftList(call)) => on_leaving(&call),
                _ => {}
            }
        }
    }
}

struct LocalProcess {
    warden: Child,
    control: UnixStream,
    watcher: Option<Watcher>,
    is_log_busy: bool,
    requests: Option<std::io::PipeWriter>,
    pipes: Vec<(Stream, File)>,
    /// Streams that the last `poll` found readable, next one last.
    ready: Vec<Stream>,
    /// Output that waits until the watcher's news of earlier calls has been told.
    held: Option<Activity>,
    ending: Option<Ending>,
    /// What QEMU prints when it, and not the program that it runs, has crashed.
    crash_mark: String,
    /// QEMU writes that line in pieces.
    recent_errors: Vec<u8>,
    emulator_complaint: Option<String>,
}

impl LocalProcess {
    fn wait(&mut self, patience: Duration) {
        let mut patience = if self.ending.is_some() { Duration::ZERO } else { patience };
        let mut log = self.watcher.as_ref();
        if self.is_log_busy {
            (log, patience) = (None, patience.min(LOG_PAUSE));
        }
        let pipes = self.pipes.iter().map(|(_, pipe)| pipe.as_fd());
        let mut polled: Vec<PollFd> = pipes
            .chain([self.control.as_fd()])
            .chain(log.into_iter().flat_map(Watcher::descriptors))
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
            .collect();
        // `poll` counts whole milliseconds, and must not return before the time is up.
        let milliseconds = patience.as_micros().div_ceil(1000);
        let timeout = PollTimeout::try_from(milliseconds).unwrap_or(PollTimeout::MAX);
        while poll(&mut polled, timeout) == Err(nix::Error::EINTR) {}
        let readable: Vec<bool> = polled.iter().map(|fd| fd.any() == Some(true)).collect();
        let has_ended = readable[self.pipes.len()];
        let streams = self.pipes.iter().zip(readable).filter(|(_, readable)| *readable);
        self.ready = streams.map(|((stream, _), _)| *stream).rev().collect();
        if has_ended && self.ending.is_none() {
            self.ending = Some(self.read_ending());
            // The pipes may have filled since they were polled.
            self.wait(Duration::ZERO);
        }
    }

    fn read_ending(&mut self) -> Ending {
        let mut reply = Vec::new();
        let ending = self.control.read_to_end(&mut reply).ok();
        ending
            .and_then(|_| serde_json::from_slice(&reply).ok())
            .unwrap_or_else(|| Ending::MachineFault("xarch's helper process was killed".into()))
    }

    fn read(&mut self, stream: Stream) -> Option<Activity> {
        let position = self.pipes.iter().position(|(open, _)| *open == stream)?;
        let mut buffer = [0; 64 * 1024];
        let length = self.pipes[position].1.read(&mut buffer).unwrap_or(0);
        if length == 0 {
            self.pipes.remove(position);
            return None;
        }
        if stream == Stream::Stderr {
            self.recent_errors.extend(&buffer[..length]);
            let text = String::from_utf8_lossy(&self.recent_errors);
            if let Some((_, rest)) = text.split_once(&self.crash_mark) {
                self.emulator_complaint = rest.lines().next().map(|it| format!("SIG{it}"));
            }
            self.recent_errors.drain(..self.recent_errors.len().saturating_sub(LONGEST_COMPLAINT));
        }
        Some(Activity::Output(stream, buffer[..length].to_vec()))
    }

    /// The next output, or the end. It returns early for the log.
    fn poll(&mut self, patience: Duration) -> Option<Activity> {
        if self.ready.is_empty() {
            self.wait(patience);
        }
        while let Some(stream) = self.ready.pop() {
            if let Some(output) = self.read(stream) {
                return Some(output);
            }
            if self.ready.is_empty() {
                self.wait(Duration::ZERO);
            }
        }
        Some(Activity::Ended(match (self.ending.clone()?, &self.emulator_complaint) {
            (Ending::Signal(_), Some(line)) => {
                Ending::MachineFault(format!("QEMU crashed: {line}"))
            }
            (ending, _) => ending,
        }))
    }

    /// Returns when the warden has killed everything and ended.
    fn kill(&mut self) {
        // This fails only if the warden is gone already.
        let _ = self.control.shutdown(Shutdown::Write);
        // The warden may be waiting for room in the log.
        self.pipes.clear();
        self.ready.clear();
        while self.watcher.is_some() && self.ending.is_none() {
            self.wait(Duration::MAX);
            self.catch_up();
        }
        let _ = self.warden.wait();
    }

    fn catch_up(&mut self) {
        self.is_log_busy = self.watcher.as_mut().is_some_and(|watcher| watcher.catch_up() > 0);
    }
}

impl Drop for LocalProcess {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Running for LocalProcess {
    fn request(&mut self, bytes: &[u8]) {
        self.watcher.iter_mut().for_each(Watcher::begin_turn);
        let _ = self.requests.as_mut().map(|requests| requests.write_all(bytes));
    }

    fn next(&mut self, patience: Duration) -> Option<Activity> {
        let started = Instant::now();
        let mut remaining = Some(patience);
        loop {
            let news = self.watcher.as_mut().and_then(Watcher::news);
            if let Some(activity) = news.or_else(|| self.held.take()) {
                return Some(activity);
            }
            self.held = self.poll(remaining?);
            // A call is logged before it is made, and so before any output that follows it.
            self.catch_up();
            remaining = patience.checked_sub(started.elapsed());
        }
    }

    fn retract(mut self: Box<Self>) {
        self.kill();
        self.watcher.iter_mut().for_each(Watcher::undo);
    }
}
