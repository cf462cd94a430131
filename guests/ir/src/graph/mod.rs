//! The sea-of-nodes graph of one method.
//!
//! A node has an optional control input (slot 0 in dumps) and operands (slots 1 and up).
//! Control nodes form the control-flow graph. Any other node with a control input is *pinned*:
//! it runs after that control node and before the next one. Loads and stores are always pinned,
//! and memory edges order those that share a control node. The other nodes *float*, and
//! [`Schedule`] chooses their blocks.

mod cfg;
mod dominators;
mod edit;
mod evaluate;
mod name;
mod op;
mod operands;
mod order;
mod schedule;
mod variables;
mod verify;

pub use cfg::{Block, BlockId, Cfg, Loop, LoopId};
pub use name::NODE_NAMES;
pub use op::*;
pub use order::linear_order;
pub use schedule::Schedule;
pub use verify::{Malformed, verify};

pub use edit::{Edits, only_one};
pub use evaluate::{evaluate, holds};
pub use schedule::earliest_blocks;
pub use variables::Variables;

use cranelift_entity::{PrimaryMap, entity_impl};
use guest_program::{Condition, MethodId, Value};
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};

/// Valid until the end of a pass. [`Node::number`] lasts.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);
entity_impl!(NodeId, "");

pub type Operands = SmallVec<[NodeId; 4]>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub control: Option<NodeId>,
    pub operands: Operands,
    /// The source line, or 0.
    pub line: u32,
    /// Its name in dumps, the same in every phase.
    pub number: u32,
}

#[derive(Clone, Debug)]
pub struct Graph {
    pub method: MethodId,
    nodes: PrimaryMap<NodeId, Node>,
    /// The nodes that have not been removed.
    live: Vec<NodeId>,
    next_number: u32,
    /// Whether each slice has its own memory chain. Until then all share one.
    pub memory_is_split: bool,
}

/// What a load or store accesses: `base + index + displacement`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// An object, not null, or `Statics`.
    pub base: NodeId,
    /// A long that counts bytes.
    pub index: Option<NodeId>,
    pub displacement: i64,
}

/// A `Bool` and its `Cmp`, taken together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub comparison: Comparison,
    pub condition: Condition,
    pub left: NodeId,
    pub right: NodeId,
}

impl Graph {
    pub const ROOT: NodeId = NodeId(0);
    pub const START: NodeId = NodeId(1);

    pub fn new(method: MethodId) -> Self {
        let mut graph = Self {
            method,
            nodes: PrimaryMap::default(),
            live: Vec::new(),
            next_number: 0,
            memory_is_split: false,
        };
        graph.add(Op::Root, None, &[], 0);
        graph.add(Op::Start, None, &[], 0);
        graph
    }

    #[inline]
    pub fn add(
        &mut self,
        op: Op,
        control: Option<NodeId>,
        operands: &[NodeId],
        line: u32,
    ) -> NodeId {
        let id = self.nodes.push(Node {
            op,
            control,
            operands: Operands::from_slice(operands),
            line,
            number: self.next_number,
        });
        self.next_number += 1;
        self.live.push(id);
        id
    }

    /// The nodes that have not been removed, oldest first.
    pub fn nodes(&self) -> &[NodeId] {
        &self.live
    }

    /// A side table with room for every node so far.
    pub fn table<V: Clone>(&self, value: V) -> PrimaryMap<NodeId, V> {
        vec![value; self.nodes.len()].into()
    }

    /// The control input of a node that must have one.
    #[inline]
    pub fn control(&self, node: NodeId) -> NodeId {
        self[node].control.expect("the node is pinned")
    }

    #[inline]
    pub fn constant(&self, node: NodeId) -> Option<Value> {
        match self[node].op {
            Op::Con(value) => Some(value),
            _ => None,
        }
    }

    /// The value of a `ConI` or `ConL`.
    #[inline]
    pub fn integer(&self, node: NodeId) -> Option<i64> {
        self.constant(node)?.integer()
    }

    /// Takes apart the address of a load or store.
    pub fn address(&self, access: NodeId) -> Address {
        let mut at = self[access].address();
        let mut address = Address { base: self[at].base(), index: None, displacement: 0 };
        while self[at].op == Op::AddP {
            let offset = self[at].offset();
            match self.integer(offset) {
                Some(constant) => {
                    address.displacement = address.displacement.wrapping_add(constant)
                }
                None => address.index = Some(offset),
            }
            at = self[at].address();
        }
        address
    }

    /// Takes apart the condition of an `If` or `CMove`.
    pub fn test(&self, user: NodeId) -> Test {
        self.test_at(self[user].condition())
    }

    pub fn test_at(&self, bool: NodeId) -> Test {
        let Op::Bool(condition) = self[bool].op else {
            unreachable!("a condition is a Bool");
        };
        self.test_of(condition, self[bool].comparison())
    }

    pub fn test_of(&self, condition: Condition, cmp: NodeId) -> Test {
        let cmp = &self[cmp];
        let Op::Cmp(comparison) = cmp.op else {
            unreachable!("a Bool is over a Cmp");
        };
        Test { comparison, condition, left: cmp.left(), right: cmp.right() }
    }

    /// The value under any casts.
    pub fn uncast(&self, mut node: NodeId) -> NodeId {
        while let Op::Cast(_) = self[node].op {
            node = self[node].input();
        }
        node
    }

    /// The control nodes that directly precede a control node.
    pub fn predecessors(&self, node: NodeId) -> &[NodeId] {
        let node = &self[node];
        if node.op.is_merge() { &node.operands } else { node.control.as_slice() }
    }

    /// For each node, those that have it as an input, once for each edge.
    pub fn users(&self) -> PrimaryMap<NodeId, Operands> {
        let mut users = self.table(Operands::new());
        for &id in &self.live {
            for input in self[id].inputs() {
                users[input].push(id);
            }
        }
        users
    }

    /// How many edges lead to each node.
    pub fn use_counts(&self) -> PrimaryMap<NodeId, u32> {
        let mut counts = self.table(0);
        for &id in &self.live {
            self[id].inputs().for_each(|input| counts[input] += 1);
        }
        counts
    }

    /// Removes the nodes that `keep` rejects. No kept node may have one as an input.
    fn retain(&mut self, mut keep: impl FnMut(NodeId) -> bool) {
        self.live.retain(|&id| keep(id));
    }

    /// Closes the gaps that removed nodes left, once they are many, so that later passes touch
    /// less memory.
    fn compact(&mut self) {
        if self.live.len() > self.nodes.len() / 8 * 7 {
            return;
        }
        let mut moved_to = self.table(None);
        for (index, id) in self.live.iter_mut().enumerate() {
            let new = NodeId(index as u32);
            moved_to[std::mem::replace(id, new)] = Some(new);
        }
        // In place, since fresh pages for a large graph cost more than the move.
        let mut nodes = Vec::from(std::mem::take(&mut self.nodes));
        let mut fates = moved_to.values();
        nodes.retain_mut(|node| {
            let is_live = fates.next().is_some_and(Option::is_some);
            if is_live {
                for input in node.control.iter_mut().chain(node.operands.as_mut_slice()) {
                    *input = moved_to[*input].expect("no live node uses a removed one");
                }
            }
            is_live
        });
        self.nodes = nodes.into();
    }
}

impl Node {
    /// The control input, if any, and then the operands.
    pub fn inputs(&self) -> impl Iterator<Item = NodeId> {
        self.control.iter().chain(&self.operands).copied()
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    #[inline(always)]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl IndexMut<NodeId> for Graph {
    #[inline(always)]
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id]
    }
}
