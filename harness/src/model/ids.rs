//! What machines, binaries and tests are called.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Such as `s390x/z15`, `ppc64le/power9/system-64k` or `host`. With a feature set, `s390x/z15[a,b]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MachineId(pub String);

/// Cargo features that some of a run's machines are built with, and others are not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FeatureSet(pub BTreeSet<String>);

impl FeatureSet {
    /// Reads a list as cargo does.
    pub fn names_in(list: &str) -> impl Iterator<Item = String> {
        list.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned)
    }
}

impl FromStr for FeatureSet {
    type Err = Infallible;

    fn from_str(list: &str) -> Result<Self, Infallible> {
        Ok(FeatureSet(FeatureSet::names_in(list).collect()))
    }
}

impl fmt::Display for FeatureSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(String::as_str)).join(","))
    }
}

impl MachineId {
    pub fn features(&self) -> FeatureSet {
        let list = self.0.split_once('[').map_or("", |(_, list)| list.trim_end_matches(']'));
        FeatureSet(FeatureSet::names_in(list).collect())
    }

    /// The same machine, with these features besides its own.
    pub fn with_features(&self, more: &FeatureSet) -> MachineId {
        let bare = self.0.split('[').next().unwrap_or_default();
        let all = FeatureSet(&self.features().0 | &more.0);
        MachineId(if all.0.is_empty() { bare.to_owned() } else { format!("{bare}[{all}]") })
    }
}

impl fmt::Display for MachineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Lib,
    Bin,
    Test,
    Example,
    Bench,
    Doc,
}

/// A test binary, or a library's doctests.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BinaryId {
    pub package: String,
    pub kind: Kind,
    pub name: String,
}

/// Doctests that a macro made can share one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TestId {
    pub binary: BinaryId,
    pub name: String,
}

impl BinaryId {
    pub fn test(&self, name: &str) -> TestId {
        TestId { binary: self.clone(), name: name.to_owned() }
    }
}

impl TestId {
    /// Its name as a libtest-mimic trial.
    pub fn trial_name(&self, machine: &MachineId) -> String {
        let BinaryId { package, kind, name: binary } = &self.binary;
        format!("{machine}::{package}::{kind}::{binary}::{}", self.name)
    }

    pub fn of_trial(name: &str) -> Option<(MachineId, TestId)> {
        let [machine, package, kind, binary, test] = name.splitn(5, "::").collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let kind = Kind::deserialize(serde_json::Value::from(kind)).ok()?;
        let binary = BinaryId { package: package.into(), kind, name: binary.into() };
        Some((MachineId(machine.into()), binary.test(test)))
    }
}

/// The package, and what tells this binary from the package's library.
impl fmt::Display for BinaryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let BinaryId { package, kind, name } = self;
        match kind {
            Kind::Lib => write!(f, "{package}"),
            Kind::Doc => write!(f, "{package}/doc"),
            _ => write!(f, "{package}/{kind}/{name}"),
        }
    }
}

/// One of `count` parts of a run, numbered from 1 and written `2/3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some((index.trim().parse().ok()?, count.trim().parse().ok()?))
        });
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index, count }),
            _ => Err(format!("`{text}` is no shard: write I/N with I from 1 to N, such as 1/3")),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> String {
        shard.to_string()
    }
}
