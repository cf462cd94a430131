//! The options that mean to us what they mean to cargo.

use camino::Utf8PathBuf;

use super::messages::MessageArgs;
use crate::model::{BinaryId, FeatureSet, Kind};

/// The cargo command whose programs are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CargoCommand {
    Test,
    Bench,
    Run,
}

/// How to build, apart from which targets.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Building (as for cargo)")]
pub struct CargoArgs {
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<Utf8PathBuf>,
    #[command(flatten)]
    pub packages: PackageArgs,
    /// Features to activate
    #[arg(long, short = 'F', value_name = "FEATURES")]
    pub features: Vec<String>,
    /// Activate all features
    #[arg(long)]
    pub all_features: bool,
    /// Do not activate the `default` feature
    #[arg(long)]
    pub no_default_features: bool,
    /// Build with the release profile
    #[arg(long, short, conflicts_with = "profile")]
    pub release: bool,
    /// Build with this profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build at opt-level=1, keeping debug assertions and overflow checks
    #[arg(long)]
    pub fast: bool,
    /// Compile for the emulated CPU, not for rustc's baseline
    #[arg(long)]
    pub target_cpu: bool,
    /// Assert that Cargo.lock stays unchanged
    #[arg(long)]
    pub locked: bool,
    /// Do not use the network
    #[arg(long)]
    pub offline: bool,
    /// Both --locked and --offline
    #[arg(long)]
    pub frozen: bool,
    /// Folder for all generated files
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<Utf8PathBuf>,
    /// Override a setting of cargo's
    #[arg(long, value_name = "KEY=VALUE|PATH")]
    pub config: Vec<String>,
    /// An unstable flag of cargo's
    #[arg(short = 'Z', value_name = "FLAG")]
    pub unstable: Vec<String>,
    /// Build packages that ask for a newer Rust
    #[arg(long)]
    pub ignore_rust_version: bool,
    #[command(flatten)]
    pub messages: MessageArgs,
    /// Set by the commands that have `-q`.
    #[arg(skip)]
    pub quiet: bool,
    /// Set by the commands that have `-j`.
    #[arg(skip)]
    pub jobs: Option<std::num::NonZeroUsize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, clap::Args)]
pub struct PackageArgs {
    /// Packages to use
    #[arg(long, short, value_name = "SPEC")]
    pub package: Vec<String>,
    /// Use all packages of the workspace
    #[arg(long, alias = "all")]
    pub workspace: bool,
    /// Packages to leave out
    #[arg(long, value_name = "SPEC", requires = "workspace")]
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Targets (as for cargo)")]
pub struct TargetArgs {
    /// The library
    #[arg(long)]
    pub lib: bool,
    /// This binary
    #[arg(long, value_name = "NAME")]
    pub bin: Vec<String>,
    /// All binaries
    #[arg(long)]
    pub bins: bool,
    /// This example
    #[arg(long, value_name = "NAME")]
    pub example: Vec<String>,
    /// All examples
    #[arg(long)]
    pub examples: bool,
    /// This integration test
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    /// All targets with `test = true`
    #[arg(long)]
    pub tests: bool,
    /// This benchmark target
    #[arg(long, value_name = "NAME")]
    pub bench: Vec<String>,
    /// All targets with `bench = true`
    #[arg(long)]
    pub benches: bool,
    /// All targets, but no doctests
    #[arg(long)]
    pub all_targets: bool,
    /// The library's doctests
    #[arg(long)]
    pub doc: bool,
}

pub(super) fn switches<const N: usize>(switches: [(&str, bool); N]) -> Vec<String> {
    switches.iter().filter(|(_, on)| *on).map(|(name, _)| name.to_string()).collect()
}

fn valued(name: &str, values: impl IntoIterator<Item: ToString>) -> Vec<String> {
    values.into_iter().flat_map(|value| [name.to_owned(), value.to_string()]).collect()
}

impl CargoArgs {
    pub fn profile_for(&self, command: CargoCommand) -> &str {
        self.profile.as_deref().unwrap_or(match command {
            _ if self.release => "release",
            CargoCommand::Test => "test",
            CargoCommand::Bench => "bench",
            CargoCommand::Run => "dev",
        })
    }

