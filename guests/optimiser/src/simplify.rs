//! One sweep that visits every node after its inputs, and replaces it by something simpler or by
//! an equal node that runs before it. A sweep takes linear time, and few are needed.

use super::Context;
use super::facts::{Facts, is_never_null};
use super::loads::Loads;
use super::values::{Key, Stage, Values, decide, key, range};
use cranelift_entity::PrimaryMap;
use guest_ir::graph::{
    Access, CastKind, Cfg, Comparison, Edits, Graph, NodeId, Op, Operands, Test, linear_order,
    only_one,
};
use guest_program::{Condition, Value};
use rustc_hash::FxHashMap;

/// A sweep cannot see that a loop's phi is needless, so that takes another.
const MAX_SWEEPS: usize = 3;

pub fn simplify(context: Context, graph: &mut Graph, stage: Stage) {
    for _ in 0..MAX_SWEEPS {
        let cfg = Cfg::new(graph);
        let order = linear_order(graph, &cfg);
        let mut sweep = Sweep {
            outcomes: graph.table(None),
            values: Values::new(context, graph, stage),
            cfg,
            edits: Edits::default(),
            facts: Facts::default(),
            loads: Loads::default(),
            pinned: FxHashMap::default(),
        };
        for id in order {
            sweep.visit(id);
        }
        if !sweep.edits.apply(graph) || stage == Stage::Final {
            break;
        }
    }
}

struct Sweep<'a> {
    values: Values<'a>,
    /// From before the sweep. Removing edges leaves its dominators valid.
    cfg: Cfg,
    edits: Edits,
    /// For each `If`, its outcome if that is known.
    outcomes: PrimaryMap<NodeId, Option<bool>>,
    facts: Facts,
    loads: Loads,
    /// The latest of each pure node that is pinned.
    pinned: FxHashMap<Key, NodeId>,
}

