//! `cargo xtask`: xarch's command line, and this repository's chores.

mod chores;
mod corpus;
mod dist;
mod lint;
mod nightly;
mod outcomes;
mod peers;
mod published;

fn main() -> std::process::ExitCode {
    cargo_xarch::main_with(chores::Chore::run)
}
