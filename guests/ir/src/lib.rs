//! The sea-of-nodes graph, and the record of it that tools read.

pub mod dump;
pub mod graph;
