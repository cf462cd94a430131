//! From the text of one Java file to its syntax tree.

mod lexer;
mod literal;
mod parser;
pub mod syntax;

use guest_program::Position;

pub const MAX_SOURCE_BYTES: usize = 8 << 20;
/// The limit on nested classes and statements, and on the height of one expression.
pub const MAX_NESTING: u32 = 500;
/// As on the JVM, the limit on a method's parameters and on an array's dimensions.
pub const MAX_PARAMETERS: usize = 255;

/// The first thing wrong with a source file. Shown after its name and a colon.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{position}: error: {message}")]
pub struct SourceError {
    pub position: Position,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, SourceError>;

/// Recurses up to [`MAX_NESTING`] levels deep, so the caller makes room on the stack.
pub fn parse(source: &str) -> Result<syntax::File<'_>> {
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!("the file is larger than {} MiB", MAX_SOURCE_BYTES >> 20);
        return error(Position { line: 1, column: 1 }, message);
    }
    parser::parse(lexer::tokens(source)?)
}

pub fn error<T>(position: Position, message: impl Into<String>) -> Result<T> {
    Err(SourceError { position, message: message.into() })
}

pub fn unsupported<T>(position: Position, what: impl std::fmt::Display) -> Result<T> {
    error(position, format!("{what} is outside the Java subset"))
}

pub fn too_deep<T>(position: Position) -> Result<T> {
    let message = format!("the code nests more than {MAX_NESTING} levels deep; split it up");
    error(position, message)
}
