//! Which machines can share one build.

use std::sync::Arc;

use wildmatch::WildMatch;
use xarch_images::Arch;

use super::{CargoArgs, Machine, PackageArgs, Rules};

/// A package of the workspace.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    /// Whether cargo takes it when no package is chosen.
    pub by_default: bool,
}

/// One run of cargo, and the machines that take its output.
#[derive(Clone, Debug)]
pub struct Build {
    /// `None` for the host.
    pub arch: Option<Arc<Arch>>,
    pub target_cpu: Option<String>,
    pub packages: PackageArgs,
    /// The names of the workspace's packages among `packages`.
    pub members: Vec<String>,
    /// Those of the config's overrides, as `package/feature`, and those of the feature set.
    pub extra_features: Vec<String>,
    pub machines: Vec<Machine>,
}

/// What is the same in two builds that give the same output.
#[derive(PartialEq, Eq, Hash)]
pub struct BuildShape(Option<String>, Option<String>, PackageArgs, Vec<String>);

impl Build {
    /// A machine on which the config excludes every chosen package gets no build.
    pub fn group(
        machines: &[Machine],
        cargo: &CargoArgs,
        members: &[Member],
        rules: &Rules,
    ) -> Vec<Build> {
        let mut builds: Vec<Build> = Vec::new();
        for build in
            machines.iter().filter_map(|machine| Build::for_machine(machine, cargo, members, rules))
        {
            match builds.iter_mut().find(|known| known.shape() == build.shape()) {
                Some(known) => known.machines.extend(build.machines),
                None => builds.push(build),
            }
        }
        builds
    }

    pub fn for_machine(
        machine: &Machine,
        cargo: &CargoArgs,
        members: &[Member],
        rules: &Rules,
    ) -> Option<Build> {
        let asked = &cargo.packages;
        let (excluded, kept): (Vec<String>, Vec<String>) = members
            .iter()
            .filter(|member| is_chosen(member, asked))
            .map(|member| member.name.clone())
            .partition(|name| rules.excludes_package(machine, name));
        let mut packages = asked.clone();
        if !excluded.is_empty() {
            let outsiders =
                asked.package.iter().filter(|spec| !members.iter().any(|m| names(spec, m)));
            let package: Vec<String> = kept.iter().chain(outsiders).cloned().collect();
            if package.is_empty() {
                return None;
            }
            packages = PackageArgs { package, ..PackageArgs::default() };
        }
        Some(Build {
            packages,
            extra_features: (kept.iter().flat_map(|name| rules.features(machine, name)))
                .chain(machine.features.iter().flat_map(|set| set.0.clone()))
                .collect(),
            members: kept,
            ..Build::plain(machine, cargo)
        })
    }

    /// With no regard to the config's overrides.
    pub fn plain(machine: &Machine, cargo: &CargoArgs) -> Build {
        let arch = machine.arch();
        Build {
            arch: arch.cloned(),
            target_cpu: (cargo.target_cpu && arch.is_some()).then(|| machine.cpu.rustc.clone()),
            packages: cargo.packages.clone(),
            members: Vec::new(),
            extra_features: Vec::new(),
            machines: vec![machine.clone()],
        }
    }

    pub fn shape(&self) -> BuildShape {
        let arch = self.arch.as_ref().map(|arch| arch.name.clone());
        BuildShape(
            arch,
            self.target_cpu.clone(),
            self.packages.clone(),
            self.extra_features.clone(),
        )
    }

    /// For progress lines.
    pub fn label(&self) -> String {
        let arch = self.arch.as_ref().map_or("the host", |arch| &arch.name);
        let cpu = self.target_cpu.as_ref().map(|cpu| format!(" ({cpu})"));
        let set = self.machines.iter().find_map(|machine| machine.features.as_ref());
        let set = set.filter(|set| !set.0.is_empty()).map(|set| format!(" with {set}"));
        format!("{arch}{}{}", cpu.unwrap_or_default(), set.unwrap_or_default())
    }
}

fn is_chosen(member: &Member, asked: &PackageArgs) -> bool {
    let is_among = |specs: &[String]| specs.iter().any(|spec| names(spec, member));
    match (asked.workspace, asked.package.is_empty()) {
        (true, _) => !is_among(&asked.exclude),
        (false, true) => member.by_default,
        (false, false) => is_among(&asked.package),
    }
}

/// A spec is a name or a glob, with an optional URL before it and version after it.
fn names(spec: &str, member: &Member) -> bool {
    let name = match spec.rsplit_once('#') {
        Some((url, fragment)) if fragment.starts_with(|c: char| c.is_ascii_digit()) => url,
        Some((_, fragment)) => fragment,
        None => spec,
    };
    let name = name.rsplit('/').next().and_then(|name| name.split(['@', ':']).next());
    name.is_some_and(|name| WildMatch::new(name).matches(&member.name))
}
