//! Unary, binary and conditional operators, with Java's numeric promotions.

use super::body::Body;
use super::code::Typed;
use super::expression::fits;
use super::poly::Poly;
use super::types::Ty;
use guest_parser::syntax::{BinaryOp, Expr, UnaryOp};
use guest_parser::{Result, error, unsupported};
use guest_program::{
    Arithmetic, Class, Condition, ExpressionKind, Position, Primitive, Type, Value, arithmetic,
};

impl<'s> Body<'_, 's> {
    pub fn unary(
        &mut self,
        op: UnaryOp,
        operand: &'s Expr<'s>,
        position: Position,
    ) -> Result<Typed> {
        let operand = self.expression(operand)?;
        let promoted = operand.ty.numeric().map(|ty| ty.max(Primitive::Int));
        Ok(match (op, promoted) {
            (UnaryOp::Plus, Some(ty)) => operand.converted(ty),
            (UnaryOp::Minus, Some(ty)) => {
                operand.unary(ty, ExpressionKind::Negate, arithmetic::negate)
            }
            (UnaryOp::Complement, Some(ty)) if ty.is_integral() => {
                let ones = Typed::int(-1, position).converted(ty);
                operand.converted(ty).arithmetic(Arithmetic::Xor, ones, position)
            }
            (UnaryOp::Not, _) if operand.ty == Ty::BOOLEAN => {
                let not = |value| Value::Int((value == Value::Int(0)).into());
                operand.unary(Ty::BOOLEAN, ExpressionKind::Not, not)
            }
            _ => {
                let ty = self.checker.describe(&operand.ty);
                return error(position, format!("this operator does not apply to {ty}"));
            }
        })
    }

    pub fn binary_of(
        &mut self,
        op: BinaryOp,
        left: &'s Expr<'s>,
        right: &'s Expr<'s>,
        position: Position,
    ) -> Result<Typed> {
        let operands = [self.operand(left)?, self.operand(right)?];
        // No operator needs a reference to be of its type, so none is cast.
        let [left, right] =
            operands.map(|value| Typed { ty: value.ty.clone(), ..self.uncast(value) });
        self.binary(op, left, right, position)
    }

    pub fn binary(
        &mut self,
        op: BinaryOp,
        left: Typed,
        right: Typed,
        position: Position,
    ) -> Result<Typed> {
        let numbers = left.ty.numeric().zip(right.ty.numeric());
        let promoted = numbers.map(|(a, b)| a.max(b).max(Primitive::Int));
        let are_integers = promoted.is_some_and(Primitive::is_integral);
        let are_booleans = left.ty == Ty::BOOLEAN && right.ty == Ty::BOOLEAN;
        let is_bitwise = |op| matches!(op, Arithmetic::And | Arithmetic::Or | Arithmetic::Xor);
        Ok(match (op, numbers.zip(promoted)) {
            (BinaryOp::Arithmetic(op), Some(((ty, _), _))) if op.is_shift() && are_integers => {
                let count = right.converted(Primitive::Int);
                (left.converted(ty.max(Primitive::Int))).arithmetic(op, count, position)
            }
            (BinaryOp::Arithmetic(op), Some((_, ty)))
                if are_integers || !(op.is_shift() || is_bitwise(op)) =>
            {
                left.converted(ty).arithmetic(op, right.converted(ty), position)
            }
            (BinaryOp::Arithmetic(op), _) if are_booleans && is_bitwise(op) => {
                left.arithmetic(op, right, position)
            }
            (BinaryOp::Compare(condition), Some((_, ty))) => {
                left.converted(ty).compare(condition, right.converted(ty), position)
            }
            (BinaryOp::Compare(condition @ (Condition::Eq | Condition::Ne)), _)
                if are_booleans || left.ty.overlaps(&right.ty) =>
            {
                left.compare(condition, right, position)
            }
            (BinaryOp::And | BinaryOp::Or, _) if are_booleans => {
                let (bitwise, make): (_, fn(_) -> _) = match op {
                    BinaryOp::And => (Arithmetic::And, ExpressionKind::And),
                    _ => (Arithmetic::Or, ExpressionKind::Or),
                };
                match left.constant().and(right.constant()) {
                    Some(_) => left.arithmetic(bitwise, right, position),
                    None => {
                        Typed::new(make(Box::new([left.code, right.code])), Ty::BOOLEAN, position)
                    }
                }
            }
            _ if [&left, &right]
                .iter()
                .any(|side| side.ty.erased() == Type::Class(Class::String, 0)) =>
            {
                return unsupported(position, "an operator on a string");
            }
            _ => {
                let [left, right] = [left.ty, right.ty].map(|ty| self.checker.describe(&ty));
                let symbol = op.symbol();
                return error(position, format!("`{symbol}` does not apply to {left} and {right}"));
            }
        })
    }

    pub fn conditional(
        &mut self,
        test: &'s Expr<'s>,
        then: &'s Expr<'s>,
        otherwise: &'s Expr<'s>,
        position: Position,
    ) -> Result<Poly> {
        let condition = self.expression_of(test, &Ty::BOOLEAN)?;
        let sides = [self.operand(then)?, self.operand(otherwise)?];
        if sides.iter().all(|side| side.ty.is_reference()) {
            return Ok(Poly::choice(condition, sides, position));
        }
        let sides = sides.map(|side| self.standalone(side));
        let Some(ty) = common_type(&sides[0], &sides[1]) else {
            return unsupported(position, "a `?:` that needs boxing");
        };
        Ok(condition.choose(sides.map(|side| self.coerce(side, ty.into())), position).into())
    }
}

fn common_type(a: &Typed, b: &Typed) -> Option<Primitive> {
    let (x, y) = (a.ty.primitive()?, b.ty.primitive()?);
    Some(match (x.min(y), x.max(y)) {
        _ if x == y => x,
        (Primitive::Boolean, _) => return None,
        (Primitive::Byte, Primitive::Short) => Primitive::Short,
        (narrow, Primitive::Int) if fits(if x == narrow { b } else { a }, narrow) => narrow,
        (_, wide) => wide.max(Primitive::Int),
    })
}
