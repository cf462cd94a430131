//! Decides when a test binary may start while cargo is still building.
//!
//! Under cargo every program and dynamic library exists before any test runs, and tests rely on
//! that. So binaries wait for those, and for nothing else.

use std::collections::HashSet;

use camino::Utf8PathBuf;
use cargo_metadata::{Artifact, Package, PackageId, Target};

use crate::plan::TargetArgs;

#[derive(Default)]
pub struct Gate {
    /// By source file. One that cargo turns out not to build holds the gate to the end.
    awaited: HashSet<Utf8PathBuf>,
    held: Vec<Artifact>,
    programs: Vec<(PackageId, String, Utf8PathBuf)>,
    /// Until then the build may be over in a moment, and the longest binary can start first.
    is_compiling: bool,
}

impl Gate {
    pub fn new<'a>(
        packages: impl Iterator<Item = &'a Package>,
        targets: &TargetArgs,
        is_filtered: bool,
    ) -> Gate {
        let builds_examples = targets.is_empty() && !is_filtered;
        let mut gate = Gate::default();
        for package in packages {
            let builds_programs =
                package.targets.iter().any(|target| target.is_test() || target.is_bench());
            let is_awaited = |target: &&Target| match target.is_example() {
                true => builds_examples,
                false => builds_programs && (target.is_bin() || target.is_cdylib()),
            };
            gate.awaited.extend(
                package.targets.iter().filter(is_awaited).map(|target| target.src_path.clone()),
            );
        }
        gate
    }

    pub fn note_compiling(&mut self) {
        self.is_compiling = true;
    }

    pub fn add(&mut self, artifact: Artifact) {
        self.is_compiling |= !artifact.fresh;
        if !artifact.profile.test || artifact.target.is_example() {
            self.awaited.remove(&artifact.target.src_path);
        }
        match &artifact.executable {
            Some(_) if artifact.profile.test => self.held.push(artifact),
            Some(path) if artifact.target.is_bin() => {
                self.programs.push((artifact.package_id, artifact.target.name, path.clone()));
            }
            _ => {}
        }
    }

    pub fn take_ready(&mut self) -> Vec<Artifact> {
        if self.is_compiling && self.awaited.is_empty() { self.take_all() } else { Vec::new() }
    }

    pub fn take_all(&mut self) -> Vec<Artifact> {
        std::mem::take(&mut self.held)
    }

    pub fn programs_of(
        &self,
        package: &PackageId,
    ) -> impl Iterator<Item = (&String, &Utf8PathBuf)> {
        self.programs
            .iter()
            .filter(move |(owner, ..)| owner == package)
            .map(|(_, name, path)| (name, path))
    }
}
