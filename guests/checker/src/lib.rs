//! Resolves names and types, enforces Java's rules, and lowers what is only shorthand.
//!
//! This file declares the classes and their members, and then checks each body in turn.

mod assigned;
mod body;
mod call;
mod code;
mod creation;
mod expression;
mod initialisation;
mod library;
mod operator;
mod statement;
mod types;
mod variable;

use body::Body;
use guest_parser::syntax::{Expr, File, Member, MethodDecl, Modifiers, Name, Variable};
use guest_parser::{Result, error};
use guest_program::{
    Class, ClassId, ClassInfo, Entity, Field, FieldId, Method, MethodId, Position, Program,
    ShapeId, Table, Type, Value,
};
use rustc_hash::FxHashMap;
use types::Ty;

pub use guest_parser::{MAX_NESTING, MAX_SOURCE_BYTES, SourceError};

/// Parses and checks the text of one Java file.
pub fn check(source: &str) -> Result<Program> {
    guest_program::with_room_for(2 * MAX_NESTING, || {
        check_file(source, &guest_parser::parse(source)?)
    })
}

fn check_file(source: &str, file: &File) -> Result<Program> {
    let mut checker = Checker {
        file,
        program: Program {
            source: source.to_owned(),
            classes: Table::default(),
            fields: Table::default(),
            methods: Table::default(),
            strings: Table::default(),
            shapes: Table::default(),
            entry: MethodId(0),
            initialisers_running: FieldId(0),
            main: None,
            has_covariant_arrays: false,
            has_reference_objects: false,
            nesting: file.nesting,
        },
        class_names: FxHashMap::default(),
        classes: Table::default(),
        fields: Table::default(),
        signatures: Table::default(),
        shapes: FxHashMap::default(),
        depth: 0,
    };
    checker.declare_classes()?;
    for class in checker.classes.keys() {
        checker.declare_members(class)?;
    }
    checker.declare_initialisers()?;
    for method in checker.signatures.keys() {
        if let Some(declaration) = checker.signatures[method].declaration {
            Body::new(&mut checker, method).method(declaration)?;
        }
    }
    checker.define_initialisers()?;
    Ok(checker.program)
}

/// The class whose `main` runs.
const MAIN_CLASS: ClassId = ClassId(0);
/// Overloads are compared in pairs, so their number is bounded.
const MAX_OVERLOADS: usize = 1000;

struct Checker<'s> {
    file: &'s File<'s>,
    program: Program,
    /// By the class around it, and its name.
    class_names: FxHashMap<(Option<ClassId>, &'s str), ClassId>,
    classes: Table<ClassId, Members<'s>>,
    fields: Table<FieldId, FieldEntry<'s>>,
    signatures: Table<MethodId, Signature<'s>>,
    shapes: FxHashMap<Type, ShapeId>,
    /// How many expressions are being checked, across constants that refer to each other.
    depth: u32,
}

#[derive(Default)]
struct Members<'s> {
    outer: Option<ClassId>,
    fields: FxHashMap<&'s str, FieldId>,
    methods: FxHashMap<&'s str, Vec<MethodId>>,
    /// `<fields>`, which each constructor calls to run the instance initialisers.
    instance_initialiser: Option<MethodId>,
    static_initialiser: Option<MethodId>,
    /// For a class that is initialised at its first use: whether that has begun.
    initialised: Option<FieldId>,
}

struct FieldEntry<'s> {
    ty: Ty,
    modifiers: Modifiers,
    initialiser: Option<&'s Expr<'s>>,
    /// Once it has been looked for, the value of a `final` field with a constant initialiser.
    constant: Option<Option<Value>>,
}

struct Signature<'s> {
    /// Without `this`.
    parameters: Vec<Ty>,
    result: Ty,
    is_private: bool,
    declaration: Option<&'s MethodDecl<'s>>,
}

impl<'s> Checker<'s> {
    fn declare_classes(&mut self) -> Result<()> {
        for declaration in &self.file.classes {
            let outer = declaration.outer.map(ClassId::new);
            let name = declaration.name;
            let id = self.classes.push(Members { outer, ..Members::default() });
            self.program.classes.push(ClassInfo { name: name.text.to_owned() });
            if self.class_names.insert((outer, name.text), id).is_some() {
                return already_defined("class", name);
            }
        }
        Ok(())
    }

