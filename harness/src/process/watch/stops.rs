//! The warden's part of watching. It stops the host's own system calls, QEMU's and any other
//! program's, where they change a file or reach for the network.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::unistd::{Pid, getpid};
use seccompiler::{SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};

use super::journal::{Intent, Journal, Sequel};
use super::list::QEMU_SERIES;
use super::log::Notice;
use super::{LOG_FD, SOCKET_FD, STORE_FD, Watch};
use crate::process::children::tracee::Tracee;

/// Where a call has a path: the argument that holds its folder, if any, and the one that holds it.
#[derive(Clone, Copy)]
struct PathArgument(Option<usize>, usize);

const FIRST: PathArgument = PathArgument(None, 0);
const FIRST_AT: PathArgument = PathArgument(Some(0), 1);
const SECOND_AT: PathArgument = PathArgument(Some(2), 3);

#[derive(Clone, Copy)]
enum Kind {
    /// Its flags follow the path.
    Open(PathArgument),
    Write(PathArgument),
    Make(PathArgument),
    Remove(PathArgument),
    Rename(PathArgument, PathArgument),
    SetMode(PathArgument),
    SetModeOfDescriptor,
    Bind,
    /// With the argument that holds the address. Its length follows.
    Reach(usize),
}

const STOPS: &[(i64, Kind)] = &[
    (libc::SYS_openat, Kind::Open(FIRST_AT)),
    (libc::SYS_truncate, Kind::Write(FIRST)),
    (libc::SYS_mkdirat, Kind::Make(FIRST_AT)),
    (libc::SYS_mknodat, Kind::Make(FIRST_AT)),
    (libc::SYS_linkat, Kind::Make(SECOND_AT)),
    (libc::SYS_symlinkat, Kind::Make(PathArgument(Some(1), 2))),
    (libc::SYS_unlinkat, Kind::Remove(FIRST_AT)),
    (libc::SYS_renameat, Kind::Rename(FIRST_AT, SECOND_AT)),
    (libc::SYS_renameat2, Kind::Rename(FIRST_AT, SECOND_AT)),
    (libc::SYS_fchmodat, Kind::SetMode(FIRST_AT)),
    (libc::SYS_fchmod, Kind::SetModeOfDescriptor),
    (libc::SYS_bind, Kind::Bind),
    (libc::SYS_connect, Kind::Reach(1)),
    (libc::SYS_sendto, Kind::Reach(4)),
];

