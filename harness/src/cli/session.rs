//! What one command knows about its surroundings. The stages take parts of it, never the whole.

use std::ffi::OsStr;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use xarch_images::{Catalog, Provisioner, Settings, StdSource};

use crate::config::{Config, FILE_NAME, SizeArgs};
use crate::event::{Event, Events};
use crate::machine::{Machines, Site};
use crate::model::Failure;
use crate::plan::{CargoArgs, HOST, Machine, MachineArgs};
use crate::process::Environment;
use crate::project::{Project, TARGET_VARIABLE};
use crate::report::terminal::{Terminal, Verbosity};

/// Where the emulator and the other parts come from.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Set-up")]
pub struct SetupArgs {
    /// Folder of the cache
    #[arg(long, value_name = "DIR", env = "XARCH_CACHE_DIR")]
    cache_dir: Option<UnlessEmpty<Utf8PathBuf>>,
    /// Debian mirror
    #[arg(long, value_name = "URL", env = "XARCH_MIRROR", hide_env_values = true)]
    mirror: Option<UnlessEmpty<String>>,
    /// Where the foreign standard library comes from
    #[arg(long, value_name = "SOURCE", env = "XARCH_STD")]
    std: Option<UnlessEmpty<StdSource>>,
    #[command(flatten)]
    size: SizeArgs,
}

/// CI systems give an unset variable as an empty one.
#[derive(Clone, Debug)]
struct UnlessEmpty<T>(Option<T>);

impl<T: FromStr> FromStr for UnlessEmpty<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        (!text.is_empty()).then(|| text.parse()).transpose().map(UnlessEmpty)
    }
}

fn given<T: Clone>(value: &Option<UnlessEmpty<T>>) -> Option<T> {
    value.as_ref()?.0.clone()
}

pub struct Session {
    pub cwd: Utf8PathBuf,
    pub config: Arc<Config>,
    pub catalog: Catalog,
    pub machines: Machines,
    pub view: View,
}

impl Session {
    /// For a command that needs a workspace.
    pub fn open(
        cargo: &CargoArgs,
        setup: &SetupArgs,
        verbosity: Verbosity,
    ) -> anyhow::Result<Session> {
        let cwd = current_folder()?;
        let project = Project::find(cargo, &cwd, &user_environment())?;
        Session::new(Some(project), cwd, cargo, setup, verbosity)
    }

    /// For a command that uses a workspace's config if it is in one.
    pub fn open_anywhere(
        cargo: &CargoArgs,
        setup: &SetupArgs,
        verbosity: Verbosity,
    ) -> anyhow::Result<Session> {
        let cwd = current_folder()?;
        if cargo.manifest_path.is_some() || Project::nearest_manifest(&cwd).is_some() {
            return Session::open(cargo, setup, verbosity);
        }
        Session::new(None, cwd, cargo, setup, verbosity)
    }

    fn new(
        project: Option<Project>,
        cwd: Utf8PathBuf,
        cargo: &CargoArgs,
        setup: &SetupArgs,
        verbosity: Verbosity,
    ) -> anyhow::Result<Session> {
        let root =
            project.as_ref().map_or(&cwd, |project| &project.metadata.workspace_root).clone();
        let config = Config::load(&root).map_err(Failure::usage)?;
        let mut catalog = Catalog::builtin();
        for file in config.architectures.iter() {
            let added = catalog.add_file(root.join(file).as_std_path());
            added.context(format!("in `architectures` of {FILE_NAME}")).map_err(Failure::usage)?;
        }
        let settings = settings(&config, &catalog, &root, cargo, setup).map_err(Failure::usage)?;
        cargo.messages.colors().into_iter().for_each(anstream::ColorChoice::write_global);
        let view = View(Arc::new(Mutex::new(Terminal::new(verbosity))));
        let progress = view.events();
        let provisioner =
            Provisioner::new(settings, Arc::new(move |step| progress.emit(Event::Progress(step))))?;
        let mut options = config.system.clone();
        options.overrule(&setup.size);
        let (env, project) = (user_environment(), project.map(Arc::new));
        let machines = Machines::new(Site { provisioner, options, root, env, project });
        Ok(Session { cwd, config: Arc::new(config), catalog, machines, view })
    }

    pub fn site(&self) -> &Site {
        &self.machines.site
    }

    pub fn resolve(&self, choice: &MachineArgs) -> anyhow::Result<Vec<Machine>> {
        let choice = self.with_cargos_target(choice)?;
        Ok(choice.resolve(&self.config, &self.catalog).map_err(Failure::usage)?)
    }

    /// For a command that runs on one machine.
    pub fn resolve_one(&self, choice: &MachineArgs) -> anyhow::Result<Machine> {
        let choice = self.with_cargos_target(choice)?;
        Ok(choice.resolve_one(&self.config, &self.catalog).map_err(Failure::usage)?)
    }

    /// Cargo's variable comes after `--arch`, and cargo's config after ours.
    fn with_cargos_target(&self, choice: &MachineArgs) -> anyhow::Result<MachineArgs> {
        let site = self.site();
        let variable = site.env.get(OsStr::new(TARGET_VARIABLE)).map(|it| it.to_string_lossy());
        let is_foreign = |name: &str| self.catalog.find(name).is_some();
        let arch = match variable.as_deref().map(str::trim).filter(|name| !name.is_empty()) {
            _ if !choice.arch.is_empty() => return Ok(choice.clone()),
            Some(name) if name == "host-tuple" || name == site.toolchain()?.host => {
                vec![HOST.into()]
            }
            Some(name) if is_foreign(name) => vec![name.to_owned()],
            Some(name) => {
                let known = self.catalog.all().iter().map(|arch| arch.triple.as_str());
                return Err(Failure::usage(format!(
                    "{TARGET_VARIABLE} is `{name}`, which xarch does not know: use one of {}, give \
                     --arch, or describe it in a file under `architectures` in {FILE_NAME}",
                    Vec::from_iter(known).join(", ")
                ))
                .into());
            }
            None if self.config.arch.is_some() => Vec::new(),
            None => (site.project.iter())
                .flat_map(|it| {
                    it.configured_targets.iter().filter(|name| **name != it.toolchain.host)
                })
                .filter(|name| is_foreign(name))
                .cloned()
                .collect(),
        };
        Ok(MachineArgs { arch, ..choice.clone() })
    }
}

/// The terminal, shared by all threads. Its bars go when it is dropped.
pub struct View(Arc<Mutex<Terminal>>);

impl View {
    pub fn events(&self) -> Events {
        let terminal = self.0.clone();
        Events::new(move |event| terminal.lock().unwrap().fold(&event))
    }

    pub fn announce(&self, step: &str) {
        self.0.lock().unwrap().announce(step);
    }

    pub fn clear(&self) {
        self.0.lock().unwrap().clear();
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.clear();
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
    Ok(Settings {
        cache_dir: given(&setup.cache_dir).map(std::path::absolute).transpose()?,
        mirror: given(&setup.mirror).or(config.mirror.clone()),
        offline: cargo.offline || cargo.frozen,
        std: given(&setup.std).or(config.std).unwrap_or_default(),
        packages: config.packages.to_vec(),
        own,
        keyring: config.keyring.as_ref().map(|path| root.join(path).into()),
        pins: config.pins.clone(),
    })
}
