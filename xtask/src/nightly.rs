//! `cargo xtask nightly`: all that the scheduled workflow does, so that it runs the same anywhere.

use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_xarch::model::Report;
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
    /// Only this guest; may be repeated
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
}

impl Nightly {
    pub fn run(&self, sh: &Shell) -> anyhow::Result<ExitCode> {
        let dir = chores::folder(sh, self.dir.as_deref(), "nightly")?;
        let [nights, parts, report] = ["nights", "parts", "report"].map(|name| dir.join(name));
        let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
        sh.remove_path(&parts)?;
        sh.remove_path(&report)?;
        sh.change_dir(repository());

        let packages = || self.package.iter().flat_map(|name| ["-p", name]);
        let test = xarch(sh)?.args(["test", "--cpu", "all", "--mode", "user,system"]);
        record(test.args(packages()), &parts.join("test.json"))?;
        if !self.no_bench {
            let bench = xarch(sh)?.args(["bench", "--baseline", BASELINE]);
            record(bench.args(packages()), &parts.join("bench.json"))?;
        }
        let merge = xarch(sh)?.args(["report", "--one-run", parts.as_str()]);
        record(merge, &nights.join(format!("{now}.json")))?;

        for old in sh.read_dir(&nights)?.iter().rev().skip(NIGHTS_KEPT) {
            sh.remove_path(old)?;
        }
        let mut render = xarch(sh)?.arg("report").arg(nights);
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
        let code = exit_code(render)?;
        eprintln!("the reports are in {report}");
        Ok(code.into())
    }
}

/// Runs a command whose outcome, good or bad, must be in `json`, since the night is judged by that.
fn record(command: Cmd<'_>, json: &Utf8Path) -> anyhow::Result<()> {
    let code = exit_code(command.arg("--json").arg(json))?;
    let text = std::fs::read_to_string(json);
    let text =
        text.with_context(|| format!("xarch ended with code {code}, and wrote no {json}"))?;
    let recorded = serde_json::from_str::<Report>(&text)?.exit_code().number();
    ensure!(code == recorded, "xarch ended with code {code}, which {json} does not explain");
    Ok(())
}

fn exit_code(command: Cmd<'_>) -> anyhow::Result<u8> {
    eprintln!("$ {command}");
    let status = Command::from(command).status()?;
    let code = status.code().and_then(|code| code.try_into().ok());
    code.with_context(|| format!("xarch ended with {status}"))
}
