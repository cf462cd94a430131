//! Debian packages, fetched by the host's apt with a private state, and unpacked without root.

mod index;
mod mirror;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

pub(crate) use self::index::Index;
use crate::provisioner::Step;
use crate::{Provisioner, cache, files, supervise};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Release {
    Debian13,
    Debian12,
}

/// Debian's names for the host.
#[derive(Clone, Copy)]
pub(crate) struct Host {
    pub debian: &'static str,
    pub gnu_triple: &'static str,
    pub loader: &'static str,
}

pub(crate) fn host() -> Option<Host> {
    let (debian, gnu_triple, loader) = match std::env::consts::ARCH {
        "x86_64" => ("amd64", "x86_64-linux-gnu", "ld-linux-x86-64.so.2"),
        "aarch64" => ("arm64", "aarch64-linux-gnu", "ld-linux-aarch64.so.1"),
        _ => return None,
    };
    Some(Host { debian, gnu_triple, loader })
}

/// A result that several threads wait for, and all may see fail.
type Shared<T> = OnceLock<Result<T, String>>;

/// What one run learns once.
#[derive(Default)]
pub(crate) struct Apt {
    mirror: Shared<String>,
    indexes: Mutex<HashMap<PathBuf, Arc<Shared<Arc<Index>>>>>,
}

fn once<T: Clone>(cell: &Shared<T>, find: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = cell.get_or_init(|| find().map_err(|error| format!("{error:#}")));
    result.clone().map_err(anyhow::Error::msg)
}

/// One version of a package, as an index lists it.
#[derive(Clone, Debug)]
pub(crate) struct Package {
    pub name: String,
    pub version: String,
    url: String,
    file: String,
    size: u64,
}

/// The error for a package that the mirror has dropped.
#[derive(Debug, thiserror::Error)]
#[error(
    "the mirror lists {} {} but does not have the file, and has no other version that would do; \
     try again later, or set XARCH_MIRROR to another mirror",
    .0.name,
    .0.version
)]
pub(crate) struct Gone(Package);

/// A package, and the index that lists it.
type Offer = (Arc<Index>, Package);

/// Packages to download, and what to do about one that the mirror has dropped.
pub(crate) struct Order<'a> {
    pub index: &'a Index,
    pub packages: Vec<Package>,
    /// The other versions that would do for a package, best first.
    pub substitutes: &'a dyn Fn(&Package) -> Result<Vec<Offer>>,
}

/// Whether a Debian `version` is the one that `pin` names, in full or by its leading numbers.
pub(crate) fn satisfies(version: &str, pin: &str) -> bool {
    without_epoch(version)
        .strip_prefix(without_epoch(pin.trim()))
        .is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
}

pub(crate) fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

impl Provisioner {
    /// The Debian mirror that packages come from.
    pub fn mirror(&self) -> Result<String> {
        once(&self.apt.mirror, || mirror::find(self.settings.mirror.as_deref()))
    }

    /// Fetches the mirror's index, which checks its signature.
    pub fn check_mirror(&self) -> Result<()> {
        self.host_index(Release::Debian13).map(drop)
    }

    pub(crate) fn host_index(&self, release: Release) -> Result<Arc<Index>> {
        self.index(release, host().context("unsupported host")?.debian)
    }

    /// The packages of one Debian architecture, brought up to date once in a run.
    pub(crate) fn index(&self, release: Release, arch: &str) -> Result<Arc<Index>> {
        ensure!(
            !self.settings.offline,
            "it is not in the cache, and this run is offline; run `cargo xarch setup` with a network"
        );
        let mirror = self.mirror()?;
        let keyring = self.settings.keyring.as_deref();
        let key = format!("{mirror} {release:?} {keyring:?}");
        let place = self.cache.place(&format!("index-{arch}"), &key);
        let cell = self
            .apt
            .indexes
            .lock()
            .expect("no holder panics")
            .entry(place.clone())
            .or_default()
            .clone();
        once(&cell, || {
            let _step = self.step(format!("the package index of {} for {arch}", release.title()));
            let _lock = self.cache.lock(&place, || {})?;
            Index::update(place, &mirror, keyring, release, arch).map(Arc::new)
        })
    }

