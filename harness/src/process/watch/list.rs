//! The allow-list: what qemu-user is known to do as the real machine does. `docs/allow-list.md`
//! gives the reasons, and the fixture `allow-list` has a probe that earns each entry.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};
use std::sync::LazyLock;

use nix::errno::Errno;

use super::callers::Caller;
use super::history::{Doing, Pages, Past, Period, Thread};
use super::log::Call;
use super::{LOG_FD, SOCKET_FD};

/// The releases of QEMU whose source was read, and with which the probes run.
pub const QEMU_SERIES: &str = "10.0";

/// What has happened before a call.
pub struct Scene<'a> {
    pub pages: Pages,
    pub history: &'a Past,
    pub period: Period,
    pub thread: &'a Thread,
}

pub struct Entry {
    /// The test that makes each of these calls under both back ends.
    pub probe: &'static str,
    /// Separated by spaces.
    pub calls: &'static str,
    allows: fn(&Call, &Scene) -> bool,
}

const fn on(probe: &'static str, calls: &'static str, allows: fn(&Call, &Scene) -> bool) -> Entry {
    Entry { probe, calls, allows }
}

fn always(_: &Call, _: &Scene) -> bool {
    true
}

pub const SYSTEM_CALLS: &[Entry] = &[
    on("start_up", "brk set_tid_address exit", always),
    on("start_up", "exit_group", |_, scene| scene.period == Period::Running),
    // QEMU refuses these three. The C library does without them.
    on("start_up", "set_robust_list rseq", |_, scene| {
        scene.period == Period::Loading || scene.thread.calls < 2
    }),
    on("threads", "clone3", |_, scene| scene.thread.doing == Doing::WithSignalsBlocked),
    on("threads", "clone", |call, scene| {
        let is_known =
            call.word(0) == THREAD || call.word(0) == SPAWN && scene.history.is_log_shared;
        is_known && scene.thread.doing == Doing::WithSignalsBlocked
    }),
    on("threads", "futex", |call, _| call.has_only(1, FUTEX_OPERATIONS)),
    on("threads", "gettid sched_yield sched_getaffinity", always),
    on("threads", "prctl", |call, _| matches!(call.number(0), Some(SET_NAME | SET_SUBREAPER))),
    on("identity", "getpid getppid getuid geteuid getgid getegid umask", always),
    on("limits", "prlimit64", |call, _| {
        call.number(0) == Some(0)
            && call.has_only(1, "RLIMIT_STACK RLIMIT_NOFILE")
            && call.number(2) == Some(0)
    }),
    on("time", "clock_gettime clock_nanosleep", |call, _| call.has_only(0, CLOCKS)),
    on("time", "gettimeofday", always),
    on("randomness", "getrandom", always),
    on("allocation", "mmap", mmap),
    on("allocation", "munmap", |call, scene| {
        scene.pages == Pages::Same
            || matches!(scene.thread.doing, Doing::Loading | Doing::NewArena)
            || call.number(1).is_some_and(|length| scene.history.has_mapped(length))
    }),
    on("allocation", "mprotect", mprotect),
    on("allocation", "mremap", |call, scene| {
        let is_mallocs = |length| length >= LEAST_MAPPED_BLOCK && scene.history.has_mapped(length);
        call.number(1).is_some_and(is_mallocs) && call.number(3) == Some(MREMAP_MAYMOVE)
    }),
    on("allocation", "madvise", |call, scene| {
        let is_threads_stack = scene.thread.doing == Doing::WithSignalsBlocked;
        call.word(2) == "MADV_DONTNEED" && (is_threads_stack || is_in_arena(call, scene))
    }),
    on("mappings", "msync", |_, scene| scene.pages == Pages::Same),
    on("files", "openat", |call, scene| call.has_only(2, OPEN_FLAGS) && may_open(call, scene)),
    on("files", "read readv pread64 pwrite64 ftruncate fsync fdatasync flock", always),
    on("files", "lseek", |call, _| {
        call.has_only(call.arguments.len() - 1, "SEEK_SET SEEK_CUR SEEK_END")
    }),
    on("files", "copy_file_range fchmod", always),
    on("files", "write", |call, scene| {
        scene.pages == Pages::Same || !scene.history.may_fill_pipe(call, scene.thread)
    }),
    on("files", "writev sendfile", |_, scene| !may_meet_small_pipe(scene)),
    // On s390x, `fstat` loses the times' nanoseconds. The interposer reports a test that calls it.
    on("metadata", "fstat newfstatat", may_stat),
    on("metadata", "statx", |call, scene| {
        call.has_only(3, "STATX_ALL STATX_BASIC_STATS STATX_BTIME") && may_stat(call, scene)
    }),
    on("metadata", "access faccessat faccessat2 chmod fchmodat utimensat", has_ordinary_paths),
    on("folders", "mkdir mkdirat rmdir unlink unlinkat rename renameat chdir", has_ordinary_paths),
    on("folders", "getdents64 getcwd", always),
    on("links", "link linkat symlink symlinkat", has_ordinary_paths),
    on("links", "readlink readlinkat", names_own_program_or_ordinary_path),
    on("descriptors", "close dup", |call, _| !is_log(call, 0)),
    on("descriptors", "dup2 dup3", |call, _| !is_log(call, 1) || shares_log(call)),
    on("descriptors", "fcntl", |call, _| match call.word(1) {
        _ if is_log(call, 0) => false,
        "F_SETFL" => call.has_only(2, OPEN_FLAGS),
        _ => call.has_only(1, "F_GETFD F_SETFD F_GETFL F_DUPFD F_DUPFD_CLOEXEC"),
    }),
    // On POWER, QEMU logs `FIONBIO` as its number. No terminal can be opened from the list.
    on("descriptors", "ioctl", |call, _| call.has_only(1, "TCGETS TIOCGWINSZ FIONBIO 0x8004667e")),
    on("pipes", "pipe2", |call, _| call.number(1).is_some_and(|flags| flags & !PIPE_FLAGS == 0)),
    on("pipes", "poll ppoll", always),
    // A process that goes no further than these may yet turn out to need a server of the host's.
    on("clients", "socket", |call, _| {
        call.has_only(0, "PF_UNIX PF_INET PF_INET6")
            && call.has_only(1, "SOCK_STREAM SOCK_CLOEXEC SOCK_NONBLOCK")
            && call.has_only(2, "IPPROTO_IP IPPROTO_TCP")
    }),
    on("clients", "connect", always),
    on("signals", "sigaltstack", always),
    // QEMU lacks the last real-time signals, which it logs as numbers. Only the C library names 32.
    on("signals", "rt_sigprocmask", |call, _| {
        let mut signals = call.word(1).split(['[', ' ', ']']);
        signals.clone().all(|it| it.parse::<u8>().is_err()) || signals.any(|it| it == "32")
    }),
    on("signals", "rt_sigaction", |call, scene| {
        let is_query = call.number(1) == Some(0) && call.word(0).starts_with("SIG");
        let is_c_librarys = call.has_only(0, "32 33") || scene.period == Period::Spawning;
        is_query || is_c_librarys || call.word(0) == "SIGPIPE" || scene.thread.may_set_handler
    }),
    on("crashes", "rt_sigreturn", always),
    on("crashes", "tgkill", |call, _| call.has_only(2, "SIGIOT SIGABRT")),
    on("children", "execve", names_own_program_or_ordinary_path),
    on("children", "wait4", |call, _| call.number(3) == Some(0)),
    on("children", "kill", |call, _| {
        call.word(0).parse::<i32>().is_ok_and(|pid| pid > 0) && call.word(1) == "SIGKILL"
    }),
];

