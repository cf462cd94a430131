//! What the user can choose about a virtual machine.

use std::num::NonZeroU8;
use std::str::FromStr;

use camino::Utf8PathBuf;
use serde::Deserialize;

use super::{List, Parsed};

/// `[system]` in the config.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct SystemOptions {
    memory: Option<Parsed<Memory>>,
    vcpus: Option<NonZeroU8>,
    /// More of the host for the guest to see, relative to the workspace.
    pub read: List<Utf8PathBuf>,
    pub write: List<Utf8PathBuf>,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct SizeArgs {
    /// Memory of each virtual machine, such as 512M or 8G [default: the host's per core, from 1G to 4G]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Memory>,
    /// Processors of each virtual machine [default: the host's, up to 8]
    #[arg(long, value_name = "N")]
    pub vcpus: Option<NonZeroU8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub mebibytes: u64,
}

impl SystemOptions {
    pub fn overrule(&mut self, flags: &SizeArgs) {
        self.memory = flags.memory.map(Parsed).or(self.memory.take());
        self.vcpus = flags.vcpus.or(self.vcpus);
    }

    pub fn vcpus(&self) -> usize {
        self.vcpus.map_or(cores().min(8), |count| count.get().into())
    }

    pub fn chosen_memory(&self) -> Option<Memory> {
        self.memory.as_ref().map(|memory| memory.0)
    }

    /// The default is a power of two, so that hosts of about one size share a cached snapshot.
    pub fn memory(&self) -> Memory {
        self.chosen_memory().unwrap_or_else(|| {
            let total = nix::sys::sysinfo::sysinfo().map_or(0, |host| host.ram_total());
            Memory { mebibytes: 1 << ((total >> 20) / cores() as u64).clamp(1024, 4096).ilog2() }
        })
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl FromStr for Memory {
    type Err = String;

    fn from_str(text: &str) -> Result<Memory, String> {
        /// POWER's firmware hands out memory in blocks of this many MiB.
        const BLOCK: u64 = 256;
        let lower = text.trim().to_lowercase();
        let number = lower.trim_end_matches(char::is_alphabetic);
        let scale = match &lower[number.len()..] {
            "m" | "mb" | "mib" => 1.0,
            "g" | "gb" | "gib" => 1024.0,
            _ => f64::NAN,
        };
        match number.trim().parse::<f64>().map(|number| number * scale) {
            Ok(size) if (500.0..=1024.0 * 1024.0).contains(&size) => {
                Ok(Memory { mebibytes: (size as u64).next_multiple_of(BLOCK) })
            }
            _ => Err(format!("`{text}` is no size of memory: write one from 512M to 1024G")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_as_people_write_them() {
        for (text, mebibytes) in [("512M", 512), ("2 GiB", 2048), ("1.5g", 1536), ("1000MB", 1024)]
        {
            assert_eq!(text.parse(), Ok(Memory { mebibytes }), "{text}");
        }
        for text in ["", "2", "G", "16M", "-1G", "infG", "9999G"] {
            assert!(text.parse::<Memory>().is_err(), "{text}");
        }
    }
}