    fn declare_members(&mut self, class: ClassId) -> Result<()> {
        for member in &self.file.classes[class.index()].members {
            match member {
                Member::Field(variable) => self.declare_field(class, variable)?,
                Member::Method(declaration) => self.declare_method(class, declaration)?,
                Member::Initialiser(..) => {}
            }
        }
        Ok(())
    }

    fn declare_field(&mut self, class: ClassId, variable: &'s Variable<'s>) -> Result<()> {
        let ty = self.resolve_type(class, &variable.ty)?;
        let id = self.add_field(class, variable.name.text, ty, variable.modifiers);
        self.fields[id].initialiser = variable.initialiser.as_ref();
        match self.classes[class].fields.insert(variable.name.text, id) {
            Some(_) => already_defined("field", variable.name),
            None => Ok(()),
        }
    }

    fn add_field(&mut self, class: ClassId, name: &str, ty: Ty, modifiers: Modifiers) -> FieldId {
        self.program.fields.push(Field {
            name: name.to_owned(),
            class,
            ty: ty.erased(),
            is_static: modifiers.is_static,
        });
        self.fields.push(FieldEntry { ty, modifiers, initialiser: None, constant: None })
    }

    fn declare_method(&mut self, class: ClassId, declaration: &'s MethodDecl<'s>) -> Result<()> {
        let MethodDecl { name, modifiers, .. } = *declaration;
        let mut parameters = Vec::new();
        let mut is_main = false;
        for parameter in &declaration.parameters {
            is_main = name.text == "main" && self.is_string_array(class, &parameter.ty);
            parameters.push(match is_main {
                true => Type::Class(Class::String, 1).into(),
                false => self.resolve_type(class, &parameter.ty)?,
            });
        }
        let result = match &declaration.result {
            Some(ty) => self.resolve_type(class, ty)?,
            None => Ty::Void,
        };
        is_main &= parameters.len() == 1 && result == Ty::Void;

        let overloads = self.classes[class].methods.entry(name.text).or_default();
        let erased = || parameters.iter().map(Ty::erased);
        let clashes = |&other: &MethodId| {
            erased().eq(self.signatures[other].parameters.iter().map(Ty::erased))
        };
        if overloads.iter().any(clashes) {
            return already_defined("method", name);
        }
        if overloads.len() == MAX_OVERLOADS {
            return error(name.position, format!("a method has at most {MAX_OVERLOADS} overloads"));
        }
        overloads.push(MethodId::new(self.signatures.len()));

        let id = self.add_method(class, name.text, modifiers, name.position);
        let method = &mut self.program.methods[id];
        method.annotations.clone_from(&declaration.annotations);
        method.argument_count += parameters.len();
        method.result = (result != Ty::Void).then(|| result.erased());
        self.signatures[id] = Signature {
            parameters,
            result,
            is_private: modifiers.is_private,
            declaration: Some(declaration),
        };
        if is_main && class == MAIN_CLASS && modifiers.is_static && modifiers.is_public {
            self.program.main = Some(id);
        }
        Ok(())
    }

    /// Adds a `void` method without parameters or body.
    fn add_method(
        &mut self,
        class: ClassId,
        name: &str,
        modifiers: Modifiers,
        position: Position,
    ) -> MethodId {
        self.program.methods.push(Method {
            name: name.to_owned(),
            class,
            is_static: modifiers.is_static,
            is_public: modifiers.is_public,
            argument_count: usize::from(!modifiers.is_static),
            locals: Table::default(),
            result: None,
            body: Vec::new(),
            annotations: Vec::new(),
            position,
        });
        self.signatures.push(Signature {
            parameters: Vec::new(),
            result: Ty::Void,
            is_private: false,
            declaration: None,
        })
    }

    fn shape(&mut self, ty: Type) -> ShapeId {
        *(self.shapes.entry(ty)).or_insert_with(|| self.program.shapes.push(ty))
    }

    /// A class and those around it, from the inside out.
    fn enclosing(&self, class: ClassId) -> impl Iterator<Item = ClassId> {
        std::iter::successors(Some(class), |&class| self.classes[class].outer)
    }
}

fn already_defined<T>(what: &str, name: Name) -> Result<T> {
    error(name.position, format!("{what} `{}` is already defined", name.text))
}
