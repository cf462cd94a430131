//! The architectures on offer: the embedded files, and the user's own.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::Arch;

const BUILTIN: &[&str] = &include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

#[derive(Clone, Debug)]
pub struct Catalog {
    arches: Vec<Arc<Arch>>,
}

impl Catalog {
    /// The embedded architectures: the defaults first, big-endian ones leading.
    pub fn builtin() -> Self {
        let mut arches: Vec<_> = BUILTIN
            .iter()
            .map(|text| Arc::new(Arch::parse(text).expect("a test parses the embedded files")))
            .collect();
        arches.sort_by_key(|arch| (!arch.default, arch.endian == crate::Endian::Little));
        Self { arches }
    }

    /// Adds the architecture that `path` describes, in place of any of the same name.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let arch = fs::read_to_string(path)
            .map_err(anyhow::Error::from)
            .and_then(|text| Arch::parse(&text))
            .with_context(|| format!("cannot use the architecture file {}", path.display()))?;
        match self.arches.iter_mut().find(|known| known.name.eq_ignore_ascii_case(&arch.name)) {
            Some(known) => *known = Arc::new(arch),
            None => self.arches.push(Arc::new(arch)),
        }
        Ok(())
    }

    /// Looks an architecture up by its name, Rust triple or Debian name, in any letter case.
    pub fn find(&self, name: &str) -> Option<Arc<Arch>> {
        let named = self.arches.iter().find(|arch| arch.name.eq_ignore_ascii_case(name));
        named.or_else(|| self.arches.iter().find(|arch| arch.is_called(name))).cloned()
    }

    pub fn all(&self) -> &[Arc<Arch>] {
        &self.arches
    }

    /// The architectures of a run that names none.
    pub fn defaults(&self) -> Vec<Arc<Arch>> {
        self.arches.iter().filter(|arch| arch.default).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_an_architecture_by_any_name() {
        let catalog = Catalog::builtin();
        for name in ["ppc64le", "PPC64EL", "powerpc64le-unknown-linux-gnu"] {
            assert_eq!(catalog.find(name).unwrap().name, "ppc64le");
        }
        assert!(catalog.find("vax").is_none());
        let defaults: Vec<_> = catalog.defaults().iter().map(|it| it.name.clone()).collect();
        assert_eq!(defaults, ["s390x", "ppc64le"]);
    }

    #[test]
    fn a_users_file_may_have_a_bom_and_crlf_and_is_checked() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("mine.toml");
        let mine = include_str!("../riscv64.toml").replace("name = \"riscv64\"", "name = \"mine\"");
        let mut catalog = Catalog::builtin();

        fs::write(&path, format!("\u{feff}{}", mine.replace('\n', "\r\n"))).unwrap();
        catalog.add_file(&path).unwrap();
        assert_eq!(catalog.find("Mine").unwrap().qemu, "riscv64");

        fs::write(&path, mine.replace("default-cpu = \"rv64\"", "default-cpu = \"x\"")).unwrap();
        let error = format!("{:#}", catalog.add_file(&path).unwrap_err());
        assert!(error.contains("mine.toml") && error.contains("not among `cpus`"), "{error}");
    }
}
