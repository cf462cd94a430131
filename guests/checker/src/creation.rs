//! `new`, for objects and arrays.

use super::body::Body;
use super::code::Typed;
use super::types::Ty;
use guest_parser::syntax::{Expr, Name};
use guest_parser::{Result, error};
use guest_program::{Class, Condition, ExpressionKind, Place, Position, Statement, Type};

impl<'s> Body<'_, 's> {
    pub fn new_object(&mut self, ty: Ty, expression: &'s Expr<'s>) -> Result<Typed> {
        let position = expression.position;
        let shape = self.checker.shape(ty.erased());
        let object = Typed::new(ExpressionKind::New(shape), ty.clone(), position);
        match ty.erased() {
            Type::OBJECT if expression.operands.is_empty() => Ok(object),
            Type::Class(Class::Declared(class), _) => self.with_temporaries(|body, code| {
                code.extend(body.initialise_other(class, position));
                let (_, object) = body.temporary(object, code);
                let name = Name { text: "<init>", position };
                let call = body.invoke(class, Some(object.clone()), name, &expression.operands)?;
                code.push(call.statement());
                Ok(object)
            }),
            _ => self.library_constructor(ty, &expression.operands, position),
        }
    }

    pub fn new_array(&mut self, ty: Ty, expression: &'s Expr<'s>) -> Result<Typed> {
        let position = expression.position;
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
