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
    /// Changes with anything that shapes what these tools make.
    pub id: String,
    /// All that cargo needs besides `--target`.
    pub env: Vec<(OsString, OsString)>,
    pub rustc: PathBuf,
    pub rustdoc: PathBuf,
    pub linker: PathBuf,
    /// For `PATH`: a `rustc` that compiles for this target unless it is told another.
    pub native_programs: PathBuf,
    /// For `PATH`: a `cargo-clippy` that finds this target's standard library.
    pub cargo_programs: PathBuf,
    /// Whether libtest takes `-Z unstable-options` without `RUSTC_BOOTSTRAP`.
    pub std_accepts_unstable_options: bool,
    /// The versions and origins of the parts, for reports.
    pub parts: BTreeMap<String, String>,
}

/// The variable that stands for `target.TRIPLE.KEY` in cargo's config.
pub fn target_variable(triple: &str, key: &str) -> String {
    format!("CARGO_TARGET_{triple}_{key}").to_uppercase().replace(['-', '.'], "_")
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
        let id = format!("{}-{}", arch.name, cache::digest(&key));
        let dir = std::path::absolute(&options.tools_dir)?.join(&id);
        let linker = self.write_tools(&dir, arch, toolchain, &sysroot, options)?;
        link_toolchain(&dir, arch, toolchain, &std)?;
        let compiler = |name, program: &Path| compiler(&dir, name, program, arch, &std, options);
        let rustc = compiler("rustc", &toolchain.rustc)?;
        let rustdoc = compiler("rustdoc", &toolchain.rustdoc)?;
        let clippy = compiler("clippy-driver", &toolchain.sysroot.join("bin/clippy-driver"))?;

        let mut env = toolchain.env.clone();
        env.push(("RUSTC".into(), rustc.clone().into()));
        env.push(("RUSTDOC".into(), rustdoc.clone().into()));
        env.push((target_variable(&arch.triple, "linker").into(), linker.clone().into()));
        env.extend(build_script_variables(&dir, arch, &sysroot)?);
        Ok(CrossBuild {
            id,
            native_programs: native_programs(&dir, arch, &rustc)?,
            cargo_programs: cargo_programs(&dir, toolchain, &clippy)?,
            env,
            rustc,
            rustdoc,
            linker,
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
    std: &Std,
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
    let mut for_target = format!("set -- \"$@\" {flags}");
    if !std.has_crate("profiler_builtins") {
        let complaint = quote(format!(
            "error: coverage needs a runtime that the standard library for {} lacks ({}): run \
             `rustup target add {triple}`, and give xarch `--std toolchain`",
            arch.name, std.origin
        ))?;
        for_target += &format!(
            "\n  case \"$* \" in *instrument-coverage[\\ ]* | *instrument-coverage=[yt]* | \
             *instrument-coverage=on*) echo {complaint} >&2; exit 1;; esac"
        );
    }
    script +=
        &format!("case \" $* \" in *' --target'[\\ =]'{triple} '*)\n  {for_target};;\nesac\n");
    script += &format!("exec {} \"$@\"", quote(program)?);
    let path = dir.join(name);
    files::write_script(&path, &script)?;
    Ok(path)
}

fn native_programs(dir: &Path, arch: &Arch, rustc: &Path) -> Result<PathBuf> {
    let folder = dir.join("native");
    // A proc macro is loaded by the host's compiler.
    let script = format!(
        "case \" $* \" in *' --target'[\\ =]* | *'--crate-type'[\\ =]'proc-macro '*) ;; \
         *) set -- \"$@\" --target {};; esac\nexec {} \"$@\"",
        quote(&arch.triple)?,
        quote(rustc)?
    );
    files::write_script(&folder.join("rustc"), &script)?;
    Ok(folder)
}

/// `cargo clippy` puts its own compiler in the place of `RUSTC`. Cargo's outer wrapper gets to see
/// that, and puts in ours.
fn cargo_programs(dir: &Path, toolchain: &Toolchain, clippy_driver: &Path) -> Result<PathBuf> {
    let (folder, wrapper) = (dir.join("for-cargo"), dir.join("clippy-wrapper"));
    let swap = format!(
        "case $1 in *clippy-driver) shift; exec {} \"$@\";; esac\nexec \"$@\"",
        quote(clippy_driver)?
    );
    files::write_script(&wrapper, &swap)?;
    let real = quote(toolchain.sysroot.join("bin/cargo-clippy"))?;
    let script = format!(
        "[ -x {real} ] || {{ echo 'error: this toolchain has no clippy: run `rustup component add \
         clippy`' >&2; exit 1; }}\nRUSTC_WRAPPER={} exec {real} \"$@\"",
        quote(&wrapper)?
    );
    files::write_script(&folder.join("cargo-clippy"), &script)?;
    Ok(folder)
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
