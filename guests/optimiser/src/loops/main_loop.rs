//! Puts a fast copy, the main loop, in front of a counted loop, which becomes the post loop.
//!
//! ```text
//! if (guards hold)                      // invariant checks, and the first index of each array
//!     for (long i = start; i < limit; ) // the tightest of the loop's and the arrays' limits
//!         body, several times, without those checks
//! the original loop, from where the main loop stopped
//! ```
//!
//! Every way out of the main loop leads into the post loop at the start of an iteration. So the
//! code after the loop needs no change, and any exception comes from the post loop exactly when
//! it should. The main loop counts in a `long`, which cannot overflow and is ready for addresses.

use super::Loops;
use super::counted::Linear;
use super::plan::Plan;
use crate::Context;
use crate::values::{Stage, Values, decide, is_small, split_constant};
use guest_ir::graph::{
    CastKind, Comparison, Edits, Graph, IfKind, Kind, LoopKind, NodeId, Number::Int, Number::Long,
    Op, Operands,
};
use guest_program::{Arithmetic, Condition};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// The most nodes that main loops add to one method: enough for a hundred or two.
const MAX_GROWTH: usize = 20_000;

/// Says whether it added any.
pub fn add_main_loops(context: Context, graph: &mut Graph) -> bool {
    let Some(loops) = Loops::of(graph) else {
        return false;
    };
    // The deepest loops are the likeliest to be hot, so they come first.
    let mut candidates: Vec<_> = loops.cfg.loops.keys().collect();
    candidates.sort_by_key(|&id| Reverse(loops.cfg.loops[id].depth));
    let mut budget = MAX_GROWTH;
    let plans: Vec<_> = (candidates.into_iter())
        .filter_map(|id| Plan::of(context.flags, graph, &loops, id))
        .map_while(|plan| {
            budget = budget.checked_sub(plan.body.len() * plan.unroll as usize)?;
            Some(plan)
        })
        .collect();
    if plans.is_empty() {
        return false;
    }
    // Innermost loops share no node, and a main loop adds nodes only in front of its own. So the
    // plans, and `loops`, stay true of the other loops while each is built.
    let mut values = Values::new(context, graph, Stage::Values);
    for plan in &plans {
        let head = loops.head(plan.id);
        let graph = &*values.graph;
        let is_own_phi =
            |&node: &NodeId| graph[node].op.is_phi() && graph[node].control == Some(head);
        let phis: Vec<_> = loops.members[plan.id].iter().copied().filter(is_own_phi).collect();
        let (control, state) =
            (graph[head].entry(), phis.iter().map(|&phi| graph[phi].entry()).collect());
        values.line = graph[head].line;
        MainLoop {
            values: &mut values,
            loops: &loops,
            plan,
            head,
            phis,
            control,
            state,
            copies: FxHashMap::default(),
            exits: Vec::new(),
        }
        .build();
    }
    Edits::default().apply(graph);
    true
}

struct MainLoop<'m, 'a> {
    values: &'m mut Values<'a>,
    loops: &'m Loops,
    plan: &'m Plan,
    /// The original loop's head and phis.
    head: NodeId,
    phis: Vec<NodeId>,
    /// The last control node so far.
    control: NodeId,
    /// The phis' values at the start of the present iteration.
    state: Vec<NodeId>,
    copies: FxHashMap<NodeId, NodeId>,
    /// The edges into the post loop, each with its state.
    exits: Vec<(NodeId, Vec<NodeId>)>,
}

/// A bound on the counter: `limit ∓ offset + constant`.
struct End {
    limit: Option<NodeId>,
    /// As in the [`Linear`] value that the limit applies to.
    offset: Option<(Arithmetic, NodeId)>,
    constant: i64,
}

