//! Reads the fork server of a merged doctest program.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::{Listed, Signal, judge_exit};
use crate::machine::{Ending, Stream};

pub struct Decoder<'a> {
    pub tests: &'a [Listed],
}

impl Decoder<'_> {
    fn report(&self, line: &str) -> Option<Signal> {
        let mut words = line.split_whitespace();
        let (word, index) = (words.next()?, words.next()?.parse().ok()?);
        let test: &Listed = self.tests.get(index)?;
        if word == "started" {
            return Some(Signal::Started(index));
        }
        let status = ExitStatus::from_raw(words.next()?.parse().ok()?);
        let ending = status.code().map(Ending::Code).or(status.signal().map(Ending::Signal))?;
        Some(Signal::Finished(index, judge_exit(&ending, test.should_panic)))
    }
}

impl super::Decoder for Decoder<'_> {
    fn line(&mut self, stream: Stream, line: String, out: &mut Vec<Signal>) {
        match stream {
            Stream::Results => out.extend(self.report(&line)),
            _ => out.push(Signal::Stray(line)),
        }
    }
}
