//! Branches. Each function goes on in the state where its condition holds, and returns the other.

use super::{Builder, State};
use guest_ir::graph::{Access, CastKind, Comparison, IfKind, NodeId, Number, Op, Slice};
use guest_program::{
    Condition, Exception, Expression, ExpressionKind, Library, Primitive, RuntimeCall, ShapeId,
    Type, Value, ValueKind,
};
use guest_references::layout::CLASS_OFFSET;

impl Builder<'_> {
    pub(super) fn condition(&mut self, condition: &Expression) -> Option<State> {
        self.state.as_ref()?;
        self.line = condition.position.line;
        match &condition.kind {
            ExpressionKind::Constant(Value::Int(0)) => self.state.take(),
            ExpressionKind::Constant(_) => None,
            ExpressionKind::Not(operand) => {
                let when_true = self.condition(operand);
                std::mem::replace(&mut self.state, when_true)
            }
            ExpressionKind::And(pair) => {
                let when_false = [self.condition(&pair[0]), self.condition(&pair[1])];
                self.merge(when_false)
            }
            ExpressionKind::Or(pair) => {
                let first_is_false = self.condition(&pair[0]);
                let first_is_true = std::mem::replace(&mut self.state, first_is_false);
                let when_false = self.condition(&pair[1]);
                self.join(first_is_true);
                when_false
            }
            ExpressionKind::Conditional(operands) => {
                let [test, then, other] = &**operands;
                let otherwise = self.condition(test);
                let then_is_false = self.condition(then);
                let then_is_true = std::mem::replace(&mut self.state, otherwise);
                let else_is_false = self.condition(other);
                self.join(then_is_true);
                self.merge([then_is_false, else_is_false])
            }
            ExpressionKind::Compare(condition, pair) => {
                let operands = [self.value(&pair[0]), self.value(&pair[1])];
                self.branch(IfKind::Plain, *condition, operands)
            }
            ExpressionKind::InstanceOf(shape, operand) => {
                let value = self.value(operand);
                let when_null = self.branch_on_zero(IfKind::Plain, Condition::Ne, value);
                let test = self.class_test(value, *shape);
                let when_other = test.and_then(|test| self.branch_on(IfKind::Plain, test));
                self.merge([when_null, when_other])
            }
            ExpressionKind::Library(Library::RefersTo(_), arguments)
                if self.context.flags.refers_to_intrinsic =>
            {
                let (reference, candidate) = (self.value(&arguments[0]), self.value(&arguments[1]));
                let reference = self.not_null(reference);
                let referent = self.load_referent(reference);
                self.branch(IfKind::Plain, Condition::Eq, [referent, candidate])
            }
            _ => {
                let value = self.value(condition);
                self.branch_on_zero(IfKind::Plain, Condition::Ne, value)
            }
        }
    }

    /// Whether [`Builder::condition`] is the way to get this expression's value.
    pub(super) fn needs_branch(&self, expression: &Expression) -> bool {
        use ExpressionKind::*;
        match expression.kind {
            Not(_) | And(_) | Or(_) | Compare(..) | InstanceOf(..) => true,
            Library(guest_program::Library::RefersTo(_), _) => {
                self.context.flags.refers_to_intrinsic
            }
            _ => false,
        }
    }

    /// The value of `then` in the present state, or of `otherwise` in the state `when_false`.
    pub(super) fn choose(
        &mut self,
        when_false: Option<State>,
        then: impl FnOnce(&mut Self) -> NodeId,
        otherwise: impl FnOnce(&mut Self) -> NodeId,
    ) -> NodeId {
        if self.state.is_some() {
            self.here().value = Some(then(self));
        }
        let after_then = std::mem::replace(&mut self.state, when_false);
        if self.state.is_some() {
            self.here().value = Some(otherwise(self));
        }
        self.join(after_then);
        self.here().value.take().expect("each side has a value")
    }

    /// A `Bool` over a `Cmp` that suits the operands.
    pub(super) fn compare(
        &mut self,
        condition: Condition,
        operands @ [left, _]: [NodeId; 2],
    ) -> NodeId {
        let number = self.graph[left].op.kind().number();
        self.test(number.map_or(Comparison::Reference, Comparison::Number), condition, operands)
    }

    pub(super) fn test(
        &mut self,
        comparison: Comparison,
        condition: Condition,
        operands: [NodeId; 2],
    ) -> NodeId {
        let cmp = self.pure(Op::Cmp(comparison), &operands);
        self.pure(Op::Bool(condition), &[cmp])
    }

    fn branch(
        &mut self,
        kind: IfKind,
        condition: Condition,
        operands: [NodeId; 2],
    ) -> Option<State> {
        let test = self.compare(condition, operands);
        self.branch_on(kind, test)
    }

    fn branch_on_zero(
        &mut self,
        kind: IfKind,
        condition: Condition,
        value: NodeId,
    ) -> Option<State> {
        let test = self.compare_with_zero(condition, value);
        self.branch_on(kind, test)
    }

    /// Compares with 0 or null.
    pub(super) fn compare_with_zero(&mut self, condition: Condition, value: NodeId) -> NodeId {
        let number = self.graph[value].op.kind().number();
        let zero = self.constant(Value::zero(number.map_or(ValueKind::Reference, Number::into)));
        self.compare(condition, [value, zero])
    }

    pub(super) fn branch_on(&mut self, kind: IfKind, test: NodeId) -> Option<State> {
        self.step(Op::If(kind), &[test]);
        let control = self.pinned(Op::IfFalse, &[]);
        self.step(Op::IfTrue, &[]);
        self.state.clone().map(|state| State { control, ..state })
    }

    /// Throws unless the test holds.
    pub(super) fn check(&mut self, test: NodeId, exception: Exception) {
        self.step(Op::If(IfKind::Check(exception)), &[test]);
        let failed = self.pinned(Op::IfFalse, &[]);
        self.graph.add(Op::Halt(exception), Some(failed), &[], self.line);
        self.step(Op::IfTrue, &[]);
    }

    pub(super) fn not_null(&mut self, value: NodeId) -> NodeId {
        let test = self.compare_with_zero(Condition::Ne, value);
        self.check(test, Exception::NullPointer);
        self.pinned(Op::Cast(CastKind::NotNull), &[value])
    }

    pub(super) fn checked_cast(&mut self, value: NodeId, shape: ShapeId) -> NodeId {
        let when_null = self.branch_on_zero(IfKind::Plain, Condition::Ne, value);
        if let Some(test) = self.class_test(value, shape) {
            self.check(test, Exception::ClassCast);
        }
        self.join(when_null);
        self.pinned(Op::Cast(CastKind::Class(shape)), &[value])
    }

    /// The test that a value, just found not to be null, is of a type. `None` if every object is.
    fn class_test(&mut self, value: NodeId, shape: ShapeId) -> Option<NodeId> {
        let object = self.pinned(Op::Cast(CastKind::NotNull), &[value]);
        match self.context.program.shapes[shape] {
            Type::OBJECT => None,
            ty if ty.is_exact() => {
                let address = self.offset(object, object, CLASS_OFFSET);
                let class = self.load(Access::Primitive(Primitive::Int), Slice::Class, address);
                let wanted =
                    self.constant(Value::Int(self.context.layout.class_of[shape].raw() as i32));
                Some(self.compare(Condition::Eq, [class, wanted]))
            }
            _ => Some(self.ask_runtime(RuntimeCall::IsInstance(shape), &[object])),
        }
    }

    /// The test that a runtime call answers yes.
    pub(super) fn ask_runtime(&mut self, call: RuntimeCall, arguments: &[NodeId]) -> NodeId {
        self.step(Op::CallRuntime(call), arguments);
        let answer = self.result(ValueKind::Int);
        self.compare_with_zero(Condition::Ne, answer)
    }
}
