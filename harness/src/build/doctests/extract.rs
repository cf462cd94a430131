//! Asks rustdoc for a library's doctests.

use std::ffi::OsStr;

use serde::Deserialize;

use super::{Library, compile};
use crate::model::{Code as Exit, Failure};
use crate::process::Process;
use crate::process::output::Captured;
use crate::tasks::Cancel;

/// The format is unstable, so any other version is left to rustdoc, never guessed at.
const FORMAT: u32 = 2;

#[derive(Debug, Hash, Deserialize)]
pub struct Doctest {
    pub name: String,
    pub(super) file: String,
    pub(super) line: usize,
    #[serde(rename = "doctest_attributes")]
    pub attributes: Attributes,
    original_code: String,
    /// Absent if the text is not Rust.
    #[serde(rename = "doctest_code")]
    pub(super) code: Option<Code>,
}

#[derive(Debug, Hash, Deserialize)]
pub struct Attributes {
    pub should_panic: bool,
    pub(super) no_run: bool,
    ignore: Ignore,
    pub(super) test_harness: bool,
    pub(super) compile_fail: bool,
    pub(super) standalone_crate: bool,
    pub(super) error_codes: Vec<String>,
    pub(super) edition: Option<String>,
}

#[derive(Debug, Hash, Deserialize)]
enum Ignore {
    None,
    All,
    /// On targets whose triple holds one of these.
    Some(Vec<String>),
}

#[derive(Debug, Hash, Deserialize)]
pub(super) struct Code {
    /// Attributes and `extern crate` lines.
    pub crate_level: String,
    code: String,
    wrapper: Option<Wrapper>,
}

/// The `fn main` that rustdoc adds.
#[derive(Debug, Default, Hash, Deserialize)]
struct Wrapper {
    before: String,
    after: String,
}

impl Code {
    pub fn body(&self) -> String {
        let none = Wrapper::default();
        let Wrapper { before, after } = self.wrapper.as_ref().unwrap_or(&none);
        format!("{before}{}{after}", self.code)
    }
}

impl Doctest {
    pub fn is_run(&self) -> bool {
        !self.attributes.no_run && !self.attributes.compile_fail
    }

    pub(super) fn is_ignored_on(&self, triple: &str) -> bool {
        match &self.attributes.ignore {
            Ignore::None => false,
            Ignore::All => true,
            Ignore::Some(targets) => targets.iter().any(|target| triple.contains(target)),
        }
    }

    /// The whole crate, and how many lines rustdoc has put before the author's.
    pub(super) fn source(&self) -> (String, usize) {
        let Some(code) = &self.code else {
            return (self.original_code.clone(), 0);
        };
        let source = format!("{}{}", code.crate_level, code.body());
        let closing =
            code.wrapper.as_ref().map_or(0, |wrapper| wrapper.after.matches('\n').count());
        let added =
            source.lines().count().saturating_sub(self.original_code.lines().count() + closing);
        (source, added)
    }
}

/// Nothing if this rustdoc has no format that we know.
pub(super) fn extract(library: &Library, cancel: &Cancel) -> anyhow::Result<Option<Vec<Doctest>>> {
    let mut rustdoc = library.rustdoc_for_people();
    rustdoc.args.retain(|argument| argument != "--test");
    if !rustdoc.env.contains_key(OsStr::new("RUSTC_BOOTSTRAP")) && !library.toolchain.is_nightly {
        rustdoc.args.push("-Zallow-features=".into());
    }
    let output = ask(&rustdoc, cancel)?;
    if output.succeeded() {
        return Ok(parse(&output.stdout));
    }
    let of_empty_crate = Process { args: vec!["-".into()], ..rustdoc };
    if parse(&ask(&of_empty_crate, cancel)?.stdout).is_none() {
        return Ok(None);
    }
    let (package, complaint) = (&library.id.package, output.stderr.trim_end());
    let message = format!("rustdoc cannot read the doctests of {package}:\n{complaint}");
    Err(Failure::new(Exit::BuildFailed, message).into())
}

fn ask(rustdoc: &Process, cancel: &Cancel) -> anyhow::Result<Captured> {
    let mut rustdoc = rustdoc.with_args(["-Zunstable-options", "--output-format=doctest"]);
    // This only reads the library. The doctests themselves are compiled without it.
    rustdoc.env.insert("RUSTC_BOOTSTRAP".into(), "1".into());
    compile(&rustdoc, cancel)
}

fn parse(stdout: &str) -> Option<Vec<Doctest>> {
    #[derive(Deserialize)]
    struct Extracted {
        format_version: u32,
        doctests: Vec<Doctest>,
    }

    // A proc macro may have printed before it.
    let json = &stdout[stdout.find(r#"{"format_version""#)?..];
    let Extracted { format_version, mut doctests } = serde_json::from_str(json).ok()?;
    doctests.sort_by(|a, b| a.name.cmp(&b.name));
    (format_version == FORMAT).then_some(doctests)
}
