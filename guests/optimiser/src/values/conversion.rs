//! Identities of the nodes with one operand.

use super::range::Range;
use super::{Stage, Values, is_small, range, split_constant};
use guest_ir::graph::{CastKind, NodeId, Number::*, Op};
use guest_program::{Arithmetic, Primitive, Value};

impl Values<'_> {
    pub(super) fn fold_unary(&mut self, op: Op, operand: NodeId) -> Option<NodeId> {
        let fits = |node, ty| range(self.graph, node).is_within(Range::of(ty));
        let inner = || self.graph[operand].input();
        match (op, self.graph[operand].op) {
            (Op::Neg(_), Op::Neg(_))
            | (Op::Conv(Long, Int), Op::Conv(Int, Long))
            | (Op::Conv(Double, Float), Op::Conv(Float, Double))
            | (Op::Conv(Double, Int), Op::Conv(Int, Double))
            | (Op::DecodeN, Op::EncodeP)
            | (Op::EncodeP, Op::DecodeN) => Some(inner()),
            (Op::Conv(Int, Long), Op::Conv(Long, Int)) => {
                Some(inner()).filter(|&long| fits(long, Primitive::Int))
            }
            (Op::Narrow(ty), _) if fits(operand, ty) => Some(operand),
            (Op::DecodeN, Op::ConN) => Some(self.constant(Value::Null)),
            (Op::EncodeP, Op::Con(_)) => Some(self.make(Op::ConN, &[])),
            (Op::EncodeP, Op::Cast(_)) => Some(self.make(op, &[inner()])),
            (Op::Conv(Int, Long), Op::Cast(CastKind::Index)) if self.stage >= Stage::Addresses => {
                // An index is far from overflow, so its small constant can be added as a long.
                let index = self.graph.uncast(operand);
                let parts =
                    Some(split_constant(self.graph, index)).filter(|parts| is_small(parts.1));
                let (variable, constant) = parts.unwrap_or((index, 0));
                let wide = self.widen(variable);
                Some(self.with_constant(Arithmetic::Add, Long, wide, constant))
            }
            _ => None,
        }
    }
}
