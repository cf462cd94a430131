//! One running qemu-system, and the agent inside it.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use xarch_images::Supervised;

use super::changes::{Changes, Undoing};
use super::memory::Memory;
use super::qemu::{CommandLine, Monitor, Shape};
use super::wire::{self, Reply, Request};
use crate::model::Cancelled;
use crate::tasks::{self, PATIENCE};

/// How often a busy agent speaks.
const HEARTBEAT: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
/// For a boot, or for QEMU to answer.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const LINES_QUOTED: usize = 8;

pub struct Guest {
    qemu: Supervised,
    port: UnixStream,
    pub monitor: Monitor,
    pub memory: Memory,
    /// What it has changed in shared folders since this was last taken.
    changes: Arc<Mutex<Changes>>,
    /// The kernel's console, QEMU's own messages, and what we asked of the machine.
    log: File,
    /// Where the log is kept after a fault, less its ending.
    log_stem: PathBuf,
    /// Counts only the time spent listening, so that a suspended harness sees no hang.
    silence: Duration,
    /// How long QEMU had waited for a processor when the present silence began.
    starved_before: Option<Duration>,
}

impl Guest {
    pub fn start(
        mut line: CommandLine,
        shape: &Shape,
        undoing: Undoing,
        log_stem: PathBuf,
    ) -> anyhow::Result<Guest> {
        let ((port, their_port), (monitor, their_monitor)) =
            (UnixStream::pair()?, UnixStream::pair()?);
        for socket in [&port, &monitor] {
            socket.set_read_timeout(Some(LONGEST_WAIT))?;
            socket.set_write_timeout(Some(LONGEST_SILENCE))?;
        }
        let log = File::from(memfd_create("console", MFdFlags::MFD_CLOEXEC)?);
        nix::fcntl::fcntl(&log, nix::fcntl::F_SETFL(nix::fcntl::OFlag::O_APPEND))?;
        let memory = Memory::new(shape.mebibytes)?;
        line.map(shape, &memory.file)?;
        line.connect(shape, &their_port, &their_monitor, &log)?;
        let mut command = line.finish();
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let changes = Arc::default();
        let qemu = match undoing {
            Undoing::Possible => Changes::follow(&changes, || Supervised::spawn(&mut command)),
            Undoing::Never => Supervised::spawn(&mut command),
        }
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let guest = Guest {
            qemu,
            port,
            monitor: Monitor::new(monitor),
            memory,
            changes,
            log,
            log_stem,
            silence: Duration::ZERO,
            starved_before: None,
        };
        let words: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
        guest.log_line(&format!("started {} {}", command.get_program().display(), words.join(" ")));
        Ok(guest)
    }

    /// A healthy kernel prints nothing, so these lines may be all that the log has.
    pub fn log_line(&self, text: &str) {
        let _ = (&self.log).write_all(format!("xarch: {text}\n").as_bytes());
    }

    pub fn take_changes(&self) -> Changes {
        std::mem::take(&mut self.changes.lock().unwrap())
    }

    /// Ends the machine first, so that it changes nothing more.
    pub fn into_changes(self) -> Changes {
        drop(self.qemu);
        std::mem::take(&mut self.changes.lock().unwrap())
    }

    pub fn resume(&mut self) -> anyhow::Result<()> {
        self.monitor.execute("cont", serde_json::json!({})).map(drop)
    }

    pub fn send(&self, request: &Request, payload: &[u8]) -> anyhow::Result<()> {
        Ok((&self.port).write_all(&wire::encode(request, payload)?)?)
    }

    /// Whether a machine that was left waiting is still there.
    pub fn is_idle(&self) -> bool {
        let mut polled = [PollFd::new(self.port.as_fd(), PollFlags::POLLIN)];
        poll(&mut polled, PollTimeout::ZERO).is_ok()
            && !polled[0].revents().is_some_and(|it| it.contains(PollFlags::POLLHUP))
    }

    /// The agent's next message while it runs a process, unless none comes within `patience`.
    pub fn listen(&mut self, patience: Duration) -> anyhow::Result<Option<(Reply, Vec<u8>)>> {
        let message = self.receive(patience.min(HEARTBEAT))?;
        anyhow::ensure!(!self.is_hung(), hung(self.silence));
        Ok(message)
    }

    /// Time for which a loaded host kept QEMU from running is no sign of a hang.
    fn is_hung(&mut self) -> bool {
        if self.silence < 2 * HEARTBEAT {
            self.starved_before = None;
            return false;
        }
        let waits = self.of_each_thread("schedstat").filter_map(|statistics| {
            statistics.split(' ').nth(1)?.parse().ok().map(Duration::from_nanos)
        });
        let starved = waits.max().unwrap_or_default();
        self.silence
            >= LONGEST_SILENCE + starved.saturating_sub(*self.starved_before.get_or_insert(starved))
    }

