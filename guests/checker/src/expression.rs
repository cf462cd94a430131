//! The dispatch over expressions, and the conversions between types.

use super::body::Body;
use super::code::Typed;
use super::poly::Poly;
use super::types::{Argument, Ty};
use super::variable::Change;
use guest_parser::syntax::{Expr, ExprKind, Name, TypeName};
use guest_parser::{MAX_NESTING, Result, error, too_deep, unsupported};
use guest_program::{ExpressionKind, Position, Primitive, Value, arithmetic};

impl<'s> Body<'_, 's> {
    /// An expression that has a value, and no target.
    pub fn expression(&mut self, expression: &'s Expr<'s>) -> Result<Typed> {
        let value = self.operand(expression)?;
        Ok(self.standalone(value))
    }

    /// An expression that has a value.
    pub fn operand(&mut self, expression: &'s Expr<'s>) -> Result<Poly> {
        match self.any_expression(expression)? {
            Poly { ty: Ty::Void, .. } => error(expression.position, "this call has no value"),
            value => Ok(value),
        }
    }

    /// An expression whose value is assigned to a variable of type `ty`.
    pub fn expression_of(&mut self, expression: &'s Expr<'s>, ty: &Ty) -> Result<Typed> {
        let value = match expression.kind {
            ExprKind::ArrayLiteral(None) => self.array_literal(ty.clone(), expression)?.into(),
            _ => self.operand(expression)?,
        };
        self.assignable(value, ty, expression.position)
    }

    pub fn any_expression(&mut self, expression: &'s Expr<'s>) -> Result<Poly> {
        if self.checker.depth > 2 * MAX_NESTING {
            return too_deep(expression.position);
        }
        self.checker.depth += 1;
        let checked = self.dispatch(expression);
        self.checker.depth -= 1;
        checked
    }

    fn dispatch(&mut self, expression: &'s Expr<'s>) -> Result<Poly> {
        let Expr { operands, position, .. } = expression;
        let position = *position;
        let resolve = |ty| self.checker.resolve_type(self.class, ty);
        let fixed = match (&expression.kind, &operands[..]) {
            (ExprKind::Literal(ty, value), _) => Ok(Typed::literal(*value, *ty, position)),
            (ExprKind::Null, _) => Ok(Typed::literal(Value::Null, Ty::Null, position)),
            (ExprKind::String(_), _) => {
                unsupported(position, "a string, except as the whole argument of `println`,")
            }
            (ExprKind::This, _) => self.this(position),
            (ExprKind::Name(_) | ExprKind::Select(_) | ExprKind::Index, _) => self.read(expression),
            (ExprKind::Call(name), arguments) => self.call(name, arguments, position),
            (ExprKind::QualifiedCall(text), [qualifier, arguments @ ..]) => {
                return self.qualified_call(qualifier, Name { text, position }, arguments);
            }
            (ExprKind::New(ty), _) => return self.new_object(ty, expression),
            (ExprKind::NewArray(ty), _) => self.new_array(resolve(ty)?, expression),
            (ExprKind::ArrayLiteral(Some(ty)), _) => self.array_literal(resolve(ty)?, expression),
            (ExprKind::ArrayLiteral(None), _) => error(position, "this `{…}` needs an array type"),
            (ExprKind::Unary(op), [operand]) => self.unary(*op, operand, position),
            (ExprKind::Binary(op), [left, right]) => self.binary_of(*op, left, right, position),
            (ExprKind::Assign(None), [target, value]) => self.assign(target, value, position),
            (ExprKind::Assign(Some(op)), [target, value]) => {
                self.update(*op, target, Change::By(value), position)
            }
            (ExprKind::Step { op, is_postfix }, [target]) => {
                let change = if *is_postfix { Change::Postfix } else { Change::Prefix };
                self.update(*op, target, change, position)
            }
            (ExprKind::Conditional, [test, then, otherwise]) => {
                return self.conditional(test, then, otherwise, position);
            }
            (ExprKind::Cast(ty), [operand]) => self.cast(ty, operand, position),
            (ExprKind::InstanceOf(ty), [operand]) => self.instance_of(ty, operand, position),
            _ => unreachable!("the parser gives each kind its operands"),
        };
        fixed.map(Poly::from)
    }

    /// Converts as an assignment does: by widening, or by narrowing a constant that fits.
    pub fn assignable(&mut self, value: Poly, ty: &Ty, position: Position) -> Result<Typed> {
        let narrows = value.fixed().zip(ty.numeric()).is_some_and(|(value, to)| fits(value, to));
        match value.suits(ty) || narrows {
            true => Ok(self.convert(value, ty)),
            false => self.inconvertible(&value.ty, ty, position),
        }
    }

    fn cast(
        &mut self,
        ty: &TypeName<'s>,
        operand: &'s Expr<'s>,
        position: Position,
    ) -> Result<Typed> {
        let (ty, value) = (self.checker.resolve_type(self.class, ty)?, self.operand(operand)?);
        let are_numbers = value.ty.numeric().and(ty.numeric()).is_some();
        if !(value.ty == ty || are_numbers || value.ty.overlaps(&ty)) {
            return self.inconvertible(&value.ty, &ty, position);
        }
        let value = self.uncast(value);
        Ok(self.coerce(value, ty))
    }

    fn instance_of(
        &mut self,
        ty: &TypeName<'s>,
        operand: &'s Expr<'s>,
        position: Position,
    ) -> Result<Typed> {
        let (ty, value) = (self.checker.resolve_type(self.class, ty)?, self.operand(operand)?);
        if !value.ty.overlaps(&ty) {
            return self.inconvertible(&value.ty, &ty, position);
        }
        // The object's class must decide it, so the operand's type must imply the type argument.
        let implied = match &value.ty {
            Ty::Of(_, argument) => Ty::Of(ty.erased(), argument.clone()),
            other => other.clone(),
        };
        if !(ty.argument().is_none_or(|argument| *argument == Argument::Any)
            || implied.is_subtype_of(&ty))
        {
            let ty = self.checker.describe(&ty);
            return error(position, format!("no test at run time can tell whether this is a {ty}"));
        }
        let shape = self.checker.shape(ty.erased());
        let kind = ExpressionKind::InstanceOf(shape, Box::new(self.uncast(value).code));
        Ok(Typed::new(kind, Ty::BOOLEAN, position))
    }

    /// Makes a conversion that is known to be legal, with a check if it can fail.
    pub fn coerce(&mut self, value: Typed, ty: Ty) -> Typed {
        if let (Some(_), Some(to)) = (value.ty.numeric(), ty.numeric()) {
            return value.converted(to);
        }
        let (from, to) = (value.ty.erased(), ty.erased());
        if value.ty == Ty::Null || from == to {
            return Typed { ty, ..value };
        }
        self.checker.program.has_covariant_arrays |= to.dimensions() > 0 && !to.is_exact();
        if from.is_subtype_of(to) {
            return Typed { ty, ..value };
        }
        let position = value.position();
        Typed::new(ExpressionKind::Cast(self.checker.shape(to), Box::new(value.code)), ty, position)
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
