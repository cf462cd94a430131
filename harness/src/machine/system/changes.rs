//! What a guest has changed in the shared folders, so that it can be undone.
//!
//! QEMU makes every such change with a call on a folder's descriptor and a name. A seccomp filter
//! holds each of those calls until it is noted here, so other processes' files are never taken for
//! the guest's, and the guest itself sees nothing.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{AccessFlags, access};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::process::watch::journal::{self, Intent, Journal, Note};

/// Keeping changes costs a copy of each file that is written over.
#[derive(Clone, Copy)]
pub enum Undoing {
    Possible,
    Never,
}

#[derive(Default)]
pub struct Changes {
    /// With the file that holds its copies. Most processes change nothing, and need none.
    journal: Option<(Journal, File)>,
    notes: Vec<Note>,
}

impl Changes {
    /// Runs `start`, and notes the work of the processes that it starts. Nothing is noted where the
    /// host's kernel refuses the filter.
    pub fn follow<T: Send>(record: &Arc<Mutex<Changes>>, start: impl FnOnce() -> T + Send) -> T {
        // A filter binds the thread that installs it, and all that this starts. So the thread that
        // answers is started from here, and first, since `start` may make such calls itself.
        let (record, (installed, listener)) = (record.clone(), mpsc::channel());
        std::thread::spawn(move || listener.recv().map(|listener| listen(&listener, &record)));
        let filtered = move || {
            let _ = install_filter().map(|listener| installed.send(listener));
            start()
        };
        std::thread::scope(|scope| scope.spawn(filtered).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn undo(self) {
        if let Some((_, store)) = &self.journal {
            journal::undo(&self.notes, store);
        }
    }

    fn note(&mut self, intent: Intent) -> std::io::Result<()> {
        let (journal, _) = match &mut self.journal {
            Some(open) => open,
            None => {
                let store = tempfile::tempfile()?;
                self.journal.insert((Journal::new(store.try_clone()?), store))
            }
        };
        let (notes, sequel) = journal.before(intent);
        // The filter shows no result. Undoing a change that failed finds nothing to do.
        self.notes.extend(notes.into_iter().chain(journal.after(sequel, Ok(()))));
        Ok(())
    }
}

fn intent(call: &libc::seccomp_notif) -> Option<Intent> {
    let path = |at: usize| path_of(call.pid, call.data.args[at], call.data.args[at + 1]);
    Some(match call.data.nr.into() {
        libc::SYS_openat if call.data.args[2] & libc::O_EXCL as u64 == 0 => {
            let is_refused =
                |path: &PathBuf| path.exists() && access(path, AccessFlags::W_OK).is_err();
            Intent::Write(path(0).filter(|path| !is_refused(path))?)
        }
        libc::SYS_unlinkat => Intent::Remove(path(0)?),
        libc::SYS_renameat | libc::SYS_renameat2 => Intent::Rename(path(0)?, path(2)?),
        libc::SYS_symlinkat => Intent::Make(path(1)?),
        libc::SYS_linkat => Intent::Make(path(2)?),
        _ => Intent::Make(path(0)?),
    })
}

/// Nothing unless `dir` is a descriptor, which leaves out the files that QEMU opens for itself.
fn path_of(thread: u32, dir: u64, name: u64) -> Option<PathBuf> {
    let dir = fs::read_link(format!("/proc/{thread}/fd/{}", dir as i32)).ok()?;
    let mut bytes = [0; 256];
    let length = File::open(format!("/proc/{thread}/mem")).ok()?.read_at(&mut bytes, name).ok()?;
    let name = CStr::from_bytes_until_nul(&bytes[..length]).ok()?;
    Some(dir.join(OsStr::from_bytes(name.to_bytes())))
}

fn install_filter() -> anyhow::Result<OwnedFd> {
    let has_flag = |flag: i32| {
        let (length, flag) = (SeccompCmpArgLen::Dword, flag as u64);
        SeccompRule::new(vec![SeccompCondition::new(
            2,
            length,
            SeccompCmpOp::MaskedEq(flag),
            flag,
        )?])
    };
    let writes = vec![has_flag(libc::O_CREAT)?, has_flag(libc::O_WRONLY)?, has_flag(libc::O_RDWR)?];
    let always = [
        libc::SYS_mkdirat,
        libc::SYS_mknodat,
        libc::SYS_symlinkat,
        libc::SYS_linkat,
        libc::SYS_renameat,
        libc::SYS_renameat2,
        libc::SYS_unlinkat,
    ];
    let rules = always.map(|call| (call, Vec::new())).into_iter();
    let rules = rules.chain([(libc::SYS_openat, writes)]).collect();
    let host = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), host)?;
    let mut code = BpfProgram::try_from(filter)?;
    // seccompiler has no name for this action.
    for step in code.iter_mut().filter(|step| step.k == libc::SECCOMP_RET_TRACE) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    let program =
        libc::sock_fprog { len: code.len().try_into()?, filter: code.as_mut_ptr().cast() };
    // The last has no effect here, but is refused by kernels too old to let a held call go on.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
        | libc::SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
    nix::sys::prctl::set_no_new_privs()?;
    // SAFETY: the call reads the program, whose steps have the kernel's layout, and returns a new
    // descriptor.
    unsafe {
        let listener =
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
        Ok(OwnedFd::from_raw_fd(Errno::result(listener)?.try_into()?))
    }
}

/// Returns when the last process with the filter has gone.
fn listen(listener: &OwnedFd, record: &Mutex<Changes>) {
    loop {
        let mut polled = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
        if poll(&mut polled, PollTimeout::NONE).is_err() {
            continue;
        }
        if polled[0].revents().is_some_and(|it| it.contains(PollFlags::POLLHUP)) {
            return;
        }
        // SAFETY: zeroes are valid for the notice, and each request takes the type that it is given.
        // Either fails only if the caller has been killed or interrupted.
        unsafe {
            let mut call: libc::seccomp_notif = std::mem::zeroed();
            if libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) == 0 {
                // With no room for a note, the change only cannot be undone.
                let _ = intent(&call).map(|intent| record.lock().unwrap().note(intent));
                let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
                libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer);
            }
        }
    }
}
