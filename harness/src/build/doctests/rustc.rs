//! Calls rustc as rustdoc would, and reads what it says.

use std::path::PathBuf;
use std::time::Duration;

use camino::Utf8Path;
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};

use super::inputs::prerequisites;
use super::{Library, values_of};
use crate::process::local::Local;
use crate::process::output::{Captured, capture};
use crate::process::{Ending, Process};
use crate::tasks::Cancel;

/// The name of every doctest's crate and program.
pub const PROGRAM: &str = "rust_out";

/// rustdoc's options that it hands on to rustc, each with a value. These choose the target's `cfg`.
pub const TARGET_OPTIONS: [&str; 4] = ["--target", "--sysroot", "--codegen", "-C"];
const OTHER_OPTIONS: [&str; 6] = ["--cfg", "--check-cfg", "--extern", "--library-path", "-L", "-Z"];

/// What GNU ld, gold, lld and mold say when the fault is the program's.
const LINKERS_REFUSALS: [&str; 7] = [
    "undefined symbol",
    "undefined reference",
    "duplicate symbol",
    "multiple definition",
    "unable to find library",
    "cannot find -l",
    "library not found",
];

/// Makes a linker list the files that it read. GNU ld has it from 2.35.
const LIST_INPUTS: &str = "--dependency-file";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Program,
    Metadata,
}

pub struct Compilation {
    /// 0, 1 for errors, or 101 if the compiler crashed.
    pub code: i32,
    /// For people.
    pub output: String,
    errors: Vec<Diagnostic>,
    /// The files that the linker read, if it ran and they are all known.
    pub linked: Option<Vec<PathBuf>>,
}

impl Compilation {
    /// Whether an error is about the source, and so would come again.
    pub fn has_error_in_source(&self) -> bool {
        self.code == 1 && self.errors.iter().any(|it| it.code.is_some() || !it.spans.is_empty())
    }

    pub fn is_refused_by_linker(&self) -> bool {
        LINKERS_REFUSALS.iter().any(|words| self.output.contains(words))
    }

    /// The files that errors point at, directly or through the macros that were expanded there.
    pub fn blamed_files(&self) -> impl Iterator<Item = &str> {
        let spans = self.errors.iter().flat_map(|error| &error.spans);
        spans
            .flat_map(|span| {
                std::iter::successors(Some(span), |it| Some(&it.expansion.as_ref()?.span))
            })
            .map(|span| span.file_name.as_str())
    }
}

impl Library {
    /// rustc, with those of rustdoc's options that are among `options`.
    pub(super) fn rustc_with(&self, options: &[&str]) -> Process {
        let mut rustc =
            Process { program: self.rustc.clone(), args: Vec::new(), ..self.rustdoc.clone() };
        rustc.args.push("-Ccodegen-units=1".into());
        for &option in options {
            let name = if option == "--library-path" { "-L" } else { option };
            let values = values_of(&self.rustdoc, option);
            rustc.args.extend(values.flat_map(|value| [name.into(), value.into()]));
        }
        rustc
    }

    /// The command for a doctest's crate, less its input and product.
    pub(super) fn rustc_for(&self, edition: &str) -> Process {
        self.rustc_with(&[&TARGET_OPTIONS[..], &OTHER_OPTIONS].concat())
            .with_args(values_of(&self.rustdoc, "--doctest-build-arg"))
            .with_args(["--edition", edition, "--crate-name", PROGRAM, "--crate-type=bin"])
    }
}

/// `rustc`, reading its crate from `file` on its standard input.
pub fn fed(rustc: Process, file: &Utf8Path) -> Process {
    Process { program: "/bin/sh".into(), args: Vec::new(), ..rustc.clone() }
        .with_args(["-c", r#"exec "$@" - < "$0""#, file.as_str()])
        .with_args([rustc.program])
        .with_args(rustc.args)
}

/// Compiles into `folder`. A program there is replaced in one step, as another run may be using it.
pub fn compile(
    rustc: &Process,
    product: Goal,
    folder: &Utf8Path,
    cancel: &Cancel,
) -> anyhow::Result<Compilation> {
    let scratch = folder.join("build");
    std::fs::create_dir_all(&scratch)?;
    let rustc = rustc.with_args(["--error-format=json", "--out-dir", scratch.as_str()]);
    if product == Goal::Metadata {
        return attempt(&rustc.with_args(["--emit=metadata"]), cancel);
    }
    let list = scratch.join("linked.d");
    std::fs::write(&list, "")?;
    let listing = ["-Clink-arg=-Xlinker".into(), format!("-Clink-arg={LIST_INPUTS}={list}")];
    let mut result = attempt(&rustc.with_args(listing), cancel)?;
    // One mention is in the command that rustc quotes, and a second is the linker's complaint.
    if result.code != 0 && result.output.lines().filter(|line| is_about_listing(line)).count() > 1 {
        result = attempt(&rustc, cancel)?;
    }
    if result.code == 0 {
        std::fs::rename(scratch.join(PROGRAM), folder.join(PROGRAM))?;
        // The crate's own objects, and the order of functions that our linker writes.
        let is_temporary = |file: &PathBuf| {
            file.starts_with(&scratch) && file.extension().is_some_and(|it| it == "o")
                || file.extension().is_none() && !file.exists()
        };
        result.linked = prerequisites(list.as_ref()).map(|files| {
            let files = files.into_iter().map(|file| rustc.cwd.join(file));
            files.filter(|file| !is_temporary(file)).collect()
        });
    }
    Ok(result)
}

fn is_about_listing(line: &str) -> bool {
    line.contains(LIST_INPUTS) || line.contains("-Xlinker")
}

fn attempt(rustc: &Process, cancel: &Cancel) -> anyhow::Result<Compilation> {
    let captured = run(rustc, cancel)?;
    let (mut output, mut errors) = (String::new(), Vec::new());
    for line in captured.stderr.split_inclusive('\n') {
        match serde_json::from_str::<Diagnostic>(line) {
            Ok(diagnostic) => {
                output += diagnostic.rendered.as_deref().unwrap_or_default();
                errors.extend((diagnostic.level == DiagnosticLevel::Error).then_some(diagnostic));
            }
            Err(_) => output += line,
        }
    }
    let Some(Ending::Code(code)) = captured.ending else { unreachable!("`run` has checked") };
    Ok(Compilation { code, output, errors, linked: None })
}

/// Runs rustc or rustdoc. One that was killed has not refused the code, so that is an error.
pub fn run(tool: &Process, cancel: &Cancel) -> anyhow::Result<Captured> {
    let output = capture(&Local::tools(), tool, Duration::MAX, cancel)?;
    match output.ending.as_ref().expect("there is no time limit") {
        Ending::Code(0 | 1 | 101) => Ok(output),
        ending => anyhow::bail!("{} {ending}\n{}", tool.program.display(), output.stderr),
    }
}
