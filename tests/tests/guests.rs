//! One trial for each of the guests' tests on each default machine.

fn main() -> std::process::ExitCode {
    cargo_xarch::trials::main(&["--workspace"])
}