    pub fn feature_names(&self) -> Vec<String> {
        self.features.iter().flat_map(|list| FeatureSet::names_in(list)).collect()
    }

    pub fn feature_options(&self) -> Vec<String> {
        switches([
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
        ])
    }

    /// What every cargo command takes, `cargo metadata` too.
    pub fn common_arguments(&self) -> Vec<String> {
        let limits =
            [("--locked", self.locked), ("--offline", self.offline), ("--frozen", self.frozen)];
        [
            valued("--manifest-path", &self.manifest_path),
            switches(limits),
            valued("--config", &self.config),
            valued("-Z", &self.unstable),
        ]
        .concat()
    }

    pub fn build_arguments(&self) -> Vec<String> {
        let choices = [
            ("--no-default-features", self.no_default_features),
            ("--release", self.release),
            ("--ignore-rust-version", self.ignore_rust_version),
        ];
        let (features, profile) =
            (valued("--features", &self.features), valued("--profile", &self.profile));
        [
            self.common_arguments(),
            features,
            self.feature_options(),
            switches(choices),
            profile,
            valued("--jobs", self.jobs),
        ]
        .concat()
    }

    /// xarch's own arguments that build one package in the same way.
    pub fn arguments_for_package(&self, package: &str, set: Option<&FeatureSet>) -> Vec<String> {
        // Features are unified over the chosen packages, and may name another one.
        let packages = match self.features.is_empty() && set.is_none() {
            true => valued("-p", [package]),
            false => self.packages.arguments(),
        };
        let own = switches([("--fast", self.fast), ("--target-cpu", self.target_cpu)]);
        let (folder, set) =
            (valued("--target-dir", &self.target_dir), valued("--feature-set", set));
        [self.build_arguments(), own, folder, set, packages].concat()
    }
}

impl PackageArgs {
    pub fn arguments(&self) -> Vec<String> {
        let workspace = switches([("--workspace", self.workspace)]);
        [valued("-p", &self.package), workspace, valued("--exclude", &self.exclude)].concat()
    }
}

impl TargetArgs {
    pub fn only<'a>(binaries: impl IntoIterator<Item = &'a BinaryId>) -> TargetArgs {
        let mut targets = TargetArgs::default();
        for BinaryId { kind, name, .. } in binaries {
            match kind {
                Kind::Lib => targets.lib = true,
                Kind::Doc => targets.doc = true,
                Kind::Bin => targets.bin.push(name.clone()),
                Kind::Test => targets.test.push(name.clone()),
                Kind::Example => targets.example.push(name.clone()),
                Kind::Bench => targets.bench.push(name.clone()),
            }
        }
        targets
    }

    pub fn is_empty(&self) -> bool {
        *self == TargetArgs::default()
    }

    /// The choices to give cargo in turn, since it takes `--doc` only alone.
    pub fn for_cargo(&self) -> Vec<TargetArgs> {
        let binaries = TargetArgs { doc: false, ..self.clone() };
        match self.doc && !binaries.is_empty() {
            true => vec![binaries, TargetArgs { doc: true, ..TargetArgs::default() }],
            false => vec![self.clone()],
        }
    }

    pub fn arguments(&self) -> Vec<String> {
        let groups = switches([
            ("--lib", self.lib),
            ("--bins", self.bins),
            ("--examples", self.examples),
            ("--tests", self.tests),
            ("--benches", self.benches),
            ("--all-targets", self.all_targets),
            ("--doc", self.doc),
        ]);
        let named = [
            ("--bin", &self.bin),
            ("--example", &self.example),
            ("--test", &self.test),
            ("--bench", &self.bench),
        ];
        groups
            .into_iter()
            .chain(named.into_iter().flat_map(|(flag, names)| valued(flag, names)))
            .collect()
    }
}
