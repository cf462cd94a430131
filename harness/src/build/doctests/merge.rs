//! Writes the program that holds many doctests, each as a module.

use super::Doctest;
use super::syntax::{MACRO_USE, Root};
use crate::process::forks::SERVER;
use crate::process::{REQUESTS_FD, RESULTS_FD};

/// A module whose `announce` writes the line that says a `should_panic` doctest has started.
pub fn announcer() -> String {
    format!(
        "mod xarch_start {{\n\
         unsafe extern \"C\" {{\n\
         fn write(descriptor: i32, bytes: *const [u8; 8], length: usize) -> isize;\n}}\n\
         pub extern \"C\" fn announce() {{ unsafe {{ write({RESULTS_FD}, b\"started\\n\", 8); }} }}\n}}\n"
    )
}

pub fn module_file(index: usize) -> String {
    format!("xarch_doctest_{index}.rs")
}

/// The doctest that `file` holds.
pub fn index_of(file: &str) -> Option<usize> {
    file.rsplit_once("/xarch_doctest_")?.1.strip_suffix(".rs")?.parse().ok()
}

pub fn module(test: &Doctest) -> String {
    let code = test.code.as_ref().expect("only valid Rust is merged");
    format!(
        "{}{}\n#[allow(dead_code)]\n\
         pub(crate) fn xarch_entry() -> ::std::process::ExitCode {{\n\
         ::std::process::Termination::report(self::main())\n}}\n",
        code.crate_level.replace(MACRO_USE, ""),
        code.body()
    )
}

/// A [fork server](crate::process::forks), whose argument is the number of a doctest.
pub fn program(tests: &[Doctest], members: &[usize], root: &Root) -> String {
    let mut source = String::new();
    let mut allowed = String::from("warnings, unused");
    for (level, lint) in &root.lints {
        // Our own code could not be excused from a `forbid`. Each module still has it.
        source += &format!("#![{}({lint})]\n", level.replace("forbid", "deny"));
        allowed += &format!(", {lint}");
    }
    let ours = format!("#[allow({allowed})]");
    for declaration in &root.declarations {
        source += &format!("{ours} {declaration}\n");
    }
    let mut entries = String::new();
    for &index in members {
        // Public, because some lints look only at what a crate exports.
        source += &format!("pub mod xarch_doctest_{index};\n");
        let test = &tests[index];
        let announce = if test.attributes.should_panic { "xarch_start::announce();" } else { "" };
        // Without an entry, a `no_run` doctest is checked but never linked.
        if test.is_run() {
            entries +=
                &format!("b\"{index}\" => {{ {announce} xarch_doctest_{index}::xarch_entry() }}\n");
        }
    }
    source
        + &format!(
            "{ours} mod xarch_server {{\n{SERVER}}}\n\
             {ours} {}\
             {ours} fn main() -> ::std::process::ExitCode {{\n\
             match unsafe {{ xarch_server::serve({REQUESTS_FD}, {RESULTS_FD}) }}.words[1].as_bytes() {{\n\
             {entries}_ => ::std::process::ExitCode::FAILURE,\n}}\n}}\n",
            announcer()
        )
}
