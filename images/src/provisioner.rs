//! The handle through which every part is asked for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};

use crate::apt::{self, Apt, Release};
use crate::cache::{self, Cache, Check, Entry, Facts};
use crate::{Arch, OwnParts, Settings, files};

/// What provisioning is doing. Steps overlap; each `Started` is followed by its `Finished`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Started { step: String },
    Advanced { step: String, done: u64, total: u64 },
    Finished { step: String },
    Notice(String),
}

/// The error of a [`Provisioner::cached_only`] that was asked for something else.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not in the cache")]
pub struct NotCached(pub String);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Fetch,
    CachedOnly,
    Update,
}

/// What to do about an entry that is already in the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Keep,
    /// Once in a run.
    Replace,
}

/// Gives each part from the cache, fetching or building it first if need be. Clones share state.
#[derive(Clone)]
pub struct Provisioner {
    pub(crate) settings: Arc<Settings>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) apt: Arc<Apt>,
    listener: Arc<dyn Fn(Progress) + Send + Sync>,
    policy: Policy,
    check: Check,
    attempts: Arc<Mutex<HashMap<PathBuf, Arc<Mutex<Attempt>>>>>,
}

/// This run's last try at an entry. Threads that waited for it share its outcome.
#[derive(Default)]
enum Attempt {
    #[default]
    None,
    Succeeded,
    Failed(Instant, String),
}

/// One step in progress.
pub(crate) struct Step<'a> {
    provisioner: &'a Provisioner,
    name: String,
}

impl Step<'_> {
    pub fn advance(&self, done: u64, total: u64) {
        let step = self.name.clone();
        (self.provisioner.listener)(Progress::Advanced { step, done: done.min(total), total });
    }
}

impl Drop for Step<'_> {
    fn drop(&mut self) {
        (self.provisioner.listener)(Progress::Finished { step: self.name.clone() });
    }
}

/// Something made from Debian packages.
pub(crate) struct Part<'a> {
    /// The start of its folder's name.
    pub name: &'a str,
    pub release: Release,
    /// All else that shapes it, but for the host's architecture.
    pub key: String,
    /// What messages call it.
    pub title: String,
    pub pin: Option<&'a str>,
}

impl Part<'_> {
    /// Hosts of both kinds may share a home folder, and so a cache.
    fn full_key(&self, host: &str) -> String {
        format!("{host} {:?} {}", self.release, self.key)
    }
}

impl Provisioner {
    pub fn new(
        mut settings: Settings,
        listener: Arc<dyn Fn(Progress) + Send + Sync>,
    ) -> Result<Self> {
        ensure!(
            cfg!(target_os = "linux") && apt::host().is_some(),
            "xarch needs an x86-64 or aarch64 Linux host (WSL 2 will do), and this is {} {}",
            env::consts::ARCH,
            env::consts::OS
        );
        let root = settings
            .cache_dir
            .clone()
            .filter(|dir| !dir.as_os_str().is_empty())
            .or_else(default_cache_dir)
            .context("there is no home folder to keep the cache in; set XARCH_CACHE_DIR")?;
        let root = std::path::absolute(root)?;
        settings.cache_dir = Some(root.clone());
        settings.keyring = settings.keyring.map(std::path::absolute).transpose()?;
        settings.packages.sort();
        settings.packages.dedup();
        Ok(Self {
            settings: Arc::new(settings),
            cache: Arc::new(Cache { root }),
            apt: Arc::default(),
            listener,
            policy: Policy::Fetch,
            check: Check::Quick,
            attempts: Arc::default(),
        })
    }

