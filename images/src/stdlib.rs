//! Rust's standard library for a target, by the first route that works.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use object::read::archive::ArchiveFile;
use serde::Deserialize;

use crate::provisioner::{Existing, Step};
use crate::sysroot::own_libc;
use crate::{
    Arch, Entry, Facts, NotCached, Provisioner, StdSource, Toolchain, apt, both, files, supervise,
};

pub(crate) struct Std {
    /// Stands in for the toolchain's `lib/rustlib/TRIPLE`.
    pub dir: PathBuf,
    pub id: String,
    /// Where it came from, for reports.
    pub origin: String,
    pub accepts_unstable_options: bool,
}

impl Std {
    pub fn has_crate(&self, name: &str) -> bool {
        has_crate(&self.dir, name)
    }
}

enum Supply {
    Installed,
    Source { dir: PathBuf, origin: &'static str },
}

/// Raised when the way of building changes.
const RECIPE: u32 = 2;
const SOURCE_IN_SYSROOT: &str = "lib/rustlib/src/rust";
/// Roughly the artifacts of a build, which cargo does not announce beforehand.
const EXPECTED_ARTIFACTS: u64 = 28;

/// What the function that starts a libtest binary's tests is called, in one version or another.
pub const LIBTEST_ENTRIES: [&str; 2] = ["test_main_static", "test_main_env_args"];

/// The part of a libtest function's symbol that is the same in each way of mangling.
pub fn libtest_symbol(function: &str) -> String {
    format!("4test{}{function}", function.len())
}

impl Provisioner {
    /// `write_linker` puts a linker for `arch` in the folder that it is given.
    pub(crate) fn std(
        &self,
        arch: &Arch,
        toolchain: &Toolchain,
        write_linker: &dyn Fn(&Path) -> Result<PathBuf>,
    ) -> Result<Std> {
        let title = format!("the standard library for {}", arch.name);
        let key = self.std_key(arch, toolchain)?;
        let place = self.cache.place(&format!("std-{}", arch.name), &key);
        let chosen = self.settings.std;
        if matches!(chosen, StdSource::Auto | StdSource::Toolchain | StdSource::Rustup) {
            let installed = installed(arch, toolchain);
            if installed.is_ok() || chosen == StdSource::Toolchain {
                return installed;
            }
        }
        if chosen != StdSource::Rustup
            && let Some(entry) = self.cached(&place)
        {
            return Ok(built(entry));
        }
        self.may_fetch(&title)?;
        let (supply, _) = both(|| self.supply(arch, toolchain, &title), || self.sysroot(arch))?;
        let Supply::Source { dir: source, origin } = supply else {
            return installed(arch, toolchain);
        };
        // A build that fails, perhaps on a full disk, is no reason to go on and change the toolchain.
        let entry = self.obtain(&place, &title, Existing::Keep, |dir, step| {
            let linker = write_linker(&apt::scratch(dir))?;
            let mut facts = self.build_std(arch, toolchain, &source, &linker, dir, step)?;
            facts.insert("origin".to_owned(), format!("built from {origin} rust-src"));
            Ok(facts)
        });
        entry.map(built)
    }

    fn std_key(&self, arch: &Arch, toolchain: &Toolchain) -> Result<String> {
        // The shared library asks for the symbol versions of the C library that it was linked with.
        let libc = match self.own(arch, |own| &own.sysroot)? {
            Some(root) => files::stamp(&own_libc(&root, arch)?)?,
            None => format!("{:?}", apt::Release::Debian13),
        };
        let compiler = match toolchain.commit.as_str() {
            "unknown" => files::stamp(&which::which(&toolchain.rustc)?)?,
            commit => commit.to_owned(),
        };
        Ok(format!("{:?}", (&arch.triple, arch.linker, &toolchain.version, compiler, libc, RECIPE)))
    }

