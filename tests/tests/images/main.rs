//! Provisioning, system mode and counting, end to end.

mod auto;
mod counting;
mod cpus;
mod linking;
mod mirror;
mod moved;
mod native;
mod probes;
mod provisioning;
mod std_routes;
mod system;
