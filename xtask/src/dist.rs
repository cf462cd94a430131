//! `cargo xtask dist`: the release archive, and a trial of each way to install.

use std::process::ExitCode;

use anyhow::ensure;
use camino::{Utf8Path, Utf8PathBuf};
use xshell::{Shell, cmd};

use crate::chores::{self, repository};

const PROGRAM: &str = "cargo-xarch";

#[derive(clap::Args, Debug)]
pub struct Dist {
    /// Also package the crates, and test a new crate with xarch installed from the archive,
    /// from git and from a path. The last two, and the packages, are of the committed source
    #[arg(long)]
    verify: bool,
}

impl Dist {
    pub fn run(&self, sh: &Shell) -> anyhow::Result<ExitCode> {
        let out = chores::folder(sh, None, "dist")?;
        sh.change_dir(repository());
        sh.set_var("CARGO_TARGET_DIR", out.join("build"));
        let archive = archive(sh, &out)?;
        if self.verify {
            verify(sh, &archive)?;
        }
        println!("{archive}");
        Ok(ExitCode::SUCCESS)
    }
}

fn archive(sh: &Shell, out: &Utf8Path) -> anyhow::Result<Utf8PathBuf> {
    cmd!(sh, "cargo build --release --locked -p {PROGRAM}").run()?;
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    let name = format!("{PROGRAM}-{}-{host}", env!("CARGO_PKG_VERSION"));
    let staged = out.join(&name);
    sh.remove_path(&staged)?;
    sh.create_dir(&staged)?;
    let program = out.join("build/release").join(PROGRAM);
    cmd!(sh, "cp -R {program} README.md LICENSE-APACHE LICENSE-MIT docs {staged}").run()?;

    let _out = sh.push_dir(out);
    let file = format!("{name}.tar.gz");
    cmd!(sh, "tar -czf {file} --sort=name --owner=0 --group=0 --numeric-owner {name}").run()?;
    let sum = cmd!(sh, "sha256sum {file}").read()?;
    sh.write_file(format!("{file}.sha256"), sum + "\n")?;
    sh.remove_path(staged)?;
    Ok(out.join(file))
}

/// Installs from a clone that is deleted before the trials, so none can lean on a checkout.
fn verify(sh: &Shell, archive: &Utf8Path) -> anyhow::Result<()> {
    let temp = sh.create_temp_dir()?;
    let temp = Utf8PathBuf::try_from(temp.path().to_owned())?;
    let clone = temp.join("clone");
    cmd!(sh, "git clone --quiet . {clone}").run()?;
    sh.change_dir(&temp);

    sh.create_dir("archive/bin")?;
    cmd!(sh, "tar -xzf {archive} -C archive/bin --strip-components=1").run()?;
    // Unoptimised, like the packages' check, with which these share their dependencies' builds.
    let install = || cmd!(sh, "cargo install --locked --debug");
    let url = format!("file://{clone}");
    install().args(["--root", "git", "--git", &url, PROGRAM]).run()?;
    install().args(["--root", "path", "--path", "clone/harness"]).run()?;
    cmd!(sh, "cargo package --locked --manifest-path clone/Cargo.toml")
        .args(["-p", "xarch-count", "-p", "xarch-images", "-p", PROGRAM])
        .run()?;
    sh.remove_path(&clone)?;

    for root in ["archive", "git", "path"] {
        test_a_new_crate(sh, &temp.join(root))?;
    }
    Ok(())
}

fn test_a_new_crate(sh: &Shell, root: &Utf8Path) -> anyhow::Result<()> {
    let new = root.join("new");
    cmd!(sh, "cargo new --lib --vcs none {new}").run()?;
    let _dir = sh.push_dir(&new);
    // Cargo looks in its own folder first unless that is on PATH, and an older xarch may be there.
    let cargo_bin = sh.var("CARGO_HOME").map(|home| format!(":{home}/bin"));
    let path = format!("{root}/bin:{}{}", sh.var("PATH")?, cargo_bin.unwrap_or_default());
    let test = cmd!(sh, "cargo xarch test").env_remove("CARGO_TARGET_DIR");
    let output = test.env("PATH", path).read()?;
    ensure!(
        output.ends_with("\n2 passed, 0 failed, 0 skipped"),
        "xarch in {root} did not pass one test on each default machine:\n{output}"
    );
    eprintln!("{root}: passed");
    Ok(())
}
