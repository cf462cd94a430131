//! One architecture's packages in one Debian release: a private state for apt, and the questions
//! that apt answers from it.

use std::ffi::OsString;
use std::fs;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{Dependencies, Offer, Package, Release};
use crate::{files, supervise};

/// The public keys that sign Debian 12 and 13. `docs/setup.md` lists their fingerprints.
const DEBIAN_KEYS: &[u8] = include_bytes!("../../keys/debian-archive.gpg");

/// Read after the host's own configuration, whose proxies and credentials still apply.
const CONFIG: &str = r#"
#clear APT::Update;
#clear APT::Architectures;
#clear APT::Default-Release;
#clear APT::Get;
#clear APT::Install;
#clear AptCli::Hooks;
#clear DPkg;
APT::Update::Error-Mode "any";
APT::Install-Recommends "false";
APT::Install-Suggests "false";
// Apt's own user cannot enter a cache in root's home. Other users are never switched.
APT::Sandbox::User "root";
Acquire::AllowInsecureRepositories "false";
Acquire::AllowDowngradeToInsecureRepositories "false";
Acquire::PDiffs "false";
Acquire::Retries "2";
Debug::NoLocking "true";
pkgCacheGen::Essential "none";
"#;

/// Packages that count as installed for [`Dependencies::BeyondSysroot`]: what the cross packages
/// supply, and what only an installation would use.
const IN_SYSROOT: &[&str] = &[
    "libc6",
    "libc6-dev",
    "libc-dev",
    "linux-libc-dev",
    "libgcc-s1",
    "libstdc++6",
    "libatomic1",
    "libgomp1",
    "debconf",
    "dpkg",
    "pkgconf",
    "pkg-config",
];

pub(crate) struct Index {
    dir: PathBuf,
    arch: String,
    release: Release,
    /// Keeps `dir` valid, where that leads through a descriptor.
    _handle: Option<fs::File>,
}

impl Release {
    fn suite(self) -> &'static str {
        match self {
            Self::Debian13 => "trixie",
            Self::Debian12 => "bookworm",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Debian13 => "Debian 13",
            Self::Debian12 => "Debian 12",
        }
    }
}

impl Index {
    /// Brings the index in `dir`, whose lock the caller holds, up to date.
    pub(super) fn update(
        dir: PathBuf,
        mirror: &str,
        keyring: Option<&Path>,
        release: Release,
        arch: &str,
    ) -> Result<Self> {
        let had_lists = dir.exists();
        fs::create_dir_all(&dir)?;
        // Apt passes paths to its helpers in lists and shell commands, with no quoting.
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/-_.".contains(byte);
        let (dir, _handle) = if dir.as_os_str().as_encoded_bytes().iter().all(is_plain) {
            (dir, None)
        } else {
            let handle = fs::File::open(&dir)?;
            (
                fs::canonicalize("/proc/self")?.join(format!("fd/{}", handle.as_raw_fd())),
                Some(handle),
            )
        };
        let index = Self { dir, arch: arch.to_owned(), release, _handle };
        let mut outcome = index.refresh(mirror, keyring)?;
        let unreadable = match outcome.succeeded {
            true => index.names("apt").is_err(),
            false => !outcome.stderr.contains("Failed to fetch"),
        };
        if had_lists && unreadable {
            // Apt does not mend lists that were damaged after it fetched them.
            files::children(&index.dir).iter().try_for_each(|path| files::remove(path))?;
            outcome = index.refresh(mirror, keyring)?;
        }
        ensure!(
            outcome.succeeded,
            "cannot get the package index of {} from the mirror; check the network, or set \
             XARCH_MIRROR to another mirror. Apt said:\n{}",
            release.title(),
            outcome.stderr
        );
        Ok(index)
    }

    fn refresh(&self, mirror: &str, keyring: Option<&Path>) -> Result<supervise::Finished> {
        for folder in ["lists/partial", "cache/archives/partial", "empty"] {
            fs::create_dir_all(self.dir.join(folder))?;
        }
        let write = |name: &str, content: &[u8]| {
            files::write_if_changed(&self.dir.join(name), content, 0o644)
        };
        match keyring {
            None => write("keys/mirror.gpg", DEBIAN_KEYS)?,
            Some(path) => {
                let keys = fs::read(path)
                    .with_context(|| format!("cannot read the keyring {}", path.display()))?;
                write(
                    if keys.starts_with(b"-----") { "keys/mirror.asc" } else { "keys/mirror.gpg" },
                    &keys,
                )?;
            }
        }
        let (arch, suite) = (&self.arch, self.release.suite());
        write("apt.conf", CONFIG.as_bytes())?;
        write(
            "sources.list",
            format!("deb [arch={arch} target=Packages] {mirror} {suite} main\n").as_bytes(),
        )?;
        write("status", b"")?;
        let installed = IN_SYSROOT.iter().map(|name| {
            format!("Package: {name}\nStatus: install ok installed\nArchitecture: {arch}\nVersion: 999:0\n\n")
        });
        write("status-sysroot", installed.collect::<String>().as_bytes())?;
        supervise::stream(
            self.command("apt-get").args(["update", "-q", "--allow-releaseinfo-change"]),
            |_| {},
        )
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("LC_ALL", "C").env_remove("LANGUAGE").arg("-c").arg(self.dir.join("apt.conf"));
        for (option, name) in [
            ("Dir::State", ""),
            ("Dir::State::lists", "lists"),
            ("Dir::State::status", "status"),
            ("Dir::Cache", "cache"),
            ("Dir::Cache::archives", "cache/archives"),
            ("Dir::Cache::pkgcache", "cache/packages.bin"),
            ("Dir::Cache::srcpkgcache", "cache/sources.bin"),
            ("Dir::Log", "cache"),
            ("Dir::Etc::sourcelist", "sources.list"),
            ("Dir::Etc::sourceparts", "empty"),
            ("Dir::Etc::preferences", "none"),
            ("Dir::Etc::preferencesparts", "empty"),
            ("Dir::Etc::trusted", "none.gpg"),
            ("Dir::Etc::trustedparts", "keys"),
        ] {
            self.set_path(&mut command, option, name);
        }
        for option in ["APT::Architecture", "APT::Architectures::"] {
            command.arg("-o").arg(format!("{option}={}", self.arch));
        }
        command
    }

