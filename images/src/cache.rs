//! The cache: folders that are complete or absent, and safe under concurrent runs.
//!
//! An entry is made under its lock in a staging folder, sealed with a list of its files, and
//! renamed into place. A reader takes no lock; it compares the files with the seal, so a damaged
//! entry counts as absent.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Read, Write as _};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use xxhash_rust::xxh64::{Xxh64, xxh64};

use crate::files;

/// The only folder of the cache that is ours to write and delete. The number is the format's.
const PARTS: &str = "parts-v1";
/// Its time is that of the entry's last use.
const SEAL: &str = ".seal";
const LONGEST_UNUSED: Duration = Duration::from_hours(30 * 24);

/// What is known about an entry, such as its version.
pub type Facts = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Entry {
    pub dir: PathBuf,
    /// A digest of the content, for the keys of what is made from it.
    pub id: String,
    pub facts: Facts,
}

impl Entry {
    pub fn version(&self) -> &str {
        self.facts.get("version").map_or("unknown", String::as_str)
    }
}

/// How much of an entry to compare with its seal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Check {
    /// Leaves out C headers and Rust sources, which are most of the files and seldom read.
    Quick,
    Full,
}

#[derive(Debug)]
pub(crate) struct Cache {
    pub root: PathBuf,
}

pub(crate) fn digest(text: &str) -> String {
    format!("{:016x}", xxh64(text.as_bytes(), 0))
}

impl Cache {
    pub fn parts(&self) -> PathBuf {
        self.root.join(PARTS)
    }

    pub fn place(&self, name: &str, key: &str) -> PathBuf {
        self.parts().join(format!("{name}-{}", digest(key)))
    }

    /// Takes the lock of `place`, calling `on_wait` first if another holds it.
    pub fn lock(&self, place: &Path, on_wait: impl FnOnce()) -> Result<File> {
        let file = fs::create_dir_all(self.parts())
            .and_then(|()| File::create(place.with_added_extension("lock")))
            .with_context(|| {
                format!(
                    "cannot write to the cache at {}; set XARCH_CACHE_DIR to a folder of yours",
                    self.root.display()
                )
            })?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                on_wait();
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the cache"),
        }
        Ok(file)
    }

    /// Before `place` is made, removes what killed runs left half made, and other versions of the
    /// same part that have long been unused. A folder whose lock is held is still in use.
    pub fn sweep(&self, place: &Path) {
        let is_superseded = |other: &Path| {
            let used = fs::metadata(other.join(SEAL)).and_then(|seal| seal.modified());
            part_of(other) == part_of(place)
                && used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > LONGEST_UNUSED))
        };
        for other in files::children(&self.parts()) {
            let is_partial = other.extension().is_some_and(|it| it == "partial");
            if (is_partial || is_superseded(&other))
                && let Ok(lock) = File::open(owner_of(&other).with_added_extension("lock"))
                && lock.try_lock().is_ok()
            {
                let _ = files::remove(&other);
            }
        }
    }

    /// Whether a failure is likely to come from a lack of space, which tools word in many ways.
    pub fn is_full(&self) -> bool {
        const ROOM: usize = 1 << 20;
        let written =
            tempfile::tempfile_in(&self.root).and_then(|mut file| file.write_all(&vec![1; ROOM]));
        written.is_err_and(|error| {
            matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        })
    }

    /// Removes every entry, waiting for those being made. Returns the bytes freed.
    pub fn clean(&self) -> Result<u64> {
        let mut freed = 0;
        // Lock files stay: another run may be waiting on one.
        for path in files::children(&self.parts()).iter().filter(|path| path.is_dir()) {
            let _lock = self.lock(&owner_of(path), || {})?;
            freed += size(path);
            files::remove(&path.join(SEAL))?;
            files::remove(path)?;
        }
        Ok(freed)
    }
}

/// The entry whose lock guards `folder`, which is that entry or its staging folder.
fn owner_of(folder: &Path) -> PathBuf {
    match folder.extension().is_some_and(|it| it == "partial") {
        true => folder.with_extension(""),
        false => folder.to_owned(),
    }
}

/// An entry's name without the digest of its key.
fn part_of(place: &Path) -> Option<&str> {
    Some(place.file_name()?.to_str()?.rsplit_once('-')?.0)
}

/// The bytes in the files under `dir`.
pub(crate) fn size(dir: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(dir).into_iter().flatten();
    entries.filter_map(|it| it.metadata().ok()).filter(|it| it.is_file()).map(|it| it.len()).sum()
}

/// Makes the entry at `place`, whose lock the caller holds. An older one stays if `fill` fails.
pub(crate) fn make(
    place: &Path,
    fill: impl FnOnce(&Path) -> Result<Facts>,
    explain: impl FnOnce(anyhow::Error) -> anyhow::Error,
) -> Result<Entry> {
    let staging = place.with_added_extension("partial");
    files::remove(&staging)?;
    let new = staging.join("new");
    let made = fs::create_dir_all(&new).map_err(anyhow::Error::from).and_then(|()| {
        let facts = fill(&new)?;
        let id = seal(&new, &facts)?;
        if place.exists() {
            fs::rename(place, staging.join("old"))?;
        }
        fs::rename(&new, place)?;
        Ok(Entry { dir: place.to_owned(), id, facts })
    });
    let made = made.map_err(explain);
    let _ = files::remove(&staging);
    made
}

