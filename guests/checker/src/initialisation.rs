//! Constant fields, initialisers, and the entry point that starts it all.
//!
//! Java initialises a class at its first use. That becomes plain code here: a test of a hidden
//! flag before each `new`, each access to a static field from outside, and in each static method.
//! The main class needs none, nor does one whose static fields only get constants.

use super::body::Body;
use super::code::Typed;
use super::types::Ty;
use super::{Checker, MAIN_CLASS};
use guest_parser::syntax::{Expr, ExprKind, Member, Modifiers};
use guest_parser::{Result, error};
use guest_program::{
    Arithmetic, Class, ClassId, Entity, ExpressionKind, FieldId, MethodId, Place, Position,
    Statement, Type, Value,
};

const STATIC: Modifiers =
    Modifiers { is_static: true, is_final: false, is_public: false, is_private: false };

impl<'s> Checker<'s> {
    pub(super) fn declare_initialisers(&mut self) -> Result<()> {
        let position = self.file.classes[0].name.position;
        self.program.entry = self.add_method(MAIN_CLASS, "<entry>", STATIC, position);
        self.program.initialisers_running =
            self.add_field(MAIN_CLASS, "<initialisers>", Ty::INT, STATIC);
        for class in self.classes.keys() {
            let position = self.file.classes[class.index()].name.position;
            if !self.classes[class].methods.contains_key("<init>") {
                let default = self.add_method(class, "<init>", Modifiers::default(), position);
                self.classes[class].methods.insert("<init>", vec![default]);
            }
            if self.initialisers(class, false).next().is_some() {
                let method = self.add_method(class, "<fields>", Modifiers::default(), position);
                self.classes[class].instance_initialiser = Some(method);
            }
            if self.initialisers(class, true).next().is_some() {
                let method = self.add_method(class, "<clinit>", STATIC, position);
                self.classes[class].static_initialiser = Some(method);
            }
        }
        for class in self.classes.keys().skip(1) {
            let mut is_observable = false;
            for member in self.initialisers(class, true) {
                is_observable |= match member {
                    Member::Field(variable) => {
                        let field = self.classes[class].fields[variable.name.text];
                        self.constant_initialiser(field)?.is_none()
                    }
                    _ => true,
                };
            }
            if is_observable {
                let flag = self.add_field(class, "<initialised>", Ty::BOOLEAN, STATIC);
                self.classes[class].initialised = Some(flag);
            }
        }
        Ok(())
    }

    pub(super) fn define_initialisers(&mut self) -> Result<()> {
        let mut entry = Vec::new();
        let position = self.program.methods[self.program.entry].position;
        for class in self.classes.keys().rev() {
            let members = &self.classes[class];
            let constructor = members.methods["<init>"][0];
            if members.initialised.is_none() {
                entry.extend(members.static_initialiser.map(|method| call(method, [], position)));
            }
            let initialisers = [members.instance_initialiser, members.static_initialiser];
            for method in initialisers.into_iter().flatten() {
                Body::new(self, method).initialiser()?;
            }
            if self.signatures[constructor].declaration.is_none() {
                let position = self.program.methods[constructor].position;
                let body = Body::new(self, constructor);
                let code = Vec::from_iter(body.initialise_fields(position)?);
                body.finish(code)?;
            }
        }
        let (main, method) = (self.program.main, self.program.entry);
        let mut body = Body::new(self, method);
        if let Some(main) = main {
            let strings = Type::Class(Class::String, 1).into();
            let arguments = body.allocate_array(strings, Typed::int(0, position), position);
            entry.push(call(main, [arguments], position));
        }
        body.finish(entry)
    }

