//! From `--arch`, `--cpu`, `--mode` and `--page-size` to a list of machines.

use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use toml::Spanned;
use xarch_images::{Arch, Catalog, Cpu, PageSize};

use crate::config::{Config, List, did_you_mean};
use crate::model::{MachineId, Mode};

const HOST: &str = "host";
const ALL_CPUS: &str = "all";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Machines")]
pub struct MachineArgs {
    /// Architectures, such as s390x, ppc64le or host; Rust triples and Debian names work too
    #[arg(long, value_name = "A[,B]", value_delimiter = ',', visible_alias = "target")]
    pub arch: Vec<String>,
    /// CPU models, or `all`; each applies to its own architecture
    #[arg(long, value_name = "M[,N]", value_delimiter = ',')]
    pub cpu: Vec<String>,
    /// qemu-user (the default), or a virtual machine with a real kernel
    #[arg(long, value_name = "user|system", value_delimiter = ',')]
    pub mode: Vec<Way>,
    /// Implies system mode where user mode cannot give it
    #[arg(long, value_name = "4k|64k", value_delimiter = ',')]
    pub page_size: Vec<PageSize>,
}

/// A mode that a user can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    User,
    System,
}

impl FromStr for Way {
    type Err = String;

    fn from_str(text: &str) -> Result<Way, String> {
        match text.trim().to_lowercase().as_str() {
            "user" => Ok(Way::User),
            "system" => Ok(Way::System),
            _ => Err(format!("unknown mode `{text}`: use `user` or `system`")),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Machine {
    Host,
    Emulated(Emulated),
}

#[derive(Clone, Debug)]
pub struct Emulated {
    pub arch: Arc<Arch>,
    pub cpu: Cpu,
    pub emulation: Emulation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emulation {
    User,
    /// User mode under the previous Debian release's QEMU, as a second opinion for triage.
    OlderUser,
    System(PageSize),
}

impl Emulated {
    /// The architecture's default CPU, in user mode.
    pub fn usual(arch: &Arc<Arch>) -> Emulated {
        let cpu = arch.cpus.iter().find(|cpu| cpu.name == arch.default_cpu);
        let cpu = cpu.expect("the catalog checks the default CPU").clone();
        Emulated { arch: arch.clone(), cpu, emulation: Emulation::User }
    }

    pub fn with(&self, emulation: Emulation) -> Emulated {
        Emulated { emulation, ..self.clone() }
    }

    /// The same CPU with a real kernel, if the architecture has one.
    pub fn in_system_mode(&self) -> Option<Emulated> {
        match self.emulation {
            Emulation::System(_) => Some(self.clone()),
            _ => Some(self.with(Emulation::System(self.arch.system.as_ref()?.default_page_size))),
        }
    }

    fn has_choice_of_pages(&self) -> bool {
        self.arch.system.as_ref().is_some_and(|system| system.page_sizes.len() > 1)
    }
}

impl Machine {
    pub fn emulated(&self) -> Option<&Emulated> {
        match self {
            Machine::Host => None,
            Machine::Emulated(emulated) => Some(emulated),
        }
    }

    pub fn id(&self) -> MachineId {
        let Some(machine @ Emulated { arch, cpu, emulation }) = self.emulated() else {
            return MachineId(HOST.into());
        };
        let suffix = match emulation {
            Emulation::User => String::new(),
            Emulation::OlderUser => "/older-qemu".into(),
            Emulation::System(size) if machine.has_choice_of_pages() => format!("/system-{size}"),
            Emulation::System(_) => "/system".into(),
        };
        MachineId(format!("{}/{}{suffix}", arch.name, cpu.name))
    }

    pub fn mode(&self) -> Mode {
        match self.emulated().map(|machine| machine.emulation) {
            None => Mode::Native,
            Some(Emulation::User | Emulation::OlderUser) => Mode::User,
            Some(Emulation::System(_)) => Mode::System,
        }
    }

    /// Every name by which an override can pick this machine.
    pub fn labels(&self) -> Vec<String> {
        let mut labels = vec![self.id().0];
        if let Some(Emulated { arch, cpu, emulation }) = self.emulated() {
            let page_size = match emulation {
                Emulation::System(size) => *size,
                _ => PageSize::USER,
            };
            labels.extend([arch.name.clone(), arch.triple.clone(), cpu.name.clone()]);
            labels.extend([format!("{}/{}", arch.name, cpu.name), self.mode().to_string()]);
            labels.extend([page_size.to_string(), "emulated".into()]);
        }
        labels
    }

    /// The options that choose this machine, whatever the config's defaults.
    pub fn arguments(&self) -> Vec<String> {
        let Some(machine @ Emulated { arch, cpu, emulation }) = self.emulated() else {
            return vec!["--arch".into(), HOST.into()];
        };
        let mut arguments =
            vec!["--arch".into(), arch.name.clone(), "--cpu".into(), cpu.name.clone()];
        arguments.extend(["--mode".into(), self.mode().to_string()]);
        if let Emulation::System(size) = emulation
            && machine.has_choice_of_pages()
        {
            arguments.extend(["--page-size".into(), size.to_string()]);
        }
        arguments
    }

    /// All that the catalog can give.
    pub fn every(catalog: &Catalog) -> Vec<Machine> {
        let mut machines = vec![Machine::Host];
        for arch in catalog.all() {
            let sizes = arch.system.iter().flat_map(|system| &system.page_sizes);
            for emulation in sizes.map(|size| Emulation::System(*size)).chain([Emulation::User]) {
                let with = |cpu: &Cpu| Emulated { arch: arch.clone(), cpu: cpu.clone(), emulation };
                machines.extend(arch.cpus.iter().map(with).map(Machine::Emulated));
            }
        }
        machines
    }
}

impl MachineArgs {
    pub fn resolve(&self, config: &Config, catalog: &Catalog) -> anyhow::Result<Vec<Machine>> {
        let archs = from_flag_or_config(&self.arch, &config.arch, config, |names| {
            names.iter().map(|name| find_arch(name, catalog)).collect::<Result<Vec<_>, _>>()
        })?;
        let archs = match archs.is_empty() {
            true => catalog.defaults().into_iter().map(|arch| Some(arch.clone())).collect(),
            false => archs,
        };
        let foreign: Vec<Arc<Arch>> = archs.iter().flatten().cloned().collect();

        // The config's CPUs may belong to architectures that a flag has left out.
        let owners = if self.cpu.is_empty() { catalog.all() } else { &foreign };
        let cpus = from_flag_or_config(&self.cpu, &config.cpu, config, |names| {
            names.iter().map(|name| check_cpu(name, owners, catalog)).collect::<Result<Vec<_>, _>>()
        })?;
        let ways = match self.mode.is_empty() {
            true => config.mode.iter().map(|way| way.0).collect(),
            false => self.mode.clone(),
        };
        // `--mode user` beats a page size in the config that would imply system mode.
        let overruled = !self.page_size.is_empty() || self.mode == [Way::User];
        let sizes = if overruled { &self.page_size[..] } else { &config.page_size };
        if let Some(size) =
            self.page_size.iter().find(|s| !foreign.iter().any(|a| has_pages(a, **s)))
        {
            let others = catalog.all().iter().filter(|arch| has_pages(arch, *size));
            bail!(
                "no chosen architecture has {size} pages; these have: {}",
                arch_names(others).join(", ")
            );
        }
        if self.mode.contains(&Way::System) && foreign.is_empty() {
            bail!("the host has no system mode: choose an emulated architecture with --arch");
        }

        let mut machines: Vec<Machine> = Vec::new();
        for arch in &archs {
            let Some(arch) = arch else {
                machines.push(Machine::Host);
                continue;
            };
            let named = |cpu: &&Cpu| cpus.iter().any(|name| name == ALL_CPUS || *name == cpu.name);
            let mut models: Vec<Cpu> = arch.cpus.iter().filter(named).cloned().collect();
            if models.is_empty() {
                models.push(Emulated::usual(arch).cpu);
            }
            for emulation in emulations(arch, &ways, sizes)? {
                let with = |cpu: &Cpu| Emulated { arch: arch.clone(), cpu: cpu.clone(), emulation };
                machines.extend(models.iter().map(with).map(Machine::Emulated));
            }
        }
        let mut seen = std::collections::HashSet::new();
        machines.retain(|machine| seen.insert(machine.id()));
        Ok(machines)
    }

    /// For a command that runs on one machine.
    pub fn resolve_one(&self, config: &Config, catalog: &Catalog) -> anyhow::Result<Machine> {
        match &self.resolve(config, catalog)?[..] {
            [machine] => Ok(machine.clone()),
            several => {
                let ids: Vec<String> = several.iter().map(|machine| machine.id().0).collect();
                bail!(
                    "this command runs on one machine, but {} are chosen: pick one with --arch, \
                     --cpu and --mode",
                    ids.join(", ")
                )
            }
        }
    }
}

fn from_flag_or_config<T>(
    flag: &[String],
    setting: &Option<Spanned<List<String>>>,
    config: &Config,
    read: impl Fn(&[&str]) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let read = |names: &[String]| {
        let names = names.iter().flat_map(|names| names.split(',')).map(str::trim);
        read(&names.collect::<Vec<_>>())
    };
    match setting {
        Some(names) if flag.is_empty() => {
            read(names.get_ref()).with_context(|| config.place(names))
        }
        _ => read(flag),
    }
}

fn arch_names<'a>(archs: impl IntoIterator<Item = &'a Arc<Arch>>) -> Vec<&'a str> {
    archs.into_iter().map(|arch| arch.name.as_str()).collect()
}

/// `None` is the host.
fn find_arch(name: &str, catalog: &Catalog) -> anyhow::Result<Option<Arc<Arch>>> {
    if name.eq_ignore_ascii_case(HOST) {
        return Ok(None);
    }
    catalog.find(name).map(Some).ok_or_else(|| {
        let mut known = arch_names(catalog.all());
        known.push(HOST);
        let hint = did_you_mean(name, known.iter().copied());
        anyhow!("unknown architecture `{name}`: use one of {}{hint}", known.join(", "))
    })
}

fn check_cpu(name: &str, chosen: &[Arc<Arch>], catalog: &Catalog) -> anyhow::Result<String> {
    let wanted = name.to_lowercase();
    let has_it = |arch: &&Arc<Arch>| arch.cpus.iter().any(|cpu| cpu.name == wanted);
    if wanted == ALL_CPUS || chosen.iter().any(|arch| has_it(&arch)) {
        return Ok(wanted);
    }
    if let Some(owner) = catalog.all().iter().find(has_it) {
        bail!("`{name}` is a CPU of {0}, which is not chosen: add --arch {0}", owner.name);
    }
    let models = chosen.iter().flat_map(|arch| &arch.cpus).map(|cpu| cpu.name.as_str());
    let known: Vec<&str> = models.chain([ALL_CPUS]).collect();
    let hint = did_you_mean(name, known.iter().copied());
    bail!("unknown CPU `{name}`: use one of {}{hint}", known.join(", "))
}

fn has_pages(arch: &Arch, size: PageSize) -> bool {
    size == PageSize::USER || arch.system.as_ref().is_some_and(|s| s.page_sizes.contains(&size))
}

fn emulations(arch: &Arch, ways: &[Way], sizes: &[PageSize]) -> anyhow::Result<Vec<Emulation>> {
    let sizes: Vec<PageSize> =
        sizes.iter().copied().filter(|size| has_pages(arch, *size)).collect();
    if !ways.contains(&Way::System) {
        let giving = |size: &PageSize| match *size == PageSize::USER {
            true => Emulation::User,
            false => Emulation::System(*size),
        };
        return Ok(if sizes.is_empty() {
            vec![Emulation::User]
        } else {
            sizes.iter().map(giving).collect()
        });
    }
    let Some(system) = &arch.system else {
        bail!("{} has no system mode: run it with --mode user", arch.name);
    };
    let mut sizes: Vec<PageSize> =
        sizes.into_iter().filter(|s| system.page_sizes.contains(s)).collect();
    if sizes.is_empty() {
        sizes.push(system.default_page_size);
    }
    let user = ways.contains(&Way::User).then_some(Emulation::User);
    Ok(user.into_iter().chain(sizes.into_iter().map(Emulation::System)).collect())
}
