//! Instruction counts.

use std::fs;

use xarch_tests::{Fixture, Ran, Status};

use crate::native::NEW_LAYOUT;

fn counted() -> Fixture {
    let fixture = Fixture::copy("counted");
    let manifest = fs::read_to_string(fixture.path("Cargo.toml")).unwrap();
    fixture.write(
        "Cargo.toml",
        manifest.replace("../../../count", concat!(env!("CARGO_MANIFEST_DIR"), "/../count")),
    );
    fixture
}

fn bench(fixture: &Fixture, arguments: &str, variables: &[(&str, &str)]) -> Ran {
    let mut command = fixture.command(&format!("bench --json target/report.json {arguments}"));
    let ran = Ran::from(command.envs(variables.iter().copied()).output().unwrap());
    ran.with_report(&fixture.path("target/report.json"))
}

/// On each machine.
fn counts(ran: &Ran, name: &str) -> Vec<f64> {
    let named = ran.results().iter().filter(|result| result.name == name);
    let counts: Vec<_> = named.map(|result| result.instructions.unwrap() as f64).collect();
    assert!(!counts.is_empty(), "no {name} in {ran}");
    counts
}

#[track_caller]
fn assert_within_a_thousandth(ran: &Ran, name: &str, known: f64) {
    for count in counts(ran, name) {
        assert!((count / known - 1.0).abs() < 0.001, "{name} is {count}, not {known}");
    }
}

#[test]
fn benchmarks_are_exact_and_are_held_to_a_baseline() {
    let fixture = counted();
    let first = bench(&fixture, "--save-baseline saved.json", &[]).exits(0);
    assert_eq!(counts(&first, "nothing"), [0.0, 0.0]);
    assert_within_a_thousandth(&first, "short loop", 10_000.0);
    assert_within_a_thousandth(&first, "one run", 1_000_000.0);
    assert_within_a_thousandth(&first, "long loop", 20_000_000.0);
    bench(&fixture, "--baseline saved.json --threshold 0.01%", &[])
        .exits(0)
        .closes_with("12 counted, 0 regressed, 0 failed");

    let compare = |arguments: &str, variables| {
        bench(&fixture, &format!("--arch ppc64le --baseline saved.json {arguments}"), variables)
    };
    let slower = compare("--threshold 2%", &[("TURNS", "5150"), ("NAME", "renamed")]).exits(100);
    assert_eq!(slower.names(Status::Failed), ["short loop"]);
    slower
        .says("new on ppc64le/power9/system-64k: counted/bench/regions renamed")
        .says("vanished on ppc64le/power9/system-64k: counted/bench/regions one run");

    let saved = fs::read_to_string(fixture.path("saved.json")).unwrap();
    compare("--save-baseline saved.json", &[("BREAK", "1")]).exits(100).says("broken on purpose");
    assert_eq!(fs::read_to_string(fixture.path("saved.json")).unwrap(), saved);

    fixture.write("saved.json", saved.replace("power9", "power8"));
    let other = compare("sort", &[])
        .exits(0)
        .says("cpu power8 -> power9")
        .closes_with("1 counted, 0 regressed, 0 failed");
    assert!(!other.stdout.contains("vanished"), "{other}");
    compare("absent", &[]).exits(4);
    bench(&fixture, "--arch host", &[]).exits(2).says("no system mode");
}

#[test]
fn tests_get_counts_that_repeat() {
    let fixture = counted();
    let [first, second] = [(); 2].map(|()| fixture.test("--count").exits(0));
    for (result, again) in first.results().iter().zip(second.results()) {
        assert_eq!(
            result.instructions.is_some(),
            result.status == Status::Passed,
            "{}",
            result.name
        );
        let [count, again] = [result, again].map(|it| it.instructions.unwrap_or(0));
        assert!(
            count.abs_diff(again) * 10_000 <= count,
            "{} gave {count}, then {again}",
            result.name
        );
    }
    assert_within_a_thousandth(&first, "known_length", 20_000_000.0);
    assert!(counts(&first, "sleeps").iter().all(|count| *count < 1e6), "{first}");
}

#[test]
fn a_counted_test_has_what_cargo_named_wherever_cargo_put_it() {
    let fixture = Fixture::library("");
    fixture.write("src/main.rs", "fn main() {}");
    fixture.write(
        "tests/named.rs",
        r#"#[test] fn uses_them() {
            std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/file"), "").unwrap();
            assert!(std::process::Command::new(env!("CARGO_BIN_EXE_probe")).status().unwrap().success());
        }"#,
    );
    let ran = fixture.test_with("--arch s390x --count --test named", |command| {
        command.envs(NEW_LAYOUT).env("CARGO_BUILD_BUILD_DIR", fixture.path("../elsewhere"))
    });
    counts(&ran.exits(0), "uses_them");
}

#[test]
fn libtests_benchmarks_run_as_they_are() {
    let fixture = counted();
    let source = "#![feature(test)]\nextern crate test;\n#[bench] fn spins(b: &mut test::Bencher) { b.iter(|| counted::spin(5000)) }";
    fixture.write("benches/unstable.rs", source);
    let ran =
        bench(&fixture, "--arch ppc64le --bench unstable", &[("RUSTC_BOOTSTRAP", "1")]).exits(0);
    assert_within_a_thousandth(&ran, "spins", 10_000.0);
}

#[test]
#[ignore = "builds Criterion with optimisation, which takes a minute"]
fn criterions_benchmarks_run_as_they_are() {
    let fixture = counted();
    let manifest = fs::read_to_string(fixture.path("Cargo.toml")).unwrap();
    let manifest = manifest.replace(
        "[dev-dependencies]",
        "[dev-dependencies]\ncriterion = { version = '0.7', default-features = false }",
    );
    fixture.write("Cargo.toml", manifest);
    let source = r#"fn all(c: &mut criterion::Criterion) {
            let mut group = c.benchmark_group("a group");
            group.measurement_time(std::time::Duration::from_secs(600));
            group.bench_function("spins", |b| b.iter(|| counted::spin(5000)));
        }
        criterion::criterion_group!(group, all);
        criterion::criterion_main!(group);"#;
    fixture.write("benches/regions.rs", source);
    assert_within_a_thousandth(
        &bench(&fixture, "--arch s390x", &[]).exits(0),
        "a group/spins",
        10_000.0,
    );
}
