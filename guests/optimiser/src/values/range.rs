//! Bounds on an integer's value, from a look at the few nodes nearest to it.

use guest_ir::graph::{Access, CastKind, Graph, Kind, NodeId, Number, Op, Slice};
use guest_program::{Arithmetic, Primitive};
use guest_runtime::MAX_ARRAY_LENGTH;

/// Both ends are included.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    pub fn of(ty: Primitive) -> Self {
        match ty {
            Primitive::Boolean => Self::new(0, 1),
            Primitive::Byte => Self::new(i8::MIN.into(), i8::MAX.into()),
            Primitive::Short => Self::new(i16::MIN.into(), i16::MAX.into()),
            Primitive::Char => Self::new(0, u16::MAX.into()),
            Primitive::Int => Self::new(i32::MIN.into(), i32::MAX.into()),
            _ => Self::new(i64::MIN, i64::MAX),
        }
    }

    pub fn is_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }
}

pub fn range(graph: &Graph, node: NodeId) -> Range {
    search(graph, node, 3)
}

fn search(graph: &Graph, id: NodeId, depth: u32) -> Range {
    let node = &graph[id];
    let whole = Range::of(if matches!(node.op.kind(), Kind::Int) {
        Primitive::Int
    } else {
        Primitive::Long
    });
    let of = |operand| search(graph, operand, depth - 1);
    let found = match node.op {
        Op::Con(value) => value.integer().map(|value| Range::new(value, value)),
        Op::Load(_, Slice::Length) | Op::Cast(CastKind::Index) => {
            Some(Range::new(0, MAX_ARRAY_LENGTH.into()))
        }
        Op::Load(Access::Primitive(ty), _) | Op::Narrow(ty) => Some(Range::of(ty)),
        Op::CharacterIs(_) => Some(Range::of(Primitive::Boolean)),
        Op::Conv(Number::Int, Number::Long) => {
            Some(search(graph, node.input(), depth.saturating_sub(1)))
        }
        _ if depth == 0 => None,
        Op::Conv(Number::Long, Number::Int) => Some(of(node.input())),
        Op::CMove(_) => {
            let (a, b) = (of(node.if_false()), of(node.if_true()));
            Some(Range::new(a.low.min(b.low), a.high.max(b.high)))
        }
        Op::Binary(op, number) if number.is_integer() => {
            binary(op, number, of(node.left()), of(node.right()))
        }
        _ => None,
    };
    // Bounds beyond the type's mean that the value can wrap.
    found.filter(|range| range.is_within(whole)).unwrap_or(whole)
}

fn binary(op: Arithmetic, number: Number, a: Range, b: Range) -> Option<Range> {
    let constant = (b.low == b.high).then_some(b.low);
    let count = constant.map(|count| count as u32 % number.bits());
    Some(match op {
        Arithmetic::Add => Range::new(a.low.checked_add(b.low)?, a.high.checked_add(b.high)?),
        Arithmetic::Sub => Range::new(a.low.checked_sub(b.high)?, a.high.checked_sub(b.low)?),
        Arithmetic::And => {
            Range::new(0, [a, b].iter().filter(|r| r.low >= 0).map(|r| r.high).min()?)
        }
        Arithmetic::Or | Arithmetic::Xor if a.low >= 0 && b.low >= 0 => {
            Range::new(0, i64::MAX >> ((a.high | b.high).leading_zeros() - 1))
        }
        Arithmetic::RShift => Range::new(a.low >> count?, a.high >> count?),
        Arithmetic::URShift if a.low >= 0 => Range::new(0, a.high >> count.unwrap_or(0)),
        Arithmetic::URShift if count? > 0 => {
            Range::new(0, (u64::MAX >> (64 - number.bits() + count?)) as i64)
        }
        Arithmetic::Div if constant? > 0 => Range::new(a.low / b.low, a.high / b.low),
        Arithmetic::Mod if b.low > 0 => {
            Range::new(if a.low >= 0 { 0 } else { 1 - b.high }, b.high - 1)
        }
        _ => return None,
    })
}
