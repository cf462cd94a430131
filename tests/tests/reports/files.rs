//! Reading stored reports, and writing to all sorts of destinations.

use std::os::unix::fs::symlink;

use serde_json::json;
use xarch_tests::Fixture;

use crate::desk::{desk, get, night, put};

fn desk_with_a_pass() -> Fixture {
    let desk = desk();
    put(&desk, "a.json", night(1, &[("m", "a", "passed")]));
    desk
}

#[test]
fn a_report_may_have_a_bom_crlf_and_unknown_fields() {
    let desk = desk();
    let mut report = night(1, &[("m", "a", "passed")]);
    report["later"] = true.into();
    put(&desk, "a.json", format!("\u{feff}{report:#}").replace('\n', "\r\n"));
    (desk.run("report a.json")).exits(0).says("1 passed, 0 failed, 0 skipped");
}

#[test]
fn a_bad_report_is_refused_with_the_cause() {
    let desk = desk();
    let good = night(1, &[("m", "a", "passed")]).to_string();
    for (content, words) in [
        (good[..good.len() / 2].to_owned(), "not a whole report"),
        (r#"{"format": 2}"#.into(), "it has format 2"),
        (good.replace("passed", "fine"), "unknown variant `fine`"),
        (good.replace(r#""id":"m""#, r#""id":"n""#), "`machines` lacks"),
    ] {
        put(&desk, "a.json", content);
        desk.run("report a.json").exits(2).says(words);
    }
    desk.run("report absent.json").exits(2).says("absent.json");
    let huge = std::fs::File::create(desk.path("huge.json")).unwrap();
    huge.set_len(2 << 30).unwrap();
    desk.run("report huge.json").exits(2).says("limit of 1 GiB");
}

#[test]
fn a_destination_that_would_lose_something_is_refused() {
    let desk = desk_with_a_pass();
    let before = get(&desk, "a.json");
    for (flags, words) in [
        ("--html ./a.json", "named twice"),
        ("--html x --junit ./x", "named twice"),
        ("--html a.json/x", "cannot write a report to a.json/x"),
        ("--html .", "cannot write a report to ."),
    ] {
        desk.run(&format!("report a.json {flags}")).exits(2).says(words);
    }
    assert_eq!(get(&desk, "a.json"), before);
}

#[test]
fn a_report_goes_into_new_folders_through_links_and_down_pipes() {
    let desk = desk_with_a_pass();
    put(&desk, "real.md", "old");
    symlink("real.md", desk.path("link.md")).unwrap();
    let flags = "--markdown link.md --markdown new/deep/b.md --junit /dev/stdout";
    (desk.run(&format!("report a.json {flags}"))).exits(0).says("</testsuites>");
    assert!(desk.path("link.md").is_symlink());
    assert_eq!(get(&desk, "real.md"), get(&desk, "new/deep/b.md"));
}

#[test]
fn a_run_with_no_failed_test_can_still_be_red_in_every_format() {
    let desk = desk();
    let mut broken = night(1, &[("m", "a", "passed")]);
    broken["run"]["error"] = json!({ "stage": "build", "message": "E0308" });
    let idle = night(1, &[("m", "a", "passed"), ("n", "a", "skipped")]);
    for (report, code, words) in [(broken, 101, "E0308"), (idle, 4, "No test ran on n")] {
        put(&desk, "a.json", report);
        (desk.run("report a.json --junit x --html h --markdown m")).exits(code);
        for (file, mark) in [("x", r#"errors="1""#), ("h", ">FAIL<"), ("m", "❌")] {
            let text = get(&desk, file);
            assert!(text.contains(mark) && text.contains(words), "{text}");
        }
    }
}

#[test]
fn junit_gives_each_status_its_element() {
    let desk = desk();
    let elements = [
        ("passed", None),
        ("flaky", Some("system-out")),
        ("expected-failure", Some("system-out")),
        ("failed", Some("failure")),
        ("crashed", Some("error")),
        ("timed-out", Some("error")),
        ("not-run", Some("error")),
        ("skipped", Some("skipped")),
    ];
    put(&desk, "a.json", night(1, &elements.map(|(status, _)| ("m", status, status))));
    desk.run("report a.json --junit x").exits(100);
    let text = get(&desk, "x");
    let xml = roxmltree::Document::parse(&text).unwrap();
    for (status, element) in elements {
        let case = xml.descendants().find(|node| node.attribute("name") == Some(status));
        let child = case.unwrap().first_element_child();
        assert_eq!(child.map(|node| node.tag_name().name()), element);
    }
    let suite = xml.root_element().first_element_child().unwrap();
    let totals = ["tests", "failures", "errors", "skipped"].map(|key| suite.attribute(key));
    assert_eq!(totals, ["8", "1", "3", "1"].map(Some));
}
