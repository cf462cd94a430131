//! `xarch.toml`.

mod system;
mod values;

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::num::NonZeroUsize;

use anyhow::{Context, anyhow};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use toml::Spanned;
use xarch_images::{OwnParts, PageSize, Pins, StdSource};

pub use self::system::{SizeArgs, SystemOptions};
pub use self::values::{List, Parsed, Pattern, TimeLimit, Way, did_you_mean};
use crate::model::FeatureSet;

pub const FILE_NAME: &str = "xarch.toml";
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Config {
    pub arch: Option<Spanned<List<String>>>,
    pub cpu: Option<Spanned<List<String>>>,
    pub mode: List<Parsed<Way>>,
    pub page_size: List<PageSize>,
    pub feature_sets: List<Parsed<FeatureSet>>,
    pub timeout: Option<Parsed<TimeLimit>>,
    pub triage_limit: Option<Parsed<TimeLimit>>,
    pub retries: u32,
    pub isolate: bool,
    pub jobs: Option<NonZeroUsize>,

    pub mirror: Option<String>,
    /// For a mirror that is signed with keys of its own.
    pub keyring: Option<Utf8PathBuf>,
    pub std: Option<StdSource>,
    /// Debian packages to add to the sysroot.
    pub packages: List<String>,
    /// The user's own architecture files.
    pub architectures: List<Utf8PathBuf>,
    pub own: BTreeMap<String, OwnParts>,
    pub pins: Pins,
    pub system: SystemOptions,

    #[serde(rename = "override")]
    pub overrides: Vec<Spanned<Override>>,

    #[serde(skip)]
    source: Source,
}

/// Settings for the tests that match all of the given lists of patterns. An empty list matches none.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Override {
    pub package: Option<List<Pattern>>,
    pub binary: Option<List<Pattern>>,
    pub test: Option<List<Pattern>>,
    pub machine: Option<List<Pattern>>,

    pub exclude: Option<bool>,
    pub features: List<String>,
    pub env: BTreeMap<String, String>,
    pub isolate: Option<bool>,
    pub serial: Option<bool>,
    pub skip: Option<String>,
    pub expected_failure: Option<String>,
    pub needs_system: Option<bool>,
    pub timeout: Option<Parsed<TimeLimit>>,
}

#[derive(Debug, Default)]
struct Source {
    path: Utf8PathBuf,
    text: String,
}

impl Config {
    /// The config of the workspace at `root`, which need not have one.
    pub fn load(root: &Utf8Path) -> anyhow::Result<Config> {
        let path = root.join(FILE_NAME);
        let mut text = String::new();
        let read = std::fs::File::open(&path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text));
        match read {
            Err(error) if error.kind() == ErrorKind::NotFound => match path.read_link() {
                Ok(missing) => Err(anyhow!(
                    "{path} is a link to {}, which does not exist: mend the link, or remove it",
                    missing.display()
                )),
                Err(_) => Ok(Config::default()),
            },
            Ok(length) if length as u64 > LARGEST_FILE => {
                Err(anyhow!("{path} is larger than the limit of 1 MiB"))
            }
            read => {
                read.with_context(|| format!("cannot read {path}, which must be UTF-8 text"))?;
                Config::parse(Source { path, text })
            }
        }
    }

    fn parse(source: Source) -> anyhow::Result<Config> {
        let mut config: Config = toml::from_str(&source.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let shown = error.to_string();
            let excerpt = shown.split_once('\n').map_or(&*shown, |(_, rest)| rest).trim_end();
            anyhow!("{}:\n{excerpt}{}", source.place(offset), nearest_key(error.message()))
        })?;
        config.source = source;
        for rule in &config.overrides {
            if let Some(complaint) = rule.get_ref().complaint() {
                anyhow::bail!("{}: {complaint}", config.place(rule));
            }
        }
        Ok(config)
    }

    /// The file and line of a value.
    pub fn place<T>(&self, value: &Spanned<T>) -> String {
        self.source.place(value.span().start)
    }
}

impl Source {
    fn place(&self, offset: usize) -> String {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}:{line}", self.path)
    }
}

impl Override {
    /// Whether this is about whole packages, and so can shape the build.
    pub fn covers_whole_packages(&self) -> bool {
        self.binary.is_none() && self.test.is_none()
    }

    fn complaint(&self) -> Option<&'static str> {
        let lacks_reason =
            |text: &Option<String>| text.as_ref().is_some_and(|t| t.trim().is_empty());
        if !self.features.is_empty() && !self.covers_whole_packages() {
            Some(
                "`features` apply to a whole package: give them an override without `test` or `binary`",
            )
        } else if lacks_reason(&self.skip) || lacks_reason(&self.expected_failure) {
            Some("`skip` and `expected-failure` take the reason, which cannot be empty")
        } else if self
            .env
            .iter()
            .any(|(name, value)| name.contains(['=', '\0']) || value.contains('\0'))
        {
            Some("a variable in `env` cannot hold a NUL, nor its name a `=`")
        } else {
            None
        }
    }
}

/// serde words it as: unknown field `given`, expected one of `a`, `b`.
fn nearest_key(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(given) if message.starts_with("unknown ") => did_you_mean(given, quoted),
        _ => String::new(),
    }
}
