//! One doctest, as rustdoc describes it.

use serde::Deserialize;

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
    standalone_crate: bool,
    /// Empty unless rustdoc would check them.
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
    returns_result: bool,
}

impl Code {
    pub fn body(&self) -> String {
        let none = Wrapper::default();
        let Wrapper { before, after, .. } = self.wrapper.as_ref().unwrap_or(&none);
        format!("{before}{}{after}", self.code)
    }
}

impl Doctest {
    pub fn is_run(&self) -> bool {
        !self.attributes.no_run && !self.attributes.compile_fail
    }

    pub(super) fn needs_own_crate(&self) -> bool {
        let Attributes { compile_fail, standalone_crate, test_harness, .. } = self.attributes;
        compile_fail || standalone_crate || test_harness || self.code.is_none()
    }

    pub(super) fn is_ignored_on(&self, triple: &str) -> bool {
        match &self.attributes.ignore {
            Ignore::None => false,
            Ignore::All => true,
            Ignore::Some(targets) => targets.iter().any(|target| triple.contains(target)),
        }
    }

    /// When it runs a doctest, rustdoc puts the code in a function of its own, whose name shows in
    /// the names of types. `repeats` counts the earlier doctests from the same line.
    pub(super) fn name_function(&mut self, repeats: usize) {
        let Some(wrapper) = self.code.as_mut().and_then(|code| code.wrapper.as_mut()) else {
            return;
        };
        let file = self.file.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let name = format!("_doctest_main_{file}_{}_{repeats}", self.line);
        let start = format!("#[allow(non_snake_case)] fn {name}");
        if wrapper.returns_result {
            wrapper.before = wrapper.before.replace("fn _inner", &start);
            wrapper.after = wrapper.after.replace("_inner", &name);
        } else {
            wrapper.before = format!("fn main() {{ {start}() {{\n");
            wrapper.after = format!("\n}} {name}() }}");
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
