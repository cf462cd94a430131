//! Reporters. They fold events, and know nothing of QEMU.

pub mod files;
pub mod model;
