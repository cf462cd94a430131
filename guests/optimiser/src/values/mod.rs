//! Makes floating nodes in their simplest form, and each of them only once.

mod arithmetic;
mod conversion;
mod range;
mod strength;
mod test;

pub use range::range;
pub use test::decide;

use super::Context;
use guest_ir::graph::{Comparison, Graph, NodeId, Number, Op, evaluate};
use guest_program::{Arithmetic, Condition, Value};
use rustc_hash::FxHashMap;

/// How far the compilation is. Each stage also does all that the earlier ones do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Value numbering and constant folding.
    Values,
    /// Redundant loads and tests go.
    Redundancy,
    /// Loop optimisations are over, so addresses need no longer show their checks, and
    /// arithmetic need no longer be easy to analyse.
    Addresses,
    /// Casts go, and with them what the graph knew.
    Final,
}

/// An operation with its operands, of which a pure node has at most three.
pub type Key = (Op, [NodeId; 3]);

pub fn key(op: Op, operands: &[NodeId]) -> Key {
    let mut padded = [Graph::ROOT; 3];
    padded[..operands.len()].copy_from_slice(operands);
    (op, padded)
}

pub struct Values<'a> {
    pub context: Context<'a>,
    pub graph: &'a mut Graph,
    pub stage: Stage,
    /// The line given to new nodes.
    pub line: u32,
    known: FxHashMap<Key, NodeId>,
}

impl<'a> Values<'a> {
    pub fn new(context: Context<'a>, graph: &'a mut Graph, stage: Stage) -> Self {
        Self { context, graph, stage, line: 0, known: FxHashMap::default() }
    }

    pub fn make(&mut self, op: Op, operands: &[NodeId]) -> NodeId {
        self.find(op, operands, None)
    }

    /// The best node for the value of a floating node, whose operands are already the best.
    pub fn revisit(&mut self, id: NodeId) -> NodeId {
        let (op, operands) = key(self.graph[id].op, &self.graph[id].operands);
        self.find(op, &operands[..self.graph[id].operands.len()], Some(id))
    }

    fn find(&mut self, op: Op, operands: &[NodeId], existing: Option<NodeId>) -> NodeId {
        if let Some(simpler) = self.simplified(op, operands) {
            return simpler;
        }
        let line = if operands.is_empty() { 0 } else { self.line };
        let mut node = || existing.unwrap_or_else(|| self.graph.add(op, None, operands, line));
        // Constants are always shared: other passes tell them apart by their nodes.
        if !self.context.flags.value_numbering && !operands.is_empty() {
            return node();
        }
        let mut key = key(op, operands);
        if matches!(op, Op::Binary(op, _) if op.is_commutative()) && key.1[0] > key.1[1] {
            key.1.swap(0, 1);
        }
        *self.known.entry(key).or_insert_with(node)
    }

    fn simplified(&mut self, op: Op, operands: &[NodeId]) -> Option<NodeId> {
        let flags = self.context.flags;
        let (&first, &last) = (operands.first()?, operands.last()?);
        if flags.fold_constants {
            if let (Some(left), Some(right)) =
                (self.graph.constant(first), self.graph.constant(last))
                && let Some(value) = evaluate(op, left, right)
            {
                return Some(self.constant(value));
            }
            let folded = match (op, operands) {
                (Op::Binary(op, number), &[left, right]) if number.is_integer() => {
                    self.fold_binary(op, number, left, right)
                }
                (Op::Bool(condition), &[comparison]) => self.fold_test(condition, comparison),
                (Op::CMove(number), &[condition, if_false, if_true]) => {
                    self.fold_choice(number, condition, if_false, if_true)
                }
                (Op::AddP, &[base, address, offset]) => self.fold_address(base, address, offset),
                _ => self.fold_unary(op, first),
            };
            if folded.is_some() {
                return folded;
            }
        }
        match op {
            Op::Binary(op, number)
                if number.is_integer()
                    && flags.reduce_strength
                    && self.stage >= Stage::Addresses =>
            {
                self.reduce_strength(op, number, first, self.graph.integer(last)?)
            }
            Op::Cmp(Comparison::Reference) if self.stage == Stage::Final => {
                self.compare_compressed(first, last)
            }
            _ => None,
        }
    }

    pub fn constant(&mut self, value: Value) -> NodeId {
        self.make(Op::Con(value), &[])
    }

    /// An `int` or `long` constant, from the low bits of `value`.
    pub fn integer(&mut self, number: Number, value: i64) -> NodeId {
        self.constant(Value::from_bits(number.into(), value as u64))
    }

    pub fn binary(
        &mut self,
        op: Arithmetic,
        number: Number,
        left: NodeId,
        right: NodeId,
    ) -> NodeId {
        self.make(Op::Binary(op, number), &[left, right])
    }

    pub fn with_constant(
        &mut self,
        op: Arithmetic,
        number: Number,
        left: NodeId,
        right: i64,
    ) -> NodeId {
        let right = self.integer(if op.is_shift() { Number::Int } else { number }, right);
        self.binary(op, number, left, right)
    }

    pub fn widen(&mut self, int: NodeId) -> NodeId {
        self.make(Op::Conv(Number::Int, Number::Long), &[int])
    }

    pub fn truncate(&mut self, long: NodeId) -> NodeId {
        self.make(Op::Conv(Number::Long, Number::Int), &[long])
    }

    pub fn test(
        &mut self,
        comparison: Comparison,
        condition: Condition,
        left: NodeId,
        right: NodeId,
    ) -> NodeId {
        let cmp = self.make(Op::Cmp(comparison), &[left, right]);
        self.make(Op::Bool(condition), &[cmp])
    }
}

/// The operands of `node`, if it is `x op constant`.
pub fn with_constant_operand(graph: &Graph, node: NodeId, op: Arithmetic) -> Option<(NodeId, i64)> {
    match graph[node].op {
        Op::Binary(found, _) if found == op => {
            Some((graph[node].left(), graph.integer(graph[node].right())?))
        }
        _ => None,
    }
}

/// `node` as `x + constant`, where the constant may be 0.
pub fn split_constant(graph: &Graph, node: NodeId) -> (NodeId, i64) {
    with_constant_operand(graph, node, Arithmetic::Add).unwrap_or((node, 0))
}

/// A valid index or length plus three numbers this small does not overflow.
pub fn is_small(value: i64) -> bool {
    value.unsigned_abs() <= 1 << 14
}
