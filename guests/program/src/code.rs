//! The statements and expressions of a checked method.

use super::{
    FieldId, LocalId, MethodId, Position, Primitive, ReferenceKind, ShapeId, StringId, Type, Value,
    ValueKind,
};

#[derive(Clone, Debug)]
pub enum Statement {
    /// Evaluates the expression and drops its value, if it has one.
    Evaluate(Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
    /// Repeats its statements until one leaves it.
    Loop(Vec<Statement>),
    /// Statements that [`Statement::Break`] can leave.
    Labelled(Label, Vec<Statement>),
    /// Goes on after the enclosing statement with that label. `continue` is one too.
    Break(Label),
    Return(Option<Expression>),
    /// These locals hold nothing: they go out of scope, or are declared without a value.
    Forget(Vec<LocalId>),
}

/// Unique within a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

#[derive(Clone, Debug)]
pub struct Expression {
    pub kind: ExpressionKind,
    /// `None` for `void`.
    pub value: Option<ValueKind>,
    pub position: Position,
}

/// Operands are evaluated from left to right.
#[derive(Clone, Debug)]
pub enum ExpressionKind {
    Constant(Value),
    Read(Place),
    /// Evaluates the place's operands, then the value; then checks the place and stores.
    /// Its value is the one stored.
    Assign(Place, Box<Expression>),
    Length(Box<Expression>),
    Negate(Box<Expression>),
    /// The operands are of the result's kind, except that a shift count is an `int`.
    Arithmetic(Arithmetic, Box<[Expression; 2]>),
    Compare(Condition, Box<[Expression; 2]>),
    Convert(Primitive, Box<Expression>),
    Not(Box<Expression>),
    And(Box<[Expression; 2]>),
    Or(Box<[Expression; 2]>),
    Conditional(Box<[Expression; 3]>),
    /// An instance method's first argument is checked for null after the last is evaluated.
    Call(MethodId, Vec<Expression>),
    Library(Library, Vec<Expression>),
    /// A zeroed object; its constructor is a separate call.
    New(ShapeId),
    NewArray(ShapeId, Box<Expression>),
    InstanceOf(ShapeId, Box<Expression>),
    Cast(ShapeId, Box<Expression>),
    /// Runs the statements, which do not jump out, and then evaluates the expression.
    /// The locals are temporaries, dead from then on.
    Block(Vec<Statement>, Box<Expression>, Vec<LocalId>),
}

#[derive(Clone, Debug)]
pub enum Place {
    Local(LocalId),
    Static(FieldId),
    Field(FieldId, Box<Expression>),
    /// The static element type, then the array and the index.
    Element(Type, Box<[Expression; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Mod,
    And,
    Or,
    Xor,
    LShift,
    RShift,
    URShift,
}

/// With a NaN operand only `Ne` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// The four predicates of `java.lang.Character`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CharacterClass {
    Digit,
    LowerCase,
    UpperCase,
    Whitespace,
}

/// How the line starts that a failed assertion prints. Its arguments follow, one on each line.
pub const ASSERTION_PREFIX: &str = "Failed: ";

/// The part of the class library that programs can call. A receiver is the first argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Library {
    PrintBoolean,
    PrintChar,
    PrintInt,
    PrintLong,
    PrintString(StringId),
    FloatToIntBits,
    DoubleToLongBits,
    Is(CharacterClass),
    Gc,
    /// Takes the referent and the queue, either of which may be null.
    NewReference(ReferenceKind),
    NewQueue,
    /// The receiver's kind is `None` where only its class at run time tells.
    Get(Option<ReferenceKind>),
    RefersTo(Option<ReferenceKind>),
    Clear,
    Enqueue,
    Poll,
    /// `ReferenceQueue.remove`: waits up to a number of milliseconds, or for ever if that is 0.
    Remove,
    ReachabilityFence,
    /// `Thread.sleep`.
    Sleep,
    /// `WhiteBox.concurrentGC…`.
    ControlMarker(guest_references::Command),
    /// Throws [`crate::Exception::Assertion`] unless its argument is true.
    Assert,
}

/// A service of the runtime. Each takes at most two arguments, none of them floating-point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RuntimeCall {
    /// A receiver is not null.
    Library(Library),
    /// Whether an object, not null, is of this type.
    IsInstance(ShapeId),
    /// Whether an array can hold a value.
    CanStore,
}

