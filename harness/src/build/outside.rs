//! Lets a cargo that we do not steer build for the target: the user's own, or one that a test starts.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use xarch_images::{CrossBuild, target_variable, write_if_changed};

use super::Builder;
use crate::plan::shell_words;
use crate::process::Environment;
use crate::project::TARGET_VARIABLE;

impl Builder {
    /// Makes the target the one that `cargo` and `rustc` build for unasked, as on the real machine.
    pub(super) fn make_native(&self, env: &mut Environment) -> anyhow::Result<()> {
        let Some(cross) = &self.cross else {
            return Ok(());
        };
        // A test's children can start foreign programs themselves.
        self.aim(env, cross, &cross.native_programs, "env")
    }

    /// The user's variables, changed so that cargo builds for the target, and starts its programs
    /// with the command `runner`.
    pub fn variables_for_cargo(&self, runner: &[String]) -> anyhow::Result<Environment> {
        let mut env = self.project().cargo.env.clone();
        if let Some(cross) = &self.cross {
            // Cargo splits a runner's path at spaces, so this one is found on `PATH`.
            let name = format!("xarch-runner-{:08x}", super::digest(&runner) as u32);
            let script = format!("#!/bin/sh\nexec {} \"$@\"\n", shell_words(runner));
            write_if_changed(&cross.cargo_programs.join(&name), script.as_bytes(), 0o755)?;
            self.aim(&mut env, cross, &cross.cargo_programs, &name)?;
        } else if self.project().has_default_target() {
            env.insert(TARGET_VARIABLE.into(), self.triple().into());
        }
        Ok(env)
    }

    fn aim(
        &self,
        env: &mut Environment,
        cross: &CrossBuild,
        programs: &Path,
        runner: &str,
    ) -> anyhow::Result<()> {
        for (name, value) in &cross.env {
            // Other programs than cargo read the short names, and would not give `--target`.
            let is_optional = ["RUSTC", "RUSTDOC"].iter().any(|it| name == it);
            let mut chosen = OsString::from(match is_optional && !env.contains_key(name) {
                true => "CARGO_BUILD_",
                false => "",
            });
            chosen.push(name);
            env.insert(chosen, value.clone());
        }
        env.insert(TARGET_VARIABLE.into(), self.triple().into());
        env.insert(target_variable(self.triple(), "runner").into(), runner.into());
        let others = env.get(OsStr::new("PATH")).into_iter().flat_map(split_paths);
        let path = join_paths([programs.to_owned()].into_iter().chain(others))?;
        env.insert("PATH".into(), path);
        Ok(())
    }

    /// Runs `work`, in which a cargo builds in the user's own folders.
    pub fn in_users_folders<T>(&self, work: impl FnOnce() -> T) -> T {
        let project = self.project();
        let folder = project.build_dir.as_ref().unwrap_or(&project.target_dir);
        let Some(arch) = &self.build.arch else {
            return work();
        };
        super::cargo::select_compiler_cache(folder, &arch.name);
        let result = work();
        super::cargo::select_compiler_cache(folder, "host");
        result
    }
}
