//! What the branches above a point have established about pairs of values.

use crate::Context;
use guest_ir::graph::{CastKind, Cfg, Comparison, Graph, NodeId, Op, Test};
use guest_program::{Condition, Library, RuntimeCall};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A set of the four ways in which two values can relate.
type Relations = u8;
const LESS: Relations = 1;
const EQUAL: Relations = 2;
const GREATER: Relations = 4;
const UNORDERED: Relations = 8;

type Pair = (Comparison, NodeId, NodeId);

/// Must be told and asked in a preorder of the dominator tree.
#[derive(Default)]
pub struct Facts {
    /// For each pair, the projections above that narrowed its relations, outermost first.
    known: FxHashMap<Pair, SmallVec<[(NodeId, Relations); 2]>>,
}

impl Facts {
    /// Notes the outcome that leads to a projection of an `If`.
    pub fn learn(&mut self, graph: &Graph, cfg: &Cfg, projection: NodeId) {
        let (pair, if_true) = relations(graph, graph.test(graph.control(projection)));
        let now = if graph[projection].op == Op::IfTrue { if_true } else { !if_true };
        let all = LESS | EQUAL | GREATER | if pair.0.is_floating() { UNORDERED } else { 0 };
        let before = self.above(cfg, pair, projection).last().map_or(all, |fact| fact.1);
        if before & now != before {
            self.known.entry(pair).or_default().push((projection, before & now));
        }
    }

    /// The outcome of a test at `control`, and the highest projection that settles it.
    pub fn outcome(
        &mut self,
        graph: &Graph,
        cfg: &Cfg,
        test: Test,
        control: NodeId,
    ) -> Option<(bool, NodeId)> {
        let (pair, if_true) = relations(graph, test);
        let mut facts = self.above(cfg, pair, control).iter();
        let &(projection, possible) =
            facts.find(|fact| fact.1 & if_true == 0 || fact.1 & !if_true == 0)?;
        Some((possible & if_true != 0, projection))
    }

    fn above(&mut self, cfg: &Cfg, pair: Pair, control: NodeId) -> &[(NodeId, Relations)] {
        let Some(facts) = self.known.get_mut(&pair) else {
            return &[];
        };
        while facts.last().is_some_and(|fact| !cfg.control_dominates(fact.0, control)) {
            facts.pop();
        }
        facts
    }
}

/// The test's operands in a fixed order, and the relations in which it holds.
fn relations(graph: &Graph, test: Test) -> (Pair, Relations) {
    let (left, right) = (graph.uncast(test.left), graph.uncast(test.right));
    let holds = match if left <= right { test.condition } else { test.condition.swapped() } {
        Condition::Eq => EQUAL,
        Condition::Ne => LESS | GREATER | UNORDERED,
        Condition::Lt => LESS,
        Condition::Le => LESS | EQUAL,
        Condition::Gt => GREATER,
        Condition::Ge => GREATER | EQUAL,
    };
    ((test.comparison, left.min(right), left.max(right)), holds)
}

/// The node that made `value`, if that is a new object.
pub fn allocation(graph: &Graph, value: NodeId) -> Option<NodeId> {
    let value = &graph[graph.uncast(value)];
    let maker = value.control.filter(|_| matches!(value.op, Op::ResultProj(_)))?;
    matches!(
        graph[maker].op,
        Op::Allocate(_)
            | Op::AllocateArray(_)
            | Op::CallRuntime(RuntimeCall::Library(Library::NewReference(_) | Library::NewQueue))
    )
    .then_some(maker)
}

pub fn is_never_null(context: Context, graph: &Graph, mut value: NodeId) -> bool {
    while let Op::Cast(CastKind::Class(_)) = graph[value].op {
        value = graph[value].input();
    }
    match graph[value].op {
        Op::Cast(CastKind::NotNull) => true,
        Op::Parm(0, _) => !context.program.methods[graph.method].is_static,
        _ => allocation(graph, value).is_some(),
    }
}

/// Whether a cast rests on just this test, so that it is valid wherever the test has passed.
pub fn justifies(graph: &Graph, test: Test, cast: NodeId) -> bool {
    let cast = &graph[cast];
    match (cast.op, test.comparison, test.condition) {
        (Op::Cast(CastKind::NotNull), Comparison::Reference, Condition::Ne) => {
            test.left == cast.input() && graph.constant(test.right).is_some()
        }
        (Op::Cast(CastKind::Index), Comparison::Unsigned, Condition::Lt) => {
            test.left == cast.input() && test.right == cast.checked_length()
        }
        _ => false,
    }
}
