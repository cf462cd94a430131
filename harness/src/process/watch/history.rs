//! What earlier calls tell about the next one. QEMU's log does not name a call's caller, but the C
//! library makes its own calls in fixed sequences.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use nix::errno::Errno;

use super::list;
use super::log::Call;

/// The real machine's pages, beside QEMU's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pages {
    Same,
    Larger,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// Between `posix_spawn`'s fork and its `execve`. QEMU loses an error that happens here.
    Spawning,
    /// Until the interposer has been loaded.
    Loading,
    Running,
}

/// The C library's sequence that a thread is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Doing {
    #[default]
    Nothing,
    /// It maps a shared library.
    Loading,
    /// It has mapped a stack, whose guard comes next.
    NewStack,
    /// It has reserved room for an arena of malloc's, which it trims and opens next.
    NewArena,
    /// It starts a thread or a program, or it ends.
    WithSignalsBlocked,
}

#[derive(Default)]
pub struct Thread {
    pub calls: usize,
    pub doing: Doing,
    pub has_just_opened: bool,
    /// std has said that it is about to.
    pub may_set_handler: bool,
    pub may_read_maps: bool,
    /// Its next call comes through the C library's `syscall`.
    pub is_in_syscall: bool,
    /// The first thread of the watched process, or of a server's fork.
    pub is_harness: bool,
    pub foreseen_error: Option<Errno>,
}

impl Thread {
    pub fn follow(&mut self, call: &Call) {
        let is_loaders = || {
            let names = ["openat", "read", "fstat", "newfstatat", "close", "brk", "getcwd"];
            names.contains(&call.name) || ["mmap", "munmap", "mprotect"].contains(&call.name)
        };
        self.doing = match (call.name, self.doing) {
            ("mmap", _) if call.has_flag(3, "MAP_DENYWRITE") => Doing::Loading,
            ("mmap", _) if call.has_flag(3, "MAP_STACK") => Doing::NewStack,
            ("mmap", _) if call.word(2) == "PROT_NONE" => Doing::NewArena,
            (_, Doing::Loading) if is_loaders() => Doing::Loading,
            ("munmap", Doing::NewArena) => Doing::NewArena,
            ("rt_sigprocmask", _) if call.word(1).contains("SIGSYS 32") => {
                Doing::WithSignalsBlocked
            }
            ("clone3", doing) => doing,
            _ => Doing::Nothing,
        };
        self.calls += 1;
        self.has_just_opened = call.name == "openat"
            || self.has_just_opened && matches!(call.name, "read" | "fcntl" | "prlimit64");
        (self.may_set_handler, self.is_in_syscall) = (false, false);
        self.may_read_maps &= call.string(1) != Some(b"/proc/self/maps");
        self.foreseen_error = list::foreseen_error(call);
    }
}

const ARENA_SIZE: u64 = 64 << 20;
/// Half of what a pipe holds under QEMU, since a write that does not fit in a page starts a new one.
const SURELY_FITS_IN_PIPE: u64 = 32 << 10;
/// libtest's log is the first file that it opens.
const LAST_STREAM: u64 = 3;

/// It is kept for all processes together, since a fork inherits its parent's memory and pipes.
#[derive(Clone, Default)]
pub struct Past {
    lengths: HashSet<u64>,
    latest_length: u64,
    mappings: BTreeMap<u64, u64>,
    arenas: BTreeSet<u64>,
    written_since_pipe: u64,
    /// QEMU lets `posix_spawn` return before its child has found the program.
    pub spawns_under_way: usize,
    /// The log is the socket, which several processes can share.
    pub is_log_shared: bool,
    pub has_pipe: bool,
    pub has_shared_memory: bool,
    pub has_changed_folder: bool,
}

impl Past {
    pub fn follow(&mut self, call: &Call, thread: &Thread) {
        match call.name {
            "mmap" => {
                self.latest_length = call.number(1).unwrap_or_default();
                self.lengths.insert(self.latest_length);
                self.has_shared_memory |= call.has_flag(3, "MAP_SHARED");
            }
            "mremap" => self.lengths.extend(call.number(2)),
            "mprotect" if thread.doing == Doing::NewArena => self.arenas.extend(call.number(0)),
            "pipe2" | "socket" => self.has_pipe = true,
            "write" => self.written_since_pipe = self.written_after(call, thread),
            "clone" if call.word(0) == list::SPAWN => self.spawns_under_way += 1,
            "dup2" | "dup3" => self.is_log_shared |= list::shares_log(call),
            "chdir" => self.has_changed_folder = true,
            _ => {}
        }
    }

    /// Takes a result for that of the latest `mmap`, if one is under way.
    pub fn follow_result(&mut self, value: u64) {
        if self.latest_length > 0 && value > 0 && value.is_multiple_of(4096) {
            self.mappings.insert(value, std::mem::take(&mut self.latest_length));
        }
    }

    pub fn has_mapped(&self, length: u64) -> bool {
        length == ARENA_SIZE || self.lengths.contains(&length)
    }

    pub fn is_mapped(&self, address: u64, length: u64) -> bool {
        let below = self.mappings.range(..=address).next_back();
        below.is_some_and(|(start, room)| (address - start).saturating_add(length) <= *room)
    }

    pub fn is_in_arena(&self, address: u64) -> bool {
        self.arenas.range(..=address).next_back().is_some_and(|start| address - start < ARENA_SIZE)
    }

    /// The log does not say which descriptors are pipes, so every write counts.
    pub fn may_fill_pipe(&self, write: &Call, thread: &Thread) -> bool {
        self.written_after(write, thread) > SURELY_FITS_IN_PIPE
    }

    fn written_after(&self, write: &Call, thread: &Thread) -> u64 {
        let is_harnesses = thread.is_harness && write.number(0).is_some_and(|fd| fd <= LAST_STREAM);
        let counts = self.has_pipe && !is_harnesses;
        let length = if counts { write.number(2).unwrap_or(u64::MAX) } else { 0 };
        self.written_since_pipe.saturating_add(length)
    }
}
