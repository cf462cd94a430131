//! Runs cargo for one architecture, and turns what it announces into processes to start.

mod cargo_config;
pub mod doctests;
mod environment;
mod gate;
mod project;
pub mod record;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Artifact, Message};
use xarch_images::{CrossBuild, CrossOptions};

use self::doctests::Library;
use self::environment::Scripts;
use self::gate::Gate;
pub use self::project::Project;
use crate::cancel::Cancel;
use crate::event::{Event, Events};
use crate::exit::Failure;
use crate::machine::local::Local;
use crate::machine::output::{capture, for_each_line};
use crate::machine::{Ending, Environment, Process, Stream};
use crate::plan::{BinaryId, Build, CargoArgs, TargetArgs};
use crate::report::model::{Kind, Stage};
use crate::session::Session;

/// Complaints of cargo's that are about the command line, not the code.
const USAGE_COMPLAINTS: [&str; 9] = [
    "did not match any packages",
    "not found in workspace",
    " target named `",
    "no library targets found",
    "does not contain th",
    "none of the selected packages contains",
    "` is not defined",
    "could not determine which binary to run",
    "a bin target must be available",
];

/// A test binary, ready to start.
#[derive(Clone, Debug)]
pub struct Binary {
    pub id: BinaryId,
    /// Without arguments, in the folder and environment that cargo would give it.
    pub process: Process,
    pub uses_libtest: bool,
    /// Whether its libtest takes `-Z unstable-options` unasked.
    pub has_unstable_options: bool,
    /// A proc macro's, in a build for another machine.
    pub needs_host: bool,
}

/// Cargo said no.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub stage: Stage,
    pub message: String,
}

impl Refusal {
    /// Gives an error from a [`Builder`] its exit code.
    pub fn into_failure(error: anyhow::Error) -> Failure {
        let stage = error
            .downcast_ref::<Refusal>()
            .map_or(Stage::Setup, |refusal| refusal.stage);
        Failure::new(stage.into(), error)
    }
}

/// The cargo command whose artifacts are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Test,
    Bench,
    Run,
}

pub struct Builder {
    session: Arc<Session>,
    pub build: Build,
    args: CargoArgs,
    cross: Option<CrossBuild>,
    target_dir: Utf8PathBuf,
    /// The `CARGO` that a test sees.
    cargo_for_tests: PathBuf,
    scripts: Mutex<Scripts>,
}

/// Shows each of the compiler's messages once, however many builds repeat it.
#[derive(Clone)]
pub struct Console {
    events: Events,
    shown: Arc<Mutex<HashSet<String>>>,
}

impl Console {
    pub fn new(events: Events) -> Console {
        Console {
            events,
            shown: Arc::default(),
        }
    }

    fn show_once(&self, text: &str) {
        if self.shown.lock().unwrap().insert(text.to_owned()) {
            self.events.emit(Event::ToolOutput(text.to_owned()));
        }
    }
}

enum News {
    Artifact(Box<Artifact>),
    Compiling,
    Command(Process),
}

impl Builder {
    /// Provisions all that the build needs.
    pub fn prepare(
        session: Arc<Session>,
        build: Build,
        args: CargoArgs,
    ) -> anyhow::Result<Builder> {
        let project = session.project()?;
        let target_dir = target_dir(project, &build, &args);
        let mut cargo_for_tests = project.toolchain.cargo.clone();
        let mut cross = None;
        if let Some(arch) = &build.arch {
            let tools_dir = target_dir.join("tools").into_std_path_buf();
            std::fs::create_dir_all(&tools_dir).with_context(|| {
                format!(
                    "cannot create {}: name a writable folder with --target-dir",
                    tools_dir.display()
                )
            })?;
            let wrapper = tools_dir.join(&arch.triple).join("cargo");
            let options = CrossOptions {
                tools_dir,
                harness_exe: std::env::current_exe()?,
                target_cpu: build.target_cpu.clone(),
            };
            let parts = cross.insert(session.provisioner.cross_build(
                arch,
                &project.toolchain,
                &options,
            )?);
            write_cargo_wrapper(&wrapper, &cargo_for_tests, &parts.env)?;
            cargo_for_tests = wrapper;
        }
        Ok(Builder {
            session,
            build,
            args,
            cross,
            target_dir,
            cargo_for_tests,
            scripts: Mutex::default(),
        })
    }