const THREAD: &str = "CLONE_VM|CLONE_FS|CLONE_FILES|CLONE_SIGHAND|CLONE_THREAD|CLONE_SYSVSEM|\
                      CLONE_SETTLS|CLONE_PARENT_SETTID|CLONE_CHILD_CLEARTID";
/// `posix_spawn`'s flags. The number is `SIGCHLD`.
pub const SPAWN: &str = "CLONE_VM|CLONE_VFORK|0x11";
const FUTEX_OPERATIONS: &str = "FUTEX_WAIT FUTEX_WAKE FUTEX_WAIT_BITSET FUTEX_WAKE_BITSET \
                                FUTEX_PRIVATE_FLAG FUTEX_CLOCK_REALTIME";
const CLOCKS: &str = "CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_REALTIME_COARSE CLOCK_MONOTONIC_COARSE";
const OPEN_FLAGS: &str = "O_RDONLY O_WRONLY O_RDWR O_APPEND O_CREAT O_EXCL O_TRUNC O_CLOEXEC \
                          O_DIRECTORY O_NOFOLLOW O_NONBLOCK O_NOCTTY O_LARGEFILE __O_TMPFILE";
/// `O_CLOEXEC` and `O_NONBLOCK`.
const PIPE_FLAGS: u64 = 0o2004000;
const SET_NAME: u64 = 15;
const SET_SUBREAPER: u64 = 36;
const MREMAP_MAYMOVE: u64 = 1;
/// malloc takes smaller blocks from its arenas.
const LEAST_MAPPED_BLOCK: u64 = 128 << 10;
/// No machine can give a process this much.
const IMPOSSIBLE_LENGTH: u64 = 1 << 46;

