//! Checks that need another program: the pages in Chromium, and the workflows in actionlint.

macro_rules! tests {
    ($($name:ident),* $(,)?) => { &[$((stringify!($name), $name)),*] };
}

mod chromium;
#[expect(dead_code, reason = "the reports' own tests use the rest")]
#[path = "../reports/desk.rs"]
mod desk;
mod graph_page;
mod report_page;

use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Completion, Trial};
use xarch_tests::Fixture;

use desk::{desk, ran};

type Test = (&'static str, fn(&Fixture));

fn main() {
    let groups: [(_, _, &[Test]); _] = [
        ("chromium", "report_page", report_page::TESTS),
        ("chromium", "graph_page", graph_page::TESTS),
        ("actionlint", "workflows", tests![the_workflows_are_valid]),
    ];
    let trials = groups.into_iter().flat_map(|(program, group, tests)| {
        tests.iter().map(move |&(name, test)| trial(program, &format!("{group}::{name}"), test))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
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

fn the_workflows_are_valid(desk: &Fixture) {
    desk.run("init").exits(0);
    let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join("../.github/workflows");
    let ours = ours.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut actionlint = desk.program("actionlint", "");
    actionlint.args([".github/workflows/xarch.yml", ".github/workflows/xarch-pr.yml"]).args(ours);
    ran(&mut actionlint).exits(0);
}
