//! The cases, from `corpus.toml`, whose head describes the keys.

use anyhow::ensure;
use cargo_metadata::semver::Version;
use cargo_xarch::model::{Cause, MachineInfo, Mode};
use serde::Deserialize;
use wildmatch::WildMatch;
use xarch_images::Catalog;

use crate::published::{Release, Subject};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Case {
    #[serde(rename = "crate")]
    pub subject: Subject,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default = "default_architectures")]
    pub arch: Vec<String>,
    pub build_error: Option<String>,
    fixed: Option<Version>,
    #[serde(default)]
    pub differs: Vec<Expected>,
}

/// A known difference from the native run.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Expected {
    pub tests: Vec<String>,
    pub how: How,
    arch: Option<Vec<String>>,
    mode: Option<Vec<Mode>>,
    pub cause: Option<Cause>,
    /// Whether the difference may be missing, as with random inputs.
    #[serde(default)]
    pub varies: bool,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum How {
    Fails,
    Passes,
    Skipped,
    Absent,
    Added,
}

/// The cases that `names` pick, or all. A fixed version is a case of its own.
pub fn chosen(names: &[String]) -> anyhow::Result<Vec<Case>> {
    #[derive(Deserialize)]
    struct File {
        case: Vec<Case>,
    }
    let File { case: listed } = toml::from_str(include_str!("../../corpus.toml"))?;
    let pairs = listed.into_iter().map(|case| (case.fixed_version(), case));
    let mut cases: Vec<_> =
        (pairs.flat_map(|(fixed, case)| [Some(case), fixed]).flatten()).collect();
    for name in names {
        ensure!(
            cases.iter().any(|case| case.subject.is_called(name)),
            "no case is called `{name}`; xtask/corpus.toml lists them"
        );
    }
    cases.retain(|case| names.is_empty() || names.iter().any(|name| case.subject.is_called(name)));
    Ok(cases)
}

impl Case {
    fn fixed_version(&self) -> Option<Case> {
        let Subject::Crate(Release { name, .. }) = &self.subject else {
            return None;
        };
        let (name, version) = (name.clone(), self.fixed.clone()?);
        let mut fixed = self.clone();
        fixed.subject = Subject::Crate(Release { name, version });
        fixed.build_error = None;
        fixed.differs.retain(|known| known.how != How::Fails);
        Some(fixed)
    }
}

impl Expected {
    pub fn applies_to(&self, machine: &MachineInfo) -> bool {
        (self.arch.as_ref()).is_none_or(|names| names.contains(&machine.arch))
            && self.mode.as_ref().is_none_or(|modes| modes.contains(&machine.mode))
    }

    pub fn names(&self, test: &str) -> bool {
        self.tests.iter().any(|pattern| matches(pattern, test))
    }
}

pub fn matches(pattern: &str, test: &str) -> bool {
    WildMatch::new(pattern).matches(test)
}

fn default_architectures() -> Vec<String> {
    let defaults = Catalog::builtin().defaults();
    defaults.iter().map(|arch| arch.name.clone()).collect()
}
