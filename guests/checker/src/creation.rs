//! `new`, for objects and arrays.

use super::body::Body;
use super::code::Typed;
use super::poly::Poly;
use super::types::{Argument, Ty};
use guest_parser::syntax::{Expr, Name, TypeName};
use guest_parser::{Result, error};
use guest_program::{Class, Condition, ExpressionKind, Place, Position, Statement, Type};

impl<'s> Body<'_, 's> {
    pub fn new_object(&mut self, name: &TypeName<'s>, expression: &'s Expr<'s>) -> Result<Poly> {
        let (ty, position) = (self.checker.resolve_created(self.class, name)?, expression.position);
        if ty.argument().is_some_and(Argument::is_wildcard) {
            return error(name.position, "`new` needs a type argument that is no wildcard");
        }
        let shape = self.checker.shape(ty.erased());
        let object = Typed::new(ExpressionKind::New(shape), ty.clone(), position);
        match ty.erased() {
            Type::OBJECT if expression.operands.is_empty() => Ok(object.into()),
            Type::Class(Class::Declared(class), _) => self
                .with_temporaries(|body, code| {
                    code.extend(body.initialise_other(class, position));
                    let (_, object) = body.temporary(object, code);
                    let name = Name { text: "<init>", position };
                    let call =
                        body.invoke(class, Some(object.clone()), name, &expression.operands)?;
                    code.push(call.statement());
                    Ok(object)
                })
                .map(Poly::from),
            _ => self.library_constructor(ty, name, &expression.operands, position),
        }
    }

    pub fn new_array(&mut self, ty: Ty, expression: &'s Expr<'s>) -> Result<Typed> {
        let position = expression.position;
        self.check_array_creation(&ty, position)?;
        if let [length] = &expression.operands[..] {
            let length = self.expression_of(length, &Ty::INT)?;
            return Ok(self.allocate_array(ty, length, position));
        }
        self.with_temporaries(|body, code| {
            let mut lengths = Vec::new();
            for length in &expression.operands {
                let length = body.expression_of(length, &Ty::INT)?;
                lengths.push(body.temporary(length, code).1);
            }
            // An inner length must not be negative even if no inner array is made.
            for length in &lengths[1..] {
                let zero = Typed::int(0, position);
                let is_negative = length.clone().compare(Condition::Lt, zero, position);
                let throw = body.allocate_array(ty.clone(), length.clone(), position);
                code.push(Statement::If(is_negative.code, vec![throw.statement()], Vec::new()));
            }
            body.nested_arrays(ty, &lengths, position)
        })
    }

    fn nested_arrays(&mut self, ty: Ty, lengths: &[Typed], position: Position) -> Result<Typed> {
        let array = self.allocate_array(ty, lengths[0].clone(), position);
        if lengths.len() == 1 {
            return Ok(array);
        }
        self.with_temporaries(|body, code| {
            let (_, array) = body.temporary(array, code);
            let exit = body.label();
            let (index, test, step) = body.counter(lengths[0].clone(), exit, code);
            let row = body.nested_arrays(body.element_type(&array)?, &lengths[1..], position)?;
            let fill = Statement::Loop(vec![test, store(&array, index, row), step]);
            code.push(Statement::Labelled(exit, vec![fill]));
            Ok(array)
        })
    }

    pub fn array_literal(&mut self, ty: Ty, expression: &'s Expr<'s>) -> Result<Typed> {
        let position = expression.position;
        let Some(element) = ty.element() else {
            let ty = self.checker.describe(&ty);
            return error(position, format!("`{{…}}` makes an array, not {ty}"));
        };
        self.check_array_creation(&ty, position)?;
        let length = Typed::int(expression.operands.len() as i32, position);
        let array = self.allocate_array(ty, length, position);
        self.with_temporaries(|body, code| {
            let (_, array) = body.temporary(array, code);
            for (index, value) in (0..).zip(&expression.operands) {
                let value = body.expression_of(value, &element)?;
                code.push(store(&array, Typed::int(index, position), value));
            }
            Ok(array)
        })
    }

    /// An array's stores are checked against its class, which has no type argument.
    fn check_array_creation(&self, ty: &Ty, position: Position) -> Result<()> {
        if ty.is_reifiable() {
            return Ok(());
        }
        let ty = self.checker.describe(ty);
        error(
            position,
            format!("a generic array such as {ty} cannot be made; use `<?>` or no type argument"),
        )
    }

    pub fn allocate_array(&mut self, ty: Ty, length: Typed, position: Position) -> Typed {
        let kind = ExpressionKind::NewArray(self.checker.shape(ty.erased()), Box::new(length.code));
        Typed::new(kind, ty, position)
    }
}

fn store(array: &Typed, index: Typed, value: Typed) -> Statement {
    let place = Place::Element(value.ty.erased(), Box::new([array.code.clone(), index.code]));
    let position = value.position();
    value.assigned_to(place, position).statement()
}
