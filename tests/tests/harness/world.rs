//! A test sees what cargo would show it, and cargo's options mean the same.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use cargo_xarch::model::{Kind, Mode};
use xarch_tests::{Fixture, Ran, Status};

const EXTRA: &str = r#"--config 'env.WORLD_FROM_FLAG="yes"'"#;

/// What each dumping test saw, by test and variable.
fn dumps(fixture: &Fixture, mut command: Command) -> BTreeMap<(&'static str, String), String> {
    let folder = fixture.path("dump");
    fs::create_dir_all(&folder).unwrap();
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_BIN_"))
    {
        command.env_remove(name);
    }
    command
        .env("DUMP", &folder)
        .env("WORLD_YIELDING", "the user's")
        .env("WORLD_FORCED", "the user's");
    Ran::from(command.output().unwrap()).exits(0);
    let mut seen = BTreeMap::new();
    for test in ["unit", "integration", "doc"] {
        for line in fs::read_to_string(folder.join(test)).unwrap().lines() {
            let (name, value) = line.split_once('=').unwrap();
            seen.insert((test, name.to_owned()), value.to_owned());
        }
    }
    fs::remove_dir_all(folder).unwrap();
    seen
}

/// Whether it is there so that a cargo which the test starts builds for the test's machine.
fn chooses_the_target(name: &str) -> bool {
    ["CARGO_BUILD_TARGET", "CARGO_BUILD_RUSTC", "CARGO_BUILD_RUSTDOC"].contains(&name)
        || name.to_lowercase().contains("s390x_unknown_linux_gnu")
}

#[test]
fn the_environment_is_cargos() {
    let fixture = Fixture::copy("world");
    let native = dumps(&fixture, fixture.program(env!("CARGO"), &format!("test {EXTRA}")));
    for arch in ["host", "s390x"] {
        let ours = dumps(&fixture, fixture.command(&format!("test --arch {arch} {EXTRA}")));
        // Paths into the target folder differ between builds, but must be there.
        let is_build_path = |name: &str| {
            arch != "host"
                && (["OUT_DIR", "PATH"].contains(&name) || name.starts_with("CARGO_BIN_EXE"))
        };
        for key @ (_, name) in native.keys().chain(ours.keys()) {
            let (ours, native) = (ours.get(key), native.get(key));
            match name.as_str() {
                "RUSTC_BOOTSTRAP" if native.is_none() => assert_eq!(ours.unwrap(), "\"0\""),
                "LD_LIBRARY_PATH" => assert!(ours.unwrap().contains("/target/"), "{key:?}"),
                name if arch != "host" && native.is_none() && chooses_the_target(name) => {}
                name if is_build_path(name) => {
                    assert_eq!(ours.is_some(), native.is_some(), "{key:?}")
                }
                _ => assert_eq!(ours, native, "{key:?} on {arch}"),
            }
        }
    }
    // Neither side has made the other rebuild.
    for command in
        [fixture.program(env!("CARGO"), "test"), fixture.command("test --arch s390x,host")]
    {
        let ran = Ran::from({ command }.output().unwrap()).exits(0);
        assert!(!ran.stderr.contains("Compiling"), "{ran}");
    }
}

#[test]
fn targets_and_tests_are_chosen_as_by_cargo() {
    let fixture = Fixture::copy("world");
    let passed = |arguments: &str| {
        fixture
            .test(&format!("--arch ppc64le {arguments}"))
            .exits(0)
            .names(Status::Passed)
            .join(" ")
    };

    let ran = fixture
        .test("--arch ppc64le -- --show-output")
        .exits(0)
        .closes_with("10 passed, 0 failed, 1 skipped");
    assert_eq!(ran.result("ignored").reason.as_deref(), Some("needs a \"reason\""));
    assert_eq!(ran.result("prints").output, "only from prints\n");
    assert_eq!(ran.result("plain").output, "no protocol here\n");
    assert_eq!(ran.result("in_an_example").kind, Kind::Example);
    assert_eq!(ran.result("in_a_proc_macro").machine.0, "host");
    fixture.test("--arch s390x,ppc64le --workspace in_a_proc_macro").exits(0);
    let machines = &ran.report.as_ref().unwrap().machines;
    assert_eq!((machines[1].mode, machines[1].auxiliary), (Mode::Native, true));

    assert_eq!(passed("--bench timed"), "in_a_bench");
    assert_eq!(passed("--features extra --test needs_extra"), "with_extra");
    assert_eq!(passed("-p world-app --lib -- --skip unit --skip flags"), "prints");
    assert_eq!(passed("-p world-app --lib -- --ignored"), "ignored");
    assert_eq!(passed("-p world-app in_a"), "in_an_example");
    assert_eq!(
        passed("--workspace --exclude world-derive --doc"),
        "app/src/lib.rs - dump (line 3)"
    );
    fixture.test("--arch ppc64le --lib prints -- --nocapture").exits(0).says("only from prints");
    fixture
        .test_with("--arch ppc64le --test plain --no-triage", |command| {
            command.env("PLAIN_EXIT", "3")
        })
        .exits(100)
        .says("exited with code 3");
    let listed = fixture.run("list --arch ppc64le -p world-app --lib -- --skip unit").exits(0);
    assert_eq!(
        listed.stdout,
        "ppc64le/power9  world-app  has_the_users_flags\nppc64le/power9  world-app  prints\n"
    );
}

#[test]
fn profile_and_cpu_options_reach_the_compiler() {
    let fixture = Fixture::library(
        r#"#[test] fn shows() {
            println!("{} {} {} {}", env!("LEVEL"), cfg!(debug_assertions), cfg!(target_feature = "vector"), cfg!(users));
        }"#,
    );
    fixture.write("build.rs", r#"fn main() { println!("cargo:rustc-env=LEVEL={}", std::env::var("OPT_LEVEL").unwrap()) }"#);
    for (options, expected) in [
        ("", "0 true false"),
        ("--fast", "1 true false"),
        ("--release", "3 false false"),
        ("--target-cpu", "0 true true"),
    ] {
        let ran = fixture.test_with(&format!("--arch s390x --lib {options}"), |command| {
            command.env("RUSTFLAGS", "--cfg users")
        });
        assert_eq!(ran.exits(0).result("shows").output, format!("{expected} true\n"), "{options}");
    }
}

#[test]
fn run_and_exec_pass_input_output_and_exit_code_through() {
    let fixture = Fixture::copy("world");
    let mut command = fixture.command("run --arch s390x -- 'a b' --c");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"typed").unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap()).exits(2);
    assert_eq!(ran.stdout, "s390x [\"a b\", \"--c\"] \"typed\"\n");

    let program = "target/xarch/default/s390x-unknown-linux-gnu/debug/world-app";
    assert_eq!(
        fixture.run(&format!("exec --arch s390x -- {program} x")).exits(1).stdout,
        "s390x [\"x\"] \"\"\n"
    );
    fixture
        .run(&format!("exec --arch ppc64le -- {program}"))
        .exits(2)
        .says("no program for ppc64le");
    fixture.run("run").exits(2).says("runs on one machine");
}
