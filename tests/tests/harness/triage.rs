//! Causes, backtraces and the debugger.

use std::fs;

use xarch_tests::{Cause, Fixture, Ran, Status};

fn cause(ran: &Ran, test: &str) -> Option<Cause> {
    ran.result(test).diagnosis.as_ref().map(|diagnosis| diagnosis.cause)
}

/// `src/lib.rs:N` for the fixture's line with this comment.
fn line_of(fixture: &Fixture, comment: &str) -> String {
    let source = fs::read_to_string(fixture.path("src/lib.rs")).unwrap();
    format!("src/lib.rs:{}", source.lines().position(|line| line.ends_with(comment)).unwrap() + 1)
}

fn causes() -> Fixture {
    Fixture::copy("causes")
}

#[test]
fn each_failure_gets_its_cause() {
    let fixture = causes();
    let expected = [
        ("endianness", Cause::Endianness),
        ("everywhere", Cause::Everywhere),
        ("random", Cause::Random),
        ("stack_overflow", Cause::StackOverflow),
        ("user_mode_limit", Cause::UserModeLimit),
    ];
    let ran = fixture
        .test(&format!(
            "--arch s390x --mode user --lib -- {}",
            expected.map(|(test, _)| test).join(" ")
        ))
        .exits(100);
    for (test, expected) in expected {
        assert_eq!(cause(&ran, test), Some(expected), "{ran}");
    }
    assert_eq!(ran.result("random").status, Status::Failed);

    let ran = fixture.test("--arch ppc64le --lib -- architecture char_signedness").exits(100);
    assert_eq!(cause(&ran, "architecture"), Some(Cause::Architecture), "{ran}");
    if std::ffi::c_char::MIN != 0 {
        assert_eq!(cause(&ran, "char_signedness"), Some(Cause::CharSignedness), "{ran}");
    }
}

#[test]
fn an_illegal_instruction_is_shown_with_the_oldest_cpu_that_has_it() {
    let fixture = causes();
    let ran = fixture.test("--arch ppc64le --cpu power8 cpu_feature").exits(100);
    let place = line_of(&fixture, "cmprb");
    let ran = ran.says(&format!(
        "illegal instruction `cmprb cr1,1,r3,r4` in causes::compare_ranges ({place})"
    ));
    let ran = ran.says("passes on ppc64le/power9: the code needs a newer CPU than power8");
    assert_eq!(
        (ran.result("cpu_feature").status, cause(&ran, "cpu_feature")),
        (Status::Crashed, Some(Cause::CpuFeature))
    );

    let again =
        ran.result("cpu_feature").rerun.as_ref().unwrap().strip_prefix("cargo xarch test").unwrap();
    let again = fixture.test(&format!("--no-triage {again}")).exits(100);
    assert_eq!(again.results().len(), 1);
}

#[test]
fn a_crash_and_a_hang_show_where_they_were() {
    let fixture = causes();
    let (faulting, waiting) =
        (line_of(&fixture, "the faulting line"), line_of(&fixture, "the waiting line"));
    for arch in ["s390x", "ppc64le"] {
        let ran = fixture
            .test(&format!("--arch {arch} --lib --timeout 2s -- segfault hang"))
            .exits(100)
            .says("SIGSEGV");
        let ran = ran
            .says(&format!("in causes::write_through ({faulting})"))
            .says("from causes::segfault (src/lib.rs:");
        ran.says(&format!("from causes::wait_forever ({waiting})"))
            .says("from causes::hang (src/lib.rs:");
    }
}

#[test]
fn gdb_stops_in_the_test_and_shows_its_variables() {
    let fixture = causes();
    let breakpoint = line_of(&fixture, "the breakpoint");
    for arch in ["s390x", "ppc64le", "host"] {
        let script = format!(
            "-batch -ex 'break {breakpoint}' -ex continue -ex 'print answer' -ex 'print digits'"
        );
        let ran = fixture.run(&format!("debug --arch {arch} debugged -- {script}")).exits(0);
        ran.says("let answer = black_box(6) * 7;")
            .says("$1 = 42")
            .says("$2 = Vec(size=2) = {4, 2}");
    }
    fixture.run("debug --arch s390x ness").exits(2).says("fits 2 tests");
}

#[test]
fn other_kernels_and_emulators_are_fetched_and_tried_where_nothing_else_gives_a_cause() {
    let fixture = causes();
    let ran = fixture.test("--arch ppc64le --page-size 64k --lib page_size").exits(100);
    assert_eq!(cause(&ran, "page_size"), Some(Cause::PageSize), "{ran}");

    let ran = fixture.test("--arch s390x --mode user --lib -- emulator unknown").exits(100);
    assert_eq!(cause(&ran, "emulator"), Some(Cause::Emulator), "{ran}");
    assert_eq!(cause(&ran, "unknown"), Some(Cause::Unknown), "{ran}");
}

#[test]
fn a_short_run_with_many_failures_gets_its_cause() {
    let tests = (0..150).map(|n| format!("#[test] fn t{n:03}() {{ check() }}\n"));
    let check = "#[cfg(test)] fn check() { assert_eq!(1u16.to_ne_bytes(), [1, 0]) }";
    let fixture = Fixture::library(&format!("{check}\n{}", String::from_iter(tests)));
    let ran = fixture.test("--arch s390x --lib").exits(100);
    assert_eq!(cause(&ran, "t000"), Some(Cause::Endianness));
}

#[test]
fn a_cause_that_cannot_be_ruled_out_leaves_the_answer_open() {
    let fixture = causes();
    fixture.write("xarch.toml", "own.ppc64le.kernel = \"missing\"");
    let ran = fixture.test("--arch ppc64le --mode user --lib architecture").exits(100);
    assert_eq!(cause(&ran, "architecture"), Some(Cause::Unknown), "{ran}");
    ran.says("cannot try ppc64le/power9/system-64k");
}
