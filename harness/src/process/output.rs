//! Reading a process's output within bounded memory.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{Activity, Conduct, Ending, Launcher, Process, Stream};
use crate::model::Cancelled;
use crate::tasks::{Cancel, PATIENCE};

/// The start and the end of a text of any length.
#[derive(Clone, Debug)]
pub struct Clip {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    half: usize,
    omitted: usize,
}

impl Clip {
    pub fn new(limit: usize) -> Clip {
        Clip { head: Vec::new(), tail: VecDeque::new(), half: limit / 2, omitted: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.omitted += excess;
    }

    pub fn is_empty(&self) -> bool {
        self.head.is_empty()
    }

    /// Empties the clip. A cut never splits an escape, so a JSON string stays valid.
    pub fn take(&mut self) -> String {
        let Clip { mut head, mut tail, omitted, .. } =
            std::mem::replace(self, Clip::new(self.half * 2));
        if omitted > 0 {
            let kept = head.len() + tail.len();
            let longest_escape = head.len().saturating_sub(r"\u0000".len());
            if let Some(at) = head[longest_escape..].iter().position(|byte| *byte == b'\\') {
                head.truncate(longest_escape + at);
            }
            while head.pop_if(|byte| *byte == b'\\').is_some() {}
            while tail.pop_front_if(|byte| matches!(byte, b'\\' | b'"')).is_some() {}
            let omitted = omitted + kept - head.len() - tail.len();
            head.extend(format!(" [... {omitted} bytes omitted ...] ").bytes());
        }
        head.extend(tail);
        String::from_utf8_lossy(&head).into_owned()
    }
}

/// Cuts a process's three streams into lines, each with its newline if it had one.
pub struct Lines([(Stream, Clip); 3]);

impl Lines {
    pub fn new(longest: usize) -> Lines {
        Lines([Stream::Stderr, Stream::Stdout, Stream::Results].map(|s| (s, Clip::new(longest))))
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8], mut on_line: impl FnMut(String)) {
        let (_, partial) = self.0.iter_mut().find(|(own, _)| *own == stream).expect("all streams");
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            partial.push(piece);
            if piece.ends_with(b"\n") {
                on_line(partial.take());
            }
        }
    }

    /// The unfinished last lines.
    pub fn rest(&mut self) -> impl Iterator<Item = (Stream, String)> {
        let unfinished = self.0.iter_mut().filter(|(_, partial)| !partial.is_empty());
        unfinished.map(|(stream, partial)| (*stream, partial.take()))
    }
}

/// More than any listing or compiler output that we have met.
const MOST_TOOL_OUTPUT: usize = 256 << 20;

/// Runs `process` to its end. Without an ending, it took longer than `limit`.
pub fn for_each_line(
    launcher: &dyn Launcher,
    process: &Process,
    limit: Duration,
    cancel: &Cancel,
    on_line: impl FnMut(Stream, String),
) -> anyhow::Result<Option<Ending>> {
    Ok(follow(launcher, process, limit, cancel, on_line)?.0)
}

fn follow(
    launcher: &dyn Launcher,
    process: &Process,
    limit: Duration,
    cancel: &Cancel,
    mut on_line: impl FnMut(Stream, String),
) -> anyhow::Result<(Option<Ending>, Conduct)> {
    let mut conduct = Conduct::default();
    let mut running = launcher.start(process)?;
    let started = Instant::now();
    let mut lines = Lines::new(MOST_TOOL_OUTPUT);
    let ending = loop {
        anyhow::ensure!(!cancel.is_requested(), Cancelled);
        match running.next(PATIENCE) {
            Some(Activity::Ended(ending)) => break Some(ending),
            Some(Activity::Output(stream, bytes)) => {
                lines.push(stream, &bytes, |line| on_line(stream, line));
            }
            Some(news) => conduct.note(news),
            None => {}
        }
        if started.elapsed() > limit {
            break None;
        }
    };
    // Ctrl-C reaches a tool as well, whose death is then no news.
    anyhow::ensure!(!cancel.is_requested(), Cancelled);
    lines.rest().for_each(|(stream, line)| on_line(stream, line));
    Ok((ending, conduct))
}

pub struct Captured {
    /// `None` if the process took too long.
    pub ending: Option<Ending>,
    pub conduct: Conduct,
    pub stdout: String,
    pub stderr: String,
}

impl Captured {
    pub fn succeeded(&self) -> bool {
        self.ending == Some(Ending::Code(0))
    }
}

pub fn capture(
    launcher: &dyn Launcher,
    process: &Process,
    limit: Duration,
    cancel: &Cancel,
) -> anyhow::Result<Captured> {
    let (mut stdout, mut stderr) = (Clip::new(MOST_TOOL_OUTPUT), Clip::new(MOST_TOOL_OUTPUT));
    let (ending, conduct) =
        follow(launcher, process, limit, cancel, |stream, line| match stream {
            Stream::Stdout => stdout.push(line.as_bytes()),
            Stream::Stderr => stderr.push(line.as_bytes()),
            Stream::Results => {}
        })?;
    Ok(Captured { ending, conduct, stdout: stdout.take(), stderr: stderr.take() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clipped_json_string_stays_valid_wherever_it_is_cut() {
        let json = serde_json::to_string(&"é\\\\\"\n\u{1b}x".repeat(40)).unwrap();
        for limit in 20..120 {
            let mut clip = Clip::new(limit);
            json.as_bytes().chunks(7).for_each(|chunk| clip.push(chunk));
            let text: String = serde_json::from_str(&clip.take()).unwrap();
            assert!(text.contains("bytes omitted") && text.len() < limit + 40, "{text}");
        }
    }
}
