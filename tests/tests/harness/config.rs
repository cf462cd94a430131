//! `xarch.toml`, retries, shards and stopping early.

use xarch_tests::{Fixture, Status};

const TESTS: &str = r#"
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    static VISITS: AtomicU32 = AtomicU32::new(0);
    #[test] fn lonely_one() { assert_eq!(VISITS.fetch_add(1, SeqCst), 0) }
    #[test] fn lonely_two() { assert_eq!(VISITS.fetch_add(1, SeqCst), 0) }
    #[test] fn broken() { panic!() }
    #[test] fn hidden() { panic!() }
    #[test] fn unwanted() { panic!() }
    #[test] fn slow() { loop { std::thread::park() } }
    #[test] fn wants_variable() { assert_eq!(std::env::var("FLAVOUR").unwrap(), "mint") }
    #[test] fn wants_feature() { assert!(cfg!(feature = "extra")) }
"#;

const CONFIG: &str = r#"
arch = ["S390X"]
cpu = "Z14"
timeout = "90 s"

[[override]]
test = "lonely_*"
isolate = true
serial = true

[[override]]
test = ["broken", "slow"]
machine = "s390x"
expected-failure = "known"
timeout = 1

[[override]]
test = "hidden"
exclude = true

[[override]]
package = "pro*"
test = "unwanted"
skip = "not on this machine"

[[override]]
features = ["extra"]
env = { FLAVOUR = "mint" }

[[override]]
test = "no_such_test"
package = ["probe", "no-such-package"]
skip = "never"

[[override]]
machine = "ppc64le"
exclude = true
"#;

#[test]
fn overrides_apply_by_package_test_and_machine() {
    let fixture = Fixture::library(TESTS);
    fixture.write(
        "Cargo.toml",
        "[package]\nname = \"probe\"\nedition = \"2024\"\n[features]\nextra = []\n[workspace]\n",
    );
    fixture.write("xarch.toml", format!("\u{feff}{}", CONFIG.replace('\n', "\r\n")));
    let ran = fixture.test("").exits(0).closes_with("6 passed, 0 failed, 1 skipped");
    let ran = ran
        .says("xarch.toml:30: `no_such_test` matches no test")
        .says("`no-such-package` matches no package");
    assert_eq!(ran.names(Status::ExpectedFailure), ["broken", "slow"]);
    assert_eq!(ran.result("unwanted").reason.as_deref(), Some("not on this machine"));
    assert_eq!(ran.result("broken").machine.0, "s390x/z14");

    fixture.test("--arch ppc64le").exits(4).says("no test ran on ppc64le/power9");
    fixture.write("xarch.toml", "[[override]]\nexpected-failure = \"once\"\n");
    fixture
        .test("--arch s390x lonely_one")
        .exits(100)
        .says("passed, but the config expects it to fail: once");
}

#[test]
fn mistakes_are_placed_and_explained() {
    let fixture = Fixture::library("");
    for (config, place, advice) in [
        ("retries = 1\ntimout = \"5s\"", "xarch.toml:2", "did you mean `timeout`?"),
        (
            "[[override]]\n\nexpected_failure = \"x\"",
            "xarch.toml:3",
            "did you mean `expected-failure`?",
        ),
        ("\narch = [\"s390\"]", "xarch.toml:2", "did you mean `s390x`?"),
        ("timeout = \"soon\"", "xarch.toml:1", "such as 90s"),
        ("mode = \"vm\"", "xarch.toml:1", "use `auto`, `user` or `system`"),
        ("[[override]]\ntest = \"a\"\nfeatures = [\"f\"]", "xarch.toml:1", "whole package"),
    ] {
        fixture.write("xarch.toml", config);
        fixture.test("").exits(2).says(place).says(advice);
    }
}

