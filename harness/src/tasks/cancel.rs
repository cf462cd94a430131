//! Stopping early: on a signal, on the first failure, or when time is up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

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

    pub fn request(&self) {
        self.requested.store(true, Ordering::SeqCst);
    }

    pub fn is_requested(&self) -> bool {
        interrupted()
            || self.requested.load(Ordering::SeqCst)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
