//! The contract with compiled code: where things are in an object, and the mutator's own words.
//!
//! Every item is read and written at its own width in native byte order, so the offsets hold on
//! big-endian machines too.

use std::fmt;
use std::mem::offset_of;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Objects start at, and their sizes are, multiples of this.
pub const OBJECT_ALIGNMENT: u32 = 8;
/// The object's [`ClassId`](crate::ClassId), 32 bits.
pub const CLASS_OFFSET: u32 = 0;
/// An array's length, 32 bits. Zero in an instance.
pub const LENGTH_OFFSET: u32 = 4;
/// The first element of an array, or the first field of an instance.
pub const ELEMENTS_OFFSET: u32 = 8;

/// A reference object's referent.
pub const REFERENT_OFFSET: u32 = 8;
/// A reference object's queue; null if it has none or was ever queued.
pub const QUEUE_OFFSET: u32 = 16;
/// The next reference object in a queue.
pub const NEXT_OFFSET: u32 = 24;
/// The clock at a soft reference's last use, 64 bits.
pub const TIMESTAMP_OFFSET: u32 = 32;
/// The first reference object in a queue.
pub const HEAD_OFFSET: u32 = 8;

/// A compressed reference is the address shifted right by this. There is no base to add, because
/// every heap is mapped low enough.
pub const COMPRESSED_SHIFT: u32 = 3;

/// The address of an object. It is valid until the next safepoint.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Obj(NonZeroU64);

/// An object or null, with the same bits as a 64-bit address.
pub type Ref = Option<Obj>;

impl Obj {
    #[inline]
    pub fn from_address(address: u64) -> Ref {
        NonZeroU64::new(address).map(Obj)
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0.get()
    }

    pub(crate) fn at(address: u64) -> Obj {
        Obj::from_address(address).expect("the heap is not mapped at address zero")
    }

    #[inline(always)]
    pub(crate) fn slot(self, offset: u32) -> u64 {
        self.address() + offset as u64
    }
}

impl fmt::Debug for Obj {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

#[inline]
pub fn address_of(reference: Ref) -> u64 {
    reference.map_or(0, Obj::address)
}

#[inline]
pub fn compress(reference: Ref) -> u32 {
    (address_of(reference) >> COMPRESSED_SHIFT) as u32
}

#[inline]
pub fn decompress(narrow: u32) -> Ref {
    Obj::from_address(u64::from(narrow) << COMPRESSED_SHIFT)
}

/// The words that compiled code uses on its fast paths. Plain loads and stores suffice for all.
#[derive(Debug, Default)]
#[repr(C)]
pub struct MutatorState {
    pub(crate) top: AtomicU64,
    pub(crate) end: AtomicU64,
    pub(crate) soft_clock: AtomicU64,
    pub(crate) marking: AtomicU32,
    pub(crate) poll: AtomicU32,
}

impl MutatorState {
    /// The next free byte of the zeroed allocation window, 64 bits.
    pub const TOP: u32 = offset_of!(Self, top) as u32;
    /// The end of the allocation window, 64 bits.
    pub const END: u32 = offset_of!(Self, end) as u32;
    /// Non-zero while the barriers must log, 32 bits. It changes only at safepoints.
    pub const MARKING: u32 = offset_of!(Self, marking) as u32;
    /// Non-zero when the mutator should come to a safepoint, 32 bits.
    pub const POLL: u32 = offset_of!(Self, poll) as u32;
}
