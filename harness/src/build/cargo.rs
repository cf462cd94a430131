//! Calls cargo, and reads what it says.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use camino::Utf8Path;
use cargo_metadata::{Artifact, Message};

use super::{Builder, record};
use crate::event::{Event, Events};
use crate::model::{Code, Failure};
use crate::plan::CargoCommand;
use crate::process::local::Local;
use crate::process::output::for_each_line;
use crate::process::{Ending, Process, Stream};
use crate::tasks::Cancel;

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

/// Shows each of the compiler's messages once, however many builds repeat it.
#[derive(Clone)]
pub struct Console {
    events: Events,
    shown: Arc<Mutex<HashSet<String>>>,
}

impl Console {
    pub fn new(events: Events) -> Console {
        Console { events, shown: Arc::default() }
    }

    fn show_once(&self, text: &str) {
        if self.shown.lock().unwrap().insert(text.to_owned()) {
            self.events.emit(Event::ToolOutput(text.to_owned()));
        }
    }
}

/// What one run of cargo made, and what it would have run.
#[derive(Default)]
pub(super) struct Account {
    pub executables: Vec<Artifact>,
    /// Without the variables that we had given cargo.
    pub commands: Vec<Process>,
}

/// What the user sees of a line of cargo's standard output.
enum Telling {
    Never,
    OnlyAsData,
    Once(String),
    AsItIs,
}

impl Builder {
    /// Runs `command` with `more` arguments, standing in for all that it would start afterwards.
    pub(super) fn run_cargo(
        &self,
        command: CargoCommand,
        more: Vec<String>,
        console: &Console,
        cancel: &Cancel,
    ) -> anyhow::Result<Account> {
        if let Some(arch) = &self.build.arch {
            let folder = self.own_build_dir.as_ref().unwrap_or(&self.target_dir);
            select_compiler_cache(folder, &arch.name);
        }
        let cargo = self.cargo(command).with_args(more);
        let (mut account, mut is_misuse) = (Account::default(), false);
        let on_line = |stream, line: String| match stream {
            Stream::Stdout => {
                let shown = account.read(&line);
                match (shown, self.args.messages.are_for_a_program()) {
                    (Telling::Never, _) | (Telling::OnlyAsData, false) => {}
                    (_, true) => console.events.emit(Event::Output(line)),
                    (Telling::Once(text), false) => console.show_once(&text),
                    (Telling::AsItIs, false) => console.events.emit(Event::ToolOutput(line)),
                }
            }
            _ => {
                let plain = anstream::adapter::strip_str(&line).to_string();
                is_misuse |= plain.starts_with("error:")
                    && USAGE_COMPLAINTS.iter().any(|words| plain.contains(words));
                if !is_untrue_or_repeated(&plain) {
                    console.events.emit(Event::ToolOutput(line));
                }
            }
        };
        let ending = for_each_line(&Local::tools(), &cargo, Duration::MAX, cancel, on_line)?;
        let (code, what) = match ending.context("cargo has no time limit")? {
            Ending::Code(0) => {
                account.commands.iter_mut().for_each(|it| self.remove_our_variables(&cargo, it));
                return Ok(account);
            }
            Ending::Code(_) if is_misuse => (Code::Usage, "cargo refused the options".to_owned()),
            Ending::Code(_) => {
                (Code::BuildFailed, format!("the build for {} failed", self.build.label()))
            }
            ending => anyhow::bail!("cargo {ending}"),
        };
        Err(Failure::new(code, format!("{what}: see cargo's message above")).into())
    }

    fn cargo(&self, command: CargoCommand) -> Process {
        let project = self.project();
        let name = match command {
            CargoCommand::Test => "test",
            CargoCommand::Bench => "bench",
            CargoCommand::Run => "run",
        };
        let mut arguments = vec![name.to_owned(), format!("--target-dir={}", self.target_dir)];
        arguments
            .extend(self.args.messages.arguments(anstream::AutoStream::choice(&std::io::stderr())));
        arguments.extend([self.args.build_arguments(), self.build.packages.arguments()].concat());
        arguments.extend(self.build.extra_features.iter().map(|it| format!("--features={it}")));
        if self.cross.is_some() || project.has_default_target() {
            arguments.push(format!("--target={}", self.triple()));
        }
        arguments.extend(self.args.quiet.then(|| "--quiet".into()));
        if self.args.fast {
            let profile = self.args.profile_for(command);
            arguments.push(format!("--config=profile.{profile}.opt-level=1"));
        }
        if let Some(folder) = &self.own_build_dir {
            let folder = toml::Value::from(folder.as_str());
            arguments.push(format!("--config=build.build-dir={folder}"));
        }
        let mut cargo = project.cargo.with_args(arguments);
        cargo.env.extend(self.cross.iter().flat_map(|cross| cross.env.clone()));

        // A proc macro's tests are built for the host. Unlike `--config`, a variable replaces the
        // user's runner, whether that is a string or an array.
        for triple in [self.triple(), &project.toolchain.host] {
            let runner = format!("{} {}", record::own_path(), record::ROLE);
            cargo.env.insert(xarch_images::target_variable(triple, "runner").into(), runner.into());
        }
        let rustdoc = cargo.env.insert("RUSTDOC".into(), record::own_path().into());
        let rustdoc = rustdoc.unwrap_or_else(|| project.toolchain.rustdoc.clone().into());
        cargo.env.insert(record::AS_RUSTDOC.into(), rustdoc);
        cargo
    }

    /// Puts back the user's value of each variable that `command` has only inherited from us.
    fn remove_our_variables(&self, cargo: &Process, command: &mut Process) {
        let users = &self.project().cargo.env;
        for (name, value) in &cargo.env {
            if command.env.get(name) == Some(value) {
                match users.get(name) {
                    Some(value) => command.env.insert(name.clone(), value.clone()),
                    None => command.env.remove(name),
                };
            }
        }
    }
}

/// Cargo remembers its answers from one compiler for each build folder, and our architectures share
/// a folder but not a compiler. It checks whose answers it finds, so this is only a hint.
pub(super) fn select_compiler_cache(folder: &Utf8Path, compiler: &str) {
    let link = folder.join(".rustc_info.json");
    let _ = std::fs::remove_file(&link);
    let _ = std::os::unix::fs::symlink(format!(".rustc_info.{compiler}.json"), link);
}

/// Whether a line of cargo's is about what only a stand-in does, or repeats our own progress.
fn is_untrue_or_repeated(line: &str) -> bool {
    // With `--verbose`, cargo also shows the compilers that it runs.
    let is_about_a_test = |what: &str| !what.starts_with('`') || what.contains(&record::own_path());
    line.strip_prefix("     Running ").is_some_and(is_about_a_test)
        || ["    Finished ", "   Doc-tests "].iter().any(|start| line.starts_with(start))
}

impl Account {
    fn read(&mut self, line: &str) -> Telling {
        if let Some(process) = record::parse(line) {
            self.commands.push(process);
            return Telling::Never;
        }
        match serde_json::from_str(line) {
            Ok(Message::CompilerArtifact(artifact)) if artifact.executable.is_some() => {
                self.executables.push(artifact);
                Telling::OnlyAsData
            }
            Ok(Message::CompilerMessage(message)) => Telling::Once(message.message.to_string()),
            Ok(_) => Telling::OnlyAsData,
            // A proc macro may print.
            Err(_) => Telling::AsItIs,
        }
    }
}
