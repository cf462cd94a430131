//! Loop optimisations. They all rely on the shape in which the builder makes a loop:
//!
//! - It is entered only at its `Loop` node, which has one entry and one back edge. So has each of
//!   its phis, and the entry's block dominates the whole loop.
//! - Until `mark_counted`, the back edge is a `SafePoint`, or a `ReachabilityFence` after one.
//! - A failed check is a `Halt`, which ends the program. No store in a loop shows after it.

mod counted;
mod hoist;
mod main_loop;
mod plan;
mod range_checks;

pub use counted::mark_counted;
pub use hoist::hoist_invariants;
pub use main_loop::add_main_loops;
pub use range_checks::eliminate_range_checks;

use cranelift_entity::PrimaryMap;
use guest_ir::graph::{BlockId, Cfg, Graph, LoopId, NodeId, Op, earliest_blocks, linear_order};

/// The loops of a graph, and the nodes that vary in each.
struct Loops {
    cfg: Cfg,
    earliest: PrimaryMap<NodeId, BlockId>,
    /// Each after its inputs, and without those of inner loops.
    members: PrimaryMap<LoopId, Vec<NodeId>>,
}

impl Loops {
    /// `None` if there are no loops.
    fn of(graph: &Graph) -> Option<Self> {
        let cfg = has_loops(graph).then(|| Cfg::new(graph))?;
        let order = linear_order(graph, &cfg);
        let earliest = earliest_blocks(graph, &cfg, &order);
        let mut members = PrimaryMap::from(vec![Vec::new(); cfg.loops.len()]);
        for id in order {
            if let Some(innermost) = cfg.blocks[earliest[id]].innermost_loop {
                members[innermost].push(id);
            }
        }
        Some(Self { cfg, earliest, members })
    }

    /// The `Loop` node comes first, since every other member depends on it.
    fn head(&self, id: LoopId) -> NodeId {
        self.members[id][0]
    }

    /// A node that does not vary can be computed before the loop: its inputs, and any control that
    /// pins it, are all outside. A pinned load therefore varies until it has been hoisted.
    fn varies(&self, id: LoopId, node: NodeId) -> bool {
        self.cfg.loop_contains(id, self.earliest[node])
    }

    /// For an `If` with one side that leaves the loop: the projection that stays, then the other.
    fn exit(&self, id: LoopId, branch: NodeId) -> Option<[NodeId; 2]> {
        let block = &self.cfg.blocks[self.cfg.block_of(branch)];
        let [first, second] = [0, 1].map(|side| self.cfg.blocks[block.successors[side]].head());
        match (self.varies(id, first), self.varies(id, second)) {
            (true, false) => Some([first, second]),
            (false, true) => Some([second, first]),
            _ => None,
        }
    }

    /// Whether each iteration that comes round again passes through a control node.
    fn always_runs(&self, id: LoopId, control: NodeId) -> bool {
        // A block's predecessors are in the order of its head's operands: entry, then back edge.
        let latch = self.cfg.blocks[self.cfg.loops[id].header].predecessors[1];
        self.cfg.dominates(self.cfg.block_of(control), latch)
    }
}

fn has_loops(graph: &Graph) -> bool {
    graph.nodes().iter().any(|&id| matches!(graph[id].op, Op::Loop(_)))
}
