//! Holds the log of a process and its descendants against the list.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;
use nix::errno::Errno;

use super::callers::{self, Caller, Callers};
use super::history::{Doing, Pages, Past, Period, Thread};
use super::journal::Note;
use super::list::{self, Scene};
use super::log::{self, Call, Notice, Record};
use crate::process::{Activity, REQUESTS_FD};

/// What a forked process logs first: the result of its `clone`.
const FORK_RESULT: &[u8] = b" = 0\n";
/// What the interposer puts before a function's name.
const REPORT_PREFIX: &[u8] = b"/dev/null/";
const UNREADABLE: &str = "a call that QEMU logged unreadably";
const LONGEST_DESCRIPTION: usize = 100;

/// The first call off the list, and the first use of the host.
#[derive(Clone, Default)]
struct Findings {
    departure: Option<String>,
    host_use: Option<String>,
}

/// A fork server, as it was when it first waited for a request.
struct Server {
    pid: i32,
    findings: Findings,
    history: Past,
}

struct Watched {
    program: PathBuf,
    /// A fork's is unknown until its first call.
    period: Option<Period>,
    /// The first process, or a server's fork: its end is the end of the test.
    is_main: bool,
    threads: HashMap<i32, Thread>,
}

pub struct Judge {
    pages: Pages,
    callers: Arc<Callers>,
    /// The first process, and its program.
    root: Option<(i32, PathBuf)>,
    processes: HashMap<i32, Watched>,
    /// What each process has logged of a record that is not yet whole.
    unread: HashMap<i32, Vec<u8>>,
    history: Past,
    findings: Findings,
    turns: usize,
    server: Option<Server>,
    pub news: VecDeque<Activity>,
    pub journal: Vec<Note>,
}

impl Judge {
    pub fn new(pages: Pages, callers: Arc<Callers>) -> Judge {
        Judge {
            pages,
            callers,
            root: None,
            processes: HashMap::new(),
            unread: HashMap::new(),
            history: Past::default(),
            findings: Findings::default(),
            turns: 0,
            server: None,
            news: VecDeque::new(),
            journal: Vec::new(),
        }
    }

    /// A fork answers for its own calls, and for those that its server made before it served.
    pub fn begin_turn(&mut self) {
        self.turns += 1;
        // A server that runs with no log is never seen to wait. All that is known of it counts.
        if self.turns > 1 && self.server.is_none() {
            let (findings, history) = (self.findings.clone(), self.history.clone());
            let pid = self.root.as_ref().map_or(0, |(pid, _)| *pid);
            self.server = Some(Server { pid, findings, history });
        }
        if let Some(server) = &self.server {
            let Findings { departure, host_use } = server.findings.clone();
            self.history = server.history.clone();
            self.findings = Findings::default();
            self.processes.clear();
            self.unread.clear();
            self.journal.clear();
            self.news.clear();
            host_use.into_iter().for_each(|what| self.need_host(what));
            departure.into_iter().for_each(|call| self.leave(call));
        }
    }

    /// Its first record is the notice that says which process it is.
    pub fn read_first_process(&mut self, mut bytes: &[u8]) {
        if self.root.is_none() {
            let (record, length) = log::parse(bytes).unwrap_or((Record::Unreadable, bytes.len()));
            match record {
                Record::Notice(notice) => self.heed(notice),
                _ => self.leave(UNREADABLE.into()),
            }
            bytes = &bytes[length..];
        }
        if let Some((pid, _)) = self.root {
            self.read(pid, bytes);
        }
    }

    pub fn read(&mut self, pid: i32, bytes: &[u8]) {
        let mut text = self.unread.remove(&pid).unwrap_or_default();
        text.extend(bytes);
        let mut rest = &text[..];
        while !rest.is_empty() {
            if !log::starts_with_notice(rest) {
                if self.findings.departure.is_some() && !self.awaits_server(pid)
                    || self.server.as_ref().is_some_and(|server| server.pid == pid)
                {
                    rest = &[];
                    break;
                }
                if !self.processes.contains_key(&pid) {
                    // Before it may come a part of a record that another thread was writing.
                    let Some(at) = memmem::find(rest, FORK_RESULT) else { break };
                    rest = &rest[at + FORK_RESULT.len()..];
                    let program = self.root.clone().unwrap_or_default().1;
                    let fork =
                        Watched { program, period: None, is_main: false, threads: HashMap::new() };
                    self.processes.insert(pid, fork);
                }
            }
            let Some((record, length)) = log::parse(rest) else { break };
            self.judge(pid, record);
            rest = &rest[length..];
        }
        if !rest.is_empty() {
            self.unread.insert(pid, rest.to_vec());
        }
    }

