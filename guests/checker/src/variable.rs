//! What a name means, and reading and writing locals, fields and elements.

use super::body::Body;
use super::code::Typed;
use super::library::{self, LibraryClass};
use super::types::Ty;
use guest_parser::syntax::{BinaryOp, Expr, ExprKind, Name};
use guest_parser::{Result, error, unsupported};
use guest_program::{
    Arithmetic, Class, ClassId, Expression, ExpressionKind, FieldId, Place, Position, Statement,
    Type, Value,
};

/// What can stand before a dot.
#[expect(clippy::large_enum_variant, reason = "it is only passed along, never stored")]
pub enum Meaning {
    Variable(Variable),
    Value(Typed),
    Class(ClassId),
    Library(LibraryClass),
}

pub struct Variable {
    place: Place,
    ty: Ty,
    is_read_only: bool,
    constant: Option<Value>,
    /// The evaluation of `object` in `object.staticField`.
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
            _ => error(expression.position, "this is a class, not a value"),
        }
    }

    /// Gives the value of a variable, never the variable.
    pub fn qualifier(&mut self, expression: &'s Expr<'s>) -> Result<Meaning> {
        Ok(match self.meaning(expression)? {
            Meaning::Variable(variable) => Meaning::Value(variable.read(expression.position)),
            other => other,
        })
    }

    fn meaning(&mut self, expression: &'s Expr<'s>) -> Result<Meaning> {
        let position = expression.position;
        match expression.kind {
            ExprKind::Name(text) => self.simple_name(Name { text, position }),
            ExprKind::Select(text) => {
                self.checker.depth += 1;
                let qualifier = self.qualifier(&expression.operands[0]);
                self.checker.depth -= 1;
                self.select(qualifier?, Name { text, position })
            }
            ExprKind::Index => {
                let array = self.expression(&expression.operands[0])?;
                let element = self.element_type(&array)?;
                let index = self.expression_of(&expression.operands[1], &Ty::INT)?;
                let place = Place::Element(element.erased(), Box::new([array.code, index.code]));
                Ok(Meaning::Variable(Variable::new(place, element)))
            }
            _ => self.expression(expression).map(Meaning::Value),
        }
    }

    fn simple_name(&mut self, name: Name<'s>) -> Result<Meaning> {
        if let Some(local) = self.variables.get(name.text) {
            self.reads.push((name.position, name.text));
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
            let mut variable = self.field(field, this, name)?;
            variable.qualifier = None;
            variable.constant = self.checker.constant_of(field)?;
            return Ok(Meaning::Variable(variable));
        }
        if let Some(Class::Declared(class)) = self.checker.resolve_class(self.class, &[name.text]) {
            return Ok(Meaning::Class(class));
        }
        match LibraryClass::named(name.text) {
            Some(class) => Ok(Meaning::Library(class)),
            None => error(
                name.position,
                format!("there is no `{}` in this file or the Java subset", name.text),
            ),
        }
    }

    fn select(&mut self, qualifier: Meaning, name: Name<'s>) -> Result<Meaning> {
        let (class, object) = match qualifier {
            Meaning::Library(class) => return library::member(class, name),
            Meaning::Class(class) => (class, None),
            Meaning::Value(object) => match object.ty.erased() {
                Type::Class(Class::Declared(class), 0) => (class, Some(object)),
                ty if ty.dimensions() > 0 && name.text == "length" => {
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
        if let Some(&field) = self.checker.classes[class].fields.get(name.text) {
            return self.field(field, object, name).map(Meaning::Variable);
        }
        match self.checker.class_names.get(&(Some(class), name.text)) {
            Some(&inner) if object.is_none() => Ok(Meaning::Class(inner)),
            _ => {
                let class = &self.checker.program.classes[class].name;
                error(name.position, format!("{class} has no field `{}`", name.text))
            }
        }
    }

    fn field(&mut self, id: FieldId, object: Option<Typed>, name: Name) -> Result<Variable> {
        let owner = self.checker.program.fields[id].class;
        let entry = &self.checker.fields[id];
        let (modifiers, ty) = (entry.modifiers, entry.ty.clone());
        self.check_access(owner, modifiers.is_private, name)?;
        let is_initialising = owner == self.class
            && modifiers.is_static == self.is_static
            && self.checker.program.methods[self.method].name.starts_with('<');
        let is_read_only = modifiers.is_final && (entry.initialiser.is_some() || !is_initialising);
        let variable = match object {
            _ if modifiers.is_static => Variable {
                constant: self.checker.constant_of(id)?,
                qualifier: object.map(Typed::statement),
                initialisation: self.initialise_other(owner, name.position),
                ..Variable::new(Place::Static(id), ty)
            },
            Some(object) => Variable::new(Place::Field(id, Box::new(object.code)), ty),
            None => {
                return error(name.position, format!("the field `{}` needs an object", name.text));
            }
        };
        Ok(Variable { is_read_only, ..variable })
    }

    fn assignment_target(&mut self, target: &'s Expr<'s>) -> Result<Variable> {
        match self.meaning(target)? {
            Meaning::Variable(variable) if !variable.is_read_only => Ok(variable),
            Meaning::Variable(_) => error(target.position, "a final variable cannot be assigned"),
            _ => error(target.position, "this is not a variable"),
        }
    }

    pub fn assign(
        &mut self,
        target: &'s Expr<'s>,
        value: &'s Expr<'s>,
        position: Position,
    ) -> Result<Typed> {
        self.with_temporaries(|body, code| {
            let variable = body.assignment_target(target)?;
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

    /// A compound assignment, or with just one operand `++` or `--`.
    pub fn update(
        &mut self,
        op: Arithmetic,
        operands: &'s [Expr<'s>],
        gives_old_value: bool,
        position: Position,
    ) -> Result<Typed> {
        self.with_temporaries(|body, code| {
            // Taken first, or an operand's own temporaries could share them and overwrite them.
            let is_simple = matches!(operands[0].kind, ExprKind::Name(_));
            let types = [Type::OBJECT, Type::INT].into_iter().filter(|_| !is_simple);
            let temporaries: Vec<_> = types.map(|ty| body.new_local(None, ty)).collect();
            let variable = body.assignment_target(&operands[0])?;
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
            let mut old = Typed::read(place.clone(), variable.ty.clone(), operands[0].position);
            if gives_old_value {
                old = body.temporary(old, code).1;
            }
            let right = match operands.get(1) {
                Some(right) => body.expression(right)?,
                None => Typed::int(1, position),
            };
            let new = body.binary(BinaryOp::Arithmetic(op), old.clone(), right, position)?;
            let store = body.cast(new, variable.ty, position)?.assigned_to(place, position);
            if !gives_old_value {
                return Ok(store);
            }
            code.push(store.statement());
            Ok(old)
        })
    }
}
