//! Test Rust code on emulated machines.
//!
//! Data flows one way: the command line and config make a plan, which is provisioned, built and
//! run, and failures are triaged. Each stage emits events, which reporters fold.
//!
//! The stable API is [`trials`], [`main`] and [`main_with`]. The other public modules serve this repository's
//! own chores and tests.

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("xarch runs on x86-64 and aarch64 Linux only: use WSL 2 or a Linux virtual machine");

#[doc(hidden)]
pub mod build;
#[doc(hidden)]
pub mod cancel;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod config;
#[doc(hidden)]
pub mod event;
#[doc(hidden)]
pub mod exit;
#[doc(hidden)]
pub mod init;
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod report;
mod roles;
#[doc(hidden)]
pub mod run;
#[doc(hidden)]
pub mod session;

mod timing;
mod triage;
pub mod trials;

pub use cli::{NoChores, main, main_with};
