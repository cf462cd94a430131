//! Runs processes on this host, natively or under qemu-user, each below a [warden](super::warden).

use std::fs::File;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::children::Emulator;
use super::warden::{self, CONTROL_FD, Custody, Order};
use super::{Activity, Ending, Launcher, Process, REQUESTS_FD, RESULTS_FD, Running, Stream};

/// What QEMU prints when it, and not the program that it runs, has crashed.
const EMULATOR_CRASH_MARKS: [&str; 2] = ["QEMU internal SIG", "qemu: fatal: "];

pub struct Local {
    emulator: Option<Emulator>,
    custody: Custody,
}

impl Local {
    pub fn native() -> Local {
        Local { emulator: None, custody: Custody::Test }
    }

    pub fn emulated(emulator: Emulator) -> Local {
        Local { emulator: Some(emulator), custody: Custody::Test }
    }

    /// For cargo and the compilers.
    pub fn tools() -> Local {
        Local { emulator: None, custody: Custody::Tool }
    }

    fn spawn(
        &self,
        process: &Process,
        custody: Custody,
        mut command: Command,
        pipes: &[(RawFd, RawFd)],
    ) -> anyhow::Result<Warden> {
        let (mut control, theirs) = UnixStream::pair()?;
        let mut inherited = [&[(theirs.as_raw_fd(), CONTROL_FD)], pipes].concat();
        // SAFETY: the hook only calls `fcntl` and `dup2`, which are async-signal-safe, on
        // descriptors that stay open until `spawn` returns.
        unsafe { command.pre_exec(move || renumber(&mut inherited)) };
        let child = command.spawn().context("cannot start xarch's helper process")?;
        let order = Order { process: process.clone(), emulator: self.emulator.clone(), custody };
        let mut line = serde_json::to_vec(&order)?;
        line.push(b'\n');
        let sent = control.write_all(&line);
        let warden = Warden { child, control };
        sent.context("xarch's helper process ended at once")?;
        Ok(warden)
    }
}

/// Moves descriptors to fixed numbers, by way of higher ones in case one is in the other's place.
fn renumber(descriptors: &mut [(RawFd, RawFd)]) -> std::io::Result<()> {
    for (from, _) in descriptors.iter_mut() {
        // SAFETY: duplicating a descriptor touches no memory.
        *from = unsafe { libc::fcntl(*from, libc::F_DUPFD_CLOEXEC, CONTROL_FD + 1) };
    }
    for (from, to) in descriptors {
        // SAFETY: as above; this is a freshly forked process, in which nothing else uses `to`.
        if unsafe { libc::dup2(*from, *to) } < 0 {
            return Err(std::io::Error::last_os_error());
        }
    }
    Ok(())
}

impl Launcher for Local {
    fn start(&self, process: &Process) -> anyhow::Result<Box<dyn Running>> {
        let (stdout, stdout_end) = std::io::pipe()?;
        let (stderr, stderr_end) = std::io::pipe()?;
        let (results, results_end) = std::io::pipe()?;
        let mut command = warden::command();
        command.stdin(Stdio::null()).stdout(stdout_end).stderr(stderr_end);
        let (requests_end, requests) = std::io::pipe()?;
        let ends = [(results_end.as_raw_fd(), RESULTS_FD), (requests_end.as_raw_fd(), REQUESTS_FD)];
        let ends = if self.custody == Custody::Test { &ends[..] } else { &[] };
        let warden = self.spawn(process, self.custody, command, ends)?;
        // Standard error first: a panic message belongs to the test whose verdict follows it.
        let pipes =
            [(Stream::Stderr, stderr), (Stream::Stdout, stdout), (Stream::Results, results)];
        Ok(Box::new(LocalProcess {
            warden,
            requests,
            pipes: pipes.map(|(stream, pipe)| (stream, OwnedFd::from(pipe).into())).into(),
            ready: Vec::new(),
            ending: None,
            emulated: self.emulator.is_some(),
            emulator_complaint: None,
        }))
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
        self.start(&process)
    }

    fn attach(&self, process: &Process) -> anyhow::Result<Ending> {
        Ok(self.spawn(process, Custody::Foreground, warden::command(), &[])?.ending())
    }
}

struct Warden {
    child: Child,
    control: UnixStream,
}

impl Warden {
    fn ending(&mut self) -> Ending {
        let mut reply = Vec::new();
        let ending = self.control.read_to_end(&mut reply).ok();
        ending
            .and_then(|_| serde_json::from_slice(&reply).ok())
            .unwrap_or_else(|| Ending::MachineFault("xarch's helper process was killed".into()))
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        // Either fails only if the warden is gone already.
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.child.wait();
    }
}

struct LocalProcess {
    warden: Warden,
    requests: std::io::PipeWriter,
    pipes: Vec<(Stream, File)>,
    /// Streams that the last `poll` found readable, next one last.
    ready: Vec<Stream>,
    ending: Option<Ending>,
    emulated: bool,
    emulator_complaint: Option<String>,
}

impl LocalProcess {
    fn wait(&mut self, patience: Duration) {
        let patience = if self.ending.is_some() { Duration::ZERO } else { patience };
        let pipes = self.pipes.iter().map(|(_, pipe)| pipe.as_fd());
        let mut polled: Vec<PollFd> = pipes
            .chain([self.warden.control.as_fd()])
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
            .collect();
        let timeout = PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX);
        while poll(&mut polled, timeout) == Err(nix::Error::EINTR) {}
        let mut readable: Vec<bool> = polled.iter().map(|fd| fd.any() == Some(true)).collect();
        let has_ended = readable.pop() == Some(true);
        let streams = self.pipes.iter().zip(readable).filter(|(_, readable)| *readable);
        self.ready = streams.map(|((stream, _), _)| *stream).rev().collect();
        if has_ended && self.ending.is_none() {
            self.ending = Some(self.warden.ending());
            // The pipes may have filled since they were polled.
            self.wait(Duration::ZERO);
        }
    }

    fn read(&mut self, stream: Stream) -> Option<Vec<u8>> {
        let position = self.pipes.iter().position(|(open, _)| *open == stream)?;
        let mut buffer = [0; 64 * 1024];
        let length = self.pipes[position].1.read(&mut buffer).unwrap_or(0);
        if length == 0 {
            self.pipes.remove(position);
            return None;
        }
        if self.emulated && stream == Stream::Stderr {
            let text = String::from_utf8_lossy(&buffer[..length]);
            let complaint = |line: &&str| EMULATOR_CRASH_MARKS.iter().any(|m| line.contains(m));
            if let Some(line) = text.lines().find(complaint) {
                self.emulator_complaint = Some(line.to_owned());
            }
        }
        Some(buffer[..length].to_vec())
    }
}

impl Running for LocalProcess {
    fn request(&mut self, bytes: &[u8]) {
        let _ = self.requests.write_all(bytes);
    }

    fn next(&mut self, patience: Duration) -> Option<Activity> {
        loop {
            if self.ready.is_empty() {
                self.wait(patience);
            }
            let Some(stream) = self.ready.pop() else {
                break;
            };
            if let Some(bytes) = self.read(stream) {
                return Some(Activity::Output(stream, bytes));
            }
        }
        Some(Activity::Ended(match (self.ending.clone()?, &self.emulator_complaint) {
            (Ending::Signal(_), Some(line)) => {
                Ending::MachineFault(format!("QEMU crashed: {line}"))
            }
            (ending, _) => ending,
        }))
    }
}
