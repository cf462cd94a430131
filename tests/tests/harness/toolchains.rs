//! Cargo's settings and layouts, and what later toolchains will change.

use std::path::Path;

use xarch_tests::{Fixture, Status, write_program};

#[test]
fn builds_for_different_cpus_stay_apart_in_one_build_folder() {
    let fixture = Fixture::library(
        r#"#[test] fn shows() { println!("{} {:?}", cfg!(target_feature = "vector-enhancements-2"), std::env::current_exe()) }"#,
    );
    fixture.write(".cargo/config.toml", "[build]\nbuild-dir = 'scratch'");
    let options = "--arch s390x --cpu z13,z15 --target-cpu --lib -- --show-output";
    let ran = fixture.test(options).exits(0);
    let [old, new] = [0, 1].map(|at| ran.results()[at].output.split_once(' ').unwrap());
    assert_eq!((old.0, new.0), ("false", "true"));
    assert!(old.1 != new.1 && new.1.contains("/scratch/"), "{ran}");
    assert!(!fixture.test(options).exits(0).stderr.contains("Compiling"));
}

#[test]
fn the_configured_compiler_and_target_count() {
    let fixture = Fixture::library("#[test] fn wrapped() { assert!(cfg!(wrapped)) }");
    let real = Path::new(env!("CARGO")).with_file_name("rustc");
    write_program(
        &fixture.path("tools/rustc"),
        format!("#!/bin/sh\nexec {real:?} \"$@\" --cfg wrapped"),
    );
    let config = "[build]\nrustc = 'tools/rustc'\ntarget = ['wasm32-unknown-unknown']";
    fixture.write(".cargo/config.toml", config);
    let ran = fixture.test_with("--arch s390x,host --lib", |command| {
        command.current_dir(fixture.path("src")).env_remove("RUSTC")
    });
    ran.exits(0).closes_with("2 passed, 0 failed, 0 skipped");
}

#[test]
fn a_build_script_meets_the_real_runner_and_rustdoc() {
    let fixture = Fixture::library("#[test] fn fine() {}");
    fixture.write("tool/Cargo.toml", "[package]\nname = 'tool'\nedition = '2024'\n[workspace]");
    fixture.write("tool/src/main.rs", r#"fn main() { print!("generated") }"#);
    fixture.write(
        "build.rs",
        r#"fn output(program: &str, arguments: &[&str]) -> String {
            let mut command = std::process::Command::new(std::env::var(program).unwrap());
            String::from_utf8(command.args(arguments).current_dir("tool").output().unwrap().stdout).unwrap()
        }
        fn main() {
            assert_eq!(output("CARGO", &["run"]), "generated");
            assert!(output("RUSTDOC", &["--version"]).starts_with("rustdoc 1."));
        }"#,
    );
    fixture.write(".cargo/config.toml", "[target.'cfg(all())']\nrunner = ['env', 'UNUSED=1']");
    fixture.test("--arch host").exits(0);
}

#[test]
fn a_runner_that_takes_the_tests_away_is_refused() {
    let fixture = Fixture::library("#[test] fn fails() { panic!() }");
    let option = r#"--config 'target.s390x-unknown-linux-gnu.runner="true"'"#;
    fixture
        .test(&format!("--arch s390x --lib {option}"))
        .exits(2)
        .says("give --config no `runner`");
}

#[test]
fn a_libtest_without_a_log_gives_the_same_results() {
    let fixture = Fixture::library(
        r#"
        #[used] #[unsafe(link_section = ".init_array")]
        static EARLY: extern "C" fn() = {
            extern "C" fn refuse_the_log() {
                if std::env::args().any(|word| word == "--logfile") {
                    eprintln!("error: Unrecognized option: 'logfile'");
                    std::process::exit(101)
                }
            }
            refuse_the_log
        };
        #[test] fn passes() {}
        #[test] fn fails() { panic!("the message") }
        #[test] fn exits() { std::process::exit(0) }
        #[test] #[ignore] fn ignored() {}
        "#,
    );
    for options in ["--arch host", "--arch s390x --isolate -j 1"] {
        let ran = fixture.test(&format!("{options} --lib --no-triage")).exits(100);
        let ran = ran.closes_with("1 passed, 2 failed, 1 skipped");
        assert_eq!(
            (ran.names(Status::Crashed), ran.names(Status::Failed)),
            (vec!["exits"], vec!["fails"])
        );
        assert!(ran.result("fails").output.contains("the message"));
    }
}

#[test]
fn a_compiler_that_a_test_starts_keeps_its_channel() {
    // rustc gives a meaning to `1`, to `-1` and to the name of a crate, which starts with no digit.
    let fixture = Fixture::library(
        r#"#[test] fn variable() { assert!(std::env::var("RUSTC_BOOTSTRAP").ok().is_none_or(|it| it == "0")) }"#,
    );
    fixture
        .test_with("--arch host --lib", |command| command.env_remove("RUSTC_BOOTSTRAP"))
        .exits(0);
}
