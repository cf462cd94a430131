//! What a guest has created in the shared folders, so that it can be removed again.
//!
//! QEMU makes every such change with a call on a folder's descriptor and a name. A seccomp filter
//! holds each of those calls until it is noted here, so other processes' files are never taken for
//! the guest's, and the guest itself sees nothing.

use std::collections::BTreeSet;
use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

#[derive(Default)]
pub struct Leftovers {
    created: BTreeSet<PathBuf>,
    /// Where something older was removed or moved away. What takes its place is kept, since it may
    /// be a new version of the user's file.
    vacated: BTreeSet<PathBuf>,
}

impl Leftovers {
    /// Runs `start`, and notes the work of the processes that it starts. Nothing is noted where the
    /// host's kernel refuses the filter.
    pub fn follow<T: Send>(record: &Arc<Mutex<Leftovers>>, start: impl FnOnce() -> T + Send) -> T {
        // A filter binds the thread that installs it, and all that this starts.
        let filtered = || (install_filter(), start());
        let (listener, started) = std::thread::scope(|scope| scope.spawn(filtered).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        if let Ok(listener) = listener {
            let record = record.clone();
            std::thread::spawn(move || listen(&listener, &record));
        }
        started
    }

    /// A folder stays if another process has put something in it.
    pub fn remove(self) {
        for path in self.created.iter().rev() {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }

    fn note_creation(&mut self, path: PathBuf) {
        if !path.ancestors().any(|it| self.vacated.contains(it)) {
            self.created.insert(path);
        }
    }

    fn note_removal(&mut self, path: &Path) {
        if exists(path) && !self.created.remove(path) {
            self.vacated.insert(path.to_owned());
        }
    }

    fn note_move(&mut self, from: &Path, to: &Path) {
        let within = self.created.range(from.to_owned()..).take_while(|it| it.starts_with(from));
        let moved: Vec<_> = within.cloned().collect();
        self.note_removal(to);
        self.note_removal(from);
        for path in moved {
            self.created.remove(&path);
            let rest = path.components().skip(from.components().count());
            self.note_creation(to.components().chain(rest).collect());
        }
    }

    /// Notes a call that is about to be made.
    fn note(&mut self, call: &libc::seccomp_notif) -> Option<()> {
        let path = |at: usize| path_of(call.pid, call.data.args[at], call.data.args[at + 1]);
        let new = match call.data.nr.into() {
            libc::SYS_unlinkat => return path(0).map(|path| self.note_removal(&path)),
            libc::SYS_renameat | libc::SYS_renameat2 => {
                return path(0).zip(path(2)).map(|(from, to)| self.note_move(&from, &to));
            }
            libc::SYS_symlinkat => path(1)?,
            libc::SYS_linkat => path(2)?,
            _ => path(0)?,
        };
        (!exists(&new)).then(|| self.note_creation(new))
    }
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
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
    let create = libc::O_CREAT as u64;
    let creates =
        SeccompCondition::new(2, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(create), create)?;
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
    let rules = rules.chain([(libc::SYS_openat, vec![SeccompRule::new(vec![creates])?])]).collect();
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
fn listen(listener: &OwnedFd, record: &Mutex<Leftovers>) {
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
                record.lock().unwrap().note(&call);
                let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
                libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer);
            }
        }
    }
}