pub(crate) fn discard(entry: &Entry) -> Result<()> {
    files::remove(&entry.dir.join(SEAL))
}

/// Writes the seal: the id and facts as JSON, a line for each file, and after a blank line those
/// that a quick check skips. The last line is `end`, so that a shortened seal shows.
fn seal(dir: &Path, facts: &Facts) -> Result<String> {
    let (mut often, mut seldom, mut contents) = (String::new(), String::new(), String::new());
    for leaf in files::leaves(dir)? {
        let metadata = leaf.metadata()?;
        let name = files::utf8(leaf.path().strip_prefix(dir)?)?;
        let hash = if metadata.is_file() { hash_file(leaf.path())? } else { 0 };
        let list = if name.contains("/include/") || name.ends_with(".rs") {
            &mut seldom
        } else {
            &mut often
        };
        writeln!(list, "{} {} {hash} {name}", metadata.len(), metadata.mtime())?;
        writeln!(contents, "{hash} {name}")?;
    }
    let id = digest(&contents);
    let head = serde_json::to_string(&(&id, facts))?;
    fs::write(dir.join(SEAL), format!("{head}\n{often}\n{seldom}end"))?;
    Ok(id)
}

/// The entry at `place`, if it is there and undamaged.
pub(crate) fn open(place: &Path, check: Check) -> Option<Entry> {
    let seal = fs::read_to_string(place.join(SEAL)).ok()?;
    let mut lines = seal.strip_suffix("\nend")?.lines();
    let (id, facts) = serde_json::from_str(lines.next()?).ok()?;
    for line in lines {
        match (line, check) {
            ("", Check::Quick) => break,
            ("", Check::Full) => {}
            _ => is_intact(place, line)?.then_some(())?,
        }
    }
    // In a cache that we cannot write to, we remove nothing either.
    let _ = File::open(place.join(SEAL)).and_then(|seal| seal.set_modified(SystemTime::now()));
    Some(Entry { dir: place.to_owned(), id, facts })
}

fn is_intact(dir: &Path, line: &str) -> Option<bool> {
    let mut fields = line.splitn(4, ' ');
    let len: u64 = fields.next()?.parse().ok()?;
    let mtime: i64 = fields.next()?.parse().ok()?;
    let hash: u64 = fields.next()?.parse().ok()?;
    let path = dir.join(fields.next()?);
    let metadata = path.symlink_metadata().ok()?;
    // A copied cache has new times and the same content, so only a touched file is read.
    let untouched = metadata.mtime() == mtime || !metadata.is_file();
    Some(metadata.len() == len && (untouched || hash_file(&path).ok()? == hash))
}

fn hash_file(path: &Path) -> Result<u64> {
    let mut file = File::open(path)?;
    let mut hasher = Xxh64::new(0);
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.digest()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(place: &Path) -> Entry {
        let fill = |dir: &Path| {
            fs::create_dir_all(dir.join("usr/include"))?;
            fs::write(dir.join("usr/include/a.h"), "header")?;
            fs::write(dir.join("a program"), "content")?;
            Ok(Facts::from([("version".into(), "1".into())]))
        };
        make(place, fill, |error| error).unwrap()
    }

    fn rewrite(path: &Path, content: &str) {
        fs::write(path, content).unwrap();
        File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }

    #[test]
    fn damage_makes_an_entry_absent() {
        let dir = tempfile::tempdir().unwrap();
        let place = dir.path().join("entry");
        let damages: [fn(&Path); 5] = [
            |place| fs::remove_file(place.join("a program")).unwrap(),
            |place| rewrite(&place.join("a program"), "cont"),
            |place| rewrite(&place.join("a program"), "CONTENT"),
            |place| fs::remove_file(place.join("usr/include/a.h")).unwrap(),
            |place| {
                let seal = fs::read_to_string(place.join(SEAL)).unwrap();
                rewrite(&place.join(SEAL), seal.lines().next().unwrap());
            },
        ];
        for damage in damages {
            sample(&place);
            rewrite(&place.join("a program"), "content");
            assert_eq!(open(&place, Check::Full).unwrap().version(), "1");
            damage(&place);
            assert!(open(&place, Check::Full).is_none());
        }
    }

    #[test]
    fn only_long_unused_versions_of_the_same_part_are_swept() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache { root: dir.path().to_owned() };
        let [unused, used, unrelated] =
            [("std", "1"), ("std", "2"), ("qemu", "1")].map(|(name, key)| {
                let place = cache.place(name, key);
                let _lock = cache.lock(&place, || {}).unwrap();
                let seal = File::open(sample(&place).dir.join(SEAL)).unwrap();
                seal.set_modified(SystemTime::UNIX_EPOCH).unwrap();
                place
            });
        open(&used, Check::Quick).unwrap();
        cache.sweep(&cache.place("std", "3"));
        assert_eq!([unused, used, unrelated].map(|place| place.exists()), [false, true, true]);
    }

    #[test]
    fn a_failed_update_keeps_the_old_entry_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let place = dir.path().join("entry");
        let old = sample(&place);
        make(&place, |_| anyhow::bail!("no luck"), |error| error).unwrap_err();
        assert_eq!(open(&place, Check::Full).unwrap().id, old.id);
        assert_eq!(files::children(dir.path()), [place]);
    }
}
