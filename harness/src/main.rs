fn main() -> std::process::ExitCode {
    cargo_xarch::main()
}