    fn project(&self) -> &Project {
        self.session.project().expect("`prepare` has checked")
    }

    /// The CPU that the code is compiled for.
    pub fn target_cpu(&self) -> Option<String> {
        self.build
            .target_cpu
            .clone()
            .or_else(|| Some(self.build.arch.as_ref()?.baseline_cpu.clone()))
    }

    pub fn parts(&self) -> BTreeMap<String, String> {
        self.cross
            .as_ref()
            .map(|cross| cross.parts.clone())
            .unwrap_or_default()
    }

    fn triple(&self) -> &str {
        self.build
            .arch
            .as_ref()
            .map_or(&self.project().toolchain.host, |arch| &arch.triple)
    }

    fn cargo(&self, purpose: Purpose) -> Process {
        let project = self.project();
        let (command, default_profile) = match purpose {
            Purpose::Test => ("test", "test"),
            Purpose::Bench => ("bench", "bench"),
            Purpose::Run => ("run", "dev"),
        };
        let mut arguments = vec![
            command.to_owned(),
            format!("--target-dir={}", self.target_dir),
        ];
        if std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none() {
            arguments.extend([
                "--color=always".into(),
                "--message-format=json-diagnostic-rendered-ansi".into(),
            ]);
        } else {
            arguments.push("--message-format=json".into());
        }
        arguments.extend([self.args.build_arguments(), self.build.packages.arguments()].concat());
        arguments.extend(
            self.build
                .extra_features
                .iter()
                .map(|feature| format!("--features={feature}")),
        );
        if self.cross.is_some() || project.cargo_config.has_default_target {
            arguments.push(format!("--target={}", self.triple()));
        }
        if self.args.fast {
            arguments.push(format!(
                "--config=profile.{}.opt-level=1",
                self.args.profile_or(default_profile)
            ));
        }
        let mut process = project.cargo.with_args(arguments);
        process
            .env
            .extend(self.cross.iter().flat_map(|cross| cross.env.clone()));
        process
    }

    fn run_cargo(
        &self,
        process: &Process,
        console: &Console,
        cancel: &Cancel,
        mut on_news: impl FnMut(News) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (mut handled, mut stage) = (Ok(()), Stage::Build);
        let ending = for_each_line(
            &Local::tools(),
            process,
            Duration::MAX,
            cancel,
            |stream, line| {
                let news = match stream {
                    Stream::Stdout => self.read_message(&line, console),
                    _ => {
                        if line.contains("error")
                            && USAGE_COMPLAINTS.iter().any(|words| line.contains(words))
                        {
                            stage = Stage::Usage;
                        }
                        // Our own progress line says that the build is over.
                        if !["Finished", "Doc-tests", "Running"]
                            .iter()
                            .any(|word| line.trim_start().contains(word))
                        {
                            console.events.emit(Event::ToolOutput(line.clone()));
                        }
                        line.contains("Compiling").then_some(News::Compiling)
                    }
                };
                if let (Some(news), Ok(())) = (news, &handled) {
                    handled = on_news(news);
                }
            },
        )?;
        let message = match (ending.context("cargo has no time limit")?, stage) {
            (Ending::Code(0), _) => return handled,
            (Ending::Code(_), Stage::Usage) => {
                "cargo refused the options: see its message above".to_owned()
            }
            (Ending::Code(_), _) => format!(
                "the build for {} failed: see cargo's message above",
                self.build.label()
            ),
            (ending, _) => anyhow::bail!("cargo {ending}"),
        };
        Err(Refusal { stage, message }.into())
    }

    fn read_message(&self, line: &str, console: &Console) -> Option<News> {
        if let Some(process) = record::parse(line) {
            return Some(News::Command(process));
        }
        match serde_json::from_str(line) {
            Ok(Message::CompilerArtifact(artifact)) => {
                return Some(News::Artifact(Box::new(artifact)));
            }
            Ok(Message::BuildScriptExecuted(script)) => self.scripts.lock().unwrap().add(script),
            Ok(Message::CompilerMessage(message)) => {
                console.show_once(&message.message.to_string())
            }
            Ok(_) => {}
            // A proc macro may print.
            Err(_) => console.events.emit(Event::ToolOutput(line.to_owned())),
        }
        None
    }

