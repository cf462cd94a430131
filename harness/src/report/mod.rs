//! Reporters. They fold events, and know nothing of QEMU.

pub mod collect;
pub mod files;
mod groups;
pub mod summary;
pub mod terminal;
