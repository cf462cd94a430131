//! From `--arch`, `--cpu`, `--mode` and `--page-size` to a list of machines.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use toml::Spanned;
use xarch_images::{Arch, Catalog, Cpu, PageSize};

use super::machine::{Backend, HOST, Machine, usual_page_size};
use crate::config::{Config, List, Way, did_you_mean};

const ALL_CPUS: &str = "all";

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Machines")]
pub struct MachineArgs {
    /// Architectures, such as s390x, ppc64le or host; Rust triples and Debian names work too
    #[arg(long, value_name = "A[,B]", value_delimiter = ',', visible_alias = "target")]
    pub arch: Vec<String>,
    /// CPU models, or `all`; each applies to its own architecture
    #[arg(long, value_name = "M[,N]", value_delimiter = ',')]
    pub cpu: Vec<String>,
    /// qemu-user, a virtual machine with a real kernel, or each where it is needed [default: auto]
    #[arg(long, value_name = "auto|user|system", value_delimiter = ',')]
    pub mode: Vec<Way>,
    /// Implies system mode where qemu-user cannot give it
    #[arg(long, value_name = "4k|64k", value_delimiter = ',')]
    pub page_size: Vec<PageSize>,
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
        ensure!(
            !ways.contains(&Way::Auto) || ways.iter().all(|way| *way == Way::Auto),
            "the mode `auto` chooses between the other two, so it cannot stand beside them: give \
             `auto` alone, or `user,system`"
        );
        // These flags beat a page size in the config that would imply system mode.
        let overruled =
            !self.page_size.is_empty() || matches!(self.mode[..], [Way::User | Way::Auto]);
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
                machines.push(Machine::host());
                continue;
            };
            let named = |cpu: &&Cpu| cpus.iter().any(|name| name == ALL_CPUS || *name == cpu.name);
            let mut models: Vec<Cpu> = arch.cpus.iter().filter(named).cloned().collect();
            if models.is_empty() {
                models.push(Machine::usual(arch).cpu);
            }
            for backend in backends(arch, &ways, sizes)? {
                machines.extend(models.iter().map(|cpu| Machine::foreign(arch, cpu, backend)));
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

fn backends(arch: &Arch, ways: &[Way], sizes: &[PageSize]) -> anyhow::Result<Vec<Backend>> {
    let sizes = sizes.iter().copied().filter(|size| has_pages(arch, *size));
    if !ways.contains(&Way::System) {
        let without_kernel =
            |size| if ways.contains(&Way::User) { Backend::User } else { Backend::Auto(size) };
        let giving = |size| match size == PageSize::USER {
            true => without_kernel(size),
            false => Backend::System(size),
        };
        let mut backends: Vec<Backend> = sizes.map(giving).collect();
        if backends.is_empty() {
            backends.push(without_kernel(usual_page_size(arch)));
        }
        return Ok(backends);
    }
    let Some(system) = &arch.system else {
        bail!("{} has no system mode: run it with --mode auto", arch.name);
    };
    let mut sizes: Vec<PageSize> = sizes.filter(|size| system.page_sizes.contains(size)).collect();
    if sizes.is_empty() {
        sizes.push(system.default_page_size);
    }
    let user = ways.contains(&Way::User).then_some(Backend::User);
    Ok(user.into_iter().chain(sizes.into_iter().map(Backend::System)).collect())
}
