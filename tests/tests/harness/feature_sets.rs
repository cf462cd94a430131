//! Results of different feature sets stay apart.

use std::fs;

use xarch_tests::{Cause, Fixture, Ran, Status};

fn fixture() -> Fixture {
    let fixture = Fixture::library(
        r#"#[test]
           fn sums() {
               assert!(!cfg!(feature = "a"), "with a");
               assert!(!cfg!(feature = "b"), "with b");
           }"#,
    );
    let manifest = fs::read_to_string(fixture.path("Cargo.toml")).unwrap();
    fixture.write("Cargo.toml", manifest + "[features]\na = []\nb = []\nc = []\n");
    fixture
}

fn statuses(ran: &Ran) -> Vec<(&str, Status)> {
    ran.results().iter().map(|result| (result.machine.0.as_str(), result.status)).collect()
}

#[test]
fn each_set_has_its_own_machines_and_a_failure_is_rerun_with_its_set() {
    let fixture = fixture();
    fixture.write("xarch.toml", "feature-sets = [\"\", \"c, a\", \"a,c\"]");
    let ran = fixture.test("--arch s390x --lib").exits(100);
    assert_eq!(statuses(&ran), [("s390x/z15", Status::Passed), ("s390x/z15[a,c]", Status::Failed)]);
    let failure = &ran.results()[1];
    assert_eq!(failure.diagnosis.as_ref().unwrap().cause, Cause::Everywhere);
    let again = failure.rerun.as_ref().unwrap().strip_prefix("cargo xarch test").unwrap();
    let again = fixture.test(&format!("--no-triage {again}"));
    assert_eq!(statuses(&again), [("s390x/z15[a,c]", Status::Failed)]);
    fixture.test("--arch host --lib --feature-set c").exits(0).says("host[c]");
    fixture.test("--arch host --lib --feature-set d").exits(2);
}

#[test]
fn merged_reports_keep_the_failure_of_each_set() {
    let fixture = fixture();
    for (name, options) in [("a", "-F a,c"), ("b", "-F b,c"), ("all", "-F c --all-features")] {
        let arguments = format!("--arch host --lib --no-triage {options} --json sets/{name}.json");
        fixture.run(&format!("test {arguments}")).exits(100);
    }
    for option in ["--one-run", ""] {
        let ran = fixture.run(&format!("report sets {option} --json whole.json")).exits(100);
        let ran = ran.with_report(&fixture.path("whole.json")).says("with a").says("with b");
        let machines = ["host[a]", "host[b]", "host[--all-features]"];
        assert_eq!(statuses(&ran), machines.map(|machine| (machine, Status::Failed)));
        assert_eq!(ran.report.unwrap().run.features, ["c"]);
    }
}
