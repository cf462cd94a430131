//! What the runtime knows about each call in compiled code.
//!
//! Compiled code asks for a service by a bare call to one stub, which saves every register. The
//! return address identifies the site, and the site says what is wanted and where the operands are.

use guest_program::{Exception, MethodId, RuntimeCall, ShapeId};
use guest_reloc::Call;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Request {
    /// A Java call. It goes to the stub only until it is patched.
    Resolve(MethodId),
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
            Self::Resolve(_) => "CallStaticJavaDirect",
            Self::Service(_) => "CallRuntimeDirect",
            Self::Throw(_) => "throw",
            Self::Safepoint => "safePoint_poll",
            Self::Allocate(_) => "allocate",
            Self::KeepAlive => "keepAliveBarrier",
            Self::LogOverwritten(_) => "preStoreBarrier",
            Self::Remainder => "modD_reg_reg",
        }
    }

    pub fn is_safepoint(self) -> bool {
        match self {
            Self::Resolve(_) | Self::Safepoint | Self::Allocate(_) => true,
            Self::Service(call) => call.is_safepoint(),
            Self::Throw(_) | Self::KeepAlive | Self::LogOverwritten(_) | Self::Remainder => false,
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

#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub call: Call,
    pub request: Request,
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
