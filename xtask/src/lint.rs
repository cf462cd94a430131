//! `cargo xtask lint`: clippy on the code behind each foreign `cfg`.

use std::process::ExitCode;

use xshell::Shell;

use crate::chores::{repository, xarch};

/// The other architecture that the harness itself runs on.
const OTHER_HOST: &str = if cfg!(target_arch = "aarch64") { "x86_64" } else { "aarch64" };

pub fn run(sh: &Shell) -> anyhow::Result<ExitCode> {
    sh.change_dir(repository());
    let mut selections = vec![vec!["--arch=s390x,ppc64le", "--all-targets"]];
    if xarch_images::Catalog::builtin().find(OTHER_HOST).is_some() {
        selections.push(vec!["--arch", OTHER_HOST, "--package=cargo-xarch", "--lib"]);
    }
    for selection in selections {
        xarch(sh)?.arg("clippy").args(selection).args(["--", "-Dwarnings"]).run()?;
    }
    Ok(ExitCode::SUCCESS)
}
