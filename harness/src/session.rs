//! What one command knows about its surroundings, and the machines that it has brought up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, anyhow};
use camino::{Utf8Path, Utf8PathBuf};
use xarch_images::{Catalog, Provisioner, Settings, StdSource};

use crate::config::{Config, FILE_NAME};
use crate::event::{Event, Events};
use crate::machine::{self, Ready, Site};
use crate::model::Failure;
use crate::model::MachineId;
use crate::plan::{CargoArgs, Machine};
use crate::process::Environment;
use crate::project::Project;
use crate::tasks::Background;

/// Where the emulator and the other parts come from.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Set-up")]
pub struct SetupArgs {
    /// Folder of the cache [env: XARCH_CACHE_DIR]
    #[arg(long, value_name = "DIR")]
    pub cache_dir: Option<Utf8PathBuf>,
    /// Debian mirror [env: XARCH_MIRROR]
    #[arg(long, value_name = "URL")]
    pub mirror: Option<String>,
    /// Where the foreign standard library comes from [env: XARCH_STD]
    #[arg(long, value_name = "SOURCE")]
    pub std: Option<StdSource>,
    #[command(flatten)]
    pub size: crate::config::SizeArgs,
}

pub struct Session {
    pub cwd: Utf8PathBuf,
    /// The workspace's root, or the current folder outside one.
    pub root: Utf8PathBuf,
    pub config: Arc<Config>,
    pub catalog: Catalog,
    pub provisioner: Provisioner,
    pub events: Events,
    /// The user's variables.
    pub env: Environment,
    pub site: Site,
    machines: Mutex<HashMap<MachineId, Background<Arc<Ready>>>>,
}

impl Session {
    /// For a command that needs a workspace.
    pub fn open(
        cargo: &CargoArgs,
        setup: &SetupArgs,
        events: Events,
    ) -> anyhow::Result<Arc<Session>> {
        let (cwd, env) = (current_folder()?, user_environment());
        let project = Project::find(cargo, &cwd, &env)?;
        Session::new(Some(project), cwd, env, cargo, setup, events)
    }

    /// For a command that uses a workspace's config if it is in one.
    pub fn open_anywhere(
        cargo: &CargoArgs,
        setup: &SetupArgs,
        events: Events,
    ) -> anyhow::Result<Arc<Session>> {
        let cwd = current_folder()?;
        if cargo.manifest_path.is_some() || Project::nearest_manifest(&cwd).is_some() {
            return Session::open(cargo, setup, events);
        }
        Session::new(None, cwd, user_environment(), cargo, setup, events)
    }

    fn new(
        project: Option<Project>,
        cwd: Utf8PathBuf,
        env: Environment,
        cargo: &CargoArgs,
        setup: &SetupArgs,
        events: Events,
    ) -> anyhow::Result<Arc<Session>> {
        let root =
            project.as_ref().map_or(&cwd, |project| &project.metadata.workspace_root).clone();
        let mut config = Config::load(&root).map_err(Failure::usage)?;
        config.system.overrule(&setup.size);
        let mut catalog = Catalog::builtin();
        for file in config.architectures.iter() {
            let added = catalog.add_file(root.join(file).as_std_path());
            added.context(format!("in `architectures` of {FILE_NAME}")).map_err(Failure::usage)?;
        }
        let settings = settings(&config, &catalog, &root, cargo, setup).map_err(Failure::usage)?;
        let progress = events.clone();
        let provisioner =
            Provisioner::new(settings, Arc::new(move |step| progress.emit(Event::Progress(step))))?;
        let (config, machines): (Arc<Config>, _) = (Arc::new(config), Mutex::default());
        let site = Site {
            provisioner: provisioner.clone(),
            options: config.system.clone(),
            root: root.clone(),
            env: env.clone(),
            project: project.map(Arc::new),
        };
        Ok(Arc::new(Session {
            cwd,
            root,
            config,
            catalog,
            provisioner,
            events,
            env,
            site,
            machines,
        }))
    }

    pub fn project(&self) -> anyhow::Result<&Project> {
        self.site.project().map(|it| &**it)
    }

    /// The workspace's toolchain, or the current folder's outside one.
    pub fn toolchain(&self) -> anyhow::Result<xarch_images::Toolchain> {
        self.site.toolchain()
    }

    /// Starts to bring `machine` up, unless that has begun already.
    pub fn machine(self: &Arc<Self>, machine: &Machine) -> Background<Arc<Ready>> {
        let mut machines = self.machines.lock().unwrap();
        let bring_up = || {
            let (session, machine) = (self.clone(), machine.clone());
            Background::start(move || machine::bring_up(&session.site, &machine).map(Arc::new))
        };
        machines.entry(machine.id()).or_insert_with(bring_up).clone()
    }

    /// Drops the machines, so that they can remove their files.
    pub fn shut_down(&self) {
        self.machines.lock().unwrap().clear();
    }
}

fn current_folder() -> anyhow::Result<Utf8PathBuf> {
    let folder = std::env::current_dir().context("the current folder is gone")?;
    Utf8PathBuf::try_from(folder).context("cargo needs the current folder's name to be UTF-8")
}

/// Our variables without those that cargo set about the harness itself, if cargo started it. Build
/// scripts watch them, so they would cause rebuilds.
fn user_environment() -> Environment {
    const ABOUT_A_PACKAGE: [&str; 4] =
        ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_EXE_", "OUT_DIR"];
    let mut env: Environment = std::env::vars_os().collect();
    if std::env::var_os("CARGO_PKG_NAME").is_some() {
        env.retain(|name, _| {
            !ABOUT_A_PACKAGE
                .iter()
                .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        });
    }
    env
}

/// A flag beats a variable, which beats the file.
fn settings(
    config: &Config,
    catalog: &Catalog,
    root: &Utf8Path,
    cargo: &CargoArgs,
    setup: &SetupArgs,
) -> anyhow::Result<Settings> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let std_source = match (setup.std, variable("XARCH_STD")) {
        (None, Some(name)) => Some(name.parse().map_err(|error| anyhow!("XARCH_STD: {error}"))?),
        (flag, _) => flag.or(config.std),
    };
    let mut own = std::collections::BTreeMap::new();
    for (name, parts) in &config.own {
        let arch = catalog
            .find(name)
            .with_context(|| format!("{FILE_NAME}: `own.{name}` names no architecture"))?;
        let mut parts = parts.clone();
        for path in [&mut parts.qemu, &mut parts.qemu_system, &mut parts.sysroot, &mut parts.kernel]
            .into_iter()
            .flatten()
        {
            *path = root.as_std_path().join(&path);
        }
        own.insert(arch.name.clone(), parts);
    }
    let cache_dir =
        setup.cache_dir.clone().map(String::from).or_else(|| variable("XARCH_CACHE_DIR"));
    Ok(Settings {
        cache_dir: cache_dir.map(std::path::absolute).transpose()?,
        mirror: setup.mirror.clone().or_else(|| variable("XARCH_MIRROR")).or(config.mirror.clone()),
        offline: cargo.offline || cargo.frozen,
        std: std_source.unwrap_or_default(),
        packages: config.packages.to_vec(),
        own,
        keyring: config.keyring.as_ref().map(|path| root.join(path).into()),
        pins: config.pins.clone(),
    })
}