impl Sweep<'_> {
    fn visit(&mut self, id: NodeId) {
        self.edits.resolve_inputs(self.values.graph, id);
        let node = &self.values.graph[id];
        let (op, control) = (node.op, node.control);
        self.values.line = node.line;
        if op.is_control() {
            return self.visit_control(id);
        }
        let better = match op {
            _ if control.is_some_and(|control| self.edits.is_killed(control)) => None,
            Op::MergeMem => only_one(node.operands.iter().copied()),
            _ if control.is_none() => Some(self.values.revisit(id)),
            Op::Phi(_) | Op::MemoryPhi(_) => self.visit_phi(id),
            Op::Load(..) => self.visit_load(id),
            Op::Store(access, _) => return self.visit_store(id, access),
            Op::Cast(kind) => self.visit_cast(id, kind),
            Op::Binary(..) | Op::CharacterIs(_) => self.visit_guarded(id),
            _ => None,
        };
        if let Some(better) = better.filter(|&better| better != id) {
            self.edits.replace(id, better);
        }
    }

    fn visit_control(&mut self, id: NodeId) {
        let graph = &*self.values.graph;
        let op = graph[id].op;
        let mut before = graph.predecessors(id);
        if let Op::Loop(_) = op {
            before = &before[..1];
        }
        if let Op::IfTrue | Op::IfFalse = op
            && self.outcomes[before[0]] == Some(op == Op::IfTrue)
        {
            return self.edits.decide(graph, id);
        }
        if op != Op::Start && before.iter().all(|&control| self.edits.is_killed(control)) {
            return self.edits.kill(id);
        }
        match op {
            Op::If(_) => {
                if let Some(outcome) = self.outcome(id) {
                    self.outcomes[id] = Some(outcome);
                    self.edits.kill(id);
                }
            }
            Op::ReachabilityFence => {
                let objects = graph[id].operands.iter().map(|&value| graph.uncast(value));
                let mut objects: Operands =
                    objects.filter(|&value| graph.constant(value).is_none()).collect();
                objects.sort_unstable();
                objects.dedup();
                if objects.is_empty() {
                    self.edits.replace(id, graph.control(id));
                }
                self.values.graph[id].operands = objects;
            }
            Op::IfTrue | Op::IfFalse if self.removes_redundancy() => {
                self.facts.learn(graph, &self.cfg, id)
            }
            _ => {}
        }
    }

    fn removes_redundancy(&self) -> bool {
        matches!(self.values.stage, Stage::Redundancy | Stage::Addresses)
    }

    fn outcome(&mut self, branch: NodeId) -> Option<bool> {
        let (context, graph) = (self.values.context, &*self.values.graph);
        let test = graph.test(branch);
        let folded = context.flags.fold_constants.then(|| decide(graph, test)).flatten();
        if folded.is_some() || !self.removes_redundancy() {
            return folded;
        }
        if test.comparison == Comparison::Reference && graph.constant(test.right).is_some() {
            if !context.flags.eliminate_null_checks {
                return None;
            }
            if is_never_null(context, graph, test.left) {
                return Some(test.condition == Condition::Ne);
            }
        } else if !context.flags.eliminate_dominated_tests {
            return None;
        }
        Some(self.facts.outcome(graph, &self.cfg, test, graph.control(branch))?.0)
    }

    fn visit_phi(&self, phi: NodeId) -> Option<NodeId> {
        let graph = &*self.values.graph;
        let merge = &graph[graph.control(phi)];
        let edges = graph[phi].operands.iter().zip(&merge.operands);
        let live = edges.filter(|&(_, &before)| !self.edits.is_killed(before));
        // A loop's back edge has not been visited.
        only_one(live.map(|(&operand, _)| operand)).filter(|_| merge.op == Op::Region)
    }

    fn visit_load(&mut self, load: NodeId) -> Option<NodeId> {
        let is_on = self.removes_redundancy() && self.values.context.flags.eliminate_loads;
        is_on.then(|| self.loads.known_value(&mut self.values, &self.cfg, load))?
    }

    /// A store cuts its value to size anyway. Earlier, a load might have reused the value.
    fn visit_store(&mut self, store: NodeId, access: Access) {
        let graph = &mut *self.values.graph;
        let value = graph[store].stored_value();
        if self.values.stage == Stage::Final
            && self.values.context.flags.fold_constants
            && matches!(graph[value].op, Op::Narrow(ty) if Access::Primitive(ty).bytes() >= access.bytes())
        {
            let uncut = graph[value].input();
            graph[store].set_stored_value(uncut);
        }
    }

    fn visit_cast(&mut self, cast: NodeId, kind: CastKind) -> Option<NodeId> {
        let context = self.values.context;
        let value = self.values.graph[cast].input();
        if self.values.stage == Stage::Final {
            return Some(value);
        }
        if kind == CastKind::NotNull
            && self.removes_redundancy()
            && context.flags.eliminate_null_checks
        {
            if is_never_null(context, self.values.graph, value) {
                return Some(value);
            }
            // Up to the test that shows it, which may be outside the loop that the cast is in.
            let test = Test {
                comparison: Comparison::Reference,
                condition: Condition::Ne,
                left: value,
                right: self.values.constant(Value::Null),
            };
            let graph = &mut *self.values.graph;
            if let Some((true, shown_at)) =
                self.facts.outcome(graph, &self.cfg, test, graph.control(cast))
                && graph.test(graph.control(shown_at)).left == value
            {
                graph[cast].control = Some(shown_at);
            }
        }
        self.share_pinned(cast)
    }

    /// A division or a predicate floats once its operand is known to be harmless.
    fn visit_guarded(&mut self, id: NodeId) -> Option<NodeId> {
        let graph = &mut *self.values.graph;
        let is_harmless = match graph[id].op {
            Op::Binary(..) => graph.integer(graph[id].right()).is_some_and(|divisor| divisor != 0),
            _ => {
                let range = range(graph, graph[id].input());
                range.low >= 0 && range.high <= 0xFF
            }
        };
        if !is_harmless {
            return self.share_pinned(id);
        }
        graph[id].control = None;
        Some(self.values.revisit(id))
    }

    fn share_pinned(&mut self, id: NodeId) -> Option<NodeId> {
        let graph = &*self.values.graph;
        if !self.values.context.flags.value_numbering {
            return None;
        }
        let latest = self.pinned.entry(key(graph[id].op, &graph[id].operands)).or_insert(id);
        if !self.cfg.control_dominates(graph.control(*latest), graph.control(id)) {
            *latest = id;
        }
        Some(*latest)
    }
}
