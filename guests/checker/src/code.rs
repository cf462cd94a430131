//! Makers of checked code. Those for operators evaluate what Java calls constant expressions.

use super::types::Ty;
use guest_program::{
    Arithmetic, Condition, Expression, ExpressionKind, Label, LocalId, Place, Position, Primitive,
    Statement, Value, ValueKind, arithmetic,
};

/// An expression with its source type.
#[derive(Clone)]
pub struct Typed {
    pub code: Expression,
    pub ty: Ty,
}

impl Typed {
    pub fn new(kind: ExpressionKind, ty: impl Into<Ty>, position: Position) -> Self {
        let ty = ty.into();
        let value = ty.kind();
        let code = Expression { kind, value, position };
        Self { code, ty }
    }

    pub fn literal(value: Value, ty: impl Into<Ty>, position: Position) -> Self {
        Self::new(ExpressionKind::Constant(value), ty, position)
    }

    pub fn int(value: i32, position: Position) -> Self {
        Self::literal(Value::Int(value), Ty::INT, position)
    }

    pub fn read(place: Place, ty: impl Into<Ty>, position: Position) -> Self {
        Self::new(ExpressionKind::Read(place), ty, position)
    }

    pub fn position(&self) -> Position {
        self.code.position
    }

    /// The value of a constant expression. `null` is none.
    pub fn constant(&self) -> Option<Value> {
        match self.code.kind {
            ExpressionKind::Constant(value) if value.kind() != ValueKind::Reference => Some(value),
            _ => None,
        }
    }

    pub fn statement(self) -> Statement {
        Statement::Evaluate(self.code)
    }

    pub fn assigned_to(self, place: Place, position: Position) -> Self {
        Self::new(ExpressionKind::Assign(place, Box::new(self.code)), self.ty, position)
    }

    /// Runs the statements first. The locals are temporaries that they and this expression use.
    pub fn after(self, statements: Vec<Statement>, temporaries: Vec<LocalId>) -> Self {
        if statements.is_empty() {
            return self;
        }
        let position = self.position();
        let kind = ExpressionKind::Block(statements, Box::new(self.code), temporaries);
        Self::new(kind, self.ty, position)
    }

    /// Applies a unary operator, or `fold` if this is a constant.
    pub fn unary(
        self,
        ty: impl Into<Ty>,
        make: impl FnOnce(Box<Expression>) -> ExpressionKind,
        fold: impl FnOnce(Value) -> Value,
    ) -> Self {
        let position = self.position();
        match self.constant() {
            Some(value) => Self::literal(fold(value), ty, position),
            None => Self::new(make(Box::new(self.code)), ty, position),
        }
    }

    /// Converts one primitive to another.
    pub fn converted(self, to: Primitive) -> Self {
        let is_same_value = self.code.value == Some(to.kind()) && self.ty.widens_to(&to.into());
        if is_same_value {
            return Self { ty: to.into(), ..self };
        }
        let make = |operand| ExpressionKind::Convert(to, operand);
        self.unary(to, make, |value| arithmetic::convert(value, to))
    }

    /// Both operands already have the types that the operator wants.
    pub fn arithmetic(self, op: Arithmetic, right: Self, position: Position) -> Self {
        let constants = self.constant().zip(right.constant());
        let kind = match constants.and_then(|(a, b)| arithmetic::binary(op, a, b).ok()) {
            Some(value) => ExpressionKind::Constant(value),
            None => ExpressionKind::Arithmetic(op, Box::new([self.code, right.code])),
        };
        Self::new(kind, self.ty, position)
    }

    pub fn compare(self, condition: Condition, right: Self, position: Position) -> Self {
        let kind = match self.constant().zip(right.constant()) {
            Some((a, b)) => {
                ExpressionKind::Constant(Value::Int(arithmetic::compare(condition, a, b).into()))
            }
            None => ExpressionKind::Compare(condition, Box::new([self.code, right.code])),
        };
        Self::new(kind, Ty::BOOLEAN, position)
    }

    /// `self ? then : otherwise`, whose sides have one type.
    pub fn choose(self, [then, otherwise]: [Self; 2], position: Position) -> Self {
        match then.constant().and(otherwise.constant()).and(self.constant()) {
            Some(Value::Int(0)) => otherwise,
            Some(_) => then,
            None => {
                let operands = Box::new([self.code, then.code, otherwise.code]);
                Self::new(ExpressionKind::Conditional(operands), then.ty, position)
            }
        }
    }

    /// Breaks out of `label` unless this condition holds.
    pub fn or_break(self, label: Label) -> Statement {
        Statement::If(self.code, Vec::new(), vec![Statement::Break(label)])
    }
}
