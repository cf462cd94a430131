//! The two settings of cargo's that we must know ourselves. No library follows `--config` and
//! `include`, so this reads the files in cargo's order.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;
use camino::Utf8Path;
use toml::{Table, Value};

use crate::process::Environment;

#[derive(Debug, Default)]
pub struct CargoConfig {
    env: BTreeMap<String, Variable>,
    /// Whether a build without `--target` might not be for the host.
    pub has_default_target: bool,
}

/// Cargo merges these field by field.
#[derive(Debug, Default)]
struct Variable {
    value: String,
    force: bool,
    relative: bool,
    /// The folder that holds `.cargo`, where the value was given.
    base: PathBuf,
}

impl CargoConfig {
    /// Call this after cargo has accepted the same files, and so ruled out a cycle of includes.
    pub fn load(cwd: &Utf8Path, overrides: &[String]) -> anyhow::Result<CargoConfig> {
        let cwd = cwd.as_std_path();
        let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        let nearest_first: Vec<PathBuf> =
            cwd.ancestors().map(|dir| dir.join(".cargo")).chain(home).collect();

        let has_default_target = std::env::var_os("CARGO_BUILD_TARGET").is_some();
        let mut config = CargoConfig { has_default_target, ..CargoConfig::default() };
        for folder in nearest_first.iter().rev() {
            if let Some(file) =
                ["config", "config.toml"].iter().map(|name| folder.join(name)).find(|f| f.is_file())
            {
                config.add_file(&file)?;
            }
        }
        for text in overrides {
            match cwd.join(text) {
                file if file.is_file() => config.add_file(&file)?,
                _ => config.add(
                    &text.parse().with_context(|| format!("in --config {text}"))?,
                    cwd,
                    cwd,
                )?,
            }
        }
        Ok(config)
    }

    fn add_file(&mut self, path: &Path) -> anyhow::Result<()> {
        let read = || anyhow::Ok(std::fs::read_to_string(path)?.parse::<Table>()?);
        let table = read().with_context(|| format!("cannot read {}", path.display()))?;
        let folder = path.parent().unwrap_or(path);
        self.add(&table, folder, folder.parent().unwrap_or(folder))
    }

    fn add(&mut self, table: &Table, folder: &Path, base: &Path) -> anyhow::Result<()> {
        for include in table.get("include").and_then(Value::as_array).into_iter().flatten() {
            let path =
                include.get("path").unwrap_or(include).as_str().map(|path| folder.join(path));
            if let Some(path) = path.filter(|path| path.is_file()) {
                self.add_file(&path)?;
            }
        }
        self.has_default_target |=
            table.get("build").and_then(|build| build.get("target")).is_some();
        for (name, given) in table.get("env").and_then(Value::as_table).into_iter().flatten() {
            let variable = self.env.entry(name.clone()).or_default();
            if let Some(value) = given.get("value").unwrap_or(given).as_str() {
                (variable.value, variable.base) = (value.to_owned(), base.to_owned());
            }
            let switch = |key| given.get(key).and_then(Value::as_bool);
            variable.force = switch("force").unwrap_or(variable.force);
            variable.relative = switch("relative").unwrap_or(variable.relative);
        }
        Ok(())
    }

    /// Adds the `[env]` table to the user's variables.
    pub fn apply(&self, env: &mut Environment) {
        for (name, variable) in &self.env {
            let name = OsString::from(name);
            if variable.force || !env.contains_key(&name) {
                let Variable { value, base, relative, .. } = variable;
                env.insert(name, if *relative { base.join(value).into() } else { value.into() });
            }
        }
    }
}
