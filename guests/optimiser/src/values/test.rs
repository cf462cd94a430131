//! Tests whose outcome is plain, and identities of `Bool` and `CMove`.

use super::range::Range;
use super::{Values, range, split_constant};
use guest_ir::graph::{Comparison, Graph, NodeId, Number, Op, Test, holds};
use guest_program::{Arithmetic, Condition, Primitive};

/// The outcome of a test, if its operands alone settle it.
pub fn decide(graph: &Graph, test: Test) -> Option<bool> {
    let Test { comparison, condition, .. } = test;
    let (left, right) = (graph.uncast(test.left), graph.uncast(test.right));
    if let (Some(a), Some(b)) = (graph.constant(left), graph.constant(right)) {
        return Some(holds(comparison, condition, a.bits(), b.bits()));
    }
    if comparison.is_floating() {
        return None;
    }
    if left == right {
        return Some(condition.holds(0, 0));
    }
    comparison.operand().number()?;
    let (a, b) = (range(graph, left), range(graph, right));
    if comparison == Comparison::Unsigned && (a.low < 0 || b.low < 0) {
        return None;
    }
    let always = |condition| match condition {
        Condition::Eq => a == b && a.low == a.high,
        Condition::Ne => a.high < b.low || b.high < a.low,
        Condition::Lt | Condition::Le => condition.holds(a.high, b.low),
        Condition::Gt | Condition::Ge => condition.holds(a.low, b.high),
    };
    (always(condition) || always(condition.negated())).then(|| always(condition))
}

impl Values<'_> {
    pub(super) fn fold_test(&mut self, condition: Condition, cmp: NodeId) -> Option<NodeId> {
        let Test { comparison, left, right, .. } = self.graph.test_of(condition, cmp);
        match (self.graph[left].op, self.graph[right].op) {
            (Op::Con(_), Op::Con(_)) => None,
            (Op::Con(_), _) if comparison != Comparison::Unsigned => {
                Some(self.test(comparison, condition.swapped(), right, left))
            }
            // A boolean that was made from a test, and is now tested again.
            (Op::CMove(_), Op::Con(constant)) => {
                let choice = &self.graph[left];
                let outcome = |side| {
                    let value = self.graph.constant(side)?;
                    Some(holds(comparison, condition, value.bits(), constant.bits()))
                };
                let inner = self.graph.test(left);
                match (outcome(choice.if_false())?, outcome(choice.if_true())?) {
                    (false, true) => Some(choice.condition()),
                    (true, false) if !inner.comparison.is_floating() => Some(self.test(
                        inner.comparison,
                        inner.condition.negated(),
                        inner.left,
                        inner.right,
                    )),
                    _ => None,
                }
            }
            (
                Op::Conv(Number::Int, Number::Long),
                Op::Conv(Number::Int, Number::Long) | Op::Con(_),
            ) if range(self.graph, right).is_within(Range::of(Primitive::Int)) => {
                let (left, right) = (self.truncate(left), self.truncate(right));
                Some(self.test(Comparison::Number(Number::Int), condition, left, right))
            }
            _ => None,
        }
    }

    pub(super) fn fold_choice(
        &mut self,
        number: Number,
        bool: NodeId,
        if_false: NodeId,
        if_true: NodeId,
    ) -> Option<NodeId> {
        let test = self.graph.test_at(bool);
        if let Some(outcome) = decide(self.graph, test).or((if_false == if_true).then_some(true)) {
            return Some(if outcome { if_true } else { if_false });
        }
        // `flag != 0 ? x + 1 : x` is `x + flag`.
        let is_flag = test.condition == Condition::Ne
            && test.comparison == Comparison::Number(Number::Int)
            && self.graph.integer(test.right) == Some(0)
            && range(self.graph, test.left).is_within(Range::of(Primitive::Boolean));
        let adds_one = split_constant(self.graph, if_true) == (if_false, 1)
            || (self.graph.integer(if_false), self.graph.integer(if_true)) == (Some(0), Some(1));
        (is_flag && adds_one).then(|| {
            let flag = if number == Number::Long { self.widen(test.left) } else { test.left };
            self.binary(Arithmetic::Add, number, if_false, flag)
        })
    }

    /// Compares references without decoding them.
    pub(super) fn compare_compressed(&mut self, left: NodeId, right: NodeId) -> Option<NodeId> {
        let right = match (self.graph[left].op, self.graph[right].op) {
            (Op::DecodeN, Op::DecodeN) => self.graph[right].input(),
            (Op::DecodeN, Op::Con(_)) => self.make(Op::ConN, &[]),
            _ => return None,
        };
        let left = self.graph[left].input();
        Some(self.make(Op::Cmp(Comparison::Narrow), &[left, right]))
    }
}
