//! Starting a job as the user, and clearing up after it.

use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::fchown;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use anyhow::Result;
use nix::errno::Errno;
use nix::libc;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Gid, Pid, Uid, setgid, setgroups, setsid, setuid};

use crate::wire::{Exit, Job, User};

/// A shell's code for a program that could not be started.
pub const NOT_STARTED: Exit = Exit::Code(127);

pub struct Streams {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
    /// Each with the number that it is to have.
    pub extras: Vec<(OwnedFd, i32)>,
    pub is_terminal: bool,
}

/// Starts `job` in a session of its own. The error is a line for its standard error.
pub fn spawn(job: &Job, user: &User, streams: Streams) -> Result<Pid, String> {
    let start = || -> io::Result<Pid> {
        // The job may open these again through `/dev/fd`.
        let extras = streams.extras.iter().map(|(fd, _)| fd);
        for fd in [&streams.stdout, &streams.stderr].into_iter().chain(extras) {
            fchown(fd, Some(user.uid), None)?;
        }
        let mut command = Command::new(&job.program);
        command.args(&job.args).current_dir(&job.cwd).env_clear().envs(job.env.iter().cloned());
        command.stdin(streams.stdin).stdout(streams.stdout).stderr(streams.stderr);
        let user = user.clone();
        let groups: Vec<_> = user.groups.iter().copied().map(Gid::from_raw).collect();
        let prepare = move || {
            SigSet::empty().thread_set_mask()?;
            setsid()?;
            if streams.is_terminal {
                // SAFETY: this request takes a number, and touches no memory.
                Errno::result(unsafe { libc::ioctl(0, libc::TIOCSCTTY as _, 0) })?;
            }
            for (fd, number) in &streams.extras {
                // SAFETY: nothing in the agent has so high a descriptor.
                Errno::result(unsafe { libc::dup2(fd.as_raw_fd(), *number) })?;
            }
            umask(Mode::from_bits_truncate(user.umask));
            setrlimit(Resource::RLIMIT_CORE, 0, libc::RLIM_INFINITY)?;
            setrlimit(Resource::RLIMIT_STACK, user.stack.0 as _, user.stack.1 as _)?;
            setrlimit(Resource::RLIMIT_NOFILE, user.open_files.0 as _, user.open_files.1 as _)?;
            setgroups(&groups)?;
            setgid(Gid::from_raw(user.gid))?;
            Ok(setuid(Uid::from_raw(user.uid))?)
        };
        // SAFETY: the hook makes only system calls, and does not allocate.
        unsafe { command.pre_exec(prepare) };
        Ok(Pid::from_raw(command.spawn()?.id().cast_signed()))
    };
    start().map_err(|error| {
        format!("xarch: cannot start {} in the virtual machine: {error}\n", job.program.display())
    })
}

/// Gives this thread, and what it starts, a real-time priority.
pub fn schedule_thread(policy: i32, sched_priority: i32) -> nix::Result<()> {
    // SAFETY: the call reads one `sched_param`.
    Errno::result(unsafe {
        libc::sched_setscheduler(0, policy, &libc::sched_param { sched_priority })
    })
    .map(drop)
}

/// Reaps every child that has ended, orphans too, and says how `job` ended if it is among them.
pub fn reap(job: Pid) -> Option<Exit> {
    let mut exit = None;
    while let Some((pid, status)) = wait(libc::WNOHANG) {
        if pid == job {
            exit = status.signal().map(Exit::Signal).or(status.code().map(Exit::Code));
        }
    }
    exit
}

/// Ends all that a job left behind, which is every process but this one.
pub fn kill_the_rest() {
    let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
    while wait(0).is_some() {}
}

/// `nix` cannot express a death by a real-time signal.
fn wait(flags: i32) -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(-1, &mut status, flags | libc::__WALL) };
    (pid > 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status)))
}

/// Tells a death at the kernel's hands from any other `SIGKILL`.
#[derive(Default)]
pub struct OomWatch {
    kills: u64,
}

impl OomWatch {
    pub fn explain(&mut self, exit: Exit) -> Result<Exit> {
        if exit == Exit::Code(0) {
            return Ok(exit);
        }
        let counters = fs::read_to_string("/proc/vmstat")?;
        let kills = counters
            .lines()
            .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
            .unwrap_or(0);
        let is_new = std::mem::replace(&mut self.kills, kills) < kills;
        Ok(if is_new && exit == Exit::Signal(libc::SIGKILL) { Exit::OutOfMemory } else { exit })
    }
}
