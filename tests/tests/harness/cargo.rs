//! Cargo's other commands, its options and its choice of target.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::Stdio;

use xarch_tests::{Fixture, Ran, Status, write_program, xarch};

const S390X: &str = "s390x-unknown-linux-gnu";

/// A library with a test and a doctest that pass on s390x alone, and a program that names its machine.
fn fixture() -> Fixture {
    let fixture = Fixture::library_in(
        "a space",
        r#"/// ```
           /// assert_eq!(std::env::consts::ARCH, "s390x");
           /// ```
           pub fn documented() {}

           #[test]
           fn is_big() {
               assert_eq!(std::env::consts::ARCH, "s390x");
           }"#,
    );
    fixture.write("src/main.rs", r#"fn main() { println!("on {}", std::env::consts::ARCH) }"#);
    fixture
}

/// Runs `script` in a shell in which `xarch` is the program under test.
fn shell(fixture: &Fixture, script: &str) -> Ran {
    let script = format!("xarch() {{ '{}' \"$@\"; }}\n{script}", xarch().display());
    Ran::from(fixture.program("sh", "-ec").arg(script).output().unwrap())
}

#[test]
fn a_built_program_is_where_cargo_puts_it_and_its_header_tells_exec_the_machine() {
    let fixture = fixture();
    fixture.run("build --release --arch s390x,ppc64le --bins -v").exits(0).says("Running `");
    for (triple, arch) in [(S390X, "s390x"), ("powerpc64le-unknown-linux-gnu", "powerpc64")] {
        let program = format!("target/{triple}/release/probe");
        fixture.run(&format!("exec -- {program}")).exits(0).closes_with(&format!("on {arch}"));
        let needs = fixture.run(&format!("exec --mode system -- {program}"));
        needs.exits(0).closes_with(&format!("on {arch}"));
    }
    fixture.run("build --arch s390x --no-such-option").exits(1).says("--no-such-option");
    fixture.run("cargo --arch s390x -- run -q --bin probe").exits(0).closes_with("on s390x");
    fixture.run("cargo -- run").exits(2).says("one machine");
}

#[test]
fn clippy_and_doc_see_the_code_behind_a_foreign_cfg() {
    let fixture = Fixture::library(
        "#[cfg(target_endian = \"big\")]\npub fn only_big(x: u8) -> bool { x == x }",
    );
    // The architecture after the one that fails is still done.
    let ran = fixture.run("clippy --arch s390x,ppc64le -- -D warnings").exits(101);
    ran.says("eq_op").says("Finished");
    fixture.run("clippy --target powerpc64le-unknown-linux-gnu -- -D warnings").exits(0);
    fixture.run("check --arch s390x").exits(0);
    fixture.run("doc --arch s390x --no-deps").exits(0);
    assert!(fixture.path(&format!("target/{S390X}/doc/probe/fn.only_big.html")).exists());
    shell(&fixture, "eval \"$(xarch env --arch s390x)\"; cargo clippy").exits(101).says("eq_op");
}

#[test]
fn building_fetches_no_emulator() {
    let fixture = fixture();
    fixture.write("xarch.toml", "[own.s390x]\nqemu = \"missing\"");
    fixture.run("check --arch s390x").exits(0);
    let ran = fixture.run("test --arch s390x --no-run --lib").exits(0);
    let path = ran.stdout.trim().strip_prefix("Executable probe for s390x (").unwrap();
    assert!(fixture.path(path.trim_end_matches(')')).is_file(), "{ran}");
    fixture.run("test --arch s390x").exits(96);
}

#[test]
fn test_takes_each_option_of_cargo_test() {
    let fixture = fixture();
    let options = |ran: Ran| -> Vec<String> {
        let words = ran.stdout.split([' ', ',', '\n', '[', ']']).map(|it| it.trim_end_matches('.'));
        let is_option = |word: &&str| word.starts_with('-') && word.ends_with(char::is_alphabetic);
        words.filter(is_option).map(str::to_owned).collect()
    };
    let cargos = options(fixture.program(env!("CARGO"), "test --help").output().unwrap().into());
    assert!(cargos.len() > 40, "{cargos:?}");
    for option in cargos {
        // With a value that no option takes, so that nothing is built.
        let ran = fixture.run(&format!("test {option} 1 --shard 0/0"));
        assert!(!ran.stderr.contains("unexpected argument"), "{option}: {ran}");
    }
    let ran = fixture.run("test --keep-going").exits(2);
    assert!(!ran.stderr.contains("-- --keep-going"), "{ran}");
    fixture.run("test --nocapture").exits(2).says("-- --nocapture");
}

#[test]
fn cargos_messages_come_as_they_are_asked_for() {
    let fixture = Fixture::library("fn unused() {}\n#[test]\nfn passes() {}");
    let ran = fixture.run("test --arch s390x --lib -v -j -1 --message-format short").exits(0);
    let ran = ran.says("Running `").says("src/lib.rs:1:4: warning");
    assert!(!ran.stderr.contains("__record") && !ran.stderr.contains('\u{1b}'), "{ran}");
    fixture.run("test --arch s390x --lib --color always").exits(0).says("\u{1b}[");

    let ran = fixture.run("test --arch s390x --no-run --message-format json").exits(0);
    let messages = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap());
    let messages: Vec<serde_json::Value> = messages.collect();
    assert!(messages.iter().any(|message| message["executable"].is_string()), "{ran}");
    fixture.run("test --arch host -Zno-such-flag").exits(2).says("-Z");
}

