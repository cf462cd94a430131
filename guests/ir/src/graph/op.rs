//! What a node does. Each variant lists its operands, which follow its control input.

use guest_program::{
    Arithmetic, CharacterClass, Condition, Exception, FieldId, MethodId, Primitive, RuntimeCall,
    ShapeId, Type, Value, ValueKind,
};
use guest_references::RefWidth;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `[every Return and Halt]`. In no block.
    Root,
    /// The method's entry, and its initial memory state.
    Start,
    /// `[predecessors…]`, two or more.
    Region,
    /// `[entry, back edge]`.
    Loop(LoopKind),
    /// `[Bool]`. Followed by one `IfTrue` and one `IfFalse`.
    If(IfKind),
    IfTrue,
    IfFalse,
    /// `[memory]` or `[memory, value]`.
    Return,
    /// Ends the program with an exception.
    Halt(Exception),

    /// A poll, at which the collector may move objects.
    SafePoint,
    /// `[memory, arguments…]`. A safepoint, with `MemoryProj` and `ResultProj`.
    CallStaticJava(MethodId),
    /// `[arguments…]`. May have a `ResultProj`; leaves every field and element as it was.
    CallRuntime(RuntimeCall),
    /// A zeroed object, as its `ResultProj`. A safepoint.
    Allocate(ShapeId),
    /// `[length]`, known not to be negative. Otherwise like `Allocate`.
    AllocateArray(ShapeId),
    /// `[referent]`, which may be null. While the marker runs, tells it of the referent.
    KeepAliveBarrier,
    /// `[references…]`. Does nothing, but each is a root at the safepoints before it.
    ReachabilityFence,

    /// An argument. Its control is `Start`.
    Parm(u16, Kind),
    /// The value of the call or allocation that is its control. Absent if unused.
    ResultProj(Kind),
    /// The memory after the Java call that is its control.
    MemoryProj,
    /// One operand for each predecessor of the `Region` or `Loop` that is its control.
    Phi(Kind),
    /// As `Phi`, for one slice or for all that have no phi of their own.
    MemoryPhi(Option<Slice>),
    /// `[the other slices' memory, the latest state of single slices…]`.
    MergeMem,

    /// `[memory, AddP]`.
    Load(Access, Slice),
    /// `[memory, AddP, value]`. Stores the value's low bits. Under the concurrent collector, a store
    /// of a reference includes the barrier that logs the value it overwrites.
    Store(Access, Slice),
    /// `[base, base or an inner AddP, long offset]`. Only loads, stores and `AddP` use one.
    /// It is no value of its own, since the base may move: see [`super::Graph::address`].
    AddP,
    /// The address of the static fields, which never moves.
    Statics,

    /// `ConI`, `ConL`, `ConF`, `ConD`, or the null `ConP`.
    Con(Value),
    /// The compressed null.
    ConN,
    /// `[left, right]`, with Java's meaning: a shift count is an `int` that is taken modulo the
    /// width, and `MIN / -1` wraps. An integer division has a control input past its zero
    /// check, unless the divisor is a constant.
    Binary(Arithmetic, Number),
    /// `[left, right]`: the high half of the signed product of two longs.
    MulHiL,
    /// `[value]`.
    Neg(Number),
    /// `[value]`, from the first type to the second, as Java casts: NaN gives 0, the rest saturate.
    Conv(Number, Number),
    /// `[int]`, cut to a `byte`, `short` or `char` and extended again.
    Narrow(Primitive),
    /// `[float]`: its raw bits.
    MoveF2I,
    /// `[double]`: its raw bits.
    MoveD2L,
    /// `[int in 0..=255]`, giving 0 or 1. Pinned if a test established that range.
    CharacterIs(CharacterClass),
    /// `[compressed reference]`.
    DecodeN,
    /// `[reference]`.
    EncodeP,

    /// `[left, right]`. Only `Bool` uses one.
    Cmp(Comparison),
    /// `[Cmp]`. Only `If` and `CMove` use one. See [`super::Graph::test`].
    Bool(Condition),
    /// `[Bool, value if false, value if true]`. Neither the values nor the test are references.
    CMove(Number),
    /// `[value]`, the same value, which passed a check before this node's control. What depends
    /// on a cast cannot float above the check. No cast is left in the final graph.
    Cast(CastKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopKind {
    Plain,
    /// An `int` steps by a constant towards an invariant limit.
    Counted,
    /// A counted loop's fast copy, which runs while its guards show the checks to be needless.
    Main,
    /// What remains after a `Main` loop. It usually runs few iterations or none.
    Post,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IfKind {
    Plain,
    /// The false side is rare.
    Likely,
    /// The false side is nothing but a `Halt` with this exception.
    Check(Exception),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Int,
    Long,
    Float,
    Double,
}

/// What a node produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    Long,
    Float,
    Double,
    /// An object's address or null. A root at safepoints.
    Reference,
    /// A compressed reference. A root at safepoints.
    Narrow,
    /// `Statics` or `AddP`.
    Address,
    /// `Cmp` or `Bool`.
    Flags,
    Memory,
    Control,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Number(Number),
    /// Two ints, as unsigned.
    Unsigned,
    Reference,
    Narrow,
}

/// The type of a value in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Loads extend a `byte` or `short` with its sign, and a `boolean` or `char` with zeros.
    Primitive(Primitive),
    Reference,
    Narrow,
}

