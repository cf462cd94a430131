//! The target's C library, GCC's runtime and the user's extra packages, laid out as on the real
//! machine.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::apt::{self, Dependencies, Gone, Order, Package, Release};
use crate::provisioner::{Part, Step};
use crate::{Arch, Provisioner, both, cache, files};

/// Debian 13's GCC.
pub(crate) const GCC: u32 = 14;
/// Raised when the way of making a sysroot changes.
const RECIPE: u32 = 2;
/// Debian 13 has cross compilers for more architectures than these, but no packages of their own.
const RELEASED: [&str; 8] =
    ["amd64", "arm64", "armel", "armhf", "i386", "ppc64el", "riscv64", "s390x"];
const LOCALES: &str = "usr/lib/locale";

#[derive(Clone, Debug)]
pub struct Sysroot {
    pub root: PathBuf,
    /// Changes when the content does.
    pub id: String,
    /// The C library's version.
    pub version: String,
    /// Whether it is the user's own, in any layout.
    pub is_own: bool,
    /// The least of `root` that lets a program start: each path in it hides the host's.
    pub prefix: PathBuf,
    pub library_dirs: Vec<PathBuf>,
}

impl Sysroot {
    /// The folder of GCC's start files and static runtime.
    pub(crate) fn gcc_dir(&self) -> Option<PathBuf> {
        ["usr/lib/gcc", "usr/lib/gcc-cross", "usr/lib64/gcc", "lib/gcc"]
            .iter()
            .flat_map(|dir| files::children(&self.root.join(dir)))
            .flat_map(|triple| files::children(&triple))
            .rfind(|dir| dir.join("crtbeginS.o").exists())
    }
}

impl Provisioner {
    pub fn sysroot(&self, arch: &Arch) -> Result<Sysroot> {
        let Some(root) = self.own(arch, |own| &own.sysroot)? else {
            return self.debian_sysroot(arch, &self.settings.packages);
        };
        let library_dirs = library_dirs(&root, arch);
        own_libc(&root, arch)?;
        ensure!(
            self.settings.packages.is_empty(),
            "`packages` cannot be added to your own sysroot for {}; put them in it yourself",
            arch.name
        );
        let mut sysroot = Sysroot {
            id: String::new(),
            version: "own".to_owned(),
            is_own: true,
            prefix: root.clone(),
            root,
            library_dirs,
        };
        // All that is linked from it, or copied into a virtual machine.
        let dirs = sysroot.library_dirs.iter().cloned().chain(sysroot.gcc_dir());
        let loader = sysroot.root.join(arch.loader.strip_prefix("/")?);
        let used = dirs.flat_map(|dir| files::children(&dir)).chain([loader]);
        let stamps = used.filter(|path| path.is_file()).filter_map(|path| files::stamp(&path).ok());
        sysroot.id = cache::digest(&stamps.collect::<String>());
        Ok(sysroot)
    }

    pub(crate) fn debian_sysroot(&self, arch: &Arch, extras: &[String]) -> Result<Sysroot> {
        let pin = self.settings.pins.sysroot.as_deref();
        let part = Part {
            name: &format!("sysroot-{}", arch.name),
            release: Release::Debian13,
            key: format!(
                "{:?}",
                (&arch.debian, &arch.gnu_triple, &arch.loader, extras, GCC, RECIPE)
            ),
            title: match extras {
                [] => format!("the {} sysroot", arch.name),
                _ => format!("the {} sysroot with {}", arch.name, extras.join(", ")),
            },
            pin,
        };
        let entry = self.part(part, |dir, step| {
            let (scratch, root) = (apt::scratch(dir), dir.join("root"));
            let names = [
                "libc6",
                "libc6-dev",
                "linux-libc-dev",
                "libgcc-s1",
                &format!("libgcc-{GCC}-dev"),
                "libstdc++6",
                &format!("libstdc++-{GCC}-dev"),
                "libatomic1",
                "libgomp1",
            ]
            .map(|name| format!("{name}-{}-cross", arch.debian));
            let (mut packages, added) = both(
                || {
                    self.fetch(
                        &self.host_index(Release::Debian13)?,
                        &names,
                        Dependencies::None,
                        pin,
                        &scratch,
                        step,
                    )
                },
                || {
                    self.unpack_locale_data(arch, &scratch, step)?;
                    self.fetch_for_target(arch, extras, Dependencies::BeyondSysroot, &scratch, step)
                },
            )?;
            packages.extend(added);
            apt::unpack_all(&packages, &scratch, &root)?;
            lay_out_natively(&root, arch)?;
            files::merge(&scratch.join("data"), &root)?;
            make_prefix(dir, arch)?;
            Ok(apt::facts(&packages))
        })?;
        let root = entry.dir.join("root");
        Ok(Sysroot {
            version: entry.version().to_owned(),
            is_own: false,
            prefix: entry.dir.join("prefix"),
            library_dirs: vec![root.join("usr/lib").join(&arch.gnu_triple)],
            id: entry.id,
            root,
        })
    }

