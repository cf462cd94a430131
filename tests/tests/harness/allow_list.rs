//! The watcher of `--mode auto`: what stays under qemu-user, what leaves, and what is undone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use cargo_xarch::allow_list::{FUNCTIONS, SYSTEM_CALLS};
use xarch_tests::{Fixture, Ran, Status, TestResult};

fn probe(fixture: &Fixture, options: &str, variables: &[(&str, &str)]) -> Ran {
    let options = format!("--test probes --isolate --no-triage {options} -- --nocapture");
    let ran = fixture.test_with(&options, |it| it.envs(variables.to_vec()));
    ran.exits(0)
}

fn arch(result: &TestResult) -> String {
    result.machine.to_string().split('/').next().unwrap().to_owned()
}

fn short_name(result: &TestResult) -> &str {
    result.name.rsplit("::").next().unwrap()
}

fn observations(ran: &Ran) -> BTreeMap<(String, &str), Vec<&str>> {
    fn seen(result: &TestResult) -> Vec<&str> {
        result.output.lines().filter_map(|line| Some(line.split_once("seen ")?.1)).collect()
    }
    ran.results().iter().map(|result| ((arch(result), &*result.name), seen(result))).collect()
}

#[test]
fn each_entry_is_earned() {
    let fixture = Fixture::copy("allow-list");
    let watched = probe(&fixture, "", &[]);
    for result in watched.results() {
        let needs_kernel = arch(result) == "ppc64le" && result.name.starts_with("small_pages");
        assert_eq!(result.moved.is_some(), needs_kernel, "{}: {:?}", result.name, result.moved);
    }
    let real = probe(&fixture, "--mode system", &[]);
    let (watched, real) = (observations(&watched), observations(&real));
    assert!(watched.keys().eq(real.keys()));
    for (key, seen) in &watched {
        assert!(!seen.is_empty());
        assert_eq!(seen, &real[key], "{key:?}");
    }

    // A fork server would hide a process's start, and `LD_PRELOAD` rules one out.
    let traced = probe(&fixture, "--mode user", &[("QEMU_STRACE", "1"), ("LD_PRELOAD", "")]);
    for entry in SYSTEM_CALLS {
        let runs = traced.results().iter().filter(|result| short_name(result) == entry.probe);
        // QEMU logs the calls behind `socketcall` in capitals.
        let logs: Vec<_> = runs.map(|result| result.output.to_lowercase()).collect();
        assert_eq!(logs.len(), 2, "{}", entry.probe);
        for call in entry.calls.split(' ') {
            let logged = match call {
                "clone3" => "unknown syscall 435".to_owned(),
                "lseek" => "seek(".to_owned(),
                _ => format!(" {call}("),
            };
            assert!(logs.iter().all(|log| log.contains(&logged)), "{} lacks {call}", entry.probe);
        }
    }
    let source = fs::read_to_string(fixture.path("tests/probes.rs")).unwrap();
    for function in FUNCTIONS {
        let body =
            source.split("#[test]").find(|it| it.contains(&format!("fn {}()", function.probe)));
        for name in function.names.split(' ') {
            assert!(body.unwrap().contains(&format!("{name}(")), "{} lacks {name}", function.probe);
        }
    }
}

#[test]
fn each_kind_of_difference_leaves_the_list_by_itself() {
    let fixture = Fixture::copy("allow-list");
    let ran = fixture.test("--test departures --isolate --no-triage").exits(0);
    for result in ran.results() {
        let stays = arch(result) == "s390x" && result.name.starts_with("large_pages");
        assert_eq!(result.moved.is_none(), stays, "{}: {:?}", result.name, result.moved);
    }
    let calls: BTreeSet<_> = ran.results().iter().filter_map(|it| it.moved.as_deref()).collect();
    for call in ["sysconf(_SC_PAGESIZE)", "io_destroy", "prctl(21)"] {
        assert!(calls.contains(call), "{calls:?}");
    }
}

#[test]
fn a_cached_page_size_moves_every_test_that_shares_it() {
    let fixture = Fixture::library(
        r#"unsafe extern "C" { safe fn sysconf(name: i32) -> i64; }
        static PAGE: std::sync::LazyLock<i64> = std::sync::LazyLock::new(|| sysconf(30));
        #[test] fn asks() { assert!(*PAGE > 0) }
        #[test] fn assumes() { assert_eq!(*PAGE, 4096) }"#,
    );
    let ran = fixture.test("--arch ppc64le --lib --no-triage -- --test-threads 1").exits(100);
    assert_eq!(ran.names(Status::Failed), ["assumes"]);
}