pub fn entry(name: &str) -> Option<&'static Entry> {
    static BY_NAME: LazyLock<HashMap<&str, &Entry>> = LazyLock::new(|| {
        let names = |entry: &'static Entry| entry.calls.split(' ').map(move |name| (name, entry));
        SYSTEM_CALLS.iter().flat_map(names).collect()
    });
    BY_NAME.get(name).copied().or((name == REPORT).then_some(&OTHERS_REPORT))
}

/// The call through which the interposer reports. Anyone else's is off the list.
pub const REPORT: &str = "getxattr";
static OTHERS_REPORT: Entry = on("", REPORT, |_, _| false);

pub fn allows(call: &Call, scene: &Scene) -> bool {
    entry(call.name).is_some_and(|entry| (entry.allows)(call, scene))
}

/// Where pages differ, only the shapes that the C library and std ask for are allowed. The
/// interposer reports a test that asks for the same.
fn mmap(call: &Call, scene: &Scene) -> bool {
    let (Some(address), Some(length)) = (call.number(0), call.number(1)) else { return false };
    if scene.thread.doing == Doing::Loading || call.has_flag(3, "MAP_DENYWRITE") {
        return true;
    }
    let is_private = call.has_only(3, "MAP_PRIVATE MAP_ANONYMOUS MAP_NORESERVE MAP_STACK");
    let is_reservation = is_private && call.word(2) == "PROT_NONE";
    let is_arena = is_reservation && length.is_power_of_two() && length > LEAST_MAPPED_BLOCK;
    if scene.pages == Pages::Same {
        let flags = "MAP_PRIVATE MAP_SHARED MAP_ANONYMOUS MAP_NORESERVE MAP_STACK MAP_FIXED";
        let is_placed_safely = match call.has_flag(3, "MAP_FIXED") {
            true => scene.history.is_mapped(address, length),
            false => address == 0 || is_arena,
        };
        let is_shared_code = call.has_flag(3, "MAP_SHARED") && call.has_flag(2, "PROT_EXEC");
        return call.has_only(3, flags) && is_placed_safely && is_plain(call) && !is_shared_code;
    }
    let is_block = call.has_flag(3, "MAP_ANONYMOUS") && call.word(2) == "PROT_READ|PROT_WRITE";
    let is_whole_file =
        call.word(2) == "PROT_READ" && call.word(3) == "MAP_PRIVATE" && call.number(5) == Some(0);
    let is_stack = is_reservation && call.has_flag(3, "MAP_STACK");
    is_arena || address == 0 && (is_private && is_block || is_stack || is_whole_file)
}

fn mprotect(call: &Call, scene: &Scene) -> bool {
    match scene.pages {
        Pages::Same => {
            is_plain(call) && !(call.has_flag(2, "PROT_EXEC") && scene.history.has_shared_memory)
        }
        Pages::Larger => {
            matches!(scene.thread.doing, Doing::Loading | Doing::NewStack | Doing::NewArena)
                || call.word(2) == "PROT_READ|PROT_WRITE" && is_in_arena(call, scene)
        }
    }
}

