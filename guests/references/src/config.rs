//! The choices made when a heap is created.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub collector: CollectorKind,
    /// How many bytes of objects the heap holds. As much again is reserved to copy them into.
    pub max_bytes: u64,
    /// After each collection, overwrite what was freed and run the verifier.
    pub verify: bool,
    /// Collect at every safepoint and allocation.
    pub stress: bool,
    /// How long an unused soft referent is kept for each free MiB: `SoftRefLRUPolicyMSPerMB`.
    pub soft_ms_per_mib: u64,
    pub time: TimeSource,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            collector: CollectorKind::default(),
            max_bytes: 64 << 20,
            verify: false,
            stress: false,
            soft_ms_per_mib: 1000,
            time: TimeSource::Monotonic,
        }
    }
}

/// What the collector reads when it advances the soft-reference clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeSource {
    Monotonic,
    /// Time passes only through [`Heap::skip_time`](crate::Heap::skip_time).
    Manual,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CollectorKind {
    /// Stops the world and moves every live object.
    #[default]
    Copying,
    /// Marks a snapshot on a thread of its own, then sweeps.
    Concurrent,
}

impl CollectorKind {
    pub const ALL: [Self; 2] = [Self::Copying, Self::Concurrent];
}

impl fmt::Display for CollectorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Copying => "copying",
            Self::Concurrent => "concurrent",
        })
    }
}

impl FromStr for CollectorKind {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        by_name("collector", name, &Self::ALL)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no {what} called `{name}`; choose from `{}`", known.join("`, `"))]
pub struct UnknownName {
    what: &'static str,
    name: String,
    known: Vec<String>,
}

pub(crate) fn by_name<T: Copy + fmt::Display>(
    what: &'static str,
    name: &str,
    all: &[T],
) -> Result<T, UnknownName> {
    let known: Vec<String> = all.iter().map(T::to_string).collect();
    match known.iter().position(|k| k.eq_ignore_ascii_case(name)) {
        Some(index) => Ok(all[index]),
        None => Err(UnknownName { what, name: name.to_owned(), known }),
    }
}
