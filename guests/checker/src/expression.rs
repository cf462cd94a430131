//! The dispatch over expressions, and the conversions between types.

use super::body::Body;
use super::code::Typed;
use super::types::Ty;
use guest_parser::syntax::{Expr, ExprKind};
use guest_parser::{MAX_NESTING, Result, error, too_deep, unsupported};
use guest_program::{ExpressionKind, Position, Primitive, Value, arithmetic};

impl<'s> Body<'_, 's> {
    /// An expression that has a value.
    pub fn expression(&mut self, expression: &'s Expr<'s>) -> Result<Typed> {
        match self.any_expression(expression)? {
            Typed { ty: Ty::Void, .. } => error(expression.position, "this call has no value"),
            value => Ok(value),
        }
    }

    /// An expression whose value is assigned to a variable of type `ty`.
    pub fn expression_of(&mut self, expression: &'s Expr<'s>, ty: &Ty) -> Result<Typed> {
        let value = match expression.kind {
            ExprKind::ArrayLiteral(None) => self.array_literal(ty.clone(), expression)?,
            _ => self.expression(expression)?,
        };
        self.assignable(value, ty, expression.position)
    }

    pub fn any_expression(&mut self, expression: &'s Expr<'s>) -> Result<Typed> {
        if self.checker.depth > 2 * MAX_NESTING {
            return too_deep(expression.position);
        }
        self.checker.depth += 1;
        let checked = self.dispatch(expression);
        self.checker.depth -= 1;
        checked
    }

    fn dispatch(&mut self, expression: &'s Expr<'s>) -> Result<Typed> {
        let Expr { operands, position, .. } = expression;
        let position = *position;
        let resolve = |ty| self.checker.resolve_type(self.class, ty);
        match &expression.kind {
            ExprKind::Literal(ty, value) => Ok(Typed::literal(*value, *ty, position)),
            ExprKind::Null => Ok(Typed::literal(Value::Null, Ty::Null, position)),
            ExprKind::String(_) => {
                unsupported(position, "a string, except as the whole argument of `println`,")
            }
            ExprKind::This => self.this(position),
            ExprKind::Name(_) | ExprKind::Select(_) | ExprKind::Index => self.read(expression),
            ExprKind::Call(name) => self.call(name, operands, position),
            ExprKind::QualifiedCall(name) => self.qualified_call(name, operands, position),
            ExprKind::New(ty) => self.new_object(resolve(ty)?, expression),
            ExprKind::NewArray(ty) => self.new_array(resolve(ty)?, expression),
            ExprKind::ArrayLiteral(Some(ty)) => self.array_literal(resolve(ty)?, expression),
            ExprKind::ArrayLiteral(None) => error(position, "this `{…}` needs an array type"),
            ExprKind::Unary(op) => self.unary(*op, &operands[0], position),
            ExprKind::Binary(op) => {
                let (left, right) =
                    (self.expression(&operands[0])?, self.expression(&operands[1])?);
                self.binary(*op, left, right, position)
            }
            ExprKind::Assign(None) => self.assign(&operands[0], &operands[1], position),
            ExprKind::Assign(Some(op)) => self.update(*op, operands, false, position),
            ExprKind::Step { op, is_postfix } => self.update(*op, operands, *is_postfix, position),
            ExprKind::Conditional => self.conditional(operands, position),
            ExprKind::Cast(ty) => {
                let (ty, value) = (resolve(ty)?, self.expression(&operands[0])?);
                self.cast(value, ty, position)
            }
            ExprKind::InstanceOf(ty) => {
                let (ty, value) = (resolve(ty)?, self.expression(&operands[0])?);
                if !value.ty.overlaps(&ty) {
                    return self.inconvertible(&value.ty, &ty, position);
                }
                let shape = self.checker.shape(ty.erased());
                let kind = ExpressionKind::InstanceOf(shape, Box::new(value.code));
                Ok(Typed::new(kind, Ty::BOOLEAN, position))
            }
        }
    }

    /// Converts as an assignment does: by widening, or by narrowing a constant that fits.
    pub fn assignable(&mut self, value: Typed, ty: &Ty, position: Position) -> Result<Typed> {
        match value.ty.widens_to(ty) || ty.numeric().is_some_and(|to| fits(&value, to)) {
            true => self.cast(value, ty.clone(), position),
            false => self.inconvertible(&value.ty, ty, position),
        }
    }

    pub fn cast(&mut self, value: Typed, ty: Ty, position: Position) -> Result<Typed> {
        if value.ty == ty {
            return Ok(value);
        }
        if let (Some(_), Some(to)) = (value.ty.numeric(), ty.numeric()) {
            return Ok(value.converted(to));
        }
        if !value.ty.overlaps(&ty) {
            return self.inconvertible(&value.ty, &ty, position);
        }
        let (from, to) = (value.ty.erased(), ty.erased());
        if value.ty == Ty::Null || from == to {
            return Ok(Typed { ty, ..value });
        }
        self.checker.program.has_covariant_arrays |= to.dimensions() > 0 && !to.is_exact();
        if from.is_subtype_of(to) {
            return Ok(Typed { ty, ..value });
        }
        let kind = ExpressionKind::Cast(self.checker.shape(to), Box::new(value.code));
        Ok(Typed::new(kind, ty, position))
    }

    pub fn inconvertible<T>(&self, from: &Ty, to: &Ty, position: Position) -> Result<T> {
        if from.primitive().is_some() && *to == Ty::OBJECT
            || *from == Ty::OBJECT && to.primitive().is_some()
        {
            return unsupported(position, "boxing");
        }
        let (from, to) = (self.checker.describe(from), self.checker.describe(to));
        error(position, format!("{from} cannot be converted to {to}"))
    }

    pub fn element_type(&self, array: &Typed) -> Result<Ty> {
        array.ty.element().map_or_else(
            || {
                error(
                    array.position(),
                    format!("{} is not an array", self.checker.describe(&array.ty)),
                )
            },
            Ok,
        )
    }
}

/// Whether `value` is an `int` constant that a narrower type can hold.
pub fn fits(value: &Typed, ty: Primitive) -> bool {
    matches!(value.constant(), Some(constant @ Value::Int(_))
        if value.ty.numeric().is_some() && arithmetic::convert(constant, ty) == constant)
}