    /// Puts what `iconv` and the `C.UTF-8` locale read, which the cross packages lack, in the
    /// folder `data` of `dir`.
    fn unpack_locale_data(&self, arch: &Arch, dir: &Path, step: &Step) -> Result<()> {
        if !RELEASED.contains(&arch.debian.as_str()) {
            return Ok(());
        }
        let names = ["libc6", "libc-bin"].map(str::to_owned);
        let packages = match self.fetch_for_target(arch, &names, Dependencies::None, dir, step) {
            // Few tests need it, and the others must still run.
            Err(error) if error.is::<Gone>() => {
                self.notice(format!(
                    "{} gets no data for iconv and locales until `setup --update`: {error}",
                    arch.name
                ));
                return Ok(());
            }
            packages => packages?,
        };
        for package in packages {
            let wanted = if package.name == "libc6" { &converters(arch) } else { LOCALES };
            package.unpack(dir, &dir.join("data"), &[format!("./{wanted}")])?;
        }
        Ok(())
    }

    /// Downloads the target's own builds of `names`.
    pub(crate) fn fetch_for_target(
        &self,
        arch: &Arch,
        names: &[String],
        dependencies: Dependencies,
        dir: &Path,
        step: &Step,
    ) -> Result<Vec<Package>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        for name in names {
            ensure!(
                name.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.=:~".contains(c)),
                "`{name}` in `packages` is not the name of a Debian package"
            );
        }
        let index = self.index(Release::Debian13, &arch.debian)?;
        let packages = index.resolve(names, dependencies)?;
        // Debian 12's libraries run on Debian 13's C library, so they are the next best.
        let substitutes = |gone: &Package| {
            let older = self.index(Release::Debian12, &arch.debian)?;
            let mut offers = index.offering(index.versions(&gone.name)?);
            offers.extend(older.offering(older.versions(&gone.name)?));
            Ok(offers)
        };
        self.download(Order { index: &index, packages, substitutes: &substitutes }, dir, step)
    }
}

pub(crate) fn own_libc(root: &Path, arch: &Arch) -> Result<PathBuf> {
    let mut places = library_dirs(root, arch).into_iter().map(|dir| dir.join("libc.so.6"));
    places
        .find(|path| path.exists())
        .with_context(|| format!("{} is not a sysroot: it has no libc.so.6", root.display()))
}

fn converters(arch: &Arch) -> String {
    format!("usr/lib/{}/gconv", arch.gnu_triple)
}

fn library_dirs(root: &Path, arch: &Arch) -> Vec<PathBuf> {
    let gnu = &arch.gnu_triple;
    [&format!("lib/{gnu}"), &format!("usr/lib/{gnu}"), "lib64", "usr/lib64", "lib", "usr/lib"]
        .iter()
        .map(|dir| root.join(dir))
        .filter(|dir| dir.is_dir())
        .collect()
}

