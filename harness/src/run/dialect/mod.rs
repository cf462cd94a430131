//! How to ask each kind of test program for some of its tests, and how to read its answers.

mod libtest;
mod mimic;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::model::Status;
use crate::plan::{Ignored, Selection};
use crate::process::{Ending, Process, RESULTS_FD, Stream};

/// Far below the kernel's limit for a command line, and for one variable.
const MOST_ARGUMENT_BYTES: usize = 100_000;
const PANIC_CODE: i32 = 101;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    Libtest,
    /// libtest without its unstable JSON output: slower, as each test needs a process.
    PlainLibtest,
    Mimic,
    /// A custom harness that lists its tests and runs one by name, as nextest specifies.
    ByName,
    /// A custom harness that speaks no protocol, and so is one test.
    Opaque,
    Doctest,
    /// Runs only as a [fork server](crate::process::forks).
    MergedDoctests,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// With the reason, which may be empty.
    pub ignored: Option<String>,
    /// Known only of doctests.
    #[serde(skip)]
    pub should_panic: bool,
}

/// A test program. Its tests are known by their positions in `tests`.
#[derive(Clone, Debug)]
pub struct Program {
    pub process: Process,
    pub dialect: Dialect,
    pub tests: std::sync::Arc<[Listed]>,
}

/// One process's share of a program's tests.
pub struct Request<'a> {
    /// In ascending order.
    pub wanted: &'a [usize],
    pub threads: usize,
    pub capture: bool,
    pub selection: &'a Selection,
}

#[derive(Debug, PartialEq)]
pub enum Signal {
    Started(usize),
    /// The verdict is in, so the test is no longer running. This may overtake its start.
    Stopped(usize),
    /// Stray output after this is not the test's.
    FellSilent(usize),
    Finished(usize, Outcome),
    /// Output that went round the test harness.
    Stray(String),
}

pub trait Decoder {
    fn begin(&mut self, _out: &mut Vec<Signal>) {}
    fn line(&mut self, stream: Stream, line: String, out: &mut Vec<Signal>);
    /// Finishes every stopped test. Without an ending, we killed the process.
    fn end(&mut self, _ending: Option<&Ending>, _out: &mut Vec<Signal>) {}
}

fn results_path() -> String {
    format!("/dev/fd/{RESULTS_FD}")
}

impl Listed {
    pub fn named(name: impl Into<String>) -> Listed {
        Listed { name: name.into(), ignored: None, should_panic: false }
    }
}

impl Dialect {
    /// Whether one process can run several tests.
    pub fn shares_process(self) -> bool {
        matches!(self, Dialect::Libtest | Dialect::Mimic)
    }

    /// Whether the process's exit is the verdict, and so needs no agreeing with it.
    pub fn judges_by_exit(self) -> bool {
        !matches!(self, Dialect::Libtest | Dialect::PlainLibtest | Dialect::Mimic)
    }
}

impl Program {
    /// The tests that would run unasked and are not wanted.
    fn unwanted(&self, request: &Request) -> impl Iterator<Item = &str> {
        let would_run =
            |test: &Listed| test.ignored.is_none() || request.selection.ignored != Ignored::Skip;
        let is_wanted = |index: &usize| request.wanted.binary_search(index).is_ok();
        let others = self
            .tests
            .iter()
            .enumerate()
            .filter(move |(index, test)| would_run(test) && !is_wanted(index));
        others.map(|(_, test)| test.name.as_str())
    }

    fn skips_fit(&self, request: &Request) -> bool {
        let mut bytes = 0;
        self.unwanted(request).all(|name| {
            bytes += name.len() + "--skip=".len();
            bytes < MOST_ARGUMENT_BYTES
        })
    }

    /// How many of the wanted tests, from the first, one command line can ask for.
    pub fn capacity(&self, request: &Request) -> usize {
        let mut bytes = 0;
        let fits = |index: &&usize| {
            bytes += self.tests[**index].name.len() + 1;
            bytes < MOST_ARGUMENT_BYTES
        };
        match self.dialect {
            _ if request.wanted.len() == 1 => 1,
            Dialect::Libtest | Dialect::Mimic if self.skips_fit(request) => request.wanted.len(),
            Dialect::Libtest => request.wanted.iter().take_while(fits).count().max(1),
            _ => 1,
        }
    }

