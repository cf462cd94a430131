//! The heap through its Rust interface, on each collector and reference width.

mod allocation;
mod barriers;
mod model;
mod scenarios;
mod soft;
mod world;
