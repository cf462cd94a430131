//! The user's workspace, as cargo describes it.

mod cargo_config;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Metadata, Package, Target};
use serde::Deserialize;
use xarch_images::{Compilers, Toolchain, both};

use self::cargo_config::CargoConfig;
use crate::model::Failure;
use crate::model::Kind;
use crate::plan::{CargoArgs, Member};
use crate::process::local::Local;
use crate::process::output::capture;
use crate::process::{Environment, Process};
use crate::tasks::{Cancel, Memo};

pub const TARGET_VARIABLE: &str = "CARGO_BUILD_TARGET";
const MANIFEST: &str = "Cargo.toml";

pub struct Project {
    pub toolchain: Toolchain,
    pub metadata: Metadata,
    /// `build.target` of cargo's config.
    pub configured_targets: Vec<String>,
    pub target_dir: Utf8PathBuf,
    /// Where cargo keeps its intermediate files, if it is new enough to tell them apart.
    pub build_dir: Option<Utf8PathBuf>,
    /// cargo, without arguments, in the user's folder and environment.
    pub cargo: Process,
    /// By manifest. `-p` can also name a dependency, which is added when it is met.
    packages: Memo<Utf8PathBuf, Result<Arc<Package>, Failure>>,
}

impl Project {
    pub fn nearest_manifest(folder: &Utf8Path) -> Option<Utf8PathBuf> {
        folder.ancestors().map(|folder| folder.join(MANIFEST)).find(|path| path.is_file())
    }

    fn manifest(args: &CargoArgs, cwd: &Utf8Path) -> anyhow::Result<Utf8PathBuf> {
        let Some(path) = &args.manifest_path else {
            return Project::nearest_manifest(cwd).with_context(|| {
                format!(
                    "there is no {MANIFEST} in {cwd} or above: run xarch in a Cargo workspace, \
                     or give --manifest-path"
                )
            });
        };
        anyhow::ensure!(
            cwd.join(path).is_file(),
            "there is no manifest at {path}: give --manifest-path the path of a {MANIFEST}"
        );
        Ok(cwd.join(path))
    }

    pub fn find(args: &CargoArgs, cwd: &Utf8Path, env: &Environment) -> anyhow::Result<Project> {
        let manifest = Project::manifest(args, cwd).map_err(Failure::usage)?;
        let mut cargo = Process {
            program: std::env::var_os("CARGO").unwrap_or_default().into(),
            args: Vec::new(),
            cwd: cwd.into(),
            env: env.clone(),
        };
        let folder = manifest.parent().unwrap_or(cwd).as_std_path();
        let ask = |cargo: &Process| {
            let settings = || CargoConfig::ask(cargo, &args.config);
            both(|| describe(cargo, args.common_arguments()), settings).map_err(Failure::usage)
        };
        // The cargo that started us is nearly always the workspace's, so it is asked meanwhile.
        let (mut toolchain, early) = both(
            || Toolchain::detect(folder),
            || Ok(cargo.program.is_file().then(|| ask(&cargo))),
        )?;
        let early = early.filter(|_| cargo.program == toolchain.cargo);
        cargo.program = toolchain.cargo.clone();
        cargo.env.extend(toolchain.env.iter().cloned());
        let (metadata, config) = early.unwrap_or_else(|| ask(&cargo))?;
        if config.compilers != Compilers::default() {
            let configured = Toolchain::detect_with(folder, config.compilers)?;
            toolchain = Toolchain { cargo: toolchain.cargo, ..configured };
        }
        let target_dir =
            args.target_dir.as_ref().map_or(metadata.target_directory.clone(), |dir| cwd.join(dir));
        let build_dir =
            metadata.build_directory.clone().map(|dir| match dir == metadata.target_directory {
                true => target_dir.clone(),
                false => dir,
            });
        Ok(Project {
            toolchain,
            metadata,
            configured_targets: config.targets,
            target_dir,
            build_dir,
            cargo,
            packages: Memo::default(),
        })
    }

    /// Whether a build without `--target` might not be for the host.
    pub fn has_default_target(&self) -> bool {
        !self.configured_targets.is_empty()
            || self.cargo.env.contains_key(std::ffi::OsStr::new(TARGET_VARIABLE))
    }

    pub fn members(&self) -> Vec<Member> {
        let member = |package: &Package| Member {
            name: package.name.to_string(),
            by_default: self.metadata.workspace_default_members.contains(&package.id),
        };
        self.metadata.packages.iter().map(member).collect()
    }

    pub fn package(&self, manifest: &Utf8Path) -> anyhow::Result<Arc<Package>> {
        let find = |metadata: &Metadata| {
            let mut packages = metadata.packages.iter();
            packages.find(|package| package.manifest_path == manifest).cloned().map(Arc::new)
        };
        self.packages.try_get(manifest.to_owned(), || {
            if let Some(member) = find(&self.metadata) {
                return Ok(member);
            }
            let other =
                describe(&self.cargo, vec!["--manifest-path".into(), manifest.to_string()])?;
            find(&other).with_context(|| format!("cargo does not describe {manifest}"))
        })
    }
}

fn describe(cargo: &Process, arguments: Vec<String>) -> anyhow::Result<Metadata> {
    let question =
        cargo.with_args(["metadata", "--no-deps", "--format-version=1"]).with_args(arguments);
    serde_json::from_str(&answer_to(&question)?)
        .context("cannot read the output of `cargo metadata`")
}

fn answer_to(cargo: &Process) -> anyhow::Result<String> {
    let output = capture(&Local::tools(), cargo, Duration::MAX, &Cancel::default())?;
    if let Some(ending) = output.ending.as_ref().filter(|_| !output.succeeded()) {
        let complaint = output.stderr.trim().trim_start_matches("error: ");
        anyhow::bail!("cannot read the workspace; cargo {ending}:\n{complaint}");
    }
    Ok(output.stdout)
}

pub fn kind_of(target: &Target) -> Kind {
    let kinds = [
        (target.is_bin(), Kind::Bin),
        (target.is_test(), Kind::Test),
        (target.is_example(), Kind::Example),
        (target.is_bench(), Kind::Bench),
    ];
    kinds.into_iter().find(|(is, _)| *is).map_or(Kind::Lib, |(_, kind)| kind)
}

/// Whether `target` is run by libtest. Only the manifest says.
pub fn uses_libtest(package: &Package, target: &Target) -> anyhow::Result<bool> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Manifest {
        lib: Option<Entry>,
        bin: Vec<Entry>,
        test: Vec<Entry>,
        example: Vec<Entry>,
        bench: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: Option<String>,
        harness: Option<bool>,
    }

    let path = &package.manifest_path;
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let manifest: Manifest =
        toml::from_str(&text).with_context(|| format!("cannot read {path}"))?;
    let named = |entries: Vec<Entry>| {
        entries.into_iter().find(|entry| entry.name.as_ref() == Some(&target.name))
    };
    let entry = match kind_of(target) {
        Kind::Lib | Kind::Doc => manifest.lib,
        Kind::Bin => named(manifest.bin),
        Kind::Test => named(manifest.test),
        Kind::Example => named(manifest.example),
        Kind::Bench => named(manifest.bench),
    };
    Ok(entry.and_then(|entry| entry.harness).unwrap_or(true))
}
