//! The folder of tools and the variables that make cargo build for another architecture.
//!
//! Rustflags are left alone, so the user's apply wherever they are set. Instead, cargo is given a
//! rustc and a rustdoc that name a private sysroot: a folder of links to the toolchain's own, with
//! the target's standard library among them. That also serves build scripts that run rustc.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files::{self, quote};
use crate::stdlib::Std;
use crate::tool::{Context, GNU_TOOLS};
use crate::{Arch, Linker, Provisioner, Sysroot, Toolchain, both, cache};

/// The linker's name in the folder of tools.
const LINKER: &str = "linker";

#[derive(Clone, Debug)]
pub struct CrossOptions {
    /// A folder under `target/`.
    pub tools_dir: PathBuf,
    /// A program that passes what follows `__tool` to [`crate::tool_main`].
    pub harness_exe: PathBuf,
    pub target_cpu: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CrossBuild {
    /// All that cargo needs besides `--target`.
    pub env: Vec<(OsString, OsString)>,
    /// Runs cargo with `env`, for a test such as trybuild's that builds for its own target.
    pub cargo: PathBuf,
    pub rustc: PathBuf,
    pub rustdoc: PathBuf,
    pub linker: PathBuf,
    /// For `RUSTC_WORKSPACE_WRAPPER`, to lint code that only this target compiles.
    pub clippy_driver: PathBuf,
    /// Holds the shared standard library.
    pub std_library_dir: PathBuf,
    /// Whether libtest takes `-Z unstable-options` without `RUSTC_BOOTSTRAP`.
    pub std_accepts_unstable_options: bool,
    /// The versions and origins of the parts, for reports.
    pub parts: BTreeMap<String, String>,
}

pub(crate) fn linker_variable(arch: &Arch) -> String {
    format!("CARGO_TARGET_{}_LINKER", arch.triple.to_uppercase().replace(['-', '.'], "_"))
}

impl Provisioner {
    pub fn cross_build(
        &self,
        arch: &Arch,
        toolchain: &Toolchain,
        options: &CrossOptions,
    ) -> Result<CrossBuild> {
        let write_linker =
            |dir: &Path| self.write_tools(dir, arch, toolchain, &self.sysroot(arch)?, options);
        let (sysroot, std) =
            both(|| self.sysroot(arch), || self.std(arch, toolchain, &write_linker))?;

        // The linker's path is in cargo's fingerprints, so a change of any of these rebuilds.
        let key = format!(
            "{:?}",
            (
                (&toolchain.rustc, &std.dir, &std.id, &options.target_cpu),
                (&sysroot.root, &sysroot.id),
                (arch.linker, &arch.linker_emulation, &arch.loader, env!("CARGO_PKG_VERSION")),
            )
        );
        let dir = std::path::absolute(&options.tools_dir)?.join(format!(
            "{}-{}",
            arch.name,
            cache::digest(&key)
        ));
        let linker = self.write_tools(&dir, arch, toolchain, &sysroot, options)?;
        link_toolchain(&dir, arch, toolchain, &std)?;
        let rustc = compiler(&dir, "rustc", &toolchain.rustc, arch, options)?;
        let rustdoc = compiler(&dir, "rustdoc", &toolchain.rustdoc, arch, options)?;
        let clippy = toolchain.sysroot.join("bin/clippy-driver");
        let clippy_driver = compiler(&dir, "clippy-driver", &clippy, arch, options)?;

        let mut env = toolchain.env.clone();
        env.push(("RUSTC".into(), rustc.clone().into()));
        env.push(("RUSTDOC".into(), rustdoc.clone().into()));
        env.push((linker_variable(arch).into(), linker.clone().into()));
        env.extend(build_script_variables(&dir, arch, &sysroot)?);
        Ok(CrossBuild {
            cargo: cargo_with(&env, &dir, toolchain)?,
            env,
            rustc,
            rustdoc,
            linker,
            clippy_driver,
            std_library_dir: std.dir.join("lib"),
            std_accepts_unstable_options: std.accepts_unstable_options,
            parts: BTreeMap::from([
                ("sysroot".to_owned(), sysroot.version),
                ("std".to_owned(), std.origin),
            ]),
        })
    }

