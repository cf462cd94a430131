//! Signals, dying emulators and unruly tests: nothing is lost, and nothing is left running.

use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use xarch_tests::{Fixture, Ran, Status, eventually, is_in_use};

/// Starts xarch, and waits for something in the fixture to write its process id to `mark`.
fn start(fixture: &Fixture, arguments: &str) -> (Child, Pid) {
    let mark = fixture.path("mark");
    let _ = fs::remove_file(&mark);
    let mut command = fixture.command(&format!("test --json report.json {arguments}"));
    let child =
        command.env("MARK", &mark).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = eventually("the mark", || fs::read_to_string(&mark).ok()?.parse().ok());
    (child, Pid::from_raw(pid))
}

fn finish(fixture: &Fixture, child: Child) -> Ran {
    let ran =
        Ran::from(child.wait_with_output().unwrap()).with_report(&fixture.path("report.json"));
    eventually("every process to end", || (!is_in_use(&fixture.path(""))).then_some(()));
    ran
}

const WAITING: &str =
    "--arch s390x --test unruly -- --include-ignored --test-threads 1 reads_stdin waits";

#[test]
fn a_signal_during_a_run_keeps_the_results_so_far() {
    let fixture = Fixture::copy("crashes");
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        let (child, _) = start(&fixture, WAITING);
        assert!(is_in_use(&fixture.path("")));
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        let ran = finish(&fixture, child);
        if signal != Signal::SIGKILL {
            let ran = ran.exits(130).says("interrupted");
            assert_eq!(
                (ran.names(Status::Passed), ran.names(Status::NotRun)),
                (vec!["reads_stdin"], vec!["waits_with_a_daemon"])
            );
        }
    }
}

#[test]
fn a_signal_during_the_build_ends_the_build() {
    let fixture = Fixture::library("#[test] fn fine() {}");
    fixture.write(
        "build.rs",
        r#"fn main() {
            if let Ok(mark) = std::env::var("MARK") {
                std::fs::write(mark, std::process::id().to_string()).unwrap();
                loop { std::thread::park() }
            }
        }"#,
    );
    for (signal, code) in
        [(Signal::SIGINT, Some(130)), (Signal::SIGTERM, Some(130)), (Signal::SIGKILL, None)]
    {
        let (child, _) = start(&fixture, "--arch s390x");
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        assert_eq!(finish(&fixture, child).code, code);
    }
    fixture.test("--arch s390x").exits(0);
}

#[test]
fn a_killed_emulator_is_no_tests_fault() {
    let fixture = Fixture::library(
        r#"#[test] fn bystander() {}
        #[test] fn waits_once() {
            let mark = std::env::var("MARK").unwrap();
            if !std::fs::exists(&mark).unwrap() {
                std::fs::write(mark, std::process::id().to_string()).unwrap();
                loop { std::thread::park() }
            }
        }"#,
    );
    for manner in ["", "--isolate"] {
        let (child, qemu) = start(&fixture, &format!("--arch ppc64le --lib {manner}"));
        kill(qemu, Signal::SIGKILL).unwrap();
        finish(&fixture, child)
            .exits(96)
            .says("QEMU was killed")
            .closes_with("2 passed, 0 failed, 0 skipped");
    }
}

#[test]
fn unruly_tests_pass_and_leave_nothing_behind() {
    let fixture = Fixture::copy("crashes");
    let ran = fixture.test_with("--arch s390x --test unruly -- --test-threads 1", |command| {
        command.env("MARK", fixture.path("mark"))
    });
    let ran = ran.exits(0).closes_with("4 passed, 0 failed, 1 skipped");
    let output = &ran.result("prints_a_lot").output;
    assert!(output.len() < 2 << 20 && output.contains("bytes omitted"), "{} bytes", output.len());
    assert!(!is_in_use(&fixture.path("")));
}

#[test]
fn a_closed_pipe_stops_neither_the_run_nor_the_report() {
    let fixture = Fixture::library("#[test] fn fine() {}");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = fixture.test_with("--arch s390x", |command| command.stdout(writer)).exits(0);
    assert_eq!(ran.names(Status::Passed), ["fine"]);
}

#[test]
fn time_spent_suspended_is_not_held_against_a_test() {
    let fixture = Fixture::library(
        r#"#[test] fn waits_for_the_mark_to_go() {
            let mark = std::env::var("MARK").unwrap();
            std::fs::write(&mark, std::process::id().to_string()).unwrap();
            while std::fs::exists(&mark).unwrap() { std::thread::sleep(std::time::Duration::from_millis(10)) }
        }"#,
    );
    let (child, _) = start(&fixture, "--arch host --lib --timeout 4s");
    let harness = Pid::from_raw(child.id() as i32);
    kill(harness, Signal::SIGSTOP).unwrap();
    std::thread::sleep(Duration::from_secs(5));
    fs::remove_file(fixture.path("mark")).unwrap();
    kill(harness, Signal::SIGCONT).unwrap();
    finish(&fixture, child).exits(0);
}

#[test]
fn a_run_that_is_killed_leaves_no_earlier_report() {
    let fixture = Fixture::copy("crashes");
    let reports = "--junit junit.xml --markdown summary.md";
    fixture.run(&format!("test --arch s390x --lib --json report.json {reports} -- ::t")).exits(0);
    let (mut child, _) = start(&fixture, &format!("{reports} {WAITING}"));
    child.kill().unwrap();
    finish(&fixture, child);
    fixture.run("report report.json").exits(130).says("the run was killed");
    for file in ["junit.xml", "summary.md"] {
        assert!(fs::read_to_string(fixture.path(file)).unwrap().contains("the run was killed"));
    }
}

#[test]
fn a_machine_that_cannot_be_set_up_costs_only_its_own_tests() {
    let fixture = Fixture::library("#[test] fn fine() {}");
    for part in ["qemu", "sysroot"] {
        fixture.write("xarch.toml", format!("[own.s390x]\n{part} = 'missing'"));
        let ran = fixture.test("--arch s390x,ppc64le,host --lib --markdown summary.md").exits(96);
        let ran = ran.closes_with("2 passed, 0 failed, 0 skipped");
        for text in [&ran.stdout, &fs::read_to_string(fixture.path("summary.md")).unwrap()] {
            let rows = text.lines().filter(|line| line.contains("set-up or the emulator failed"));
            assert!(
                matches!(Vec::from_iter(rows)[..], [row] if row.contains("s390x/z15")),
                "{text}"
            );
        }
    }
}
