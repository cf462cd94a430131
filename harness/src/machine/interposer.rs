//! Building the library that a watched program loads.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use xarch_images::{Arch, CrossOptions, Facts};

use super::Site;
use crate::process::watch::interposer_source;

const NAME: &str = "interposer";

/// It uses nothing of std's, so the toolchain is not in its key.
pub fn build(site: &Site, arch: &Arch) -> anyhow::Result<PathBuf> {
    let provisioner = site.provisioner.without_packages();
    let source = interposer_source();
    let key = format!("{} {} {source}", arch.triple, provisioner.sysroot(arch)?.id);
    let title = format!("the library that watches programs for {}", arch.name);
    let entry = provisioner.derive(&format!("{NAME}-{}", arch.name), &key, &title, |dir| {
        let work = tempfile::tempdir_in(dir)?;
        let file = work.path().join(format!("{NAME}.rs"));
        fs::write(&file, &source)?;
        let options = CrossOptions {
            tools_dir: work.path().join("tools"),
            harness_exe: std::env::current_exe()?,
            target_cpu: None,
        };
        let cross = provisioner.cross_build(arch, &site.toolchain()?, &options)?;
        let mut rustc = Command::new(&cross.rustc);
        rustc.args(["--edition=2024", "--crate-type=cdylib", "--target", &arch.triple]);
        rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Cforce-unwind-tables", "-Cstrip=symbols"]);
        rustc.arg(format!("-Clinker={}", cross.linker.display()));
        rustc
            .args(["--crate-name", NAME, "--out-dir"])
            .args([dir, &file])
            .env("RUSTC_BOOTSTRAP", NAME);
        xarch_images::output_lines(&mut rustc)?;
        Ok(Facts::new())
    })?;
    Ok(entry.dir.join(format!("lib{NAME}.so")))
}
