//! Learns from cargo how it would have rustdoc test each library.

use std::ffi::OsStr;

use anyhow::Context;
use cargo_metadata::Target;

use super::doctests::{self, Library};
use super::{Builder, Console, Purpose, record};
use crate::model::Kind;
use crate::plan::BinaryId;
use crate::process::Process;
use crate::project;
use crate::tasks::Cancel;

impl Builder {
    /// Builds the libraries that have doctests. `--doc` also takes those with `doctest = false`.
    pub fn libraries(
        &self,
        even_if_off: bool,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Vec<Library>> {
        let has_outsiders = self.build.packages.package.len() > self.build.members.len();
        let mut targets = self.members().flat_map(|package| &package.targets);
        if !even_if_off && !has_outsiders && !targets.any(|target| target.doctest) {
            return Ok(Vec::new());
        }
        let mut cargo = self.cargo(Purpose::Test).with_args(["--doc"]);
        let stand_in = [("RUSTDOC", record::own_path()), (record::AS_RUSTDOC, "1".into())];
        cargo.env.extend(stand_in.map(|(name, value)| (name.into(), value.into())));

        let mut libraries = Vec::new();
        for mut rustdoc in self.record(&cargo, console, cancel)? {
            rustdoc.env = self.without_ours(&cargo, rustdoc.env);
            let manifest = rustdoc.env.get(OsStr::new("CARGO_MANIFEST_PATH"));
            let manifest = manifest.and_then(|path| path.to_str());
            let package =
                self.project().package(manifest.context("cargo named no manifest")?.into())?;
            let is_library = |target: &&Target| {
                project::kind_of(target) == Kind::Lib && !target.is_custom_build()
            };
            let target = package.targets.iter().find(is_library);
            let target = target.context("doctests belong to a library")?;
            if target.doctest || even_if_off {
                libraries.push(self.library(&package.name, target, rustdoc));
            }
        }
        Ok(libraries)
    }

    fn library(&self, package: &str, target: &Target, mut rustdoc: Process) -> Library {
        let toolchain = &self.project().toolchain;
        let needs_host = self.cross.is_some() && target.is_proc_macro();
        let mut run_env = rustdoc.env.clone();
        if let Some(output) = doctests::output_folder(&rustdoc) {
            self.finish_environment(&output, needs_host, &mut run_env);
        }
        let cross = self.cross.as_ref();
        rustdoc.program = cross.map_or(&toolchain.rustdoc, |cross| &cross.rustdoc).clone();
        rustdoc.env.extend(cross.into_iter().flat_map(|cross| cross.env.clone()));
        let triple = if needs_host { &toolchain.host } else { self.triple() };
        Library {
            id: BinaryId {
                package: package.to_owned(),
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
        }
    }
}
