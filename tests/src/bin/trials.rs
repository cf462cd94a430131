//! A test target that collects foreign tests as trials, with the options that a variable gives.

fn main() -> std::process::ExitCode {
    let options = std::env::var("TRIAL_OPTIONS").unwrap_or_default();
    cargo_xarch::trials::main(&options.split_whitespace().collect::<Vec<_>>())
}
