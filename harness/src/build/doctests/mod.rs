//! Compiles a library's doctests.
//!
//! rustdoc finds them and writes each one's source; we call rustc as rustdoc would. Those that can
//! are [merged](merge) into one program, and what is compiled is kept while its inputs stand.

mod extract;
mod inputs;
mod merge;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use xarch_images::{Toolchain, write_if_changed};

pub use self::extract::Doctest;
use super::{digest, lock_folder};
use crate::plan::BinaryId;
use crate::process::local::Local;
use crate::process::output::{Captured, capture};
use crate::process::{Ending, Environment, Process, forks};
use crate::tasks::Cancel;

/// What cargo asked rustdoc to test.
#[derive(Clone)]
pub struct Library {
    pub id: BinaryId,
    pub needs_host: bool,
    /// The target's `doctest`. `--doc` takes the library either way.
    pub is_on_by_default: bool,
    pub(super) triple: String,
    pub(super) edition: String,
    pub(super) rustdoc: Process,
    pub(super) rustc: PathBuf,
    pub(super) toolchain: Toolchain,
    pub(super) run_env: Environment,
    pub(super) folder: Utf8PathBuf,
}

pub struct Doctests {
    pub tests: Vec<Doctest>,
    library: Library,
    folder: Utf8PathBuf,
    /// Shared, to keep another run from removing `folder`.
    _in_use: File,
}

/// One doctest, compiled alone.
pub enum Compiled {
    Runnable(Process),
    /// It is not to be run, and the compiler did what the doctest expects.
    AsExpected,
    Failed {
        reason: String,
        output: String,
    },
}

/// Written beside a program once it is compiled. A merged program's names its members.
const DONE: &str = "done";

/// rustdoc's options that it hands on to rustc, each with a value.
const SHARED_OPTIONS: [&str; 10] = [
    "--cfg",
    "--check-cfg",
    "--extern",
    "--target",
    "--sysroot",
    "--codegen",
    "--library-path",
    "-L",
    "-C",
    "-Z",
];

/// The values of the option `name`, in any of its spellings.
fn values_of<'a>(process: &'a Process, name: &'a str) -> impl Iterator<Item = &'a str> {
    let mut arguments = process.args.iter().filter_map(|argument| argument.to_str());
    std::iter::from_fn(move || {
        loop {
            match arguments.next()?.strip_prefix(name) {
                Some("") => return arguments.next(),
                Some(value) if !name.starts_with("--") => return Some(value),
                Some(rest) if rest.starts_with('=') => return Some(&rest[1..]),
                _ => {}
            }
        }
    })
}

/// The folders of the `-L` options, in the order of cargo's library path: those that build scripts
/// named come before those of the crates.
pub(super) fn search_folders(rustdoc: &Process) -> impl Iterator<Item = PathBuf> {
    let (crates, native): (Vec<_>, Vec<_>) =
        values_of(rustdoc, "-L").partition(|option| option.starts_with("dependency="));
    native.into_iter().chain(crates).map(|option| match option.split_once('=') {
        Some((kind, folder)) if !kind.contains('/') => folder.into(),
        _ => option.into(),
    })
}

impl Library {
    /// cargo's command, which runs every doctest, with plain messages and without a runner.
    pub fn rustdoc_for_people(&self) -> Process {
        let mut given = self.rustdoc.args.iter();
        let mut args = Vec::new();
        while let Some(argument) = given.next() {
            match argument.to_str() {
                Some("--error-format" | "--test-runtool" | "--test-runtool-arg") => {
                    _ = given.next()
                }
                Some(option) if option.starts_with("--json=") => {}
                _ => args.push(argument.clone()),
            }
        }
        Process { args, ..self.rustdoc.clone() }
    }
}

