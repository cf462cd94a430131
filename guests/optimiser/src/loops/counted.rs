//! Counted loops: an `int` moves by a fixed step until it passes an invariant limit.

use super::Loops;
use crate::Context;
use guest_ir::graph::{
    Comparison, Edits, Graph, IfKind, Kind, LoopId, LoopKind, NodeId, Number, Op, Slice,
};
use guest_program::{Arithmetic, Condition};

/// What holds of any such loop: the counter is `start + n * stride` in iteration `n`, modulo 2^32,
/// and no iteration comes round without passing `bound`. It does not follow that the loop ends or
/// that the counter never wraps, nor that a variable stride has the right sign. Whatever needs
/// that shows it or guards it.
pub(super) struct Counted {
    /// The phi that counts.
    pub counter: NodeId,
    /// An invariant `int`. If it is a constant, its sign agrees with `counts_up`.
    pub stride: NodeId,
    pub counts_up: bool,
    /// What the loop's own test demands, and the projection where that has passed.
    pub bound: Bound,
    pub passed: NodeId,
}

/// `counter ± offset + constant`, which the program computes modulo 2^32.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Linear {
    /// `Add` or `Sub`, and an invariant `int`.
    pub offset: Option<(Arithmetic, NodeId)>,
    pub constant: i64,
}

/// A signed inequality between a linear value and an invariant `int`.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub value: Linear,
    pub condition: Condition,
    pub limit: NodeId,
}

/// Renames the counted loops, and drops the polls of the innermost. A poll only lets a concurrent
/// collection finish, so a loop that cannot see the collector's work loses nothing without one.
pub fn mark_counted(context: Context, graph: &mut Graph) -> bool {
    let Some(loops) = Loops::of(graph) else {
        return false;
    };
    let mut edits = Edits::default();
    for id in loops.cfg.loops.keys() {
        if Counted::of(graph, &loops, id).is_none() {
            continue;
        }
        let head = loops.head(id);
        graph[head].op = Op::Loop(LoopKind::Counted);
        // A loop that looks at a reference may be waiting for the collector, which waits for it.
        let may_wait = (loops.members[id].iter()).any(|&node| match graph[node].op {
            Op::CallRuntime(guest_program::RuntimeCall::Library(function)) => {
                function.has_receiver()
            }
            op => matches!(op, Op::Load(_, Slice::Referent) | Op::CallStaticJava(_)),
        });
        if context.flags.eliminate_safepoints && loops.cfg.loops[id].is_innermost && !may_wait {
            // No pass before this one adds or removes a node between the poll and the head. The
            // fence only holds references across that poll, so it goes too.
            let mut poll = graph[head].back_edge();
            if graph[poll].op == Op::ReachabilityFence {
                edits.replace(poll, graph.control(poll));
                poll = graph.control(poll);
            }
            debug_assert_eq!(graph[poll].op, Op::SafePoint);
            edits.replace(poll, graph.control(poll));
        }
    }
    edits.apply(graph);
    true
}

impl Counted {
    pub fn of(graph: &Graph, loops: &Loops, id: LoopId) -> Option<Self> {
        let members = || loops.members[id].iter().copied();
        let is_invariant = |node| !loops.varies(id, node);
        let exits = members()
            .filter(|&node| graph[node].op == Op::If(IfKind::Plain) && loops.always_runs(id, node));
        exits.filter_map(|branch| loops.exit(id, branch)).find_map(|[passed, _]| {
            let test = graph.test(graph.control(passed));
            let counter = [test.left, test.right]
                .into_iter()
                .find_map(|side| counter_under(graph, loops.head(id), side))?;
            let next = &graph[graph[counter].back_edge()];
            let stride = match (next.op, &next.operands[..]) {
                (Op::Binary(Arithmetic::Add, _), &[left, stride] | &[stride, left])
                    if left == counter && is_invariant(stride) =>
                {
                    stride
                }
                _ => return None,
            };
            let bound = Bound::at(graph, passed, counter, &is_invariant)?;
            let counts_up = matches!(bound.condition, Condition::Lt | Condition::Le);
            let heads_for_limit =
                graph.integer(stride).is_none_or(|step| step != 0 && (step > 0) == counts_up);
            heads_for_limit.then_some(Self { counter, stride, counts_up, bound, passed })
        })
    }
}

/// The loop's `int` phi that `node` is, or adds something to.
fn counter_under(graph: &Graph, head: NodeId, node: NodeId) -> Option<NodeId> {
    let addends = match graph[node].op {
        Op::Binary(Arithmetic::Add, _) => &graph[node].operands[..],
        _ => std::slice::from_ref(&node),
    };
    (addends.iter().copied())
        .find(|&phi| graph[phi].op == Op::Phi(Kind::Int) && graph[phi].control == Some(head))
}

impl Linear {
    pub fn of(
        graph: &Graph,
        mut node: NodeId,
        counter: NodeId,
        is_invariant: &dyn Fn(NodeId) -> bool,
    ) -> Option<Self> {
        const MAX_TERMS: usize = 4;
        let mut linear = Self::default();
        for _ in 0..MAX_TERMS {
            if node == counter {
                return Some(linear);
            }
            let Op::Binary(op @ (Arithmetic::Add | Arithmetic::Sub), Number::Int) = graph[node].op
            else {
                return None;
            };
            let term;
            (node, term) = match graph[node].operands[..] {
                [rest, term] if is_invariant(term) => (rest, term),
                [term, rest] if is_invariant(term) && op == Arithmetic::Add => (rest, term),
                _ => return None,
            };
            match graph.integer(term) {
                Some(constant) => {
                    linear.constant += if op == Arithmetic::Add { constant } else { -constant }
                }
                None if linear.offset.is_none() => linear.offset = Some((op, term)),
                None => return None,
            }
        }
        None
    }
}

impl Bound {
    /// What holds at a projection of an `If`.
    pub fn at(
        graph: &Graph,
        projection: NodeId,
        counter: NodeId,
        is_invariant: &dyn Fn(NodeId) -> bool,
    ) -> Option<Self> {
        let test = graph.test(graph.control(projection));
        if test.comparison != Comparison::Number(Number::Int)
            || matches!(test.condition, Condition::Eq | Condition::Ne)
        {
            return None;
        }
        let condition = if graph[projection].op == Op::IfTrue {
            test.condition
        } else {
            test.condition.negated()
        };
        let (value, condition, limit) = match is_invariant(test.right) {
            true => (test.left, condition, test.right),
            false => (test.right, condition.swapped(), test.left),
        };
        let value = Linear::of(graph, value, counter, is_invariant)?;
        is_invariant(limit).then_some(Self { value, condition, limit })
    }
}
