//! Stores that a later store overwrites before anything can read them.

use super::Context;
use super::loads::{MAX_STORES_SKIPPED, Overlap, overlap, place};
use guest_ir::graph::{Edits, Graph, IfKind, NodeId, Op, Slice};

pub fn eliminate(context: Context, graph: &mut Graph) {
    let uses = graph.use_counts();
    let mut dead = Vec::new();
    for &store in graph.nodes() {
        let Op::Store(_, slice) = graph[store].op else {
            continue;
        };
        // The runtime reads this one when a check fails.
        if slice == Slice::Field(context.program.initialisers_running) {
            continue;
        }
        let address = place(graph, store);
        let chain = std::iter::successors(Some(graph[store].memory()), |&earlier| {
            matches!(graph[earlier].op, Op::Store(..)).then(|| graph[earlier].memory())
        });
        for earlier in chain.take(MAX_STORES_SKIPPED).take_while(|&earlier| uses[earlier] == 1) {
            if !matches!(graph[earlier].op, Op::Store(..)) {
                break;
            }
            if overlap(graph, earlier, slice, address) == Overlap::Same {
                dead.extend(only_checks_between(graph, earlier, store).then_some(earlier));
                break;
            }
        }
    }
    if !dead.is_empty() {
        let mut edits = Edits::default();
        for store in dead {
            edits.replace(store, graph[store].memory());
        }
        edits.apply(graph);
    }
}

/// A failed check ends the program, so it sees no store. A safepoint would.
fn only_checks_between(graph: &Graph, earlier: NodeId, later: NodeId) -> bool {
    let before_check = |&passed: &NodeId| {
        let check = graph[passed]
            .control
            .filter(|&check| matches!(graph[check].op, Op::If(IfKind::Check(_))));
        graph[check?].control
    };
    std::iter::successors(graph[later].control, before_check)
        .take(MAX_STORES_SKIPPED)
        .any(|control| control == graph.control(earlier))
}
