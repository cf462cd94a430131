//! Test Rust code on emulated machines.

pub mod cancel;
pub mod exit;
pub mod init;
pub mod machine;
pub mod report;
