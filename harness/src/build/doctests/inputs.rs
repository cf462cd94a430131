//! The files and variables that rustc says it read, such as those of `include!` and `env!`.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use camino::Utf8Path;

use crate::process::Process;

/// What `--emit=dep-info` writes, beside the source.
pub const LIST: &str = "rust_out.d";

/// Whether `rustc` would read the same as when it compiled `source`, which we wrote just before.
pub fn are_unchanged(source: &Utf8Path, rustc: &Process) -> bool {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let (Ok(list), Some(compiled)) =
        (fs::read_to_string(source.with_file_name(LIST)), modified(source.as_ref()))
    else {
        return false;
    };
    list.lines().all(|line| match (line.strip_prefix("# env-dep:"), line.strip_suffix(':')) {
        (Some(variable), _) => {
            let (name, value) = variable.split_once('=').unzip();
            // A value that rustc had to escape never matches, which only costs a compile.
            rustc.env.get(OsStr::new(name.unwrap_or(variable))).map(|now| &**now)
                == value.map(OsStr::new)
        }
        (None, Some(file)) => {
            modified(&rustc.cwd.join(file.replace("\\ ", " "))).is_some_and(|time| time <= compiled)
        }
        (None, None) => true,
    })
}
