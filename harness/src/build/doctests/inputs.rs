//! Tells by their content whether the files that a program was made from are the same.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use xxhash_rust::xxh64::Xxh64;

/// Files, each with the hash of its content.
pub type Inputs = BTreeMap<PathBuf, u64>;

/// Reads each file once in a run.
pub struct Contents {
    hashes: Mutex<HashMap<PathBuf, Option<u64>>>,
    since: SystemTime,
}

impl Contents {
    pub fn new() -> Contents {
        Contents { hashes: Mutex::default(), since: SystemTime::now() }
    }

    pub fn hash(&self, file: &Path) -> Option<u64> {
        *self.hashes.lock().unwrap().entry(file.to_owned()).or_insert_with(|| {
            let mut reader = BufReader::with_capacity(1 << 17, File::open(file).ok()?);
            let mut hasher = Xxh64::default();
            while let bytes @ [_, ..] = reader.fill_buf().ok()? {
                hasher.update(bytes);
                let length = bytes.len();
                reader.consume(length);
            }
            Some(hasher.digest())
        })
    }

    pub fn are_unchanged(&self, inputs: &Inputs) -> bool {
        inputs.iter().all(|(file, hash)| self.hash(file) == Some(*hash))
    }

    /// Nothing if a file is gone or was written during this run, since the compiler may then have
    /// read something else.
    pub fn of(&self, files: impl IntoIterator<Item = PathBuf>) -> Option<Inputs> {
        let entry = |file: PathBuf| {
            let (hash, status) = (self.hash(&file)?, fs::metadata(&file).ok()?);
            let changed = Duration::new(status.ctime() as u64, status.ctime_nsec() as u32);
            (UNIX_EPOCH + changed < self.since).then_some((file, hash))
        };
        files.into_iter().map(entry).collect()
    }
}

/// The files in a list of dependencies for make, as rustc and linkers write them. Each has a rule
/// of its own there, with nothing after the colon.
pub fn prerequisites(list: &Path) -> Option<Vec<PathBuf>> {
    let text = fs::read_to_string(list).ok()?;
    let rules = text.lines().filter(|line| !line.starts_with('#'));
    let unescape = |file: &str| file.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$");
    let files: Vec<_> =
        rules.filter_map(|rule| Some(unescape(rule.strip_suffix(':')?).into())).collect();
    (!files.is_empty()).then_some(files)
}