/// Machines differ in whether memory that is only writable or executable can be read.
fn is_plain(call: &Call) -> bool {
    call.word(2) == "PROT_NONE"
        || call.has_flag(2, "PROT_READ") && call.has_only(2, "PROT_READ PROT_WRITE PROT_EXEC")
}

fn is_in_arena(call: &Call, scene: &Scene) -> bool {
    call.number(0).is_some_and(|address| scene.history.is_in_arena(address))
}

/// A pipe holds 16 pages, and its `st_blksize` is one.
fn may_meet_small_pipe(scene: &Scene) -> bool {
    scene.pages == Pages::Larger && scene.history.has_pipe
}

fn is_log(call: &Call, index: usize) -> bool {
    [LOG_FD, SOCKET_FD].into_iter().any(|log| call.number(index) == Some(log as u64))
}

/// The interposer's call.
pub fn shares_log(call: &Call) -> bool {
    call.number(0) == Some(SOCKET_FD as u64) && call.number(1) == Some(LOG_FD as u64)
}

fn may_stat(call: &Call, scene: &Scene) -> bool {
    match call.strings().next() {
        None | Some(b"") => scene.thread.has_just_opened || !may_meet_small_pipe(scene),
        Some(_) => has_ordinary_paths(call, scene),
    }
}

fn may_open(call: &Call, scene: &Scene) -> bool {
    match call.string(1).unwrap_or_default() {
        b"/proc/self/maps" => scene.thread.may_read_maps,
        // The interposer.
        path if scene.period == Period::Loading && path.starts_with(b"/proc/") => true,
        // QEMU shows the sysroot's folders in place of these.
        path if matches!(folders(path)[..], [] | [b"lib" | b"lib64"]) && path.starts_with(b"/") => {
            false
        }
        _ => names_own_program_or_ordinary_path(call, scene),
    }
}

fn names_own_program_or_ordinary_path(call: &Call, scene: &Scene) -> bool {
    call.strings().eq([b"/proc/self/exe"]) || has_ordinary_paths(call, scene)
}

/// The kernel's own file systems describe the host or QEMU. The exceptions are plain devices, and
/// the files from which the C library and std learn how many processors they may use.
fn has_ordinary_paths(call: &Call, scene: &Scene) -> bool {
    call.strings().all(|path| {
        let may_be_at_root =
            path.starts_with(b"/") || path.starts_with(b"..") || scene.history.has_changed_folder;
        match folders(path)[..] {
            _ if !may_be_at_root => true,
            [b"dev", b"null" | b"zero" | b"random" | b"urandom"]
            | [b"dev", b"fd", _]
            | [b"proc", b"self", b"cgroup" | b"mountinfo"]
            | [b"proc", b"sys", b"vm", b"overcommit_memory"]
            | [b"sys", b"fs", b"cgroup", ..]
            | [b"sys", b"devices", b"system", b"cpu", b"online" | b"possible"] => true,
            [b"dev" | b"proc" | b"sys", ..] => false,
            _ => true,
        }
    })
}

/// The names in `path`, as if it began at the root and held no link.
fn folders(path: &[u8]) -> Vec<&[u8]> {
    let mut names = Vec::new();
    for component in Path::new(OsStr::from_bytes(path)).components() {
        match component {
            Component::Normal(name) => names.push(name.as_bytes()),
            Component::ParentDir => drop(names.pop()),
            _ => {}
        }
    }
    names
}

/// The errors that the host's kernel gives for reasons that hold on any machine. The others may be
/// QEMU's own, or come from a limit that depends on the page size.
pub fn is_ordinary_error(errno: i32) -> bool {
    use Errno::*;
    /// QEMU's codes for restarting a call, and for returning from a signal handler.
    const INTERNAL: [i32; 2] = [512, 513];
    let ordinary = [
        EPERM,
        ENOENT,
        ESRCH,
        EINTR,
        EBADF,
        ECHILD,
        EAGAIN,
        EACCES,
        EEXIST,
        EXDEV,
        ENOTDIR,
        EISDIR,
        ENOTTY,
        ESPIPE,
        EROFS,
        EPIPE,
        ERANGE,
        ENAMETOOLONG,
        ENOTEMPTY,
        ELOOP,
        ETIMEDOUT,
    ];
    ordinary.contains(&Errno::from_raw(errno)) || INTERNAL.contains(&errno)
}

