//! Every test gets its own true status, whatever the others in its process do.

use xarch_tests::{Fixture, Status};

#[test]
fn five_deaths_among_two_hundred_tests_are_each_named() {
    let fixture = Fixture::copy("crashes");
    for machine in
        ["--arch s390x", "--arch ppc64le", "--arch s390x --isolate", "--arch host --isolate"]
    {
        let ran = fixture.test(&format!("{machine} --lib --timeout 4s --no-triage"));
        let ran = ran.exits(100).closes_with("200 passed, 5 failed, 0 skipped");
        assert_eq!(
            ran.names(Status::Crashed),
            ["b_segfault", "e_abort", "h_exit_zero", "k_stack_overflow"]
        );
        assert_eq!(ran.names(Status::TimedOut), ["n_endless_loop"]);
        assert_eq!(ran.result("b_segfault").output, "about to fault\n");
    }
}

#[test]
fn a_death_with_no_culprit_fails_the_run() {
    let fixture = Fixture::copy("crashes");
    for (target, when) in
        [("together", "while running first and second"), ("at_exit", "after every test")]
    {
        let ran = fixture.test(&format!("--arch s390x --test {target} -- --test-threads 2"));
        let ran = ran.exits(100).closes_with("2 passed, 1 failed, 0 skipped").says(when);
        assert_eq!(ran.names(Status::Crashed), ["(process)"]);
    }
}

#[test]
fn printed_results_count_for_nothing() {
    let fixture = Fixture::copy("crashes");
    for manner in ["", "--isolate", "-- --nocapture", "-- --test-threads 1"] {
        let ran =
            fixture.test(&format!("--arch ppc64le --test forgery --no-triage {manner}")).exits(100);
        assert_eq!(ran.names(Status::Crashed), ["then_exits"], "{ran}");
        assert_eq!(ran.names(Status::Failed), ["in_a_panic_message", "then_panics"]);
        assert!(ran.result("then_panics").output.contains("the real outcome"));
    }
}

#[test]
fn custom_harnesses_get_a_result_for_each_test() {
    let fixture = Fixture::copy("mimic");
    let ran = fixture.test("--arch s390x --timeout 4s --no-triage").exits(100);
    assert_eq!(
        ran.names(Status::Passed),
        ["[file] has a kind ... and dots", "good", "passes", "passes last"],
        "{ran}"
    );
    assert_eq!(ran.names(Status::Failed), ["bad", "fails"]);
    assert_eq!(ran.names(Status::Crashed), ["crashes"]);
    assert_eq!(ran.names(Status::TimedOut), ["hangs"]);
    assert_eq!(ran.names(Status::Skipped), ["dormant", "ignored", "skips itself"]);
    assert_eq!(ran.result("skips itself").reason.as_deref(), Some("not today"));

    let ran = fixture.test("--arch s390x --test trials --no-triage -- passes fails").exits(100);
    let ran = ran.closes_with("2 passed, 1 failed, 0 skipped");
    assert!(ran.result("fails").output.contains("the message"), "{ran}");
}

#[test]
fn a_binary_that_dies_before_main_fails_the_run() {
    let fixture = Fixture::library(
        r#"
        #[used] #[unsafe(link_section = ".init_array")]
        static EARLY: extern "C" fn() = { extern "C" fn die() { std::process::exit(0) } die };
        #[test] fn never_runs() {}
        "#,
    );
    let ran = fixture.test("--arch s390x --lib").exits(100).says("instead of listing its tests");
    assert_eq!(ran.names(Status::Crashed), ["(process)"]);
}

#[test]
fn a_libtest_without_json_output_gives_the_same_results() {
    let fixture = Fixture::library(
        r#"
        #[used] #[unsafe(link_section = ".init_array")]
        static EARLY: extern "C" fn() = {
            extern "C" fn stay_stable() { unsafe { std::env::remove_var("RUSTC_BOOTSTRAP") } }
            stay_stable
        };
        #[test] fn passes() { assert!(std::env::args().all(|word| word != "json")) }
        #[test] fn fails() { panic!("the message") }
        #[test] fn exits() { std::process::exit(0) }
        #[test] #[ignore] fn ignored() {}
        "#,
    );
    let ran = fixture
        .test("--arch host --lib --no-triage")
        .exits(100)
        .closes_with("1 passed, 2 failed, 1 skipped");
    assert_eq!(ran.names(Status::Crashed), ["exits"]);
    assert!(ran.result("fails").output.contains("the message"));
}

#[test]
fn a_child_with_its_parents_arguments_does_not_give_the_verdict() {
    let again = |how: &str| {
        format!(
            r#"fn is_child() -> bool {{
                let mut words = std::env::args();
                let mut command = std::process::Command::new(words.next().unwrap());
                std::env::var_os("CHILD").is_some() || command.args(words).env("CHILD", "1").{how}().is_err()
            }}"#
        )
    };
    for how in ["status", "output"] {
        let tests = "#[test] fn parent_fails() { assert!(is_child()) } #[test] fn child_fails() { assert!(!is_child()) }";
        let fixture = Fixture::library(&format!("{} {tests}", again(how)));
        for manner in ["", "--isolate"] {
            let ran = fixture.test(&format!("--arch host --lib --no-triage {manner}")).exits(100);
            let ran = ran.closes_with("1 passed, 1 failed, 0 skipped");
            assert_eq!(ran.names(Status::Failed), ["parent_fails"], "{how}");
        }
    }
    let fixture = Fixture::copy("mimic");
    let main = r#"fn main() {
        let trial = |name, in_child| libtest_mimic::Trial::test(name, move || Ok(assert_eq!(is_child(), in_child)));
        let trials = vec![trial("parent_fails", true), trial("child_fails", false)];
        libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit()
    }"#;
    fixture.write("tests/trials.rs", again("status") + main);
    let ran = fixture
        .test("--arch host --test trials --no-triage")
        .closes_with("1 passed, 1 failed, 0 skipped");
    assert_eq!(ran.names(Status::Failed), ["parent_fails"]);
}

#[test]
fn a_word_in_a_message_is_not_taken_for_a_test() {
    let fixture = Fixture::library(
        r#"#[test] #[should_panic(expected = "this")] fn mistaken() { panic!("that") }
        #[test] fn string() { std::thread::sleep(std::time::Duration::from_millis(200)) }
        #[test] #[ignore = "unlike string\nok mistaken"] fn dormant() {}"#,
    );
    let ran = fixture.test("--arch host --lib --no-triage -- --test-threads 3");
    let ran = ran.closes_with("1 passed, 1 failed, 1 skipped");
    assert_eq!(ran.names(Status::Failed), ["mistaken"]);
}

#[test]
fn a_test_may_close_descriptors_that_it_did_not_open() {
    let closing = |from| {
        format!(
            r#"unsafe extern "C" {{ safe fn close(descriptor: i32) -> i32; }}
            #[test] fn closes() {{ ({from}..1024).for_each(|descriptor| _ = close(descriptor)) }}
            #[test] fn later() {{}}"#
        )
    };
    let options = "--arch host --lib --no-triage -- --test-threads 1";
    Fixture::library(&closing(3))
        .test(options)
        .exits(0)
        .closes_with("2 passed, 0 failed, 0 skipped");
    let ran = Fixture::library(&closing(0)).test(options).exits(100).says("closes the descriptors");
    assert_eq!(ran.names(Status::Passed), ["later"]);
}
