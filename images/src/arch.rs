//! What an architecture file says.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Arch {
    pub name: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Rust's target.
    pub triple: String,
    /// Whether a run that names no architecture includes this one.
    #[serde(default)]
    pub default: bool,
    pub endian: Endian,
    pub elf_machine: u16,
    pub char_signed: bool,
    /// What follows `qemu-` in the user-mode emulator's name.
    pub qemu: String,
    pub debian: String,
    /// The prefix of the GNU tools, which is also Debian's library folder.
    pub gnu_triple: String,
    /// Where programs expect the dynamic loader.
    pub loader: PathBuf,
    #[serde(default)]
    pub linker: Linker,
    /// The linker's `-m` value.
    pub linker_emulation: String,
    /// The CPU that rustc compiles for unless told otherwise.
    pub baseline_cpu: String,
    pub default_cpu: String,
    /// Oldest first.
    pub cpus: Vec<Cpu>,
    pub system: Option<System>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Endian {
    Little,
    Big,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Linker {
    /// The toolchain's own `rust-lld`.
    #[default]
    Lld,
    /// GNU ld, fetched when first needed.
    Gnu,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Cpu {
    pub name: String,
    /// QEMU's `-cpu` value.
    pub qemu: String,
    /// rustc's `target-cpu` value.
    pub rustc: String,
}

/// How to boot the architecture's virtual machine.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct System {
    /// The Debian package of the emulator.
    pub package: String,
    /// What follows `qemu-system-` in the emulator's name.
    pub qemu: String,
    /// QEMU's `-machine` value.
    pub machine: String,
    /// The suffix of QEMU's virtio devices.
    pub bus: String,
    /// QEMU arguments that connect the kernel's console to the character device `console`.
    pub console: Vec<String>,
    /// Added to the kernel's command line.
    #[serde(default)]
    pub kernel_options: String,
    /// Debian's kernel flavour for each page size.
    pub kernels: BTreeMap<PageSize, String>,
    pub default_page_size: PageSize,
    /// The keys of `kernels`.
    #[serde(skip)]
    pub page_sizes: Vec<PageSize>,
}

impl Arch {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let mut arch: Self = toml::from_str(text)?;
        // These become file names, in the cache and under `target/`.
        for word in [&arch.name, &arch.triple, &arch.qemu, &arch.debian, &arch.gnu_triple] {
            ensure!(
                word.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)),
                "`{word}` is not a name: use letters, digits, `-`, `_` and `.`"
            );
        }
        ensure!(
            arch.loader.is_absolute()
                && arch.loader.iter().count() == 3
                && !arch.loader.iter().any(|it| it == ".."),
            "`loader` must be a path such as /lib/ld.so.1"
        );
        ensure!(
            arch.cpu(&arch.default_cpu).is_some(),
            "`default-cpu` is `{}`, which is not among `cpus`",
            arch.default_cpu
        );
        if let Some(system) = &mut arch.system {
            system.page_sizes = system.kernels.keys().copied().collect();
            ensure!(
                system.page_sizes.contains(&system.default_page_size),
                "`default-page-size` is {}, which is not among `kernels`",
                system.default_page_size
            );
        }
        Ok(arch)
    }

    /// The CPU model of that name, in any letter case.
    pub fn cpu(&self, name: &str) -> Option<&Cpu> {
        self.cpus.iter().find(|cpu| cpu.name.eq_ignore_ascii_case(name))
    }

    /// Whether `name` is one of this architecture's names, in any letter case.
    pub fn is_called(&self, name: &str) -> bool {
        [&self.name, &self.triple, &self.debian, &self.gnu_triple]
            .into_iter()
            .chain(&self.aliases)
            .any(|known| known.eq_ignore_ascii_case(name.trim()))
    }
}

/// The size of a memory page, written as `4k` or `64K`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct PageSize {
    kib: u16,
}

impl PageSize {
    /// What programs see in user mode.
    pub const USER: Self = Self { kib: 4 };

    pub fn bytes(self) -> u32 {
        u32::from(self.kib) * 1024
    }
}

impl FromStr for PageSize {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let digits = lower.find(|c: char| !c.is_ascii_digit()).unwrap_or(lower.len());
        let (number, unit) = lower.split_at(digits);
        let kib = number.parse::<u32>().ok().and_then(|number| match unit.trim() {
            "k" | "kb" | "kib" => Some(number),
            "" if number % 1024 == 0 => Some(number / 1024),
            _ => None,
        });
        kib.and_then(|kib| u16::try_from(kib).ok())
            .filter(|kib| kib.is_power_of_two())
            .map(|kib| Self { kib })
            .with_context(|| format!("`{text}` is not a page size: write 4k or 64k"))
    }
}

impl fmt::Display for PageSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}k", self.kib)
    }
}

impl TryFrom<String> for PageSize {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<PageSize> for String {
    fn from(size: PageSize) -> Self {
        size.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn page_sizes_as_people_write_them() {
        for text in ["64k", "64K", " 64 KiB ", "64kb", "65536"] {
            assert_eq!(text.parse::<PageSize>().unwrap().bytes(), 65536, "{text}");
        }
        for text in ["", "k", "64", "48k", "0k", "-4k", "4m", "99999999999k"] {
            assert!(text.parse::<PageSize>().is_err(), "{text}");
        }
    }
}
