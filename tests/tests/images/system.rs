//! System mode.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getuid};
use xarch_tests::{Fixture, Ran, Status, eventually, is_in_use};

use crate::provisioning::{SIGNALS, interrupt, start};

/// A machine that is quick to boot and to fill.
const SMALL: &str = "--arch s390x --mode system --memory 512M --vcpus 1";

#[test]
fn a_guest_has_a_real_kernel_and_the_users_world() {
    let fixture = Fixture::copy_as("kernel", "a b,é");
    let outside = tempfile::tempdir().unwrap();
    for folder in ["other", "read", "write"] {
        fs::create_dir(outside.path().join(folder)).unwrap();
        fs::write(outside.path().join(folder).join("file"), "readable").unwrap();
    }
    let [read, write] = ["read", "write"].map(|it| outside.path().join(it));
    fixture.write("xarch.toml", format!("[system]\nread = {read:?}\nwrite = {write:?}\n"));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let run = |arguments: &str| {
        let ran =
            fixture.test_with(&format!("--mode system {arguments} -- --show-output"), |command| {
                command
                    .env("OUTSIDE", outside.path())
                    .env("HOST_UID", getuid().to_string())
                    .env("HOST_TIME", now.to_string())
            });
        ran.exits(0)
    };
    let descriptions = |ran: &Ran| -> Vec<String> {
        ran.results()
            .iter()
            .filter(|it| it.name == "describes_itself")
            .map(|it| it.output.clone())
            .collect()
    };

    let ran = run("--arch s390x,ppc64le --test calls --test world")
        .closes_with("32 passed, 0 failed, 0 skipped");
    let [ibm_z, power] = &descriptions(&ran)[..] else { panic!("{ran}") };
    assert!(ibm_z.contains("pages=4096") && ibm_z.contains("IBM/S390"), "{ibm_z}");
    assert!(power.contains("pages=65536") && power.contains("POWER9"), "{power}");
    assert!(
        ran.report
            .as_ref()
            .unwrap()
            .machines
            .iter()
            .all(|it| it.parts["kernel"].starts_with("6.12"))
    );
    assert_eq!(fs::read_to_string(write.join("file")).unwrap(), "from the guest");
    assert_eq!(fs::read_to_string(read.join("file")).unwrap(), "readable");
    assert_eq!(fs::read_to_string(outside.path().join("other/file")).unwrap(), "readable");
    for dir in [std::env::home_dir().unwrap(), "/tmp".into(), "/dev/shm".into()] {
        assert!(!dir.join("written-in-a-guest").exists());
    }

    // The same snapshot again has other random numbers.
    let again = descriptions(&run("--arch s390x --test world describes"));
    assert_ne!(again[0].lines().next(), ibm_z.lines().next());
    assert!(
        descriptions(&run("--arch ppc64le --page-size 4k --test world describes"))[0]
            .contains("pages=4096")
    );
    run("--arch s390x --doc").closes_with("1 passed, 0 failed, 0 skipped");

    fixture.write("input", "x".repeat(200_000));
    let mut command = fixture.command("run --arch ppc64le --page-size 64k");
    let ran =
        Ran::from(command.stdin(File::open(fixture.path("input")).unwrap()).output().unwrap());
    assert_eq!(ran.exits(7).says("aside").stdout, format!("65536 {}\n", "X".repeat(200_000)));
}

#[test]
fn one_run_can_mix_modes() {
    let fixture = Fixture::library(
        r#"#[test] fn plain() {}
        #[test] fn hostname() { assert_eq!(std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap(), "xarch\n") }"#,
    );
    fixture.write("xarch.toml", "[[override]]\ntest = 'hostname'\nneeds-system = true");
    let ran = fixture.test("--arch s390x --mode user --lib").exits(0);
    assert_eq!(ran.result("plain").machine.0, "s390x/z15");
    assert_eq!(ran.result("hostname").machine.0, "s390x/z15/system");
}

#[test]
fn a_shell_has_a_terminal_and_starts_in_the_workspace() {
    let fixture = Fixture::library("");
    let pty = nix::pty::openpty(None, None).unwrap();
    let end = || Stdio::from(pty.slave.try_clone().unwrap());
    let mut child = fixture
        .command("shell --arch s390x")
        .stdin(end())
        .stdout(end())
        .stderr(end())
        .spawn()
        .unwrap();
    drop(pty.slave);
    let (mut terminal, mut screen) = (File::from(pty.master), String::new());
    let mut converse = |awaited: &str, typed: &str| {
        while !screen.contains(awaited) {
            let mut bytes = [0; 1024];
            let length =
                terminal.read(&mut bytes).unwrap_or_else(|_| panic!("no `{awaited}` in {screen}"));
            screen += &String::from_utf8_lossy(&bytes[..length]);
        }
        screen.clear();
        terminal.write_all(typed.as_bytes()).unwrap();
    };
    converse(
        "s390x/z15/system:/",
        "tty; uname -m > made; sh -c 'echo asleep$((1+1)); exec sleep 600'\n",
    );
    converse("asleep2", "\x03");
    converse("s390x/z15/system:/", "exit 5\n");
    assert_eq!(child.wait().unwrap().code(), Some(5));
    assert_eq!(fs::read_to_string(fixture.path("made")).unwrap(), "s390x\n");
}