    fn set_path(&self, command: &mut Command, option: &str, name: &str) {
        let mut setting = OsString::from(format!("{option}="));
        setting.push(self.dir.join(name));
        command.arg("-o").arg(setting);
    }

    /// The names of the packages that start with `prefix`.
    pub fn names(&self, prefix: &str) -> Result<Vec<String>> {
        supervise::lines(self.command("apt-cache").args(["pkgnames", prefix]))
    }

    /// Every version of a package, newest first.
    pub fn versions(&self, name: &str) -> Result<Vec<Package>> {
        let table = supervise::lines(self.command("apt-cache").args(["madison", name]))?;
        let mut all = Vec::new();
        for version in table.iter().filter_map(|row| row.split('|').nth(1)) {
            all.extend(self.resolve(&[format!("{name}={}", version.trim())], Dependencies::None)?);
        }
        Ok(all)
    }

    pub fn offering(self: &Arc<Self>, packages: Vec<Package>) -> Vec<Offer> {
        packages.into_iter().map(|package| (self.clone(), package)).collect()
    }

    /// The files to download for `requests`, each `NAME` or `NAME=VERSION`.
    pub fn resolve(&self, requests: &[String], dependencies: Dependencies) -> Result<Vec<Package>> {
        let mut command = self.command("apt-get");
        if dependencies == Dependencies::BeyondSysroot {
            self.set_path(&mut command, "Dir::State::status", "status-sysroot");
            self.set_path(&mut command, "Dir::Cache::pkgcache", "cache/packages-sysroot.bin");
        }
        let verb = if dependencies == Dependencies::None { "download" } else { "install" };
        // Apt leaves out a file that is already in the current folder.
        command.current_dir(self.dir.join("empty"));
        command
            .args([verb, "--print-uris", "-qq", "-o", "APT::Cmd::Pattern-Only=true", "--"])
            .args(requests);
        let rows = supervise::lines(&mut command).with_context(|| {
            format!(
                "{} for {} cannot supply {}",
                self.release.title(),
                self.arch,
                requests.join(", ")
            )
        })?;
        let rows = rows.iter().filter(|row| row.starts_with('\''));
        rows.map(|row| parse(row).with_context(|| format!("cannot understand apt's line `{row}`")))
            .collect()
    }

    /// Downloads and verifies `packages` into `dir`. Returns the names of those that are gone from
    /// the mirror; any other failure is an error.
    pub(super) fn download(&self, packages: &[Package], dir: &Path) -> Result<Vec<String>> {
        if packages.is_empty() {
            return Ok(Vec::new());
        }
        let mut command = self.command("apt-get");
        command
            .current_dir(dir)
            .args(["download", "-q"])
            .args(packages.iter().map(Package::request));
        let outcome = supervise::stream(&mut command, |_| {})?;
        if outcome.succeeded {
            return Ok(Vec::new());
        }
        let failures: Vec<_> =
            outcome.stderr.lines().filter(|line| line.starts_with("E: ")).collect();
        let is_gone = |package: &&Package| {
            let file = package.url.rsplit('/').next().unwrap_or_default();
            let mut reasons =
                failures.iter().filter_map(|line| line.split_once(&format!("/{file} ")));
            reasons.any(|(_, reason)| {
                ["404", "410", "File not found"].iter().any(|it| reason.trim().starts_with(it))
            })
        };
        let gone: Vec<_> = packages.iter().filter(is_gone).map(|it| it.name.clone()).collect();
        if gone.is_empty() || gone.len() < failures.len() {
            let cause = if ["mismatch", "unexpected size"]
                .iter()
                .any(|it| outcome.stderr.contains(it))
            {
                "the mirror sent a file that differs from its signed index; try again later, or set XARCH_MIRROR"
            } else {
                "a download failed; check the network, or set XARCH_MIRROR to another mirror"
            };
            bail!("{cause}. Apt said:\n{}", outcome.stderr);
        }
        Ok(gone)
    }
}

/// Reads `'URL' NAME_VERSION_ARCH.deb SIZE HASH`.
fn parse(row: &str) -> Option<Package> {
    let (url, rest) = row.strip_prefix('\'')?.split_once("' ")?;
    let mut fields = rest.split(' ');
    let file = fields.next()?;
    let mut parts = file.split('_');
    Some(Package {
        name: parts.next()?.to_owned(),
        version: parts.next()?.replace("%3a", ":"),
        url: url.to_owned(),
        file: file.to_owned(),
        size: fields.next()?.parse().ok()?,
    })
}