    /// Downloads the order into `dir`, and returns what came, in the same order.
    pub(crate) fn download(&self, order: Order, dir: &Path, step: &Step) -> Result<Vec<Package>> {
        fs::create_dir_all(dir)?;
        let total = order.packages.iter().map(|package| package.size).sum();
        let (done, is_done) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                while is_done.recv_timeout(Duration::from_millis(200))
                    == Err(mpsc::RecvTimeoutError::Timeout)
                {
                    step.advance(cache::size(dir), total);
                }
            });
            let _done = done;
            let gone = order.index.download(&order.packages, dir)?;
            let settle = |package: &Package| {
                if gone.contains(&package.name) {
                    self.substitute(&order, package, dir)
                } else {
                    Ok(package.clone())
                }
            };
            order.packages.iter().map(settle).collect()
        })
    }

    fn substitute(&self, order: &Order, gone: &Package, dir: &Path) -> Result<Package> {
        for (index, other) in (order.substitutes)(gone)? {
            if other.url != gone.url
                && index.download(std::slice::from_ref(&other), dir)?.is_empty()
            {
                self.notice(format!(
                    "the mirror lacks {} {}, so {} is used",
                    gone.name, gone.version, other.version
                ));
                return Ok(other);
            }
        }
        bail!(Gone(gone.clone()))
    }

    /// Downloads `names` into `dir`, each in the newest version that can be had. `pin` applies to
    /// the first.
    pub(crate) fn fetch(
        &self,
        index: &Arc<Index>,
        names: &[String],
        dependencies: Dependencies,
        pin: Option<&str>,
        dir: &Path,
        step: &Step,
    ) -> Result<Vec<Package>> {
        let allowed = |name: &str| -> Result<Vec<Package>> {
            let all = index.versions(name)?;
            match pin.filter(|_| name == names[0]) {
                Some(pin) => pinned(all, name, pin),
                None => Ok(all),
            }
        };
        let mut wanted = names.to_vec();
        if pin.is_some() {
            wanted[0] = allowed(&names[0])?[0].request();
        }
        let mut packages = index.resolve(&wanted, dependencies)?;
        packages.sort_by_key(|package| package.name != names[0]);
        let substitutes = |gone: &Package| Ok(index.offering(allowed(&gone.name)?));
        self.download(Order { index, packages, substitutes: &substitutes }, dir, step)
    }
}

/// Those of `versions` that `pin` allows, of which there is at least one.
pub(crate) fn pinned(versions: Vec<Package>, name: &str, pin: &str) -> Result<Vec<Package>> {
    let offered: Vec<_> = versions.iter().map(|it| without_epoch(&it.version).to_owned()).collect();
    let allowed: Vec<_> = versions.into_iter().filter(|it| satisfies(&it.version, pin)).collect();
    ensure!(
        !allowed.is_empty(),
        "{name} is pinned to {pin}, but the mirror has {}; change the pin, or name a mirror that has that version",
        offered.join(", ")
    );
    Ok(allowed)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dependencies {
    None,
    All,
    /// All but the C and C++ runtimes, which the sysroot has.
    BeyondSysroot,
}

impl Package {
    fn request(&self) -> String {
        format!("{}={}", self.name, self.version)
    }

    /// Unpacks this package, downloaded to `from`, into `to`: all of it, or the files that match
    /// one of `only`.
    pub fn unpack(&self, from: &Path, to: &Path, only: &[String]) -> Result<()> {
        fs::create_dir_all(to)?;
        // A failure of dpkg-deb shortens the archive, which fails tar.
        let script = r#"deb=$1; shift; dpkg-deb --fsys-tarfile "$deb" | tar -x --no-same-owner \
            --keep-directory-symlink --exclude=./usr/share/doc --exclude=./usr/share/man \
            --exclude=./usr/share/locale --wildcards -f - "$@""#;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script, "sh"]).arg(from.join(&self.file)).args(only);
        supervise::lines(command.current_dir(to).env_remove("TAR_OPTIONS"))
            .with_context(|| format!("cannot unpack {}", self.name))?;
        Ok(())
    }
}

/// Where an entry being made in `dir` keeps its downloads and other leftovers.
pub(crate) fn scratch(dir: &Path) -> PathBuf {
    dir.with_file_name("scratch")
}

/// Unpacks whole packages into `root`, with Debian 13's merged `/usr`, and with no link that leads
/// out of it.
pub(crate) fn unpack_all(packages: &[Package], from: &Path, root: &Path) -> Result<()> {
    for dir in ["bin", "sbin", "lib", "lib64"] {
        fs::create_dir_all(root.join("usr").join(dir))?;
        files::link(&Path::new("usr").join(dir), &root.join(dir))?;
    }
    let (even, odd): (Vec<_>, Vec<_>) =
        packages.iter().enumerate().partition(|(at, _)| at % 2 == 0);
    let unpack = |half: Vec<(usize, &Package)>| {
        half.iter().try_for_each(|(_, it)| it.unpack(from, root, &[]))
    };
    crate::both(|| unpack(even), || unpack(odd))?;
    for leaf in files::leaves(root)? {
        if let Ok(target) = fs::read_link(leaf.path())
            && let Ok(inside) = target.strip_prefix("/")
        {
            files::link(&files::way_up(leaf.path(), root)?.join(inside), leaf.path())?;
        }
    }
    Ok(())
}

/// The facts of an entry made from `packages`, the first of which gives it its version.
pub(crate) fn facts(packages: &[Package]) -> cache::Facts {
    let listed: Vec<_> = packages.iter().map(Package::request).collect();
    cache::Facts::from([
        ("version".to_owned(), without_epoch(&packages[0].version).to_owned()),
        ("packages".to_owned(), listed.join(" ")),
    ])
}

#[cfg(test)]
mod tests {
    use super::satisfies;

    #[test]
    fn a_pin_names_whole_numbers() {
        let version = "1:10.0.13+ds-0+deb13u1";
        for pin in ["10", "10.0", "10.0.13", "10.0.13+ds-0+deb13u1", version] {
            assert!(satisfies(version, pin), "{pin}");
        }
        for pin in ["1", "10.0.1", "10.1", "0.13", ""] {
            assert!(!satisfies(version, pin), "{pin}");
        }
    }
}
