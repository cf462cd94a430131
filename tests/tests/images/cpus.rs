//! What each CPU model runs, and the architectures beyond the defaults.

use xarch_tests::{Fixture, Status};

/// Keeps the table in `docs/architectures.md` true.
#[test]
fn each_model_runs_what_the_manual_says() {
    let ran = Fixture::copy("cpus")
        .test("--arch s390x,ppc64le --cpu all --isolate --no-triage")
        .exits(100);
    let power = ["power8", "power9", "power10"];
    for result in ran.results() {
        let (first_model, facility) = result.name.split_once("::").unwrap();
        let model = result.machine.0.split_once('/').unwrap().1;
        let rank = |model| power.iter().position(|it| *it == model);
        let runs = match rank(model) {
            Some(_) => rank(model) >= rank(first_model),
            // QEMU runs all that it knows on every model of IBM Z.
            None => first_model != "later" && facility != "vector_packed_decimal",
        };
        let expected = if runs { Status::Passed } else { Status::Crashed };
        assert_eq!(result.status, expected, "{} on {model}", result.name);
    }
    assert_eq!(ran.results().len(), 3 * 9 + 3 * 14);
}

#[test]
fn older_models_of_ibm_z_do_not_announce_newer_facilities() {
    let source = r#"#[test] fn announced() {
        use std::arch::is_s390x_feature_detected as has;
        println!("{:?}", [has!("vector"), has!("vector-enhancements-1"), has!("vector-enhancements-2")]);
    }"#;
    let ran =
        Fixture::library(source).test("--arch s390x --cpu all --lib -- --show-output").exits(0);
    let announced: Vec<_> = ran.results().iter().map(|result| result.output.trim()).collect();
    assert_eq!(announced, ["[true, false, false]", "[true, true, false]", "[true, true, true]"]);
}

#[test]
#[ignore = "builds three more standard libraries, which takes minutes"]
fn the_other_architectures_run_tests_on_each_model() {
    let fixture = Fixture::library(
        "/// ```\n/// probe::f();\n/// ```\npub fn f() {}\n#[test] #[should_panic] fn unwinds() { panic!() }",
    );
    fixture
        .test("--arch aarch64,riscv64,armv7 --cpu all")
        .exits(0)
        .closes_with("14 passed, 0 failed, 0 skipped");
}
