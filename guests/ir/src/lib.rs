//! The machine-independent half of the guest compiler.

mod build;
pub mod dump;
mod entity;
pub mod execute;
pub mod flags;
pub mod front;
pub mod generator;
pub mod graph;
pub mod interpreter;
mod optimise;
pub mod program;
pub mod runtime;
mod stack;

pub use entity::{Entity, Table};
pub use flags::Flags;
pub use optimise::{optimise, optimise_until};
