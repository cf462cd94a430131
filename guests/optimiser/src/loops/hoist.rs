//! Moves invariant loads and checks in front of their loops. The schedule does so for arithmetic.
//!
//! A load can always move if its address can: the casts in it hold it below its checks.
//! A check moves only from the very start of a loop, where it would have failed just as soon.

use super::has_loops;
use crate::facts::justifies;
use guest_ir::graph::{Cfg, Graph, IfKind, NodeId, Op, Slice, linear_order};
use rustc_hash::FxHashMap;

/// Says whether anything moved.
pub fn hoist_invariants(graph: &mut Graph) -> bool {
    if !has_loops(graph) {
        return false;
    }
    let cfg = Cfg::new(graph);
    // The first block in which each node's value is known, as nodes move.
    let mut home = graph.table(Cfg::ENTRY);
    // The head of the loop that each hoisted check, and its passing side, came from.
    let mut hoisted_from = FxHashMap::<NodeId, NodeId>::default();
    let mut changed = false;
    // Each node comes after its inputs, so their homes are final, and a hoisted check's users are
    // met after it. Only a phi's back edge is not, and a phi's home is its control's.
    for id in linear_order(graph, &cfg) {
        let op = graph[id].op;
        if let Some(control) = graph[id].control
            && let Some(&head) = hoisted_from.get(&control)
        {
            match op {
                Op::IfTrue => {
                    graph[head].set_entry(id);
                    hoisted_from.insert(id, head);
                    home[id] = home[control];
                    continue;
                }
                Op::IfFalse => {}
                // Whatever else hung on the check may also rely on being in the loop, so it stays.
                Op::Cast(_) if justifies(graph, graph.test(graph.control(control)), id) => {}
                _ => graph[id].control = Some(head),
            }
        }
        if op.is_merge() {
            for before in &mut graph[id].operands {
                *before = hoisted_from.get(before).copied().unwrap_or(*before);
            }
        }

        // The operands' blocks all dominate this node's, so they lie on one path down the
        // dominator tree, where the deepest has the highest number.
        let inputs =
            graph[id].operands.iter().map(|&operand| home[operand]).max().unwrap_or(Cfg::ENTRY);
        home[id] = match graph[id].control {
            _ if op.is_control() => cfg.block_of(id),
            Some(control) => home[control],
            None => inputs,
        };
        while let Some(around) = cfg.blocks[home[id]].innermost_loop
            && cfg.dominates(inputs, cfg.preheader(around))
        {
            let head = cfg.blocks[cfg.loops[around].header].head();
            match op {
                // Its memory is an operand, so no store in the loop can change what it reads. It
                // may now run where it did not before, which the casts in its address make safe.
                Op::Load(_, slice) if slice != Slice::Referent && !cfg.blocks[home[id]].is_cold => {
                }
                // The first iteration is sure to get here, past stores at most, which a `Halt` hides.
                // It moves out of one loop only, since the next one's start is not before it.
                Op::If(IfKind::Check(_))
                    if graph[id].control == Some(head) && !hoisted_from.contains_key(&id) =>
                {
                    hoisted_from.insert(id, head);
                }
                _ => break,
            }
            graph[id].control = Some(graph[head].entry());
            home[id] = cfg.preheader(around);
            changed = true;
        }
    }
    changed
}
