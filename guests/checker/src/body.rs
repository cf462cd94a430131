//! The state of checking one method: its locals, scopes and labels.

use super::assigned::{BlankFinals, Fault, Mentions, Variable};
use super::code::Typed;
use super::statement::Target;
use super::types::Ty;
use super::{Checker, already_defined};
use cranelift_entity::PrimaryMap;
use guest_parser::syntax::{MethodDecl, Name};
use guest_parser::{Result, beyond_limit, error};
use guest_program::{
    Class, ClassId, FieldId, Label, LocalId, MethodId, Place, Position, Statement, Type, Value,
};
use rustc_hash::FxHashMap;

/// As on the JVM.
const MAX_LOCALS: usize = 65_535;

pub struct Body<'c, 's> {
    pub(super) checker: &'c mut Checker<'s>,
    pub method: MethodId,
    pub class: ClassId,
    pub is_static: bool,
    pub variables: FxHashMap<&'s str, Local>,
    pub targets: Vec<Target<'s>>,
    pub mentions: Mentions<'s>,
    pub context: Context,
    /// The local of each variable and temporary so far.
    pub declared: Vec<LocalId>,
    locals: PrimaryMap<LocalId, Type>,
    /// Locals that are out of scope. Reusing them keeps frames, and the compiler's state, small.
    spare: FxHashMap<Type, Vec<LocalId>>,
    /// The locals in scope, in order. A temporary has no name.
    scope: Vec<(Option<&'s str>, LocalId)>,
    labels: u32,
}

/// Where the code that is being checked stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Method,
    Constructor,
    /// The arguments of `this(…)`, which run before there is an object to speak of.
    Delegation,
    /// An initialiser block, or the initialiser of this field.
    Initialiser(Option<FieldId>),
}

#[derive(Clone)]
pub struct Local {
    pub id: LocalId,
    pub ty: Ty,
    pub is_read_only: bool,
    pub constant: Option<Value>,
}

impl<'c, 's> Body<'c, 's> {
    pub(super) fn new(checker: &'c mut Checker<'s>, method: MethodId) -> Self {
        let (class, is_static) = {
            let method = &checker.program.methods[method];
            (method.class, method.is_static)
        };
        let mut locals = PrimaryMap::default();
        if !is_static {
            locals.push(Type::Class(Class::Declared(class), 0));
        }
        Self {
            checker,
            method,
            class,
            is_static,
            variables: FxHashMap::default(),
            targets: Vec::new(),
            mentions: Mentions::default(),
            context: Context::Method,
            declared: Vec::new(),
            locals,
            spare: FxHashMap::default(),
            scope: Vec::new(),
            labels: 0,
        }
    }

    pub fn method(mut self, declaration: &'s MethodDecl<'s>) -> Result<()> {
        let types = self.checker.signatures[self.method].parameters.clone();
        for (parameter, ty) in declaration.parameters.iter().zip(types) {
            self.declare(parameter.name, ty, parameter.modifiers.is_final)?;
        }
        let position = declaration.name.position;
        let mut code = Vec::new();
        let mut statements = &declaration.body[..];
        let mut fields = BlankFinals::default();
        if self.is_static {
            code.extend(self.checker.initialise(self.class, position));
        } else if declaration.name.text == "<init>" {
            fields = self.checker.classes[self.class].blank_finals.clone();
            if let Some(call) = self.checker.signatures[self.method].delegation() {
                code.push(self.delegate_constructor(call)?.statement());
                statements = &statements[1..];
                fields = fields.completed();
            } else {
                code.extend(self.initialise_fields(position)?);
            }
            self.context = Context::Constructor;
        }
        if self.statements(statements, &mut code)? && declaration.result.is_some() {
            return error(declaration.closing_brace, "a return statement is missing");
        }
        let fields = self.finish(code, fields)?;
        self.checker.require_assigned(&fields, Some(position))
    }

