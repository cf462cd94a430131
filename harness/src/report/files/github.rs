//! Keeps one GitHub issue for a nightly's failures, through the `gh` command.

use anyhow::Context;
use serde::Deserialize;
use xshell::{Shell, cmd};

use super::digest::Digest;
use super::markdown;

#[derive(Deserialize)]
struct Issue {
    number: u64,
    title: String,
}

pub fn announce(title: &str, digest: &Digest<'_>) -> anyhow::Result<()> {
    if !digest.has_news() {
        return Ok(());
    }
    post(title, markdown::summary(digest)).context(
        "cannot post the new failures; `gh` must be on PATH, with a GH_TOKEN that may write issues",
    )
}

fn post(title: &str, mut body: String) -> anyhow::Result<()> {
    let sh = Shell::new()?;
    let run = ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(|name| sh.var(name));
    if let [Ok(server), Ok(repository), Ok(id)] = run {
        body += &format!("\n[The run and its reports]({server}/{repository}/actions/runs/{id})\n");
    }

    // The search is by words, so the exact title is compared here.
    let search = format!("\"{}\" in:title", title.replace('"', " "));
    let list = cmd!(sh, "gh issue list --state open --search {search}");
    let open = list.args(["--json", "number,title"]).read()?;
    let open: Vec<Issue> = serde_json::from_str(&open)?;
    let command = match open.iter().find(|issue| issue.title == title) {
        Some(issue) => cmd!(sh, "gh issue comment").arg(issue.number.to_string()),
        None => cmd!(sh, "gh issue create --title {title}"),
    };
    command.args(["--body-file", "-"]).stdin(body).read()?;
    Ok(())
}