impl Doctests {
    /// Nothing if this rustdoc cannot hand its doctests over.
    pub fn find(library: Library, cancel: &Cancel) -> anyhow::Result<Option<Doctests>> {
        let Some(tests) = extract::extract(&library, cancel)? else {
            return Ok(None);
        };
        let rustdoc = &library.rustdoc;
        let stamp = |entry: &str| {
            let metadata = fs::metadata(entry.split_once('=')?.1).ok()?;
            Some((metadata.modified().ok(), metadata.len()))
        };
        let dependencies: Vec<_> = values_of(rustdoc, "--extern").map(stamp).collect();
        let bootstrap = rustdoc.env.get(&OsString::from("RUSTC_BOOTSTRAP"));
        let inputs =
            digest(&(&tests, dependencies, bootstrap, &library.toolchain.version, forks::SERVER));
        let versions =
            library.folder.join(format!("{}-{:016x}", library.id.name, digest(&rustdoc.args)));
        let folder = versions.join(format!("{inputs:016x}"));

        fs::create_dir_all(&versions).with_context(|| format!("cannot create {versions}"))?;
        let in_use = File::open(&versions)?;
        if !folder.is_dir() && in_use.try_lock().is_ok() {
            fs::read_dir(&versions)?
                .flatten()
                .try_for_each(|old| fs::remove_dir_all(old.path()))?;
        }
        in_use.lock_shared()?;
        fs::create_dir_all(&folder)?;
        Ok(Some(Doctests { tests, library, folder, _in_use: in_use }))
    }

    pub fn is_ignored(&self, index: usize) -> bool {
        self.tests[index].is_ignored_on(&self.library.triple)
    }

    fn edition<'a>(&'a self, test: &'a Doctest) -> &'a str {
        test.attributes.edition.as_deref().unwrap_or(&self.library.edition)
    }

    fn rustc(&self, edition: &str, folder: &Utf8Path) -> Process {
        let rustdoc = &self.library.rustdoc;
        let mut args = vec![
            format!("--edition={edition}"),
            "--crate-name=rust_out".into(),
            "--crate-type=bin".into(),
            "--emit=dep-info".into(),
            format!("--out-dir={folder}"),
        ];
        for option in SHARED_OPTIONS {
            let name = if option == "--library-path" { "-L" } else { option };
            args.extend(
                values_of(rustdoc, option).flat_map(|value| [name, value]).map(str::to_owned),
            );
        }
        args.extend(values_of(rustdoc, "--doctest-build-arg").map(str::to_owned));
        Process { program: self.library.rustc.clone(), args: Vec::new(), ..rustdoc.clone() }
            .with_args(args)
    }

    fn runnable(&self, program: Utf8PathBuf) -> Process {
        let rustdoc = &self.library.rustdoc;
        let cwd = values_of(rustdoc, "--test-run-directory")
            .next()
            .map_or(rustdoc.cwd.clone(), PathBuf::from);
        Process {
            program: program.into(),
            args: Vec::new(),
            cwd,
            env: self.library.run_env.clone(),
        }
    }

    /// A folder for one program, and a lock that makes other threads and runs wait for it.
    fn claim(&self, name: &str) -> anyhow::Result<(Utf8PathBuf, File)> {
        let folder = self.folder.join(name);
        let lock = lock_folder(&folder)?;
        Ok((folder, lock))
    }

    pub fn compile_alone(&self, index: usize, cancel: &Cancel) -> anyhow::Result<Compiled> {
        let test = &self.tests[index];
        let (folder, _lock) = self.claim(&index.to_string())?;
        let (program, done) = (folder.join("rust_out"), folder.join(DONE));
        let file = folder.join("source.rs");
        if !(done.exists() && inputs::are_unchanged(&file, &self.library.rustdoc)) {
            forget(&folder)?;
            if let Some((reason, output)) = self.complaint(test, &folder, &file, cancel)? {
                return Ok(Compiled::Failed { reason, output });
            }
            write_if_changed(done.as_ref(), b"", 0o644)?;
        }
        Ok(if test.is_run() {
            Compiled::Runnable(self.runnable(program))
        } else {
            Compiled::AsExpected
        })
    }

