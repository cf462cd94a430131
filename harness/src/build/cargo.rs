//! Calls cargo, and reads what it says.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use cargo_metadata::{Artifact, Message};

use super::{Builder, Purpose, record};
use crate::event::{Event, Events};
use crate::model::Code;
use crate::model::Failure;
use crate::process::local::Local;
use crate::process::output::for_each_line;
use crate::process::{Ending, Environment, Process, Stream};
use crate::tasks::Cancel;

/// Cargo's status lines about what only a stand-in does, or what our own progress says.
const UNTRUE_OR_REPEATED: [&str; 3] = ["    Finished ", "   Doc-tests ", "     Running "];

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

pub(super) enum News {
    Artifact(Box<Artifact>),
    Compiling,
    Command(Process),
}

impl Builder {
    pub(super) fn cargo(&self, purpose: Purpose) -> Process {
        let project = self.project();
        let (command, default_profile) = match purpose {
            Purpose::Test => ("test", "test"),
            Purpose::Bench => ("bench", "bench"),
            Purpose::Run => ("run", "dev"),
        };
        let mut arguments = vec![command.to_owned(), format!("--target-dir={}", self.target_dir)];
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
            self.build.extra_features.iter().map(|feature| format!("--features={feature}")),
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
        process.env.extend(self.cross.iter().flat_map(|cross| cross.env.clone()));
        process
    }

    /// Cargo remembers its answers from one compiler for each target folder, and our architectures
    /// share a folder but not a compiler. It checks whose answers it finds, so this is only a hint.
    fn select_compiler_cache(&self) {
        if let Some(arch) = &self.build.arch {
            let link = self.target_dir.join(".rustc_info.json");
            let _ = std::fs::remove_file(&link);
            let _ = std::os::unix::fs::symlink(format!(".rustc_info.{}.json", arch.name), link);
        }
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

    /// The commands that cargo would run, with the variables that `cargo` has beyond the user's.
    pub(super) fn record(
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
    pub(super) fn without_ours(&self, cargo: &Process, mut env: Environment) -> Environment {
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

    pub(super) fn run_cargo(
        &self,
        process: &Process,
        console: &Console,
        cancel: &Cancel,
        mut on_news: impl FnMut(News) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.select_compiler_cache();
        let (mut handled, mut is_misuse) = (Ok(()), false);
        let on_line = |stream, line: String| {
            let news = match stream {
                Stream::Stdout => self.read_message(&line, console),
                _ => {
                    let plain = anstream::adapter::strip_str(&line).to_string();
                    is_misuse |= plain.starts_with("error:")
                        && USAGE_COMPLAINTS.iter().any(|words| plain.contains(words));
                    if !UNTRUE_OR_REPEATED.iter().any(|start| plain.starts_with(start)) {
                        console.events.emit(Event::ToolOutput(line));
                    }
                    plain.starts_with("   Compiling ").then_some(News::Compiling)
                }
            };
            if let (Some(news), Ok(())) = (news, &handled) {
                handled = on_news(news);
            }
        };
        let ending = for_each_line(&Local::tools(), process, Duration::MAX, cancel, on_line)?;
        let (code, what) = match ending.context("cargo has no time limit")? {
            Ending::Code(0) => return handled,
            Ending::Code(_) if is_misuse => (Code::Usage, "cargo refused the options".to_owned()),
            Ending::Code(_) => {
                (Code::BuildFailed, format!("the build for {} failed", self.build.label()))
            }
            ending => anyhow::bail!("cargo {ending}"),
        };
        let message = format!("{what}: see cargo's message above");
        Err(Failure { code, message }.into())
    }
}
