//! What the first release read and wrote still opens.

use cargo_xarch::model::Place;
use xarch_tests::{Fixture, Ran};

#[test]
fn a_config_and_a_report_mean_what_they_did() {
    let fixture = Fixture::copy("released");
    let then =
        fixture.run("report report.json --json again.json --html page.html --junit junit.xml");
    let then = then.exits(100).says("cause: endianness").with_report(&fixture.path("again.json"));
    assert_eq!(then.result("with_a_kernel").ran_in, Some(Place::System));

    let now = fixture.test("--lib --no-triage").exits(100);
    let essence = |ran: &Ran| {
        let results = ran.results().iter();
        Vec::from_iter(
            results
                .map(|it| (it.machine.clone(), it.test(), it.status, it.reason.clone(), it.ran_in)),
        )
    };
    assert_eq!(essence(&now), essence(&then));
}

#[test]
fn a_baseline_is_still_compared() {
    let ran = Fixture::copy("released")
        .run("bench --bench whole --baseline baseline.json --threshold 900%");
    let ran = ran.exits(0).closes_with("1 counted, 0 regressed, 0 failed");
    assert!(ran.stdout.contains('%') && !ran.stdout.contains("new"), "{ran}");
}