    fn awaits_server(&self, pid: i32) -> bool {
        self.turns > 0 && self.server.is_none() && self.is_root(pid)
    }

    fn is_root(&self, pid: i32) -> bool {
        self.root.as_ref().is_some_and(|(root, _)| *root == pid)
    }

    fn is_spawning(&self, pid: i32) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.period == Some(Period::Spawning))
    }

    fn end_spawn(&mut self) {
        self.history.spawns_under_way = self.history.spawns_under_way.saturating_sub(1);
    }

    /// Whether `call` ends a child of which it is not yet known that it could start.
    fn cuts_spawn_short(&self, pid: i32, call: &Call) -> bool {
        let has_started = |pid| {
            let period = self.processes.get(&pid).and_then(|process| process.period);
            matches!(period, Some(Period::Loading | Period::Running))
        };
        self.history.spawns_under_way > 0
            && match call.name {
                "exit_group" => self.processes[&pid].is_main,
                "kill" => !call.word(0).parse().is_ok_and(has_started),
                _ => false,
            }
    }

    fn judge(&mut self, pid: i32, record: Record) {
        match record {
            Record::Call(call) => self.judge_call(pid, &call),
            Record::Returned(value) => self.history.follow_result(value.unwrap_or_default()),
            Record::Failed { errno } if !list::is_ordinary_error(errno) => {
                let errno = Errno::from_raw(errno);
                let mut threads = self.processes[&pid].threads.values();
                if !threads.any(|thread| thread.foreseen_error == Some(errno)) {
                    self.leave(format!("a call that failed with {errno:?}"));
                }
            }
            Record::Signal(name) if !list::is_ordinary_signal(name) => {
                self.leave(format!("the signal {name}"));
            }
            Record::Notice(notice) => self.heed(notice),
            Record::Unreadable => self.leave(UNREADABLE.into()),
            Record::Failed { .. } | Record::Signal(_) | Record::Nothing => {}
        }
    }

    fn heed(&mut self, notice: Notice) {
        match notice {
            Notice::Program { pid, path } => {
                let program = PathBuf::from(path);
                if !callers::is_dynamic(&program) {
                    self.leave("a static program, whose calls to its C library are unseen".into());
                }
                self.root.get_or_insert_with(|| (pid, program.clone()));
                if self.is_spawning(pid) {
                    self.end_spawn();
                }
                let is_main =
                    self.is_root(pid) || self.processes.get(&pid).is_some_and(|it| it.is_main);
                let first = Thread { is_harness: is_main, ..Thread::default() };
                let threads = HashMap::from([(pid, first)]);
                self.unread.remove(&pid);
                self.processes.insert(
                    pid,
                    Watched { program, period: Some(Period::Loading), is_main, threads },
                );
            }
            Notice::Unwatched(reason) => self.leave(reason),
            Notice::HostProgram { pid, path } => {
                if self.is_spawning(pid) {
                    self.end_spawn();
                    self.processes.entry(pid).and_modify(|it| it.period = Some(Period::Running));
                }
                self.need_host(path);
            }
            Notice::HostServer(address) => self.need_host(address),
            Notice::Journal(note) => self.journal.push(note),
        }
    }

    fn judge_call(&mut self, pid: i32, call: &Call) {
        if self.awaits_server(pid)
            && call.name == "read"
            && call.number(0) == Some(REQUESTS_FD as _)
        {
            let (findings, history) = (self.findings.clone(), self.history.clone());
            self.server = Some(Server { pid, findings, history });
            return;
        }
        if self.cuts_spawn_short(pid, call) {
            self.leave("a posix_spawn that may have failed".into());
        }
        let process = self.processes.get_mut(&pid).expect("`read` has added it");
        let thread = process.threads.entry(call.thread).or_default();
        let period = *process.period.get_or_insert_with(|| {
            // Any other fork than these two has left the list already.
            thread.is_harness = call.name != "rt_sigprocmask";
            process.is_main = thread.is_harness;
            if thread.is_harness { Period::Running } else { Period::Spawning }
        });
        let reported = call.string(0).and_then(|path| path.strip_prefix(REPORT_PREFIX));
        if let Some(function) = reported.filter(|_| call.name == list::REPORT) {
            thread.foreseen_error = list::foreseen_error(call);
            return self.judge_function(pid, &String::from_utf8_lossy(function), call);
        }
        if period == Period::Loading && call.thread == pid && call.name != "clone3" {
            thread.doing =
                if thread.doing == Doing::Nothing { Doing::Loading } else { thread.doing };
        }
        let scene = Scene { pages: self.pages, history: &self.history, period, thread };
        let is_tests_own =
            thread.is_in_syscall && list::SYSTEM_CALLS_BY_CALLER.contains(&call.name);
        let is_allowed = list::allows(call, &scene)
            && (!is_tests_own || list::allows_function(call.name, 0, self.pages, || Caller::Test));
        self.history.follow(call, thread);
        thread.follow(call);
        if call.name == "exit" {
            process.threads.remove(&call.thread);
        }
        match (is_allowed, call.name, period) {
            (true, ..) => {}
            (_, "exit_group", Period::Spawning) => self.leave("a posix_spawn that failed".into()),
            (_, "exit_group", _) => self.leave("a program that could not be loaded".into()),
            _ => self.leave(describe(call)),
        }
    }

    fn judge_function(&mut self, pid: i32, name: &str, report: &Call) {
        let process = self.processes.get_mut(&pid).expect("`read` has added it");
        let thread = process.threads.entry(report.thread).or_default();
        let caller = || {
            let file = report.string(1).filter(|file| !file.is_empty());
            let file = file.map_or(&*process.program, |file| Path::new(OsStr::from_bytes(file)));
            self.callers.at(file, report.number(2).unwrap_or_default())
        };
        let (name, argument) = (name.trim_start_matches('_'), report.number(3).unwrap_or_default());
        if thread.doing == Doing::Loading {
            thread.doing = Doing::Nothing;
        }
        match name {
            "loaded" => process.period = Some(Period::Running),
            // These only say who makes the system call that follows.
            "open64" => thread.may_read_maps = thread.may_read_maps || caller() == Caller::Runtime,
            "syscall" => thread.is_in_syscall = true,
            "sigaction" => thread.may_set_handler = caller() == Caller::Runtime,
            _ if list::allows_function(name, argument, self.pages, caller) => {
                thread.may_read_maps |= name == "pthread_getattr_np" && report.thread == pid;
            }
            _ => self.leave(match (name, argument) {
                ("sysconf", 30) => "sysconf(_SC_PAGESIZE)".into(),
                ("getauxval", 6) => "getauxval(AT_PAGESZ)".into(),
                ("sysconf" | "getauxval", _) => format!("{name}({argument})"),
                _ => name.trim_end_matches("64").into(),
            }),
        }
    }

    fn leave(&mut self, call: String) {
        if self.findings.departure.is_none() {
            self.findings.departure = Some(call.clone());
            self.news.push_back(Activity::LeftList(call));
        }
    }

    fn need_host(&mut self, what: String) {
        if self.findings.host_use.is_none() {
            self.findings.host_use = Some(what.clone());
            self.news.push_back(Activity::NeedsHost(what));
        }
    }
}

/// The call with its paths and named flags, which unlike its addresses are the same in every run.
fn describe(call: &Call) -> String {
    if let Some(number) = call.name.strip_prefix("Unknown syscall ") {
        return format!("system call {number}");
    }
    if call.name == "clone" && !call.has_flag(0, "CLONE_VM") {
        return "fork".into();
    }
    let is_telling = |(index, word): &(usize, &&[u8])| match word.first() {
        Some(b'"' | b'A'..=b'Z') => !matches!(**word, b"NULL" | b"AT_FDCWD"),
        _ => matches!((call.name, index), ("prctl", 0) | ("ioctl" | "fcntl", 1)),
    };
    let words = call.arguments.iter().enumerate().filter(is_telling);
    let words: Vec<_> = words.map(|(_, word)| String::from_utf8_lossy(word)).collect();
    let shown = words.join(", ").replace(char::is_control, " ");
    match shown.floor_char_boundary(LONGEST_DESCRIPTION) {
        // QEMU logs the calls behind `socketcall` in capitals.
        0 => call.name.to_lowercase(),
        end => format!("{}({})", call.name, &shown[..end]),
    }
}
