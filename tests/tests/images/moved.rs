//! What a process finds in the virtual machine after `--mode auto` has moved it there.

use std::fs;
use std::io::Write;
use std::net::TcpListener;

use cargo_xarch::model::Place;
use xarch_tests::{Fixture, Ran, Status, write_program};

fn fixture() -> Fixture {
    let fixture = Fixture::copy("moved");
    fixture.write("../above", "above");
    fixture
}

/// Each test has its own process, and so its own move.
fn run(fixture: &Fixture, filter: &str, variables: &[(&str, &str)]) -> Ran {
    let arguments = format!("--arch s390x,ppc64le --lib --isolate --no-triage -j 1 {filter}");
    fixture.test_with(&arguments, |command| command.envs(variables.iter().copied())).exits(0)
}

#[test]
fn it_reads_what_the_host_has_and_changes_only_the_workspace() {
    let fixture = fixture();
    let home = std::env::home_dir().unwrap();
    let in_home = tempfile::NamedTempFile::new_in(&home).unwrap();
    let files = [in_home.path().to_str().unwrap(), "/etc/os-release", "/usr/bin/tar"];
    let files = files.map(|path| format!("{path}={}", fs::metadata(path).unwrap().len()));
    let ran = run(&fixture, "stays::", &[("FILES", &files.join("\n"))]);
    assert_eq!(ran.names(Status::Passed).len(), 12, "{ran}");
    for result in ran.results() {
        assert_eq!(
            (result.ran_in, &result.unconfirmed),
            (Some(Place::System), &None),
            "{}",
            result.name
        );
    }
    assert!(fixture.path("written-after-a-move/file").exists());
    for dir in [home, "/tmp".into(), fixture.path("..")] {
        assert!(!dir.join("written-after-a-move").exists(), "{}", dir.display());
    }
}

#[test]
fn it_goes_back_to_qemu_user_for_the_hosts_programs_and_network() {
    let fixture = fixture();
    write_program(&fixture.path("script"), "#!/usr/bin/env bash\necho from the host\n");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap().to_string();
    std::thread::spawn(move || server.incoming().try_for_each(|it| it?.write_all(b"hello")));
    let ran = run(&fixture, "returns:: -- --skip files", &[("SERVER", &address)]);
    assert_eq!(ran.names(Status::Passed).len(), 16, "{ran}");
    for result in ran.results() {
        assert!(
            result.ran_in == Some(Place::User) && result.unconfirmed.is_some(),
            "{}",
            result.name
        );
    }
}

#[test]
fn what_it_changed_is_undone_for_the_next_attempt() {
    let fixture = fixture();
    for name in ["replaced", "removed", "rewritten"] {
        fixture.write(name, "old");
    }
    let ran = fixture.test("--arch s390x --lib --no-triage after_changing_files").exits(0);
    assert_eq!(ran.result("returns::after_changing_files").ran_in, Some(Place::User));
}