    pub fn cache_dir(&self) -> &Path {
        &self.cache.root
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// A provisioner that fetches and builds nothing, and fails with [`NotCached`] instead.
    pub fn cached_only(&self) -> Self {
        Self { policy: Policy::CachedOnly, ..self.clone() }
    }

    /// A provisioner that fetches each Debian part anew, once, unless it is pinned.
    pub fn updating(&self) -> Self {
        Self { policy: Policy::Update, ..self.clone() }
    }

    /// A provisioner that also checks C headers and Rust sources for damage.
    pub fn thorough(&self) -> Self {
        Self { check: Check::Full, ..self.clone() }
    }

    /// A provisioner whose sysroots are Debian's plain ones, for building xarch's own programs.
    pub fn without_packages(&self) -> Self {
        let mut settings = Settings { packages: Vec::new(), ..(*self.settings).clone() };
        settings.own.values_mut().for_each(|own| own.sysroot = None);
        Self { settings: Arc::new(settings), ..self.clone() }
    }

    /// A folder for logs that belong to no workspace. Cleaning removes it.
    pub fn logs_dir(&self) -> PathBuf {
        self.cache.parts().join("logs")
    }

    /// The bytes that the cache holds.
    pub fn cache_size(&self) -> u64 {
        cache::size(&self.cache.parts())
    }

    /// Empties the cache, and returns the bytes freed.
    pub fn clean(&self) -> Result<u64> {
        self.cache.clean()
    }

    /// The cache entry for `key`, which names all that shapes it. If it is absent, `fill` makes it
    /// in the empty folder that it is given, which is then moved.
    pub fn derive(
        &self,
        name: &str,
        key: &str,
        title: &str,
        fill: impl FnOnce(&Path) -> Result<Facts>,
    ) -> Result<Entry> {
        self.obtain(&self.cache.place(name, key), title, Existing::Keep, |dir, _| fill(dir))
    }

    /// Makes an entry that turned out to be unusable count as absent.
    pub fn discard(&self, entry: &Entry) -> Result<()> {
        cache::discard(entry)
    }

    pub(crate) fn part(
        &self,
        part: Part,
        fill: impl FnOnce(&Path, &Step) -> Result<Facts>,
    ) -> Result<Entry> {
        let key = part.full_key(env::consts::ARCH);
        let unpinned = self.cache.place(part.name, &key);
        let Some(pin) = part.pin else {
            let existing = match self.policy {
                Policy::Update => Existing::Replace,
                Policy::Fetch | Policy::CachedOnly => Existing::Keep,
            };
            return self.obtain(&unpinned, &part.title, existing, fill);
        };
        // Pinning the version in use must go on working after the mirror has dropped it.
        match self.cached(&unpinned) {
            Some(entry) if apt::satisfies(entry.version(), pin) => Ok(entry),
            _ => {
                let pinned = self.cache.place(part.name, &format!("{key} {pin}"));
                self.obtain(&pinned, &part.title, Existing::Keep, fill)
            }
        }
    }

    pub(crate) fn cached(&self, place: &Path) -> Option<Entry> {
        cache::open(place, self.check)
    }

    pub(crate) fn obtain(
        &self,
        place: &Path,
        title: &str,
        existing: Existing,
        fill: impl FnOnce(&Path, &Step) -> Result<Facts>,
    ) -> Result<Entry> {
        if existing == Existing::Keep
            && let Some(entry) = self.cached(place)
        {
            return Ok(entry);
        }
        self.may_fetch(title)?;
        let asked = Instant::now();
        let attempt = self
            .attempts
            .lock()
            .expect("no holder panics")
            .entry(place.to_owned())
            .or_default()
            .clone();
        let mut attempt = attempt.lock().expect("no holder panics");
        if let Attempt::Failed(when, cause) = &*attempt
            && *when > asked
        {
            bail!("{cause}");
        }
        let mut waiting = None;
        let on_wait = || waiting = Some(self.step(format!("{title} (another run is making it)")));
        let _lock = self.cache.lock(place, on_wait)?;
        drop(waiting);
        let renew = existing == Existing::Replace && !matches!(*attempt, Attempt::Succeeded);
        if !renew && let Some(entry) = self.cached(place) {
            return Ok(entry);
        }
        if place.exists() && !renew {
            self.notice(format!("{title} was damaged in the cache, and is being replaced"));
        }
        let step = self.step(title.to_owned());
        self.cache.sweep(place);
        // Asked before the failed attempt's files are removed.
        let explain = |error: anyhow::Error| match self.cache.is_full() {
            true => {
                error.context("the cache's disk is full; free some space, or set XARCH_CACHE_DIR")
            }
            false => error,
        };
        let made = cache::make(place, |dir| fill(dir, &step), explain)
            .with_context(|| format!("cannot set up {title}"));
        *attempt = match &made {
            Ok(_) => Attempt::Succeeded,
            Err(error) => Attempt::Failed(Instant::now(), format!("{error:#}")),
        };
        made
    }

    pub(crate) fn may_fetch(&self, title: &str) -> Result<(), NotCached> {
        match self.policy {
            Policy::CachedOnly => Err(NotCached(title.to_owned())),
            Policy::Fetch | Policy::Update => Ok(()),
        }
    }

    pub(crate) fn step(&self, name: String) -> Step<'_> {
        (self.listener)(Progress::Started { step: name.clone() });
        Step { provisioner: self, name }
    }

    pub fn notice(&self, message: String) {
        (self.listener)(Progress::Notice(message));
    }

    /// One of the user's own parts for `arch`, if the settings name it.
    pub(crate) fn own(
        &self,
        arch: &Arch,
        pick: fn(&OwnParts) -> &Option<PathBuf>,
    ) -> Result<Option<PathBuf>> {
        let mut owns = self.settings.own.iter().filter(|(name, _)| arch.is_called(name));
        let Some(path) = owns.find_map(|(_, own)| pick(own).as_ref()) else {
            return Ok(None);
        };
        files::stamp(path)
            .with_context(|| format!("correct the setting of {}'s own parts", arch.name))?;
        Ok(Some(std::path::absolute(path)?))
    }
}

fn default_cache_dir() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let base =
        chosen.or_else(|| Some(env::home_dir().filter(|dir| dir.is_absolute())?.join(".cache")));
    Some(base?.join("xarch"))
}

/// Runs two independent steps at once.
pub fn both<A: Send, B>(
    a: impl FnOnce() -> Result<A> + Send,
    b: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    thread::scope(|scope| {
        let a = scope.spawn(a);
        let b = b();
        Ok((a.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, b?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_not_shared_between_hosts_or_releases() {
        let key = |host, release| {
            Part { name: "gdb", release, key: String::new(), title: String::new(), pin: None }
                .full_key(host)
        };
        assert_ne!(key("x86_64", Release::Debian13), key("aarch64", Release::Debian13));
        assert_ne!(key("x86_64", Release::Debian13), key("x86_64", Release::Debian12));
    }
}
