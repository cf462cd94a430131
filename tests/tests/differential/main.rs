//! Small workspaces get the same names and verdicts from xarch as from plain `cargo test`.

mod generator;

use std::process::{Command, ExitCode};
use std::{env, fs};

use cargo_xarch::model::Verdict;
use libtest_mimic::{Arguments, Completion, Trial};
use xarch_tests::{Fixture, Ran};

/// The folders of `fixtures/differential`. The number is how many tests pass on a stable toolchain,
/// which shows that a workspace does not just fail to compile on both sides.
const WORKSPACES: [(&str, usize); 5] =
    [("attributes", 17), ("neighbours", 5), ("places", 7), ("strict", 3), ("variables", 16)];

const EDITIONS: [&str; 3] = ["2015", "2021", "2024"];
const ARCHES: [&str; 3] = ["ppc64le", "s390x", "host"];

/// How many generated sets to compare, from which seed, and on which architecture.
const SETS: &str = "XARCH_DOCTEST_SETS";
const FIRST_SEED: &str = "XARCH_DOCTEST_SEED";
const ARCH: &str = "XARCH_DOCTEST_ARCH";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Toolchain {
    Stable,
    /// With the folders of cargo 1.100, which a stable cargo has only when unlocked.
    NewLayout,
    Nightly,
}

impl Toolchain {
    fn choose(self, command: &mut Command) -> &mut Command {
        match self {
            Toolchain::Stable => command,
            Toolchain::NewLayout => command
                .env("RUSTC_BOOTSTRAP", "1")
                .env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true"),
            Toolchain::Nightly => command
                .env("RUSTUP_TOOLCHAIN", "nightly")
                .env("RUSTUP_AUTO_INSTALL", "0")
                .env_remove("CARGO"),
        }
    }

    fn cargo(self, fixture: &Fixture, arguments: &str) -> Command {
        let program = if self == Toolchain::Nightly { "cargo" } else { env!("CARGO") };
        let mut command = fixture.program(program, arguments);
        self.choose(&mut command);
        command
    }
}

type Verdicts = Vec<(String, Verdict)>;

fn sorted(verdicts: impl Iterator<Item = (String, Verdict)>) -> Verdicts {
    let mut verdicts: Verdicts = verdicts.collect();
    verdicts.sort_by(|a, b| a.0.cmp(&b.0));
    verdicts
}

fn cargos(fixture: &Fixture, toolchain: Toolchain, targets: &str) -> Verdicts {
    // With `--show-output`, rustdoc compiles each doctest alone in edition 2024 too.
    let arguments = format!("test --no-fail-fast {targets} -- --show-output");
    let ran = Ran::from(toolchain.cargo(fixture, &arguments).output().unwrap());
    let verdict = |line: &str| {
        let (name, word) = line.strip_prefix("test ")?.split_once(" ... ")?;
        let modes = [" - should panic", " - compile fail", " - compile"];
        let name = modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
        let verdicts =
            [("ok", Verdict::Passed), ("FAILED", Verdict::Failed), ("ignored", Verdict::Skipped)];
        Some((name.to_owned(), verdicts.into_iter().find(|(known, _)| *known == word)?.1))
    };
    let verdicts = sorted(ran.stdout.lines().filter_map(verdict));
    assert!(!verdicts.is_empty(), "cargo ran no test: {ran}");
    verdicts
}

/// Nothing if xarch, run with `arguments`, gives the `expected` verdicts.
fn difference(
    fixture: &Fixture,
    toolchain: Toolchain,
    arguments: &str,
    expected: &Verdicts,
) -> Option<String> {
    let ran = fixture.test_with(&format!("--no-triage {arguments}"), |it| toolchain.choose(it));
    let ours = sorted(ran.results().iter().map(|it| (it.name.clone(), it.status.verdict())));
    let only_in = |one: &Verdicts, other: &Verdicts| -> Verdicts {
        one.iter().filter(|verdict| !other.contains(verdict)).cloned().collect()
    };
    let (cargos, xarchs) = (only_in(expected, &ours), only_in(&ours, expected));
    (ours != *expected).then(|| format!("cargo: {cargos:?}\nxarch: {xarchs:?}\n{ran}"))
}

fn copy(workspace: &str, edition: &str) -> Fixture {
    let fixture = Fixture::copy_as(&format!("differential/{workspace}"), workspace);
    let manifest = fs::read_to_string(fixture.path("Cargo.toml")).unwrap();
    fixture.write("Cargo.toml", manifest.replace("2021", edition));
    fixture
}

fn passes(verdicts: &Verdicts) -> usize {
    verdicts.iter().filter(|(_, verdict)| *verdict == Verdict::Passed).count()
}

fn trial(
    row: (&'static str, usize),
    edition: &'static str,
    toolchain: Toolchain,
    arch: &'static str,
) -> Trial {
    let (workspace, stable_passes) = row;
    Trial::ignorable_test(format!("{workspace}::{edition}::{toolchain:?}::{arch}"), move || {
        let fixture = copy(workspace, edition);
        if !toolchain.cargo(&fixture, "--version").output().is_ok_and(|it| it.status.success()) {
            return Ok(Completion::ignored_with("needs rustup's nightly toolchain"));
        }
        let expected = cargos(&fixture, toolchain, "");
        // A second run takes what the first has compiled.
        let runs = if toolchain == Toolchain::Stable && edition == "2021" { 2 } else { 1 };
        let arguments = format!("--arch {arch} --target-dir ours");
        if let Some(text) =
            (0..runs).find_map(|_| difference(&fixture, toolchain, &arguments, &expected))
        {
            return Err(text.into());
        }
        if toolchain == Toolchain::Stable {
            assert_eq!(passes(&expected), stable_passes, "{expected:#?}");
        }
        Ok(Completion::Completed)
    })
}

fn generated_sets() -> Result<(), libtest_mimic::Failed> {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().expect(name));
    let first: u64 = number(FIRST_SEED, 0);
    let arguments = format!("--doc --arch {}", env::var(ARCH).as_deref().unwrap_or("host"));
    let fixtures = EDITIONS.map(|edition| copy("neighbours", edition));
    let (mut differing, mut passed, mut all) = (Vec::new(), 0, 0);
    for seed in first..first + number(SETS, 6) {
        let (fixture, source) =
            (&fixtures[seed as usize % EDITIONS.len()], generator::library(seed));
        fixture.write("src/lib.rs", &source);
        let expected = cargos(fixture, Toolchain::Stable, "--doc");
        (passed, all) = (passed + passes(&expected), all + expected.len());
        if let Some(text) = difference(fixture, Toolchain::Stable, &arguments, &expected) {
            eprintln!("{FIRST_SEED}={seed}\n{source}\n{text}");
            differing.push(seed);
        }
    }
    eprintln!("{passed} of {all} generated doctests pass under cargo");
    if differing.is_empty() { Ok(()) } else { Err(format!("seeds {differing:?} differ").into()) }
}

fn main() -> ExitCode {
    let mut trials = vec![Trial::test("generated_sets", generated_sets)];
    for row in WORKSPACES {
        for (place, edition) in EDITIONS.into_iter().enumerate() {
            // Each layout meets each edition and each architecture.
            trials.push(trial(row, edition, Toolchain::Stable, ARCHES[place]));
            trials.push(trial(
                row,
                edition,
                Toolchain::NewLayout,
                ARCHES[(place + 1) % ARCHES.len()],
            ));
        }
        trials.push(trial(row, "2024", Toolchain::Nightly, "host"));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
