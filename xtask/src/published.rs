//! Published crates, unpacked into a scratch folder as a workspace of their own.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, bail};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::semver::Version;
use serde::Deserialize;
use toml::{Table, Value, toml};
use xshell::{Shell, cmd};

/// Written `bytes@1.10.1`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Release {
    pub name: String,
    pub version: Version,
}

/// One crate, or several that are tested as a workspace and depend on each other's copies.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Subject {
    Crate(Release),
    Workspace { name: String, members: Vec<Release> },
}

impl Subject {
    pub fn is_called(&self, name: &str) -> bool {
        let own = self.to_string();
        own == name || own.split('@').next() == Some(name)
    }

    /// A folder name, free of the punctuation that build scripts trip over.
    pub fn folder_name(&self) -> String {
        self.to_string().replace(['@', '+'], "-")
    }

    /// Fills `dir` afresh. Sources are as published; `adjust` may change each manifest.
    pub fn unpack(&self, sh: &Shell, dir: &Utf8Path, adjust: fn(&mut Table)) -> anyhow::Result<()> {
        sh.remove_path(dir)?;
        match self {
            // The table keeps cargo from taking a workspace further up for this crate's.
            Subject::Crate(release) => release.unpack(sh, dir, |manifest| {
                adjust(manifest);
                manifest.insert("workspace".into(), Table::new().into());
            }),
            Subject::Workspace { members, .. } => {
                let mut patches = Table::new();
                for member in members {
                    let path = member.name.as_str();
                    member.unpack(sh, &dir.join(path), adjust)?;
                    patches.insert(path.into(), toml! { path = path }.into());
                }
                let names: Vec<_> = patches.keys().cloned().collect();
                let root = toml! {
                    workspace = { resolver = "2", members = names }
                    patch = { crates-io = patches }
                };
                Ok(sh.write_file(dir.join("Cargo.toml"), root.to_string())?)
            }
        }
    }
}

impl Release {
    fn unpack(
        &self,
        sh: &Shell,
        dir: &Utf8Path,
        adjust: impl Fn(&mut Table),
    ) -> anyhow::Result<()> {
        let archive = self.archive(sh)?;
        sh.create_dir(dir)?;
        // New times, or a shared target folder would take changed sources for built ones.
        cmd!(sh, "tar -xzmf {archive} -C {dir} --strip-components=1")
            .args(["--no-same-owner", "--exclude=rust-toolchain*"])
            .quiet()
            .run()?;
        // With no lock, the crates share their dependencies' versions, and so their builds.
        sh.remove_path(dir.join("Cargo.lock"))?;
        let path = dir.join("Cargo.toml");
        let mut manifest: Table = sh.read_file(&path)?.parse()?;
        adjust(&mut manifest);
        Ok(sh.write_file(path, manifest.to_string())?)
    }

    /// The `.crate` file, which `cargo info` downloads from the user's own registry.
    fn archive(&self, sh: &Shell) -> anyhow::Result<Utf8PathBuf> {
        let default_home = || Some(std::env::home_dir()?.join(".cargo").into());
        let home = sh.var_os("CARGO_HOME").or_else(default_home);
        let cache = Utf8PathBuf::try_from(home.context("set CARGO_HOME")?)?.join("registry/cache");
        let name = format!("{}-{}.crate", self.name, self.version);
        let find = || {
            let mut registries = cache.read_dir_utf8().ok()?.flatten();
            registries.find_map(|entry| Some(entry.path().join(&name)).filter(|path| path.exists()))
        };
        if find().is_none() {
            cmd!(sh, "cargo info --quiet").arg(self.to_string()).read()?;
        }
        find().with_context(|| format!("cargo did not download {self} into {cache}"))
    }
}

/// Drops the benchmarks, whose frameworks take longer to build than most crates' tests.
pub fn without_benchmarks(manifest: &mut Table) {
    manifest.remove("bench");
    if let Some(Value::Table(package)) = manifest.get_mut("package") {
        package.insert("autobenches".into(), false.into());
    }
    if let Some(Value::Table(dependencies)) = manifest.get_mut("dev-dependencies") {
        dependencies.retain(|name, _| !["criterion", "divan"].contains(&name));
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Crate(release) => release.fmt(f),
            Subject::Workspace { name, .. } => f.pad(name),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}@{}", self.name, self.version))
    }
}

impl FromStr for Release {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        match text.split_once('@') {
            Some((name, version)) if name.chars().all(plain) => {
                Ok(Release { name: name.into(), version: version.parse()? })
            }
            _ => bail!("`{text}` is no release: write NAME@VERSION, such as bytes@1.10.1"),
        }
    }
}

impl TryFrom<String> for Release {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}
