//! Test Rust code on emulated machines.

pub mod exit;
pub mod machine;
pub mod report;
