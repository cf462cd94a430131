//! Provisioning, system mode and counting, end to end.

mod counting;
mod cpus;
mod linking;
mod mirror;
mod native;
mod provisioning;
mod std_routes;
mod system;
