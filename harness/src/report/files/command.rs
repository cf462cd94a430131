//! The `report` command.

use anyhow::{Context, ensure};
use camino::Utf8PathBuf;

use super::digest::Digest;
use super::merge::{self, Part};
use super::{Outputs, github, stored};
use crate::model::Failure;
use crate::model::Report;

#[derive(clap::Args, Clone, Debug)]
pub struct ReportArgs {
    /// JSON reports, or folders of them: the shards of a run, earlier runs, or both
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<Utf8PathBuf>,
    /// Take the files as parts of one run, even if they overlap; a failure in any part stands
    #[arg(long)]
    pub one_run: bool,
    /// On a new failure, open a GitHub issue with this title, or comment on the open one (needs `gh`)
    #[arg(long, value_name = "TITLE")]
    pub github_issue: Option<String>,
    #[command(flatten)]
    pub outputs: Outputs,
}

impl ReportArgs {
    /// Writes the outputs, and returns the newest run with its shards merged.
    pub fn run(&self) -> anyhow::Result<Report> {
        let paths = self.paths().map_err(Failure::usage)?;
        self.outputs.check_sparing(&paths)?;
        let read = |path: Utf8PathBuf| stored::read(&path).map(|report| Part { path, report });
        let parts: anyhow::Result<_> = paths.into_iter().map(read).collect();
        let runs = parts.and_then(|parts| merge::runs(parts, self.one_run));
        let mut earlier = runs.map_err(Failure::usage)?;
        let mut newest = earlier.pop().context("no report was named")?;
        if let Some(before) = earlier.last() {
            let chosen = before.machines.iter().filter(|it| !it.auxiliary).map(|it| it.id.clone());
            let is_absent = |id: &_| newest.machines.iter().all(|machine| machine.id != *id);
            newest.run.absent = chosen.filter(is_absent).collect();
        }

        self.outputs.write_after(&newest, &earlier)?;
        if let Some(title) = &self.github_issue {
            github::announce(title, &Digest::new(&newest, &earlier))?;
        }
        Ok(newest)
    }

    fn paths(&self) -> anyhow::Result<Vec<Utf8PathBuf>> {
        let mut paths = Vec::new();
        for named in &self.files {
            if !named.is_dir() {
                paths.push(named.clone());
                continue;
            }
            let before = paths.len();
            let entries = named.read_dir_utf8();
            for entry in entries.with_context(|| format!("cannot read {named}"))? {
                let path = entry?.into_path();
                if (path.extension()).is_some_and(|end| end.eq_ignore_ascii_case("json")) {
                    paths.push(path);
                }
            }
            ensure!(
                paths.len() > before,
                "{named} holds no .json report; `test --json FILE` writes one"
            );
            paths[before..].sort();
        }
        Ok(paths)
    }
}
