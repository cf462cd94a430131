//! The source as parsed, before names and types are resolved.

use guest_program::{
    Annotation, AnnotationValue, Arithmetic, Condition, Position, Primitive, Value,
};

#[derive(Default)]
pub struct File<'s> {
    pub package: Vec<&'s str>,
    pub imports: Vec<Import<'s>>,
    /// Nested classes too, each after the class around it.
    pub classes: Vec<ClassDecl<'s>>,
    /// Every declaration that has annotations.
    pub annotated: Vec<Annotated<'s>>,
    /// The greatest depth, counting the height of expressions.
    pub nesting: u32,
}

pub struct Import<'s> {
    pub path: Path<'s>,
    /// Whether `.*` follows.
    pub is_on_demand: bool,
}

/// A dotted name.
pub struct Path<'s> {
    pub parts: Vec<&'s str>,
    pub position: Position,
}

pub struct Annotated<'s> {
    pub site: Site,
    /// The class around the declaration, as an index into [`File::classes`].
    pub class: Option<usize>,
    pub annotations: Vec<AnnotationUse<'s>>,
}

pub struct AnnotationUse<'s> {
    pub path: Path<'s>,
    pub annotation: Annotation,
}

/// A kind of declaration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    Class,
    AnnotationType,
    Element,
    Field,
    Method,
    Constructor,
    Initialiser,
    /// A parameter or a local variable.
    Variable,
}

#[derive(Clone, Copy)]
pub struct Name<'s> {
    pub text: &'s str,
    pub position: Position,
}

#[derive(Clone, Copy, Default)]
pub struct Modifiers {
    pub is_static: bool,
    pub is_final: bool,
    pub access: Access,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Private,
    #[default]
    Package,
    Protected,
    Public,
}

pub enum ClassKind<'s> {
    Class,
    Annotation(Vec<Element<'s>>),
}

/// What an annotation type declares.
pub struct Element<'s> {
    pub ty: TypeName<'s>,
    pub name: Name<'s>,
    pub default: Option<AnnotationValue>,
}

pub struct ClassDecl<'s> {
    pub name: Name<'s>,
    pub kind: ClassKind<'s>,
    pub modifiers: Modifiers,
    /// An index into [`File::classes`].
    pub outer: Option<usize>,
    pub members: Vec<Member<'s>>,
}

pub enum Member<'s> {
    Field(Variable<'s>),
    Method(MethodDecl<'s>),
    Initialiser(Modifiers, Stmt<'s>),
}

pub struct MethodDecl<'s> {
    pub modifiers: Modifiers,
    pub annotations: Vec<Annotation>,
    /// `<init>` for a constructor.
    pub name: Name<'s>,
    pub result: Option<TypeName<'s>>,
    pub parameters: Vec<Variable<'s>>,
    pub throws: Vec<Path<'s>>,
    pub body: Vec<Stmt<'s>>,
    pub closing_brace: Position,
}

pub struct Variable<'s> {
    pub modifiers: Modifiers,
    pub ty: TypeName<'s>,
    pub name: Name<'s>,
    pub initialiser: Option<Expr<'s>>,
}

#[derive(Clone)]
pub struct TypeName<'s> {
    pub base: BaseName<'s>,
    pub dimensions: u8,
    pub position: Position,
}

#[derive(Clone)]
pub enum BaseName<'s> {
    Primitive(Primitive),
    /// The parts of a dotted name, shared by the variables of one declaration.
    Class(std::rc::Rc<(Vec<&'s str>, ArgumentName<'s>)>),
}

pub enum ArgumentName<'s> {
    None,
    /// `<>`.
    Diamond,
    Exact(TypeName<'s>),
    /// `<?>`.
    Any,
    Extends(TypeName<'s>),
    Super(TypeName<'s>),
}

impl TypeName<'_> {
    pub fn is_var(&self) -> bool {
        matches!(&self.base, BaseName::Class(parts)
            if self.dimensions == 0 && matches!((&parts.0[..], &parts.1), (["var"], ArgumentName::None)))
    }

    pub fn is_diamond(&self) -> bool {
        matches!(&self.base, BaseName::Class(parts) if matches!(parts.1, ArgumentName::Diamond))
    }
}

pub struct Stmt<'s> {
    pub kind: StmtKind<'s>,
    pub position: Position,
}

