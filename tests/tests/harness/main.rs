//! The harness, end to end, through real QEMU.

mod children;
mod config;
mod doctests;
mod faults;
mod isolation;
mod protocol;
mod readme;
mod triage;
mod usage;
mod warden;
mod world;
