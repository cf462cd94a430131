//! Work that is done once, however many threads want its result.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Condvar, Mutex, OnceLock};

use super::{Cancel, PATIENCE};
use crate::model::{Cancelled, Failure};

/// A value for each key, made by the first thread that asks. Those that ask for other keys go on.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let slot = self.0.lock().unwrap().entry(key).or_default().clone();
        slot.get_or_init(make).clone()
    }

    pub fn retain(&self, mut keep: impl FnMut(&K) -> bool) {
        self.0.lock().unwrap().retain(|key, _| keep(key));
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, Result<V, Failure>> {
    /// An error is kept too, with its exit code.
    pub fn try_get(&self, key: K, make: impl FnOnce() -> anyhow::Result<V>) -> anyhow::Result<V> {
        Ok(self.get(key, || make().map_err(Failure::from))?)
    }
}

/// Work on a thread of its own, which any number of threads can wait for, or stop waiting for.
pub struct Background<T>(Arc<Slot<T>>);

struct Slot<T> {
    result: Mutex<Option<Result<T, Failure>>>,
    filled: Condvar,
}

impl<T> Clone for Background<T> {
    fn clone(&self) -> Self {
        Background(self.0.clone())
    }
}

impl<T: Clone + Send + 'static> Background<T> {
    pub fn start(work: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> Self {
        let slot = Arc::new(Slot { result: Mutex::new(None), filled: Condvar::new() });
        let handle = Background(slot.clone());
        std::thread::spawn(move || {
            let result = contain_panic(work).map_err(Failure::from);
            *slot.result.lock().unwrap() = Some(result);
            slot.filled.notify_all();
        });
        handle
    }

    pub fn wait(&self, cancel: &Cancel) -> anyhow::Result<T> {
        let mut result = self.0.result.lock().unwrap();
        loop {
            match &*result {
                Some(Ok(value)) => return Ok(value.clone()),
                _ if cancel.is_requested() => return Err(Cancelled.into()),
                Some(Err(failure)) => return Err(failure.clone().into()),
                None => result = self.0.filled.wait_timeout(result, PATIENCE).unwrap().0,
            }
        }
    }
}

/// A bug in one thread must fail the run, not hang it or lose its results unseen.
pub fn contain_panic<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| anyhow::bail!("xarch itself has a bug: please report the panic above"))
}
