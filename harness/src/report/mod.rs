//! Reporters. They fold events, and know nothing of QEMU.

pub(crate) mod collect;
pub mod files;
pub(crate) mod summary;
pub(crate) mod terminal;