    /// Where the standard library came from. The error is [`NotCached`] if it can still be had.
    pub fn std_origin(&self, arch: &Arch, toolchain: &Toolchain) -> Result<String> {
        let chosen = self.settings.std;
        let missing =
            match self.cached_only().std(arch, toolchain, &|_| bail!("nothing is built here")) {
                Err(error) if error.is::<NotCached>() => error,
                found => return found.map(|std| std.origin),
            };
        let routes = [
            (
                StdSource::Conda,
                which::which("micromamba").is_ok() && !toolchain.version.contains('-'),
            ),
            (StdSource::Rustup, which::which("rustup").is_ok() && !toolchain.env.is_empty()),
            (StdSource::RustSrc, installed_source(toolchain).is_ok()),
        ];
        match routes
            .iter()
            .any(|(route, is_open)| *is_open && [StdSource::Auto, *route].contains(&chosen))
        {
            true => Err(missing),
            false => bail!(
                "there is no way to get it; install rustup or micromamba, or your distribution's rust-src"
            ),
        }
    }

    /// Takes the chosen route, or the first that has something to offer.
    fn supply(&self, arch: &Arch, toolchain: &Toolchain, title: &str) -> Result<Supply> {
        let mut failures = String::new();
        for route in [StdSource::Conda, StdSource::Rustup, StdSource::RustSrc] {
            if ![StdSource::Auto, route].contains(&self.settings.std) {
                continue;
            }
            let supply = match route {
                StdSource::Conda => self
                    .conda_source(toolchain)
                    .map(|dir| Supply::Source { dir, origin: "conda-forge's" }),
                StdSource::Rustup => {
                    self.add_rustup_target(arch, toolchain, title).map(|()| Supply::Installed)
                }
                _ => installed_source(toolchain)
                    .map(|dir| Supply::Source { dir, origin: "the toolchain's" }),
            };
            match supply {
                Ok(supply) => return Ok(supply),
                Err(error) => failures += &format!("\n- {error:#}"),
            }
        }
        bail!(
            "cannot get {title}; run `rustup target add {}`, or put micromamba on PATH. Tried:{failures}",
            arch.triple
        )
    }

    /// The folder that holds the standard library's `library`, if this machine has it.
    pub fn rust_source(&self, toolchain: &Toolchain) -> Option<PathBuf> {
        installed_source(toolchain).or_else(|_| self.cached_only().conda_source(toolchain)).ok()
    }

    fn conda_source(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        let place = self.cache.place("rust-src", &toolchain.version);
        if let Some(entry) = self.thorough().cached(&place) {
            return Ok(entry.dir.join("rust"));
        }
        let micromamba = which::which("micromamba").ok().context("micromamba is not on PATH")?;
        ensure!(
            !toolchain.version.contains('-'),
            "conda-forge has the source of stable releases only"
        );
        ensure!(
            !self.settings.offline,
            "conda-forge's rust-src is not in the cache, and this run is offline"
        );
        let title = format!("the source of Rust {}", toolchain.version);
        let entry = self.thorough().obtain(&place, &title, Existing::Keep, |dir, _| {
            let scratch = apt::scratch(dir);
            let mut command = Command::new(micromamba);
            command
                .args([
                    "create",
                    "--yes",
                    "--quiet",
                    "--no-deps",
                    "--override-channels",
                    "-c",
                    "conda-forge",
                ])
                .arg("--root-prefix")
                .arg(scratch.join("root"))
                .arg("--prefix")
                .arg(scratch.join("env"))
                .arg(format!("rust-src=={}", toolchain.version))
                .env("CONDA_PKGS_DIRS", scratch.join("packages"))
                .env("MAMBA_REGISTER_ENVS", "false");
            supervise::lines(&mut command)?;
            fs::create_dir(dir.join("rust"))?;
            fs::rename(
                scratch.join("env").join(SOURCE_IN_SYSROOT).join("library"),
                dir.join("rust/library"),
            )?;
            Ok(Facts::new())
        })?;
        Ok(entry.dir.join("rust"))
    }