#[test]
fn a_fork_answers_for_itself_and_for_its_servers_start() {
    let source = r#"
        unsafe extern "C" { safe fn alarm(seconds: u32) -> u32; }
        #[used] #[unsafe(link_section = ".init_array")]
        static START: extern "C" fn() = start;
        extern "C" fn start() { if std::env::var_os("EARLY").is_some() { alarm(0); } }
        #[test] fn a() {}
        #[test] fn b() { alarm(0); }
        #[test] fn c() { panic!("with a backtrace") }
        /// ```
        /// assert_eq!(1, 1);
        /// ```
        /// ```
        /// std::fs::read("/proc/self/stat").unwrap();
        /// ```
        /// ```
        /// assert_eq!(2, 2);
        /// ```
        pub fn documented() {}"#;
    let moved = |options: &str, variable: &str| {
        let fixture = Fixture::library(source);
        let options = format!("--arch ppc64le -j1 --no-triage {options}");
        let ran = fixture.test_with(&options, |it| it.env(variable, "1"));
        let mut results: Vec<_> = ran.results().iter().collect();
        results.sort_by_key(|result| &result.name);
        results.iter().map(|result| result.moved.is_some()).collect::<Vec<_>>()
    };
    assert_eq!(moved("--isolate", "RUST_BACKTRACE").iter().filter(|it| **it).count(), 2);
    assert_eq!(moved("--isolate --lib", "EARLY"), [true; 3]);
}

#[test]
fn the_stopped_attempt_is_undone() {
    let fixture = Fixture::copy("allow-list");
    for manner in ["--isolate -j1", "-- --test-threads 1"] {
        let _ = fs::remove_dir_all(fixture.path("desk"));
        let before =
            [("log", "first"), ("count", "1"), ("kept", "k"), ("moved", "m"), ("tree/leaf", "l")];
        before.iter().for_each(|(name, text)| fixture.write(&format!("desk/{name}"), text));
        std::os::unix::fs::symlink("kept", fixture.path("desk/by link")).unwrap();
        let ran = fixture.test(&format!("--arch s390x --test leftovers --no-triage {manner}"));
        assert!(ran.exits(0).result("changes_the_desk").moved.is_some());
        let after = [
            ("earlier", "stays"),
            ("log", "first second"),
            ("count", "2"),
            ("folder/twin", "k+"),
            ("folder/moved", "m"),
            ("copy", "l"),
        ];
        for (name, text) in after {
            assert_eq!(fs::read_to_string(fixture.path(&format!("desk/{name}"))).unwrap(), text);
        }
    }
}

#[test]
fn a_test_that_uses_the_host_stays_unconfirmed() {
    let fixture = Fixture::library(
        r#"#[test] fn program() {
            assert!(std::process::Command::new("true").status().unwrap().success());
            std::fs::read("/proc/self/stat").unwrap();
        }
        #[test] fn server() {
            std::net::TcpStream::connect(std::env::var("SERVER").unwrap()).unwrap();
            std::fs::read("/proc/self/stat").unwrap();
        }"#,
    );
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap().to_string();
    let ran = fixture
        .test_with("--arch s390x --lib --isolate --no-triage", |it| it.env("SERVER", address));
    assert!(ran.exits(0).results().iter().all(|it| it.moved.is_none() && it.unconfirmed.is_some()));
}

#[test]
fn what_cannot_be_watched_is_off_the_list() {
    let source = r#"#[test] fn once() { std::fs::File::create_new("lock").unwrap(); }"#;
    let reason = |fixture: Fixture, variables: &[(&str, &str)]| {
        let ran =
            fixture.test_with("--arch s390x --lib --no-triage", |it| it.envs(variables.to_vec()));
        ran.exits(0).result("once").moved.clone().unwrap()
    };
    let untraced = reason(Fixture::library(source), &[("XARCH_CHILDREN", "namespace")]);
    assert!(untraced.contains("ptrace"), "{untraced}");
    let linked = reason(Fixture::library(source), &[("RUSTFLAGS", "-Ctarget-feature=+crt-static")]);
    assert!(linked.contains("static"), "{linked}");
}
