//! Test Rust code on emulated machines.
//!
//! Data flows one way: the command line and config make a plan, which is provisioned. Its suites
//! are discovered and run, and failures are triaged. Each stage emits events, which reporters fold.
//!
//! The stable API is [`trials`], [`main`] and [`main_with`]. The report model is public only for
//! this repository's own chores and tests.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("xarch runs on x86-64 and aarch64 Linux only: use WSL 2 or a Linux virtual machine");

mod build;
mod cli;
mod config;
mod discover;
mod event;
mod init;
mod machine;
#[doc(hidden)]
pub mod model;
mod plan;
mod process;
mod project;
mod report;
mod roles;
mod run;
mod suite;
mod tasks;
mod timing;
mod triage;
pub mod trials;

pub use cli::{NoChores, main, main_with};
#[doc(hidden)]
pub use process::watch::list as allow_list;
