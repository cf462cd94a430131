//! C and C++ dependencies, and the linker.

use xarch_tests::{Fixture, Status, write_program};

#[test]
fn c_cpp_and_a_sysroot_library_need_no_installed_compiler() {
    let fixture = Fixture::copy("native");
    // A build that finds a cross compiler on PATH gets one that fails.
    for triple in ["s390x-linux-gnu", "powerpc64le-linux-gnu"] {
        for tool in ["gcc", "g++", "ar", "as", "ld"] {
            write_program(&fixture.path(&format!("bin/{triple}-{tool}")), "#!/bin/sh\nexit 1\n");
        }
    }
    let path = format!("{}:{}", fixture.path("bin").display(), std::env::var("PATH").unwrap());
    let ran = fixture.test_with("--arch s390x,ppc64le", |command| command.env("PATH", path));
    ran.exits(0).closes_with("6 passed, 0 failed, 0 skipped");
}

#[test]
#[cfg_attr(not(has_make), ignore = "CMake needs make")]
fn cmake_finds_the_sysroot_and_not_the_host() {
    let ran = Fixture::copy("native").test("--arch ppc64le --features cmake").exits(0);
    assert_eq!(ran.result("cmake").status, Status::Passed);
}

#[test]
#[cfg_attr(not(has_libclang), ignore = "bindgen needs the host's libclang")]
fn bindgen_reads_the_targets_headers() {
    let ran = Fixture::copy("native").test("--arch s390x --features bindgen").exits(0);
    assert_eq!(ran.result("bindgen").status, Status::Passed);
}

#[test]
fn links_in_each_of_the_ways_that_users_choose() {
    let fixture = Fixture::library("#[test] #[should_panic] fn unwinds() { panic!() }");
    for flags in [
        "-Ctarget-feature=+crt-static",
        "-Crelocation-model=static -Clink-arg=-fuse-ld=mold -Clink-arg=-Wl,-z,now",
        "-Cprefer-dynamic",
    ] {
        fixture
            .test_with("--lib", |command| command.env("RUSTFLAGS", flags))
            .exits(0)
            .closes_with("2 passed, 0 failed, 0 skipped");
    }
}

#[test]
fn an_unknown_package_is_named() {
    let fixture = Fixture::library("");
    fixture.write("xarch.toml", "packages = ['libnothing-of-the-kind-dev']");
    fixture.test("--arch s390x").exits(96).says("cannot supply libnothing-of-the-kind-dev");
}
