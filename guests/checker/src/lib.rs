//! Resolves names and types, enforces Java's rules, and lowers what is only shorthand.
//!
//! The classes and their members are declared first, and then each body is checked in turn.

mod annotation;
mod asserts;
mod assigned;
mod body;
mod call;
mod code;
mod creation;
mod expression;
mod inherited;
mod initialisation;
mod library;
mod members;
mod names;
mod operator;
mod poly;
mod statement;
mod throws;
mod type_names;
mod types;
mod variable;

use assigned::BlankFinals;
use body::Body;
use cranelift_entity::PrimaryMap;
use guest_parser::syntax::{Access, Expr, ExprKind, File, MethodDecl, Modifiers, Name, StmtKind};
use guest_parser::{Result, Source, error};
use guest_program::{ClassId, FieldId, MethodId, Position, Program, ShapeId, Type, Value};
use names::LibraryClass;
use rustc_hash::FxHashMap;
use throws::Throwable;
use types::Ty;

pub use guest_parser::{MAX_NESTING, MAX_SOURCE_BYTES, Refusal, SourceError};

/// Parses and checks the text of one Java file.
pub fn check(source: &str) -> Result<Program> {
    check_named(source, "")
}

/// As [`check`], for a file whose name, without `.java`, can choose among classes with a `main`.
pub fn check_named(source: &str, file_stem: &str) -> Result<Program> {
    let translated = Source::new(source)?;
    guest_program::with_room_for(2 * MAX_NESTING, || {
        check_file(source, &guest_parser::parse(&translated)?, file_stem)
    })
}

fn check_file(source: &str, file: &File, file_stem: &str) -> Result<Program> {
    let mut checker = Checker {
        file,
        program: Program {
            source: source.to_owned(),
            classes: PrimaryMap::default(),
            fields: PrimaryMap::default(),
            methods: PrimaryMap::default(),
            strings: PrimaryMap::default(),
            shapes: PrimaryMap::default(),
            entry: MethodId(0),
            initialisers_running: FieldId(0),
            warming_up: None,
            main: None,
            has_covariant_arrays: false,
            has_reference_objects: false,
            nesting: file.nesting,
        },
        main_class: ClassId(0),
        imported: FxHashMap::default(),
        class_names: FxHashMap::default(),
        classes: PrimaryMap::default(),
        fields: PrimaryMap::default(),
        signatures: PrimaryMap::default(),
        shapes: FxHashMap::default(),
        depth: 0,
    };
    checker.declare_classes()?;
    checker.declare_imports()?;
    for class in checker.classes.keys() {
        checker.declare_members(class)?;
    }
    checker.check_annotations()?;
    checker.choose_main(file_stem);
    checker.declare_initialisers()?;
    // Before the constructors, which go on from what the initialisers assigned.
    checker.define_initialisers()?;
    for method in checker.signatures.keys() {
        if let Some(declaration) = checker.signatures[method].declaration {
            Body::new(&mut checker, method).method(declaration)?;
        }
    }
    checker.refuse_constructor_cycles()?;
    Ok(checker.program)
}

struct Checker<'s> {
    file: &'s File<'s>,
    program: Program,
    /// The class whose `main` runs, and so is initialised from the start.
    main_class: ClassId,
    /// The classes of the library that have a simple name here.
    imported: FxHashMap<&'s str, LibraryClass>,
    /// By the class around it, and its name.
    class_names: FxHashMap<(Option<ClassId>, &'s str), ClassId>,
    classes: PrimaryMap<ClassId, Members<'s>>,
    fields: PrimaryMap<FieldId, FieldEntry<'s>>,
    signatures: PrimaryMap<MethodId, Signature<'s>>,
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
    /// The instance fields that are `final` and have no initialiser, as the initialisers leave them.
    blank_finals: BlankFinals,
    main: Option<MethodId>,
}

struct FieldEntry<'s> {
    ty: Ty,
    modifiers: Modifiers,
    position: Position,
    initialiser: Option<&'s Expr<'s>>,
    /// Once it has been looked for, the value of a `final` field with a constant initialiser.
    constant: Option<Option<Value>>,
}

struct Signature<'s> {
    /// Without `this`.
    parameters: Vec<Ty>,
    result: Ty,
    throws: Vec<Throwable>,
    access: Access,
    declaration: Option<&'s MethodDecl<'s>>,
    /// The constructor that its `this(…)` calls, once that is checked.
    delegate: Option<MethodId>,
}

impl<'s> Signature<'s> {
    /// The `this(…)` that a constructor starts with.
    fn delegation(&self) -> Option<&'s Expr<'s>> {
        let declaration =
            self.declaration.filter(|declaration| declaration.name.text == "<init>")?;
        match &declaration.body.first()?.kind {
            StmtKind::Evaluate(call @ Expr { kind: ExprKind::Call("<init>"), .. }) => Some(call),
            _ => None,
        }
    }
}

impl<'s> Checker<'s> {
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
