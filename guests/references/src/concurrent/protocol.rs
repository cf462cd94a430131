//! All synchronisation between the mutator and the marker's thread.
//!
//! The state of a marking is owned by one thread at a time and changes hands under the lock. That
//! hand-over also publishes every object of the snapshot, and the marker looks inside no other
//! object. So reference fields need only relaxed accesses, and allocation needs no fence.
//!
//! `tests/model_check.rs` compiles this file against loom. It may use only `std` and `crate::sync`.

use std::mem;

use crate::sync::{Condvar, Mutex, MutexGuard};

/// A point at which a test can hold the marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Breakpoint {
    /// The roots are taken, and no object has been scanned.
    AfterMarkingStarted,
    /// Everything known has been scanned, and the closing pause has not been asked for.
    BeforeMarkingCompleted,
}

/// The state of one cycle's marking.
pub trait Marking {
    type Object;

    /// Marks `logged`, then all that is reachable from marked objects.
    fn trace(&mut self, logged: Vec<Self::Object>);

    /// Asks the mutator for the closing pause.
    fn request_safepoint(&self);
}

enum Phase<M> {
    Idle,
    Requested(M),
    Running,
    Stopped,
    Done(M),
    /// The marker's thread has ended, or should.
    Closed,
}

struct State<M: Marking> {
    phase: Phase<M>,
    stop_at: Option<Breakpoint>,
    logged: Vec<M::Object>,
}

pub struct Protocol<M: Marking> {
    state: Mutex<State<M>>,
    changed: Condvar,
}

/// The mutator's side.
impl<M: Marking> Protocol<M> {
    pub fn new() -> Self {
        Self {
            state: Mutex::new(State { phase: Phase::Idle, stop_at: None, logged: Vec::new() }),
            changed: Condvar::new(),
        }
    }

    pub fn start(&self, marking: M, stop_at: Option<Breakpoint>) {
        let mut state = self.lock();
        assert!(matches!(state.phase, Phase::Idle), "the marker is not idle");
        state.phase = Phase::Requested(marking);
        state.stop_at = stop_at;
        self.changed.notify_all();
    }

    /// Hands over what the barriers logged.
    pub fn publish(&self, logged: &mut Vec<M::Object>) {
        self.lock().logged.append(logged);
    }

    /// Lets a stopped marker go on, as far as `stop_at`.
    pub fn resume(&self, stop_at: Option<Breakpoint>) {
        let mut state = self.lock();
        state.stop_at = stop_at;
        if matches!(state.phase, Phase::Stopped) {
            state.phase = Phase::Running;
            self.changed.notify_all();
        }
    }

    /// Waits until the marker is at its breakpoint (true) or has finished without meeting it.
    pub fn wait_until_stopped(&self) -> bool {
        let state = self.wait(|phase| !matches!(phase, Phase::Requested(_) | Phase::Running));
        matches!(state.phase, Phase::Stopped)
    }

    pub fn is_done(&self) -> bool {
        matches!(self.lock().phase, Phase::Done(_))
    }

    /// The closing pause: takes the marking back and traces what was logged too late for it.
    pub fn finish(&self, logged: &mut Vec<M::Object>) -> M {
        self.publish(logged);
        self.resume(None);
        let mut state = self.wait(|phase| matches!(phase, Phase::Done(_) | Phase::Closed));
        let Phase::Done(mut marking) = mem::replace(&mut state.phase, Phase::Idle) else {
            drop(state);
            panic!("the marker's thread has died");
        };
        let late = mem::take(&mut state.logged);
        drop(state);
        marking.trace(late);
        marking
    }

    /// Makes the marker's thread return, wherever it is.
    pub fn close(&self) {
        self.lock().phase = Phase::Closed;
        self.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State<M>> {
        // No update is left half done by a panic, and `close` must work during one.
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn wait(&self, ready: impl Fn(&Phase<M>) -> bool) -> MutexGuard<'_, State<M>> {
        let mut state = self.lock();
        while !ready(&state.phase) {
            state = self.changed.wait(state).unwrap_or_else(|poisoned| poisoned.into_inner());
        }
        state
    }
}

/// The marker's side. `None` means that the protocol was closed.
impl<M: Marking> Protocol<M> {
    /// The body of the marker's thread.
    pub fn run_marker(&self) {
        /// A panic on a corrupt heap must not leave the mutator waiting.
        struct CloseOnExit<'a, M: Marking>(&'a Protocol<M>);
        impl<M: Marking> Drop for CloseOnExit<'_, M> {
            fn drop(&mut self) {
                self.0.close();
            }
        }
        let _close = CloseOnExit(self);
        while self.run_cycle().is_some() {}
    }

    fn run_cycle(&self) -> Option<()> {
        let mut marking = self.accept()?;
        self.pass(Breakpoint::AfterMarkingStarted)?;
        let mut logged = Vec::new();
        loop {
            marking.trace(logged);
            logged = mem::take(&mut self.lock_if_running()?.logged);
            if logged.is_empty() {
                break;
            }
        }
        self.pass(Breakpoint::BeforeMarkingCompleted)?;
        let mut state = self.lock_if_running()?;
        // Under the lock, so that a mutator who sees the request finds the marking done, and one
        // who has taken the marking can withdraw the request for good.
        marking.request_safepoint();
        state.phase = Phase::Done(marking);
        self.changed.notify_all();
        Some(())
    }

    fn accept(&self) -> Option<M> {
        let mut state = self.wait(|phase| matches!(phase, Phase::Requested(_) | Phase::Closed));
        match mem::replace(&mut state.phase, Phase::Closed) {
            Phase::Requested(marking) => {
                state.phase = Phase::Running;
                Some(marking)
            }
            _ => None,
        }
    }

    fn pass(&self, breakpoint: Breakpoint) -> Option<()> {
        let mut state = self.lock_if_running()?;
        if state.stop_at == Some(breakpoint) {
            state.phase = Phase::Stopped;
            self.changed.notify_all();
            drop(state);
            drop(self.wait(|phase| !matches!(phase, Phase::Stopped)));
        }
        Some(())
    }

    fn lock_if_running(&self) -> Option<MutexGuard<'_, State<M>>> {
        Some(self.lock()).filter(|state| matches!(state.phase, Phase::Running))
    }
}
