//! The interface behind which both collectors stand. Every method runs on the mutator's thread.

use crate::arena::Arena;
use crate::{Breakpoint, Obj, Roots};

pub trait Collector: Send {
    /// Runs a whole collection that starts now.
    fn collect(&mut self, arena: &mut Arena, roots: &mut dyn Roots);

    /// Does whatever is due, at a poll or before the allocation window is refilled.
    fn safepoint(&mut self, arena: &mut Arena, roots: &mut dyn Roots);

    /// Completes a cycle that is under way, so that objects can be moved.
    fn finish_cycle(&mut self, _: &mut Arena, _: &mut dyn Roots) {}

    /// The barriers' slow path: `obj` must survive the current cycle.
    fn keep_alive(&mut self, _: Obj) {}

    fn control(
        &mut self,
        _: Command,
        _: &mut Arena,
        _: &mut dyn Roots,
    ) -> Result<(), ControlError> {
        Err(ControlError::NoBreakpoints)
    }
}

/// How a test steers the concurrent marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Command {
    /// Waits until the collector is idle, and keeps it from starting a cycle by itself.
    Acquire,
    /// Starts a cycle if there is none, and waits until the marker stops at the breakpoint.
    RunTo(Breakpoint),
    /// Finishes the cycle and keeps control.
    RunToIdle,
    /// Lets the collector run freely again.
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ControlError {
    #[error("the copying collector has no breakpoints; choose the concurrent one")]
    NoBreakpoints,
    #[error("control of the collector is already acquired")]
    AlreadyAcquired,
    #[error("acquire control of the collector first")]
    NotAcquired,
    #[error("the cycle ended without reaching `{0}`")]
    CycleEnded(Breakpoint),
}
