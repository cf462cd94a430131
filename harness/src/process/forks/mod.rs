//! Starts processes of one program by forking one that is running, which under emulation costs far
//! less than starting each.
//!
//! A server's forks take turns on its streams, and a mark on each stream ends a turn. A program that
//! does not become a server just runs its first turn and ends, like any process.

mod libtest;

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use self::libtest::Preload;
use super::{Activity, Ending, Launcher, Process, Running, Stream};

/// A module for a program's source, whose `serve` makes the program a server.
pub const SERVER: &str = include_str!("server.rs");

/// For processes that differ in their arguments alone.
pub struct Forks {
    preload: Option<Preload>,
    idle: Mutex<Vec<Box<dyn Running>>>,
    is_given_up: AtomicBool,
}

impl Forks {
    /// For a program that holds [`SERVER`], and gets its arguments from there.
    pub fn of_server() -> Forks {
        Forks { preload: None, idle: Mutex::default(), is_given_up: false.into() }
    }

    pub fn of_libtest(preload: Preload) -> Forks {
        Forks { preload: Some(preload), ..Forks::of_server() }
    }

    /// Whether the next process is forked, though it could be started afresh.
    pub fn is_optional(&self) -> bool {
        self.preload.is_some() && !self.is_given_up.load(Ordering::SeqCst)
    }

    pub fn give_up(&self) {
        self.is_given_up.store(true, Ordering::SeqCst);
    }

    fn server(&self, launcher: &dyn Launcher, first: &Process) -> anyhow::Result<Box<dyn Running>> {
        loop {
            if let Some(server) = self.idle.lock().unwrap().pop() {
                return Ok(server);
            }
            let process = match &self.preload {
                Some(preload) => preload.apply(first),
                None => Process { args: Vec::new(), ..first.clone() },
            };
            let has_idle = || !self.idle.lock().unwrap().is_empty();
            if let Some(server) = launcher.start_unless(&process, &has_idle)? {
                return Ok(server);
            }
        }
    }

    pub fn start(
        &self,
        launcher: &dyn Launcher,
        process: &Process,
    ) -> anyhow::Result<Box<dyn Running + '_>> {
        if self.is_given_up.load(Ordering::SeqCst) {
            return launcher.start(process);
        }
        let mut server = self.server(launcher, process)?;
        // It is new each time, so no output holds it by chance. Text never holds its first byte.
        let mut mark = format!(" {:016x}", RandomState::new().hash_one(())).into_bytes();
        mark[0] = 0xff;
        let words =
            [process.program.as_os_str()].into_iter().chain(process.args.iter().map(|it| &**it));
        let mut request = Vec::new();
        for word in [&mark[..]].into_iter().chain(words.map(OsStr::as_encoded_bytes)) {
            request.extend(word.iter().chain(&[0]));
        }
        server.request(&[&u32::try_from(request.len())?.to_le_bytes()[..], &request].concat());
        Ok(Box::new(Fork {
            forks: self,
            server: Some(server),
            turn: Turn::new(mark),
            ending: None,
            has_had_notice: false,
        }))
    }
}

/// Dropping it before its end drops its server.
struct Fork<'a> {
    forks: &'a Forks,
    server: Option<Box<dyn Running>>,
    turn: Turn,
    ending: Option<Ending>,
    /// If so it may be retracted, even after its end, which takes its server.
    has_had_notice: bool,
}

impl Fork<'_> {
    fn release_server(&mut self) {
        if self.turn.exit_code().is_some() {
            self.forks.idle.lock().unwrap().extend(self.server.take());
        }
    }
}

impl Drop for Fork<'_> {
    fn drop(&mut self) {
        self.release_server();
    }
}

impl Running for Fork<'_> {
    fn next(&mut self, patience: Duration) -> Option<Activity> {
        if let Some(ending) = &self.ending {
            // The streams stay open in the turn, so that a dead server is not used again.
            let held = self.turn.open.iter_mut().find(|(_, held)| !held.is_empty());
            let rest = held.map(|(stream, held)| Activity::Output(*stream, std::mem::take(held)));
            return rest.or(Some(Activity::Ended(ending.clone())));
        }
        match self.server.as_mut()?.next(patience)? {
            Activity::Output(stream, bytes) => {
                let bytes = self.turn.pass(stream, bytes);
                if let Some(code) = self.turn.exit_code() {
                    self.ending = Some(Ending::Code(code.into()));
                    if !self.has_had_notice {
                        self.release_server();
                    }
                }
                Some(Activity::Output(stream, bytes))
            }
            Activity::Ended(ending) => {
                self.ending = Some(ending);
                self.next(patience)
            }
            notice => {
                self.has_had_notice = true;
                Some(notice)
            }
        }
    }

    fn retract(mut self: Box<Self>) {
        if let Some(server) = self.server.take() {
            server.retract();
        }
    }
}

/// Finds the end of one fork's output.
struct Turn {
    mark: Vec<u8>,
    /// The streams that have yet to bring the mark, each with the bytes that may be its start.
    open: Vec<(Stream, Vec<u8>)>,
    code: u8,
}

impl Turn {
    fn new(mark: Vec<u8>) -> Turn {
        let streams = [Stream::Stdout, Stream::Stderr, Stream::Results];
        Turn { mark, open: streams.map(|stream| (stream, Vec::new())).into(), code: 0 }
    }

    /// Returns what is surely the fork's own output.
    fn pass(&mut self, stream: Stream, bytes: Vec<u8>) -> Vec<u8> {
        let Some(place) = self.open.iter().position(|(open, _)| *open == stream) else {
            return bytes;
        };
        let mut bytes = [std::mem::take(&mut self.open[place].1), bytes].concat();
        let may_be_mark = |at: &usize| bytes[*at..].iter().zip(&self.mark).all(|(a, b)| a == b);
        let start = memchr::memchr_iter(self.mark[0], &bytes).find(may_be_mark);
        let held = bytes.split_off(start.unwrap_or(bytes.len()));
        match held.get(self.mark.len()) {
            Some(code) => {
                self.code = *code;
                self.open.remove(place);
            }
            None => self.open[place].1 = held,
        }
        bytes
    }

    fn exit_code(&self) -> Option<u8> {
        self.open.is_empty().then_some(self.code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_ends_at_its_marks_however_they_are_cut() {
        let output = b"a\xff\xffmar\xff";
        let written = [&output[..], b"\xffmark\x07"].concat();
        for size in 1..=written.len() {
            let mut turn = Turn::new(b"\xffmark".to_vec());
            for stream in [Stream::Stderr, Stream::Results, Stream::Stdout] {
                assert_eq!(turn.exit_code(), None);
                let passed = written.chunks(size).flat_map(|part| turn.pass(stream, part.to_vec()));
                assert_eq!(passed.collect::<Vec<_>>(), output);
            }
            assert_eq!(turn.exit_code(), Some(7));
        }
    }
}
