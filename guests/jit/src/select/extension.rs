//! Which `int` values need no extending, because their instruction already fills the whole register.

use guest_ir::graph::{Access, Graph, NodeId, Number, Op, Operands};
use guest_program::{Arithmetic, Primitive};

use crate::backend::bits_cleared;

/// Whether the node's register holds its value as a `long` too.
pub(super) fn is_extended(graph: &Graph, node: NodeId) -> bool {
    match graph[node].op {
        Op::Load(access, _) => access.bytes() < 4,
        Op::Narrow(_) | Op::CharacterIs(_) => true,
        _ => mask(graph, node).and_then(bits_cleared).is_some(),
    }
}

/// Whether the node loads a `byte` only for `& 255`, which an unsigned load does at no cost.
pub(super) fn is_unsigned_byte(graph: &Graph, node: NodeId, users: &Operands) -> bool {
    matches!(graph[node].op, Op::Load(Access::Primitive(Primitive::Byte), _))
        && (users.iter()).all(|&user| mask(graph, user) == Some(255))
}

fn mask(graph: &Graph, node: NodeId) -> Option<i64> {
    let is_and = graph[node].op == Op::Binary(Arithmetic::And, Number::Int);
    graph.integer(is_and.then(|| graph[node].right())?)
}
