//! Checks that need another program: the page in Chromium, and the workflows in actionlint.

mod desk;

use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Completion, Trial};
use xarch_tests::Fixture;

use desk::{HOSTILE, desk, get, hostile_night, night, put, ran};

fn main() {
    let trials = vec![
        trial("chromium", "the_grid_searches_50000_results", the_grid_searches_50000_results),
        trial("chromium", "hostile_fields_stay_text", hostile_fields_stay_text),
        trial("actionlint", "the_workflows_are_valid", the_workflows_are_valid),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn trial(program: &'static str, name: &str, test: fn(&Fixture)) -> Trial {
    Trial::ignorable_test(name, move || {
        if Command::new(program).arg("--version").output().is_err() {
            return Ok(Completion::ignored_with(format!("{program} is not on PATH")));
        }
        test(&desk());
        Ok(Completion::Completed)
    })
}

/// Opens the page of `a.json`, and runs `script`, whose `check` calls must all hold.
fn browse(desk: &Fixture, script: &str) {
    desk.run("report a.json --html a.html").exits(100);
    let driver = format!(
        "<script>
        const wrong = [];
        const check = (got, want) => got === want || wrong.push(`${{got}} is not ${{want}}`);
        const all = (selector) => document.querySelectorAll(selector);
        const text = (selector) => all(selector)[0].textContent;
        const enter = (id, value, event) => {{
            document.getElementById(id).value = value;
            document.getElementById(id).dispatchEvent(new Event(event));
        }};
        try {{ {script} }} catch (error) {{ wrong.push(error); }}
        document.documentElement.textContent = `wrong: [${{wrong}}]`;
        </script>"
    );
    put(desk, "a.html", get(desk, "a.html") + &driver);
    let mut chromium = desk.program("chromium", "");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args(["--disable-sync", "--user-data-dir=profile", "--dump-dom"]);
    // Chromium refuses to start as root with its sandbox.
    chromium.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    ran(chromium.arg(desk.path("a.html"))).exits(0).says("wrong: []");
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
    let hostile = serde_json::to_string(HOSTILE).unwrap().replace('<', "\\x3c");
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

fn the_workflows_are_valid(desk: &Fixture) {
    desk.run("init").exits(0);
    let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join("../.github/workflows");
    let ours = ours.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut actionlint = desk.program("actionlint", "");
    actionlint.args([".github/workflows/xarch.yml", ".github/workflows/xarch-pr.yml"]).args(ours);
    ran(&mut actionlint).exits(0);
}
