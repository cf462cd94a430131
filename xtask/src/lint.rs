//! `cargo xtask lint`: clippy on the code behind each foreign `cfg`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use xarch_images::{Catalog, CrossOptions, Provisioner, Toolchain};
use xshell::{Shell, cmd};

use crate::chores::{repository, settings};

/// The other architecture that the harness itself runs on.
const OTHER_HOST: &str = if cfg!(target_arch = "aarch64") { "x86_64" } else { "aarch64" };

pub fn run(sh: &Shell) -> anyhow::Result<ExitCode> {
    let catalog = Catalog::builtin();
    let guests = catalog.defaults().into_iter().map(|arch| (arch, &["--all-targets"][..]));
    let harness =
        catalog.find(OTHER_HOST).map(|arch| (arch, &["--package=cargo-xarch", "--lib"][..]));

    let provisioner = Provisioner::new(settings(sh)?, Arc::new(drop))?;
    let toolchain = Toolchain::detect(repository().as_ref())?;
    let target_dir = repository().join("target/lint");
    let options = CrossOptions {
        tools_dir: target_dir.join("tools").into(),
        harness_exe: std::env::current_exe()?,
        target_cpu: None,
    };
    sh.change_dir(repository());
    for (arch, selection) in guests.chain(harness) {
        let cross = provisioner.cross_build(&arch, &toolchain, &options)?;
        let (cargo, triple) = (&toolchain.cargo, &arch.triple);
        // `cargo clippy` would use its own compiler, which has no standard library for the target.
        cmd!(sh, "{cargo} check --target {triple} --target-dir {target_dir} {selection...}")
            .envs(cross.env)
            .env("RUSTC_WORKSPACE_WRAPPER", cross.clippy_driver)
            .env("CLIPPY_ARGS", "-Dwarnings")
            .run()
            .with_context(|| format!("clippy has complaints on {}", arch.name))?;
    }
    Ok(ExitCode::SUCCESS)
}
