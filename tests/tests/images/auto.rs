//! `--mode auto`: what moves, what is said of it, and what happens where nothing can move.

use std::fs;

use cargo_xarch::model::Place;
use xarch_tests::{Fixture, Status};

const PAGE_SIZE: &str = r#"
    unsafe extern "C" { safe fn getpagesize() -> i32; }

    /// Only the first test to ask makes the call.
    pub fn page_size() -> i32 {
        static SIZE: std::sync::OnceLock<i32> = std::sync::OnceLock::new();
        *SIZE.get_or_init(|| getpagesize())
    }
"#;

fn fixture() -> Fixture {
    let fixture = Fixture::library(&format!(
        r#"{PAGE_SIZE}
           #[test]
           fn a_asks() {{
               println!("pages of {{}}", page_size());
           }}

           #[test]
           fn b_assumes_4k() {{
               assert_eq!(page_size(), 4096);
           }}

           /// ```
           /// assert_eq!(probe::page_size(), 65536);
           /// ```
           /// ```
           /// assert_eq!(1 + 1, 2);
           /// ```
           pub fn documented() {{}}"#
    ));
    fixture.write("tests/plain.rs", "#[test]\nfn computes() { assert_eq!(1 + 1, 3) }");
    fixture
}

#[test]
fn a_process_moves_whole_and_a_rerun_gives_the_same() {
    let fixture = fixture();
    for _ in 0..2 {
        let ran = fixture.test("--arch ppc64le --no-triage -- --show-output").exits(100);
        assert_eq!(ran.names(Status::Failed), ["b_assumes_4k", "computes"]);
        let moved = ran.results().iter().filter(|it| it.ran_in == Some(Place::System));
        let moved: Vec<_> = moved.map(|it| it.moved.as_deref()).collect();
        assert_eq!(moved, [Some("getpagesize"); 3], "{ran}");
        assert_eq!(ran.result("a_asks").output.trim(), "pages of 65536");
        assert_eq!(ran.result("computes").ran_in, Some(Place::User));
        let [machine] = &ran.report.as_ref().unwrap().machines[..] else { panic!("{ran}") };
        assert_eq!((machine.id.0.as_str(), machine.page_size), ("ppc64le/power9", 65536));
        ran.says("3 moved to a real kernel");
    }
    fixture.test("--arch ppc64le --lib --mode user").exits(0);
    fixture.test("--arch ppc64le --lib --mode auto,user").exits(2).says("alone");
}

#[test]
fn a_kernel_is_asked_for_only_when_a_test_needs_one() {
    let fixture = fixture();
    fixture.write("xarch.toml", "own.ppc64le.kernel = \"missing\"\nown.s390x.kernel = \"missing\"");
    fixture.test("--arch s390x --lib").exits(0);
    fixture.test("--arch ppc64le --lib --page-size 4k").exits(0);
    let ran = fixture.test("--arch ppc64le --lib").exits(96).says("`--mode user`");
    assert_eq!(ran.names(Status::NotRun).len(), 2);
}

#[test]
fn a_result_that_could_not_move_says_so_in_every_format() {
    let fixture = Fixture::library(&format!(
        r#"{PAGE_SIZE}
           #[test]
           fn needs_both() {{
               let tar = std::process::Command::new("tar").arg("--version").output().unwrap();
               assert!(tar.status.success() && page_size() > 0);
           }}"#
    ));
    let formats = ["html", "junit", "markdown"];
    let options = formats.map(|format| format!("--{format} out.{format}")).join(" ");
    let ran = fixture.test(&format!("--arch ppc64le --lib {options}")).exits(0);
    let call = ran.result("needs_both").unconfirmed.clone().unwrap();
    for format in formats {
        let text = fs::read_to_string(fixture.path(&format!("out.{format}"))).unwrap();
        assert!(text.contains("nconfirmed") && text.contains(&call), "{format}: {text}");
    }
    ran.says("1 unconfirmed").says(&call);
    fixture.run("test --arch ppc64le --lib --require-confirmed --json strict.json").exits(100);
    fixture.run("report strict.json").exits(100);
}

#[test]
fn a_custom_harness_chooses_its_tests_on_the_machine_that_runs_them() {
    let fixture = Fixture::library(PAGE_SIZE);
    let manifest = fs::read_to_string(fixture.path("Cargo.toml")).unwrap();
    fixture.write("Cargo.toml", manifest + "[[test]]\nname = \"own\"\nharness = false\n");
    fixture.write(
        "tests/own.rs",
        r#"fn main() {
               let has = |word: &str| std::env::args().any(|it| it == word);
               if has("terse") && !has("--ignored") {
                   println!("pages_of_{}: test", probe::page_size());
               }
           }"#,
    );
    let ran = fixture.test("--arch ppc64le --test own").exits(0);
    assert_eq!(ran.names(Status::Passed), ["pages_of_65536"]);
}
