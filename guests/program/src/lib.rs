//! A checked Java program: what the front end makes, and the interpreter and compiler read.
//!
//! Names are resolved, every conversion is explicit, and generics are erased to casts.

mod annotation;
pub mod arithmetic;
mod character;
mod code;
mod stack;
mod types;

pub use annotation::{Annotation, AnnotationArgument, AnnotationValue, AnnotationValueKind};
pub use code::*;
pub use guest_references::ReferenceKind;
pub use stack::with_room_for;
pub use types::{Class, Primitive, Type, Value, ValueKind};

use cranelift_entity::{PrimaryMap, entity_impl};
use std::fmt;

/// A class declared in the program.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClassId(pub u32);
entity_impl!(ClassId, "");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldId(pub u32);
entity_impl!(FieldId, "");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MethodId(pub u32);
entity_impl!(MethodId, "");

/// A parameter, a local variable or `this`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalId(pub u32);
entity_impl!(LocalId, "");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StringId(pub u32);
entity_impl!(StringId, "");

/// A type that objects are made of or tested against at run time.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ShapeId(pub u32);
entity_impl!(ShapeId, "");

/// A place in the source. Both numbers count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// The text that positions refer to.
    pub source: String,
    pub classes: PrimaryMap<ClassId, ClassInfo>,
    pub fields: PrimaryMap<FieldId, Field>,
    pub methods: PrimaryMap<MethodId, Method>,
    pub strings: PrimaryMap<StringId, String>,
    pub shapes: PrimaryMap<ShapeId, Type>,
    /// A synthetic `static void <entry>()` that initialises the main class, and lastly calls any `main`.
    pub entry: MethodId,
    /// A synthetic static `int`: how many static initialisers are running.
    pub initialisers_running: FieldId,
    /// A synthetic static `boolean` that `isWarmUp` reads, if the program calls that.
    pub warming_up: Option<FieldId>,
    /// The main class's `public static void main(String[])`.
    pub main: Option<MethodId>,
    /// Whether an array can be seen through a wider array type, so that stores need a check.
    pub has_covariant_arrays: bool,
    /// Whether it makes weak, soft or phantom references, and so can tell when an object dies.
    pub has_reference_objects: bool,
    /// How deeply statements and expressions nest in the source.
    pub nesting: u32,
}

#[derive(Clone, Debug)]
pub struct ClassInfo {
    pub name: String,
    /// What must run before `new`, if the class is initialised at its first use.
    pub initialisation: Option<Statement>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub class: ClassId,
    pub ty: Type,
    pub is_static: bool,
}

#[derive(Clone, Debug)]
pub struct Method {
    /// `<init>` for a constructor and `<clinit>` for a static initialiser.
    pub name: String,
    pub class: ClassId,
    pub is_static: bool,
    pub is_public: bool,
    /// The first so many locals are the arguments, `this` included.
    pub argument_count: usize,
    pub locals: PrimaryMap<LocalId, Type>,
    pub result: Option<Type>,
    pub body: Vec<Statement>,
    pub annotations: Vec<Annotation>,
    pub position: Position,
}

/// What ends a program early. The subset has no `catch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exception {
    Arithmetic,
    NullPointer,
    ArrayIndexOutOfBounds,
    NegativeArraySize,
    ClassCast,
    ArrayStore,
    IllegalArgument,
    IllegalState,
    /// From `Asserts`.
    Assertion,
    StackOverflow,
    OutOfMemory,
    /// Any but the two above, thrown under a static initialiser.
    InInitializer,
}

impl Program {
    /// `Class.method`.
    pub fn method_name(&self, method: MethodId) -> String {
        let method = &self.methods[method];
        format!("{}.{}", self.classes[method.class].name, method.name)
    }

    /// As in `static int Main.add(int, long[])`.
    pub fn signature(&self, id: MethodId) -> String {
        let method = &self.methods[id];
        let parameters: Vec<_> = method.parameters().map(|ty| self.type_name(ty)).collect();
        format!(
            "{}{}{} {}({})",
            if method.is_public { "public " } else { "" },
            if method.is_static { "static " } else { "" },
            (method.result).map_or("void".to_owned(), |ty| self.type_name(ty)),
            self.method_name(id),
            parameters.join(", "),
        )
    }

    pub fn type_name(&self, ty: Type) -> String {
        ty.name(|class| &self.classes[class].name)
    }
}

impl Method {
    /// The types of the arguments, starting with `this` if there is one.
    pub fn arguments(&self) -> impl Iterator<Item = Type> {
        self.locals.values().take(self.argument_count).copied()
    }

    /// As [`Self::arguments`], without `this`.
    pub fn parameters(&self) -> impl Iterator<Item = Type> {
        self.arguments().skip(usize::from(!self.is_static))
    }

    pub fn has_annotation(&self, name: &str) -> bool {
        self.annotation(name).is_some()
    }

    pub fn annotation(&self, name: &str) -> Option<&Annotation> {
        self.annotations.iter().find(|each| each.name == name)
    }
}

impl Exception {
    pub const ALL: [Self; 12] = [
        Self::Arithmetic,
        Self::NullPointer,
        Self::ArrayIndexOutOfBounds,
        Self::NegativeArraySize,
        Self::ClassCast,
        Self::ArrayStore,
        Self::IllegalArgument,
        Self::IllegalState,
        Self::Assertion,
        Self::StackOverflow,
        Self::OutOfMemory,
        Self::InInitializer,
    ];

    pub fn java_name(self) -> &'static str {
        match self {
            Self::Arithmetic => "java.lang.ArithmeticException",
            Self::NullPointer => "java.lang.NullPointerException",
            Self::ArrayIndexOutOfBounds => "java.lang.ArrayIndexOutOfBoundsException",
            Self::NegativeArraySize => "java.lang.NegativeArraySizeException",
            Self::ClassCast => "java.lang.ClassCastException",
            Self::ArrayStore => "java.lang.ArrayStoreException",
            Self::IllegalArgument => "java.lang.IllegalArgumentException",
            Self::IllegalState => "java.lang.IllegalStateException",
            Self::Assertion => "java.lang.RuntimeException",
            Self::StackOverflow => "java.lang.StackOverflowError",
            Self::OutOfMemory => "java.lang.OutOfMemoryError",
            Self::InInitializer => "java.lang.ExceptionInInitializerError",
        }
    }
}

impl From<guest_references::OutOfMemory> for Exception {
    fn from(_: guest_references::OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.java_name())
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}
