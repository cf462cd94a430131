//! What a name means, and reading and writing locals, fields and elements.

use super::body::{Body, Context};
use super::code::Typed;
use super::library;
use super::names::{self, LibraryClass, Named, Role};
use super::types::Ty;
use guest_parser::syntax::{BinaryOp, Expr, ExprKind, Name};
use guest_parser::{Result, error, unsupported};
use guest_program::{
    Arithmetic, Class, Expression, ExpressionKind, FieldId, Place, Position, Statement, Type, Value,
};

/// What can stand before a dot.
#[expect(clippy::large_enum_variant, reason = "it is only passed along, never stored")]
pub enum Meaning<'s> {
    Variable(Variable),
    Value(Typed),
    Named(Named<'s>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Usage {
    /// Also the target of `+=` or `++`.
    Read,
    /// The target of `=`.
    Overwrite,
}

/// A compound assignment, or `++` or `--` before or after its target.
#[derive(Clone, Copy)]
pub enum Change<'s> {
    By(&'s Expr<'s>),
    Prefix,
    Postfix,
}

/// How a field is named.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Naming {
    Simple,
    ThroughThis,
    Qualified,
}

impl Meaning<'_> {
    fn is_system_out(&self) -> bool {
        matches!(self, Self::Named(Named::Library(LibraryClass { role: Role::SystemOut, .. })))
    }
}

fn no_value<T>(meaning: Meaning, position: Position) -> Result<T> {
    match meaning {
        Meaning::Named(Named::Package(parts, position)) => match parts[..] {
            [name] => error(position, format!("there is no variable `{name}` here")),
            _ => names::unknown(&parts, position),
        },
        _ if meaning.is_system_out() => unsupported(position, "`System.out` as a value"),
        _ => error(position, "this is a class, not a value"),
    }
}

pub struct Variable {
    place: Place,
    ty: Ty,
    is_read_only: bool,
    constant: Option<Value>,
    /// The evaluation of `object` in `object.field`, where the value does not come from it.
    qualifier: Option<Statement>,
    /// The initialisation of a static field's class.
    initialisation: Option<Statement>,
}

impl Variable {
    fn new(place: Place, ty: Ty) -> Self {
        Self {
            place,
            ty,
            is_read_only: false,
            constant: None,
            qualifier: None,
            initialisation: None,
        }
    }

    fn read(self, position: Position) -> Typed {
        let mut before = Vec::from_iter(self.qualifier);
        let value = match self.constant {
            Some(value) => Typed::literal(value, self.ty, position),
            None => {
                before.extend(self.initialisation);
                Typed::read(self.place, self.ty, position)
            }
        };
        value.after(before, Vec::new())
    }
}

