//! The few settings of cargo's that we must know ourselves, as cargo gives them.

use std::path::{Path, PathBuf};

use xarch_images::Compilers;

use crate::process::Process;

#[derive(Debug, Default)]
pub struct CargoConfig {
    /// `build.rustc` and `build.rustdoc`.
    pub compilers: Compilers,
    /// Whether a build without `--target` might not be for the host.
    pub has_default_target: bool,
}

impl CargoConfig {
    /// `overrides` are the values of `--config`.
    pub fn ask(cargo: &Process, overrides: &[String]) -> anyhow::Result<CargoConfig> {
        let mut question = cargo
            .with_args(["-Zunstable-options", "config", "get", "--show-origin"])
            .with_args(overrides.iter().map(|value| format!("--config={value}")));
        question.env.insert("RUSTC_BOOTSTRAP".into(), "1".into());
        let answer = super::answer_to(&question)?;

        // The answer leaves variables out. They beat the files, and `--config` beats them.
        let setting = |key: &str| {
            let name = format!("CARGO_{}", key.to_uppercase().replace('.', "_"));
            let variable = cargo.env.get(std::ffi::OsStr::new(&name));
            let variable = variable.map(|value| (PathBuf::from(value), cargo.cwd.as_path()));
            match string_in(&answer, key) {
                Some((value, Some(file))) => {
                    variable.or(Some((value, file.ancestors().nth(2).unwrap_or(file))))
                }
                Some((value, None)) => Some((value, cargo.cwd.as_path())),
                None => variable,
            }
        };
        // A bare name is looked up on PATH.
        let program = |key| {
            let (path, base) = setting(key)?;
            Some(if path.components().count() > 1 { base.join(path) } else { path })
        };
        Ok(CargoConfig {
            compilers: Compilers {
                rustc: program("build.rustc"),
                rustdoc: program("build.rustdoc"),
            },
            has_default_target: setting("build.target").is_some()
                || answer.lines().any(|line| line.starts_with("build.target = ")),
        })
    }
}

/// Reads the line `KEY = "VALUE" # ORIGIN`, and gives the origin if it is a file.
fn string_in<'a>(answer: &'a str, key: &str) -> Option<(PathBuf, Option<&'a Path>)> {
    let line = answer.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(" = "))?;
    line.match_indices(" # ").find_map(|(at, mark)| {
        let value: toml::Value = line[..at].parse().ok()?;
        let origin = Path::new(&line[at + mark.len()..]);
        Some((value.as_str()?.into(), origin.is_absolute().then_some(origin)))
    })
}
