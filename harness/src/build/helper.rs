//! Compiles code of our own that is to be loaded into a test.

use std::time::Duration;

use camino::Utf8PathBuf;

use super::Builder;
use super::files::{digest, lock_folder};
use crate::cancel::Cancel;
use crate::machine::Process;
use crate::machine::local::Local;
use crate::machine::output::capture;

impl Builder {
    /// Compiles one source file of ours into a shared library for this build's machines.
    pub fn helper_library(
        &self,
        name: &str,
        source: &str,
        for_host: bool,
        cancel: &Cancel,
    ) -> anyhow::Result<Utf8PathBuf> {
        let project = self.project();
        let cross = self.cross.as_ref().filter(|_| !for_host);
        let key = digest(&(source, &project.toolchain.version, cross.map(|cross| &cross.linker)));
        let folder = project.target_dir.join(format!("xarch/helpers/{key:016x}"));
        let _lock = lock_folder(&folder)?;
        let (file, library) =
            (folder.join(format!("{name}.rs")), folder.join(format!("lib{name}.so")));
        if !library.exists() {
            std::fs::write(&file, source)?;
            let program = cross.map_or(&project.toolchain.rustc, |cross| &cross.rustc).clone();
            let mut rustc = Process { program, ..project.cargo.clone() }.with_args([
                "--edition=2024",
                "--crate-type=cdylib",
                "--crate-name",
                name,
                "--out-dir",
                folder.as_str(),
                file.as_str(),
            ]);
            rustc.env.insert("RUSTC_BOOTSTRAP".into(), name.into());
            if let Some(cross) = cross {
                rustc = rustc.with_args([
                    format!("--target={}", self.triple()),
                    format!("-Clinker={}", cross.linker.display()),
                ]);
            }
            let output = capture(&Local::tools(), &rustc, Duration::MAX, cancel)?;
            anyhow::ensure!(output.succeeded(), "cannot compile {file}:\n{}", output.stderr);
        }
        Ok(library)
    }
}