    /// The members that run when a class, or else an instance, is initialised.
    fn initialisers(
        &self,
        class: ClassId,
        is_static: bool,
    ) -> impl Iterator<Item = &'s Member<'s>> + use<'s> {
        let members = self.file.classes[class.index()].members.iter();
        members.filter(move |member| match member {
            Member::Field(field) => {
                field.modifiers.is_static == is_static && field.initialiser.is_some()
            }
            Member::Initialiser(modifiers, _) => modifiers.is_static == is_static,
            Member::Method(_) => false,
        })
    }

    /// The value of a field that Java calls a constant variable.
    pub(super) fn constant_of(&mut self, field: FieldId) -> Result<Option<Value>> {
        match self.fields[field].modifiers.is_final {
            true => self.constant_initialiser(field),
            false => Ok(None),
        }
    }

    fn constant_initialiser(&mut self, field: FieldId) -> Result<Option<Value>> {
        let entry = &mut self.fields[field];
        if let Some(known) = entry.constant {
            return Ok(known);
        }
        // A field that depends on itself is no constant.
        entry.constant = Some(None);
        let Some(initialiser) = entry.initialiser.filter(|&code| could_be_constant(code)) else {
            return Ok(None);
        };
        let ty = entry.ty.clone();
        let members = &self.classes[self.program.fields[field].class];
        let method = match entry.modifiers.is_static {
            true => members.static_initialiser,
            false => members.instance_initialiser,
        };
        let mut body = Body::new(self, method.expect("the field has an initialiser"));
        let constant = body.expression_of(initialiser, &ty)?.constant();
        self.fields[field].constant = Some(constant);
        Ok(constant)
    }

    /// The statement that initialises a class unless that has begun, if the class needs one.
    pub(super) fn initialise(&self, class: ClassId, position: Position) -> Option<Statement> {
        let members = &self.classes[class];
        let flag = Place::Static(members.initialised?);
        let begin = Typed::literal(Value::Int(1), Ty::BOOLEAN, position);
        let run = vec![
            begin.assigned_to(flag.clone(), position).statement(),
            call(members.static_initialiser?, [], position),
        ];
        let has_begun = Typed::read(flag, Ty::BOOLEAN, position);
        Some(Statement::If(has_begun.code, Vec::new(), run))
    }
}

impl Body<'_, '_> {
    /// A class's own code only runs once its initialisation has begun.
    pub fn initialise_other(&self, class: ClassId, position: Position) -> Option<Statement> {
        (class != self.class).then(|| self.checker.initialise(class, position))?
    }

    pub fn initialise_fields(&self, position: Position) -> Result<Option<Statement>> {
        let this = self.this(position)?;
        let method = self.checker.classes[self.class].instance_initialiser;
        Ok(method.map(|method| call(method, [this], position)))
    }

    /// Defines `<clinit>` or `<fields>`.
    fn initialiser(mut self) -> Result<()> {
        let mut code = Vec::new();
        for member in self.checker.initialisers(self.class, self.is_static) {
            match member {
                Member::Field(variable) => {
                    let position = variable.name.position;
                    let field = self.checker.classes[self.class].fields[variable.name.text];
                    let place = match self.is_static {
                        true => Place::Static(field),
                        false => Place::Field(field, Box::new(self.this(position)?.code)),
                    };
                    let ty = self.checker.fields[field].ty.clone();
                    let initialiser =
                        variable.initialiser.as_ref().expect("it was chosen for that");
                    let value = self.expression_of(initialiser, &ty)?;
                    code.push(value.assigned_to(place, position).statement());
                }
                Member::Initialiser(_, block) => {
                    if !self.statement(block, &mut code)? {
                        return error(block.position, "an initialiser must be able to complete");
                    }
                }
                Member::Method(_) => {}
            }
        }
        if self.is_static {
            let position = self.checker.program.methods[self.method].position;
            let running = Place::Static(self.checker.program.initialisers_running);
            let count = |op| {
                let old = Typed::read(running.clone(), Ty::INT, position);
                let new = old.arithmetic(op, Typed::int(1, position), position);
                new.assigned_to(running.clone(), position).statement()
            };
            code.insert(0, count(Arithmetic::Add));
            code.push(count(Arithmetic::Sub));
        }
        self.finish(code)
    }
}

fn call<const N: usize>(method: MethodId, arguments: [Typed; N], position: Position) -> Statement {
    let arguments = arguments.map(|argument| argument.code).into();
    Typed::new(ExpressionKind::Call(method, arguments), Ty::Void, position).statement()
}

fn could_be_constant(expression: &Expr) -> bool {
    use ExprKind::*;
    matches!(
        expression.kind,
        Literal(..) | Name(_) | Select(_) | Unary(_) | Binary(_) | Conditional | Cast(_)
    ) && expression.operands.iter().all(could_be_constant)
}