#[test]
fn gdb_stops_in_a_guest() {
    let fixture = Fixture::library(
        "#[test]\nfn sums() {\n    let local = 6 * 7;\n    assert_eq!(local, 42);\n}\n",
    );
    let script = "-- -batch -ex next -ex 'print local' -ex continue";
    for arch in ["s390x", "ppc64le"] {
        fixture
            .run(&format!("debug sums --arch {arch} --mode system {script}"))
            .exits(0)
            .says("$1 = 42");
    }
}

fn qemu_of(fixture: &Fixture) -> Pid {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let mut ours = processes.filter(|process| {
        let line = fs::read_to_string(process.path().join("cmdline")).unwrap_or_default();
        line.contains("qemu-system")
            && line.contains(fixture.path("").to_str().unwrap().trim_end_matches('/'))
    });
    Pid::from_raw(ours.next().unwrap().file_name().to_str().unwrap().parse().unwrap())
}

/// Does `signal` to the machine in the middle of a test, and checks that the run goes on.
fn survives(fixture: &Fixture, signal: Signal, cause: &str) {
    let marker = fixture.path(signal.as_str());
    let mut command =
        fixture.command(&format!("test {SMALL} -j 1 --test faults victim --json report.json"));
    command.env("MARKER", &marker);
    let child = start(command);
    eventually("the test", || marker.exists().then_some(()));
    kill(qemu_of(fixture), signal).unwrap();
    let ran =
        Ran::from(child.wait_with_output().unwrap()).with_report(&fixture.path("report.json"));
    let ran = ran.exits(96).says(cause);
    assert_eq!(ran.result("victim_0_waits").status, Status::NotRun);
    assert_eq!(ran.result("victim_1_after").status, Status::Passed);
    assert!(ran.names(Status::Failed).is_empty() && ran.names(Status::Crashed).is_empty(), "{ran}");
    let log = ran.stderr.split("log is ").nth(1).unwrap().lines().next().unwrap();
    let log = fs::read_to_string(log).unwrap();
    assert!(["qemu-system", "faults", cause].iter().all(|text| log.contains(text)), "{log}");
    eventually("every process to end", || {
        (!is_in_use(fixture.path("x").parent().unwrap())).then_some(())
    });
}

#[test]
fn a_failure_of_the_machine_is_no_tests_and_the_run_goes_on() {
    let fixture = Fixture::copy("kernel");
    survives(&fixture, Signal::SIGKILL, "QEMU ended with signal: 9");
    survives(&fixture, Signal::SIGSTOP, "it hung");

    let ran = fixture
        .test(&format!("{SMALL} -j 1 --no-triage --test faults memory"))
        .exits(100)
        .says("ran out of memory");
    assert_eq!(
        (ran.names(Status::Crashed), ran.names(Status::Passed)),
        (vec!["memory_0_exhausted"], vec!["memory_1_after"])
    );
}

#[test]
#[cfg_attr(not(is_root), ignore = "only root can make the guest's kernel panic")]
fn a_kernel_panic_is_named_and_the_run_goes_on() {
    let ran = Fixture::copy("kernel").test(&format!("{SMALL} -j 1 --test faults panic_")).exits(96);
    assert_eq!(
        ran.says("its kernel panicked: sysrq triggered crash").names(Status::Passed),
        ["panic_1_after"]
    );
}

/// A cache that shares the usual one's parts, and has no snapshot.
fn cache_without_snapshots(fixture: &Fixture) -> PathBuf {
    fixture.run(&format!("setup {SMALL}")).exits(0);
    let said = fixture.run("clean --dry-run").stdout;
    let (usual, own) = (
        Path::new(said.split_once(" in ").unwrap().1.trim()).join("parts-v1"),
        fixture.path("cache/parts-v1"),
    );
    fs::create_dir_all(&own).unwrap();
    for entry in fs::read_dir(usual).unwrap().flatten() {
        if entry.path().extension().is_none()
            && !entry.file_name().to_string_lossy().starts_with("snapshot")
        {
            std::os::unix::fs::symlink(entry.path(), own.join(entry.file_name())).unwrap();
        }
    }
    own
}

#[test]
fn a_snapshot_that_was_interrupted_or_does_not_load_is_made_anew() {
    let fixture = Fixture::library("");
    let parts = cache_without_snapshots(&fixture);
    let options = format!("{SMALL} --cache-dir cache");
    for signal in SIGNALS {
        let child = start(fixture.command(&format!("setup {options}")));
        eventually("the boot", || is_in_use(&parts.join("qemu-system")).then_some(()));
        interrupt(child, signal, &parts);
    }
    let exec = || fixture.run(&format!("exec {options} -- uname -m")).exits(0).closes_with("s390x");
    exec();

    // Damage that the cache's own check cannot see.
    let state = fs::read_dir(&parts)
        .unwrap()
        .flatten()
        .map(|it| it.path().join("state"))
        .find(|it| it.exists());
    let state = File::options().write(true).open(state.unwrap()).unwrap();
    let modified = state.metadata().unwrap().modified().unwrap();
    state.write_all_at(b"rubbish", 0).and_then(|()| state.set_modified(modified)).unwrap();
    exec().says("did not load, and is being replaced");
}
