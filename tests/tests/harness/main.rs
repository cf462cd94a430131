//! The harness, end to end, through real QEMU.

mod allow_list;
mod cargo;
mod children;
mod config;
mod daily;
mod doctests;
mod faults;
mod feature_sets;
mod isolation;
mod protocol;
mod readme;
mod released;
mod toolchains;
mod triage;
mod trials;
mod usage;
mod warden;
mod world;