    /// The arguments that choose tests, in a form that libtest and libtest-mimic both take.
    fn choice(&self, request: &Request) -> Vec<String> {
        let mut arguments = request.selection.passed_on.clone();
        arguments.extend(
            (request.selection.ignored != Ignored::Skip).then(|| "--include-ignored".into()),
        );
        arguments.extend((!request.capture).then(|| "--nocapture".into()));
        // Only on request, since a chatty test's output takes seconds to escape under emulation.
        let shows_output = request.selection.show_output && self.dialect == Dialect::Libtest;
        arguments.extend(shows_output.then(|| "--show-output".into()));
        let names = request.wanted.iter().map(|index| self.tests[*index].name.clone());
        let most_are_wanted =
            request.wanted.len() > 1 && request.wanted.len() * 2 > self.tests.len();
        let takes_one_name = self.dialect == Dialect::Mimic && request.wanted.len() > 1;
        let chosen: Vec<String> = match takes_one_name || most_are_wanted && self.skips_fit(request)
        {
            true => self.unwanted(request).map(|name| format!("--skip={name}")).collect(),
            false => names.collect(),
        };
        arguments.extend((!chosen.is_empty()).then(|| "--exact".into()));
        let looks_like_option = request.wanted.len() == 1 && chosen[0].starts_with('-');
        arguments.extend(looks_like_option.then(|| "--".into()));
        [arguments, chosen].concat()
    }

    /// The process that runs one test on a terminal or under a debugger, with no protocol.
    pub fn plain_command(&self, index: usize, selection: &Selection) -> Process {
        let request = Request { wanted: &[index], threads: 1, capture: false, selection };
        match self.dialect {
            Dialect::Libtest | Dialect::PlainLibtest | Dialect::Mimic | Dialect::ByName => {
                self.process.with_args(self.choice(&request))
            }
            _ => self.command(&request).0,
        }
    }

    /// The same with its output captured, if libtest can print the test's own time, as JSON.
    pub fn timed_command(&self, index: usize, selection: &Selection) -> Option<Process> {
        let request = Request { wanted: &[index], threads: 1, capture: true, selection };
        let process =
            self.process.with_args(libtest::JSON_OPTIONS).with_args(self.choice(&request));
        (self.dialect == Dialect::Libtest).then_some(process)
    }

    pub fn command<'a>(&'a self, request: &Request<'a>) -> (Process, Box<dyn Decoder + 'a>) {
        let with_log = |format: &[&str]| {
            let shared = [
                "--logfile".into(),
                results_path(),
                "--test-threads".into(),
                request.threads.to_string(),
            ];
            self.process.with_args(format).with_args(shared).with_args(self.choice(request))
        };
        let first = request.wanted[0];
        let by_exit = Box::new(ByExit {
            index: first,
            should_panic: self.tests[first].should_panic,
            is_merged: self.dialect == Dialect::MergedDoctests,
        });
        match self.dialect {
            Dialect::Libtest => (
                with_log(&libtest::JSON_OPTIONS),
                Box::new(libtest::Decoder::new(&self.tests, request.wanted, true)),
            ),
            Dialect::PlainLibtest => {
                (with_log(&[]), Box::new(libtest::Decoder::new(&self.tests, request.wanted, false)))
            }
            Dialect::Mimic => (
                with_log(&["--format", "pretty"]),
                Box::new(mimic::Decoder::new(&self.tests, request)),
            ),
            Dialect::ByName => (self.plain_command(first, request.selection), by_exit),
            Dialect::Opaque => (self.process.with_args(&request.selection.verbatim), by_exit),
            Dialect::Doctest => (self.process.clone(), by_exit),
            Dialect::MergedDoctests => (self.process.with_args([first.to_string()]), by_exit),
        }
    }
}

/// For a process that is one test.
struct ByExit {
    index: usize,
    should_panic: bool,
    /// If so, a death may be the server's own, so only a true panic is taken for one.
    is_merged: bool,
}

impl Decoder for ByExit {
    fn begin(&mut self, out: &mut Vec<Signal>) {
        out.push(Signal::Started(self.index));
    }

    fn line(&mut self, _: Stream, line: String, out: &mut Vec<Signal>) {
        out.push(Signal::Stray(line));
    }

    fn end(&mut self, ending: Option<&Ending>, out: &mut Vec<Signal>) {
        if let Some(ending @ (Ending::Code(_) | Ending::Signal(_))) = ending {
            let is_doubtful = self.is_merged && !matches!(ending, Ending::Code(0 | PANIC_CODE));
            let outcome = judge_exit(ending, self.should_panic && !is_doubtful);
            out.push(Signal::Finished(self.index, outcome));
        }
    }
}

/// rustdoc takes any failure for the panic that `should_panic` asks for.
fn judge_exit(ending: &Ending, should_panic: bool) -> Outcome {
    match (ending, should_panic) {
        (Ending::Code(0), true) => {
            Outcome::because(Status::Failed, "succeeded, but is marked `should_panic`")
        }
        (Ending::Code(0), false) | (_, true) => Outcome::new(Status::Passed),
        (Ending::Code(_), false) => Outcome::because(Status::Failed, ending.to_string()),
        (_, false) => Outcome::because(Status::Crashed, ending.to_string()),
    }
}