    /// One of the files in `/proc` about each of QEMU's threads.
    fn of_each_thread(&self, file: &str) -> impl Iterator<Item = String> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.qemu.child.id()));
        let threads = threads.into_iter().flatten().flatten();
        threads.filter_map(move |thread| fs::read_to_string(thread.path().join(file)).ok())
    }

    /// Waits until no processor has anything to do. Machines restored from a snapshot of a busy one
    /// can stall for seconds, as if an interrupt had been lost.
    pub fn await_rest(&self) {
        let (started, mut quiet_looks) = (Instant::now(), 0);
        while quiet_looks < 5 && started.elapsed() < LONGEST_SILENCE && !tasks::interrupted() {
            std::thread::sleep(Duration::from_millis(1));
            let is_busy = self.of_each_thread("status").any(|status| status.contains("State:\tR"));
            quiet_looks = if is_busy { 0 } else { quiet_looks + 1 };
        }
    }

    /// The agent's next message while it starts.
    pub fn expect(&mut self) -> anyhow::Result<Reply> {
        self.expect_within(LONGEST_WAIT)?.with_context(|| hung(LONGEST_WAIT))
    }

    pub fn expect_within(&mut self, limit: Duration) -> anyhow::Result<Option<Reply>> {
        while self.silence < limit {
            anyhow::ensure!(!tasks::interrupted(), Cancelled);
            if let Some((reply, _)) = self.receive(PATIENCE)? {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }

    fn receive(&mut self, patience: Duration) -> anyhow::Result<Option<(Reply, Vec<u8>)>> {
        let started = Instant::now();
        let mut polled = [PollFd::new(self.port.as_fd(), PollFlags::POLLIN)];
        if poll(&mut polled, PollTimeout::try_from(patience)?) != Ok(1) {
            self.silence += started.elapsed().min(patience);
            return Ok(None);
        }
        self.silence = Duration::ZERO;
        match wire::receive(&mut self.port).context("the link to its agent broke")? {
            (Reply::Failed(cause), _) => bail!("its agent failed: {cause}"),
            message => Ok(Some(message)),
        }
    }

    /// Says why the machine failed, given what was noticed, and keeps its log.
    pub fn post_mortem(&mut self, noticed: &str) -> String {
        // A dying QEMU closes its sockets a moment before it has a status.
        let deadline = Instant::now() + Duration::from_millis(500);
        let status = loop {
            match self.qemu.child.try_wait() {
                Ok(None) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                status => break status.ok().flatten(),
            }
        };
        let mut bytes = Vec::new();
        let _ = self.log.rewind().and_then(|()| self.log.read_to_end(&mut bytes));
        let log = String::from_utf8_lossy(&bytes);
        let panic = log.lines().find_map(|line| line.split_once("Kernel panic - not syncing: "));
        let cause = match (panic, status) {
            (Some((_, reason)), _) => format!("its kernel panicked: {}", reason.trim()),
            (None, Some(status)) if status.success() => "it was shut down from inside".to_owned(),
            (None, Some(status)) => {
                let complaints: Vec<_> = log
                    .lines()
                    .filter(|line| line.starts_with("qemu"))
                    .take(LINES_QUOTED)
                    .collect();
                format!("QEMU ended with {status}\n{}", complaints.join("\n")).trim_end().to_owned()
            }
            (None, None) => noticed.to_owned(),
        };
        let log = format!("{log}xarch: {cause}\n");
        let path = self.log_stem.with_added_extension(format!("{}.log", self.qemu.child.id()));
        let kept = fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| fs::write(&path, &log));
        match kept {
            Ok(()) => format!("{cause}; the console's log is {}", path.display()),
            Err(_) => format!("{cause}; the console's log is:\n{log}"),
        }
    }
}

fn hung(silence: Duration) -> String {
    format!("it hung, and was silent for {} s", silence.as_secs())
}

#[cfg(test)]
mod tests {
    use super::super::wire::{Counted, Exit};
    use super::*;

    #[test]
    fn a_mangled_message_is_an_error_or_another_message() {
        let files = vec![("/run/a".into(), "text".to_owned())];
        let counted = Counted {
            exit: Exit::Code(3),
            output: "é".repeat(9),
            files,
            elapsed: u64::MAX,
            idle: 1,
        };
        let frame = wire::encode(&Reply::Counted(counted), b"payload").unwrap();
        let read = |mut bytes: &[u8]| wire::receive::<Reply>(&mut bytes);
        assert_eq!(read(&frame).unwrap().1, b"payload");
        for at in 0..frame.len() {
            assert!(read(&frame[..at]).is_err());
            for byte in 0..=u8::MAX {
                let mut mangled = frame.clone();
                mangled[at] = byte;
                assert!(read(&mangled).ok().is_none_or(|(_, payload)| payload.len() < frame.len()));
            }
        }
    }
}
