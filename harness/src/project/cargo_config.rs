//! The few settings of cargo's that we must know ourselves, as cargo gives them.

use std::path::{Path, PathBuf};

use xarch_images::Compilers;

use crate::process::Process;

#[derive(Debug, Default)]
pub struct CargoConfig {
    /// `build.rustc` and `build.rustdoc`.
    pub compilers: Compilers,
    /// `build.target`, in files and `--config`.
    pub targets: Vec<String>,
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
            targets: strings_in(&answer, "build.target"),
        })
    }
}

/// Reads a string, or an array with an item on each line. The origins are TOML's comments.
fn strings_in(answer: &str, key: &str) -> Vec<String> {
    let start = format!("{key} = ");
    let mut lines = answer.lines().skip_while(|line| !line.starts_with(&start));
    let first = lines.next().and_then(|line| line.strip_prefix(&start)).unwrap_or_default();
    let items = match first {
        "[" => Vec::from_iter(lines.take_while(|line| *line != "]")).join("\n"),
        single => single.to_owned(),
    };
    let list = format!("[{items}\n]").parse::<toml::Value>();
    list.and_then(toml::Value::try_into).unwrap_or_default()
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
