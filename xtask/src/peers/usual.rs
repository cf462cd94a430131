//! The usual way to test for another architecture: a cross gcc, and QEMU as cargo's runner.

use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::sync::Arc;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use xarch_images::{Arch, CrossOptions, Progress, Provisioner, Toolchain, UserEmulator};
use xshell::{Shell, cmd};

pub struct Usual {
    pub arch: Arc<Arch>,
    /// Debian 13's, then Debian 12's.
    pub emulators: [UserEmulator; 2],
    env: Vec<(OsString, OsString)>,
    gcc: Utf8PathBuf,
}

impl Usual {
    /// The peers get xarch's own standard library and sysroot, so that only the method differs.
    pub fn provision(sh: &Shell, arch: Arc<Arch>, scratch: &Utf8Path) -> anyhow::Result<Self> {
        let settings = crate::chores::settings(sh)?;
        let announce = |progress| {
            if let Progress::Started { step } = progress {
                eprintln!("setting up {step}");
            }
        };
        let provisioner = Provisioner::new(settings, Arc::new(announce))?;
        let options = CrossOptions {
            tools_dir: scratch.join("tools").into(),
            harness_exe: std::env::current_exe()?,
            target_cpu: None,
        };
        let toolchain = Toolchain::detect(scratch.as_std_path())?;
        let mut cross = provisioner.cross_build(&arch, &toolchain, &options)?;
        cross.env.retain(|(_, value)| *value != cross.linker);

        let gcc = scratch.join(format!("tools/{}-gcc", arch.gnu_triple));
        let compiler = provisioner.c_compiler(&arch, "gcc")?;
        sh.write_file(&gcc, script(&compiler.command())?)?;
        cmd!(sh, "chmod +x {gcc}").quiet().run()?;
        let emulators =
            [provisioner.user_emulator(&arch)?, provisioner.older_user_emulator(&arch)?];
        Ok(Usual { arch, emulators, env: cross.env, gcc })
    }

    /// Points cargo in `dir` at the cross gcc and `emulator`, and returns its variables.
    pub fn configure(
        &self,
        sh: &Shell,
        dir: &Utf8Path,
        emulator: &UserEmulator,
    ) -> anyhow::Result<Vec<(OsString, OsString)>> {
        let cpu = self.arch.cpu(&self.arch.default_cpu).context("no default CPU")?;
        let (qemu, prefix) = (emulator.qemu.as_os_str(), emulator.prefix.as_os_str());
        let runner = [utf8(qemu)?, "-cpu", &cpu.qemu, "-L", utf8(prefix)?].to_vec();
        let (triple, linker) = (self.arch.triple.as_str(), self.gcc.as_str());
        let target = toml::toml! {
            linker = linker
            runner = runner
        };
        let config = format!("build.target = \"{triple}\"\n[target.{triple}]\n{target}");
        sh.write_file(dir.join(".cargo/config.toml"), config)?;
        Ok(self.env.clone())
    }
}

/// A script that runs `command` with more arguments, since cargo takes only a linker's path.
fn script(command: &Command) -> anyhow::Result<String> {
    let mut script = String::from("#!/bin/sh\n");
    for (name, value) in command.get_envs() {
        script += &match value {
            Some(value) => format!("export {}={}\n", utf8(name)?, shlex::try_quote(utf8(value)?)?),
            None => format!("unset {}\n", utf8(name)?),
        };
    }
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(utf8).collect::<Result<_, _>>()?;
    Ok(format!("{script}exec {} \"$@\"\n", shlex::try_join(words)?))
}

fn utf8(text: &OsStr) -> anyhow::Result<&str> {
    (text.to_str()).with_context(|| format!("{} is not UTF-8", text.display()))
}
