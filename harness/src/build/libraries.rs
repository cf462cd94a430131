//! Turns the command with which cargo would have rustdoc test a library into a [`Library`].

use std::env::{join_paths, split_paths};
use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::Context;
use cargo_metadata::Target;

use super::Builder;
use super::doctests::{self, Library};
use crate::model::{BinaryId, Kind};
use crate::process::{Environment, Process};
use crate::project;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

impl Builder {
    /// `rustdoc` is as cargo started it, less the variables that we had given cargo.
    pub(super) fn library(&self, mut rustdoc: Process) -> anyhow::Result<Library> {
        let toolchain = &self.project().toolchain;
        let manifest = rustdoc.env.get(OsStr::new("CARGO_MANIFEST_PATH"));
        let manifest = manifest.and_then(|path| path.to_str());
        let package =
            self.project().package(manifest.context("cargo named no manifest")?.into())?;
        let is_library =
            |target: &&Target| project::kind_of(target) == Kind::Lib && !target.is_custom_build();
        let target = package.targets.iter().find(is_library);
        let target = target.context("doctests belong to a library")?;

        let cross = self.cross.as_ref();
        let needs_host = cross.is_some() && target.is_proc_macro();
        let run_env = match cross {
            Some(_) if !needs_host => self.foreign_environment(&rustdoc)?,
            _ => rustdoc.env.clone(),
        };
        rustdoc.program = cross.map_or(&toolchain.rustdoc, |cross| &cross.rustdoc).clone();
        rustdoc.env.extend(cross.into_iter().flat_map(|cross| cross.env.clone()));
        let triple = if needs_host { &toolchain.host } else { self.triple() };
        Ok(Library {
            id: BinaryId {
                package: package.name.to_string(),
                kind: Kind::Doc,
                name: target.name.clone(),
            },
            needs_host,
            triple: triple.to_owned(),
            edition: target.edition.to_string(),
            rustc: cross.map_or(&toolchain.rustc, |cross| &cross.rustc).clone(),
            toolchain: toolchain.clone(),
            run_env,
            folder: self.target_dir.join("xarch-doctests"),
            rustdoc,
        })
    }

    /// A doctest inherits rustdoc's environment. Under `--target`, the library path there names what
    /// was built for the host, where on the real machine it would name what was built for the test.
    fn foreign_environment(&self, rustdoc: &Process) -> anyhow::Result<Environment> {
        let mut env = rustdoc.env.clone();
        let given = env.get(OsStr::new(LIBRARY_PATH)).into_iter().flat_map(split_paths);
        let ours = || self.own_build_dir.iter().chain([&self.target_dir]);
        let is_built = |folder: &PathBuf| ours().any(|dir| folder.starts_with(dir));
        let (hosts, inherited): (Vec<_>, Vec<_>) = given.partition(is_built);
        let own = doctests::search_folders(rustdoc)
            .filter(|folder| is_built(folder) && !hosts.contains(folder));
        env.insert(LIBRARY_PATH.into(), join_paths(own.chain(inherited))?);
        self.make_native(&mut env)?;
        Ok(env)
    }
}
