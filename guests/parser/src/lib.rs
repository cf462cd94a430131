//! From the text of one Java file to its syntax tree.

mod lexer;
mod literal;
mod parser;
mod source;
pub mod syntax;

pub use source::Source;

use guest_program::Position;

pub const MAX_SOURCE_BYTES: usize = 8 << 20;
/// The limit on nested classes and statements, and on the height of one expression.
pub const MAX_NESTING: u32 = 500;

/// The first thing wrong with a source file. Shown after its name and a colon.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{position}: error: {message}")]
pub struct SourceError {
    pub position: Position,
    pub refusal: Refusal,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// javac refuses it too.
    Invalid,
    /// It may be good Java.
    OutsideSubset,
}

pub type Result<T> = std::result::Result<T, SourceError>;

/// Recurses up to [`MAX_NESTING`] levels deep, so the caller makes room on the stack.
pub fn parse(source: &Source) -> Result<syntax::File<'_>> {
    parser::parse(source, lexer::tokens(source)?)
}

pub fn error<T>(position: Position, message: impl Into<String>) -> Result<T> {
    Err(SourceError { position, refusal: Refusal::Invalid, message: message.into() })
}

pub fn unsupported<T>(position: Position, what: impl std::fmt::Display) -> Result<T> {
    beyond_limit(position, format!("{what} is outside the Java subset"))
}

/// For a limit that javac does not have.
pub fn beyond_limit<T>(position: Position, message: String) -> Result<T> {
    Err(SourceError { position, refusal: Refusal::OutsideSubset, message })
}

pub fn too_deep<T>(position: Position) -> Result<T> {
    let message = format!("the code nests more than {MAX_NESTING} levels deep; split it up");
    beyond_limit(position, message)
}
