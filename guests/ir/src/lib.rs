//! The machine-independent half of the guest compiler.

pub mod dump;
mod entity;
pub mod flags;
pub mod graph;
pub mod program;
pub mod runtime;

pub use entity::{Entity, Table};
pub use flags::Flags;