/// A part of memory that overlaps no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slice {
    Field(FieldId),
    /// The elements of all arrays of this type.
    Element(Access),
    /// Array lengths, which never change.
    Length,
    /// The class word of the object header, which never changes.
    Class,
    /// The referents of reference objects, which the collector clears at any time.
    /// Such a load is never moved, shared or reused.
    Referent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CastKind {
    /// `CastPP`: not null.
    NotNull,
    /// `CheckCastPP`: null, or of this type.
    Class(ShapeId),
    /// `CastII`: below its second operand, an array's length, and not negative.
    Index,
}

impl Op {
    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Self::Root
            | Self::Start
            | Self::Region
            | Self::Loop(_)
            | Self::If(_)
            | Self::IfTrue
            | Self::IfFalse
            | Self::Return
            | Self::Halt(_)
            | Self::SafePoint
            | Self::CallStaticJava(_)
            | Self::CallRuntime(_)
            | Self::Allocate(_)
            | Self::AllocateArray(_)
            | Self::KeepAliveBarrier
            | Self::ReachabilityFence => Kind::Control,
            Self::Parm(_, kind) | Self::ResultProj(kind) | Self::Phi(kind) => kind,
            Self::MemoryProj | Self::MemoryPhi(_) | Self::MergeMem | Self::Store(..) => {
                Kind::Memory
            }
            Self::Load(access, _) => access.kind(),
            Self::AddP | Self::Statics => Kind::Address,
            Self::Con(value) => value.kind().into(),
            Self::ConN | Self::EncodeP => Kind::Narrow,
            Self::Binary(_, number)
            | Self::Neg(number)
            | Self::Conv(_, number)
            | Self::CMove(number) => number.into(),
            Self::MulHiL | Self::MoveD2L => Kind::Long,
            Self::Narrow(_)
            | Self::MoveF2I
            | Self::CharacterIs(_)
            | Self::Cast(CastKind::Index) => Kind::Int,
            Self::DecodeN | Self::Cast(_) => Kind::Reference,
            Self::Cmp(_) | Self::Bool(_) => Kind::Flags,
        }
    }

    #[inline]
    pub fn is_control(self) -> bool {
        matches!(self.kind(), Kind::Control)
    }

    /// `Region` or `Loop`.
    #[inline]
    pub fn is_merge(self) -> bool {
        matches!(self, Self::Region | Self::Loop(_))
    }

    #[inline]
    pub fn is_phi(self) -> bool {
        matches!(self, Self::Phi(_) | Self::MemoryPhi(_))
    }

    /// A phi, parameter or projection: its value exists as soon as its control node has run.
    #[inline]
    pub fn is_defined_by_control(self) -> bool {
        self.is_phi() || matches!(self, Self::Parm(..) | Self::ResultProj(_) | Self::MemoryProj)
    }

    /// Whether the collector can run, and move objects, during this node.
    pub fn is_safepoint(self) -> bool {
        match self {
            Self::SafePoint
            | Self::CallStaticJava(_)
            | Self::Allocate(_)
            | Self::AllocateArray(_) => true,
            Self::CallRuntime(call) => call.is_safepoint(),
            _ => false,
        }
    }
}

impl Number {
    pub fn of(kind: ValueKind) -> Option<Self> {
        Kind::from(kind).number()
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int | Self::Long)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Int | Self::Float => 32,
            Self::Long | Self::Double => 64,
        }
    }
}

impl Kind {
    pub fn number(self) -> Option<Number> {
        match self {
            Self::Int => Some(Number::Int),
            Self::Long => Some(Number::Long),
            Self::Float => Some(Number::Float),
            Self::Double => Some(Number::Double),
            _ => None,
        }
    }

    pub fn is_root(self) -> bool {
        matches!(self, Self::Reference | Self::Narrow)
    }
}

impl Access {
    /// How a field or element of this type is stored.
    pub fn of(ty: Type, width: RefWidth) -> Self {
        match (ty.primitive(), width) {
            (Some(primitive), _) => Self::Primitive(primitive),
            (None, RefWidth::Compressed) => Self::Narrow,
            (None, RefWidth::Full) => Self::Reference,
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Primitive(primitive) => primitive.kind().into(),
            Self::Reference => Kind::Reference,
            Self::Narrow => Kind::Narrow,
        }
    }

    pub fn bytes(self) -> usize {
        use Primitive::*;
        match self {
            Self::Primitive(Boolean | Byte) => 1,
            Self::Primitive(Short | Char) => 2,
            Self::Primitive(Int | Float) | Self::Narrow => 4,
            Self::Primitive(Long | Double) | Self::Reference => 8,
        }
    }
}

impl Comparison {
    pub fn operand(self) -> Kind {
        match self {
            Self::Number(number) => number.into(),
            Self::Unsigned => Kind::Int,
            Self::Reference => Kind::Reference,
            Self::Narrow => Kind::Narrow,
        }
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Self::Number(number) if !number.is_integer())
    }
}

impl Slice {
    /// Whether the program stores to it. Loads of the other slices take `Start` as their memory.
    pub fn is_written(self) -> bool {
        matches!(self, Self::Field(_) | Self::Element(_))
    }
}

impl From<ValueKind> for Kind {
    fn from(kind: ValueKind) -> Self {
        match kind {
            ValueKind::Int => Self::Int,
            ValueKind::Long => Self::Long,
            ValueKind::Float => Self::Float,
            ValueKind::Double => Self::Double,
            ValueKind::Reference => Self::Reference,
        }
    }
}

impl From<Number> for ValueKind {
    fn from(number: Number) -> Self {
        match number {
            Number::Int => Self::Int,
            Number::Long => Self::Long,
            Number::Float => Self::Float,
            Number::Double => Self::Double,
        }
    }
}

impl From<Number> for Kind {
    fn from(number: Number) -> Self {
        ValueKind::from(number).into()
    }
}
