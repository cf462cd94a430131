//! What becomes of doctests from one run to the next, and when their tools fail. The target
//! `differential` compares their verdicts with cargo's.

use std::collections::BTreeSet;
use std::fs;

use xarch_tests::{Fixture, Ran, Status, write_program};

const MANIFEST: &str = "[package]\nname = \"probe\"\nedition = \"2024\"\n[workspace]\n";

fn doctest(attributes: &str, code: &str) -> String {
    format!("//! ```{attributes}\n//! {code}\n//! ```\n")
}

#[test]
fn an_edit_anywhere_is_seen() {
    let source = |value| {
        format!(
            "#![cfg_attr(doctest, doc = include_str!(\"../README.md\"))]\npub fn value() -> u8 {{ {value} }}"
        )
    };
    let readme = |value| format!("```\nassert_eq!(probe::value(), {value});\n```\n").repeat(2);
    let fixture = Fixture::library(&source(1));
    fixture.write("README.md", readme(1));
    fixture.test("--arch s390x --no-triage").exits(0).closes_with("2 passed, 0 failed, 0 skipped");
    fixture.write("src/lib.rs", source(2));
    fixture
        .test("--arch s390x --no-triage")
        .exits(100)
        .closes_with("0 passed, 2 failed, 0 skipped");
    fixture.write("README.md", readme(2));
    fixture.test("--arch s390x --no-triage").exits(0);
}

#[test]
fn what_a_macro_reads_is_an_input_too() {
    let doctest = |attribute| doctest(attribute, "assert_eq!(probe::text!(), probe::variable!());");
    let fixture = Fixture::library(&format!(
        r#"{}#[macro_export] macro_rules! variable {{ () => {{ env!("WORD") }} }}
        #[macro_export] macro_rules! text {{
            () => {{ include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/a word")) }}
        }}"#,
        ["", "", "standalone_crate"].map(doctest).concat()
    ));
    let run =
        |word: &str| fixture.test_with("--arch s390x --doc --no-triage", |it| it.env("WORD", word));
    fixture.write("a word", "one");
    run("one").closes_with("3 passed, 0 failed, 0 skipped");
    run("two").closes_with("0 passed, 3 failed, 0 skipped");
    run("one").closes_with("3 passed, 0 failed, 0 skipped");
    fixture.write("a word", "two");
    run("one").closes_with("0 passed, 3 failed, 0 skipped");
}

#[test]
fn a_library_gains_no_unstable_features_from_being_read() {
    let fixture = Fixture::library(
        "#![cfg_attr(doctest, feature(never_type))]\n//! ```\n//! let _fine = 1;\n//! ```",
    );
    let unlocked = fixture.test_with("--arch host --doc", |it| it.env("RUSTC_BOOTSTRAP", "1"));
    unlocked.exits(0).closes_with("1 passed, 0 failed, 0 skipped");
    Ran::from(fixture.program(env!("CARGO"), "test --doc").output().unwrap()).says("error[E0554]");
    fixture.test("--arch host --doc").exits(101).says("error[E0554]");
}

#[test]
fn unstable_target_features_stay_hidden() {
    let fixture = Fixture::library(
        r#"/// ```
        /// assert_eq!(probe::portable(), 2);
        /// ```
        #[cfg(not(target_feature = "power8-crypto"))]
        pub fn portable() -> u8 { 1 }

        #[cfg_attr(target_feature = "power8-crypto", doc = "```\n```")]
        #[cfg_attr(not(target_feature = "power8-crypto"), doc = "```\npanic!();\n```")]
        pub struct Both;

        /// ```ignore-powerpc64
        /// panic!();
        /// ```
        pub struct Ignored;"#,
    );
    let ran = fixture.test("--arch ppc64le --doc --no-triage");
    ran.exits(100).closes_with("0 passed, 2 failed, 1 skipped");
}