    /// Writes the scripts that lead back to [`crate::tool_main`], and returns the linker's path.
    fn write_tools(
        &self,
        dir: &Path,
        arch: &Arch,
        toolchain: &Toolchain,
        sysroot: &Sysroot,
        options: &CrossOptions,
    ) -> Result<PathBuf> {
        let gcc_dir = match sysroot.gcc_dir() {
            Some(found) => Some(found),
            None => self.debian_sysroot(arch, &[])?.gcc_dir(),
        };
        let context = Context {
            arch: arch.clone(),
            settings: (*self.settings).clone(),
            lld: toolchain.lld().filter(|_| arch.linker == Linker::Lld),
            sysroot: sysroot.root.clone(),
            library_dirs: gcc_dir.into_iter().chain(sysroot.library_dirs.iter().cloned()).collect(),
        };
        let context_file = dir.join("context.json");
        // Private, because the mirror's address may hold a password.
        files::write_if_changed(&context_file, &serde_json::to_vec(&context)?, 0o600)?;
        let start =
            format!("exec {} __tool {}", quote(&options.harness_exe)?, quote(&context_file)?);
        let write =
            |path: &Path, tool: &str| files::write_script(path, &format!("{start} {tool} \"$@\""));
        for tool in GNU_TOOLS.iter().chain(&["cmake", "pkg-config"]) {
            write(&tool_path(dir, arch, tool), tool)?;
        }
        let linker = dir.join(LINKER);
        write(&linker, "link")?;
        Ok(linker)
    }
}

/// Named as GNU names them, because CMake finds the rest from the compiler's name.
fn tool_path(dir: &Path, arch: &Arch, tool: &str) -> PathBuf {
    dir.join("c").join(format!("{}-{tool}", arch.gnu_triple))
}

fn link_toolchain(dir: &Path, arch: &Arch, toolchain: &Toolchain, std: &Std) -> Result<()> {
    // Rustdoc compiles doctests with the rustc that it finds in its sysroot.
    files::link(&toolchain.rustc, &dir.join("bin/rustc"))?;
    let rustlib = dir.join("lib/rustlib");
    for other in files::children(&toolchain.sysroot.join("lib/rustlib")) {
        if other.is_dir() && !other.ends_with(&arch.triple) {
            files::link(&other, &rustlib.join(other.file_name().unwrap_or_default()))?;
        }
    }
    files::link(&std.dir, &rustlib.join(&arch.triple))
}

/// Writes a script that runs `program` with the private sysroot, and returns its path.
fn compiler(
    dir: &Path,
    name: &str,
    program: &Path,
    arch: &Arch,
    options: &CrossOptions,
) -> Result<PathBuf> {
    let (triple, sysroot) = (&arch.triple, quote(dir)?);
    let mut script = format!(
        "case \" $* \" in *' --sysroot'*) ;; *) set -- \"$@\" --sysroot {sysroot};; esac\n"
    );
    // The last of each counts, so these overrule the user's rustflags.
    let mut flags = quote(format!("-Clinker={}", files::utf8(&dir.join(LINKER))?))?;
    if let Some(cpu) = &options.target_cpu {
        flags += &format!(" {}", quote(format!("-Ctarget-cpu={cpu}"))?);
    }
    script +=
        &format!("case \" $* \" in *' --target'[\\ =]'{triple} '*) set -- \"$@\" {flags};; esac\n");
    script += &format!("exec {} \"$@\"", quote(program)?);
    let path = dir.join(name);
    files::write_script(&path, &script)?;
    Ok(path)
}

fn cargo_with(env: &[(OsString, OsString)], dir: &Path, toolchain: &Toolchain) -> Result<PathBuf> {
    let mut script = String::from("exec env");
    for (name, value) in env {
        script += &format!(" {}={}", quote(name)?, quote(value)?);
    }
    let path = dir.join("cargo");
    files::write_script(&path, &format!("{script} {} \"$@\"", quote(&toolchain.cargo)?))?;
    Ok(path)
}

/// What the `cc`, `cmake`, `pkg-config` and `bindgen` crates read for this target alone. A variable
/// that the user has set for the target stands.
fn build_script_variables(
    dir: &Path,
    arch: &Arch,
    sysroot: &Sysroot,
) -> Result<Vec<(OsString, OsString)>> {
    let tool = |name| tool_path(dir, arch, name).into_os_string();
    let cmake_file = dir.join("toolchain.cmake");
    files::write_if_changed(&cmake_file, cmake_toolchain(dir, arch, sysroot)?.as_bytes(), 0o644)?;
    let suffix = arch.triple.replace(['-', '.'], "_");
    let users = |name: &str| {
        [format!("{name}_{}", arch.triple), format!("{name}_{suffix}"), format!("TARGET_{name}")]
            .iter()
            .find_map(env::var_os)
    };
    let mut variables = vec![
        ("CC", tool("gcc")),
        ("CXX", tool("g++")),
        ("AR", tool("ar")),
        ("RANLIB", tool("ranlib")),
        ("CMAKE", tool("cmake")),
        ("CMAKE_TOOLCHAIN_FILE", cmake_file.into()),
        ("PKG_CONFIG", tool("pkg-config")),
        ("PKG_CONFIG_PATH", OsString::new()),
        ("PKG_CONFIG_SYSROOT_DIR", sysroot.root.clone().into()),
    ];
    variables.retain(|(name, _)| users(name).is_none());

    // Bindgen reads one variable only, so the user's arguments join ours.
    let bindgen = "BINDGEN_EXTRA_CLANG_ARGS";
    let mut clang = OsString::from(quote(format!("--sysroot={}", files::utf8(&sysroot.root)?))?);
    if let Some(theirs) = users(bindgen).or_else(|| env::var_os(bindgen)) {
        clang.extend([" ".into(), theirs]);
    }
    variables.push((bindgen, clang));
    Ok(variables
        .into_iter()
        .map(|(name, value)| (format!("{name}_{suffix}").into(), value))
        .collect())
}

fn cmake_toolchain(dir: &Path, arch: &Arch, sysroot: &Sysroot) -> Result<String> {
    let mut text =
        format!("set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR {})\n", arch.name);
    for (name, path) in [
        ("CMAKE_SYSROOT", sysroot.root.clone()),
        ("CMAKE_C_COMPILER", tool_path(dir, arch, "gcc")),
        ("CMAKE_CXX_COMPILER", tool_path(dir, arch, "g++")),
        ("CMAKE_ASM_COMPILER", tool_path(dir, arch, "gcc")),
    ] {
        text += &format!("set({name} [==[{}]==])\n", files::utf8(&path)?);
    }
    let pkg_config = tool_path(dir, arch, "pkg-config");
    text += &format!(
        "set(PKG_CONFIG_EXECUTABLE [==[{}]==] CACHE FILEPATH \"\")\n",
        files::utf8(&pkg_config)?
    );
    // What other build scripts made is for this machine too. However cargo arranges its files, it
    // keeps them apart from the host's in a folder with the triple's name.
    text += &format!(
        "if(\"$ENV{{OUT_DIR}}\" MATCHES [==[^(.*/{})/]==])\n  \
         list(APPEND CMAKE_FIND_ROOT_PATH \"${{CMAKE_MATCH_1}}\")\nendif()\n",
        arch.triple
    );
    text += "set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)\n";
    for kind in ["LIBRARY", "INCLUDE", "PACKAGE"] {
        text += &format!("set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)\n");
    }
    Ok(text)
}
