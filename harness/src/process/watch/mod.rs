//! Watches a process under qemu-user, and all that it starts, for calls off the [allow-list](list).
//!
//! Three sources write to one socket. QEMU logs each system call before it makes it. The
//! interposer, a library in each foreign program, reports calls into the C library. The warden,
//! through [`stops`], tells of programs, of the host's network, and of changes to files.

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
use std::io::{IoSliceMut, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::socket::{
    ControlMessageOwned, MsgFlags, UnixCredentials, recvmsg, setsockopt, sockopt,
};
use serde::{Deserialize, Serialize};
use xarch_images::PageSize;

pub(super) use self::callers::Callers;
use self::history::Pages;
use self::judge::Judge;
use super::{Activity, REQUESTS_FD};

/// The socket, in the warden and in every watched process.
const LOG_FD: RawFd = REQUESTS_FD - 1;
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
         mod interposer {{\n{}}}\n",
        include_str!("interposer.rs")
    )
}

/// The harness's end of one process's log.
pub(super) struct Watcher {
    log: UnixStream,
    store: File,
    judge: Judge,
    is_closed: bool,
    has_told_of_departure: bool,
}

/// The kernel's default holds the log of only about thirty calls.
const LOG_CAPACITY: usize = 4 << 20;

impl Watcher {
    /// With the descriptors that the warden is to get.
    pub fn new(
        watch: &Watch,
        callers: Arc<Callers>,
    ) -> std::io::Result<(Watcher, [(OwnedFd, RawFd); 2])> {
        let (log, theirs) = UnixStream::pair()?;
        // QEMU writes a record in many pieces. With this, the kernel keeps each process's apart.
        setsockopt(&log, sockopt::PassCred, &true)?;
        setsockopt(&theirs, sockopt::SndBuf, &LOG_CAPACITY)?;
        log.set_nonblocking(true)?;
        let store = tempfile::tempfile()?;
        let inherited = [(theirs.into(), LOG_FD), (store.try_clone()?.into(), STORE_FD)];
        let pages = if watch.page_size == PageSize::USER { Pages::Same } else { Pages::Larger };
        let judge = Judge::new(pages, callers);
        let watcher = Watcher { log, store, judge, is_closed: false, has_told_of_departure: false };
        Ok((watcher, inherited))
    }

    /// To wait on, unless nobody can write to it any more.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        (!self.is_closed).then(|| self.log.as_fd())
    }

    /// Judges all that had been logged when it was called. Returns how many bytes it read.
    pub fn catch_up(&mut self) -> usize {
        let mut buffer = [0; 16 << 10];
        let mut sender = nix::cmsg_space!(UnixCredentials);
        let mut total = 0;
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
