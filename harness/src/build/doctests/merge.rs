//! Writes the program that holds many doctests, each as a module.
//!
//! Merging must never turn a failure into a pass, so any doctest that could tell the difference
//! stays out. The reverse is harmless: one that fails when merged is judged again alone.

use std::collections::BTreeSet;

use super::Doctest;
use crate::process::forks::SERVER;
use crate::process::{REQUESTS_FD, RESULTS_FD};

/// Signs that code reaches beyond its module, or asks where it is.
const TELLTALES: [&str; 22] = [
    "include",
    "#[path",
    "crate::",
    "super",
    "no_mangle",
    "export_name",
    "link_section",
    "#[link",
    "#[used",
    "macro_export",
    "global_allocator",
    "panic_handler",
    "ctor]",
    "inventory",
    "distributed_slice",
    "typetag",
    "module_path",
    "type_name",
    "line!",
    "file!",
    "Location",
    "current_exe",
];

/// The only crate attributes that mean the same on a module.
const LINT_LEVELS: [&str; 4] = ["allow(", "warn(", "deny(", "forbid("];

const MACRO_USE: &str = "#[macro_use]";

/// The lines that `test` needs at the root of the crate, or `None` if it must stand alone. Only
/// doctests with equal roots are merged, so none gains from another's imports.
pub fn crate_root(test: &Doctest, edition: &str) -> Option<BTreeSet<String>> {
    let attributes = &test.attributes;
    let crate_level = &test.code.as_ref()?.crate_level;
    let source = test.source().0;
    let is_lint_level =
        |attribute: &str| LINT_LEVELS.iter().any(|level| attribute.starts_with(level));
    if attributes.compile_fail
        || attributes.standalone_crate
        || attributes.test_harness
        || TELLTALES.iter().any(|word| source.contains(word))
        || crate_level.contains("missing_docs")
        || !source.split("#![").skip(1).all(is_lint_level)
    {
        return None;
    }
    let mut root = BTreeSet::new();
    for (at, _) in crate_level.match_indices("extern crate ") {
        let (before, rest) = crate_level.split_at(at);
        let declaration = rest.split_inclusive(';').next()?.replace("r#", "");
        if before
            .lines()
            .next_back()
            .is_some_and(|line| !before.ends_with('\n') && line.contains("//"))
        {
            continue;
        }
        if before.trim_end().ends_with(MACRO_USE) {
            root.insert(format!("{MACRO_USE} {declaration}"));
        } else if edition == "2015" {
            // In this edition a `use` starts at the root.
            root.insert(declaration);
        }
    }
    Some(root)
}

pub fn module_file(index: usize) -> String {
    format!("doctest_{index}.rs")
}

/// The doctest that an error in rustc's short format points at.
pub fn blamed_by(line: &str) -> Option<usize> {
    let (place, _) = line.split_once(": error")?;
    place.rsplit_once("/doctest_")?.1.split_once(".rs:")?.0.parse().ok()
}

pub fn module(test: &Doctest) -> String {
    let code = test.code.as_ref().expect("only valid Rust is merged");
    format!(
        "{}{}\n#[allow(dead_code, unused_qualifications)]\n\
         pub(crate) fn xarch_entry() -> ::std::process::ExitCode {{\n\
         ::std::process::Termination::report(main())\n}}\n",
        code.crate_level.replace(MACRO_USE, ""),
        code.body()
    )
}

/// A [fork server](crate::process::forks), whose argument is the number of a doctest.
pub fn program(tests: &[Doctest], members: &[usize], edition: &str) -> String {
    let mut source = String::new();
    for line in crate_root(&tests[members[0]], edition).into_iter().flatten() {
        source += &format!("#[allow(unused)] {line}\n");
    }
    let mut entries = String::new();
    for &index in members {
        source += &format!("mod doctest_{index};\n");
        // Without an entry, a `no_run` doctest is checked but never linked.
        if tests[index].is_run() {
            entries += &format!("b\"{index}\" => doctest_{index}::xarch_entry(),\n");
        }
    }
    source
        + &format!(
            "#[allow(warnings)] mod xarch_server {{\n{SERVER}}}\n\
             fn main() -> ::std::process::ExitCode {{\n\
             match unsafe {{ xarch_server::serve({REQUESTS_FD}, {RESULTS_FD}) }}.words[1].as_bytes() {{\n\
             {entries}_ => ::std::process::ExitCode::FAILURE,\n}}\n}}\n"
        )
}