/// One more error that this call may give.
pub fn foreseen_error(call: &Call) -> Option<Errno> {
    match call.name {
        "set_robust_list" | "rseq" => Some(Errno::ENOSYS),
        "readlink" | "readlinkat" | "lseek" | "copy_file_range" => Some(Errno::EINVAL),
        // std finds out whether there is a `statx` by passing it no path.
        "statx" if call.number(1) == Some(0) => Some(Errno::EFAULT),
        "connect" => Some(Errno::ECONNREFUSED),
        REPORT => Some(Errno::EFAULT),
        // QEMU logs only 32 bits of this call's length.
        "mmap" if call.word(2) != "PROT_NONE" && call.word(3) == "MAP_PRIVATE|MAP_ANONYMOUS" => {
            Some(Errno::ENOMEM)
        }
        "mremap" if call.number(2)? >= IMPOSSIBLE_LENGTH => Some(Errno::ENOMEM),
        _ => None,
    }
}

/// `SIGBUS` is not among them: where a file's mapping ends depends on the page size.
pub fn is_ordinary_signal(name: &str) -> bool {
    ["SIGSEGV", "SIGIOT", "SIGABRT", "SIGILL", "SIGTRAP", "SIGPIPE", "SIGCHLD"].contains(&name)
}

/// A function of the C library that the interposer reports, and that a test may call.
pub struct Function {
    pub probe: &'static str,
    /// Separated by spaces.
    pub names: &'static str,
    /// The first arguments that are allowed. If there are none, it does not matter.
    pub arguments: &'static [u64],
    /// Whether it is allowed only where the real page is as large as QEMU's.
    pub depends_on_pages: bool,
}

pub const FUNCTIONS: &[Function] = &[
    // `_SC_CLK_TCK`, `_SC_OPEN_MAX`, `_SC_IOV_MAX`, the sizes of buffers for groups and users, and
    // the numbers of processors.
    Function {
        probe: "configuration",
        names: "sysconf",
        arguments: &[2, 4, 60, 69, 70, 83, 84],
        depends_on_pages: false,
    },
    // `AT_SECURE`. On POWER, `AT_HWCAP` and `AT_HWCAP2` lack bits that the real kernel sets.
    Function {
        probe: "configuration",
        names: "getauxval",
        arguments: &[23],
        depends_on_pages: false,
    },
    Function { probe: "page_size", names: "sysconf", arguments: &[30], depends_on_pages: true },
    Function { probe: "page_size", names: "getauxval", arguments: &[6], depends_on_pages: true },
    Function {
        probe: "page_size",
        names: "getpagesize valloc pvalloc malloc_usable_size pthread_attr_getguardsize",
        arguments: &[],
        depends_on_pages: true,
    },
    Function {
        probe: "mappings",
        names: "mmap mmap64 mprotect",
        arguments: &[],
        depends_on_pages: true,
    },
];

/// Made through `syscall`, these are judged as if their own functions had been called.
pub const SYSTEM_CALLS_BY_CALLER: [&str; 6] =
    ["mmap", "mprotect", "mremap", "madvise", "sigaltstack", "fstat"];

/// std's own calls are all allowed: the probes `start_up`, `threads` and `crashes` make them.
pub fn allows_function(
    name: &str,
    argument: u64,
    pages: Pages,
    caller: impl FnOnce() -> Caller,
) -> bool {
    let allows = |function: &Function| {
        function.names.split(' ').any(|it| it == name)
            && (function.arguments.is_empty() || function.arguments.contains(&argument))
            && (pages == Pages::Same || !function.depends_on_pages)
    };
    FUNCTIONS.iter().any(allows) || caller() == Caller::Runtime
}
