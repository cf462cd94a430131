//! The daily loop: rerunning what failed, and what a terminal shows.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use xarch_tests::{Fixture, Ran, Status};

const TESTS: &str = r#"
    #[test]
    fn passes() {}

    #[test]
    fn reads_bytes() {
        assert_eq!(u16::from_ne_bytes([1, 0]), 1);
    }

    #[test]
    #[ignore]
    fn optimised() {
        assert!(cfg!(debug_assertions) || cfg!(target_endian = "big"));
    }
"#;

fn rerun(ran: &Ran) -> Vec<(&str, &str, Status)> {
    ran.results().iter().map(|it| (it.machine.0.as_str(), it.name.as_str(), it.status)).collect()
}

#[test]
fn failed_reruns_each_failure_on_its_machine_until_none_is_left() {
    let fixture = Fixture::library(TESTS);
    fixture.run("test --failed").exits(2).says("no earlier run");
    let first = "--arch s390x,ppc64le --cpu z14 --release --no-triage";
    fixture.run(&format!("test {first} --json night.json -- --include-ignored")).exits(100);
    let (big, little) = (("s390x/z14", "reads_bytes"), ("ppc64le/power9", "optimised"));
    let both = [big, little].map(|(machine, name)| (machine, name, Status::Failed));
    assert_eq!(rerun(&fixture.test("--failed --no-triage").exits(100)), both);

    fixture.write("src/lib.rs", "does not compile");
    fixture.test("--failed").exits(101);
    fixture
        .write("src/lib.rs", TESTS.replace("from_ne", "from_le").replace("\"big\"", "\"little\""));
    assert_eq!(fixture.test("--failed").exits(0).names(Status::Passed).len(), 2);
    fixture.run("test --failed").exits(0).says("nothing to rerun");

    let ran = fixture.test("--failed=night.json --arch ppc64le").exits(0);
    assert_eq!(rerun(&ran), [(little.0, little.1, Status::Passed)]);
    fixture.test("--failed=night.json --arch host").exits(2).says("other machines");

    fixture.write("src/lib.rs", "does not compile");
    fixture.test("--arch host").exits(101);
    fixture.run("test --failed").exits(101).says("that run stopped");
}

#[test]
fn a_terminal_shows_one_of_many_like_failures_and_what_to_type_next() {
    let tests = (0..40).map(|n| format!("#[test] fn t{n:02}() {{ check({}) }}\n", n % 2));
    let check = "#[cfg(test)] fn check(n: u8) { assert!(n == 0, \"odd\") }";
    let fixture = Fixture::library(&format!("{check}\n{}", String::from_iter(tests)));
    let screen = |arguments: &str| {
        let pty = nix::pty::openpty(None, None).unwrap();
        let mut command = fixture.command(&format!("test --arch host --no-triage {arguments}"));
        command.args(["--color", "never"]).stdout(pty.slave).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        drop(command);
        let mut bytes = Vec::new();
        // A terminal ends with an error, once nothing has it open.
        let _ = File::from(pty.master).read_to_end(&mut bytes);
        assert_eq!(child.wait().unwrap().code(), Some(100));
        String::from_utf8(bytes).unwrap()
    };
    let brief = screen("");
    assert!(!brief.contains("PASS") && brief.matches("| odd").count() == 2, "{brief}");
    let last = Vec::from_iter(brief.lines().rev().take(12)).join("\n");
    assert!(last.contains("20 odd: t01, t03, t05 and 17 more"), "{brief}");
    assert!(last.contains("cargo xarch test --failed"), "{brief}");
    assert!(last.contains("cargo xarch debug --arch host -p probe --lib t01"), "{brief}");
    assert_eq!(screen("--show-passes").matches("PASS").count(), 20);
}

#[test]
fn quiet_silences_cargo_and_list_can_print_json() {
    let fixture = Fixture::library(TESTS);
    assert_eq!(fixture.run("test --arch host -q").exits(0).stderr, "");
    fs::remove_dir_all(fixture.path("target")).unwrap();
    let ran = fixture.run("list --arch host --json optimised passes").exits(0);
    let tests: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let first = serde_json::json!({
        "machine": "host", "package": "probe", "binary": "probe", "kind": "lib", "name": "optimised",
        "skipped": true,
    });
    assert_eq!((&tests[0], &tests[1]["skipped"]), (&first, &false.into()));
}
