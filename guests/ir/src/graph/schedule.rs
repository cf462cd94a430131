//! Global code motion: a block, and a place in it, for every node.

use super::{BlockId, Cfg, Graph, NodeId, Op, linear_order};
use cranelift_entity::PrimaryMap;
use guest_flags::Flags;

/// A floating node goes as late as its uses allow, and from there out of as many loops as its
/// inputs allow, if `LoopInvariantCodeMotion` is on.
///
/// `Cmp`, `Bool` and `AddP` have places too, but stand for no value: each user evaluates them
/// afresh from their operands, which dominate it.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub cfg: Cfg,
    /// Each block's nodes in the order in which they run: the head, its phis, and so on.
    /// A projection directly follows its call. An `If`, `Return` or `Halt` comes last.
    pub nodes: PrimaryMap<BlockId, Vec<NodeId>>,
    /// The block of each node but `Root`.
    pub block_of: PrimaryMap<NodeId, BlockId>,
}

impl Schedule {
    pub fn new(graph: &Graph, flags: &Flags) -> Self {
        let cfg = Cfg::new(graph);
        let order = linear_order(graph, &cfg);
        let mut block_of = earliest_blocks(graph, &cfg, &order);

        let mut latest = graph.table(None);
        let note_use = |latest: &mut Option<BlockId>, block| {
            *latest = Some(latest.map_or(block, |other| cfg.common_dominator(other, block)));
        };
        for &id in &order {
            if graph[id].op.is_phi() {
                let predecessors = &cfg.blocks[block_of[id]].predecessors;
                for (&operand, &block) in graph[id].operands.iter().zip(predecessors) {
                    note_use(&mut latest[operand], block);
                }
            }
        }
        for &id in order.iter().rev() {
            let node = &graph[id];
            if floats(graph, id) {
                let late = latest[id].expect("a floating node has a use");
                block_of[id] = match flags.hoist_invariants {
                    true => out_of_loops(&cfg, block_of[id], late),
                    false => late,
                };
            }
            if !node.op.is_phi() {
                for &operand in &node.operands {
                    if floats(graph, operand) {
                        note_use(&mut latest[operand], block_of[id]);
                    }
                }
            }
        }

        let mut nodes = PrimaryMap::from(vec![Vec::new(); cfg.blocks.len()]);
        let ends_block = |id| matches!(graph[id].op, Op::If(_) | Op::Return | Op::Halt(_));
        for &id in &order {
            if !ends_block(id) {
                nodes[block_of[id]].push(id);
            }
        }
        for (id, block) in cfg.blocks.iter() {
            if ends_block(block.last()) {
                nodes[id].push(block.last());
            }
        }
        Self { cfg, nodes, block_of }
    }
}

fn floats(graph: &Graph, id: NodeId) -> bool {
    graph[id].control.is_none() && !graph[id].op.is_control()
}

/// For each node, the first block in which all its inputs are known.
pub fn earliest_blocks(graph: &Graph, cfg: &Cfg, order: &[NodeId]) -> PrimaryMap<NodeId, BlockId> {
    let mut earliest = graph.table(Cfg::ENTRY);
    for &id in order {
        let node = &graph[id];
        earliest[id] = match node.control {
            _ if node.op.is_control() => cfg.block_of(id),
            Some(control) => cfg.block_of(control),
            // The inputs' blocks lie on one path of the dominator tree, so the highest is deepest.
            None => {
                (node.operands.iter().map(|&operand| earliest[operand])).max().unwrap_or(Cfg::ENTRY)
            }
        };
    }
    earliest
}

fn out_of_loops(cfg: &Cfg, earliest: BlockId, latest: BlockId) -> BlockId {
    let mut best = latest;
    while let Some(innermost) = cfg.blocks[best].innermost_loop
        && cfg.dominates(earliest, cfg.preheader(innermost))
        // Work that a loop rarely does is not worth a register all the way through it.
        && (!cfg.blocks[best].is_cold || cfg.blocks[cfg.preheader(innermost)].is_cold)
    {
        best = cfg.preheader(innermost);
    }
    best
}