#[cfg(target_arch = "x86_64")]
const OLDER_STOPS: &[(i64, Kind)] = &[
    (libc::SYS_open, Kind::Open(FIRST)),
    (libc::SYS_creat, Kind::Write(FIRST)),
    (libc::SYS_mkdir, Kind::Make(FIRST)),
    (libc::SYS_mknod, Kind::Make(FIRST)),
    (libc::SYS_link, Kind::Make(PathArgument(None, 1))),
    (libc::SYS_symlink, Kind::Make(PathArgument(None, 1))),
    (libc::SYS_unlink, Kind::Remove(FIRST)),
    (libc::SYS_rmdir, Kind::Remove(FIRST)),
    (libc::SYS_rename, Kind::Rename(FIRST, PathArgument(None, 1))),
    (libc::SYS_chmod, Kind::SetMode(FIRST)),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_STOPS: &[(i64, Kind)] = &[];

/// The calls to stop, each with the rules of which one must hold.
pub fn rules() -> anyhow::Result<Vec<(i64, Vec<SeccompRule>)>> {
    let rule = |index: usize, test, value| {
        let condition = SeccompCondition::new(index as u8, SeccompCmpArgLen::Qword, test, value)?;
        SeccompRule::new(vec![condition])
    };
    let of = |(number, kind): &(i64, Kind)| {
        let rules = match *kind {
            Kind::Open(PathArgument(_, path)) => [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT]
                .map(|flag| rule(path + 1, SeccompCmpOp::MaskedEq(flag as u64), flag as u64))
                .into(),
            Kind::Reach(address) => vec![rule(address, SeccompCmpOp::Ne, 0)],
            _ => Vec::new(),
        };
        Ok((*number, rules.into_iter().collect::<Result<_, _>>()?))
    };
    STOPS.iter().chain(OLDER_STOPS).map(of).collect()
}

/// What is left to do when a call returns.
enum Pending {
    OpeningLog,
    Change(Sequel),
}

pub struct Stops {
    log: File,
    pipe: File,
    /// It stays open so that the loader can be given a path with no space, colon or comma.
    interposer: Result<File, String>,
    journal: Option<Journal>,
    pending: HashMap<Pid, Pending>,
    has_bound: bool,
}

impl Stops {
    /// # Safety
    /// The harness has opened the watcher's descriptors, and nothing else here owns them.
    pub unsafe fn new(watch: &Watch) -> nix::Result<Stops> {
        // SAFETY: the caller's promise.
        let [log, pipe, store] =
            [SOCKET_FD, LOG_FD, STORE_FD].map(|it| unsafe { File::from_raw_fd(it) });
        fcntl(&store, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        let version = &watch.qemu_version;
        let interposer = match version.split('.').take(2).eq(QEMU_SERIES.split('.')) {
            true => watch.interposer.clone(),
            false => Err(format!("any call under QEMU {version}: the list is for {QEMU_SERIES}")),
        };
        let interposer = interposer.and_then(|path| File::open(path).map_err(|it| it.to_string()));
        let journal = Some(Journal::new(store));
        Ok(Stops { log, pipe, interposer, journal, pending: HashMap::new(), has_bound: false })
    }

    /// For a process that will never be started anew.
    pub fn keep_no_journal(&mut self) {
        self.journal = None;
    }

    /// Why no process can be watched, if that is so.
    pub fn obstacle(&self) -> Option<&str> {
        self.interposer.as_ref().err().map(String::as_str)
    }

    /// Returns once the harness wants the process to run unwatched. Nothing of it could be undone.
    pub fn ask_to_run_unwatched(&self, reason: &str) -> std::io::Result<()> {
        Notice::Unwatched(reason.to_owned()).send(&self.log);
        (&self.log).read_exact(&mut [0])
    }

    /// Announces a foreign program, and returns the options with which QEMU logs it.
    pub fn options_for(
        &self,
        warden: Pid,
        pid: Pid,
        program: &Path,
        preloaded: Option<&OsStr>,
    ) -> Vec<OsString> {
        let log = fs::read_link(format!("/proc/{pid}/fd/{LOG_FD}")).ok();
        let has_socket = log == fs::read_link(format!("/proc/self/fd/{SOCKET_FD}")).ok();
        let is_first = pid == getpid();
        let obstacle = match &self.interposer {
            Err(reason) => reason,
            Ok(_) if !(is_first || has_socket) => "a program started without xarch's log",
            // QEMU would split the variable there.
            Ok(_) if preloaded.is_some_and(|list| list.as_bytes().contains(&b',')) => {
                "a program with a comma in LD_PRELOAD"
            }
            Ok(interposer) => {
                let notice = Notice::Program { pid: pid.as_raw(), path: program.into() };
                notice.send(if is_first { &self.pipe } else { &self.log });
                let mut variable = OsString::from("LD_PRELOAD=");
                variable.extend(preloaded.into_iter().flat_map(|list| [list, OsStr::new(":")]));
                variable.push(format!("/proc/{warden}/fd/{}", interposer.as_raw_fd()));
                let options = ["-d", "strace", "-D", &log_path(), "-E"].map(OsString::from);
                return options.into_iter().chain([variable]).collect();
            }
        };
        Notice::Unwatched(obstacle.to_owned()).send(&self.log);
        Vec::new()
    }

    /// For a first process that is the host's, and so has no interposer to do it.
    pub fn share_log(&self) {
        // SAFETY: this touches no memory, and `pipe` is left with an open descriptor.
        unsafe { libc::dup2(SOCKET_FD, LOG_FD) };
    }

    pub fn note_host_program(&self, pid: Pid, program: &Path) {
        Notice::HostProgram { pid: pid.as_raw(), path: program.display().to_string() }
            .send(&self.log);
    }

    /// A fork server's next turn may be undone by itself.
    pub fn note_fork_of_root(&mut self) {
        self.journal.iter_mut().for_each(Journal::start_afresh);
    }

    pub fn awaits_return(&self, pid: Pid) -> bool {
        self.pending.contains_key(&pid)
    }

    pub fn on_call(&mut self, tracee: &mut Tracee) -> anyhow::Result<()> {
        let mut stops = STOPS.iter().chain(OLDER_STOPS);
        let (_, kind) = stops.find(|(number, _)| *number == tracee.number()).context("no stop")?;
        let intent = match *kind {
            Kind::Open(place) => {
                if tracee.string(place.1)? == *log_path() {
                    self.pending.insert(tracee.pid, Pending::OpeningLog);
                    return Ok(());
                }
                match tracee.argument(place.1 + 1) as i32 & libc::O_EXCL {
                    0 => Intent::Write(target(tracee, place)?),
                    _ => Intent::Make(name(tracee, place)?),
                }
            }
            Kind::Write(place) => Intent::Write(target(tracee, place)?),
            Kind::Make(place) => Intent::Make(name(tracee, place)?),
            Kind::Remove(place) => Intent::Remove(name(tracee, place)?),
            Kind::Rename(from, to) => {
                let (from, to) = (name(tracee, from)?, name(tracee, to)?);
                let flags =
                    if tracee.number() == libc::SYS_renameat2 { tracee.argument(4) } else { 0 };
                match flags as u32 & libc::RENAME_EXCHANGE {
                    0 => Intent::Rename(from, to),
                    _ => Intent::Exchange(from, to),
                }
            }
            Kind::SetMode(place) => Intent::SetMode(target(tracee, place)?),
            Kind::SetModeOfDescriptor => {
                Intent::SetMode(tracee.resolve(Some(0), Path::new("")).canonicalize()?)
            }
            Kind::Bind => {
                self.has_bound = true;
                let Address::File(path) = address(tracee, 1)? else { return Ok(()) };
                Intent::Make(in_real_folder(&tracee.resolve(None, &path))?)
            }
            Kind::Reach(index) => {
                let peer = match address(tracee, index)? {
                    Address::Internet(peer) if self.is_hosts(peer) => peer.to_string(),
                    Address::File(path)
                        if !self.has_bound && tracee.resolve(None, &path).exists() =>
                    {
                        path.display().to_string()
                    }
                    _ => return Ok(()),
                };
                Notice::HostServer(peer).send(&self.log);
                return Ok(());
            }
        };
        if let Some(journal) = &mut self.journal {
            let (notes, sequel) = journal.before(intent);
            notes.into_iter().for_each(|note| Notice::Journal(note).send(&self.log));
            self.pending.insert(tracee.pid, Pending::Change(sequel));
        }
        Ok(())
    }

    pub fn on_return(&mut self, mut tracee: Tracee) -> anyhow::Result<()> {
        match (self.pending.remove(&tracee.pid), &mut self.journal) {
            // A socket cannot be opened, and a new descriptor would take the program's first number.
            (Some(Pending::OpeningLog), _) => {
                tracee.set_result(LOG_FD.into());
                tracee.write_registers()?;
            }
            (Some(Pending::Change(sequel)), Some(journal)) => {
                let notes = journal.after(sequel, tracee.outcome());
                notes.into_iter().for_each(|note| Notice::Journal(note).send(&self.log));
            }
            _ => {}
        }
        Ok(())
    }

    /// A server on the loopback address is the host's, unless the test may have started it.
    fn is_hosts(&self, peer: SocketAddr) -> bool {
        let address = peer.ip().to_canonical();
        !(address.is_loopback() || address.is_unspecified())
            || !self.has_bound && crate::process::ports::has_tcp_server(peer.port())
    }
}

fn log_path() -> String {
    format!("/dev/fd/{LOG_FD}")
}

/// The entry that a path names, which may be a link.
fn name(tracee: &Tracee, PathArgument(folder, path): PathArgument) -> anyhow::Result<PathBuf> {
    in_real_folder(&tracee.resolve(folder, tracee.string(path)?.as_ref()))
}

/// The file that a path leads to, which need not exist.
fn target(tracee: &Tracee, place: PathArgument) -> anyhow::Result<PathBuf> {
    /// The kernel follows no more.
    const MOST_LINKS: usize = 40;
    let mut path = name(tracee, place)?;
    for _ in 0..MOST_LINKS {
        let Ok(next) = path.read_link() else { break };
        path = in_real_folder(&path.with_file_name("").join(next))?;
    }
    let is_kernels = ["/proc", "/sys"].iter().any(|top| path.starts_with(top));
    anyhow::ensure!(!is_kernels, "no file to keep");
    Ok(path)
}

fn in_real_folder(path: &Path) -> anyhow::Result<PathBuf> {
    let (folder, name) = path.parent().zip(path.file_name()).context("no name")?;
    Ok(folder.canonicalize()?.join(name))
}

enum Address {
    File(PathBuf),
    Internet(SocketAddr),
}

fn address(tracee: &Tracee, index: usize) -> anyhow::Result<Address> {
    let mut bytes = [0; size_of::<libc::sockaddr_storage>()];
    let length = bytes.len().min(tracee.argument(index + 1) as u32 as usize);
    tracee.read(tracee.argument(index), &mut bytes[..length])?;
    let port = u16::from_be_bytes([bytes[2], bytes[3]]);
    let ip = match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
        libc::AF_INET => IpAddr::from(<[u8; 4]>::try_from(&bytes[4..8])?),
        libc::AF_INET6 => IpAddr::from(<[u8; 16]>::try_from(&bytes[8..24])?),
        libc::AF_UNIX if bytes[2] != 0 => {
            let path = std::ffi::CStr::from_bytes_until_nul(&bytes[2..])?;
            return Ok(Address::File(OsStr::from_bytes(path.to_bytes()).into()));
        }
        _ => anyhow::bail!("neither a file nor the internet"),
    };
    Ok(Address::Internet(SocketAddr::new(ip, port)))
}
