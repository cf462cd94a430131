//! The README shows commands that work.

use xarch_tests::Fixture;

#[test]
fn its_commands_pass_in_a_new_package() {
    let readme = include_str!("../../../README.md");
    let commands = readme
        .lines()
        .filter_map(|line| line.strip_prefix("cargo xarch ").or(line.strip_prefix("cargo xtask ")));
    let commands: Vec<&str> = commands.collect();
    assert!(commands.len() >= 5, "{commands:?}");
    let fixture =
        Fixture::library("#[test] fn adds() { assert_eq!(std::hint::black_box(2) + 2, 4) }");
    for command in commands {
        fixture.run(command).exits(0);
    }
    assert!(fixture.path("xarch.toml").is_file());
}
