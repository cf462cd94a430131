//! `doctor`: what works on this host, and why not. It fetches no part.

use std::fmt::Write;
use std::process::Command;

use anyhow::{Context, ensure};
use indicatif::HumanBytes;
use xarch_images::{Arch, NotCached, Provisioner};

use super::session::Session;
use super::setup::PlaceArgs;
use crate::machine::system;
use crate::model::Code;
use crate::plan::{Backend, Machine, MachineArgs};
use crate::process::children::{self, ChildRoute};
use crate::report::summary::{ERROR, GOOD, WARNING};
use crate::report::terminal;
use crate::report::terminal::Verbosity;

#[derive(Debug, clap::Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    place: PlaceArgs,
    #[command(flatten)]
    machines: MachineArgs,
}

#[derive(Default)]
struct Findings {
    text: String,
    problems: usize,
}

impl Findings {
    fn add(&mut self, subject: &str, finding: anyhow::Result<String>) {
        let (style, verdict, detail) = match finding {
            Ok(detail) => (GOOD, "ok", detail),
            Err(error) if error.is::<NotCached>() => {
                (WARNING, "later", format!("{error}; the first use fetches it"))
            }
            Err(error) => {
                self.problems += 1;
                (ERROR, "PROBLEM", format!("{error:#}"))
            }
        };
        let detail = detail.replace('\n', "\n        ");
        let _ = writeln!(self.text, "{style}{verdict:>7}{style:#} {subject}: {detail}");
    }
}

pub fn doctor(args: &DoctorArgs) -> anyhow::Result<Code> {
    let session = args.place.open(Verbosity::Quiet)?;
    let machines = session.resolve(&args.machines)?;
    let cached = session.site().provisioner.cached_only().thorough();
    let mut findings = Findings::default();
    let toolchain = session.site().toolchain();
    findings.add(
        "Rust",
        session.site().toolchain().map(|it| {
            let linker = if it.lld().is_some() {
                "rust-lld"
            } else {
                "Debian's GNU ld, as it has no rust-lld"
            };
            format!("{} in {}, linking with {linker}", it.version, it.sysroot.display())
        }),
    );
    findings.add("cache", cache(&cached));
    findings.add("mirror", mirror(&session));
    findings.add("tests' child processes", child_processes());

    let mut seen = Vec::new();
    for (machine, arch) in machines.iter().filter_map(|machine| Some((machine, machine.arch()?))) {
        if seen.contains(&&arch.name) {
            continue;
        }
        seen.push(&arch.name);
        let mut add =
            |subject: &str, finding| findings.add(&format!("{} {subject}", arch.name), finding);
        if let Ok(toolchain) = &toolchain {
            add("standard library", cached.std_origin(arch, toolchain));
        }
        add("user mode", user_mode(&cached, arch, machine));
        add(
            "C compiler",
            cached.c_compiler(arch, "gcc").and_then(|it| first_line(it.command().arg("--version"))),
        );
        for size in arch.system.iter().flat_map(|system| &system.page_sizes) {
            add(
                &format!("system mode, {size} pages"),
                system_mode(&cached, &machine.with(Backend::System(*size))),
            );
        }
    }
    session.view.clear();
    terminal::print(&findings.text);
    Ok(if findings.problems == 0 { Code::Success } else { Code::Setup })
}

fn cache(provisioner: &Provisioner) -> anyhow::Result<String> {
    let dir = provisioner.cache_dir();
    let existing = dir.ancestors().find(|dir| dir.exists()).unwrap_or(dir);
    let cure = "set XARCH_CACHE_DIR to another folder";
    tempfile::tempfile_in(existing)
        .with_context(|| format!("cannot write in {}; {cure}", existing.display()))?;
    let disk = nix::sys::statvfs::statvfs(existing)?;
    let runs_programs = !disk.flags().contains(nix::sys::statvfs::FsFlags::ST_NOEXEC);
    ensure!(runs_programs, "{} is on a file system that runs no programs; {cure}", dir.display());
    let free = disk.blocks_available() * disk.fragment_size();
    Ok(format!(
        "{} in {}, and {} free",
        HumanBytes(provisioner.cache_size()),
        dir.display(),
        HumanBytes(free)
    ))
}

fn mirror(session: &Session) -> anyhow::Result<String> {
    let provisioner = &session.site().provisioner;
    let address = provisioner.mirror()?;
    // What stands before an `@` is a password.
    let shown = address.rsplit('@').next().unwrap_or(&address);
    if provisioner.settings().offline {
        return Ok(format!("{shown}, not tried offline"));
    }
    provisioner.check_mirror().map(|()| format!("{shown} answers, and its signature is good"))
}

fn child_processes() -> anyhow::Result<String> {
    let route = children::available_route()?;
    ensure!(!matches!(route, ChildRoute::Unavailable), "{route}");
    Ok(route.to_string())
}

/// Runs the target's loader, which needs both the emulator and the sysroot.
fn user_mode(cached: &Provisioner, arch: &Arch, machine: &Machine) -> anyhow::Result<String> {
    let emulator = cached.user_emulator(arch)?;
    let loader = emulator.prefix.join(arch.loader.strip_prefix("/")?);
    first_line(
        Command::new(&emulator.qemu).args(["-cpu", &machine.cpu.qemu]).arg(loader).arg("--version"),
    )?;
    Ok(format!("QEMU {}, C library {}", emulator.version, cached.sysroot(arch)?.version))
}

fn system_mode(cached: &Provisioner, machine: &Machine) -> anyhow::Result<String> {
    let parts = system::Parts::fetch(cached, &crate::machine::hardware(machine)?)?;
    first_line(parts.emulator.program.command().arg("--version"))?;
    Ok(format!("QEMU {}, Linux {}", parts.emulator.version, parts.kernel.version))
}

fn first_line(command: &mut Command) -> anyhow::Result<String> {
    xarch_images::output_lines(command)?.into_iter().next().context("it printed nothing")
}
