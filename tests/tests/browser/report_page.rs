//! The page that `xarch report --html` writes.

use serde_json::json;
use xarch_tests::Fixture;

use crate::chromium::Page;
use crate::desk::{HOSTILE, hostile_night, night, put};

pub const TESTS: &[crate::Test] = tests![the_grid_searches_50000_results, hostile_fields_stay_text];

/// Opens the page of `a.json`, and runs `script`, whose `check` calls must all hold.
fn browse(desk: &Fixture, script: &str) {
    desk.run("report a.json --html a.html").exits(100);
    let driver = format!(
        "const wrong = [];
        const check = (got, want) => got === want || wrong.push(`${{got}} is not ${{want}}`);
        const enter = (id, value, event) => {{
            document.getElementById(id).value = value;
            document.getElementById(id).dispatchEvent(new Event(event));
        }};
        {script};
        wrong"
    );
    Page::open(desk, "a.html").has(&driver, json!([]));
}

fn the_grid_searches_50000_results(desk: &Fixture) {
    let names: Vec<_> = (0..25_000).map(|number| format!("case_{number:05}")).collect();
    let pairs = names.iter().flat_map(|name| [("m", &**name, "passed"), ("n", name, "passed")]);
    let mut report = night(1, &pairs.collect::<Vec<_>>());
    report["results"][20_000]["status"] = "skipped".into();
    report["results"][40_001]["status"] = "crashed".into();
    report["results"][40_001]["output"] = "a Needle".into();
    put(desk, "a.json", report);
    browse(
        desk,
        "check(text('#shown'), '40 of 25000 tests');
        check(all('tr.test code')[0].textContent, 'case_20000');
        check(all('tr.test code')[1].textContent, 'case_10000');
        all('#more')[0].click();
        check(all('tr.test').length, 440);
        enter('filter', 'Failures and differences', 'change');
        check(text('#shown'), '2 of 2 tests');
        enter('filter', 'All tests', 'change');
        enter('search', 'case_2499', 'input');
        check(text('#shown'), '10 of 10 tests');
        enter('search', 'NEEDLE crashed', 'input');
        check(text('#shown'), '1 of 1 tests');
        all('tr.test')[0].click();
        check(text('tr.details').endsWith('crashed on n · 2 msa Needle'), true);",
    );
}

fn hostile_fields_stay_text(desk: &Fixture) {
    put(desk, "a.json", hostile_night());
    let hostile = serde_json::to_string(HOSTILE).unwrap();
    browse(
        desk,
        &format!(
            "all('tr.test')[0].click();
            check(all('img').length, 0);
            check(text('#machines tr + tr th'), {hostile});
            for (const place of ['#failures', '#grid']) {{
                check(text(place + ' code'), {hostile} + '␛␊');
                check(text(place + ' pre + pre'), {hostile} + '\\n```\\n␛]0;␀\u{fffd}end');
            }}"
        ),
    );
}
