//! Decides whether an innermost counted loop gets a main loop, and what that can do without.

use super::Loops;
use super::counted::{Bound, Counted, Linear};
use crate::facts::justifies;
use guest_flags::Flags;
use guest_ir::graph::{Graph, IfKind, Kind, LoopId, NodeId, Op, Slice};
use guest_program::{Exception, Library, RuntimeCall};
use rustc_hash::FxHashSet;

/// In nodes. A larger loop gains too little to be worth copying.
const MAX_SIZE: usize = 600;

pub(super) struct Plan {
    pub id: LoopId,
    pub counted: Counted,
    /// What is done once before the main loop, in order. Each check among them is a guard.
    pub hoisted: Vec<NodeId>,
    /// What is copied for each iteration, in order, without the head and its phis.
    pub body: Vec<NodeId>,
    /// The branches in the body that the guards and the main loop's limit make needless.
    pub decided: FxHashSet<NodeId>,
    /// What the decided exits demand.
    pub bounds: Vec<Bound>,
    /// The decided range checks: each index node, its form, and the array's length.
    pub indices: Vec<(NodeId, Linear, NodeId)>,
    pub unroll: i64,
}

impl Plan {
    pub fn of(flags: &Flags, graph: &Graph, loops: &Loops, id: LoopId) -> Option<Self> {
        let (cfg, members, head) = (&loops.cfg, &loops.members[id], loops.head(id));
        if !cfg.loops[id].is_innermost || members.len() > MAX_SIZE {
            return None;
        }
        let mut plan = Self {
            id,
            counted: Counted::of(graph, loops, id).filter(|counted| !is_short(graph, counted))?,
            hoisted: Vec::new(),
            body: Vec::new(),
            decided: FxHashSet::default(),
            bounds: Vec::new(),
            indices: Vec::new(),
            unroll: 1,
        };
        let counter = plan.counted.counter;
        let mut hoisted = FxHashSet::default();
        let (mut has_effects, mut drops_checks, mut cost) = (false, false, 0);
        // Members come after their inputs, and control nodes in an order in which they can run. So
        // `hoisted` is complete for a node's operands, and `has_effects` covers every store that
        // can precede an exit in one iteration.
        for &node in &members[1..] {
            let is_invariant = |node| !loops.varies(id, node) || hoisted.contains(&node);
            let op = graph[node].op;
            let is_cold = cfg.blocks[loops.earliest[node]].is_cold;
            let can_hoist = flags.hoist_invariants
                && !is_cold
                && match (op, graph[node].control) {
                    // Even one that may never run: as a guard it throws nothing, and only sends
                    // the whole loop to the post loop.
                    (Op::If(IfKind::Check(_)), _) => true,
                    (Op::Load(_, slice), _) => slice != Slice::Referent,
                    (Op::Cast(_), Some(passed)) => {
                        graph[passed].op == Op::IfTrue
                            && hoisted.contains(&graph.control(passed))
                            && justifies(graph, graph.test(graph.control(passed)), node)
                    }
                    (_, control) => control.is_none() && !op.is_control(),
                };
            let is_hoisted =
                can_hoist && graph[node].operands.iter().all(|&operand| is_invariant(operand));
            match op {
                _ if op.is_phi() && graph[node].control == Some(head) => continue,
                Op::If(IfKind::Check(_)) if is_hoisted => {
                    plan.decided.insert(node);
                    drops_checks = true;
                }
                Op::If(IfKind::Check(Exception::ArrayIndexOutOfBounds))
                    if flags.eliminate_range_checks =>
                {
                    let test = graph.test(node);
                    // A check under a condition may well be there to stay off the array's start.
                    let is_likely_to_pass = |index: &Linear| {
                        loops.always_runs(id, node)
                            || (plan.counted.counts_up
                                && index.offset.is_none()
                                && index.constant >= 0)
                    };
                    if let Some(index) = Linear::of(graph, test.left, counter, &is_invariant)
                        .filter(is_likely_to_pass)
                        && is_invariant(test.right)
                    {
                        plan.indices.push((test.left, index, test.right));
                        plan.decided.insert(node);
                        drops_checks = true;
                    }
                }
                Op::If(IfKind::Plain | IfKind::Likely) => {
                    if let Some([stays, _]) = loops.exit(id, node) {
                        match Bound::at(graph, stays, counter, &is_invariant)
                            .filter(|_| loops.always_runs(id, node))
                        {
                            Some(bound) => {
                                plan.bounds.push(bound);
                                plan.decided.insert(node);
                            }
                            // The post loop takes an exit by running the iteration again.
                            None if has_effects => return None,
                            None => {}
                        }
                    }
                }
                Op::CallRuntime(RuntimeCall::Library(Library::Is(_))) if is_cold => {}
                // The main loop has no safepoint but the poll, and an iteration that is run again
                // must not have called anything. The predicates above are pure.
                Op::CallRuntime(_)
                | Op::CallStaticJava(_)
                | Op::Allocate(_)
                | Op::AllocateArray(_) => return None,
                Op::Store(..) => has_effects = true,
                _ => {}
            }
            if is_hoisted {
                hoisted.insert(node);
                plan.hoisted.push(node);
            }
            if !is_hoisted || op.is_control() {
                plan.body.push(node);
                cost += usize::from(!plan.decided.contains(&node) && is_instruction(op));
            }
        }
        plan.unroll = match cost {
            _ if !flags.unroll_loops => 1,
            ..=24 => 4,
            25..=48 => 2,
            _ => 1,
        };
        (drops_checks || plan.unroll > 1).then_some(plan)
    }
}

/// Whether the loop is known to end before a main loop would have paid for its guards.
fn is_short(graph: &Graph, counted: &Counted) -> bool {
    let [start, limit, stride] =
        [graph[counted.counter].entry(), counted.bound.limit, counted.stride]
            .map(|node| graph.integer(node));
    matches!((start, limit, stride), (Some(start), Some(limit), Some(stride)) if (limit - start) / stride < 8)
}

fn is_instruction(op: Op) -> bool {
    !matches!(op.kind(), Kind::Flags | Kind::Address)
        && !op.is_defined_by_control()
        && !matches!(
            op,
            Op::Cast(_) | Op::ReachabilityFence | Op::IfTrue | Op::IfFalse | Op::Region
        )
}
