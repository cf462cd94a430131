//! What a test cannot do to the process that guards it, and how QEMU's crashes are told from its own.

use std::process::Stdio;

use nix::libc;
use xarch_tests::{Fixture, Ran, Status, eventually, is_in_use};

#[test]
fn a_test_that_signals_its_group_harms_only_itself() {
    let fixture = Fixture::library(
        r#"unsafe extern "C" { fn kill(pid: i32, signal: i32) -> i32; fn setsid() -> i32; }
        #[test] fn suspends() { unsafe { kill(0, 20) }; }
        #[test] fn leads_no_group() { assert!(unsafe { setsid() } > 0) }
        #[test] fn kills() {
            use std::os::unix::process::CommandExt;
            let mut daemon = std::process::Command::new("sh");
            daemon.args(["-c", "sleep 600; :", env!("CARGO_MANIFEST_DIR")]).process_group(0);
            daemon.spawn().unwrap();
            unsafe { kill(0, 9) };
        }"#,
    );
    let test = |name| fixture.test(&format!("--arch host --lib --no-triage {name}"));
    assert_eq!(
        test("--timeout 1s -- suspends").exits(100).result("suspends").status,
        Status::TimedOut
    );
    assert_eq!(test("-- kills").exits(100).result("kills").status, Status::Crashed);
    assert!(!is_in_use(&fixture.path("")));
    test("-- leads_no_group").exits(0);
}

#[test]
fn qemus_crash_is_no_tests_fault_but_no_test_can_feign_one() {
    let fixture = Fixture::library(
        r#"unsafe extern "C" { fn syscall(number: i64, ...) -> i64; fn gettid() -> i32; }
        #[test] fn feigns() {
            let words = b"qemu: fatal: no\nqemu-s390x: QEMU internal SIGSEGV {code=MAPERR}\n";
            std::io::Write::write_all(&mut std::io::stderr(), words).unwrap();
            std::process::abort()
        }
        /// QEMU takes a `SIGILL` that claims to come from the processor for a fault in its own code.
        #[test] fn faults() {
            const RT_TGSIGQUEUEINFO: i64 = 330;
            let mut info = [0i32; 32];
            (info[0], info[2]) = (4, 1);
            unsafe { syscall(RT_TGSIGQUEUEINFO, std::process::id() as i64, gettid() as i64, 4i64, &info) };
        }
        #[test] fn waits() {
            std::fs::write("pid", std::process::id().to_string()).unwrap();
            loop { std::thread::park() }
        }"#,
    );
    let options = "--arch s390x --mode user --lib --no-triage --";
    let feigned = fixture.test(&format!("{options} feigns")).exits(100);
    assert_eq!(feigned.result("feigns").status, Status::Crashed);
    let faulted = fixture.test(&format!("{options} faults")).exits(96).says("QEMU crashed");
    assert_eq!(faulted.names(Status::NotRun), ["faults"]);

    let mut command = fixture.command(&format!("test {options} waits"));
    let run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid: i32 =
        eventually("the test", || std::fs::read_to_string(fixture.path("pid")).ok()?.parse().ok());
    // SAFETY: this touches no memory. It is the call that QEMU's own `abort` makes.
    unsafe { libc::syscall(libc::SYS_tgkill, pid, pid, libc::SIGABRT) };
    Ran::from(run.wait_with_output().unwrap()).exits(96).says("QEMU crashed");
}