/// Each doctest notes its program, and when that was written.
#[test]
fn plain_doctests_share_a_program_and_programs_are_kept() {
    let code = r#"let own = std::fs::read_link("/proc/self/exe").unwrap();
        let time = std::fs::metadata(&own).unwrap().modified().unwrap();
        std::fs::write(format!("notes/{}", probe::digest!((own, time))), "").unwrap();"#;
    let tests = ["", "", "", "standalone_crate"].map(|it| doctest(it, &code.replace('\n', "")));
    let library = r#"#[macro_export] macro_rules! digest {
        ($value:expr) => { format!("{:?}", $value).replace('/', "").replace(' ', "") }
    }"#;
    let new_layout = [("RUSTC_BOOTSTRAP", "1"), ("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")];
    for (arch, variables) in [("host", &[][..]), ("s390x", &new_layout)] {
        let fixture = Fixture::library(&(tests.concat() + library));
        fs::create_dir(fixture.path("notes")).unwrap();
        for _ in 0..2 {
            let arguments = format!("--arch {arch} --mode user --doc");
            fixture.test_with(&arguments, |it| it.envs(variables.iter().copied())).exits(0);
        }
        let notes = fs::read_dir(fixture.path("notes")).unwrap().map(|it| it.unwrap().file_name());
        let notes: BTreeSet<_> = notes.collect();
        assert_eq!(notes.len(), 2, "{notes:#?}");
    }
}

#[test]
fn a_file_that_is_replaced_by_an_older_one_is_seen() {
    let fixture = Fixture::library(&doctest("", r#"assert_eq!(include_str!("word"), "new");"#));
    fixture.write("older", "old");
    fixture.write("src/word", "new");
    fixture.test("--arch host --doc").exits(0);
    fs::rename(fixture.path("older"), fixture.path("src/word")).unwrap();
    fixture.test("--arch host --doc --no-triage").exits(100);
}

#[test]
fn a_proc_macro_is_expanded_on_every_run() {
    let tests = [doctest("", "assert_eq!(probe::read!(), 1);"), doctest("", "probe::relay!();")];
    let fixture = Fixture::library(&format!(
        "{}pub use reader::read;
        #[macro_export] macro_rules! relay {{ () => {{ assert_eq!($crate::read!(), 1) }} }}",
        tests.concat()
    ));
    fixture.write("Cargo.toml", format!("{MANIFEST}[dependencies]\nreader.path = \"reader\""));
    fixture.write("reader/Cargo.toml", "package.name = \"reader\"\nlib.proc-macro = true");
    fixture.write(
        "reader/src/lib.rs",
        r#"extern crate proc_macro;
        #[proc_macro] pub fn read(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
            std::fs::read_to_string("number").unwrap().parse().unwrap()
        }"#,
    );
    for (number, summary) in [("1", "2 passed, 0 failed"), ("2", "0 passed, 2 failed")] {
        fixture.write("number", number);
        fixture.test("--arch ppc64le --doc --no-triage").says(summary);
    }
}

/// No Rust crate changes, so only the linker can say that the program has another input.
#[test]
fn a_native_library_is_an_input() {
    let tests = doctest("", "assert_eq!(probe::number(), 1);").repeat(2);
    let fixture = Fixture::library(&format!(
        r#"{tests}#[link(name = "number")] unsafe extern "C" {{ pub safe fn number() -> u8; }}"#
    ));
    fixture.write(
        "build.rs",
        r#"fn main() {
        println!("cargo::rerun-if-changed=build.rs");
        println!("cargo::rustc-link-search=native=native");
    }"#,
    );
    for (number, summary) in [(1, "2 passed, 0 failed"), (2, "0 passed, 2 failed")] {
        let source =
            format!("#![no_std] #[no_mangle] pub extern \"C\" fn number() -> u8 {{ {number} }}");
        fixture.write("native/number.rs", source);
        let arguments = "native/number.rs --crate-type lib -o native/libnumber.a";
        assert!(fixture.program("rustc", arguments).status().unwrap().success());
        fixture.test("--arch host --doc --no-triage").says(summary);
    }
}

/// The host's linker is `script`, and then `cc`.
fn test_with_linker(fixture: &Fixture, script: &str) -> Ran {
    let linker = fixture.path("linker");
    write_program(&linker, format!("#!/bin/sh\n{script}\nexec cc \"$@\""));
    let flags = format!("-Clinker={}", linker.display());
    fixture.test_with("--arch host --doc --no-triage", |it| it.env("RUSTDOCFLAGS", flags))
}

