//! Asks rustdoc for a library's doctests.

use serde::Deserialize;

use super::{Library, compile};
use crate::build::Refusal;
use crate::cancel::Cancel;
use crate::report::model::Stage;

/// The format is unstable, so any other version is refused, never guessed at.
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

    /// Whether compiling it reads files or variables, whose changes we would not see.
    pub(super) fn reads_other_inputs(&self) -> bool {
        ["include", "env!", "#[path"].iter().any(|word| self.original_code.contains(word))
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

pub(super) fn extract(library: &Library, cancel: &Cancel) -> anyhow::Result<Vec<Doctest>> {
    #[derive(Deserialize)]
    struct Extracted {
        format_version: u32,
        doctests: Vec<Doctest>,
    }

    let mut rustdoc = library.rustdoc.with_args(["-Zunstable-options", "--output-format=doctest"]);
    rustdoc.args.retain(|argument| argument != "--test");
    if let Some(at) = rustdoc.args.iter().position(|argument| argument == "--error-format") {
        rustdoc.args[at + 1] = "human".into();
    }
    rustdoc.args.retain(|argument| !argument.as_encoded_bytes().starts_with(b"--json="));
    // This only reads the library. The doctests themselves are compiled without it.
    let users_choice = rustdoc.env.insert("RUSTC_BOOTSTRAP".into(), "1".into());
    if users_choice.is_none() && !library.toolchain.is_nightly {
        rustdoc.args.push("-Zallow-features=".into());
    }
    let output = compile(&rustdoc, cancel)?;
    let package = &library.id.package;
    if !output.succeeded() {
        let message =
            format!("rustdoc cannot read the doctests of {package}:\n{}", output.stderr.trim_end());
        return Err(Refusal { stage: Stage::Build, message }.into());
    }
    // A proc macro may have printed before it.
    let json =
        output.stdout.find(r#"{"format_version""#).map_or("", |start| &output.stdout[start..]);
    match serde_json::from_str(json) {
        Ok(Extracted { format_version: FORMAT, mut doctests }) => {
            doctests.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(doctests)
        }
        _ => anyhow::bail!(
            "rustdoc {} lists the doctests of {package} in a form that this xarch does not know: \
             update xarch, or leave doctests out with --tests",
            library.toolchain.version
        ),
    }
}
