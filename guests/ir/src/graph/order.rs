//! One order of all nodes in which each comes after its inputs.

use super::{Cfg, Graph, NodeId, Op, Slice};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Lists the blocks' control nodes in order, each followed by its phis and projections and then
/// by the other nodes pinned to it, in an order in which those can run. A floating node comes
/// just before the first node that needs it. Only a loop and its phis precede any of their inputs.
pub fn linear_order(graph: &Graph, cfg: &Cfg) -> Vec<NodeId> {
    // The nodes pinned to a control node, as a list that starts at the control node.
    let mut next_pinned = graph.table(None);
    let mut order = Order {
        graph,
        nodes: Vec::with_capacity(graph.nodes().len()),
        seen: graph.table(false),
        readers: FxHashMap::default(),
        stack: Vec::new(),
    };
    for &id in graph.nodes().iter().rev() {
        let node = &graph[id];
        if let Some(control) = node.control
            && !node.op.is_control()
        {
            next_pinned[id] = next_pinned[control].replace(id);
        }
        if let Op::Load(_, slice) = node.op
            && slice.is_written()
        {
            let state = order.state_read_by(id, slice);
            order.readers.entry(state).or_default().push(id);
        }
    }
    let pinned = |control| std::iter::successors(next_pinned[control], |&id| next_pinned[id]);
    let mut edge_index = graph.table(0_u32);
    for block in cfg.blocks.values() {
        for (index, &before) in graph.predecessors(block.head()).iter().enumerate() {
            edge_index[before] = index as u32;
        }
    }
    for block in cfg.blocks.values() {
        for &control in &block.controls {
            if graph[control].op.is_merge() {
                order.push(control);
            } else {
                order.visit(control);
            }
            for id in pinned(control) {
                if graph[id].op.is_defined_by_control() {
                    order.push(id);
                }
            }
            // Stores pull in what they need, which keeps a load close to its use.
            for id in pinned(control) {
                if let Op::Store(..) = graph[id].op {
                    order.visit(id);
                }
            }
            for id in pinned(control) {
                order.visit(id);
            }
        }
        if let [successor] = block.successors[..] {
            for id in pinned(cfg.blocks[successor].head()) {
                if graph[id].op.is_phi() {
                    order.visit(graph[id].operands[edge_index[block.last()] as usize]);
                }
            }
        }
    }
    order.nodes
}

/// A control node, a memory state, and the slice if each has its own chain.
type MemoryState = (NodeId, NodeId, Option<Slice>);

struct Order<'a> {
    graph: &'a Graph,
    nodes: Vec<NodeId>,
    seen: PrimaryMap<NodeId, bool>,
    /// The loads that must precede the store that overwrites a state.
    readers: FxHashMap<MemoryState, SmallVec<[NodeId; 4]>>,
    /// Each node with whether its inputs are done. Chains can be too long for recursion.
    stack: Vec<(NodeId, bool)>,
}

impl Order<'_> {
    fn state_read_by(&self, access: NodeId, slice: Slice) -> MemoryState {
        (
            self.graph.control(access),
            self.graph[access].memory(),
            self.graph.memory_is_split.then_some(slice),
        )
    }

    fn push(&mut self, node: NodeId) {
        self.seen[node] = true;
        self.nodes.push(node);
    }

    fn visit(&mut self, root: NodeId) {
        self.stack.push((root, false));
        while let Some((id, ready)) = self.stack.pop() {
            if ready {
                self.nodes.push(id);
            } else if !self.seen[id] {
                self.seen[id] = true;
                self.stack.push((id, true));
                let node = &self.graph[id];
                if let Op::Store(_, slice) = node.op
                    && let Some(loads) = self.readers.get(&self.state_read_by(id, slice))
                {
                    self.stack.extend(loads.iter().map(|&load| (load, false)));
                }
                for &operand in node.operands.iter().rev() {
                    if !self.seen[operand] {
                        self.stack.push((operand, false));
                    }
                }
            }
        }
    }
}
