//! Watches a process under qemu-user, and all that it starts, for calls off the [allow-list](list).
//!
//! Three sources write to the log. QEMU logs each system call before it makes it. The
//! interposer, a library in each foreign program, reports calls into the C library. The warden,
//! through [`stops`], tells of programs, of the host's network, and of changes to files.
//!
//! QEMU writes a record in many pieces, so the log is a socket, on which the kernel keeps each
//! process's pieces apart. A pipe is several times cheaper, and the first process writes to one for
//! as long as it is alone. Before it forks, the interposer puts the socket in the pipe's place.

mod callers;
mod history;
pub mod journal;
mod judge;
pub mod list;
mod log;
pub(super) mod stops;

// Compiled for the foreign side, and named here only to be linted.
#[cfg(clippy)]
mod interposer;
#[cfg(clippy)]
const unsafe fn return_address(_level: i32) -> *const u8 {
    std::ptr::null()
}

use std::fs::File;
use std::io::{IoSliceMut, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::socket::{
    ControlMessageOwned, MsgFlags, UnixCredentials, recvmsg, setsockopt, sockopt,
};
use serde::{Deserialize, Serialize};
use xarch_images::PageSize;

pub(super) use self::callers::Callers;
use self::history::Pages;
use self::judge::Judge;
use super::{Activity, REQUESTS_FD};

/// Where QEMU logs: the pipe at first, and later the socket.
const LOG_FD: RawFd = REQUESTS_FD - 1;
const SOCKET_FD: RawFd = LOG_FD - 1;
/// In the warden, the file that takes the earlier content of the files that a process changes.
const STORE_FD: RawFd = super::warden::CONTROL_FD + 1;

/// What the watcher has to know of a machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    /// The real machine's.
    pub page_size: PageSize,
    pub qemu_version: String,
    /// The library made from [`interposer_source`] for the architecture, or why there is none.
    pub interposer: Result<PathBuf, String>,
}

/// A crate for `--crate-type=cdylib -Cpanic=abort`, which needs `RUSTC_BOOTSTRAP`.
pub fn interposer_source() -> String {
    format!(
        "#![no_std]\n#![feature(link_llvm_intrinsics)]\n\
         unsafe extern \"C\" {{\n\
         #[link_name = \"llvm.returnaddress\"] fn return_address(level: i32) -> *const u8;\n}}\n\
         #[panic_handler] fn halt(_: &core::panic::PanicInfo) -> ! {{ loop {{}} }}\n\
         const LOG_FD: i32 = {LOG_FD};\nconst SOCKET_FD: i32 = {SOCKET_FD};\n\
         mod interposer {{\n{}}}\n",
        include_str!("interposer.rs")
    )
}

/// The harness's end of one process's log.
pub(super) struct Watcher {
    log: UnixStream,
    /// Until the first process has stopped writing to it.
    pipe: Option<PipeReader>,
    store: File,
    judge: Judge,
    is_closed: bool,
    has_told_of_departure: bool,
}

/// The kernel's default holds the log of only about thirty calls.
const LOG_CAPACITY: usize = 4 << 20;
const PIPE_CAPACITY: usize = 64 << 10;

impl Watcher {
    /// With the descriptors that the warden is to get.
    pub fn new(
        watch: &Watch,
        callers: Arc<Callers>,
    ) -> std::io::Result<(Watcher, [(OwnedFd, RawFd); 3])> {
        let (log, theirs) = UnixStream::pair()?;
        setsockopt(&log, sockopt::PassCred, &true)?;
        setsockopt(&theirs, sockopt::SndBuf, &LOG_CAPACITY)?;
        log.set_nonblocking(true)?;
        let store = tempfile::tempfile()?;
        let (pipe, pipe_end) = std::io::pipe()?;
        fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        fcntl(&pipe, FcntlArg::F_SETPIPE_SZ(PIPE_CAPACITY as i32))?;
        let inherited = [
            (pipe_end.into(), LOG_FD),
            (theirs.into(), SOCKET_FD),
            (store.try_clone()?.into(), STORE_FD),
        ];
        let pages = if watch.page_size == PageSize::USER { Pages::Same } else { Pages::Larger };
        let judge = Judge::new(pages, callers);
        let watcher = Watcher {
            log,
            pipe: Some(pipe),
            store,
            judge,
            is_closed: false,
            has_told_of_departure: false,
        };
        Ok((watcher, inherited))
    }

    /// Those to wait on.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let socket = (!self.is_closed).then(|| self.log.as_fd());
        socket.into_iter().chain(self.pipe.as_ref().map(AsFd::as_fd))
    }

    /// One read empties the pipe.
    fn read_pipe(&mut self) -> usize {
        let Some(pipe) = &mut self.pipe else { return 0 };
        let mut buffer = [0; PIPE_CAPACITY];
        let Ok(length) = pipe.read(&mut buffer) else { return 0 };
        match length {
            0 => self.pipe = None,
            _ => self.judge.read_first_process(&buffer[..length]),
        }
        length
    }

    /// Judges all that had been logged when it was called. Returns how many bytes it read.
    pub fn catch_up(&mut self) -> usize {
        let mut buffer = [0; 16 << 10];
        let mut sender = nix::cmsg_space!(UnixCredentials);
        let mut total = self.read_pipe();
        // A process may log as fast as this reads, so the socket need never be empty.
        while total <= 2 * LOG_CAPACITY {
            let mut parts = [IoSliceMut::new(&mut buffer)];
            let log = self.log.as_raw_fd();
            let message = match recvmsg::<()>(log, &mut parts, Some(&mut sender), MsgFlags::empty())
            {
                Ok(message) if message.bytes > 0 => message,
                Err(Errno::EINTR) => continue,
                Err(Errno::EAGAIN) => break,
                _ => {
                    self.is_closed = true;
                    break;
                }
            };
            let pid = match message.cmsgs().ok().and_then(|mut all| all.next()) {
                Some(ControlMessageOwned::ScmCredentials(credentials)) => credentials.pid(),
                _ => 0,
            };
            let length = message.bytes;
            // What is in the pipe came first.
            total += self.read_pipe();
            self.judge.read(pid, &buffer[..length]);
            total += length;
            // Each piece takes far more room in the socket than its few bytes.
            total += usize::from(length < buffer.len()) * 256;
        }
        total
    }

    pub fn news(&mut self) -> Option<Activity> {
        // A process that cannot be watched waits to learn that it is wanted all the same.
        if std::mem::take(&mut self.has_told_of_departure) {
            let _ = self.log.write(&[0]);
        }
        let news = self.judge.news.pop_front();
        self.has_told_of_departure = matches!(news, Some(Activity::LeftList(_)));
        news
    }

    pub fn begin_turn(&mut self) {
        self.judge.begin_turn();
    }

    /// Every process must be dead.
    pub fn undo(&mut self) {
        self.catch_up();
        journal::undo(&self.judge.journal, &self.store);
    }
}
