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
                let when_false = self.condition(&operands[0]);
                Some(self.choose(when_false, |b| b.value(&operands[1]), |b| b.value(&operands[2])))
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
        Some(match expression.kind {
            ExpressionKind::Constant(value) => self.constant(value),
            ExpressionKind::Read(Place::Local(local)) => {
                (self.here().locals.get(local.index())).expect("the local is definitely assigned")
            }
            ExpressionKind::Assign(Place::Local(local), _) => {
                self.here().locals.set(local.index(), Some(operands[0]));
                operands[0]
            }
            ExpressionKind::Read(ref place) => self.read(place, &operands),
            ExpressionKind::Assign(ref place, _) => self.write(place, &operands),
            ExpressionKind::Length(_) => {
                let array = self.not_null(operands[0]);
                self.length(array)
            }
            ExpressionKind::Negate(_) => self.pure(Op::Neg(self.number(operands[0])), &operands),
            ExpressionKind::Arithmetic(op, _) => {
                let number = self.number(operands[0]);
                if !(op.is_division() && number.is_integer()) {
                    return Some(self.pure(Op::Binary(op, number), &operands));
                }
                let test = self.compare_with_zero(Condition::Ne, operands[1]);
                self.check(test, Exception::Arithmetic);
                self.pinned(Op::Binary(op, number), &operands)
            }
            ExpressionKind::Convert(to, _) => self.convert(operands[0], to),
            ExpressionKind::Call(method, _) => {
                if !self.context.program.methods[method].is_static {
                    operands[0] = self.not_null(operands[0]);
                }
                operands.insert(0, self.here().memory);
                self.step(Op::CallStaticJava(method), &operands);
                self.here().memory = self.pinned(Op::MemoryProj, &[]);
                self.result(expression.value?)
            }
            ExpressionKind::Library(function, _) => {
                if function.has_receiver() {
                    operands[0] = self.not_null(operands[0]);
                }
                return self.library(function, &operands, expression.value);
            }
            ExpressionKind::New(shape) => {
                self.step(Op::Allocate(shape), &[]);
                self.result(ValueKind::Reference)
            }
            ExpressionKind::NewArray(shape, _) => {
                let test = self.compare_with_zero(Condition::Ge, operands[0]);
                self.check(test, Exception::NegativeArraySize);
                self.step(Op::AllocateArray(shape), &operands);
                self.result(ValueKind::Reference)
            }
            ExpressionKind::Cast(shape, _) => self.checked_cast(operands[0], shape),
            ExpressionKind::Compare(..)
            | ExpressionKind::Not(_)
            | ExpressionKind::And(_)
            | ExpressionKind::Or(_)
            | ExpressionKind::InstanceOf(..)
            | ExpressionKind::Conditional(_)
            | ExpressionKind::Block(..) => unreachable!("these decide which operands to evaluate"),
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