    /// Builds test or benchmark binaries, and hands them over while cargo is still at work.
    pub fn binaries(
        &self,
        purpose: Purpose,
        targets: &TargetArgs,
        filter: Option<&str>,
        console: &Console,
        cancel: &Cancel,
        mut on_binaries: impl FnMut(Vec<Binary>),
    ) -> anyhow::Result<()> {
        let cargo = self
            .cargo(purpose)
            .with_args(["--no-run"])
            .with_args(targets.arguments())
            .with_args(filter);
        let chosen = self
            .project()
            .metadata
            .packages
            .iter()
            .filter(|p| self.build.members.contains(&p.name));
        let mut gate = Gate::new(chosen, targets, filter.is_some());
        let mut release = |artifacts: Vec<Artifact>, gate: &Gate| {
            on_binaries(
                artifacts
                    .iter()
                    .map(|artifact| self.binary(artifact, gate))
                    .collect::<Result<_, _>>()?,
            );
            anyhow::Ok(())
        };
        self.run_cargo(&cargo, console, cancel, |news| {
            match news {
                News::Artifact(artifact) => gate.add(*artifact),
                News::Compiling => gate.note_compiling(),
                News::Command(_) => {}
            }
            release(gate.take_ready(), &gate)
        })?;
        release(gate.take_all(), &gate)
    }

    fn binary(&self, artifact: &Artifact, gate: &Gate) -> anyhow::Result<Binary> {
        let project = self.project();
        let package = project.package(&artifact.manifest_path)?;
        let executable = artifact
            .executable
            .as_ref()
            .context("a test has an executable")?;
        let output = executable
            .ancestors()
            .nth(2)
            .context("an executable lies in a profile's folder")?;
        let needs_host = self.cross.is_some() && artifact.target.is_proc_macro();
        let kind = project::kind_of(&artifact.target);

        let mut env = project.cargo.env.clone();
        project.cargo_config.apply(&mut env);
        environment::describe_package(&package, &mut env)?;
        self.scripts
            .lock()
            .unwrap()
            .apply(&package, output, &mut env);
        if matches!(kind, Kind::Test | Kind::Bench) {
            let programs = gate.programs_of(&package.id);
            env.extend(
                programs.map(|(name, path)| (format!("CARGO_BIN_EXE_{name}").into(), path.into())),
            );
        }
        self.finish_environment(output, needs_host, &mut env);
        let cwd = package
            .manifest_path
            .parent()
            .context("a manifest lies in a folder")?;
        Ok(Binary {
            id: BinaryId {
                package: package.name.to_string(),
                kind,
                name: artifact.target.name.clone(),
            },
            process: Process {
                program: executable.into(),
                args: Vec::new(),
                cwd: cwd.into(),
                env,
            },
            uses_libtest: project::uses_libtest(&package, &artifact.target)?,
            has_unstable_options: project.toolchain.is_nightly
                || !needs_host
                    && self
                        .cross
                        .as_ref()
                        .is_some_and(|cross| cross.std_accepts_unstable_options),
            needs_host,
        })
    }

    fn finish_environment(&self, output: &Utf8Path, needs_host: bool, env: &mut Environment) {
        let toolchain = &self.project().toolchain;
        let (cargo, std_dir) = match self.cross.as_ref().filter(|_| !needs_host) {
            Some(cross) => (&self.cargo_for_tests, cross.std_library_dir.clone()),
            None => (
                &toolchain.cargo,
                toolchain
                    .sysroot
                    .join("lib/rustlib")
                    .join(&toolchain.host)
                    .join("lib"),
            ),
        };
        env.insert("CARGO".into(), cargo.into());
        self.scripts
            .lock()
            .unwrap()
            .extend_library_path(output, std_dir, env);
    }

