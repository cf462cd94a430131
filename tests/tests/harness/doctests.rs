//! Doctests end as they do under native `cargo test`.

use std::collections::BTreeMap;

use cargo_xarch::model::Verdict;
use xarch_tests::{Fixture, Ran};

fn native_verdicts(fixture: &Fixture) -> BTreeMap<String, Verdict> {
    let ran = Ran::from(fixture.program(env!("CARGO"), "test --doc").output().unwrap());
    let verdict = |line: &str| {
        let (name, word) = line.strip_prefix("test ")?.split_once(" ... ")?;
        let name = &name[..=name.rfind(')')?];
        let verdicts =
            [("ok", Verdict::Passed), ("FAILED", Verdict::Failed), ("ignored", Verdict::Skipped)];
        Some((name.to_owned(), verdicts.into_iter().find(|(known, _)| *known == word)?.1))
    };
    ran.stdout.lines().filter_map(verdict).collect()
}

fn agrees_with_cargo(edition: &str, arch: &str) {
    let fixture = Fixture::copy("doctests");
    fixture.write(
        "Cargo.toml",
        format!("[package]\nname = \"docs\"\nedition = \"{edition}\"\n[workspace]\n"),
    );
    let mut expected = native_verdicts(&fixture);
    assert_eq!(expected.len(), 27);
    if arch == "s390x" {
        expected.insert("src/lib.rs - Attributes (line 59)".into(), Verdict::Skipped);
    }
    // The second run takes what the first has compiled.
    for _ in 0..2 {
        let ran = fixture.test(&format!("--arch {arch} --doc --no-triage")).exits(100);
        let ours =
            ran.results().iter().map(|result| (result.name.clone(), result.status.verdict()));
        assert_eq!(ours.collect::<BTreeMap<_, _>>(), expected, "{ran}");
    }
}

#[test]
fn in_edition_2015() {
    agrees_with_cargo("2015", "ppc64le");
}

#[test]
fn in_edition_2021() {
    agrees_with_cargo("2021", "s390x");
}

#[test]
fn in_edition_2024() {
    agrees_with_cargo("2024", "ppc64le");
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
    let doctest = |attribute| {
        format!(
            "//! ```{attribute}\n//! assert_eq!(probe::text!(), probe::variable!());\n//! ```\n"
        )
    };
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
    let native = Ran::from(fixture.program(env!("CARGO"), "test --doc").output().unwrap());
    let ours = fixture.test("--arch host --doc");
    assert_eq!(ours.code == Some(0), native.code == Some(0), "{ours}\n{native}");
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
        xarch_tests::write_program(&rustdoc, format!("#!/bin/sh\n{script}"));
        fixture.write("src/lib.rs", source(order));
        let ran = fixture.test_with("--arch s390x --no-triage", |it| it.env("RUSTDOC", &rustdoc));
        ran.exits(code).says("run slowly").result("(all doctests)");
    }
}
