//! `cargo xtask peers`: xarch beside `cargo test` and nextest, on the same crates in one run.

mod cases;
mod table;
mod track;
mod usual;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Context, bail};
use camino::Utf8PathBuf;
use clap::ValueEnum;
use serde::Deserialize;
use xarch_images::Catalog;
use xshell::{Shell, cmd};

use crate::chores;
use crate::outcomes::Outcomes;
use crate::published::Subject;
use cases::{Case, Sides, Step};
use table::{Row, Times};
use track::{Sample, Track};
use usual::Usual;

#[derive(clap::Args, Debug)]
pub struct Peers {
    /// Crates of xtask/peers.toml by name, or any other as NAME@VERSION, which is reported apart
    #[arg(value_name = "CRATE")]
    crates: Vec<String>,
    /// The comparisons to make [default: all]
    #[arg(long = "case", value_name = "CASE", value_delimiter = ',')]
    cases: Vec<Case>,
    #[arg(long, value_delimiter = ',', default_value = "s390x,ppc64le")]
    arch: Vec<String>,
    /// Give the peers this QEMU, without trying which is faster
    #[arg(long, value_name = "RELEASE")]
    peers_qemu: Option<Release>,
    /// How often each command is timed
    #[arg(long, value_name = "N", default_value = "3")]
    repeats: NonZeroUsize,
    /// Where the crates and their builds go [default: target/peers]
    #[arg(long, value_name = "DIR")]
    scratch: Option<Utf8PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Release {
    /// The one that xarch uses
    Debian13,
    Debian12,
}

#[derive(Deserialize)]
struct Listed {
    crates: Vec<Subject>,
}

type Samples = BTreeMap<Step, Vec<Sample>>;

impl Peers {
    pub fn run(&self, sh: &Shell) -> anyhow::Result<ExitCode> {
        let Listed { crates: listed } = toml::from_str(include_str!("../../peers.toml"))?;
        let subjects = self.subjects(&listed)?;
        let cases = match self.cases.as_slice() {
            [] => Case::value_variants(),
            chosen => chosen,
        };
        let has_nextest = cases.iter().any(|case| !case.sides(true).nextest.is_empty());
        if has_nextest {
            let version = cmd!(sh, "cargo nextest --version").read();
            version.context("nextest is one of the peers: `cargo install cargo-nextest`")?;
        }
        let scratch = chores::folder(sh, self.scratch.as_deref(), "peers")?;
        let provision = |name: &String| {
            let arch = Catalog::builtin().find(name);
            let arch = arch.with_context(|| format!("`{name}` is no architecture"))?;
            Usual::provision(sh, arch, &scratch)
        };
        let usuals: Vec<_> = self.arch.iter().map(provision).collect::<Result<_, _>>()?;

        let (mut rows, mut code) = (Vec::new(), ExitCode::SUCCESS);
        println!("{}", table::HEAD);
        for (usual, subject) in usuals.iter().flat_map(|u| subjects.iter().map(move |s| (u, s))) {
            let mut track = Track::new(sh, &scratch, subject, usual);
            let measured = self.sample(&mut track, cases, has_nextest).and_then(|samples| {
                for &case in cases {
                    let (tests, [xarch, cargo, nextest]) =
                        compare(case, case.sides(track.is_nextest_close), &samples)?;
                    let row = Row {
                        case,
                        arch: usual.arch.name.clone(),
                        subject: subject.to_string(),
                        listed: listed.iter().any(|it| it.is_called(&subject.to_string())),
                        qemu: track.emulator.version.clone(),
                        qemus_lead: track.emulators_lead,
                        tests,
                        xarch,
                        cargo,
                        nextest,
                    };
                    println!("{row}");
                    rows.push(row);
                }
                Ok(())
            });
            if let Err(error) = measured {
                eprintln!("error: {subject} on {}: {error:#}", usual.arch.name);
                code = ExitCode::FAILURE;
            }
        }
        println!("\n{}", table::means(&rows));
        Ok(code)
    }

    fn subjects(&self, listed: &[Subject]) -> anyhow::Result<Vec<Subject>> {
        if self.crates.is_empty() {
            return Ok(listed.to_vec());
        }
        let subject = |name: &String| match listed.iter().find(|it| it.is_called(name)) {
            Some(subject) => Ok(subject.clone()),
            None => name.parse().map(Subject::Crate),
        };
        self.crates.iter().map(subject).collect()
    }

    /// Every step once per round, and in reverse every other round, so that drift hits all alike.
    fn sample(
        &self,
        track: &mut Track<'_>,
        cases: &[Case],
        has_nextest: bool,
    ) -> anyhow::Result<Samples> {
        match self.peers_qemu {
            Some(release) => track.emulator = &track.usual.emulators[release as usize],
            None if cases.iter().all(|case| case.is_against_user_mode()) => {}
            None => track.choose_peers(has_nextest)?,
        }
        let steps = cases.iter().flat_map(|case| case.steps(track.is_nextest_close));
        let mut order = Vec::from_iter(BTreeSet::from_iter(steps));
        let mut samples = Samples::new();
        for _ in 0..self.repeats.get() {
            for &step in &order {
                samples.entry(step).or_default().push(track.measure(step)?);
            }
            order.reverse();
        }
        Ok(samples)
    }
}

/// The number of tests and each side's times, if all sides ran the same tests in every round.
fn compare(case: Case, sides: Sides, samples: &Samples) -> anyhow::Result<(usize, [Times; 3])> {
    let ours = &samples[&sides.xarch];
    let times = |steps: &[Step]| {
        let mut seconds = Vec::new();
        for round in (0..ours.len()).filter(|_| !steps.is_empty()) {
            let parts = || steps.iter().map(|step| &samples[step][round]);
            let ran: Outcomes = parts().flat_map(|sample| sample.ran.iter()).collect();
            if let [first, rest @ ..] = &ours[0].ran.differences(&ran)[..] {
                let (tool, more) = (steps[0].tool, rest.len());
                bail!(
                    "{case:?}: xarch and {tool:?} ran different tests: {first:?} and {more} more"
                );
            }
            seconds.push(parts().map(|sample| sample.seconds).sum());
        }
        Ok(Times::new(seconds))
    };
    let all = [times(&[sides.xarch])?, times(&sides.cargo)?, times(&sides.nextest)?];
    Ok((ours[0].ran.len(), all))
}
