//! The page that `xarch report --html` writes.

use serde_json::json;
use xarch_tests::Fixture;

use crate::chromium::Page;
use crate::desk::{HOSTILE, hostile_night, night, put};

pub const TESTS: &[crate::Test] = tests![
    the_grid_searches_50000_results,
    hostile_fields_stay_text,
    the_address_holds_the_view_and_the_keyboard_works,
    what_matters_is_in_sight_with_many_machines_and_nights,
];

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
        enter('filter', 'differences', 'input');
        check(text('#shown'), '2 of 2 tests');
        enter('filter', '', 'input');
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

/// Thirty nights on twenty machines. In the last, `t55` and `t56` fail on the last machine, `t57` does
/// not run there, and `t58` is fixed.
fn month(desk: &Fixture) -> Page {
    let machines = Vec::from_iter((0..20).map(|number| format!("m{number:02}")));
    let names = Vec::from_iter((0..60).map(|number| format!("t{number:02}")));
    for day in 1..=30 {
        let status = |machine: &str, name: &str| match (day, machine, name) {
            (30, "m19", "t55" | "t56") | (29, "m00", "t58") => "failed",
            (30, "m19", "t57") => "not-run",
            _ => "passed",
        };
        let pairs = machines.iter().flat_map(|machine| names.iter().map(move |it| (machine, it)));
        let results = pairs.map(|(machine, name)| (&**machine, &**name, status(machine, name)));
        let mut report = night(day, &Vec::from_iter(results));
        let failure = &mut report["results"][19 * 60 + 55];
        let noise = "noise\n".repeat(200);
        failure["output"] =
            format!("{noise}thread 't55' panicked at src/lib.rs:1:\n{noise}").into();
        failure["rerun"] = "cargo xarch test t55".into();
        put(desk, &format!("nights/{day}.json"), report);
    }
    desk.run("report nights --html a.html").exits(100);
    Page::open(desk, "a.html")
}

fn the_address_holds_the_view_and_the_keyboard_works(desk: &Fixture) {
    let (mut page, focused) =
        (month(desk), "document.activeElement.querySelector('code').textContent");
    page.click("tr.test code").has("location.hash", "#test=codec+t55");
    page.press("Tab").has("document.activeElement.className", "copy");
    page.run("navigator.clipboard.writeText = async (text) => (window.copied = text)");
    page.press("Enter").has("window.copied", "cargo xarch test t55");
    page.has("all('tr.details pre').at(-1).scrollTop > 2000", true);
    page.run("all('tr.test')[1].focus()").press("Tab").has(focused, "t57");
    page.press("Enter").has("all('tr.details').length", 2);

    page.click("#search").enter("m19").has("text('#shown')", "3 of 3 tests");
    page.run("history.back(); new Promise((done) => addEventListener('popstate', done))");
    page.has("all('#search')[0].value", "").has(focused, "t57");

    let visit = |page: &mut Page, view: &str| {
        page.visit(&format!("{}#{view}", desk.path("a.html").display()));
    };
    visit(&mut page, "filter=failures&machine=m00");
    page.has("all('#machine')[0].value", "m00").has("text('#shown')", "0 of 0 tests");
    visit(&mut page, "filter=failures&machine=m19");
    page.has("all('#grid .cell').length", 3);
    visit(&mut page, "test=codec+t59");
    page.has(focused, "t59");
    visit(&mut page, "machine=gone");
    page.has("text('#shown').endsWith('no machine gone')", true);
}

fn what_matters_is_in_sight_with_many_machines_and_nights(desk: &Fixture) {
    let mut page = month(desk);
    page.resize(500, 800).has("text('h1').endsWith('(2 new failures)')", true);
    let names = |place: &str| format!("all('{place} code').map((it) => it.textContent).join()");
    page.has(&names("#failures"), "t55,t56,t57").has(&names("#fixed"), "t58");
    page.has(&names("tr.failing"), "t55,t56,t57");
    page.has("all('.run')[0].title.startsWith('2027-01-30')", true);
    page.has("all('.run')[0].getBoundingClientRect().right <= 500", true);
}
