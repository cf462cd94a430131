//! Building the virtual machine's init from the source that travels in this binary.

use std::fs;
use std::process::Command;

use anyhow::Context;
use xarch_images::{Arch, CrossOptions, Entry, Facts};

use crate::machine::Site;

macro_rules! sources {
    ($($name:literal $(as $renamed:literal)?),* $(,)?) => {
        &[$(([$($renamed,)? $name][0], include_str!(concat!("../../../agent/", $name)))),*]
    };
}

const SOURCES: &[(&str, &str)] = sources![
    "manifest.toml" as "Cargo.toml",
    "manifest.lock" as "Cargo.lock",
    "boot.rs", "count.rs", "entropy.rs", "main.rs", "port.rs", "reach.rs", "root.rs", "serve.rs",
    "spawn.rs", "wire.rs", "world.rs",
];

/// The program's name, in its entry.
pub const PROGRAM: &str = "agent";

pub fn build(site: &Site, arch: &Arch) -> anyhow::Result<Entry> {
    let (provisioner, toolchain) = (&site.provisioner.without_packages(), site.toolchain()?);
    // It is linked statically, so it holds parts of the standard library and of the C library.
    let libc = provisioner.sysroot(arch)?.id;
    let key = format!(
        "{:?}",
        (&arch.triple, arch.linker, &toolchain.version, &toolchain.commit, libc, SOURCES)
    );
    let title = format!("the virtual machine's agent for {}", arch.name);
    provisioner.derive(&format!("agent-{}", arch.name), &key, &title, |dir| {
        let work = dir.join("work");
        fs::create_dir(&work)?;
        for (name, text) in SOURCES {
            fs::write(work.join(name), text)?;
        }
        let options = CrossOptions {
            tools_dir: work.join("tools"),
            harness_exe: std::env::current_exe()?,
            target_cpu: None,
        };
        let cross = provisioner.cross_build(arch, &toolchain, &options)?;
        let mut cargo = Command::new(&toolchain.cargo);
        cargo.args(["build", "--quiet", "--release", "--locked", "--target", &arch.triple]);
        cargo.args(provisioner.settings().offline.then_some("--offline"));
        xarch_images::isolate_cargo(
            &mut cargo,
            &work.join("target"),
            &["-Ctarget-feature=+crt-static"],
        );
        xarch_images::output_lines(cargo.current_dir(&work).envs(cross.env))?;
        let built = work.join("target").join(&arch.triple).join("release").join(PROGRAM);
        fs::rename(built, dir.join(PROGRAM)).context("cargo left no program")?;
        fs::remove_dir_all(&work)?;
        Ok(Facts::new())
    })
}
