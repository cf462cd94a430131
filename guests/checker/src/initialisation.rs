//! Constant fields, initialisers, and the entry point that starts it all.
//!
//! Java initialises a class at its first use. That becomes plain code here: a test of a hidden
//! flag before each `new`, each access to a static field from outside, and in each static method.
//! The main class needs none, nor does one whose static fields only get constants.

use super::Checker;
use super::assigned::BlankFinals;
use super::body::{Body, Context};
use super::code::Typed;
use super::types::Ty;
use cranelift_entity::EntityRef;
use guest_parser::syntax::{Access, ClassKind, Expr, ExprKind, Member, Modifiers};
use guest_parser::{Result, error};
use guest_program::{
    Arithmetic, Class, ClassId, ExpressionKind, FieldId, MethodId, Place, Position, Statement,
    Type, Value,
};

pub const STATIC: Modifiers =
    Modifiers { is_static: true, is_final: false, access: Access::Package };

impl<'s> Checker<'s> {
    pub(super) fn declare_initialisers(&mut self) -> Result<()> {
        let position = self.file.classes[self.main_class.index()].name.position;
        self.program.entry = self.add_method(self.main_class, "<entry>", STATIC, position);
        self.program.initialisers_running =
            self.add_field(self.main_class, "<initialisers>", Ty::INT, STATIC);
        for class in self.classes.keys() {
            let position = self.file.classes[class.index()].name.position;
            let is_class = matches!(self.file.classes[class.index()].kind, ClassKind::Class);
            if is_class && !self.classes[class].methods.contains_key("<init>") {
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
        for class in self.other_classes() {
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
                self.program.classes[class].initialisation = self.initialise(class, position);
            }
        }
        Ok(())
    }

    pub(super) fn define_initialisers(&mut self) -> Result<()> {
        let mut entry = Vec::new();
        let position = self.program.methods[self.program.entry].position;
        for class in self.other_classes().chain([self.main_class]) {
            let members = &self.classes[class];
            if members.initialised.is_none() {
                entry.extend(members.static_initialiser.map(|method| call(method, [], position)));
            }
            self.define_initialisers_of(class)?;
        }
        let (main, method) = (self.program.main, self.program.entry);
        let mut body = Body::new(self, method);
        if let Some(main) = main {
            let strings = Type::Class(Class::String, 1).into();
            let arguments = body.allocate_array(strings, Typed::int(0, position), position);
            entry.push(call(main, [arguments], position));
        }
        body.finish(entry, BlankFinals::default()).map(drop)
    }

    fn other_classes(&self) -> impl Iterator<Item = ClassId> + use<'s> {
        let main_class = self.main_class;
        self.classes.keys().filter(move |&class| class != main_class)
    }

    fn define_initialisers_of(&mut self, class: ClassId) -> Result<()> {
        let members = &self.classes[class];
        let is_blank = |&field: &FieldId| {
            self.fields[field].modifiers.is_final && self.fields[field].initialiser.is_none()
        };
        let mut blanks: Vec<_> = members.fields.values().copied().filter(is_blank).collect();
        blanks.sort_unstable();
        let (statics, others) =
            blanks.iter().partition(|&&field| self.fields[field].modifiers.is_static);
        let initialisers =
            [(members.static_initialiser, statics), (members.instance_initialiser, others)];
        let constructor = members.methods.get("<init>").map(|constructors| constructors[0]);
        let [statics, others] = initialisers.map(|(method, fields)| match method {
            Some(method) => Body::new(self, method).initialiser(BlankFinals::new(fields)),
            None => Ok(BlankFinals::new(fields)),
        });
        self.require_assigned(&statics?, None)?;
        self.classes[class].blank_finals = others?;

        if let Some(default) =
            constructor.filter(|&method| self.signatures[method].declaration.is_none())
        {
            self.require_assigned(&self.classes[class].blank_finals, None)?;
            let position = self.program.methods[default].position;
            let mut body = Body::new(self, default);
            let code = Vec::from_iter(body.initialise_fields(position)?);
            body.finish(code, BlankFinals::default())?;
        }
        Ok(())
    }

    /// An error is at the constructor, if one is at fault, and else at the field.
    pub(super) fn require_assigned(
        &self,
        fields: &BlankFinals,
        constructor: Option<Position>,
    ) -> Result<()> {
        let Some(field) = fields.first_unassigned() else { return Ok(()) };
        let name = &self.program.fields[field].name;
        let position = constructor.unwrap_or(self.fields[field].position);
        error(position, format!("the final field `{name}` might not have been initialised"))
    }

    pub(super) fn refuse_constructor_cycles(&self) -> Result<()> {
        for (method, signature) in self.signatures.iter() {
            let Some(call) = signature.delegation() else { continue };
            let count = self.classes[self.program.methods[method].class].methods["<init>"].len();
            let chain =
                std::iter::successors(signature.delegate, |&next| self.signatures[next].delegate);
            if chain.take(count).any(|next| next == method) {
                return error(call.position, "this constructor ends up calling itself");
            }
        }
        Ok(())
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
    fn initialiser(mut self, fields: BlankFinals) -> Result<BlankFinals> {
        let mut code = Vec::new();
        for member in self.checker.initialisers(self.class, self.is_static) {
            match member {
                Member::Field(variable) => {
                    let position = variable.name.position;
                    let field = self.checker.classes[self.class].fields[variable.name.text];
                    self.context = Context::Initialiser(Some(field));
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
                    self.context = Context::Initialiser(None);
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
        self.finish(code, fields)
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
