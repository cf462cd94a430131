//! How to ask each kind of test program for some of its tests.

use std::sync::Arc;

use super::Listed;
use super::protocol::{Decoder, Protocol, exit, json, libtest, mimic};
use crate::plan::{Ignored, Selection};
use crate::process::{Process, RESULTS_FD};

/// Far below the kernel's limit for a command line, and for one variable.
const MOST_ARGUMENT_BYTES: usize = 100_000;

/// A test program. Its tests are known by their positions in `tests`.
#[derive(Clone, Debug)]
pub struct Program {
    pub process: Process,
    pub protocol: Protocol,
    pub tests: Arc<[Listed]>,
}

/// One process's share of a program's tests.
pub struct Request<'a> {
    /// In ascending order.
    pub wanted: &'a [usize],
    pub threads: usize,
    pub manner: Manner,
    pub selection: &'a Selection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// The harness keeps what each test prints, which is lost in a crash.
    Captured,
    Uncaptured,
    /// One test, uncaptured and with no option of ours. Its exit code is its verdict.
    Plain,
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
        match self.protocol {
            _ if request.wanted.len() == 1 => 1,
            Protocol::Libtest | Protocol::Mimic if self.skips_fit(request) => request.wanted.len(),
            Protocol::Libtest => request.wanted.iter().take_while(fits).count().max(1),
            _ => 1,
        }
    }

    /// The arguments that choose tests, in a form that libtest and libtest-mimic both take.
    fn choice(&self, request: &Request) -> Vec<String> {
        let mut arguments = request.selection.passed_on.clone();
        arguments.extend(
            (request.selection.ignored != Ignored::Skip).then(|| "--include-ignored".into()),
        );
        arguments.extend((request.manner != Manner::Captured).then(|| "--nocapture".into()));
        // Only on request, since a chatty test's output takes seconds to escape under emulation.
        let shows_output = request.selection.show_output && self.protocol == Protocol::Libtest;
        arguments.extend(shows_output.then(|| "--show-output".into()));
        let names = request.wanted.iter().map(|index| self.tests[*index].name.clone());
        let most_are_wanted =
            request.wanted.len() > 1 && request.wanted.len() * 2 > self.tests.len();
        let takes_one_name = self.protocol == Protocol::Mimic && request.wanted.len() > 1;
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

    /// The process that runs one test on a terminal or under a debugger, with no option of ours.
    pub fn plain_command(&self, index: usize, selection: &Selection) -> Process {
        let request = Request { wanted: &[index], threads: 1, manner: Manner::Plain, selection };
        self.command(&request).0
    }

    /// The same with its output captured, if libtest can print the test's own time, as JSON.
    pub fn timed_command(&self, index: usize, selection: &Selection) -> Option<Process> {
        let request = Request { wanted: &[index], threads: 1, manner: Manner::Captured, selection };
        let process = self.process.with_args(json::OPTIONS).with_args(self.choice(&request));
        (self.protocol == Protocol::Libtest).then_some(process)
    }

    pub fn command<'a>(&'a self, request: &Request<'a>) -> (Process, Box<dyn Decoder + 'a>) {
        let with_log = |format: &[&str]| {
            let (log, threads) = (format!("/dev/fd/{RESULTS_FD}"), request.threads.to_string());
            let process = self.process.with_args(format);
            process
                .with_args(["--logfile", &log, "--test-threads", &threads])
                .with_args(self.choice(request))
        };
        let first = request.wanted[0];
        let by_exit = |arguments: Vec<String>, rule| -> (_, Box<dyn Decoder>) {
            (self.process.with_args(arguments), Box::new(exit::Decoder::new(first, rule)))
        };
        let as_rustdoc = match self.tests[first].should_panic {
            true => exit::Rule::ShouldPanic,
            false => exit::Rule::Success,
        };
        match (self.protocol, request.manner) {
            (Protocol::PlainLibtest, _) | (Protocol::Libtest | Protocol::Mimic, Manner::Plain) => {
                by_exit(self.choice(request), exit::Rule::Summarised)
            }
            (Protocol::Libtest, _) => (
                with_log(&json::OPTIONS),
                Box::new(libtest::Decoder::new(&self.tests, request.wanted)),
            ),
            (Protocol::Mimic, _) => (
                with_log(&["--format", "pretty"]),
                Box::new(mimic::Decoder::new(&self.tests, request)),
            ),
            (Protocol::ByName, _) => {
                let request = Request { manner: Manner::Plain, ..*request };
                by_exit(self.choice(&request), exit::Rule::Success)
            }
            (Protocol::Opaque, _) => {
                by_exit(request.selection.verbatim.clone(), exit::Rule::Success)
            }
            (Protocol::Doctest | Protocol::Rustdoc, _) => by_exit(Vec::new(), as_rustdoc),
            (Protocol::MergedDoctests, _) => by_exit(vec![first.to_string()], as_rustdoc),
        }
    }
}
