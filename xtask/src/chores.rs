//! The commands that only this repository has.

use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use xarch_images::Settings;
use xshell::{Cmd, Shell};

use crate::{corpus, dist, lint, nightly, peers};

#[derive(clap::Subcommand, Debug)]
pub enum Chore {
    /// Test published crates, and compare each test's status with native `cargo test`
    Corpus(corpus::Corpus),
    /// Time xarch beside `cargo test` and nextest with QEMU as their runner
    Peers(peers::Peers),
    /// Test and benchmark the guests on every machine, and report against the earlier nights
    Nightly(nightly::Nightly),
    /// Run clippy on the code that only other architectures compile
    Lint,
    /// Make a release archive
    Dist(dist::Dist),
}

impl Chore {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let sh = Shell::new()?;
        match self {
            Chore::Corpus(corpus) => corpus.run(&sh),
            Chore::Peers(peers) => peers.run(&sh),
            Chore::Nightly(nightly) => nightly.run(&sh),
            Chore::Lint => lint::run(&sh),
            Chore::Dist(dist) => dist.run(&sh),
        }
    }
}

/// The harness, which is this very program.
pub fn xarch(sh: &Shell) -> anyhow::Result<Cmd<'_>> {
    Ok(sh.cmd(std::env::current_exe()?))
}

/// For a chore that takes parts from xarch's cache by itself.
pub fn settings(sh: &Shell) -> anyhow::Result<Settings> {
    Ok(Settings {
        cache_dir: sh.var_os("XARCH_CACHE_DIR").map(Into::into),
        mirror: sh.var("XARCH_MIRROR").ok(),
        std: sh.var("XARCH_STD").as_deref().unwrap_or("auto").parse()?,
        ..Settings::default()
    })
}

pub fn repository() -> &'static Utf8Path {
    let xtask = Utf8Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask is a folder of the repository")
}

/// Creates a chore's folder, `target/NAME` unless one was chosen, and gives its absolute path.
pub fn folder(sh: &Shell, chosen: Option<&Utf8Path>, name: &str) -> anyhow::Result<Utf8PathBuf> {
    let default = repository().join("target").join(name);
    let path = sh.create_dir(chosen.unwrap_or(&default))?;
    Ok(path.canonicalize()?.try_into()?)
}

/// The last lines of a program's output, where it says what went wrong.
pub fn tail(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(25)..].join("\n")
}