    /// Makes `code` the method's body, and returns the fields as it leaves them.
    pub fn finish(&mut self, code: Vec<Statement>, mut fields: BlankFinals) -> Result<BlankFinals> {
        let method = &mut self.checker.program.methods[self.method];
        method.locals = std::mem::take(&mut self.locals);
        method.body = code;
        if method.locals.len() > MAX_LOCALS {
            let message = format!("a method has at most {MAX_LOCALS} variables at once");
            return beyond_limit(method.position, message);
        }
        match fields.follow(method, &self.mentions) {
            None => Ok(fields),
            Some((Fault::Unassigned, position)) => {
                let name = self.mentions.uses[&position];
                error(position, format!("`{name}` might not have been initialised"))
            }
            Some((Fault::AssignedTwice(variable), position)) => {
                let name = match variable {
                    Variable::Local(local) => self.mentions.blank_locals[&local],
                    Variable::Field(field) => &self.checker.program.fields[field].name,
                };
                error(position, format!("`{name}` is final, and might already have been assigned"))
            }
        }
    }

    pub fn this(&self, position: Position) -> Result<Typed> {
        if self.is_static {
            return error(position, "there is no `this` in static code");
        }
        if self.context == Context::Delegation {
            return error(position, "there is no `this` in the arguments of `this(…)`");
        }
        let this = LocalId(0);
        Ok(Typed::read(Place::Local(this), self.locals[this], position))
    }

    pub fn declare(&mut self, name: Name<'s>, ty: Ty, is_read_only: bool) -> Result<LocalId> {
        let id = self.new_local(Some(name.text), ty.erased());
        let local = Local { id, ty, is_read_only, constant: None };
        match self.variables.insert(name.text, local) {
            Some(_) => already_defined("variable", name),
            None => Ok(id),
        }
    }

    /// Declares a `final` variable without an initialiser, in a local that no other has.
    pub fn declare_blank_final(&mut self, name: Name<'s>, ty: Ty) -> Result<LocalId> {
        let fresh = self.locals.push(ty.erased());
        self.spare.entry(ty.erased()).or_default().push(fresh);
        self.mentions.blank_locals.insert(fresh, name.text);
        self.declare(name, ty, false)
    }

    /// Adds to `code` the store of a value in a temporary, and returns the read of it.
    pub fn temporary(&mut self, value: Typed, code: &mut Vec<Statement>) -> (LocalId, Typed) {
        let id = self.new_local(None, value.ty.erased());
        let (ty, position) = (value.ty.clone(), value.position());
        code.push(value.assigned_to(Place::Local(id), position).statement());
        (id, Typed::read(Place::Local(id), ty, position))
    }

    pub fn new_local(&mut self, name: Option<&'s str>, ty: Type) -> LocalId {
        let spare = self.spare.get_mut(&ty).and_then(Vec::pop);
        let id = spare.unwrap_or_else(|| self.locals.push(ty));
        self.scope.push((name, id));
        self.declared.push(id);
        id
    }

    /// Runs `check` in a scope of its own, and also returns the locals that it made.
    pub fn scoped<T>(
        &mut self,
        check: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<LocalId>)> {
        let outer = self.scope.len();
        let checked = check(self)?;
        let ended = self.scope.drain(outer..).map(|(name, id)| {
            name.map(|name| self.variables.remove(name));
            if !self.mentions.blank_locals.contains_key(&id) {
                self.spare.entry(self.locals[id]).or_default().push(id);
            }
            id
        });
        Ok((checked, ended.collect()))
    }

    /// The locals of the variables that were declared after the first `count`.
    pub fn declared_since(&self, count: usize) -> Vec<LocalId> {
        let mut locals = self.declared[count..].to_vec();
        locals.sort_unstable();
        locals.dedup();
        locals
    }

    /// An expression that needs statements and temporaries before it.
    pub fn with_temporaries(
        &mut self,
        check: impl FnOnce(&mut Self, &mut Vec<Statement>) -> Result<Typed>,
    ) -> Result<Typed> {
        let mut code = Vec::new();
        let (value, temporaries) = self.scoped(|body| check(body, &mut code))?;
        Ok(value.after(code, temporaries))
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }
}