impl RuntimeCall {
    /// Whether the collector can run during the call. No other call can throw.
    pub fn is_safepoint(self) -> bool {
        matches!(
            self,
            Self::Library(
                Library::Gc
                    | Library::NewReference(_)
                    | Library::NewQueue
                    | Library::Remove
                    | Library::Sleep
                    | Library::ControlMarker(_)
                    | Library::Assert
            )
        )
    }
}

impl Arithmetic {
    pub fn is_shift(self) -> bool {
        matches!(self, Self::LShift | Self::RShift | Self::URShift)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::Div | Self::Mod)
    }

    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor)
    }
}

impl Condition {
    /// The opposite condition, for operands that are not floating-point.
    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }

    /// The same condition with its operands exchanged.
    pub fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }

    pub fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Self::Eq => left == right,
            Self::Ne => left != right,
            Self::Lt => left < right,
            Self::Le => left <= right,
            Self::Gt => left > right,
            Self::Ge => left >= right,
        }
    }
}

impl Library {
    pub fn has_receiver(self) -> bool {
        matches!(
            self,
            Self::Get(_)
                | Self::RefersTo(_)
                | Self::Clear
                | Self::Enqueue
                | Self::Poll
                | Self::Remove
        )
    }
}

impl ExpressionKind {
    /// The expressions directly inside, in source order, without those in a block's statements.
    pub fn operands(&self) -> impl Iterator<Item = &Expression> {
        use std::slice::from_ref;
        let (first, second): (&[Expression], &[Expression]) = match self {
            Self::Constant(_) | Self::New(_) => (&[], &[]),
            Self::Read(place) => (place.operands(), &[]),
            Self::Assign(place, value) => (place.operands(), from_ref(value)),
            Self::Length(operand)
            | Self::Negate(operand)
            | Self::Convert(_, operand)
            | Self::Not(operand)
            | Self::NewArray(_, operand)
            | Self::InstanceOf(_, operand)
            | Self::Cast(_, operand)
            | Self::Block(_, operand, _) => (from_ref(operand), &[]),
            Self::Arithmetic(_, pair)
            | Self::Compare(_, pair)
            | Self::And(pair)
            | Self::Or(pair) => (&**pair, &[]),
            Self::Conditional(operands) => (&**operands, &[]),
            Self::Call(_, arguments) | Self::Library(_, arguments) => (arguments, &[]),
        };
        first.iter().chain(second)
    }
}

impl Place {
    pub fn operands_mut(&mut self) -> &mut [Expression] {
        match self {
            Self::Local(_) | Self::Static(_) => &mut [],
            Self::Field(_, object) => std::slice::from_mut(object),
            Self::Element(_, operands) => &mut **operands,
        }
    }

    pub fn operands(&self) -> &[Expression] {
        match self {
            Self::Local(_) | Self::Static(_) => &[],
            Self::Field(_, object) => std::slice::from_ref(object),
            Self::Element(_, operands) => &**operands,
        }
    }
}

/// Calls `visit` on each expression in the statements, until it returns `None`.
pub fn walk(
    statements: &[Statement],
    visit: &mut impl FnMut(&Expression) -> Option<()>,
) -> Option<()> {
    fn inside(
        expression: &Expression,
        visit: &mut impl FnMut(&Expression) -> Option<()>,
    ) -> Option<()> {
        visit(expression)?;
        if let ExpressionKind::Block(statements, ..) = &expression.kind {
            walk(statements, visit)?;
        }
        (expression.kind.operands()).try_for_each(|operand| inside(operand, visit))
    }
    statements.iter().try_for_each(|statement| match statement {
        Statement::Evaluate(value) | Statement::Return(Some(value)) => inside(value, visit),
        Statement::If(condition, then, otherwise) => {
            inside(condition, visit)?;
            walk(then, visit)?;
            walk(otherwise, visit)
        }
        Statement::Loop(body) | Statement::Labelled(_, body) => walk(body, visit),
        Statement::Break(_) | Statement::Return(None) | Statement::Forget(_) => Some(()),
    })
}
