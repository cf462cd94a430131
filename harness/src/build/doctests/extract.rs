//! Asks rustdoc for a library's doctests.
//!
//! Only an unstable output has their source, and unlocking it changes what a stable rustdoc sees. So
//! the list comes from a second rustdoc, which runs as it would under cargo.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;

use serde::Deserialize;
use xarch_images::{both, write_if_changed};

use super::library::without;
use super::rustc::{TARGET_OPTIONS, run};
use super::{Doctest, Library};
use crate::build::digest;
use crate::model::{Code, Failure};
use crate::process::Process;
use crate::tasks::Cancel;

/// The format is unstable, so any other version is left to rustdoc, never guessed at.
const FORMAT: u32 = 2;

const BOOTSTRAP: &str = "RUSTC_BOOTSTRAP";

/// Unstable options that change how rustdoc compiles or runs doctests, and that we do not follow.
const LEFT_TO_RUSTDOC: [&str; 3] = ["--no-run", "--test-builder", "--persist-doctests"];

/// Nothing if this rustdoc cannot hand over the doctests that it would run.
pub(super) fn extract(library: &Library, cancel: &Cancel) -> anyhow::Result<Option<Vec<Doctest>>> {
    let is_given = |option: &&str| {
        library.rustdoc.args.iter().any(|it| it.as_encoded_bytes().starts_with(option.as_bytes()))
    };
    if LEFT_TO_RUSTDOC.iter().any(is_given) {
        return Ok(None);
    }
    let (names, Some(mut tests)) = both(|| names(library, cancel), || sources(library, cancel))?
    else {
        return Ok(None);
    };
    let mut repeats = HashMap::new();
    for test in &mut tests {
        let count = repeats.entry((test.file.clone(), test.line)).or_insert(0);
        test.name_function(*count);
        *count += 1;
    }
    tests.retain(|test| names.binary_search(&test.name).is_ok());
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tests.iter().map(|test| &test.name).eq(&names).then_some(tests))
}

/// Those of the doctests that `cargo test --doc` runs, sorted.
fn names(library: &Library, cancel: &Cancel) -> anyhow::Result<Vec<String>> {
    // Without `--show-output`, rustdoc would compile those that it merges in order to list them.
    let listing = without(&library.rustdoc_for_people(), &["--test-args"])
        .with_args(["--test-args", "--list --show-output"]);
    let output = run(&listing, cancel)?;
    if !output.succeeded() {
        let (package, complaint) = (&library.id.package, output.stderr.trim_end());
        let message = format!("rustdoc cannot read the doctests of {package}:\n{complaint}");
        return Err(Failure::new(Code::BuildFailed, message).into());
    }
    let names = output.stdout.lines().filter_map(|line| line.strip_suffix(": test"));
    let mut names: Vec<_> = names.map(str::to_owned).collect();
    names.sort();
    Ok(names)
}

fn sources(library: &Library, cancel: &Cancel) -> anyhow::Result<Option<Vec<Doctest>>> {
    let mut rustdoc =
        library.rustdoc_for_people().with_args(["-Zunstable-options", "--output-format=doctest"]);
    rustdoc.args.retain(|argument| argument != "--test");
    if library.toolchain.is_nightly || rustdoc.env.contains_key(OsStr::new(BOOTSTRAP)) {
        let output = run(&rustdoc, cancel)?;
        if output.succeeded() {
            return Ok(parse(&output.stdout));
        }
    }
    let rustdoc = unlocked(&rustdoc).with_args(option_hiding_features(library, cancel)?);
    let mut tests = parse(&run(&rustdoc, cancel)?.stdout);
    // A stable rustdoc does not read them.
    tests.iter_mut().flatten().for_each(|test| test.attributes.error_codes.clear());
    Ok(tests)
}

fn unlocked(tool: &Process) -> Process {
    let mut tool = tool.clone();
    tool.env.insert(BOOTSTRAP.into(), "1".into());
    tool
}

/// Turns off the target features that `cfg` sees only in an unlocked compiler, such as `vsx`.
fn option_hiding_features(library: &Library, cancel: &Cancel) -> anyhow::Result<Option<String>> {
    let mut rustc = library.rustc_with(&TARGET_OPTIONS).with_args(["--print=cfg"]);
    rustc.env.insert(BOOTSTRAP.into(), "-1".into());
    let features = |rustc: &Process| -> anyhow::Result<BTreeSet<String>> {
        let output = run(rustc, cancel)?;
        anyhow::ensure!(output.succeeded(), "rustc cannot print its cfg:\n{}", output.stderr);
        let values = output.stdout.lines().filter_map(|line| line.strip_prefix("target_feature="));
        Ok(values.map(|name| format!("-{}", name.trim_matches('"'))).collect())
    };
    let key = digest(&(&rustc.program, &rustc.args, &library.toolchain.commit));
    let file = library.folder.join(format!("unstable-features-{key:016x}"));
    let hidden = match fs::read_to_string(&file) {
        Ok(hidden) => hidden,
        Err(_) => {
            let hidden = &features(&unlocked(&rustc))? - &features(&rustc)?;
            let hidden = Vec::from_iter(hidden).join(",");
            write_if_changed(file.as_ref(), hidden.as_bytes(), 0o644)?;
            hidden
        }
    };
    Ok((!hidden.is_empty()).then(|| format!("-Ctarget-feature={hidden}")))
}

fn parse(stdout: &str) -> Option<Vec<Doctest>> {
    #[derive(Deserialize)]
    struct Extracted {
        format_version: u32,
        doctests: Vec<Doctest>,
    }

    // A proc macro may have printed before it.
    let json = &stdout[stdout.find(r#"{"format_version""#)?..];
    let Extracted { format_version, doctests } = serde_json::from_str(json).ok()?;
    (format_version == FORMAT).then_some(doctests)
}