#[test]
fn a_retry_that_passes_makes_a_test_flaky() {
    let fixture = Fixture::copy("causes");
    let ran =
        fixture.test("--arch host --lib --retries 2 --no-triage -- random everywhere").exits(100);
    assert_eq!(
        (ran.result("random").status, ran.result("everywhere").status),
        (Status::Flaky, Status::Failed)
    );
    fixture.test("--arch host --retries 1 random").exits(0).says("FLAKY");
}

#[test]
fn fail_fast_leaves_the_rest_not_run() {
    let fixture = Fixture::library(
        "#[test] fn a() { panic!() } #[test] fn b() { loop { std::thread::park() } }",
    );
    let ran = fixture.test("--arch s390x --lib --fail-fast --no-triage").exits(100);
    assert_eq!((ran.names(Status::Failed), ran.names(Status::NotRun)), (vec!["a"], vec!["b"]));
}

#[test]
fn shards_share_out_every_test_once() {
    let fixture = Fixture::copy("crashes");
    let names = |shard: &str| {
        let ran = fixture.test(&format!("--arch s390x --lib {shard} -- ::t")).exits(0);
        ran.names(Status::Passed).into_iter().map(str::to_owned).collect::<Vec<_>>()
    };
    let shards = ["--shard 1/3", "--shard 2/3", "--shard 3/3"].map(names);
    assert!(shards.iter().all(|shard| (60..75).contains(&shard.len())));
    let mut merged = shards.concat();
    merged.sort();
    assert_eq!(merged, names(""));
}

#[test]
fn an_empty_list_matches_nothing_and_a_later_override_takes_an_exclusion_back() {
    let fixture = Fixture::library("#[test] fn net_fine() {} #[test] fn net_broken() { panic!() }");
    for key in ["package", "binary", "test", "machine"] {
        fixture.write("xarch.toml", format!("[[override]]\n{key} = []\nexclude = true"));
        fixture.test("--arch host --no-triage").closes_with("1 passed, 1 failed, 0 skipped");
    }
    for excluded in ["test = 'net_*'", "package = 'probe'"] {
        let back = "[[override]]\ntest = 'net_broken'\nexclude = false";
        fixture.write("xarch.toml", format!("[[override]]\n{excluded}\nexclude = true\n{back}"));
        fixture.test("--arch host --no-triage").closes_with("0 passed, 1 failed, 0 skipped");
    }
}

#[test]
fn overrides_follow_a_test_that_needs_a_kernel() {
    let fixture = Fixture::library("#[test] fn broken() { panic!() } #[test] fn fine() {}");
    let expecting = |machine| {
        format!(
            "[[override]]\nneeds-system = true\n[[override]]\ntest = 'broken'\nmachine = '{machine}'\nexpected-failure = 'known'"
        )
    };
    for mode in ["auto", "user", "user,system"] {
        let options = format!("--arch s390x --mode {mode} --lib --no-triage");
        fixture.write("xarch.toml", expecting("user"));
        assert_eq!(fixture.test(&options).exits(100).names(Status::Failed), ["broken"]);
        // No test is left in user mode, and that is no fault.
        fixture.write("xarch.toml", expecting("system"));
        assert_eq!(fixture.test(&options).exits(0).names(Status::ExpectedFailure), ["broken"]);
    }
}

#[test]
fn an_empty_shard_passes_unless_the_whole_run_is_empty() {
    let fixture = Fixture::library("#[test] fn only() {}");
    for index in 1..=2 {
        fixture.test(&format!("--arch host --shard {index}/2")).exits(0);
        fixture.test(&format!("--arch host --shard {index}/2 absent")).exits(4);
    }
}

#[test]
fn a_link_to_a_missing_config_is_an_error() {
    let fixture = Fixture::library("#[test] fn fine() {}");
    std::os::unix::fs::symlink("elsewhere.toml", fixture.path("xarch.toml")).unwrap();
    fixture.test("--arch host").exits(2).says("is a link to elsewhere.toml, which does not exist");
}
