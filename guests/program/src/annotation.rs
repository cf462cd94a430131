//! Annotations on methods, kept as written for the IR rules.

use super::Position;

#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    /// Without the `@` or any package.
    pub name: String,
    pub arguments: Vec<AnnotationArgument>,
    /// The source text from the `@` on, with each gap between tokens as one space.
    pub text: String,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AnnotationArgument {
    /// `value` where the source names none.
    pub name: String,
    pub value: AnnotationValue,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AnnotationValue {
    pub kind: AnnotationValueKind,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AnnotationValueKind {
    /// A string literal, or several joined by `+`, with escapes resolved.
    String(String),
    /// A dotted name such as `IRNode.STORE_F`.
    Name(String),
    Integer(i64),
    Boolean(bool),
    /// `{a, b}`.
    List(Vec<AnnotationValue>),
}
