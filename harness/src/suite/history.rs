//! How long a binary's tests took last time. It decides what runs when, and never a result.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::build::Binary;

/// About what an emulated process takes to start, during which it needs only one core.
const START: f64 = 0.1;

#[derive(Default, Serialize, Deserialize)]
struct Seconds {
    total: f64,
    /// The tests that took longer than [`START`].
    slow: BTreeMap<String, f64>,
}

/// Replaces the last run's times once every expected test has been noted.
pub struct History {
    file: PathBuf,
    last: Option<Seconds>,
    /// With the number of tests still to come.
    new: Mutex<(Seconds, Option<usize>)>,
}

impl History {
    pub fn of(binary: &Binary) -> History {
        let file = binary.process.program.with_added_extension("xarch-seconds");
        let last = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        History { file, last, new: Mutex::default() }
    }

    /// An unknown binary may be the longest.
    pub fn expected(&self) -> Duration {
        let last = self.last.as_ref().and_then(|last| Duration::try_from_secs_f64(last.total).ok());
        last.unwrap_or(Duration::MAX)
    }

    /// How many threads the tests could keep busy for long enough to matter.
    pub fn cores_needed(&self) -> usize {
        (self.expected().as_secs_f64() / START).max(1.0) as usize
    }

    /// Nothing for a quick test.
    pub fn expected_of(&self, test: &str) -> Option<Duration> {
        Duration::try_from_secs_f64(*self.last.as_ref()?.slow.get(test)?).ok()
    }

    pub fn expect(&self, tests: usize) {
        self.new.lock().unwrap().1 = Some(tests);
    }

    pub fn note(&self, test: &str, seconds: f64) {
        let (new, left) = &mut *self.new.lock().unwrap();
        *left = left.and_then(|left| left.checked_sub(1));
        new.total += seconds;
        new.slow.extend((seconds > START).then(|| (test.to_owned(), seconds)));
        if *left == Some(0) {
            // Without it, the next run only has a poorer order.
            let _ = serde_json::to_vec(new).map(|json| std::fs::write(&self.file, json));
        }
    }
}