/// Moves the cross packages' files to where the machine's own packages would have put them.
fn lay_out_natively(root: &Path, arch: &Arch) -> Result<()> {
    let cross = root.join("usr").join(&arch.gnu_triple);
    let libraries = root.join("usr/lib").join(&arch.gnu_triple);
    files::merge(&cross.join("include"), &root.join("usr/include"))?;
    files::merge(&cross.join("lib"), &libraries)?;
    files::remove(&cross)?;
    files::merge(&root.join("usr/lib/gcc-cross"), &root.join("usr/lib/gcc"))?;

    for leaf in files::leaves(&root.join("usr/lib"))? {
        let path = leaf.path();
        if let Ok(target) = fs::read_link(path) {
            // Links into the folder that has just moved.
            let moved = libraries.join(target.file_name().unwrap_or_default());
            if !path.exists() && moved.is_file() {
                files::link(&files::way_up(path, root)?.join(moved.strip_prefix(root)?), path)?;
            }
        } else {
            relocate_linker_script(path, arch)?;
        }
    }
    let name = loader_name(arch)?;
    ensure!(
        libraries.join(name).exists(),
        "Debian's C library for {} has no {}; correct `loader` in the architecture file",
        arch.debian,
        name.display()
    );
    let target = Path::new("../lib").join(&arch.gnu_triple).join(name);
    files::link(&target, &root.join(arch.loader.strip_prefix("/")?))
}

/// Makes a linker script such as `libc.so` name its libraries without the host's folders.
pub(crate) fn relocate_linker_script(path: &Path, arch: &Arch) -> Result<()> {
    if files::starts_with(path, b"/* GNU ld script") {
        let mut script = fs::read_to_string(path)?;
        for dir in ["lib", "lib64"] {
            script = script.replace(&format!("/usr/{}/{dir}/", arch.gnu_triple), "");
        }
        fs::write(path, script)?;
    }
    Ok(())
}

fn make_prefix(dir: &Path, arch: &Arch) -> Result<()> {
    let libraries = Path::new("root/usr/lib").join(&arch.gnu_triple);
    let prefix = dir.join("prefix");
    files::link(&Path::new("../..").join(&libraries), &prefix.join("lib").join(&arch.gnu_triple))?;
    // A `usr` in the prefix would hide the host's from a program that lists it. So the C library is
    // made to look for its data through `/lib`, which on a real machine leads to the same place.
    files::link(&Path::new("../../root").join(LOCALES), &prefix.join("lib/locale"))?;
    let naming_the_data = ["libc.so.6", "libc.a", "gconv/gconv-modules.cache"];
    for file in
        naming_the_data.map(|it| dir.join(&libraries).join(it)).iter().filter(|it| it.exists())
    {
        for data in [LOCALES, &converters(arch)] {
            files::overwrite_starts(file, &format!("/{data}"), "////")?;
        }
    }
    let loader = prefix.join(arch.loader.strip_prefix("/")?);
    fs::create_dir_all(loader.parent().unwrap_or(&prefix))?;
    fs::copy(dir.join(libraries).join(loader_name(arch)?), &loader)?;
    // The host's library cache has the host's byte order. An empty one in the prefix would hide it
    // too, but would also hide the rest of /etc from a program that lists it.
    files::blank_string(&loader, "/etc/ld.so.cache")
}

fn loader_name(arch: &Arch) -> Result<&std::ffi::OsStr> {
    arch.loader.file_name().context("`loader` names no file")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Catalog, OwnParts, Settings};

    #[test]
    fn the_users_own_sysroot_changes_with_any_library() {
        let root = tempfile::tempdir().unwrap();
        let arch = Catalog::builtin().all()[0].clone();
        let own = OwnParts { sysroot: Some(root.path().to_owned()), ..OwnParts::default() };
        let settings = Settings { own: [(arch.name.clone(), own)].into(), ..Settings::default() };
        let provisioner = Provisioner::new(settings, Arc::new(|_| {})).unwrap();
        let id_with = |library: &str, content: &str| {
            let path = root.path().join("usr/lib").join(library);
            files::write_if_changed(&path, content.as_bytes(), 0o644).unwrap();
            provisioner.sysroot(&arch).unwrap().id
        };
        let ids = [("libc.so.6", ""), ("libfoo.so", "1"), ("libfoo.so", "22"), ("libfoo.so", "22")]
            .map(|(library, content)| id_with(library, content));
        assert!(ids[0] != ids[1] && ids[1] != ids[2] && ids[2] == ids[3], "{ids:?}");
    }
}
