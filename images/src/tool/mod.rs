//! The linker, C compiler and other tools that cargo's children run. Each is a script that leads
//! here, so that a tool is fetched only when a build first uses it.

mod link;
mod order;

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use serde::{Deserialize, Serialize};

use crate::{Arch, Provisioner, Settings};

pub(crate) const GNU_TOOLS: &[&str] = &[
    "gcc", "g++", "cpp", "ar", "as", "ld", "nm", "objcopy", "objdump", "ranlib", "readelf", "strip",
];

/// What the run that wrote the scripts knew.
#[derive(Deserialize, Serialize)]
pub(crate) struct Context {
    pub arch: Arch,
    pub settings: Settings,
    pub lld: Option<PathBuf>,
    pub sysroot: PathBuf,
    pub library_dirs: Vec<PathBuf>,
}

/// Runs a tool. The arguments are those after `__tool`: the context's file, the tool's name, and
/// the tool's own.
pub fn tool_main(arguments: Vec<OsString>) -> ExitCode {
    run(&arguments).unwrap_or_else(|error| {
        eprintln!("xarch: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let [context, tool, arguments @ ..] = arguments else {
        bail!("`__tool` is for the scripts that xarch writes");
    };
    let context: Context = serde_json::from_slice(&fs::read(context)?)?;
    let provisioner = Provisioner::new(context.settings.clone(), Arc::new(|_| {}))?.thorough();
    let arch = &context.arch;
    let mut command = match tool.to_str().unwrap_or_default() {
        "link" => return link::link(&context, &provisioner, arguments),
        driver @ ("gcc" | "g++" | "cpp") => {
            let mut command = provisioner.c_compiler(arch, driver)?.command();
            for hosts in ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"] {
                command.env_remove(hosts);
            }
            command
        }
        "cmake" => provisioner.host_or_debian("cmake", "cmake", "cmake")?.command(),
        "pkg-config" => pkg_config(&context, &provisioner)?,
        name => provisioner.binutil(arch, name)?.command(),
    };
    let error = command.args(arguments).exec();
    Err(error).with_context(|| format!("cannot start {}", command.get_program().display()))
}

fn pkg_config(context: &Context, provisioner: &Provisioner) -> Result<Command> {
    let shared = context.sysroot.join("usr/share");
    let dirs = context.library_dirs.iter().chain([&shared]).map(|dir| dir.join("pkgconfig"));
    let dirs = std::env::join_paths(dirs)
        .context("pkg-config cannot search a cache whose path has a colon")?;
    let mut command = provisioner.host_or_debian("pkg-config", "pkgconf-bin", "pkgconf")?.command();
    command.env("PKG_CONFIG_LIBDIR", dirs).env("PKG_CONFIG_SYSROOT_DIR", &context.sysroot);
    Ok(command)
}
