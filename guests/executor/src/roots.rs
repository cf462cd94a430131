//! Which references are live across each safepoint.
//!
//! The sets are exact, as a back end's stack maps are: a dead reference keeps nothing alive, and
//! a missed one goes stale when its object moves.

use cranelift_entity::PrimaryMap;
use guest_ir::graph::{BlockId, Graph, Kind, NodeId, Op, Schedule};
use rustc_hash::{FxHashMap, FxHashSet};

pub fn at_safepoints(graph: &Graph, schedule: &Schedule) -> FxHashMap<NodeId, Vec<NodeId>> {
    let blocks = &schedule.cfg.blocks;
    let mut live_out = PrimaryMap::<BlockId, _>::from(vec![FxHashSet::default(); blocks.len()]);
    let mut work = Vec::new();
    let live_in = |work: &mut Vec<_>, value, block: BlockId| {
        if schedule.block_of[value] != block {
            work.extend(blocks[block].predecessors.iter().map(|&before| (value, before)));
        }
    };
    for (block, nodes) in schedule.nodes.iter() {
        for &id in nodes {
            match graph[id].op {
                Op::Phi(kind) if kind.is_root() => {
                    let edges = graph[id].operands.iter().zip(&blocks[block].predecessors);
                    work.extend(edges.map(|(&value, &before)| (value, before)));
                }
                _ => references_read(graph, id, &mut |value| live_in(&mut work, value, block)),
            }
        }
    }
    while let Some((value, block)) = work.pop() {
        if live_out[block].insert(value) {
            live_in(&mut work, value, block);
        }
    }

    let mut roots = FxHashMap::default();
    for (block, nodes) in schedule.nodes.iter() {
        let live = &mut live_out[block];
        for &id in nodes.iter().rev() {
            live.remove(&id);
            if graph[id].op.is_safepoint() {
                roots.insert(id, live.iter().copied().collect());
            }
            references_read(graph, id, &mut |value| _ = live.insert(value));
        }
    }
    roots
}

/// The references that running a node reads, directly or through its address or test.
fn references_read(graph: &Graph, id: NodeId, visit: &mut dyn FnMut(NodeId)) {
    let is_folded = |node: NodeId| matches!(graph[node].op.kind(), Kind::Address | Kind::Flags);
    if is_folded(id) || graph[id].op.is_phi() {
        return;
    }
    let mut work = graph[id].operands.clone();
    while let Some(operand) = work.pop() {
        if is_folded(operand) {
            work.extend_from_slice(&graph[operand].operands);
        } else if graph[operand].op.kind().is_root() {
            visit(operand);
        }
    }
}
