//! Reporters. They fold events, and know nothing of QEMU.

pub mod collect;
pub mod files;
pub mod summary;
pub mod terminal;