    /// The commands that cargo would run, with the variables that `cargo` has beyond the user's.
    fn record(
        &self,
        cargo: &Process,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Vec<Process>> {
        let mut commands = Vec::new();
        self.run_cargo(cargo, console, cancel, |news| {
            if let News::Command(command) = news {
                commands.push(command);
            }
            Ok(())
        })?;
        Ok(commands)
    }

    /// `env` without the variables that we added to `cargo`'s.
    fn without_ours(&self, cargo: &Process, mut env: Environment) -> Environment {
        let users = &self.project().cargo.env;
        for name in cargo
            .env
            .iter()
            .filter(|(name, value)| users.get(*name) != Some(value))
            .map(|(name, _)| name)
        {
            match users.get(name) {
                Some(value) => env.insert(name.clone(), value.clone()),
                None => env.remove(name),
            };
        }
        env
    }

    /// Compiles one source file of ours into a shared library for this build's machines.
    pub fn helper_library(
        &self,
        name: &str,
        source: &str,
        for_host: bool,
        cancel: &Cancel,
    ) -> anyhow::Result<Utf8PathBuf> {
        let project = self.project();
        let cross = self.cross.as_ref().filter(|_| !for_host);
        let key = digest(&(
            source,
            &project.toolchain.version,
            cross.map(|cross| &cross.linker),
        ));
        let folder = project.target_dir.join(format!("xarch/helpers/{key:016x}"));
        let _lock = lock_folder(&folder)?;
        let (file, library) = (
            folder.join(format!("{name}.rs")),
            folder.join(format!("lib{name}.so")),
        );
        if !library.exists() {
            std::fs::write(&file, source)?;
            let program = cross
                .map_or(&project.toolchain.rustc, |cross| &cross.rustc)
                .clone();
            let mut rustc = Process {
                program,
                ..project.cargo.clone()
            }
            .with_args([
                "--edition=2024",
                "--crate-type=cdylib",
                "--out-dir",
                folder.as_str(),
                file.as_str(),
            ]);
            if let Some(cross) = cross {
                rustc = rustc.with_args([
                    format!("--target={}", self.triple()),
                    format!("-Clinker={}", cross.linker.display()),
                ]);
            }
            let output = capture(&Local::tools(), &rustc, Duration::MAX, cancel)?;
            anyhow::ensure!(
                output.succeeded(),
                "cannot compile {file}:\n{}",
                output.stderr
            );
        }
        Ok(library)
    }

    /// Builds the program that `cargo run` would start.
    pub fn program(
        &self,
        targets: &TargetArgs,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Process> {
        let mut cargo = self.cargo(Purpose::Run).with_args(targets.arguments());
        let runner = format!(
            "CARGO_TARGET_{}_RUNNER",
            self.triple().to_uppercase().replace(['-', '.'], "_")
        );
        cargo.env.insert(
            runner.into(),
            format!("{} {}", record::own_path(), record::ROLE).into(),
        );
        let program = self
            .record(&cargo, console, cancel)?
            .pop()
            .context("cargo started no program")?;
        Ok(Process {
            env: self.without_ours(&cargo, program.env),
            ..program
        })
    }

    /// Builds the libraries that have doctests. `--doc` also takes those with `doctest = false`.
    pub fn libraries(
        &self,
        even_if_off: bool,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Vec<Library>> {
        let project = self.project();
        let chosen = project
            .metadata
            .packages
            .iter()
            .filter(|p| self.build.members.contains(&p.name));
        let has_outsiders = self.build.packages.package.len() > self.build.members.len();
        if !even_if_off
            && !has_outsiders
            && !chosen
                .flat_map(|package| &package.targets)
                .any(|target| target.doctest)
        {
            return Ok(Vec::new());
        }
        let mut cargo = self.cargo(Purpose::Test).with_args(["--doc"]);
        let cargo_proper = cargo.clone();
        cargo
            .env
            .insert("RUSTDOC".into(), record::own_path().into());
        cargo.env.insert(record::AS_RUSTDOC.into(), "1".into());

        let mut libraries = Vec::new();
        for mut rustdoc in self.record(&cargo, console, cancel)? {
            let manifest = rustdoc
                .env
                .get(&OsString::from("CARGO_MANIFEST_PATH"))
                .and_then(|path| path.to_str());
            let package = project.package(manifest.context("cargo named no manifest")?.into())?;
            let is_library = |target: &&cargo_metadata::Target| {
                project::kind_of(target) == Kind::Lib && !target.is_custom_build()
            };
            let target = package
                .targets
                .iter()
                .find(is_library)
                .context("doctests belong to a library")?;
            if !target.doctest && !even_if_off {
                continue;
            }
            let needs_host = self.cross.is_some() && target.is_proc_macro();
            let mut env = self.without_ours(&cargo, rustdoc.env.clone());
            let (rustc, rustdoc_path) = match &self.cross {
                Some(cross) => (&cross.rustc, &cross.rustdoc),
                None => (&project.toolchain.rustc, &project.toolchain.rustdoc),
            };
            rustdoc.program = rustdoc_path.clone();
            rustdoc.env = env.clone();
            let ours = cargo_proper
                .env
                .iter()
                .filter(|(name, value)| project.cargo.env.get(*name) != Some(value));
            rustdoc
                .env
                .extend(ours.map(|(name, value)| (name.clone(), value.clone())));
            if let Some(output) = doctests::output_folder(&rustdoc) {
                self.finish_environment(&output, needs_host, &mut env);
            }
            libraries.push(Library {
                id: BinaryId {
                    package: package.name.to_string(),
                    kind: Kind::Doc,
                    name: target.name.clone(),
                },
                needs_host,
                triple: if needs_host {
                    project.toolchain.host.clone()
                } else {
                    self.triple().to_owned()
                },
                edition: target.edition.to_string(),
                rustc: rustc.clone(),
                toolchain: project.toolchain.clone(),
                run_env: env,
                folder: self.target_dir.join("xarch-doctests"),
                rustdoc,
            });
        }
        Ok(libraries)
    }
}

/// The host's plain build shares the user's folder, and so their artifacts. Any other has one
/// apart, so that neither side makes the other rebuild.
fn target_dir(project: &Project, build: &Build, args: &CargoArgs) -> Utf8PathBuf {
    let features = (!build.extra_features.is_empty())
        .then(|| format!("{:08x}", digest(&build.extra_features) as u32));
    let traits: Vec<String> = [
        args.fast.then(|| "fast".into()),
        build.target_cpu.clone(),
        features,
    ]
    .into_iter()
    .flatten()
    .collect();
    match (&build.arch, traits.is_empty()) {
        (None, true) => project.target_dir.clone(),
        (_, true) => project.target_dir.join("xarch/default"),
        (_, false) => project.target_dir.join("xarch").join(traits.join("-")),
    }
}

/// Creates `folder`. Other threads and runs that ask for it wait until the result is dropped.
pub fn lock_folder(folder: &Utf8Path) -> anyhow::Result<std::fs::File> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {folder}"))?;
    let lock = std::fs::File::open(folder)?;
    lock.lock()?;
    Ok(lock)
}

/// Names a build product after its inputs.
fn digest(inputs: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    hasher.finish()
}

/// A test such as trybuild's asks `$CARGO` to build for the test's own target.
fn write_cargo_wrapper(
    path: &Path,
    cargo: &Path,
    env: &[(OsString, OsString)],
) -> anyhow::Result<()> {
    let quote =
        |text: &std::ffi::OsStr| shlex::try_quote(&text.to_string_lossy()).map(String::from);
    let mut script = String::from("#!/bin/sh\nexec env");
    for (name, value) in env {
        script += &format!(" {}={}", quote(name)?, quote(value)?);
    }
    script += &format!(" {} \"$@\"\n", quote(cargo.as_os_str())?);
    if std::fs::read(path).is_ok_and(|old| old == script.as_bytes()) {
        return Ok(());
    }
    write_whole(path, script.as_bytes(), 0o755)
}

/// Another run sees the old file or the new one, never a part.
pub fn write_whole(path: &Path, content: &[u8], mode: u32) -> anyhow::Result<()> {
    let write = || {
        let folder = path.parent().context("no folder")?;
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(mode))
            .tempfile_in(folder)?;
        file.write_all(content)?;
        anyhow::Ok(file.into_temp_path().persist(path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
