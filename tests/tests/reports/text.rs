//! Whatever a test is called or prints, it stays text. `browser.rs` has the page's part.

use pulldown_cmark::{Event, Options, Parser, Tag};
use xarch_tests::Fixture;

use crate::desk::{HOSTILE, desk, get, hostile_night, night, put, ran};

/// The text that a reader sees. Fails on any markup that xarch does not write itself.
fn rendered(markdown: &str) -> String {
    let pieces =
        Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
            Event::Text(text) | Event::Code(text) => Some(text.into_string()),
            Event::Html(_)
            | Event::InlineHtml(_)
            | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis) => {
                panic!("{event:?} in:\n{markdown}")
            }
            _ => None,
        });
    pieces.collect()
}

fn xml_text(xml: &str) -> String {
    let document = roxmltree::Document::parse(xml).unwrap();
    let texts = document.descendants().flat_map(|node| {
        let own = node.text().filter(|_| node.is_text());
        node.attributes().map(|it| it.value()).chain(own)
    });
    texts.collect::<Vec<_>>().join("\n")
}

#[test]
fn hostile_fields_stay_text() {
    let desk = desk();
    put(&desk, "a.json", hostile_night());
    (desk.run("report a.json --junit x --markdown m --html h")).exits(100);
    let markdown = rendered(&get(&desk, "m"));
    for shown in [&markdown, &xml_text(&get(&desk, "x"))] {
        for text in [format!("{HOSTILE}␛␊"), format!("{HOSTILE}\n```\n␛]0;␀\u{fffd}end")] {
            assert!(shown.contains(&text), "{text}\nis not in\n{shown}");
        }
    }
    assert!(markdown.contains(&format!("{HOSTILE}010<1 msqemu {HOSTILE}, rustc")));
    assert!(!get(&desk, "h").contains("<img"));
}

#[test]
fn a_real_tests_name_and_bytes_stay_text() {
    let desk = Fixture::copy("awkward");
    let mut test = desk.command("test --isolate --json j --junit x --markdown m --html h");
    let said = ran(test.env("PLANTED", "1"));
    said.exits(100).says("26 passed, 4 failed, 2 skipped");
    for shown in [rendered(&get(&desk, "m")), xml_text(&get(&desk, "x"))] {
        for text in ["Wrapper<&'_T>::named", "raw \u{fffd}\u{fffd}␀ bytes", "\n<b>]]> | ```\n"] {
            assert!(shown.contains(text), "{text}\nis not in\n{shown}");
        }
    }
    assert!(get(&desk, "j").contains(r"\u001b[31m<b>]]> | ```"));
    assert!(!get(&desk, "h").contains("<b>"));
}

#[test]
fn a_summary_of_many_loud_failures_fits_an_issue_and_counts_them_all() {
    let desk = desk();
    let names: Vec<_> = (0..1000).map(|number| format!("test_{number}")).collect();
    let results: Vec<_> = names.iter().map(|name| ("m", &**name, "failed")).collect();
    let mut report = night(1, &results);
    for result in report["results"].as_array_mut().unwrap() {
        result["output"] = format!("{}the last words", "é".repeat(2000)).into();
    }
    put(&desk, "a.json", report);
    desk.run("report a.json --markdown m").exits(100);
    let summary = get(&desk, "m");
    assert!(summary.len() < 65_536 && summary.contains("the last words"));
    let more = 1000 - summary.matches("`test_").count();
    assert!(summary.contains(&format!("and {more} more")));
}
