//! What to build and run, and where. The plan is plain data, made without I/O.

mod builds;
mod cargo_args;
mod machine;
mod machine_args;
mod messages;
mod rules;
mod selection;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use self::builds::{Build, BuildShape, Member};
pub use self::cargo_args::{CargoArgs, CargoCommand, PackageArgs, TargetArgs};
pub use self::machine::{Backend, HOST, Machine, Target};
pub use self::machine_args::MachineArgs;
pub use self::rules::{Expectation, Rules, Treatment};
pub use self::selection::{Ignored, Selection, thread_count};
use crate::model::{BinaryId, MachineId, PROCESS_RESULT, Shard, TestId};

/// A short `--timeout` is meant for tests, not for an emulator's start on a busy host.
pub const LEAST_TIME_OUTSIDE_TESTS: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Plan {
    pub command: CargoCommand,
    pub machines: Vec<Machine>,
    pub cargo: CargoArgs,
    pub targets: TargetArgs,
    pub selection: Selection,
    pub rules: Arc<Rules>,
    /// When set, only these of the selected tests.
    pub focus: Option<Focus>,
    /// When set, only these tests, each on its machine. [`PROCESS_RESULT`] stands for a whole binary.
    pub repeats: Option<BTreeMap<MachineId, Focus>>,
    /// When set, only the tests whose names as trials match this.
    pub trials: Option<Selection>,
    pub shard: Option<Shard>,
    pub jobs: NonZeroUsize,
    pub isolate: bool,
    /// From the command line, which beats the config.
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub fail_fast: bool,
}

pub type Focus = BTreeMap<BinaryId, BTreeSet<String>>;

pub fn focus_on(tests: impl IntoIterator<Item = TestId>) -> Focus {
    let mut focus = Focus::new();
    for TestId { binary, name } in tests {
        focus.entry(binary).or_default().insert(name);
    }
    focus
}

/// How the user starts this program.
pub static INVOCATION: OnceLock<&str> = OnceLock::new();

/// A command of ours, as the user can paste it into a shell.
pub fn command_line(command: &str, arguments: &[String]) -> String {
    let line = format!("{} {command}", INVOCATION.get().unwrap_or(&"cargo xarch"));
    format!("{line} {}", shell_words(arguments)).trim_end().to_owned()
}

/// Each is quoted if a shell would not take it as it is.
pub fn shell_words(words: &[String]) -> String {
    let is_plain =
        |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=/.,:@+".contains(c));
    let quoted = words.iter().map(|word| {
        let quoted = shlex::try_quote(word).ok().filter(|_| word.is_empty() || !is_plain(word));
        quoted.unwrap_or(word.into())
    });
    Vec::from_iter(quoted).join(" ")
}

impl Plan {
    pub fn is_chosen(&self, machine: &Machine) -> bool {
        self.machines.iter().any(|chosen| chosen.id() == machine.id())
    }

    pub fn wants_binary(&self, binary: &BinaryId) -> bool {
        let has_it = |focus: &Focus| focus.contains_key(binary);
        self.focus.as_ref().is_none_or(has_it)
            && self.repeats.as_ref().is_none_or(|repeats| repeats.values().any(has_it))
    }

    /// Whether `--failed`, if it was given, keeps a test in the run.
    pub fn repeats(&self, machine: &MachineId, binary: &BinaryId, name: &str) -> bool {
        self.repeats.as_ref().is_none_or(|repeats| {
            let names = repeats.get(machine).and_then(|focus| focus.get(binary));
            names.is_some_and(|names| names.contains(name) || names.contains(PROCESS_RESULT))
        })
    }

    /// Whether the name alone keeps a test in the run.
    pub fn wants_test(&self, binary: &BinaryId, name: &str) -> bool {
        let in_focus = |focus: &Focus| focus.get(binary).is_some_and(|names| names.contains(name));
        self.selection.matches(name) && self.focus.as_ref().is_none_or(in_focus)
    }

    /// Deals a binary's tests, in the order of their names, round the shards. Each binary starts
    /// at a shard of its own, or the first would get every binary of one test.
    pub fn is_in_shard(&self, binary: &BinaryId, position: usize) -> bool {
        self.shard.is_none_or(|Shard { index, count }| {
            let first: usize = binary.to_string().bytes().map(usize::from).sum();
            (first + position) % count as usize + 1 == index as usize
        })
    }

    /// The command that starts gdb on one test.
    pub fn debug(&self, machine: &Machine, test: &TestId) -> String {
        let features = self.cargo.features.iter().cloned();
        let features = features.chain(machine.features.iter().map(ToString::to_string)).collect();
        let cargo = CargoArgs { features, ..self.cargo.clone() };
        let arguments = [
            machine.arguments(),
            cargo.arguments_for_package(&test.binary.package, None),
            TargetArgs::only([&test.binary]).arguments(),
            vec![test.name.clone()],
        ];
        command_line("debug", &arguments.concat())
    }

    /// The command that runs exactly one test again, or a whole binary.
    pub fn rerun(&self, machine: &Machine, binary: &BinaryId, test: Option<&str>) -> String {
        let mut arguments = machine.arguments();
        arguments
            .extend(self.cargo.arguments_for_package(&binary.package, machine.features.as_ref()));
        arguments.extend(TargetArgs::only([binary]).arguments());
        if let Some(timeout) = self.timeout {
            arguments.push(format!("--timeout={}s", timeout.as_secs_f64()));
        }
        let mut libtest = Vec::new();
        if self.selection.ignored != Ignored::Skip {
            libtest.push("--include-ignored");
        }
        libtest.extend(test.into_iter().flat_map(|name| ["--exact", name]));
        if !libtest.is_empty() {
            arguments.extend(["--"].into_iter().chain(libtest).map(str::to_owned));
        }
        command_line("test", &arguments)
    }
}
