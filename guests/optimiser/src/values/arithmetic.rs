//! Identities of `int` and `long` arithmetic. A constant operand ends up on the right.

use super::{Stage, Values, range, with_constant_operand};
use guest_ir::graph::{NodeId, Number, Op};
use guest_program::Arithmetic::{self, *};

impl Values<'_> {
    pub(super) fn fold_binary(
        &mut self,
        op: Arithmetic,
        number: Number,
        left: NodeId,
        right: NodeId,
    ) -> Option<NodeId> {
        match (self.graph.integer(left), self.graph.integer(right)) {
            (_, Some(constant)) => self.fold_with_constant(op, number, left, constant),
            (Some(_), None) if op.is_commutative() => Some(self.binary(op, number, right, left)),
            (Some(0), None) if op == Sub => Some(self.make(Op::Neg(number), &[right])),
            (Some(0), None) if op.is_shift() => Some(left),
            _ => self.fold_variables(op, number, left, right),
        }
    }

    fn fold_variables(
        &mut self,
        op: Arithmetic,
        number: Number,
        left: NodeId,
        right: NodeId,
    ) -> Option<NodeId> {
        let (first, second) = (&self.graph[left], &self.graph[right]);
        Some(match (op, first.op, second.op) {
            (Sub | Xor, ..) if left == right => self.integer(number, 0),
            (And | Or, ..) if left == right => left,
            (Add, _, Op::Neg(_)) => self.binary(Sub, number, left, second.input()),
            (Sub, _, Op::Neg(_)) => self.binary(Add, number, left, second.input()),
            (Add, Op::Binary(Sub, _), _) if first.right() == right => first.left(),
            (Sub, Op::Binary(Add, _), _) if first.right() == right => first.left(),
            (Sub, Op::Binary(Add, _), _) if first.left() == right => first.right(),
            (LShift | RShift | URShift, ..) => {
                // The shift masks its count anyway.
                let (count, mask) = with_constant_operand(self.graph, right, And)?;
                if mask.trailing_ones() < number.bits().ilog2() {
                    return None;
                }
                self.binary(op, number, left, count)
            }
            _ => return None,
        })
    }

    fn fold_with_constant(
        &mut self,
        op: Arithmetic,
        number: Number,
        value: NodeId,
        constant: i64,
    ) -> Option<NodeId> {
        let bits = i64::from(number.bits());
        let inner = with_constant_operand(self.graph, value, op);
        Some(match (op, constant, inner) {
            (Add | Sub | Or | Xor | LShift | RShift | URShift, 0, _)
            | (Mul | Div, 1, _)
            | (And, -1, _) => value,
            (Mul | And, 0, _) | (Mod, 1 | -1, _) => self.integer(number, 0),
            (Or, -1, _) => self.integer(number, -1),
            (Mul | Div, -1, _) => self.make(Op::Neg(number), &[value]),
            (Sub, ..) => self.with_constant(Add, number, value, constant.wrapping_neg()),
            (Add | Mul | And | Or | Xor, _, Some((inner, other))) => {
                let other = self.integer(number, other);
                let both = self.with_constant(op, number, other, constant);
                self.binary(op, number, inner, both)
            }
            (And, 0.., _) if constant & constant.wrapping_add(1) == 0 => {
                let range = range(self.graph, value);
                return (range.low >= 0 && range.high <= constant).then_some(value);
            }
            (LShift | RShift | URShift, ..) if !(0..bits).contains(&constant) => {
                self.with_constant(op, number, value, constant & (bits - 1))
            }
            (LShift | RShift | URShift, _, Some((inner, other))) => {
                match (op, constant + (other & (bits - 1))) {
                    (_, total) if total < bits => self.with_constant(op, number, inner, total),
                    (RShift, _) => self.with_constant(op, number, inner, bits - 1),
                    _ => self.integer(number, 0),
                }
            }
            // This brings the constant part of an index out, for the displacement.
            (LShift, ..) if number == Number::Long && self.stage >= Stage::Addresses => {
                let (inner, addend) = with_constant_operand(self.graph, value, Add)?;
                let shifted = self.with_constant(LShift, number, inner, constant);
                self.with_constant(Add, number, shifted, addend << constant)
            }
            _ => return None,
        })
    }

    /// Gathers the constants of an address in its outermost `AddP`.
    pub(super) fn fold_address(
        &mut self,
        base: NodeId,
        address: NodeId,
        offset: NodeId,
    ) -> Option<NodeId> {
        let (address, constant) = match with_constant_operand(self.graph, offset, Add) {
            Some((index, constant)) => (self.make(Op::AddP, &[base, address, index]), constant),
            None if self.graph[address].op == Op::AddP => {
                let inner = &self.graph[address].operands;
                (inner[1], self.graph.integer(inner[2])?.wrapping_add(self.graph.integer(offset)?))
            }
            None => return None,
        };
        let constant = self.integer(Number::Long, constant);
        Some(self.make(Op::AddP, &[base, address, constant]))
    }
}
