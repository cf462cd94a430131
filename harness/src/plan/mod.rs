//! What to build and run, and where. The plan is plain data, made without I/O.

mod builds;
mod cargo_args;
mod machines;
mod rules;
mod selection;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::time::Duration;

pub use self::builds::{Build, Member};
pub use self::cargo_args::{CargoArgs, PackageArgs, TargetArgs};
pub use self::machines::{Emulated, Emulation, Machine, MachineArgs, Way};
pub use self::rules::{Rules, Treatment};
pub use self::selection::{Ignored, Selection, thread_count};
use crate::model::{Kind, Shard, TestResult};

#[derive(Clone, Debug)]
pub struct Plan {
    pub machines: Vec<Machine>,
    pub cargo: CargoArgs,
    pub targets: TargetArgs,
    pub selection: Selection,
    /// When set, only these of the selected tests.
    pub focus: Option<Focus>,
    pub shard: Option<Shard>,
    pub jobs: NonZeroUsize,
    pub isolate: bool,
    /// From the command line, which beats the config.
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub fail_fast: bool,
}

pub type Focus = BTreeMap<BinaryId, BTreeSet<String>>;

/// A test binary, or a library's doctests.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BinaryId {
    pub package: String,
    pub kind: Kind,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TestId {
    pub binary: BinaryId,
    pub name: String,
}

impl From<&TestResult> for TestId {
    fn from(result: &TestResult) -> TestId {
        let TestResult { package, kind, binary, name, .. } = result;
        let binary = BinaryId { package: package.clone(), kind: *kind, name: binary.clone() };
        TestId { binary, name: name.clone() }
    }
}

/// The package, and what tells this binary from the package's library.
impl std::fmt::Display for BinaryId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let BinaryId { package, kind, name } = self;
        match kind {
            Kind::Lib => write!(f, "{package}"),
            Kind::Doc => write!(f, "{package}/doc"),
            _ => write!(f, "{package}/{kind}/{name}"),
        }
    }
}

impl Plan {
    pub fn wants_binary(&self, binary: &BinaryId) -> bool {
        self.focus.as_ref().is_none_or(|focus| focus.contains_key(binary))
    }

    /// Whether the name alone keeps a test in the run.
    pub fn wants_test(&self, binary: &BinaryId, name: &str) -> bool {
        let in_focus = |focus: &Focus| focus.get(binary).is_some_and(|names| names.contains(name));
        self.selection.matches(name) && self.focus.as_ref().is_none_or(in_focus)
    }

    /// As with cargo, a filter before the `--` leaves doctests out.
    pub fn wants_doctests(&self) -> bool {
        let in_focus = |focus: &Focus| focus.keys().any(|binary| binary.kind == Kind::Doc);
        let by_default = self.targets.is_empty() && self.selection.cargo_filter.is_none();
        (self.targets.doc || by_default) && self.focus.as_ref().is_none_or(in_focus)
    }

    /// Deals a binary's tests, in the order of their names, round the shards. Each binary starts
    /// at a shard of its own, or the first would get every binary of one test.
    pub fn is_in_shard(&self, binary: &BinaryId, position: usize) -> bool {
        let first: usize = binary.to_string().bytes().map(usize::from).sum();
        self.shard.is_none_or(|Shard { index, count }| {
            (first + position) % count as usize + 1 == index as usize
        })
    }

    /// The arguments that run exactly one test again.
    pub fn rerun_arguments(
        &self,
        machine: &Machine,
        binary: &BinaryId,
        test: Option<&str>,
    ) -> Vec<String> {
        let mut arguments = machine.arguments();
        arguments.extend(self.cargo.arguments_for_package(&binary.package));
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
        arguments
    }
}
