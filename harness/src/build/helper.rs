//! Compiles code of our own that is to be loaded into a test.

use std::path::Path;
use std::time::Duration;

use camino::Utf8PathBuf;
use xarch_images::Facts;

use super::Builder;
use crate::plan::Target;
use crate::process::Process;
use crate::process::local::Local;
use crate::process::output::capture;
use crate::tasks::Cancel;

impl Builder {
    /// Compiles one source file of ours into a shared library for this build's target or the host.
    /// It is kept in the cache, as it holds nothing of the workspace's.
    pub fn helper_library(
        &self,
        name: &str,
        source: &str,
        target: &Target,
        cancel: &Cancel,
    ) -> anyhow::Result<Utf8PathBuf> {
        let project = self.project();
        let cross = self.cross.as_ref().filter(|_| !matches!(target, Target::Host));
        let compile = |folder: &Path| {
            let file = folder.join(format!("{name}.rs"));
            std::fs::write(&file, source)?;
            let program = cross.map_or(&project.toolchain.rustc, |cross| &cross.rustc).clone();
            let mut rustc = Process { program, ..project.cargo.clone() }
                .with_args(["--edition=2024", "--crate-type=cdylib", "--crate-name", name])
                .with_args(["--out-dir".as_ref(), folder, &file]);
            rustc.env.insert("RUSTC_BOOTSTRAP".into(), name.into());
            if let Some(cross) = cross {
                rustc = rustc.with_args([
                    format!("--target={}", self.triple()),
                    format!("-Clinker={}", cross.linker.display()),
                ]);
            }
            let output = capture(&Local::tools(), &rustc, Duration::MAX, cancel)?;
            anyhow::ensure!(output.succeeded(), "rustc refused it:\n{}", output.stderr);
            Ok(Facts::new())
        };
        let built_for = cross.map(|cross| &cross.id);
        let key = format!(
            "{:?}",
            (source, &project.toolchain.commit, &project.toolchain.version, built_for)
        );
        let entry = self.provisioner.derive(name, &key, &format!("the library {name}"), compile)?;
        let library = Utf8PathBuf::try_from(entry.dir.join(format!("lib{name}.so")))?;
        anyhow::ensure!(
            !library.as_str().contains([':', ';']),
            "the loader's search path cannot hold {library}"
        );
        Ok(library)
    }
}
