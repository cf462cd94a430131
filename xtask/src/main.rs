//! `cargo xtask`: xarch's command line, and this repository's chores.

fn main() -> std::process::ExitCode {
    cargo_xarch::main_with(|chore: cargo_xarch::NoChores| match chore {})
}
