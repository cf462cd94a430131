//! `cargo-xarch` again, where cargo is sure to build it before these tests.

fn main() -> std::process::ExitCode {
    cargo_xarch::main()
}
