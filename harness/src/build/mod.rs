//! Runs cargo for one architecture, and learns from it what it would start.

mod cargo;
pub mod doctests;
mod files;
mod helper;
mod libraries;
mod outside;
pub mod record;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use camino::Utf8PathBuf;
use cargo_metadata::Artifact;
use xarch_images::{CrossBuild, CrossOptions, Provisioner};

pub use self::cargo::Console;
use self::doctests::Library;
pub use self::files::{digest, lock_folder};
use crate::model::{BinaryId, Failure};
use crate::plan::{Build, CargoArgs, CargoCommand, TargetArgs};
use crate::process::Process;
use crate::project::{self, Project};
use crate::tasks::Cancel;

/// A test binary, ready to start.
#[derive(Clone, Debug)]
pub struct Binary {
    pub id: BinaryId,
    /// Without arguments, in the folder and environment that cargo gives it.
    pub process: Process,
    pub uses_libtest: bool,
    /// Whether its libtest takes `-Z unstable-options` unasked.
    pub has_unstable_options: bool,
    /// A proc macro's, in a build for another machine.
    pub needs_host: bool,
}

/// Something that `cargo test` or `cargo bench` would run.
pub enum Product {
    Binary(Binary),
    Library(Box<Library>),
}

impl Product {
    pub fn id(&self) -> &BinaryId {
        match self {
            Product::Binary(binary) => &binary.id,
            Product::Library(library) => &library.id,
        }
    }

    pub fn needs_host(&self) -> bool {
        match self {
            Product::Binary(binary) => binary.needs_host,
            Product::Library(library) => library.needs_host,
        }
    }
}

pub struct Builder {
    project: Arc<Project>,
    provisioner: Provisioner,
    pub build: Build,
    args: CargoArgs,
    cross: Option<CrossBuild>,
    target_dir: Utf8PathBuf,
    /// Set where the user's `build.build-dir` would mix this build with another.
    own_build_dir: Option<Utf8PathBuf>,
}

impl Builder {
    /// Provisions all that the build needs.
    pub fn prepare(
        project: Arc<Project>,
        provisioner: Provisioner,
        build: Build,
        args: CargoArgs,
    ) -> anyhow::Result<Builder> {
        let own = own_folder(&build, &args);
        let target_dir = own.iter().fold(project.target_dir.clone(), |dir, own| dir.join(own));
        let own_build_dir = project.build_dir.as_ref().zip(own).map(|(dir, own)| dir.join(own));
        anyhow::ensure!(
            !target_dir.as_str().contains(':'),
            "cargo cannot build in {target_dir}, which has a colon: name another folder with --target-dir"
        );
        let mut cross = None;
        if let Some(arch) = &build.arch {
            let tools_dir = target_dir.join("tools");
            std::fs::create_dir_all(&tools_dir).with_context(|| {
                format!("cannot create {tools_dir}: name a writable folder with --target-dir")
            })?;
            let options = CrossOptions {
                tools_dir: tools_dir.into(),
                harness_exe: std::env::current_exe()?,
                target_cpu: build.target_cpu.clone(),
            };
            cross = Some(provisioner.cross_build(arch, &project.toolchain, &options)?);
        }
        Ok(Builder { project, provisioner, build, args, cross, target_dir, own_build_dir })
    }

    fn project(&self) -> &Project {
        &self.project
    }

    /// The CPU that the code is compiled for.
    pub fn target_cpu(&self) -> Option<String> {
        let baseline = || Some(self.build.arch.as_ref()?.baseline_cpu.clone());
        self.build.target_cpu.clone().or_else(baseline)
    }

    pub fn parts(&self) -> BTreeMap<String, String> {
        self.cross.as_ref().map(|cross| cross.parts.clone()).unwrap_or_default()
    }

    fn triple(&self) -> &str {
        self.build.arch.as_ref().map_or(&self.project.toolchain.host, |arch| &arch.triple)
    }

    /// Builds what `command` would run. A filter changes cargo's choice of targets.
    pub fn products(
        &self,
        command: CargoCommand,
        targets: &TargetArgs,
        filter: Option<&str>,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Vec<Product>> {
        let mut products = Vec::new();
        for targets in targets.for_cargo() {
            let arguments =
                [targets.arguments(), Vec::from_iter(filter.map(str::to_owned))].concat();
            let account = self.run_cargo(command, arguments, console, cancel)?;
            let mut tests: BTreeMap<&Path, &Artifact> = (account.executables.iter())
                .filter(|artifact| artifact.profile.test)
                .filter_map(|artifact| Some((artifact.executable.as_deref()?.as_ref(), artifact)))
                .collect();
            for process in account.commands {
                products.push(match tests.remove(process.program.as_path()) {
                    Some(artifact) => Product::Binary(self.binary(command, artifact, process)?),
                    None if process.program == record::own_path() => {
                        Product::Library(self.library(process)?.into())
                    }
                    None => anyhow::bail!(
                        "cargo would run {}, which it has not announced",
                        process.program.display()
                    ),
                });
            }
            if let Some(missed) = tests.keys().next() {
                let (missed, cure) = (missed.display(), "give --config no `runner`");
                return Err(Failure::usage(format!(
                    "cargo has not handed {missed} to xarch: {cure}"
                ))
                .into());
            }
        }
        Ok(products)
    }

    fn binary(
        &self,
        command: CargoCommand,
        artifact: &Artifact,
        process: Process,
    ) -> anyhow::Result<Binary> {
        let package = self.project.package(&artifact.manifest_path)?;
        let needs_host = self.cross.is_some() && artifact.target.is_proc_macro();
        let cross = self.cross.as_ref().filter(|_| !needs_host);
        let mut process = Process { args: Vec::new(), ..process };
        // More variables would change a benchmark's count.
        if !needs_host && command != CargoCommand::Bench {
            self.make_native(&mut process.env)?;
        }
        let (kind, name) = (project::kind_of(&artifact.target), artifact.target.name.clone());
        Ok(Binary {
            id: BinaryId { package: package.name.to_string(), kind, name },
            process,
            uses_libtest: project::uses_libtest(&package, &artifact.target)?,
            has_unstable_options: self.project.toolchain.is_nightly
                || cross.is_some_and(|cross| cross.std_accepts_unstable_options),
            needs_host,
        })
    }

    /// Builds the program that `cargo run` would start.
    pub fn program(
        &self,
        targets: &TargetArgs,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Process> {
        let mut account =
            self.run_cargo(CargoCommand::Run, targets.arguments(), console, cancel)?;
        let mut program = account.commands.pop().context("cargo started no program")?;
        self.make_native(&mut program.env)?;
        Ok(program)
    }
}

/// The host's plain build shares the user's folders, and so their artifacts. Any other has a folder
/// of its own in them, so that no build makes another rebuild, or replaces its programs.
fn own_folder(build: &Build, args: &CargoArgs) -> Option<String> {
    let features = (!build.extra_features.is_empty())
        .then(|| format!("{:08x}", digest(&build.extra_features) as u32));
    let traits = [args.fast.then(|| "fast".into()), build.target_cpu.clone(), features];
    let traits: Vec<String> = traits.into_iter().flatten().collect();
    match traits.is_empty() {
        true => build.arch.as_ref().map(|_| "xarch/default".to_owned()),
        false => Some(format!("xarch/{}", traits.join("-"))),
    }
}
