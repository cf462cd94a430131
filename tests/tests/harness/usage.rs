//! Each mistake gets one clear message and its exit code.

use xarch_tests::Fixture;

#[test]
fn bad_options_are_usage_errors() {
    let fixture = Fixture::library("#[test] fn fine() {}");
    for (options, message) in [
        ("--arch s390", "unknown architecture `s390`"),
        ("--arch s390x --cpu z99", "unknown CPU `z99`"),
        ("--arch s390x --cpu power9", "add --arch ppc64le"),
        ("--arch s390x --page-size 64k", "no chosen architecture has 64k pages"),
        ("--manifest-path nowhere/Cargo.toml", "there is no manifest at nowhere/Cargo.toml"),
        ("--mode auto,user", "cannot stand beside them"),
        ("--shard 4/3", "is no shard"),
        ("--arch s390x -p stranger", "did not match any packages"),
        ("--arch s390x --test missing", "no test target named `missing`"),
        ("--arch s390x --features missing", "missing"),
        ("--arch s390x --lib -- --no-such-option", "no-such-option"),
    ] {
        fixture.test(options).exits(2).says(message);
    }
    fixture
        .test("--arch s390x nothing_has_this_name")
        .exits(4)
        .closes_with("0 passed, 0 failed, 0 skipped");
}

#[test]
fn machines_go_by_any_of_their_names() {
    let fixture = Fixture::library("#[test] fn fine() {}");
    let ran = fixture
        .test("--lib --arch PPC64EL,s390x-unknown-linux-gnu,Host,ppc64le --cpu POWER8,power10")
        .exits(0);
    let machines: Vec<&str> =
        ran.results().iter().map(|result| result.machine.0.as_str()).collect();
    assert_eq!(machines, ["ppc64le/power8", "ppc64le/power10", "s390x/z15", "host"]);
    assert_eq!(
        ran.stderr.matches("Compiling probe").count(),
        3,
        "one build for each architecture: {ran}"
    );
}

#[test]
fn a_compile_error_is_shown_once_and_spares_other_architectures() {
    let ran = Fixture::library("fn broken() -> u8 { \"text\" }").test("").exits(101);
    assert_eq!(ran.stderr.matches("mismatched types").count(), 1, "{ran}");

    let fixture = Fixture::library(
        "#[cfg(target_endian = \"big\")] compile_error!(\"no\"); #[test] fn fine() {}",
    );
    let ran = fixture
        .test("--arch s390x,ppc64le --lib")
        .exits(101)
        .says("the build for s390x failed")
        .says("did not build");
    assert_eq!(ran.result("fine").machine.0, "ppc64le/power9");
}

#[test]
fn no_run_only_builds() {
    let fixture = Fixture::library("#[test] fn fails() { panic!() }");
    fixture.run("test --arch s390x --no-run").exits(0).says("Compiling probe");
    let ran = fixture.test("--arch s390x --no-triage").exits(100);
    assert!(!ran.stderr.contains("Compiling"), "{ran}");
}

#[test]
fn odd_paths_and_no_home_make_no_difference() {
    let fixture = Fixture::copy_as("children", &format!("a b,é'\"$x/{}", "long".repeat(40)));
    let link = fixture.path("../link");
    std::os::unix::fs::symlink(fixture.path(""), &link).unwrap();
    let arguments = "--arch s390x --manifest-path link/Cargo.toml -- --skip the_route";
    let ran = fixture.test_with(arguments, |command| {
        command
            .current_dir(link.parent().unwrap())
            .env("REAL_UID", nix::unistd::getuid().to_string())
            .env_remove("HOME")
    });
    ran.exits(0);
}

#[test]
fn a_colon_in_the_path_needs_only_a_target_folder_elsewhere() {
    let fixture = Fixture::copy_as("isolated", "a:b");
    fixture.test("--arch s390x").exits(96).says("name another folder with --target-dir");
    let elsewhere = tempfile::tempdir().unwrap();
    let options = "--arch s390x --isolate fresh --target-dir";
    fixture.test_with(options, |command| command.arg(elsewhere.path())).exits(0);
}

#[test]
#[cfg_attr(is_root, ignore = "root can write to any folder")]
fn a_read_only_tree_needs_only_a_target_folder_elsewhere() {
    let fixture = Fixture::library("//! ```\n//! let _fine = 1;\n//! ```\n#[test] fn fine() {}");
    assert!(fixture.program(env!("CARGO"), "generate-lockfile").status().unwrap().success());
    let chmod = |mode| fixture.program("chmod", &format!("-R {mode} .")).status().unwrap();
    chmod("a-w");
    let (refused, ran) =
        (fixture.test("--arch s390x"), fixture.test("--arch s390x --target-dir ../out"));
    chmod("u+w");
    refused.exits(96).says("name a writable folder with --target-dir");
    ran.exits(0).closes_with("2 passed, 0 failed, 0 skipped");
}