#[test]
fn the_machine_is_chosen_by_the_flag_the_variable_our_config_and_cargos_in_that_order() {
    let fixture = Fixture::library("#[test]\nfn passes() {}");
    let machines = |flag: &str, variable: &str| {
        let mut list = fixture.command(&format!("list --lib {flag}"));
        list.envs([("CARGO_BUILD_TARGET", variable)].into_iter().filter(|it| !it.1.is_empty()));
        let ran = Ran::from(list.output().unwrap()).exits(0);
        Vec::from_iter(ran.stdout.lines().filter_map(|line| line.split([' ', '/']).next()))
            .join(" ")
    };
    fixture.write(".cargo/config.toml", "build.target = \"wasm32-unknown-unknown\"");
    assert_eq!(machines("", ""), "s390x ppc64le");
    fixture.write(".cargo/config.toml", format!("build.target = [\"{S390X}\", \"host-tuple\"]"));
    assert_eq!(machines("", ""), "s390x");
    fixture.write("xarch.toml", "arch = \"ppc64le\"");
    assert_eq!(machines("", ""), "ppc64le");
    assert_eq!(machines("", S390X), "s390x");
    assert_eq!(machines("", "host-tuple"), "host");
    assert_eq!(machines("--arch ppc64le", "mips-unknown-linux-gnu"), "ppc64le");
    let unknown = fixture.test_with("", |it| it.env("CARGO_BUILD_TARGET", "vax-unknown-linux-gnu"));
    unknown.exits(2).says("CARGO_BUILD_TARGET is `vax-unknown-linux-gnu`");
}

#[test]
fn a_cargo_or_rustc_that_a_test_starts_builds_for_the_tests_machine() {
    let fixture = fixture();
    fixture.write(
        "tests/builds.rs",
        r#"use std::process::Command;

           fn runs_here(command: &mut Command) {
               let output = command.output().unwrap();
               let here = format!("on {}\n", std::env::consts::ARCH);
               assert_eq!(String::from_utf8_lossy(&output.stdout), here, "{output:?}");
           }

           #[test]
           fn cargo() {
               for cargo in [&std::env::var("CARGO").unwrap(), env!("CARGO"), "cargo"] {
                   runs_here(Command::new(cargo).arg("run"));
               }
           }

           #[test]
           fn rustc() {
               let program = concat!(env!("CARGO_TARGET_TMPDIR"), "/built");
               assert!(Command::new("rustc").args(["src/main.rs", "-o", program]).status().unwrap().success());
               runs_here(&mut Command::new(program));
           }"#,
    );
    let ran = fixture.test("--arch s390x --test builds --no-triage").exits(0);
    assert_eq!(ran.names(Status::Passed), ["cargo", "rustc"]);
}

#[test]
fn after_env_plain_cargo_works_for_the_machine_until_another_is_chosen() {
    let script = r#"
        before=$(env | sort)
        eval "$(xarch env --arch ppc64le)"
        eval "$(xarch env --arch s390x)"
        [ "$(xarch env --arch s390x --json)" = "$(xarch env --json)" ]
        cargo test
        cargo run
        xarch test --json report.json
        xarch run --arch ppc64le
        eval "$(xarch env --arch host)"
        [ "$before" = "$(env | sort)" ]
        cargo run"#;
    let fixture = fixture();
    let ran = shell(&fixture, script).with_report(&fixture.path("report.json")).exits(0);
    let places = ran.stdout.lines().filter_map(|line| line.strip_prefix("on "));
    assert_eq!(Vec::from_iter(places), ["s390x", "powerpc64", std::env::consts::ARCH]);
    assert_eq!(ran.results().len(), 2);
    ran.says("test is_big ... ok").says("documented (line 1) ... ok");
}

#[test]
#[cfg_attr(not(has_nextest), ignore = "cargo-nextest is not on PATH")]
fn after_env_nextest_runs_the_tests_on_the_machine() {
    let script = |arch| format!("eval \"$(xarch env --arch {arch})\"; cargo nextest run --lib");
    let fixture = fixture();
    shell(&fixture, &script("s390x")).exits(0).says("1 passed");
    shell(&fixture, &script("ppc64le")).exits(100).says("powerpc64");
}

#[test]
fn a_toolchain_after_a_plus_is_rustups_to_find() {
    let fixture = fixture();
    write_program(&fixture.path("bin/rustup"), "#!/bin/sh\necho \"$1 $2 $4 ${CARGO-none}\"");
    let mut command = fixture.command("xarch +beta check");
    let ran = Ran::from(command.env("PATH", fixture.path("bin")).output().unwrap());
    ran.exits(0).closes_with("run beta check none");
    Ran::from(command.env("PATH", "").output().unwrap()).exits(2).says("needs rustup");
}

#[test]
fn coverage_works_or_the_message_gives_the_route() {
    let fixture = fixture();
    let ran = fixture.test_with("--arch s390x --lib", |command| {
        command.env("RUSTFLAGS", "-Cinstrument-coverage").env("LLVM_PROFILE_FILE", "seen.profraw")
    });
    let machine = &ran.report.as_ref().unwrap().machines[0];
    if machine.failed_at.is_some() {
        ran.exits(101).says(&format!("rustup target add {S390X}"));
    } else {
        assert!(fixture.path("seen.profraw").exists(), "{ran}");
    }
}

#[test]
fn debug_can_wait_for_an_editors_debugger() {
    use std::io::{Read, Write};

    let fixture = fixture();
    let mut command = fixture.command("debug --arch s390x --lib --listen=0 is_big");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.strip_prefix("  target remote ")?.to_owned()));
    // In gdb's remote protocol: continue, and hear that the program has exited with 0.
    let mut debugger = TcpStream::connect(address.unwrap()).unwrap();
    debugger.write_all(b"$c#63").unwrap();
    let mut answer = [0; 5];
    debugger.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"+$W00");
    debugger.write_all(b"+").unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(0).says("is_big");
}
