//! What the user can choose about where parts come from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Settings {
    /// By default, `xarch` in the user's cache folder.
    pub cache_dir: Option<PathBuf>,
    /// By default, the Debian mirror in the host's own apt sources.
    pub mirror: Option<String>,
    /// Keys to trust in place of Debian's, for a mirror that signs its own index.
    pub keyring: Option<PathBuf>,
    pub offline: bool,
    pub std: StdSource,
    /// Debian packages to add to each sysroot and virtual machine.
    pub packages: Vec<String>,
    /// By architecture name.
    pub own: BTreeMap<String, OwnParts>,
    pub pins: Pins,
}

/// The user's own parts for one architecture, used in place of Debian's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct OwnParts {
    pub qemu: Option<PathBuf>,
    pub qemu_system: Option<PathBuf>,
    pub sysroot: Option<PathBuf>,
    pub kernel: Option<PathBuf>,
}

/// Versions to insist on: a Debian version, or its leading numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Pins {
    pub qemu: Option<String>,
    /// The C library's version.
    pub sysroot: Option<String>,
    pub kernel: Option<String>,
}

/// Where the target's standard library comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", rename_all = "kebab-case")]
pub enum StdSource {
    /// The first of the others that works.
    #[default]
    Auto,
    /// The toolchain's own, already installed.
    Toolchain,
    /// Built from conda-forge's `rust-src`, fetched with micromamba.
    Conda,
    /// Installed with `rustup target add`.
    Rustup,
    /// Built from the toolchain's `rust-src` component.
    RustSrc,
}

impl FromStr for StdSource {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Self::Auto,
            "toolchain" => Self::Toolchain,
            "conda" => Self::Conda,
            "rustup" => Self::Rustup,
            "rust-src" => Self::RustSrc,
            _ => bail!(
                "`{text}` is not a source of the standard library: \
                 choose auto, toolchain, conda, rustup or rust-src"
            ),
        })
    }
}

impl TryFrom<String> for StdSource {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
