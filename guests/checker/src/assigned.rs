//! Definite assignment: no local is read on a path that has not written it.

use fixedbitset::FixedBitSet;
use guest_program::{
    Entity, Expression, ExpressionKind, Label, LocalId, Method, Place, Position, Statement, Value,
};

pub fn first_unassigned_read(method: &Method) -> Option<Position> {
    let mut unassigned = FixedBitSet::with_capacity(method.locals.len());
    unassigned.insert_range(method.argument_count..);
    let mut flow = Flow { unassigned, breaks: Vec::new(), first: None };
    flow.statements(&method.body);
    flow.first
}

struct Flow {
    /// The locals that some path here has not written. Empty where no path leads.
    unassigned: FixedBitSet,
    breaks: Vec<(Label, FixedBitSet)>,
    first: Option<Position>,
}

impl Flow {
    fn statements(&mut self, list: &[Statement]) {
        for statement in list {
            match statement {
                Statement::Evaluate(expression) => self.expression(expression),
                Statement::If(condition, then, otherwise) => {
                    let when_false = self.condition(condition);
                    self.statements(then);
                    let after_then = std::mem::replace(&mut self.unassigned, when_false);
                    self.statements(otherwise);
                    self.unassigned.union_with(&after_then);
                }
                Statement::Loop(body) => {
                    self.statements(body);
                    self.take();
                }
                Statement::Labelled(label, body) => {
                    self.breaks.push((*label, FixedBitSet::new()));
                    self.statements(body);
                    let (_, at_breaks) = self.breaks.pop().expect("it was pushed above");
                    self.unassigned.union_with(&at_breaks);
                }
                Statement::Break(label) => {
                    let here = self.take();
                    let target = self.breaks.iter_mut().rfind(|entry| entry.0 == *label);
                    target.expect("the label encloses it").1.union_with(&here);
                }
                Statement::Return(value) => {
                    value.iter().for_each(|value| self.expression(value));
                    self.take();
                }
                Statement::Forget(locals) => self.forget(locals),
            }
        }
    }

    fn take(&mut self) -> FixedBitSet {
        std::mem::take(&mut self.unassigned)
    }

    fn forget(&mut self, locals: &[LocalId]) {
        // Code that no path reaches has a set without room, and keeps it.
        for local in locals {
            if local.index() < self.unassigned.len() {
                self.unassigned.insert(local.index());
            }
        }
    }

    /// Goes on with the state in which the condition is true, and returns the other.
    fn condition(&mut self, condition: &Expression) -> FixedBitSet {
        match &condition.kind {
            ExpressionKind::Constant(Value::Int(0)) => self.take(),
            ExpressionKind::Constant(_) => FixedBitSet::new(),
            ExpressionKind::Not(operand) => {
                let when_true = self.condition(operand);
                std::mem::replace(&mut self.unassigned, when_true)
            }
            ExpressionKind::And(operands) => {
                let mut when_false = self.condition(&operands[0]);
                when_false.union_with(&self.condition(&operands[1]));
                when_false
            }
            ExpressionKind::Or(operands) => {
                let first_is_false = self.condition(&operands[0]);
                self.either(first_is_false, |_| FixedBitSet::new(), &operands[1])
            }
            ExpressionKind::Conditional(operands) => {
                let when_false = self.condition(&operands[0]);
                self.either(when_false, |flow| flow.condition(&operands[1]), &operands[2])
            }
            _ => {
                self.expression(condition);
                self.unassigned.clone()
            }
        }
    }

    /// Joins `first`, from the present state, with the condition `second` from `other`.
    fn either(
        &mut self,
        other: FixedBitSet,
        first: impl FnOnce(&mut Self) -> FixedBitSet,
        second: &Expression,
    ) -> FixedBitSet {
        let mut when_false = first(self);
        let when_true = std::mem::replace(&mut self.unassigned, other);
        when_false.union_with(&self.condition(second));
        self.unassigned.union_with(&when_true);
        when_false
    }

    fn expression(&mut self, expression: &Expression) {
        match &expression.kind {
            ExpressionKind::Read(Place::Local(local)) => {
                if self.unassigned.contains(local.index()) {
                    self.first.get_or_insert(expression.position);
                }
            }
            ExpressionKind::Assign(Place::Local(local), value) => {
                self.expression(value);
                if local.index() < self.unassigned.len() {
                    self.unassigned.remove(local.index());
                }
            }
            ExpressionKind::And(_) | ExpressionKind::Or(_) | ExpressionKind::Conditional(_) => {
                let when_false = self.condition(expression);
                self.unassigned.union_with(&when_false);
            }
            ExpressionKind::Block(statements, value, temporaries) => {
                self.statements(statements);
                self.expression(value);
                self.forget(temporaries);
            }
            kind => kind.operands().for_each(|operand| self.expression(operand)),
        }
    }
}
