//! Reporters. They fold events, and know nothing of QEMU.

pub mod model;
