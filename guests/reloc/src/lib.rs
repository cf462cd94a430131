//! Code that stays right while it is laid out, moved and patched.
//!
//! A [`CodeBuffer`] collects instructions, branches, calls and constants, and knows no addresses.
//! Linking it gives a [`Blob`]: a constant section, the code, and on ppc64le a trampoline for each
//! call, with a relocation for every field that depends on where they are. A blob can be patched in
//! place, moved, or reopened into a buffer to gain constants or shorten its branches.
//!
//! Linking and listing work on any host; [`CodeBuffer::install`] gives a blob that can run.

mod blob;
mod buffer;
mod change;
mod isa;
mod link;
mod listing;
pub mod ppc64le;
pub mod s390x;

pub use blob::{Blob, CalleeKind, InstalledBlob, Relocation, Site};
pub use buffer::{Call, Callee, CodeBuffer, Label, Slot};
pub use isa::{CallForm, CallPlaces, Isa, Reach};
pub use link::Options;
pub use listing::Line;

use guest_asm::{MemoryError, OperandError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the code is too large, or misplaced: {0}")]
    Operand(#[from] OperandError),
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error("{0:?} is used but never bound")]
    Unbound(Label),
    #[error("{0:?} is bound twice")]
    BoundTwice(Label),
    #[error("a blob cannot start at {0:#x}, which is not 8-aligned")]
    MisalignedBlob(u64),
    #[error("the callee at {0:#x} is inside the blob, where only labels can be called")]
    CalleeInside(u64),
    #[error("the call must change form to reach {0:#x}; stop its threads and use `rebind`")]
    NeedsOtherForm(u64),
}
