//! The Rust toolchain that a workspace builds with.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The minor version of the oldest Rust 1.x supported: the first whose cargo runs doctests for
/// another target.
pub const OLDEST_RUST: u32 = 89;

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub cargo: PathBuf,
    pub rustc: PathBuf,
    pub rustdoc: PathBuf,
    pub sysroot: PathBuf,
    /// Such as `1.95.0` or `1.97.0-nightly`.
    pub version: String,
    pub commit: String,
    pub host: String,
    pub is_nightly: bool,
    /// Keeps the programs that cargo starts on this toolchain, whatever folder they start in.
    pub env: Vec<(OsString, OsString)>,
}

/// The programs that cargo's config names. `RUSTC` and `RUSTDOC` beat them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Compilers {
    pub rustc: Option<PathBuf>,
    pub rustdoc: Option<PathBuf>,
}

impl Toolchain {
    /// The toolchain that `cargo` would use in `workspace_dir`, if its config names no compiler.
    pub fn detect(workspace_dir: &Path) -> Result<Self> {
        Toolchain::detect_with(workspace_dir, Compilers::default())
    }

    pub fn detect_with(workspace_dir: &Path, configured: Compilers) -> Result<Self> {
        let chosen = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let inherit = inherits_rustups_choice(workspace_dir);
        let ask = |rustc: &Path, arguments: &[&str]| -> Result<String> {
            let mut command = Command::new(rustc);
            command.args(arguments).current_dir(workspace_dir);
            if !inherit {
                command.env_remove("RUSTUP_TOOLCHAIN");
            }
            let lines = crate::supervise::lines(&mut command).with_context(|| {
                format!(
                    "cannot ask {} in {}; is Rust installed?",
                    rustc.display(),
                    workspace_dir.display()
                )
            })?;
            Ok(lines.join("\n"))
        };

        let own_rustc = chosen("RUSTC")
            .or(configured.rustc)
            .map(which::which)
            .transpose()
            .context("cannot find the program that RUSTC or `build.rustc` names")?;
        let outer_cargo = chosen("CARGO").filter(|_| inherit);
        // The cargo that started us stands in its toolchain, which saves asking.
        let outer_sysroot =
            outer_cargo.as_deref().and_then(|cargo| cargo.parent()?.parent()).filter(|dir| {
                own_rustc.is_none()
                    && dir.join("bin/rustc").is_file()
                    && dir.join("lib/rustlib").is_dir()
            });
        let sysroot = match outer_sysroot {
            Some(dir) => dir.to_owned(),
            None => ask(own_rustc.as_deref().unwrap_or("rustc".as_ref()), &["--print", "sysroot"])?
                .into(),
        };
        let program = |name: &str| {
            Some(sysroot.join("bin").join(name))
                .filter(|path| path.is_file())
                .unwrap_or_else(|| name.into())
        };
        let rustc = own_rustc.unwrap_or_else(|| program("rustc"));

        let details = ask(&rustc, &["-vV"])?;
        let detail = |name: &str| {
            let value =
                details.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
            value
                .map(str::to_owned)
                .with_context(|| format!("`{} -vV` names no {name}", rustc.display()))
        };
        let version = detail("release")?;
        let minor = version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
        ensure!(
            minor.is_some_and(|minor| minor >= OLDEST_RUST),
            "this workspace builds with Rust {version}, and xarch needs 1.{OLDEST_RUST} or later; \
             update the toolchain, or the workspace's rust-toolchain.toml"
        );
        let is_rustups = sysroot.parent().is_some_and(|dir| dir.ends_with("toolchains"));
        let name = sysroot.file_name().filter(|_| is_rustups);
        Ok(Self {
            cargo: outer_cargo.unwrap_or_else(|| program("cargo")),
            rustdoc: chosen("RUSTDOC").or(configured.rustdoc).unwrap_or_else(|| program("rustdoc")),
            commit: detail("commit-hash")?,
            host: detail("host")?,
            is_nightly: version.contains("nightly") || version.contains("dev"),
            env: name
                .map(|name| ("RUSTUP_TOOLCHAIN".into(), name.to_owned()))
                .into_iter()
                .collect(),
            version,
            rustc,
            sysroot,
        })
    }

    /// The toolchain's folder for one target.
    pub(crate) fn rustlib(&self, triple: &str) -> PathBuf {
        self.sysroot.join("lib/rustlib").join(triple)
    }

    /// The toolchain's own linker. Some distributions leave it out.
    pub fn lld(&self) -> Option<PathBuf> {
        Some(self.rustlib(&self.host).join("bin/rust-lld")).filter(|path| path.is_file())
    }
}

/// Whether `RUSTUP_TOOLCHAIN`, which rustup sets for all that it starts, holds for `workspace_dir`.
/// It does if the user chose it, or if the same file governs that folder and the current one.
fn inherits_rustups_choice(workspace_dir: &Path) -> bool {
    let governing_file = |dir: &Path| {
        let dir = dir.canonicalize().ok()?;
        let candidates = dir
            .ancestors()
            .flat_map(|dir| ["rust-toolchain", "rust-toolchain.toml"].map(|it| dir.join(it)));
        candidates.into_iter().find(|path| path.is_file())
    };
    let chosen_by_user = match env::var("RUSTUP_TOOLCHAIN_SOURCE") {
        Ok(source) => source == "cli" || source == "env",
        // An older rustup does not say; but if no proxy ran, the variable is the user's.
        Err(_) => {
            env::var_os("RUSTUP_TOOLCHAIN").is_some()
                && env::var_os("RUST_RECURSION_COUNT").is_none()
        }
    };
    chosen_by_user || governing_file(workspace_dir) == governing_file(".".as_ref())
}