impl<'s> Body<'_, 's> {
    pub fn read(&mut self, expression: &'s Expr<'s>) -> Result<Typed> {
        match self.qualifier(expression)? {
            Meaning::Value(value) => Ok(value),
            other => no_value(other, expression.position),
        }
    }

    /// Gives the value of a variable, never the variable.
    pub fn qualifier(&mut self, expression: &'s Expr<'s>) -> Result<Meaning<'s>> {
        Ok(match self.meaning(expression, Usage::Read)? {
            Meaning::Variable(variable) => Meaning::Value(variable.read(expression.position)),
            other @ Meaning::Named(_) if expression.is_parenthesised && !other.is_system_out() => {
                return no_value(other, expression.position);
            }
            other => other,
        })
    }

    fn meaning(&mut self, expression: &'s Expr<'s>, usage: Usage) -> Result<Meaning<'s>> {
        let position = expression.position;
        match (&expression.kind, &expression.operands[..]) {
            (&ExprKind::Name(text), []) => self.simple_name(Name { text, position }, usage),
            (&ExprKind::Select(text), [before]) => {
                self.checker.depth += 1;
                let qualifier = self.qualifier(before);
                self.checker.depth -= 1;
                let is_this = matches!(before.kind, ExprKind::This);
                let naming = if is_this { Naming::ThroughThis } else { Naming::Qualified };
                self.select(qualifier?, Name { text, position }, naming)
            }
            (ExprKind::Index, [array, index]) => {
                let array = self.expression(array)?;
                let element = self.element_type(&array)?;
                let index = self.expression_of(index, &Ty::INT)?;
                let place = Place::Element(element.erased(), Box::new([array.code, index.code]));
                Ok(Meaning::Variable(Variable::new(place, element)))
            }
            _ => self.expression(expression).map(Meaning::Value),
        }
    }

    fn simple_name(&mut self, name: Name<'s>, usage: Usage) -> Result<Meaning<'s>> {
        if let Some(local) = self.variables.get(name.text) {
            self.mentions.uses.insert(name.position, name.text);
            return Ok(Meaning::Variable(Variable {
                is_read_only: local.is_read_only,
                constant: local.constant,
                ..Variable::new(Place::Local(local.id), local.ty.clone())
            }));
        }
        let field = (self.checker.enclosing(self.class))
            .find_map(|class| self.checker.classes[class].fields.get(name.text).copied());
        if let Some(field) = field {
            let has_this = self.checker.program.fields[field].class == self.class;
            let this = self.this(name.position).ok().filter(|_| has_this);
            if usage == Usage::Read && self.is_forward_reference(field, name.position) {
                return error(
                    name.position,
                    format!("`{}` is read before its declaration", name.text),
                );
            }
            return self.field(field, this, name, Naming::Simple).map(Meaning::Variable);
        }
        Ok(Meaning::Named(self.checker.simple_class(Some(self.class), name)))
    }

    /// Whether an initialiser at `position` runs before the field's own has finished.
    fn is_forward_reference(&self, field: FieldId, position: Position) -> bool {
        let entry = &self.checker.fields[field];
        matches!(self.context, Context::Initialiser(current) if current == Some(field) || entry.position > position)
            && self.checker.program.fields[field].class == self.class
            && entry.modifiers.is_static == self.is_static
    }

    fn select(
        &mut self,
        qualifier: Meaning<'s>,
        name: Name<'s>,
        naming: Naming,
    ) -> Result<Meaning<'s>> {
        let (class, object) = match qualifier {
            Meaning::Named(Named::Library(class)) => return library::member(class, name),
            Meaning::Named(Named::Declared(class))
                if self.checker.classes[class].fields.contains_key(name.text) =>
            {
                (class, None)
            }
            Meaning::Named(outer) => {
                return self
                    .checker
                    .member_class(Some(self.class), outer, name)
                    .map(Meaning::Named);
            }
            Meaning::Value(object) => match object.ty.erased() {
                Type::Class(Class::Declared(class), 0) => (class, Some(object)),
                ty if ty.dimensions() > 0 && name.text == "length" => {
                    if let Type::Class(Class::Declared(class), _) = ty {
                        self.checker.check_class_access(Some(self.class), class, name.position)?;
                    }
                    let length = ExpressionKind::Length(Box::new(object.code));
                    return Ok(Meaning::Value(Typed::new(length, Ty::INT, name.position)));
                }
                _ => {
                    let ty = self.checker.describe(&object.ty);
                    return unsupported(
                        name.position,
                        format!("the field `{}` of {ty}", name.text),
                    );
                }
            },
            Meaning::Variable(_) => unreachable!("a qualifier has been read"),
        };
        self.checker.check_class_access(Some(self.class), class, name.position)?;
        match self.checker.classes[class].fields.get(name.text) {
            Some(&field) => self.field(field, object, name, naming).map(Meaning::Variable),
            None => {
                let class = &self.checker.program.classes[class].name;
                error(name.position, format!("{class} has no field `{}`", name.text))
            }
        }
    }

    fn field(
        &mut self,
        id: FieldId,
        object: Option<Typed>,
        name: Name<'s>,
        naming: Naming,
    ) -> Result<Variable> {
        let owner = self.checker.program.fields[id].class;
        let entry = &self.checker.fields[id];
        let (modifiers, ty) = (entry.modifiers, entry.ty.clone());
        self.checker.check_access(Some(self.class), owner, modifiers.access, name)?;
        let is_being_initialised = modifiers.is_final
            && entry.initialiser.is_none()
            && owner == self.class
            && modifiers.is_static == self.is_static
            && naming != Naming::Qualified
            && self.context != Context::Method;
        if is_being_initialised {
            self.mentions.uses.insert(name.position, name.text);
        }
        let constant = self.checker.constant_of(id)?;
        let variable = match object {
            _ if modifiers.is_static => Variable {
                qualifier: object.filter(|_| naming != Naming::Simple).map(Typed::statement),
                initialisation: self.initialise_other(owner, name.position),
                ..Variable::new(Place::Static(id), ty)
            },
            Some(object) => {
                let place = Place::Field(id, Box::new(object.code));
                // A constant is never read from the object, whose copy may not be set yet. The
                // load only stands for the null check.
                let is_checked = constant.is_some() && naming != Naming::Simple;
                let check = || Typed::read(place.clone(), ty.clone(), name.position).statement();
                Variable { qualifier: is_checked.then(check), ..Variable::new(place, ty) }
            }
            None if self.context == Context::Delegation && owner == self.class => {
                return error(
                    name.position,
                    format!("the arguments of `this(…)` cannot use the field `{}`", name.text),
                );
            }
            None => {
                return error(name.position, format!("the field `{}` needs an object", name.text));
            }
        };
        Ok(Variable {
            is_read_only: modifiers.is_final && !is_being_initialised,
            constant,
            ..variable
        })
    }

    fn assignment_target(&mut self, target: &'s Expr<'s>, usage: Usage) -> Result<Variable> {
        match self.meaning(target, usage)? {
            Meaning::Variable(variable) if !variable.is_read_only => Ok(variable),
            Meaning::Variable(_) => error(target.position, "a final variable cannot be assigned"),
            Meaning::Value(_) => error(target.position, "this is not a variable"),
            other => no_value(other, target.position),
        }
    }

    pub fn assign(
        &mut self,
        target: &'s Expr<'s>,
        value: &'s Expr<'s>,
        position: Position,
    ) -> Result<Typed> {
        self.with_temporaries(|body, code| {
            let variable = body.assignment_target(target, Usage::Overwrite)?;
            code.extend(variable.qualifier);
            let mut value = body.expression_of(value, &variable.ty)?;
            // The class is initialised by the store, which follows the value's side effects.
            if let Some(initialisation) = variable.initialisation {
                value = body.temporary(value, code).1;
                code.push(initialisation);
            }
            Ok(value.assigned_to(variable.place, position))
        })
    }

    pub fn update(
        &mut self,
        op: Arithmetic,
        target: &'s Expr<'s>,
        change: Change<'s>,
        position: Position,
    ) -> Result<Typed> {
        self.with_temporaries(|body, code| {
            // Taken first, or an operand's own temporaries could share them and overwrite them.
            let is_simple = matches!(target.kind, ExprKind::Name(_));
            let types = [Type::OBJECT, Type::INT].into_iter().filter(|_| !is_simple);
            let temporaries: Vec<_> = types.map(|ty| body.new_local(None, ty)).collect();
            let variable = body.assignment_target(target, Usage::Read)?;
            code.extend(variable.qualifier.into_iter().chain(variable.initialisation));
            let mut place = variable.place;
            for (operand, &temporary) in place.operands_mut().iter_mut().zip(&temporaries) {
                let read = ExpressionKind::Read(Place::Local(temporary));
                let value = Box::new(Expression {
                    kind: std::mem::replace(&mut operand.kind, read),
                    ..*operand
                });
                let kind = ExpressionKind::Assign(Place::Local(temporary), value);
                code.push(Statement::Evaluate(Expression { kind, ..*operand }));
            }
            let mut old = Typed::read(place.clone(), variable.ty.clone(), target.position);
            let gives_old_value = matches!(change, Change::Postfix);
            if gives_old_value {
                old = body.temporary(old, code).1;
            }
            let right = match change {
                Change::By(right) => body.expression(right)?,
                Change::Prefix | Change::Postfix => Typed::int(1, position),
            };
            let new = body.binary(BinaryOp::Arithmetic(op), old.clone(), right, position)?;
            let store = body.coerce(new, variable.ty).assigned_to(place, position);
            if !gives_old_value {
                return Ok(store);
            }
            code.push(store.statement());
            Ok(old)
        })
    }
}
