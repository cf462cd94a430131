//! `cargo xtask corpus`: xarch against native `cargo test`, on crates that we did not write.

mod cases;
mod judge;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_xarch::model::Report;
use xshell::{Shell, cmd};

use crate::chores::{self, tail};
use crate::outcomes::Outcomes;
use crate::published::without_benchmarks;
use cases::Case;
use judge::Judgement;

/// Of the recorded causes, the share that triage must find.
const LEAST_DIAGNOSED: f64 = 0.9;

#[derive(clap::Args, Debug)]
pub struct Corpus {
    /// The cases to run, as NAME or NAME@VERSION [default: all]
    #[arg(value_name = "CASE")]
    cases: Vec<String>,
    /// Run every chosen case on these architectures, in place of its own
    #[arg(long, value_delimiter = ',')]
    arch: Vec<String>,
    #[arg(long, default_value = "auto", value_parser = ["auto", "user", "system"])]
    mode: String,
    /// Unpack the crates and run them natively again, though that was done before
    #[arg(long)]
    fresh: bool,
    /// Where the crates, builds and reports go [default: target/corpus]
    #[arg(long, value_name = "DIR")]
    scratch: Option<Utf8PathBuf>,
}

impl Corpus {
    pub fn run(&self, sh: &Shell) -> anyhow::Result<ExitCode> {
        let cases = cases::chosen(&self.cases)?;
        let scratch = chores::folder(sh, self.scratch.as_deref(), "corpus")?;
        sh.set_var("CARGO_TARGET_DIR", scratch.join("target"));
        sh.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
        sh.set_var("CARGO_INCREMENTAL", "0");

        let (mut wrong, mut recorded, mut diagnosed) = (0, 0, 0);
        for case in &cases {
            let started = Instant::now();
            let judgement = self.run_case(sh, &scratch, case);
            let judgement = judgement.unwrap_or_else(|error| Judgement {
                faults: vec![format!("{error:#}")],
                ..Judgement::default()
            });
            let word = if judgement.faults.is_empty() { "ok" } else { "WRONG" };
            let seconds = started.elapsed().as_secs();
            println!("{word:5} {:32} {seconds:4} s  {}", case.subject, judgement.summary);
            for line in judgement.faults.iter().chain(&judgement.notes) {
                println!("      {}", line.replace('\n', "\n        "));
            }
            wrong += usize::from(!judgement.faults.is_empty());
            recorded += usize::from(judgement.diagnosed.is_some());
            diagnosed += usize::from(judgement.diagnosed == Some(true));
        }
        println!(
            "\n{} as expected, {wrong} wrong; {diagnosed} of {recorded} recorded causes found",
            cases.len() - wrong
        );
        let good = wrong == 0 && diagnosed as f64 >= LEAST_DIAGNOSED * recorded as f64;
        Ok(ExitCode::from(u8::from(!good)))
    }

    fn run_case(&self, sh: &Shell, scratch: &Utf8Path, case: &Case) -> anyhow::Result<Judgement> {
        let name = case.subject.folder_name();
        let dir = scratch.join("crates").join(&name);
        let native = self.native(sh, &dir, case)?;

        let json = scratch.join(format!("reports/{name}-{}.json", self.mode));
        sh.remove_path(&json)?;
        let _dir = sh.push_dir(&dir);
        let arch = if self.arch.is_empty() { &case.arch } else { &self.arch };
        let mut xarch = chores::xarch(sh)?.args(["test", "--json", json.as_str()]);
        xarch = xarch.args(["--arch", &arch.join(","), "--mode", &self.mode]);
        let xarch = xarch.args(&case.args).ignore_status();
        let output = xarch.output()?;
        let log = [output.stdout, output.stderr].concat();
        sh.write_file(json.with_extension("log"), &log)?;

        let report: Report = serde_json::from_str(&sh.read_file(&json).context(tail(&log))?)?;
        let mut judgement = judge::judge(case, &native, &report);
        if output.status.code() != Some(report.exit_code().number().into()) {
            let fault = format!("xarch ended with {}, unlike its report", output.status);
            judgement.faults.push(fault);
        }
        if !judgement.faults.is_empty() {
            judgement.notes.push(format!("again: cd {dir} && {xarch}"));
        }
        Ok(judgement)
    }

    /// Unpacks the case and runs it natively, unless that is remembered for this toolchain.
    fn native(&self, sh: &Shell, dir: &Utf8Path, case: &Case) -> anyhow::Result<Outcomes> {
        let memo = Utf8PathBuf::from(format!("{dir}.native.json"));
        let key = format!("{:?}", (&case.subject, &case.args, cmd!(sh, "rustc -V").read()?));
        let remembered = sh.read_file(&memo).ok().filter(|_| !self.fresh && dir.exists());
        let remembered = remembered.and_then(|text| serde_json::from_str(&text).ok());
        if let Some((_, outcomes)) = remembered.filter(|(old, _): &(String, _)| *old == key) {
            return Ok(outcomes);
        }

        sh.remove_path(&memo)?;
        case.subject.unpack(sh, dir, without_benchmarks)?;
        let _dir = sh.push_dir(dir);
        let cargo = cmd!(sh, "cargo test --no-fail-fast").args(&case.args);
        let output = cargo.ignore_status().output()?;
        let outcomes = Outcomes::of_cargo(&String::from_utf8_lossy(&output.stdout))?;
        ensure!(
            output.status.success() || outcomes.len() > 0,
            "native `cargo test` ran nothing:\n{}",
            tail(&output.stderr)
        );
        sh.write_file(memo, serde_json::to_string(&(key, &outcomes))?)?;
        Ok(outcomes)
    }
}
