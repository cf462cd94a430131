//! Test Rust code on emulated machines.
