//! A machine is a target, a CPU model and a back end.

use std::sync::Arc;

use xarch_images::{Arch, Catalog, Cpu, PageSize};

use crate::model::{FeatureSet, MachineId, Mode, Place};

pub const HOST: &str = "host";

#[derive(Clone, Debug)]
pub struct Machine {
    pub target: Target,
    pub cpu: Cpu,
    pub backend: Backend,
    /// In a run over several feature sets, each has machines of its own.
    pub features: Option<FeatureSet>,
}

/// What code is built for: an instruction set and a C library.
#[derive(Clone, Debug)]
pub enum Target {
    Host,
    Foreign(Arc<Arch>),
}

/// What runs the code. The host's own can run under QEMU too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    Native,
    /// qemu-user where it is faithful to a machine with these pages, and else a virtual machine.
    Auto(PageSize),
    User,
    /// The previous Debian release's qemu-user, as a second opinion for triage.
    OlderUser,
    System(PageSize),
    /// The virtual machine of `Auto`, where a process finds the programs that it found under qemu-user.
    Moved(PageSize),
    /// A virtual machine whose clock counts instructions.
    Counting(PageSize),
}

pub(super) fn usual_page_size(arch: &Arch) -> PageSize {
    arch.system.as_ref().map_or(PageSize::USER, |system| system.default_page_size)
}

impl Machine {
    pub fn host() -> Machine {
        let cpu = Cpu { name: "native".into(), qemu: "max".into(), rustc: "native".into() };
        Machine { target: Target::Host, cpu, backend: Backend::Native, features: None }
    }

    pub fn foreign(arch: &Arc<Arch>, cpu: &Cpu, backend: Backend) -> Machine {
        Machine { target: Target::Foreign(arch.clone()), cpu: cpu.clone(), backend, features: None }
    }

    /// The architecture's default CPU, under qemu-user.
    pub fn usual(arch: &Arc<Arch>) -> Machine {
        let cpu = arch.cpus.iter().find(|cpu| cpu.name == arch.default_cpu);
        Machine::foreign(arch, cpu.expect("the catalog checks the default CPU"), Backend::User)
    }

    /// All that the catalog can give.
    pub fn every(catalog: &Catalog) -> Vec<Machine> {
        let mut machines = vec![Machine::host()];
        for arch in catalog.all() {
            let sizes = arch.system.iter().flat_map(|system| &system.page_sizes);
            let others = [Backend::User, Backend::Auto(usual_page_size(arch))];
            for backend in sizes.map(|size| Backend::System(*size)).chain(others) {
                machines.extend(arch.cpus.iter().map(|cpu| Machine::foreign(arch, cpu, backend)));
            }
        }
        machines
    }

    /// Nothing for the host's own target.
    pub fn arch(&self) -> Option<&Arc<Arch>> {
        match &self.target {
            Target::Host => None,
            Target::Foreign(arch) => Some(arch),
        }
    }

    pub fn with(&self, backend: Backend) -> Machine {
        Machine { backend, ..self.clone() }
    }

    pub fn with_features_of(self, other: &Machine) -> Machine {
        Machine { features: other.features.clone(), ..self }
    }

    /// The page size of the same CPU with a real kernel, if the architecture has one.
    pub fn kernel_pages(&self) -> Option<PageSize> {
        let system = self.arch()?.system.as_ref()?;
        let size = self.page_size().unwrap_or(system.default_page_size);
        system.page_sizes.contains(&size).then_some(size)
    }

    /// The same CPU with a real kernel, if the architecture has one.
    pub fn in_system_mode(&self) -> Option<Machine> {
        Some(self.with(Backend::System(self.kernel_pages()?)))
    }

    /// The one back end of this machine's that runs tests at `place`.
    pub fn at(&self, place: Place) -> Machine {
        match (self.backend, place) {
            (Backend::Auto(size), Place::System) => self.with(Backend::Moved(size)),
            (Backend::Auto(_), _) => self.with(Backend::User),
            _ => self.clone(),
        }
    }

    /// Nothing where the pages are the host's, as under qemu-user.
    pub fn page_size(&self) -> Option<PageSize> {
        match self.backend {
            Backend::Auto(size)
            | Backend::System(size)
            | Backend::Moved(size)
            | Backend::Counting(size) => Some(size),
            Backend::Native | Backend::User | Backend::OlderUser => None,
        }
    }

    pub fn mode(&self) -> Mode {
        match self.backend {
            Backend::Native => Mode::Native,
            Backend::Auto(_) => Mode::Auto,
            Backend::User | Backend::OlderUser => Mode::User,
            Backend::System(_) | Backend::Moved(_) | Backend::Counting(_) => Mode::System,
        }
    }

    /// The page size, if the architecture has others.
    fn chosen_pages(&self) -> Option<PageSize> {
        self.page_size().filter(|_| {
            self.arch()
                .and_then(|arch| arch.system.as_ref())
                .is_some_and(|it| it.page_sizes.len() > 1)
        })
    }

    pub fn id(&self) -> MachineId {
        self.hardware_id().with_features(&self.features.clone().unwrap_or_default())
    }

    /// The same for every feature set.
    pub fn hardware_id(&self) -> MachineId {
        let Some(arch) = self.arch() else {
            return MachineId(HOST.into());
        };
        let suffix = match (self.mode(), self.chosen_pages()) {
            _ if self.backend == Backend::OlderUser => "/older-qemu".into(),
            (Mode::System, Some(size)) => format!("/system-{size}"),
            (Mode::System, None) => "/system".into(),
            _ => String::new(),
        };
        MachineId(format!("{}/{}{suffix}", arch.name, self.cpu.name))
    }

    /// Every name by which an override can pick this machine, for a test that runs at `place`.
    pub fn labels(&self, place: Place) -> Vec<String> {
        let there = self.at(place);
        let mut labels = vec![there.hardware_id().0];
        if let Some(arch) = self.arch() {
            let cpu = &self.cpu.name;
            labels.extend([arch.name.clone(), arch.triple.clone(), cpu.clone()]);
            labels.extend([format!("{}/{cpu}", arch.name), "emulated".into()]);
            labels.extend([self.mode(), there.mode()].map(|mode| mode.to_string()));
            labels.push(there.page_size().unwrap_or(PageSize::USER).to_string());
        }
        labels
    }

    /// The options that choose this machine, whatever the config's defaults.
    pub fn arguments(&self) -> Vec<String> {
        let Some(arch) = self.arch() else {
            return vec!["--arch".into(), HOST.into()];
        };
        let mode = self.mode().to_string();
        let mut arguments = ["--arch", &arch.name, "--cpu", &self.cpu.name, "--mode", &mode]
            .map(String::from)
            .to_vec();
        let is_implied = self.backend == Backend::Auto(usual_page_size(arch));
        if let Some(size) = self.chosen_pages().filter(|_| !is_implied) {
            arguments.extend(["--page-size".into(), size.to_string()]);
        }
        arguments
    }
}
