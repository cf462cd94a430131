//! HotSpot's names for the nodes.

use super::{Access, CastKind, Comparison, IfKind, LoopKind, Number, Op, Slice};
use guest_program::{Exception, Primitive, Value};

/// Every name that [`Op::name`] can give.
pub const NODE_NAMES: &str = "\
    Root Start Region Loop CountedLoop If RangeCheck IfTrue IfFalse Return Halt SafePoint \
    CallStaticJava CallRuntime CallLeaf Allocate AllocateArray KeepAliveBarrier ReachabilityFence \
    Parm Proj Phi MergeMem AddP Statics \
    LoadUB LoadB LoadS LoadUS LoadI LoadL LoadF LoadD LoadP LoadN LoadRange LoadKlass \
    StoreB StoreC StoreI StoreL StoreF StoreD StoreP StoreN \
    ConI ConL ConF ConD ConP ConN \
    AddI SubI MulI DivI ModI AndI OrI XorI LShiftI RShiftI URShiftI NegI \
    AddL SubL MulL DivL ModL AndL OrL XorL LShiftL RShiftL URShiftL NegL MulHiL \
    AddF SubF MulF DivF ModF NegF AddD SubD MulD DivD ModD NegD \
    ConvI2L ConvI2F ConvI2D ConvL2I ConvL2F ConvL2D ConvF2I ConvF2L ConvF2D ConvD2I ConvD2L ConvD2F \
    ConvI2B ConvI2S ConvI2C MoveF2I MoveD2L Digit LowerCase UpperCase Whitespace DecodeN EncodeP \
    CmpI CmpL CmpF CmpD CmpU CmpP CmpN Bool CMoveI CMoveL CMoveF CMoveD CastPP CheckCastPP CastII";

impl Op {
    pub fn name(self) -> String {
        let (stem, suffix) = match self {
            Self::Loop(LoopKind::Plain) => ("Loop", ""),
            Self::Loop(_) => ("CountedLoop", ""),
            Self::If(IfKind::Check(Exception::ArrayIndexOutOfBounds)) => ("RangeCheck", ""),
            Self::If(_) => ("If", ""),
            Self::Halt(_) => ("Halt", ""),
            Self::CallStaticJava(_) => ("CallStaticJava", ""),
            Self::CallRuntime(call) if call.is_safepoint() => ("CallRuntime", ""),
            Self::CallRuntime(_) => ("CallLeaf", ""),
            Self::Allocate(_) => ("Allocate", ""),
            Self::AllocateArray(_) => ("AllocateArray", ""),
            Self::Parm(..) => ("Parm", ""),
            Self::ResultProj(_) | Self::MemoryProj => ("Proj", ""),
            Self::Phi(_) | Self::MemoryPhi(_) => ("Phi", ""),
            Self::Load(_, Slice::Length) => ("Load", "Range"),
            Self::Load(_, Slice::Class) => ("Load", "Klass"),
            Self::Load(access, _) => ("Load", access_suffixes(access).0),
            Self::Store(access, _) => ("Store", access_suffixes(access).1),
            Self::Con(Value::Null) => ("Con", "P"),
            Self::Con(value) => ("Con", Number::of(value.kind()).map_or("", letter)),
            Self::Binary(op, number) => return format!("{op:?}{}", letter(number)),
            Self::Neg(number) => ("Neg", letter(number)),
            Self::Conv(from, to) => return format!("Conv{}2{}", letter(from), letter(to)),
            Self::Narrow(Primitive::Byte) => ("ConvI2", "B"),
            Self::Narrow(Primitive::Short) => ("ConvI2", "S"),
            Self::Narrow(_) => ("ConvI2", "C"),
            Self::CharacterIs(class) => return format!("{class:?}"),
            Self::Cmp(Comparison::Number(number)) => ("Cmp", letter(number)),
            Self::Cmp(Comparison::Unsigned) => ("Cmp", "U"),
            Self::Cmp(Comparison::Reference) => ("Cmp", "P"),
            Self::Cmp(Comparison::Narrow) => ("Cmp", "N"),
            Self::Bool(_) => ("Bool", ""),
            Self::CMove(number) => ("CMove", letter(number)),
            Self::Cast(CastKind::NotNull) => ("CastPP", ""),
            Self::Cast(CastKind::Class(_)) => ("CheckCastPP", ""),
            Self::Cast(CastKind::Index) => ("CastII", ""),
            Self::Root
            | Self::Start
            | Self::Region
            | Self::IfTrue
            | Self::IfFalse
            | Self::Return
            | Self::SafePoint
            | Self::KeepAliveBarrier
            | Self::ReachabilityFence
            | Self::MergeMem
            | Self::AddP
            | Self::Statics
            | Self::ConN
            | Self::DecodeN
            | Self::EncodeP
            | Self::MulHiL
            | Self::MoveF2I
            | Self::MoveD2L => return format!("{self:?}"),
        };
        [stem, suffix].concat()
    }
}

fn letter(number: Number) -> &'static str {
    match number {
        Number::Int => "I",
        Number::Long => "L",
        Number::Float => "F",
        Number::Double => "D",
    }
}

/// The suffix of a load, and of a store.
fn access_suffixes(access: Access) -> (&'static str, &'static str) {
    match access {
        Access::Primitive(Primitive::Boolean) => ("UB", "B"),
        Access::Primitive(Primitive::Byte) => ("B", "B"),
        Access::Primitive(Primitive::Short) => ("S", "C"),
        Access::Primitive(Primitive::Char) => ("US", "C"),
        Access::Primitive(Primitive::Int) => ("I", "I"),
        Access::Primitive(Primitive::Long) => ("L", "L"),
        Access::Primitive(Primitive::Float) => ("F", "F"),
        Access::Primitive(Primitive::Double) => ("D", "D"),
        Access::Reference => ("P", "P"),
        Access::Narrow => ("N", "N"),
    }
}
