//! Drops the range checks that a counted loop's own bounds show to pass, as in
//! `for (int i = 0; i < a.length; i++)`. Those that need a test at run time get a main loop.

use super::Loops;
use super::counted::{Counted, Linear};
use crate::values::{is_small, range, split_constant};
use guest_ir::graph::{Edits, Graph, IfKind, NodeId, Op};
use guest_program::{Condition, Exception};
use rustc_hash::FxHashMap;

/// Says whether it dropped any.
pub fn eliminate_range_checks(graph: &mut Graph) -> bool {
    let Some(loops) = Loops::of(graph) else {
        return false;
    };
    let counted = loops.cfg.loops.keys().filter_map(|id| Counted::of(graph, &loops, id));
    let by_counter: FxHashMap<_, _> = counted.map(|counted| (counted.counter, counted)).collect();
    let mut edits = Edits::default();
    let mut changed = false;
    for &passed in graph.nodes().iter().filter(|&&id| graph[id].op == Op::IfTrue) {
        let check = graph.control(passed);
        if graph[check].op != Op::If(IfKind::Check(Exception::ArrayIndexOutOfBounds)) {
            continue;
        }
        let test = graph.test(check);
        let (counter, constant) = split_constant(graph, test.left);
        // Below the loop's test, the counter is the very value that passed it. The check's cast
        // stays, pinned where the check was, so the access cannot float above that test.
        if let Some(counted) = by_counter.get(&counter)
            && loops.cfg.control_dominates(counted.passed, check)
            && stays_in_bounds(graph, counted, constant, test.right)
        {
            edits.decide(graph, passed);
            changed = true;
        }
    }
    if changed {
        edits.apply(graph);
    }
    changed
}

/// Whether `0 <= counter + constant < length` wherever the loop's test has passed.
/// The counter is then near a valid index, so a small stride cannot make it wrap.
fn stays_in_bounds(graph: &Graph, counted: &Counted, constant: i64, length: NodeId) -> bool {
    let (start, limit) = (graph[counted.counter].entry(), counted.bound.limit);
    // The counter only moves from its start towards the limit, as `Counted` has checked the sign
    // of a constant stride. So it is in `lowest + above ..= highest - below`.
    let ((lowest, above), (highest, below)) = match counted.bound.condition {
        Condition::Lt => ((start, 0), (limit, 1)),
        Condition::Le => ((start, 0), (limit, 0)),
        Condition::Gt => ((limit, 1), (start, 0)),
        _ => ((limit, 0), (start, 0)),
    };
    let (base, beyond) = split_constant(graph, highest);
    let (size, extra) = split_constant(graph, length);
    // A length is at most `MAX_ARRAY_LENGTH`, which leaves room for small constants not to wrap.
    let is_below_length =
        (base == size && is_small(beyond) && is_small(extra) && beyond - below + constant < extra)
            || range(graph, highest).high - below + constant < range(graph, length).low;
    counted.bound.value == Linear::default()
        && graph.integer(counted.stride).is_some_and(is_small)
        && is_small(constant)
        && range(graph, lowest).low + above + constant >= 0
        && is_below_length
}