    fn add_rustup_target(&self, arch: &Arch, toolchain: &Toolchain, title: &str) -> Result<()> {
        let rustup = which::which("rustup").ok().context("rustup is not on PATH")?;
        ensure!(!toolchain.env.is_empty(), "rustup does not manage this toolchain");
        ensure!(!self.settings.offline, "rustup needs the network, and this run is offline");
        // Two rustups at once can damage a toolchain.
        let _lock = self.cache.lock(&self.cache.place("rustup", ""), || {})?;
        self.notice(format!(
            "running `rustup target add {}`, which changes your toolchain",
            arch.triple
        ));
        let _step = self.step(title.to_owned());
        supervise::lines(
            Command::new(rustup)
                .args(["target", "add", &arch.triple])
                .envs(toolchain.env.iter().cloned()),
        )?;
        Ok(())
    }

    /// Builds the library's own workspace, whose profiles know what each of its crates needs.
    fn build_std(
        &self,
        arch: &Arch,
        toolchain: &Toolchain,
        source: &Path,
        linker: &Path,
        dir: &Path,
        step: &Step,
    ) -> Result<Facts> {
        let target_dir = apt::scratch(dir).join("target");
        let flags = [
            "-Zforce-unstable-if-unmarked",
            "-Cembed-bitcode=yes",
            "-Cforce-unwind-tables=yes",
            "--cap-lints=allow",
            &format!("--remap-path-prefix={}=/rustc/{}", files::utf8(source)?, toolchain.commit),
        ];
        let mut cargo = Command::new(&toolchain.cargo);
        isolate_cargo(&mut cargo, &target_dir, &flags);
        cargo
            .current_dir(source.join("library"))
            .args([
                "build",
                "--release",
                "--locked",
                "--package",
                "sysroot",
                "--features",
                "backtrace,panic-unwind",
            ])
            .args([
                "--message-format",
                "json-render-diagnostics",
                "--quiet",
                "--target",
                &arch.triple,
            ])
            .args(self.settings.offline.then_some("--offline"))
            .envs(toolchain.env.iter().cloned())
            .env("RUSTC", &toolchain.rustc)
            .env("RUSTC_BOOTSTRAP", "1")
            .env(crate::cross::target_variable(&arch.triple, "linker"), linker)
            // Keeps the symbols of `libc` and `hashbrown` apart from the user's copies of them.
            .env("__CARGO_DEFAULT_LIB_METADATA", "xarch-std")
            // Libtest's build script then lets it print JSON with no variable in the test's environment.
            .env("MIRI_CALLED_FROM_SETUP", "1");
        // The user's own release profile must not shape a library that all their profiles share.
        for (key, value) in [
            ("OPT_LEVEL", "3"),
            ("DEBUG", "false"),
            ("DEBUG_ASSERTIONS", "false"),
            ("OVERFLOW_CHECKS", "false"),
            ("LTO", "false"),
            ("PANIC", "unwind"),
            ("STRIP", "none"),
        ] {
            cargo.env(format!("CARGO_PROFILE_RELEASE_{key}"), value);
        }

        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Message {
            filenames: Vec<PathBuf>,
            cfgs: Vec<String>,
        }
        let (mut artifacts, mut done, mut facts) = (Vec::new(), 0, Facts::new());
        let outcome = supervise::stream(&mut cargo, |line| {
            let message: Message = serde_json::from_str(line).unwrap_or_default();
            if message.cfgs.iter().any(|cfg| cfg == "enable_unstable_features") {
                facts.insert("unstable-options".to_owned(), "accepted".to_owned());
            }
            done += u64::from(!message.filenames.is_empty());
            artifacts.extend(message.filenames);
            step.advance(done, EXPECTED_ARTIFACTS);
        })?;
        ensure!(
            outcome.succeeded,
            "building it from {} failed:\n{}",
            source.display(),
            outcome.stderr
        );

        fs::create_dir(dir.join("lib"))?;
        let for_target = target_dir.join(&arch.triple);
        artifacts.retain(|path| path.starts_with(&for_target));
        for rlib in artifacts.iter().filter(|path| path.extension().is_some_and(|it| it == "rlib"))
        {
            install_crate(rlib, &dir.join("lib"))?;
        }
        ensure!(has_crate(dir, "std"), "cargo built no standard library");
        Ok(facts)
    }
}

/// Copies a crate's files from beside its rlib into a sysroot's folder.
fn install_crate(rlib: &Path, to: &Path) -> Result<()> {
    // Cargo reports the shared library by a copy's name, without the hash that programs ask for.
    let shared = Some(rlib.with_extension("so")).filter(|path| path.exists());
    // Newer compilers leave only a stub of the metadata in the rlib. With older ones, the file
    // would nearly double the size of the entry for nothing.
    let bytes = fs::read(rlib)?;
    let mut members = ArchiveFile::parse(&*bytes)?.members().flatten();
    let embedded = members.find(|it| it.name() == b"lib.rmeta").map_or(0, |it| it.size());
    let metadata = Some(rlib.with_extension("rmeta"))
        .filter(|path| path.metadata().is_ok_and(|it| it.len() > embedded));
    for path in [Some(rlib.to_owned()), shared, metadata].iter().flatten() {
        fs::copy(path, to.join(path.file_name().unwrap_or_default()))?;
    }
    Ok(())
}

/// Keeps the user's flags, wrappers and folders out of a build whose result is cached for all
/// their workspaces. Their registry settings still apply.
pub fn isolate_cargo(cargo: &mut Command, target_dir: &Path, rustflags: &[&str]) {
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_") {
            cargo.env_remove(name);
        }
    }
    cargo
        .env("RUSTC_WRAPPER", "")
        .env("RUSTC_WORKSPACE_WRAPPER", "")
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
        .env("CARGO_TARGET_DIR", target_dir)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .env("CARGO_INCREMENTAL", "0");
}

