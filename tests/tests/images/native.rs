//! C and C++ dependencies, and the linker.

use xarch_tests::{Fixture, Status, write_program};

/// Has cargo arrange its files as it does from 1.100.
pub const NEW_LAYOUT: [(&str, &str); 2] =
    [("RUSTC_BOOTSTRAP", "1"), ("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")];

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
fn cmake_finds_the_sysroot_and_other_build_scripts_files_and_not_the_hosts() {
    for layout in [&[][..], &NEW_LAYOUT] {
        let ran = Fixture::copy("native")
            .test_with("--arch ppc64le --features cmake", |it| it.envs(layout.iter().copied()));
        assert_eq!(ran.exits(0).result("cmake").status, Status::Passed);
    }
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
        "-Crelocation-model=static -Clink-arg=-fuse-ld=mold -Clink-arg=-Wl,-z,now -Clinker=false",
        "-Cprefer-dynamic",
    ] {
        fixture
            .test_with("--lib", |command| command.env("RUSTFLAGS", flags))
            .exits(0)
            .closes_with("2 passed, 0 failed, 0 skipped");
    }
}

#[test]
fn the_c_library_has_its_converters_and_locale_in_both_modes() {
    let fixture = Fixture::library(
        r#"use std::ffi::c_char;
        unsafe extern "C" {
            fn iconv_open(to: *const c_char, from: *const c_char) -> isize;
            fn iconv(it: isize, from: &mut *const u8, left: &mut usize, to: &mut *mut u8, room: &mut usize) -> isize;
            fn newlocale(mask: i32, name: *const c_char, base: usize) -> usize;
            fn towupper_l(letter: u32, locale: usize) -> u32;
        }
        #[test] fn converts() { unsafe {
            let (it, mut out) = (iconv_open(c"ISO-8859-15".as_ptr(), c"UTF-8".as_ptr()), [0]);
            assert_ne!(it, -1);
            iconv(it, &mut "€".as_ptr(), &mut 3, &mut out.as_mut_ptr(), &mut 1);
            assert_eq!(out, [0xa4]);
        } }
        #[test] fn has_the_locale() { unsafe {
            const ALL: i32 = 0x1fbf;
            let locale = newlocale(ALL, c"C.UTF-8".as_ptr(), 0);
            assert_ne!(locale, 0);
            assert_eq!(towupper_l('é'.into(), locale), 'É'.into());
        } }
        #[test] fn lists_the_hosts_usr() {
            assert!(std::fs::read_dir("/usr").unwrap().any(|it| it.unwrap().file_name() == "share"));
        }"#,
    );
    let ran = fixture.test("--arch s390x,ppc64le --mode user,system --lib").exits(0);
    ran.closes_with("12 passed, 0 failed, 0 skipped");
}

#[test]
fn an_unknown_package_is_named() {
    let fixture = Fixture::library("");
    fixture.write("xarch.toml", "packages = ['libnothing-of-the-kind-dev']");
    fixture.test("--arch s390x").exits(96).says("cannot supply libnothing-of-the-kind-dev");
}
