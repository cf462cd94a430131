//! Expressions, for their values.

use super::Builder;
use cranelift_entity::EntityRef;
use guest_ir::graph::{NodeId, Number, Op, Operands};
use guest_program::{
    Condition, Exception, Expression, ExpressionKind, Place, Primitive, Value, ValueKind,
};

impl Builder<'_> {
    pub(super) fn value(&mut self, expression: &Expression) -> NodeId {
        self.evaluate(expression).expect("the expression is not void")
    }

    pub(super) fn evaluate(&mut self, expression: &Expression) -> Option<NodeId> {
        if self.needs_branch(expression) {
            let when_false = self.condition(expression);
            let int = |value| move |builder: &mut Self| builder.constant(Value::Int(value));
            return Some(self.choose(when_false, int(1), int(0)));
        }
        match &expression.kind {
            ExpressionKind::Conditional(operands) => {
                let [test, then, otherwise] = &**operands;
                let when_false = self.condition(test);
                Some(self.choose(when_false, |b| b.value(then), |b| b.value(otherwise)))
            }
            ExpressionKind::Block(statements, value, temporaries) => {
                self.statements(statements);
                let value = self.evaluate(value);
                self.forget(temporaries);
                value
            }
            kind => {
                let operands = kind.operands().map(|operand| self.value(operand)).collect();
                self.line = expression.position.line;
                let before = self.here().control;
                let value = self.apply(expression, operands);
                let last = self.here().control;
                if last != before && self.graph[last].op.is_safepoint() {
                    self.keep_locals_alive();
                }
                value
            }
        }
    }

    /// Builds an expression whose operands have all been evaluated.
    fn apply(&mut self, expression: &Expression, mut operands: Operands) -> Option<NodeId> {
        use ExpressionKind::*;
        let has_receiver = match expression.kind {
            Call(method, _) => !self.context.program.methods[method].is_static,
            Library(function, _) => function.has_receiver(),
            _ => false,
        };
        if let Some(receiver) = operands.first_mut().filter(|_| has_receiver) {
            *receiver = self.not_null(*receiver);
        }
        Some(match (&expression.kind, &operands[..]) {
            (&Constant(value), []) => self.constant(value),
            (Read(Place::Local(local)), []) => {
                (self.here().locals.get(local.index())).expect("the local is definitely assigned")
            }
            (Assign(Place::Local(local), _), &[value]) => {
                self.here().locals.set(local.index(), Some(value));
                value
            }
            (Read(place), _) => self.read(place, &operands),
            (Assign(place, _), _) => self.write(place, &operands),
            (Length(_), &[array]) => {
                let array = self.not_null(array);
                self.length(array)
            }
            (Negate(_), &[value]) => self.pure(Op::Neg(self.number(value)), &operands),
            (&Arithmetic(op, _), &[left, right]) => {
                let number = self.number(left);
                if !(op.is_division() && number.is_integer()) {
                    return Some(self.pure(Op::Binary(op, number), &operands));
                }
                let test = self.compare_with_zero(Condition::Ne, right);
                self.check(test, Exception::Arithmetic);
                self.pinned(Op::Binary(op, number), &operands)
            }
            (&Convert(to, _), &[value]) => self.convert(value, to),
            (&Call(method, _), _) => {
                operands.insert(0, self.here().memory);
                self.step(Op::CallStaticJava(method), &operands);
                self.here().memory = self.pinned(Op::MemoryProj, &[]);
                self.result(expression.value?)
            }
            (&Library(function, _), _) => {
                return self.library(function, &operands, expression.value);
            }
            (&New(shape), []) => {
                self.step(Op::Allocate(shape), &[]);
                self.result(ValueKind::Reference)
            }
            (&NewArray(shape, _), &[length]) => {
                let test = self.compare_with_zero(Condition::Ge, length);
                self.check(test, Exception::NegativeArraySize);
                self.step(Op::AllocateArray(shape), &operands);
                self.result(ValueKind::Reference)
            }
            (&Cast(shape, _), &[object]) => self.checked_cast(object, shape),
            _ => unreachable!("the other kinds decide which operands to evaluate"),
        })
    }

    /// The value of the call or allocation that was just appended.
    pub(super) fn result(&mut self, kind: ValueKind) -> NodeId {
        self.pinned(Op::ResultProj(kind.into()), &[])
    }

    fn number(&self, value: NodeId) -> Number {
        (self.graph[value].op.kind().number()).expect("the operand is a number")
    }

    fn convert(&mut self, mut value: NodeId, primitive: Primitive) -> NodeId {
        let from = self.number(value);
        if let Some(to) = Number::of(primitive.kind()).filter(|&to| to != from) {
            value = self.pure(Op::Conv(from, to), &[value]);
        }
        if primitive < Primitive::Int {
            value = self.pure(Op::Narrow(primitive), &[value]);
        }
        value
    }
}
