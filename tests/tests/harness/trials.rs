//! Foreign tests as trials of `cargo test` and nextest.

use xarch_tests::{Fixture, Ran};

fn trials(fixture: &Fixture, options: &str, arguments: &str) -> Ran {
    let mut command = fixture.program(env!("CARGO_BIN_EXE_trials"), arguments);
    command
        .env("TRIAL_OPTIONS", format!("--arch host --no-triage {options}"))
        .output()
        .unwrap()
        .into()
}

#[test]
fn options_that_choose_no_test_are_an_error() {
    let fixture =
        Fixture::library("#[test] fn fine() {} #[test] #[ignore] fn dormant() { panic!() }");
    for arguments in ["", "--list"] {
        trials(&fixture, "absent", arguments).exits(4).says("no test");
    }
    trials(&fixture, "", "absent").exits(0).says("0 passed; 0 failed");
    trials(&fixture, "", "").exits(0).says("1 passed; 0 failed; 1 ignored");
    trials(&fixture, "", "--ignored").exits(101).says("0 passed; 1 failed");
    trials(&fixture, "", "--list --ignored")
        .exits(0)
        .closes_with("host::probe::lib::probe::dormant: test");
    trials(&fixture, "", "--exact host::probe::lib::probe::fine").exits(0).says("1 passed");
    trials(&fixture, "", "--exact host::probe::lib::probe::gone").exits(101).says("no such test");
}

#[test]
fn of_two_tests_with_one_name_the_failure_counts() {
    for doctests in [r#""panic!()", "let _fine = 1;""#, r#""let _fine = 1;", "panic!()""#] {
        let fixture = Fixture::library(&format!(
            r#"macro_rules! examples {{
                ($($code:literal),*) => {{ $(#[doc = concat!("```\n", $code, "\n```")] const _: () = ();)* }}
            }}
            examples!({doctests});"#
        ));
        trials(&fixture, "--doc", "").exits(101).says("0 passed; 1 failed");
        for index in 1..=2 {
            fixture.run(&format!(
                "test --arch host --doc --no-triage --shard {index}/2 --json parts/{index}.json"
            ));
        }
        fixture.run("report parts").exits(100).closes_with("1 passed, 1 failed, 0 skipped");
    }
}

#[test]
fn a_process_that_dies_fails_whatever_the_filter() {
    let fixture = Fixture::copy("crashes");
    trials(&fixture, "--test at_exit", "at_exit::").exits(101).says("after every test");
}
