//! xarch starts itself as its own helpers, so that there is one program to install.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use crate::build::record;
use crate::process::{children, warden};

/// The role of a linker or C compiler, named in the scripts that `xarch_images` writes.
const TOOL: &str = "__tool";

/// Plays the role that `arguments` ask for, if they ask for one.
pub fn play(arguments: &[OsString]) -> Option<ExitCode> {
    let (program, rest) = arguments.split_first()?;
    if Path::new(program).ends_with(children::INTERPRETER) {
        return Some(children::interpreter_main(arguments));
    }
    let (role, rest) = rest.split_first()?;
    match role.to_str()? {
        warden::ROLE => Some(warden::main()),
        children::PROBE_ROLE => Some(children::probe_main(rest.first()?.into())),
        TOOL => Some(xarch_images::tool_main(rest.to_vec())),
        record::ROLE => Some(record::main(rest)),
        _ => std::env::var_os(record::AS_RUSTDOC).map(|_| record::main(arguments)),
    }
}
