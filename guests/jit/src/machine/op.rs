//! What a machine node does. Each variant lists its operands.
//!
//! An `int` occupies the low half of its register, and the high half means nothing, except
//! that narrow loads, `Narrow`, `Character` and a mask of the lowest bits extend their result. A compressed
//! reference is zero-extended.

use guest_intrinsics::Predicate;
use guest_ir::graph::{Access, Comparison, Kind, Number};
use guest_program::{Arithmetic, Condition, Exception, MethodId, Primitive, ShapeId};

use crate::site::Request;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Plain(Plain),
    /// `[result]`.
    Statics,
    /// `[result, compressed reference]`.
    Decode,
    /// `[result, reference]`.
    Encode,
    /// `[result, left, right]`: a division that must first look for a divisor of -1.
    GuardedDivision(Arithmetic, Number),
    /// `[result, value]`: from floating-point to an integer, with NaN giving zero.
    Truncate(Number, Number),
    /// `[result, if false, if true, the test's operands]`.
    Select(Number, Test),

    /// `[each argument that arrives in a register]`.
    Arguments,
    /// `[result]`: the argument in this stack slot of the caller.
    LoadArgument(u32),
    /// `[value]`: fills this stack slot for the next call.
    StoreArgument(u32),
    /// `[result if any, each argument that goes in a register]`.
    Call(MethodId),
    /// `[result if any, arguments]`. Changes no other register.
    Runtime(Request),
    /// As `Runtime`, but only while a flag of the heap is set: a poll or a barrier.
    RuntimeIf(HeapFlag, Request),
    /// `[references]`, wherever they are: no code, but they stay roots up to here.
    Fence,
    /// `[result]` or `[result, length]`.
    Allocate(ShapeId, Allocation),

    /// `[the test's operands]`: throws unless the test holds.
    Check(Test, Exception),
    /// `[the test's operands]`.
    Branch(Test),
    Jump,
    /// `[value if any]`.
    Return,
    Throw(Exception),
}

/// The nodes that become straight-line code.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Plain {
    /// `[result, value]`.
    Move,
    /// `[result]`.
    Constant(Kind, u64),
    /// `[result, left, right]`, or `[result, left]` with an immediate. A shift count is taken modulo
    /// the width; a divisor is neither 0 nor, where that would overflow, -1.
    Binary(Arithmetic, Number, Option<i64>),
    /// `[result, left, right]`.
    MulHigh,
    /// `[result, value]`.
    Neg(Number),
    /// `[result, value]`, which is not NaN if the result is an integer. Never `long` to `int`.
    Convert(Number, Number),
    /// `[result, int]`.
    Narrow(Primitive),
    /// `[result, float or double]`.
    RawBits(Number),
    /// `[result, int]`: an index that is not negative, shifted left into a `long`.
    ScaleIndex(u8),
    /// `[result, Latin-1 character, the sequence's constants, its temporaries]`.
    Character(Predicate),
    /// `[result, address]`.
    Load(Access, Address),
    /// `[value, address]`.
    Store(Access, Address),
    /// `[base]`: stores an immediate at a displacement.
    StoreImmediate(Access, i64, i16),
}

/// `[base]`, or `[base, index]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub is_indexed: bool,
    pub displacement: i64,
}

impl Address {
    pub fn at(displacement: impl Into<i64>) -> Self {
        Self { is_indexed: false, displacement: displacement.into() }
    }
}

/// `[left, right]`, or `[left]` with an immediate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Test {
    pub comparison: Comparison,
    pub condition: Condition,
    pub immediate: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum HeapFlag {
    Poll,
    Marking,
}

/// What the fast path of an allocation needs to know.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allocation {
    pub class: u32,
    pub size: Size,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Size {
    Instance(i64),
    /// The logarithm of an element's size.
    Array(u8),
}

impl Op {
    /// Whether it can be dropped when nothing uses its result.
    pub fn is_pure(self) -> bool {
        match self {
            Self::Plain(plain) => !matches!(plain, Plain::Store(..) | Plain::StoreImmediate(..)),
            Self::Statics
            | Self::Decode
            | Self::Encode
            | Self::GuardedDivision(..)
            | Self::Truncate(..)
            | Self::Select(..) => true,
            _ => false,
        }
    }

    /// Whether it calls something that returns, and so overwrites the return address.
    pub fn calls(self) -> bool {
        matches!(self, Self::Call(_) | Self::Runtime(_) | Self::RuntimeIf(..) | Self::Allocate(..))
    }
}
