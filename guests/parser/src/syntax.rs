//! The source as parsed, before names and types are resolved.

use guest_program::{Annotation, Arithmetic, Condition, Position, Primitive, Value};

pub struct File<'s> {
    /// Nested classes too, each after the class around it.
    pub classes: Vec<ClassDecl<'s>>,
    pub nesting: u32,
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
    pub is_public: bool,
    pub is_private: bool,
}

pub struct ClassDecl<'s> {
    pub name: Name<'s>,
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
    /// `<?>` or `<? extends T>`.
    Wildcard(Option<TypeName<'s>>),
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
