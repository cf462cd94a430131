//! Runs cargo for one architecture, and turns what it announces into processes to start.

mod cargo;
pub mod doctests;
mod environment;
mod files;
mod gate;
mod helper;
mod libraries;
pub mod record;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Artifact, Package};
use xarch_images::{CrossBuild, CrossOptions};

pub use self::cargo::Console;
use self::cargo::News;
use self::environment::Scripts;
use self::files::digest;
pub use self::files::lock_folder;
use self::gate::Gate;
use crate::model::Kind;
use crate::plan::{BinaryId, Build, CargoArgs, TargetArgs};
use crate::process::{Environment, Process};
use crate::project::{self, Project};
use crate::session::Session;
use crate::tasks::Cancel;

/// A test binary, ready to start.
#[derive(Clone, Debug)]
pub struct Binary {
    pub id: BinaryId,
    /// Without arguments, in the folder and environment that cargo would give it.
    pub process: Process,
    pub uses_libtest: bool,
    /// Whether its libtest takes `-Z unstable-options` unasked.
    pub has_unstable_options: bool,
    /// A proc macro's, in a build for another machine.
    pub needs_host: bool,
}

/// The cargo command whose artifacts are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Test,
    Bench,
    Run,
}

pub struct Builder {
    session: Arc<Session>,
    pub build: Build,
    args: CargoArgs,
    cross: Option<CrossBuild>,
    target_dir: Utf8PathBuf,
    scripts: Mutex<Scripts>,
}

impl Builder {
    /// Provisions all that the build needs.
    pub fn prepare(
        session: Arc<Session>,
        build: Build,
        args: CargoArgs,
    ) -> anyhow::Result<Builder> {
        let project = session.project()?;
        let target_dir = target_dir(project, &build, &args);
        anyhow::ensure!(
            !target_dir.as_str().contains(':'),
            "cargo cannot build in {target_dir}, which has a colon: name another folder with --target-dir"
        );
        let mut cross = None;
        if let Some(arch) = &build.arch {
            let tools_dir = target_dir.join("tools").into_std_path_buf();
            std::fs::create_dir_all(&tools_dir).with_context(|| {
                format!(
                    "cannot create {}: name a writable folder with --target-dir",
                    tools_dir.display()
                )
            })?;
            let options = CrossOptions {
                tools_dir,
                harness_exe: std::env::current_exe()?,
                target_cpu: build.target_cpu.clone(),
            };
            cross = Some(session.provisioner.cross_build(arch, &project.toolchain, &options)?);
        }
        Ok(Builder { session, build, args, cross, target_dir, scripts: Mutex::default() })
    }

    fn project(&self) -> &Project {
        self.session.project().expect("`prepare` has checked")
    }

    /// The CPU that the code is compiled for.
    pub fn target_cpu(&self) -> Option<String> {
        self.build
            .target_cpu
            .clone()
            .or_else(|| Some(self.build.arch.as_ref()?.baseline_cpu.clone()))
    }

    pub fn parts(&self) -> BTreeMap<String, String> {
        self.cross.as_ref().map(|cross| cross.parts.clone()).unwrap_or_default()
    }

    fn members(&self) -> impl Iterator<Item = &Package> {
        let packages = self.project().metadata.packages.iter();
        packages.filter(|package| self.build.members.contains(&package.name))
    }

    fn triple(&self) -> &str {
        self.build.arch.as_ref().map_or(&self.project().toolchain.host, |arch| &arch.triple)
    }

    /// Builds test or benchmark binaries, and hands them over while cargo is still at work.
    pub fn binaries(
        &self,
        purpose: Purpose,
        targets: &TargetArgs,
        filter: Option<&str>,
        console: &Console,
        cancel: &Cancel,
        mut on_binaries: impl FnMut(Vec<Binary>),
    ) -> anyhow::Result<()> {
        let cargo = self
            .cargo(purpose)
            .with_args(["--no-run"])
            .with_args(targets.arguments())
            .with_args(filter);
        let mut gate = Gate::new(self.members(), targets, filter.is_some());
        let mut release = |artifacts: Vec<Artifact>, gate: &Gate| {
            on_binaries(
                artifacts
                    .iter()
                    .map(|artifact| self.binary(artifact, gate))
                    .collect::<Result<_, _>>()?,
            );
            anyhow::Ok(())
        };
        self.run_cargo(&cargo, console, cancel, |news| {
            match news {
                News::Artifact(artifact) => gate.add(*artifact),
                News::Compiling => gate.note_compiling(),
                News::Command(_) => {}
            }
            release(gate.take_ready(), &gate)
        })?;
        release(gate.take_all(), &gate)
    }

