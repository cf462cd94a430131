//! Where a workflow can install this xarch from.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use serde::de::IgnoredAny;
use xshell::{Shell, cmd};

const PACKAGE: &str = env!("CARGO_PKG_NAME");

/// A URL that a runner can fetch, with no password and nothing that a shell or YAML would read.
#[derive(Clone, Debug)]
pub struct GitUrl(String);

pub enum Source {
    /// A repository, and the commit to pin.
    Git(GitUrl, Option<String>),
    Registry,
    Unknown,
}

/// Cargo's record of what it installed, keyed by `NAME VERSION (SOURCE)`.
#[derive(Deserialize)]
struct Installed {
    installs: BTreeMap<String, IgnoredAny>,
}

impl Source {
    pub fn of_this_program(sh: &Shell) -> Source {
        Source::recorded_by_cargo(sh).unwrap_or(Source::Unknown)
    }

    fn recorded_by_cargo(sh: &Shell) -> Option<Source> {
        let program = std::env::current_exe().ok()?;
        let record = sh.read_file(program.parent()?.with_file_name(".crates2.json"));
        let Installed { installs } = serde_json::from_str(&record.ok()?).ok()?;
        let prefix = format!("{PACKAGE} {} (", env!("CARGO_PKG_VERSION"));
        let source = installs.keys().find_map(|id| id.strip_prefix(&prefix))?;
        match source.strip_suffix(')')?.split_once('+')? {
            ("git", location) => {
                let (url, commit) = location.split_once('#')?;
                let url = url.split('?').next()?.parse().ok()?;
                Some(Source::Git(url, Some(commit.to_owned())))
            }
            ("path", location) => {
                let checkout = location.strip_prefix("file://")?;
                let origin = cmd!(sh, "git -C {checkout} remote get-url origin");
                let url = origin.ignore_stderr().read().ok()?.parse().ok()?;
                Some(Source::Git(url, None))
            }
            // Cargo records its default registry this way, and most others as `sparse`.
            ("registry", _) => Some(Source::Registry),
            _ => None,
        }
    }

    pub fn install_command(&self) -> String {
        let from = match self {
            Source::Git(GitUrl(url), Some(commit)) => format!("--git {url} --rev {commit}"),
            Source::Git(GitUrl(url), None) => format!("--git {url}"),
            Source::Registry => format!("--version {}", env!("CARGO_PKG_VERSION")),
            Source::Unknown => {
                r#"--git "${XARCH_GIT:?set this repository variable to the URL of xarch}""#.into()
            }
        };
        format!("cargo install --locked {from} {PACKAGE}")
    }

    pub fn advice(&self) -> String {
        match self {
            Source::Unknown => "this xarch came from no URL that a runner can reach: set the \
                repository variable XARCH_GIT to one, or delete the workflows and run `init --git URL`"
                .into(),
            _ => format!("the workflows install xarch with `{}`", self.install_command()),
        }
    }
}

impl FromStr for GitUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "/.-_~:%+".contains(c);
        match text.strip_prefix("https://") {
            Some(rest) if !rest.is_empty() && rest.chars().all(plain) => Ok(GitUrl(text.into())),
            _ => Err("give a repository's https:// URL, with no user name or password in it"),
        }
    }
}
