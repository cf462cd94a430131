//! The user's workspace, as cargo describes it.

mod cargo_config;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Metadata, Package, Target};
use serde::Deserialize;
use xarch_images::{Toolchain, both};

use self::cargo_config::CargoConfig;
use crate::model::Failure;
use crate::model::Kind;
use crate::plan::{CargoArgs, Member};
use crate::process::local::Local;
use crate::process::output::capture;
use crate::process::{Environment, Process};
use crate::tasks::Cancel;

const MANIFEST: &str = "Cargo.toml";

pub struct Project {
    pub toolchain: Toolchain,
    pub metadata: Metadata,
    pub cargo_config: CargoConfig,
    pub target_dir: Utf8PathBuf,
    /// cargo, without arguments, in the user's folder and environment.
    pub cargo: Process,
    /// By manifest. `-p` can also name a dependency, which is added when it is met.
    packages: Mutex<HashMap<Utf8PathBuf, Arc<Package>>>,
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
        // The cargo that started us is nearly always the workspace's, so it is asked meanwhile.
        let (toolchain, early) = both(
            || Toolchain::detect(manifest.parent().unwrap_or(cwd).as_std_path()),
            || Ok(cargo.program.is_file().then(|| describe(&cargo, args.common_arguments()))),
        )?;
        let early = early.filter(|_| cargo.program == toolchain.cargo);
        cargo.program = toolchain.cargo.clone();
        cargo.env.extend(toolchain.env.iter().cloned());
        let metadata = early.unwrap_or_else(|| describe(&cargo, args.common_arguments()));
        let metadata = metadata.map_err(Failure::usage)?;
        let cargo_config = CargoConfig::load(cwd, &args.config).map_err(Failure::usage)?;
        let target_dir =
            args.target_dir.as_ref().map_or(metadata.target_directory.clone(), |dir| cwd.join(dir));
        let packages = Mutex::new(by_manifest(&metadata.packages).collect());
        Ok(Project { toolchain, metadata, cargo_config, target_dir, cargo, packages })
    }

    pub fn members(&self) -> Vec<Member> {
        let member = |package: &Package| Member {
            name: package.name.to_string(),
            by_default: self.metadata.workspace_default_members.contains(&package.id),
        };
        self.metadata.packages.iter().map(member).collect()
    }

    pub fn package(&self, manifest: &Utf8Path) -> anyhow::Result<Arc<Package>> {
        let mut packages = self.packages.lock().unwrap();
        if !packages.contains_key(manifest) {
            let other =
                describe(&self.cargo, vec!["--manifest-path".into(), manifest.to_string()])?;
            packages.extend(by_manifest(&other.packages));
        }
        packages
            .get(manifest)
            .cloned()
            .with_context(|| format!("cargo does not describe {manifest}"))
    }
}

fn by_manifest(packages: &[Package]) -> impl Iterator<Item = (Utf8PathBuf, Arc<Package>)> {
    packages.iter().map(|package| (package.manifest_path.clone(), Arc::new(package.clone())))
}

fn describe(cargo: &Process, arguments: Vec<String>) -> anyhow::Result<Metadata> {
    let process =
        cargo.with_args(["metadata", "--no-deps", "--format-version=1"]).with_args(arguments);
    let output = capture(&Local::tools(), &process, Duration::MAX, &Cancel::default())?;
    if let Some(ending) = output.ending.as_ref().filter(|_| !output.succeeded()) {
        let complaint = output.stderr.trim().trim_start_matches("error: ");
        anyhow::bail!("cannot read the workspace; cargo {ending}:\n{complaint}");
    }
    serde_json::from_str(&output.stdout).context("cannot read the output of `cargo metadata`")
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
