//! `env`: the variables with which plain cargo builds and runs for one machine.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use anyhow::Context;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::cargo::{ToolchainArgs, Toolchains};
use crate::model::Code;
use crate::plan::shell_words;
use crate::process::Environment;
use crate::project::TARGET_VARIABLE;
use crate::report::terminal;
use crate::tasks::Cancel;

/// Holds the [`Exports`] that are in force, as JSON.
const RECORD: &str = "XARCH_ENV";

#[derive(Debug, clap::Args)]
pub struct EnvArgs {
    /// Print a JSON object of the variables, for an editor's settings
    #[arg(long)]
    json: bool,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<Utf8PathBuf>,
    /// Do not use the network
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    toolchain: ToolchainArgs,
}

/// What `env` has changed in a shell. xarch looks past it, or it would take its own compiler for the
/// user's, and wrap that once more on each run.
#[derive(Default, Serialize, Deserialize)]
pub struct Exports(BTreeMap<String, Change>);

#[derive(Serialize, Deserialize)]
struct Change {
    before: Option<String>,
    after: String,
}

impl Exports {
    pub fn in_force(env: &Environment) -> Exports {
        let record = env.get(OsStr::new(RECORD)).map(|json| json.as_encoded_bytes());
        record.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default()
    }

    fn between(before: &Environment, after: &Environment) -> anyhow::Result<Exports> {
        let text = |text: &OsString| {
            text.to_str().map(str::to_owned).with_context(|| format!("{text:?} is not UTF-8"))
        };
        let changed = after.iter().filter(|(name, value)| before.get(*name) != Some(value));
        let change = |(name, value)| {
            let before = before.get(name).map(text).transpose()?;
            Ok((text(name)?, Change { before, after: text(value)? }))
        };
        changed.map(change).collect::<anyhow::Result<_>>().map(Exports)
    }

    /// The target stays, as the user's choice of machine, and so does what the user has changed since.
    pub fn undo(&self, env: &mut Environment) {
        for (name, Change { before, after }) in &self.0 {
            if name != TARGET_VARIABLE && env.get(OsStr::new(name)).is_some_and(|it| it == &**after)
            {
                match before {
                    Some(before) => env.insert(name.into(), before.into()),
                    None => env.remove(OsStr::new(name)),
                };
            }
        }
    }

    pub fn redo(&self, env: &mut Environment) {
        for (name, Change { before, after }) in &self.0 {
            if env.get(OsStr::new(name)).map(|it| it.as_os_str()) == before.as_ref().map(OsStr::new)
            {
                env.insert(name.into(), after.into());
            }
        }
    }
}

pub fn env(args: &EnvArgs) -> anyhow::Result<Code> {
    let manifest = args.manifest_path.iter().map(|path| format!("--manifest-path={path}").into());
    let words: Vec<OsString> = manifest.chain(args.offline.then(|| "--offline".into())).collect();
    let toolchains = Toolchains::open(&args.toolchain, &words)?;
    let machine = toolchains.session.resolve_one(&args.toolchain.machines)?;
    let (mut wanted, _) = toolchains.prepare(&machine)?.wait(&Cancel::default())?;
    toolchains.session.view.clear();

    let mut users = toolchains.session.site().env.clone();
    let earlier = Exports::in_force(&users);
    if let Some(Change { before, .. }) = earlier.0.get(TARGET_VARIABLE) {
        let name = OsString::from(TARGET_VARIABLE);
        users.remove(&name);
        users.extend(before.iter().map(|before| (name.clone(), before.into())));
        if machine.arch().is_none() && before.is_none() {
            wanted.remove(&name);
        }
    }
    let exports = Exports::between(&users, &wanted)?;
    let mut values: BTreeMap<&str, Option<String>> = BTreeMap::new();
    if !args.json {
        let current = |name: &str| Some(wanted.get(OsStr::new(name))?.to_str()?.to_owned());
        values.extend(earlier.0.keys().map(|name| (name.as_str(), current(name))));
    }
    values.extend(exports.0.iter().map(|(name, it)| (name.as_str(), Some(it.after.clone()))));
    if !exports.0.is_empty() || !args.json {
        let record = serde_json::to_string(&exports)?;
        values.insert(RECORD, Some(record).filter(|_| !exports.0.is_empty()));
    }
    let line = |(name, value): (&&str, &Option<String>)| match value {
        Some(value) => format!("export {name}={}\n", shell_words(std::slice::from_ref(value))),
        None => format!("unset {name}\n"),
    };
    terminal::print(&match args.json {
        true => serde_json::to_string_pretty(&values)? + "\n",
        false => values.iter().map(line).collect(),
    });
    Ok(Code::Success)
}