fn built(entry: Entry) -> Std {
    Std {
        origin: entry.facts.get("origin").cloned().unwrap_or_default(),
        accepts_unstable_options: entry.facts.contains_key("unstable-options"),
        id: entry.id,
        dir: entry.dir,
    }
}

fn has_crate(dir: &Path, name: &str) -> bool {
    let start = format!("lib{name}-");
    let is_it = |path: &PathBuf| {
        path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    files::children(&dir.join("lib")).iter().any(is_it)
}

fn installed(arch: &Arch, toolchain: &Toolchain) -> Result<Std> {
    let dir = toolchain.rustlib(&arch.triple);
    ensure!(
        has_crate(&dir, "std"),
        "the toolchain has no standard library for {0}; run `rustup target add {0}`",
        arch.triple
    );
    Ok(Std {
        dir,
        id: toolchain.commit.clone(),
        origin: "the toolchain's own".to_owned(),
        accepts_unstable_options: toolchain.is_nightly,
    })
}

fn installed_source(toolchain: &Toolchain) -> Result<PathBuf> {
    let source = toolchain.sysroot.join(SOURCE_IN_SYSROOT);
    ensure!(
        source.join("library/Cargo.lock").exists(),
        "the toolchain has no rust-src; run `rustup component add rust-src`"
    );
    Ok(source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installed_crate_can_be_used_wherever_its_metadata_was_put() {
        for (embedded, files_needed) in [("yes", 1), ("no", 2)] {
            let dir = tempfile::tempdir().unwrap();
            let rustc = |arguments: &str| {
                let mut rustc = Command::new("rustc");
                rustc.current_dir(&dir).env("RUSTC_BOOTSTRAP", "1").args(arguments.split(' '));
                supervise::lines(rustc.arg("--crate-type=rlib")).unwrap();
            };
            fs::write(dir.path().join("part.rs"), "pub fn one() -> u8 { 1 }").unwrap();
            fs::write(dir.path().join("user.rs"), "extern crate part; pub use part::one;").unwrap();
            rustc(&format!("part.rs --emit=link,metadata -Zembed-metadata={embedded}"));
            let lib = dir.path().join("lib");
            fs::create_dir(&lib).unwrap();
            install_crate(&dir.path().join("libpart.rlib"), &lib).unwrap();
            rustc("user.rs -L lib");
            assert_eq!(files::children(&lib).len(), files_needed);
        }
    }
}