    fn binary(&self, artifact: &Artifact, gate: &Gate) -> anyhow::Result<Binary> {
        let project = self.project();
        let package = project.package(&artifact.manifest_path)?;
        let executable = artifact.executable.as_ref().context("a test has an executable")?;
        let output =
            executable.ancestors().nth(2).context("an executable lies in a profile's folder")?;
        let needs_host = self.cross.is_some() && artifact.target.is_proc_macro();
        let kind = project::kind_of(&artifact.target);

        let mut env = project.cargo.env.clone();
        project.cargo_config.apply(&mut env);
        environment::describe_package(&package, &mut env)?;
        self.scripts.lock().unwrap().apply(&package, output, &mut env);
        if matches!(kind, Kind::Test | Kind::Bench) {
            let programs = gate.programs_of(&package.id);
            env.extend(
                programs.map(|(name, path)| (format!("CARGO_BIN_EXE_{name}").into(), path.into())),
            );
        }
        self.finish_environment(output, needs_host, &mut env);
        let cwd = package.manifest_path.parent().context("a manifest lies in a folder")?;
        Ok(Binary {
            id: BinaryId {
                package: package.name.to_string(),
                kind,
                name: artifact.target.name.clone(),
            },
            process: Process { program: executable.into(), args: Vec::new(), cwd: cwd.into(), env },
            uses_libtest: project::uses_libtest(&package, &artifact.target)?,
            has_unstable_options: project.toolchain.is_nightly
                || !needs_host
                    && self.cross.as_ref().is_some_and(|cross| cross.std_accepts_unstable_options),
            needs_host,
        })
    }

    fn finish_environment(&self, output: &Utf8Path, needs_host: bool, env: &mut Environment) {
        let toolchain = &self.project().toolchain;
        let (cargo, std_dir) = match self.cross.as_ref().filter(|_| !needs_host) {
            Some(cross) => (&cross.cargo, cross.std_library_dir.clone()),
            None => (
                &toolchain.cargo,
                toolchain.sysroot.join("lib/rustlib").join(&toolchain.host).join("lib"),
            ),
        };
        env.insert("CARGO".into(), cargo.into());
        self.scripts.lock().unwrap().extend_library_path(output, std_dir, env);
    }

    /// Builds the libraries that have doctests. `--doc` also takes those with `doctest = false`.
    pub fn libraries(
        &self,
        even_if_off: bool,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Vec<doctests::Library>> {
        let has_outsiders = self.build.packages.package.len() > self.build.members.len();
        let mut targets = self.members().flat_map(|package| &package.targets);
        if !even_if_off && !has_outsiders && !targets.any(|target| target.doctest) {
            return Ok(Vec::new());
        }
        let mut cargo = self.cargo(Purpose::Test).with_args(["--doc"]);
        let stand_in = [("RUSTDOC", record::own_path()), (record::AS_RUSTDOC, "1".into())];
        cargo.env.extend(stand_in.map(|(name, value)| (name.into(), value.into())));

        let mut libraries = Vec::new();
        for mut rustdoc in self.record(&cargo, console, cancel)? {
            rustdoc.env = self.without_ours(&cargo, rustdoc.env);
            let library = self.library(rustdoc)?;
            if library.is_on_by_default || even_if_off {
                libraries.push(library);
            }
        }
        Ok(libraries)
    }

    /// Builds the program that `cargo run` would start.
    pub fn program(
        &self,
        targets: &TargetArgs,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Process> {
        let mut cargo = self.cargo(Purpose::Run).with_args(targets.arguments());
        let runner = format!(
            "CARGO_TARGET_{}_RUNNER",
            self.triple().to_uppercase().replace(['-', '.'], "_")
        );
        cargo.env.insert(runner.into(), format!("{} {}", record::own_path(), record::ROLE).into());
        let program =
            self.record(&cargo, console, cancel)?.pop().context("cargo started no program")?;
        Ok(Process { env: self.without_ours(&cargo, program.env), ..program })
    }
}

/// The host's plain build shares the user's folder, and so their artifacts. Any other has one
/// apart, so that neither side makes the other rebuild.
fn target_dir(project: &Project, build: &Build, args: &CargoArgs) -> Utf8PathBuf {
    let features = (!build.extra_features.is_empty())
        .then(|| format!("{:08x}", digest(&build.extra_features) as u32));
    let traits: Vec<String> =
        [args.fast.then(|| "fast".into()), build.target_cpu.clone(), features]
            .into_iter()
            .flatten()
            .collect();
    match (&build.arch, traits.is_empty()) {
        (None, true) => project.target_dir.clone(),
        (_, true) => project.target_dir.join("xarch/default"),
        (_, false) => project.target_dir.join("xarch").join(traits.join("-")),
    }
}
