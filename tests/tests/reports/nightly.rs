//! `init`, and the nightly's commands with a stand-in for `gh`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use xarch_tests::Fixture;

use crate::desk::{desk, get, night, put, ran};

const WORKFLOW: &str = "../.github/workflows/xarch.yml";

/// Logs each change to `gh.log`, and keeps the last body in `gh.body`.
const GH: &str = r#"#!/bin/sh
case "$2" in
list) cat gh.open 2>/dev/null || echo '[{"number": 3, "title": "Nightly fails too"}]' ;;
create) echo "[{\"number\": 7, \"title\": \"$4\"}]" > gh.open; echo create >> gh.log; cat > gh.body ;;
*) echo "$2 $3" >> gh.log; cat > gh.body ;;
esac
"#;

/// Puts scripts in a folder, and returns a `PATH` that starts with it.
fn stand_ins(desk: &Fixture, scripts: &[(&str, &str)]) -> String {
    for (name, script) in scripts {
        let name = format!("bin/{name}");
        put(desk, &name, script);
        fs::set_permissions(desk.path(&name), Permissions::from_mode(0o755)).unwrap();
    }
    format!("{}:{}", desk.path("bin").display(), std::env::var("PATH").unwrap())
}

/// A workspace in a folder below the top of its repository.
fn project() -> Fixture {
    let desk = Fixture::copy_as("awkward", "a crate");
    ran(&mut desk.program("git", "init ..")).exits(0);
    desk
}

/// The script of the workflow's step with that name.
fn step(workflow: &str, name: &str) -> String {
    let (_, step) = workflow.split_once(&format!("- name: {name}\n")).unwrap();
    let (_, script) = step.split_once("run: |\n").unwrap();
    script.split("\n\n").next().unwrap().to_owned()
}

#[test]
fn one_issue_is_opened_and_then_updated_only_on_news() {
    let desk = desk();
    let path = stand_ins(&desk, &[("gh", GH)]);
    put(&desk, "gh.log", "");
    let nights = [
        (["passed", "passed"], ""),
        (["failed", "passed"], "create\n"),
        (["failed", "passed"], "create\n"),
        (["failed", "failed"], "create\ncomment 7\n"),
        (["passed", "passed"], "create\ncomment 7\n"),
    ];
    for (day, ([a, b], log)) in (1..).zip(nights) {
        let report = night(day, &[("m", "a", a), ("m", "b", b)]);
        put(&desk, &format!("nights/{day}.json"), report);
        let mut command = desk.command("report nights --github-issue 'Nightly fails'");
        ran(command.env("PATH", &path));
        assert_eq!(get(&desk, "gh.log"), log, "night {day}");
    }
    assert!(get(&desk, "gh.body").contains("`b`: failed on m (new)"));
}

#[test]
fn init_overwrites_nothing_and_says_where_xarch_comes_from() {
    let desk = project();
    put(&desk, "xarch.toml", "# mine");
    desk.run("init --git https://me:secret@example.org/x").exits(2).says("password");
    let install = "cargo install --locked --git https://example.org/xarch.git cargo-xarch";
    desk.run("init --git https://example.org/xarch.git").exits(0).says(install);
    desk.run("init").exits(0).says("kept");
    assert!(get(&desk, WORKFLOW).contains(install));
    assert_eq!(get(&desk, "xarch.toml"), "# mine");
}

#[test]
fn the_workflow_from_init_shows_a_planted_failure_as_new_on_its_second_night() {
    let desk = project();
    desk.run("init").exits(0).says("XARCH_GIT");
    // The settings that the config only suggests must be real ones too.
    let config = get(&desk, "xarch.toml");
    let (settings, examples) = config.split_once("#[[override]]").unwrap();
    let examples = examples.replace("\n#", "\n").replace("*huge*", "tests::a");
    put(&desk, "xarch.toml", format!("{settings}[[override]]{examples}"));

    let workflow = get(&desk, WORKFLOW);
    assert!(workflow.contains(r#"working-directory: "./a crate/""#));
    let xarch = format!("#!/bin/sh\nexec '{}' \"$@\"\n", xarch_tests::xarch().display());
    let path = stand_ins(&desk, &[("gh", GH), ("cargo-xarch", &xarch)]);
    let shell = |script: String| {
        let mut shell = desk.program("sh", "-ec");
        shell.arg(script).env("PATH", &path);
        shell.env("GITHUB_WORKSPACE", desk.path(".."));
        shell.env("GITHUB_OUTPUT", desk.path("output"));
        shell.env("GITHUB_STEP_SUMMARY", desk.path("summary"));
        shell
    };
    for (plant, code) in [("", 0), ("export PLANTED=1", 100)] {
        put(&desk, "output", "");
        let test = format!("{plant}\n{}", step(&workflow, "Test"));
        ran(&mut shell(test)).exits(code);
        let night = get(&desk, "output").replace("night=", "");
        let mut report = shell(format!("cd ..\n{}", step(&workflow, "Report")));
        ran(report.env("NIGHT", night.trim())).exits(code);
    }
    assert!(get(&desk, "summary").contains("(4 new failures)"));
    assert!(get(&desk, "../xarch-report/index.html").contains("(4 new failures)"));
    assert_eq!(get(&desk, "../gh.log"), "create\n");

    put(&desk, "summary", "");
    let on_a_pull_request = step(&get(&desk, "../.github/workflows/xarch-pr.yml"), "Test");
    ran(shell(on_a_pull_request).env("PLANTED", "1")).exits(100);
    assert!(get(&desk, "summary").contains("4 failed"), "{}", get(&desk, "summary"));
}

#[test]
fn init_installs_xarch_from_where_cargo_got_it() {
    let desk = project();
    let installed = desk.path("root/bin/cargo-xarch");
    fs::create_dir_all(desk.path("root/bin")).unwrap();
    // Not `fs::copy`: another test's fork could hold the new file open, and so unexecutable.
    ran(desk.program("cp", "").arg(xarch_tests::xarch()).arg(&installed)).exits(0);
    ran(&mut desk.program("git", "remote add origin https://example.org/fork")).exits(0);

    let checkout = format!("path+file://{}", desk.path("..").display());
    for (source, words) in [
        ("git+https://example.org/x?branch=b#1a2b", "--git https://example.org/x --rev 1a2b "),
        (&checkout, "--git https://example.org/fork "),
        ("git+file:///x#1a2b", "XARCH_GIT"),
    ] {
        let id = format!("cargo-xarch {} ({source})", env!("CARGO_PKG_VERSION"));
        put(&desk, "root/.crates2.json", serde_json::json!({ "installs": { id: {} } }));
        ran(&mut desk.program(&installed, "init")).exits(0).says(words);
        fs::remove_dir_all(desk.path("../.github")).unwrap();
    }
}
