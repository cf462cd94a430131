//! `cargo xtask nightly`: all that the scheduled workflow does, so that it runs the same anywhere.

use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use xshell::{Cmd, Shell};

use crate::chores::{self, repository, xarch};

const BASELINE: &str = "guests/baseline.json";
const NIGHTS_KEPT: usize = 30;

#[derive(clap::Args, Debug)]
pub struct Nightly {
    /// Holds the earlier nights in `nights/`, and gets tonight's `report/` [default: target/nightly]
    #[arg(long, value_name = "DIR")]
    dir: Option<Utf8PathBuf>,
    /// On a new failure, open a GitHub issue with this title, or comment on the open one
    #[arg(long, value_name = "TITLE")]
    github_issue: Option<String>,
    /// Leave out the benchmarks
    #[arg(long)]
    no_bench: bool,
    /// Arguments for `test`
    #[arg(last = true, default_values = ["--cpu", "all", "--mode", "user,system"])]
    test: Vec<String>,
}

impl Nightly {
    pub fn run(&self, sh: &Shell) -> anyhow::Result<ExitCode> {
        let dir = chores::folder(sh, self.dir.as_deref(), "nightly")?;
        let (nights, report) = (dir.join("nights"), dir.join("report"));
        let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
        let tonight = nights.join(now.to_string());
        sh.remove_path(&report)?;
        sh.change_dir(repository());

        let mut codes = Vec::new();
        let test = xarch(sh)?.arg("test");
        codes.push(record(test, &tonight.join("test.json"), &self.test)?);
        if !self.no_bench {
            let bench = xarch(sh)?.args(["bench", "--baseline", BASELINE]);
            codes.push(record(bench, &tonight.join("bench.json"), &[])?);
        }

        let mut kept = sh.read_dir(&nights)?;
        for old in kept.drain(..kept.len().saturating_sub(NIGHTS_KEPT)) {
            sh.remove_path(old)?;
        }
        kept.retain(|night| sh.read_dir(night).is_ok_and(|files| !files.is_empty()));
        let mut render = xarch(sh)?.arg("report").args(kept);
        for (flag, file) in [
            ("--html", "index.html"),
            ("--json", "report.json"),
            ("--junit", "junit.xml"),
            ("--markdown", "summary.md"),
        ] {
            render = render.arg(flag).arg(report.join(file));
        }
        if let Ok(page) = sh.var("GITHUB_STEP_SUMMARY") {
            render = render.args(["--markdown", &page]);
        }
        if let Some(title) = &self.github_issue {
            render = render.args(["--github-issue", title]);
        }
        codes.push(exit_code(render)?);
        eprintln!("the reports are in {report}");
        Ok(codes
            .into_iter()
            .find(|code| *code != 0)
            .unwrap_or(0)
            .into())
    }
}

/// Without tonight's results, the report would show last night's in their place.
fn record(command: Cmd<'_>, json: &Utf8Path, arguments: &[String]) -> anyhow::Result<u8> {
    let code = exit_code(command.arg("--json").arg(json).args(arguments))?;
    ensure!(
        json.exists(),
        "xarch ended with code {code}, and wrote no {json}"
    );
    Ok(code)
}

fn exit_code(command: Cmd<'_>) -> anyhow::Result<u8> {
    eprintln!("$ {command}");
    let status = Command::from(command).status()?;
    let code = status.code().and_then(|code| code.try_into().ok());
    code.with_context(|| format!("xarch ended with {status}"))
}