pub enum StmtKind<'s> {
    Block(Vec<Stmt<'s>>),
    Declare(Vec<Variable<'s>>),
    Evaluate(Expr<'s>),
    If(Expr<'s>, Box<Stmt<'s>>, Option<Box<Stmt<'s>>>),
    Loop(Box<LoopDecl<'s>>),
    Labelled(Name<'s>, Box<Stmt<'s>>),
    Break(Option<Name<'s>>),
    Continue(Option<Name<'s>>),
    Return(Option<Expr<'s>>),
}

pub struct LoopDecl<'s> {
    pub head: LoopHead<'s>,
    pub body: Stmt<'s>,
}

pub enum LoopHead<'s> {
    /// `while` too.
    For {
        setup: Vec<Stmt<'s>>,
        condition: Option<Expr<'s>>,
        step: Vec<Stmt<'s>>,
    },
    DoWhile(Expr<'s>),
    ForEach(Variable<'s>, Expr<'s>),
}

pub struct Expr<'s> {
    pub kind: ExprKind<'s>,
    pub operands: Vec<Expr<'s>>,
    pub position: Position,
    pub height: u32,
    pub is_parenthesised: bool,
}

/// Each kind's comment lists its operands.
pub enum ExprKind<'s> {
    Literal(Primitive, Value),
    String(String),
    Null,
    This,
    Name(&'s str),
    /// The object or class.
    Select(&'s str),
    /// The array and the index.
    Index,
    /// The arguments. `this(…)` has the name `<init>`.
    Call(&'s str),
    /// The object or class, then the arguments.
    QualifiedCall(&'s str),
    /// The arguments.
    New(TypeName<'s>),
    /// The lengths of the outer dimensions.
    NewArray(TypeName<'s>),
    /// The elements.
    ArrayLiteral(Option<TypeName<'s>>),
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// The target and the value.
    Assign(Option<Arithmetic>),
    /// `++` or `--` of the target.
    Step {
        op: Arithmetic,
        is_postfix: bool,
    },
    Conditional,
    Cast(TypeName<'s>),
    InstanceOf(TypeName<'s>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnaryOp {
    Plus,
    Minus,
    Complement,
    Not,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BinaryOp {
    Arithmetic(Arithmetic),
    Compare(Condition),
    And,
    Or,
}

impl BinaryOp {
    /// Each operator's symbol and precedence.
    pub const ALL: [(&'static str, Self, u8); 19] = [
        ("+", Self::Arithmetic(Arithmetic::Add), 9),
        ("-", Self::Arithmetic(Arithmetic::Sub), 9),
        ("*", Self::Arithmetic(Arithmetic::Mul), 10),
        ("/", Self::Arithmetic(Arithmetic::Div), 10),
        ("%", Self::Arithmetic(Arithmetic::Mod), 10),
        ("<<", Self::Arithmetic(Arithmetic::LShift), 8),
        (">>", Self::Arithmetic(Arithmetic::RShift), 8),
        (">>>", Self::Arithmetic(Arithmetic::URShift), 8),
        ("<", Self::Compare(Condition::Lt), Self::RELATIONAL),
        ("<=", Self::Compare(Condition::Le), Self::RELATIONAL),
        (">", Self::Compare(Condition::Gt), Self::RELATIONAL),
        (">=", Self::Compare(Condition::Ge), Self::RELATIONAL),
        ("==", Self::Compare(Condition::Eq), 6),
        ("!=", Self::Compare(Condition::Ne), 6),
        ("&", Self::Arithmetic(Arithmetic::And), 5),
        ("^", Self::Arithmetic(Arithmetic::Xor), 4),
        ("|", Self::Arithmetic(Arithmetic::Or), 3),
        ("&&", Self::And, 2),
        ("||", Self::Or, 1),
    ];
    pub const RELATIONAL: u8 = 7;

    pub fn from_symbol(symbol: &str) -> Option<(Self, u8)> {
        let &(_, op, precedence) = Self::ALL.iter().find(|entry| entry.0 == symbol)?;
        Some((op, precedence))
    }

    pub fn symbol(self) -> &'static str {
        let entry = Self::ALL.iter().find(|entry| entry.1 == self);
        entry.expect("the table is complete").0
    }
}
