//! Which reports make one run, and what is new in it.

use serde_json::Value;
use xarch_tests::Fixture;

use crate::desk::{desk, get, night, put};

/// Puts a one-test part of the first day's run, started at the given minute.
fn put_part(
    desk: &Fixture,
    file: &str,
    minute: u32,
    shard: Option<&str>,
    result: (&str, &str, &str),
) {
    let mut part = night(1, &[result]);
    part["run"]["started"] = format!("2027-01-01T03:{minute:02}:00Z").into();
    part["run"]["shard"] = shard.into();
    put(desk, file, part);
}

#[test]
fn three_shards_merge_to_the_unsharded_results() {
    let desk = Fixture::copy("awkward");
    let run = |arguments: &str| desk.run(&format!("test {arguments}")).exits(0);
    run("--json whole.json");
    for index in 1..=3 {
        run(&format!("--shard {index}/3 --json shards/{index}.json"));
    }
    desk.run("report shards --json merged.json").exits(0);

    let timeless = |file| {
        let mut report: Value = serde_json::from_str(&get(&desk, file)).unwrap();
        report["run"]["started"].take();
        for list in ["machines", "results"] {
            for item in report[list].as_array_mut().unwrap() {
                item["seconds"].take();
            }
        }
        report
    };
    assert_eq!(timeless("merged.json"), timeless("whole.json"));
    assert_eq!(timeless("whole.json")["results"].as_array().unwrap().len(), 32);
}

#[test]
fn a_missing_or_doubled_shard_is_refused() {
    let desk = desk();
    put_part(&desk, "1", 1, Some("1/2"), ("m", "a", "passed"));
    put_part(&desk, "2", 2, Some("2/2"), ("m", "b", "passed"));
    put_part(&desk, "2-again", 3, Some("2/2"), ("m", "b", "passed"));
    put_part(&desk, "2-elsewhere", 4, Some("2/2"), ("n", "b", "passed"));
    put_part(&desk, "2-of-3", 5, Some("2/3"), ("m", "b", "passed"));
    put(&desk, "2-later", get(&desk, "2").replace("1a2b3c4", "fffffff"));

    desk.run("report 2 1").exits(0).says("2 passed");
    for (files, words) in [
        ("1", "shard 2/2 on m is missing"),
        ("1 2 2", "shard 2/2 is doubled"),
        ("1 1 2 2", "is doubled"),
        ("1 2 2-again", "shard 2/2 is doubled"),
        ("1 2 2-again --one-run", "shard 2/2 is doubled"),
        ("1 2 2-elsewhere", "shard 1/2 on n is missing"),
        ("1 2-of-3", "is missing"),
        ("1 2-later", "is missing"),
    ] {
        desk.run(&format!("report {files}")).exits(2).says(words);
    }
}

#[test]
fn a_failure_in_an_earlier_job_of_the_same_run_stands() {
    let desk = desk();
    put_part(&desk, "failing", 1, None, ("m", "a", "failed"));
    put_part(&desk, "other-machine", 2, None, ("n", "a", "passed"));
    put_part(&desk, "other-test", 3, None, ("m", "b", "passed"));
    put_part(&desk, "rerun", 4, None, ("m", "a", "passed"));
    (desk.run("report failing other-machine other-test")).exits(100).says("2 passed, 1 failed");
    (desk.run("report failing rerun")).exits(0).says("1 passed, 0 failed");
    (desk.run("report failing rerun --one-run")).exits(100).says("0 passed, 1 failed");
}

#[test]
fn trends_put_new_failures_first_and_date_the_others() {
    let desk = desk();
    let statuses = [
        ["passed", "passed", "failed"],
        ["failed", "failed", "failed"],
        ["not-run", "passed", "failed"],
        ["failed", "crashed", "passed"],
    ];
    for (day, [old, new, mended]) in (1..).zip(statuses) {
        let results = [("m", "a_old", old), ("m", "b_new", new), ("m", "mended", mended)];
        let mut report = night(day, &results);
        report["machines"][0]["qemu"] = format!("10.0.{day}").into();
        // The files' names are not in order of time.
        put(&desk, &format!("nights/{}.json", 9 - day), report);
    }
    desk.run("report nights --markdown m").exits(100);
    let summary = get(&desk, "m");
    let places = [
        "1 passed, 2 failed, 0 skipped (1 new failure)",
        "qemu changed from 10.0.3 to 10.0.4 on m",
        "`b_new`: crashed on m (new)",
        "`a_old`: failed on m (since 2027-01-02 03:00 UTC at 1a2b3c4)",
        "`mended`: passed on m (fixed)",
    ]
    .map(|words| summary.find(words));
    assert!(places[0].is_some() && places.is_sorted(), "{summary}");
}

#[test]
fn every_format_names_a_machine_that_the_night_before_had() {
    let desk = desk();
    put(&desk, "nights/1.json", night(1, &[("kept", "a", "passed"), ("lost", "a", "passed")]));
    put(&desk, "nights/2.json", night(2, &[("kept", "a", "passed")]));
    let note = "not in this one: lost";
    let outputs = "--html a.html --junit a.xml --markdown a.md --json a.json";
    desk.run(&format!("report nights {outputs}")).exits(0).says(note);
    for file in ["a.html", "a.xml", "a.md"] {
        assert!(get(&desk, file).contains(note), "{file}");
    }
    desk.run("report a.json").says(note);
}
