//! The `init` command: a config and workflows for a user's project.

mod source;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use xshell::{Shell, cmd};

use source::{GitUrl, Source};

/// Each one's name, and what it adds to `workflow.yml`.
const WORKFLOWS: [(&str, &str); 2] =
    [("xarch", include_str!("nightly.yml")), ("xarch-pr", include_str!("pull-request.yml"))];

#[derive(clap::Args, Clone, Debug, Default)]
pub struct InitArgs {
    /// The repository that the workflow installs xarch from [default: where this one came from]
    #[arg(long, value_name = "URL")]
    pub git: Option<GitUrl>,
}

impl InitArgs {
    /// Writes each file that is absent, and returns the lines to show.
    pub fn run(&self, workspace_root: &Utf8Path) -> anyhow::Result<Vec<String>> {
        let sh = Shell::new()?;
        // GitHub looks for workflows at the top of the repository, which may be above the workspace.
        let ask_git = |flag| {
            let git = cmd!(sh, "git -C {workspace_root} rev-parse {flag}");
            git.ignore_stderr().read().ok()
        };
        let top = ask_git("--show-toplevel").map_or(workspace_root.into(), Utf8PathBuf::from);
        let folder = format!("./{}", ask_git("--show-prefix").unwrap_or_default());

        let source = match &self.git {
            Some(url) => Source::Git(url.clone(), None),
            None => Source::of_this_program(&sh),
        };
        let mut lines = Vec::new();
        let config = include_str!("config.toml");
        create(&workspace_root.join("xarch.toml"), config, &mut lines)?;
        let mut has_written = false;
        for (name, own) in WORKFLOWS {
            let (head, steps) = own.split_once("---\n").expect("each has a head, and steps");
            let workflow = include_str!("workflow.yml")
                .replace("@NAME@", name)
                .replace("@HEAD@", head)
                .replace("@STEPS@", steps)
                .replace("@INSTALL@", &source.install_command())
                .replace("@FOLDER@", &serde_json::to_string(&folder)?);
            let path = top.join(format!(".github/workflows/{name}.yml"));
            has_written |= create(&path, &workflow, &mut lines)?;
        }
        lines.extend(has_written.then(|| source.advice()));
        Ok(lines)
    }
}

/// Returns whether the file was absent.
fn create(path: &Utf8Path, text: &str, lines: &mut Vec<String>) -> anyhow::Result<bool> {
    let context = || format!("cannot write {path}");
    fs::create_dir_all(path.parent().unwrap_or(path)).with_context(context)?;
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            lines.push(format!("kept {path}, which exists"));
            return Ok(false);
        }
        file => file.with_context(context)?,
    };
    // Half a file would be kept for ever by the next `init`.
    file.write_all(text.as_bytes())
        .inspect_err(|_| _ = fs::remove_file(path))
        .with_context(context)?;
    lines.push(format!("wrote {path}"));
    Ok(true)
}
