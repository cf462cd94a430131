//! The front end: from the text of one Java file to a checked [`Program`].

mod check;
mod lexer;
mod literal;
mod parser;
mod syntax;

use crate::program::{Position, Program};

pub const MAX_SOURCE_BYTES: usize = 8 << 20;
/// The limit on nested classes and statements, and on the height of one expression.
pub const MAX_NESTING: u32 = 500;
/// As on the JVM, the limit on a method's parameters and on an array's dimensions.
const MAX_PARAMETERS: usize = 255;

/// The first thing wrong with a source file. Shown after its name and a colon.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{position}: error: {message}")]
pub struct SourceError {
    pub position: Position,
    pub message: String,
}

type Result<T> = std::result::Result<T, SourceError>;

pub fn parse(source: &str) -> Result<Program> {
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!("the file is larger than {} MiB", MAX_SOURCE_BYTES >> 20);
        return error(Position { line: 1, column: 1 }, message);
    }
    crate::stack::with_room_for(2 * MAX_NESTING, || {
        check::check(&parser::parse(lexer::tokens(source)?)?)
    })
}

fn error<T>(position: Position, message: impl Into<String>) -> Result<T> {
    Err(SourceError { position, message: message.into() })
}

fn unsupported<T>(position: Position, what: impl std::fmt::Display) -> Result<T> {
    error(position, format!("{what} is outside the Java subset"))
}

fn too_deep<T>(position: Position) -> Result<T> {
    let message = format!("the code nests more than {MAX_NESTING} levels deep; split it up");
    error(position, message)
}
