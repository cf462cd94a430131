//! What the runtime knows about each call in compiled code.
//!
//! Compiled code asks for a service by a bare call to one stub, which saves every register. The
//! return address identifies the site, and the site says what is wanted and where the operands are.

use guest_program::{Exception, RuntimeCall, ShapeId};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Request {
    Service(RuntimeCall),
    Throw(Exception),
    Safepoint,
    /// `[]` for an instance, `[length]` for an array.
    Allocate(ShapeId),
    /// `[referent]`.
    KeepAlive,
    /// `[base]` or `[base, index]`: logs the reference at this displacement.
    LogOverwritten(i64),
    /// `[double, double]`.
    Remainder,
}

impl Request {
    pub fn name(self) -> &'static str {
        match self {
            Self::Service(_) => "CallRuntimeDirect",
            Self::Throw(_) => "throw",
            Self::Safepoint => "safePoint_poll",
            Self::Allocate(_) => "allocate",
            Self::KeepAlive => "keepAliveBarrier",
            Self::LogOverwritten(_) => "preStoreBarrier",
            Self::Remainder => "modD_reg_reg",
        }
    }
}

/// Where a value is during a call. Each place is 64 bits wide.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Location {
    Gpr(u8),
    Fpr(u8),
    /// An offset from the stack pointer.
    Frame(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    Full,
    Compressed,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    /// `None` at a Java call.
    pub request: Option<Request>,
    pub arguments: SmallVec<[Location; 2]>,
    pub result: Option<Location>,
    /// The stack map: every copy of a reference that is read after the call.
    pub roots: Vec<(Location, Width)>,
    pub frame_size: u32,
}

/// The registers of compiled code, as the runtime stub saves and restores them.
#[repr(C)]
pub(crate) struct SavedRegisters {
    pub gprs: [u64; 32],
    pub fprs: [u64; 32],
    pub return_address: u64,
}