#[test]
fn a_dead_linker_is_no_compile_failure_but_a_missing_symbol_is() {
    let missing = r#"unsafe extern "C" { safe fn missing(); } missing();"#;
    let fixture = Fixture::library(&doctest("compile_fail", missing));
    for death in ["kill -9 $$", "echo 'ld terminated with signal 9' >&2; exit 1"] {
        test_with_linker(&fixture, death).exits(100).says("broke down");
    }
    test_with_linker(&fixture, "").exits(0);
}

#[test]
fn a_linker_that_cannot_list_its_inputs_still_links() {
    let fixture = Fixture::library(&doctest("", "let _fine = 1;"));
    let refusal =
        "case $* in *--dependency-file*) echo 'what is --dependency-file?'; exit 1;; esac";
    test_with_linker(&fixture, refusal).exits(0);
}

#[test]
fn a_program_that_cannot_load_has_not_panicked() {
    let tests = ["", "", ",standalone_crate"];
    let tests = tests.map(|more| doctest(&format!("should_panic{more}"), "panic!();"));
    let fixture = Fixture::library(&tests.concat());
    test_with_linker(&fixture, "").exits(0);
    // The program asks for a library that is gone by the time it runs.
    let needs_more = r#"d=$(mktemp -d); cc -shared -xc /dev/null -o $d/libgone.so
        cc "$@" -L$d -Wl,--no-as-needed -lgone; rm -r $d; exit"#;
    let ran = test_with_linker(&fixture, needs_more).exits(100);
    assert_eq!(ran.names(Status::Passed), [""; 0], "{ran}");
}

#[test]
fn a_doctest_that_fails_only_at_first_has_failed() {
    let fixture = Fixture::library(
        r#"//! ```
//! let _fine = 1;
//! ```
//!
//! ```
//! assert!(std::fs::create_dir("mark").is_err());
//! ```"#,
    );
    fixture
        .test("--arch s390x --no-triage")
        .exits(100)
        .closes_with("1 passed, 1 failed, 0 skipped");
}

#[test]
fn a_rustdoc_that_cannot_list_doctests_still_runs_them() {
    let source = |order| format!("//! ```\n//! assert_eq!(1u16.to_ne_bytes(), {order});\n//! ```");
    let fixture = Fixture::library("");
    let real = std::path::Path::new(env!("CARGO")).with_file_name("rustdoc");
    let rustdoc = fixture.path("rustdoc");
    for (answer, order, code) in [
        ("exit 1", "[0, 1]", 0),
        (r#"echo '{"format_version":99,"doctests":[]}'; exit"#, "[1, 0]", 100),
    ] {
        let script =
            format!("case \"$*\" in *format=doctest*) {answer};; esac\nexec {real:?} \"$@\"");
        write_program(&rustdoc, format!("#!/bin/sh\n{script}"));
        fixture.write("src/lib.rs", source(order));
        let ran = fixture.test_with("--arch s390x --no-triage", |it| it.env("RUSTDOC", &rustdoc));
        ran.exits(code).says("run slowly").result("(all doctests)");
    }
}

/// cargo gives a doctest no path to the shared standard library.
#[test]
fn a_doctest_that_needs_a_dynamic_crate_ends_as_under_cargo() {
    let fixture = Fixture::library(&(doctest("", "probe::touch();") + "pub use dynamic::touch;"));
    fixture.write("Cargo.toml", format!("{MANIFEST}[dependencies]\ndynamic.path = \"dynamic\""));
    fixture.write("dynamic/Cargo.toml", "package.name = \"dynamic\"\nlib.crate-type = [\"dylib\"]");
    fixture.write("dynamic/src/lib.rs", "pub fn touch() {}");
    let mut cargo = fixture.program(env!("CARGO"), "test --doc -- --show-output");
    let native = Ran::from(cargo.env_remove("LD_LIBRARY_PATH").output().unwrap());
    let summary = native.stdout.split("test result: ").nth(1).expect("cargo ran the doctest");
    let code = if summary.starts_with("ok") { 0 } else { 100 };
    let arguments = "--arch s390x --doc --no-triage";
    fixture.test_with(arguments, |it| it.env_remove("LD_LIBRARY_PATH")).exits(code);
}
