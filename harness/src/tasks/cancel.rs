//! Stopping early: on a signal, on the first failure, or when time is up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use crate::model::{Cancelled, Failure};

/// How long any wait lasts before it looks at its [`Cancel`] again.
pub const PATIENCE: Duration = Duration::from_millis(50);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on, Ctrl-C and its like cancel everything instead of killing the harness.
pub fn catch_signals() -> nix::Result<()> {
    extern "C" fn note(_: i32) {
        INTERRUPTED.store(true, Ordering::SeqCst);
    }
    let action = SigAction::new(SigHandler::Handler(note), SaFlags::SA_RESTART, SigSet::empty());
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        // SAFETY: the handler only stores to an atomic.
        let before = unsafe { sigaction(signal, &action) }?;
        if signal == Signal::SIGHUP && matches!(before.handler(), SigHandler::SigIgn) {
            // SAFETY: this puts back `nohup`'s choice to ignore the signal.
            unsafe { sigaction(signal, &before) }?;
        }
    }
    Ok(())
}

/// While a user's program has the terminal, Ctrl-C and Ctrl-\ reach it and leave us waiting.
pub fn leave_keyboard_signals_to_child() -> nix::Result<()> {
    // Unlike an ignored signal, a handled one is not inherited.
    extern "C" fn shrug(_: i32) {}
    let action = SigAction::new(SigHandler::Handler(shrug), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler does nothing.
    [Signal::SIGINT, Signal::SIGQUIT]
        .into_iter()
        .try_for_each(|signal| unsafe { sigaction(signal, &action) }.map(drop))
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

#[derive(Clone, Default)]
pub struct Cancel {
    requested: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

impl Cancel {
    pub fn at(deadline: Instant) -> Cancel {
        Cancel { deadline: Some(deadline), ..Cancel::default() }
    }

    /// One that can be requested without cancelling this one.
    pub fn with_same_deadline(&self) -> Cancel {
        Cancel { deadline: self.deadline, ..Cancel::default() }
    }

    pub fn request(&self) {
        self.requested.store(true, Ordering::SeqCst);
    }

    pub fn is_requested(&self) -> bool {
        interrupted()
            || self.requested.load(Ordering::SeqCst)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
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
