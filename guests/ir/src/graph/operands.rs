//! A node's operands by name. A debug build checks that the node has such an operand.

use super::{CastKind, Node, NodeId, Op};

macro_rules! operands {
    ($($(#[$doc:meta])* $name:ident $(/ $setter:ident)?: $index:literal of $ops:pat,)*) => {
        impl Node {$(
            $(#[$doc])*
            #[inline]
            #[track_caller]
            pub fn $name(&self) -> NodeId {
                debug_assert!(matches!(self.op, $ops), "{:?} has no {}", self.op, stringify!($name));
                self.operands[$index]
            }

            $(
                #[inline]
                #[track_caller]
                pub fn $setter(&mut self, operand: NodeId) {
                    debug_assert!(matches!(self.op, $ops));
                    self.operands[$index] = operand;
                }
            )?
        )*}
    };
}

operands! {
    /// The memory state that the node sees.
    memory / set_memory: 0 of Op::Load(..) | Op::Store(..) | Op::CallStaticJava(_) | Op::Return,
    /// The `AddP` of a load or store, or what an `AddP` adds its offset to.
    address: 1 of Op::Load(..) | Op::Store(..) | Op::AddP,
    stored_value / set_stored_value: 2 of Op::Store(..),
    base: 0 of Op::AddP,
    offset: 2 of Op::AddP,
    /// The one value that the node works on.
    input: 0 of Op::Neg(_) | Op::Conv(..) | Op::Narrow(_) | Op::MoveF2I | Op::MoveD2L
        | Op::CharacterIs(_) | Op::DecodeN | Op::EncodeP | Op::Cast(_) | Op::KeepAliveBarrier,
    left: 0 of Op::Binary(..) | Op::MulHiL | Op::Cmp(_),
    right: 1 of Op::Binary(..) | Op::MulHiL | Op::Cmp(_),
    /// The `Cmp`.
    comparison: 0 of Op::Bool(_),
    /// The `Bool`.
    condition: 0 of Op::If(_) | Op::CMove(_),
    if_false: 1 of Op::CMove(_),
    if_true: 2 of Op::CMove(_),
    new_length: 0 of Op::AllocateArray(_),
    /// The length that the index was checked against.
    checked_length: 1 of Op::Cast(CastKind::Index),
    /// What comes into a loop, or into one of its phis, from before it. For the phi of a
    /// `Region`, what comes from the first predecessor.
    entry / set_entry: 0 of Op::Loop(_) | Op::Phi(_) | Op::MemoryPhi(_),
    /// What comes round from the end of an iteration.
    back_edge / set_back_edge: 1 of Op::Loop(_) | Op::Phi(_) | Op::MemoryPhi(_),
}

impl Node {
    /// Those of a call, with any receiver first.
    pub fn arguments(&self) -> &[NodeId] {
        match self.op {
            Op::CallStaticJava(_) => &self.operands[1..],
            _ => &self.operands,
        }
    }

    pub fn returned_value(&self) -> Option<NodeId> {
        debug_assert_eq!(self.op, Op::Return);
        self.operands.get(1).copied()
    }
}