impl MainLoop<'_, '_> {
    fn build(mut self) {
        let (plan, head, line) = (self.plan, self.head, self.values.line);
        for &node in &plan.hoisted {
            if self.values.graph[node].op.is_control() {
                self.continue_if(self.copy_of(self.values.graph[node].condition()), IfKind::Likely);
            } else {
                self.copy(node, self.values.graph[node].control.map(|_| self.control));
            }
        }
        let start = self.values.widen(self.values.graph[plan.counted.counter].entry());
        let stride = self.values.widen(plan.counted.stride);
        let (condition, limit) = self.guard_and_find_limit(start, stride);

        let graph = &mut *self.values.graph;
        let main = graph.add(Op::Loop(LoopKind::Main), None, &[self.control; 2], line);
        let first = graph.add(Op::Phi(Kind::Long), Some(main), &[start; 2], line);
        for (value, &phi) in self.state.iter_mut().zip(&self.phis) {
            *value = graph.add(graph[phi].op, Some(main), &[*value; 2], line);
        }
        let main_phis = self.state.clone();
        self.control = main;
        let mut counter = first;
        for copy in 0..plan.unroll {
            let position = self.phis.iter().position(|&phi| phi == plan.counted.counter);
            self.state[position.expect("the counter is one of the phis")] =
                self.values.truncate(counter);
            // One test serves all the copies, since the limit has the last one's steps taken off.
            if copy == 0 {
                let test = self.values.test(Comparison::Number(Long), condition, counter, limit);
                self.continue_if(test, IfKind::Plain);
            }
            self.copy_iteration(counter);
            counter = self.values.binary(Arithmetic::Add, Long, counter, stride);
        }

        let graph = &mut *self.values.graph;
        graph[main].set_back_edge(self.control);
        graph[first].set_back_edge(counter);
        for (&phi, &value) in main_phis.iter().zip(&self.state) {
            graph[phi].set_back_edge(value);
        }
        let edges: Operands = self.exits.iter().map(|exit| exit.0).collect();
        let entry =
            if let [only] = edges[..] { only } else { graph.add(Op::Region, None, &edges, line) };
        for (index, &phi) in self.phis.iter().enumerate() {
            let values: Operands = self.exits.iter().map(|exit| exit.1[index]).collect();
            let value = if let [only] = values[..] {
                only
            } else {
                graph.add(graph[phi].op, Some(entry), &values, line)
            };
            graph[phi].set_entry(value);
        }
        graph[head].set_entry(entry);
        graph[head].op = Op::Loop(LoopKind::Post);
    }

    /// Guards the end at which the counter starts, and returns the test for the other end.
    ///
    /// The stride's sign is guarded, so the counter moves one way. Each bound and index is the
    /// counter plus an invariant, so it holds for a range of counters: from the start if it holds
    /// there, up to its far end. The ends are sums of a few `int`s, which a `long` holds exactly.
    fn guard_and_find_limit(&mut self, start: NodeId, stride: NodeId) -> (Condition, NodeId) {
        let (lows, highs) = self.ends();
        let (near, far, at_start, goes_on) = match self.plan.counted.counts_up {
            true => (lows, highs, Condition::Ge, Condition::Lt),
            false => (highs, lows, Condition::Lt, Condition::Ge),
        };
        let zero = self.values.integer(Long, 0);
        self.guard(
            if self.plan.counted.counts_up { Condition::Gt } else { Condition::Lt },
            stride,
            zero,
        );
        for end in self.evaluate(near) {
            self.guard(at_start, start, end);
        }
        let tightest = self.evaluate(far).into_iter().reduce(|a, b| {
            let test = self.values.test(Comparison::Number(Long), goes_on, a, b);
            self.values.make(Op::CMove(Long), &[test, b, a])
        });
        let last_copy =
            self.values.with_constant(Arithmetic::Mul, Long, stride, self.plan.unroll - 1);
        (
            goes_on,
            self.values.binary(
                Arithmetic::Sub,
                Long,
                tightest.expect("an int has two ends"),
                last_copy,
            ),
        )
    }

    /// The values that the counter must be at least, and those that it must be below.
    fn ends(&self) -> (Vec<End>, Vec<End>) {
        let (mut lows, mut highs) = (Vec::<End>::new(), Vec::new());
        let mut require =
            |value: Linear, low: (Option<NodeId>, i64), high: (Option<NodeId>, i64)| {
                for (ends, (limit, constant), tighter) in
                    [(&mut lows, low, i64::max as fn(_, _) -> _), (&mut highs, high, i64::min)]
                {
                    let (offset, constant) = (value.offset, constant - value.constant);
                    match ends.iter_mut().find(|end| (end.limit, end.offset) == (limit, offset)) {
                        Some(end) => end.constant = tighter(end.constant, constant),
                        None => ends.push(End { limit, offset, constant }),
                    }
                }
            };
        // Within these, a value that the program computes with wrapping is the true one.
        let (min, beyond_max) = ((None, i64::from(i32::MIN)), (None, i64::from(i32::MAX) + 1));
        require(Linear::default(), min, beyond_max);
        for bound in &self.plan.bounds {
            let limit = Some(bound.limit);
            match bound.condition {
                Condition::Lt => require(bound.value, min, (limit, 0)),
                Condition::Le => require(bound.value, min, (limit, 1)),
                Condition::Gt => require(bound.value, (limit, 1), beyond_max),
                _ => require(bound.value, (limit, 0), beyond_max),
            }
        }
        for &(_, index, length) in &self.plan.indices {
            require(index, (None, 0), (Some(length), 0));
        }
        (lows, highs)
    }