    fn complaint(
        &self,
        test: &Doctest,
        folder: &Utf8Path,
        file: &Utf8Path,
        cancel: &Cancel,
    ) -> anyhow::Result<Option<(String, String)>> {
        let attributes = &test.attributes;
        let (source, lines_before) = test.source();
        fs::write(file, source)?;
        let is_only_checked = attributes.no_run && !attributes.compile_fail;
        let product = if is_only_checked { "--emit=metadata" } else { "--emit=link" };
        let mut rustc =
            self.rustc(self.edition(test), folder).with_args(["-Ccodegen-units=1", product, "-"]);
        rustc.args.extend(attributes.test_harness.then(|| "--test".into()));
        // With these and the source on its input, rustc takes the text to lie in the documented
        // file: messages point there, and `include!` starts from there.
        let first_line = test.line as isize - lines_before as isize;
        rustc.env.insert("UNSTABLE_RUSTDOC_TEST_PATH".into(), test.file.clone().into());
        rustc.env.insert("UNSTABLE_RUSTDOC_TEST_LINE".into(), first_line.to_string().into());
        let shell = Process { program: "/bin/sh".into(), args: Vec::new(), ..rustc.clone() };
        let fed = shell
            .with_args(["-c", r#"exec "$@" < "$0""#, file.as_str()])
            .with_args([rustc.program])
            .with_args(rustc.args);

        let output = compile(&fed, cancel)?;
        // Only a nightly rustdoc looks at the codes.
        let checks_codes = self.library.toolchain.is_nightly;
        let missing = attributes
            .error_codes
            .iter()
            .find(|code| checks_codes && !output.stderr.contains(&format!("error[{code}]")));
        let reason = match (attributes.compile_fail, output.succeeded(), missing) {
            (false, false, _) => "does not compile".to_owned(),
            (true, true, _) => "compiles, but is marked `compile_fail`".to_owned(),
            (true, false, Some(code)) => format!("does not give the error {code}"),
            _ => return Ok(None),
        };
        Ok(Some((reason, output.stderr)))
    }

    /// Sets of doctests that may compile as one program. It is the same whatever is selected, so
    /// that a filter causes no rebuild.
    pub fn mergeable(&self) -> Vec<Vec<usize>> {
        let mut sets: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, test) in
            self.tests.iter().enumerate().filter(|(index, _)| !self.is_ignored(*index))
        {
            if let Some(root) = merge::crate_root(test, self.edition(test)) {
                sets.entry((self.edition(test), root)).or_default().push(index);
            }
        }
        sets.into_values().filter(|set| set.len() > 1).collect()
    }

    /// Compiles one set of [`Self::mergeable`], leaving out the doctests that the compiler objects
    /// to. Returns the program and those that it holds.
    pub fn compile_merged(
        &self,
        set: &[usize],
        cancel: &Cancel,
    ) -> anyhow::Result<(Process, Vec<usize>)> {
        let (folder, _lock) = self.claim(&format!("merged-{}", set[0]))?;
        let (program, record) = (folder.join("rust_out"), folder.join(DONE));
        let root = folder.join("main.rs");
        if let Some(members) =
            fs::read(&record).ok().and_then(|json| serde_json::from_slice(&json).ok())
            && inputs::are_unchanged(&root, &self.library.rustdoc)
        {
            return Ok((self.runnable(program), members));
        }
        forget(&folder)?;
        let edition = self.edition(&self.tests[set[0]]);
        for &index in set {
            fs::write(folder.join(merge::module_file(index)), merge::module(&self.tests[index]))?;
        }
        let rustc = self.rustc(edition, &folder).with_args([
            "--error-format=short",
            "--emit=link",
            root.as_str(),
        ]);
        let mut members = set.to_vec();
        while !members.is_empty() {
            fs::write(&root, merge::program(&self.tests, &members, edition))?;
            let output = compile(&rustc, cancel)?;
            if output.succeeded() {
                write_if_changed(record.as_ref(), &serde_json::to_vec(&members)?, 0o644)?;
                break;
            }
            let blamed: HashSet<usize> =
                output.stderr.lines().filter_map(merge::blamed_by).collect();
            let before = members.len();
            members.retain(|index| !blamed.contains(index));
            if members.len() == before {
                members.clear();
            }
        }
        Ok((self.runnable(program), members))
    }
}

/// Removes the records of an earlier compile. Its program stays, as another run may be using it.
fn forget(folder: &Utf8Path) -> std::io::Result<()> {
    let records = [DONE, inputs::LIST].map(|name| folder.join(name));
    records.iter().filter(|record| record.exists()).try_for_each(fs::remove_file)
}

/// A compiler that was killed has not refused the code.
fn compile(rustc: &Process, cancel: &Cancel) -> anyhow::Result<Captured> {
    let output = capture(&Local::tools(), rustc, Duration::MAX, cancel)?;
    match &output.ending {
        Some(Ending::Code(0 | 1 | 101)) | None => Ok(output),
        Some(ending) => anyhow::bail!("{} {ending}\n{}", rustc.program.display(), output.stderr),
    }
}