    fn evaluate(&mut self, ends: Vec<End>) -> Vec<NodeId> {
        let evaluate = |End { limit, offset, constant }| {
            let mut end = match limit {
                Some(limit) => self.values.widen(self.copy_of(limit)),
                None => self.values.integer(Long, 0),
            };
            if let Some((op, offset)) = offset {
                let offset = self.values.widen(self.copy_of(offset));
                let inverse = if op == Arithmetic::Add { Arithmetic::Sub } else { Arithmetic::Add };
                end = self.values.binary(inverse, Long, end, offset);
            }
            self.values.with_constant(Arithmetic::Add, Long, end, constant)
        };
        ends.into_iter().map(evaluate).collect()
    }

    fn guard(&mut self, condition: Condition, left: NodeId, right: NodeId) {
        let test = self.values.test(Comparison::Number(Long), condition, left, right);
        if decide(self.values.graph, self.values.graph.test_at(test)) != Some(true) {
            self.continue_if(test, IfKind::Likely);
        }
    }

    /// Goes to the post loop unless the test holds.
    fn continue_if(&mut self, test: NodeId, kind: IfKind) {
        let (graph, line) = (&mut *self.values.graph, self.values.line);
        let branch = graph.add(Op::If(kind), Some(self.control), &[test], line);
        self.control = graph.add(Op::IfTrue, Some(branch), &[], line);
        self.exits.push((graph.add(Op::IfFalse, Some(branch), &[], line), self.state.clone()));
    }

    fn copy_iteration(&mut self, counter: NodeId) {
        self.copies.insert(self.head, self.control);
        self.copies.extend(self.phis.iter().copied().zip(self.state.iter().copied()));
        for &node in &self.plan.body {
            let original = self.values.graph[node].control;
            let control = original.map(|control| self.copy_of(control));
            let is_decided = [Some(node), original]
                .iter()
                .flatten()
                .any(|branch| self.plan.decided.contains(branch));
            // A decided branch and its projection become the control before them. Its failing side
            // is outside the loop, so it is not in the body and is never copied.
            if let Some(stand_in) =
                control.filter(|_| is_decided).or_else(|| self.wide_index(node, counter))
            {
                self.copies.insert(node, stand_in);
                continue;
            }
            let copy = self.copy(node, control);
            if let Op::If(kind) = self.values.graph[node].op
                && let Some([_, leaves]) = self.loops.exit(self.plan.id, node)
            {
                let leaves = self.copy(leaves, Some(copy));
                let line = self.values.graph[node].line;
                // A check throws here as it would there. Any other exit comes before the iteration's
                // first store, as the plan made sure, so the post loop can run it again.
                match kind {
                    IfKind::Check(exception) => {
                        _ = self.values.graph.add(Op::Halt(exception), Some(leaves), &[], line)
                    }
                    _ => self.exits.push((leaves, self.state.clone())),
                }
            }
        }
        let back_edge = |node: NodeId| self.copy_of(self.values.graph[node].back_edge());
        (self.control, self.state) =
            (back_edge(self.head), self.phis.iter().map(|&phi| back_edge(phi)).collect());
    }

    /// For the widening of a linear value that cannot wrap, the same from the `long` counter.
    fn wide_index(&mut self, node: NodeId, counter: NodeId) -> Option<NodeId> {
        let graph = &*self.values.graph;
        let operand = (graph[node].op == Op::Conv(Int, Long)).then(|| graph[node].input())?;
        let (index, is_checked) =
            (graph.uncast(operand), graph[operand].op == Op::Cast(CastKind::Index));
        let linear = match split_constant(graph, index) {
            (base, constant)
                if base == self.plan.counted.counter
                    && (constant == 0 || (is_checked && is_small(constant))) =>
            {
                Linear { offset: None, constant }
            }
            _ => self.plan.indices.iter().find(|entry| entry.0 == index)?.1,
        };
        // The constants go last, so that the unrolled copies share the rest.
        let (mut sum, step) = split_constant(graph, counter);
        if let Some((op, offset)) = linear.offset {
            let offset = self.values.widen(self.copy_of(offset));
            sum = self.values.binary(op, Long, sum, offset);
        }
        Some(self.values.with_constant(Arithmetic::Add, Long, sum, step + linear.constant))
    }

    /// The latest copy. The body is in order, so that is this iteration's; what has none is invariant.
    fn copy_of(&self, node: NodeId) -> NodeId {
        self.copies.get(&node).copied().unwrap_or(node)
    }

    fn copy(&mut self, node: NodeId, control: Option<NodeId>) -> NodeId {
        let original = &self.values.graph[node];
        let operands: Operands =
            original.operands.iter().map(|&operand| self.copy_of(operand)).collect();
        let copy = self.values.graph.add(original.op, control, &operands, original.line);
        self.copies.insert(node, copy);
        copy
    }
}
