//! Compiles a library's doctests.
//!
//! rustdoc finds them and writes each one's source; we call rustc as rustdoc would. Their [syntax]
//! says which are [merged](merge) into one program, and which programs are kept for the next run.

mod doctest;
mod extract;
mod inputs;
mod library;
mod merge;
mod rustc;
mod syntax;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use xarch_images::write_if_changed;

pub use self::doctest::Doctest;
use self::inputs::{Contents, Inputs};
pub use self::library::Library;
pub(super) use self::library::search_folders;
use self::library::values_of;
use self::rustc::{Compilation, Goal, PROGRAM, compile};
use self::syntax::{Externs, Handling, Root};
use super::{digest, lock_folder};
use crate::process::Process;
use crate::tasks::Cancel;

pub struct Doctests {
    pub tests: Vec<Doctest>,
    /// One for each test.
    handlings: Vec<Handling>,
    library: Library,
    /// Named after the tests and [`Library::digest`].
    folder: Utf8PathBuf,
    contents: Contents,
    /// What this run has compiled, by folder. It serves each machine of the build.
    compiled: Mutex<BTreeMap<Utf8PathBuf, Vec<usize>>>,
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

/// Written beside a program that a later run may use.
#[derive(Serialize, Deserialize)]
struct Kept {
    members: Vec<usize>,
    linked: Inputs,
}

const RECORD: &str = "record.json";

fn read_json<T: serde::de::DeserializeOwned>(file: &Utf8Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn write_json(file: &Utf8Path, value: &impl Serialize) -> anyhow::Result<()> {
    write_if_changed(file.as_ref(), &serde_json::to_vec(value)?, 0o644)
}

/// Reading the libraries' source takes too long for every run, so the result is kept in `folder`.
fn handlings(
    tests: &[Doctest],
    library: &Library,
    folder: &Utf8Path,
) -> anyhow::Result<Vec<Handling>> {
    let file = folder.join("handlings.json");
    if let Some(handlings) = read_json(&file) {
        return Ok(handlings);
    }
    let has_own_options = values_of(&library.rustdoc, "--doctest-build-arg").next().is_some();
    let read = || {
        let externs = Externs::new(library.externs(), &library.rustdoc.cwd);
        let handling = |test: &Doctest| match test.is_ignored_on(&library.triple) {
            true => Handling::Afresh,
            false => match externs.handling(&test.source().0) {
                _ if has_own_options => Handling::Afresh,
                Handling::Shared(_) if test.needs_own_crate() => Handling::Alone,
                handling => handling,
            },
        };
        tests.iter().map(handling).collect::<Vec<_>>()
    };
    let handlings = thread::scope(|scope| {
        let reader = thread::Builder::new().stack_size(syntax::STACK).spawn_scoped(scope, read)?;
        anyhow::Ok(reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    write_json(&file, &handlings)?;
    Ok(handlings)
}

impl Doctests {
    /// Nothing if this rustdoc cannot hand its doctests over.
    pub fn find(library: Library, cancel: &Cancel) -> anyhow::Result<Option<Doctests>> {
        // cargo's own command names our runner, whose path differs from run to run.
        let options = digest(&library.rustdoc_for_people().args);
        let versions = library.folder.join(format!("{}-{options:016x}", library.id.name));
        fs::create_dir_all(&versions).with_context(|| format!("cannot create {versions}"))?;
        let Some(tests) = extract::extract(&library, cancel)? else {
            return Ok(None);
        };
        let contents = Contents::new();
        let version =
            if tests.is_empty() { 0 } else { digest(&(&tests, library.digest(&contents)?)) };
        let folder = versions.join(format!("{version:016x}"));

        let in_use = File::open(&versions)?;
        if !folder.is_dir() && in_use.try_lock().is_ok() {
            fs::read_dir(&versions)?
                .flatten()
                .try_for_each(|old| fs::remove_dir_all(old.path()))?;
        }
        in_use.lock_shared()?;
        fs::create_dir_all(&folder)?;
        let handlings = handlings(&tests, &library, &folder)?;
        let compiled = Mutex::default();
        Ok(Some(Doctests {
            tests,
            handlings,
            library,
            folder,
            contents,
            compiled,
            _in_use: in_use,
        }))
    }

    pub fn is_ignored(&self, index: usize) -> bool {
        self.tests[index].is_ignored_on(&self.library.triple)
    }

    fn edition(&self, index: usize) -> &str {
        self.tests[index].attributes.edition.as_deref().unwrap_or(&self.library.edition)
    }

    fn runnable(&self, folder: &Utf8Path) -> Process {
        let rustdoc = &self.library.rustdoc;
        let cwd = values_of(rustdoc, "--test-run-directory")
            .next()
            .map_or(rustdoc.cwd.clone(), PathBuf::from);
        let env = self.library.run_env.clone();
        Process { program: folder.join(PROGRAM).into(), args: Vec::new(), cwd, env }
    }

    /// A folder for one program, and a lock that makes other threads and runs wait for it.
    fn claim(&self, name: &str) -> anyhow::Result<(Utf8PathBuf, File)> {
        let folder = self.folder.join(name);
        let lock = lock_folder(&folder)?;
        Ok((folder, lock))
    }

    /// The doctests that are ready in `folder`. If it must be compiled, its record is removed.
    fn ready_in(&self, folder: &Utf8Path) -> anyhow::Result<Option<Vec<usize>>> {
        if let Some(members) = self.compiled.lock().unwrap().get(folder) {
            return Ok(Some(members.clone()));
        }
        match read_json::<Kept>(&folder.join(RECORD)) {
            Some(record) if self.contents.are_unchanged(&record.linked) => Ok(Some(record.members)),
            Some(_) => Ok(fs::remove_file(folder.join(RECORD)).map(|()| None)?),
            None => Ok(None),
        }
    }

    /// Notes that `members` are ready in `folder`: for later runs too, if `linked` is known.
    fn keep(
        &self,
        folder: &Utf8Path,
        members: &[usize],
        linked: Option<Vec<PathBuf>>,
    ) -> anyhow::Result<()> {
        self.compiled.lock().unwrap().insert(folder.to_owned(), members.to_vec());
        let is_known = members.iter().all(|index| self.handlings[*index] != Handling::Afresh);
        let is_ours = |file: &PathBuf| file.starts_with(&self.folder) && file.exists();
        let linked =
            linked.filter(|_| is_known).map(|files| files.into_iter().filter(|it| !is_ours(it)));
        match linked.and_then(|files| self.contents.of(files)) {
            Some(linked) => {
                write_json(&folder.join(RECORD), &Kept { members: members.into(), linked })
            }
            None => Ok(()),
        }
    }

    pub fn compile_alone(&self, index: usize, cancel: &Cancel) -> anyhow::Result<Compiled> {
        let (folder, _lock) = self.claim(&index.to_string())?;
        if self.ready_in(&folder)?.is_none()
            && let Some(failure) = self.try_alone(index, &folder, cancel)?
        {
            return Ok(failure);
        }
        Ok(if self.tests[index].is_run() {
            Compiled::Runnable(self.runnable(&folder))
        } else {
            Compiled::AsExpected
        })
    }

    /// Nothing if the compiler did what the doctest expects.
    fn try_alone(
        &self,
        index: usize,
        folder: &Utf8Path,
        cancel: &Cancel,
    ) -> anyhow::Result<Option<Compiled>> {
        let attributes = &self.tests[index].attributes;
        let rustc = self.command_alone(index, folder, cancel)?;
        let is_only_checked = attributes.no_run && !attributes.compile_fail;
        let product = if is_only_checked { Goal::Metadata } else { Goal::Program };
        let attempt = compile(&rustc, product, folder, cancel)?;

        // An error that points nowhere may be the machine's, unless it comes without a linker too.
        let is_refused = |attempt: &Compilation| {
            anyhow::Ok(
                attempt.has_error_in_source()
                    || attempt.is_refused_by_linker()
                    || compile(&rustc, Goal::Metadata, folder, cancel)?.code == 1,
            )
        };
        let is_missing = |code: &&String| !attempt.output.contains(&format!("error[{code}]"));
        let missing = attributes.error_codes.iter().find(is_missing);
        let reason = match (attributes.compile_fail, attempt.code, missing) {
            (false, 1.., _) => "does not compile".to_owned(),
            (true, 0, _) => "compiles, but is marked `compile_fail`".to_owned(),
            (true, _, _) if !is_refused(&attempt)? => {
                "is marked `compile_fail`, but the compiler or the linker broke down".to_owned()
            }
            (true, _, Some(code)) => format!("does not give the error {code}"),
            _ => {
                let needs_no_linker = is_only_checked || attempt.has_error_in_source();
                self.keep(folder, &[index], needs_no_linker.then(Vec::new).or(attempt.linked))?;
                return Ok(None);
            }
        };
        Ok(Some(Compiled::Failed { reason, output: attempt.output }))
    }

    fn command_alone(
        &self,
        index: usize,
        folder: &Utf8Path,
        cancel: &Cancel,
    ) -> anyhow::Result<Process> {
        let test = &self.tests[index];
        let (source, lines_before) = test.source();
        let file = folder.join("source.rs");
        fs::write(&file, source)?;
        let mut rustc = self.library.rustc_for(self.edition(index));
        rustc.args.extend(test.attributes.test_harness.then(|| "--test".into()));
        if test.attributes.should_panic && test.is_run() {
            rustc.args.push(format!("-Clink-arg={}", self.announcer(cancel)?).into());
        }
        // With these and the source on its input, rustc takes the text to lie in the documented
        // file: messages point there, and `include!` starts from there.
        let first_line = test.line as isize - lines_before as isize;
        rustc.env.insert("UNSTABLE_RUSTDOC_TEST_PATH".into(), test.file.clone().into());
        rustc.env.insert("UNSTABLE_RUSTDOC_TEST_LINE".into(), first_line.to_string().into());
        Ok(rustc::fed(rustc, &file))
    }

    /// An object whose constructor is the [announcer](merge::announcer). Linking it in leaves the
    /// doctest's source as it is.
    fn announcer(&self, cancel: &Cancel) -> anyhow::Result<Utf8PathBuf> {
        let (folder, _lock) = self.claim("announcer")?;
        let (source, object) = (folder.join("xarch_start.rs"), folder.join("ready.o"));
        if !object.exists() {
            // The number puts it before the constructors of the doctest's libraries.
            let constructor = "#[used] #[link_section = \".init_array.00101\"]\n\
                               static START: extern \"C\" fn() = xarch_start::announce;";
            fs::write(&source, format!("#![no_std]\n{}{constructor}", merge::announcer()))?;
            let options = ["--crate-type=lib", "--emit=obj", "--out-dir", folder.as_str()];
            let rustc = self.library.rustc_with(&["--target", "--sysroot"]).with_args(options);
            let output = rustc::run(&rustc.with_args([&source]), cancel)?;
            anyhow::ensure!(output.succeeded(), "cannot compile {source}:\n{}", output.stderr);
            fs::rename(source.with_extension("o"), &object)?;
        }
        Ok(object)
    }

    fn root(&self, index: usize) -> Option<&Root> {
        match &self.handlings[index] {
            Handling::Shared(root) => Some(root),
            Handling::Alone | Handling::Afresh => None,
        }
    }

    /// Sets of doctests that may compile as one program. It is the same whatever is selected, so
    /// that a filter causes no rebuild.
    pub fn mergeable(&self) -> Vec<Vec<usize>> {
        let mut sets: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for index in 0..self.tests.len() {
            if let Some(root) = self.root(index) {
                sets.entry((self.edition(index), root)).or_default().push(index);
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
        if let Some(members) = self.ready_in(&folder)? {
            return Ok((self.runnable(&folder), members));
        }
        for &index in set {
            fs::write(folder.join(merge::module_file(index)), merge::module(&self.tests[index]))?;
        }
        let root = self.root(set[0]).context("the set is not mergeable")?;
        let file = folder.join("main.rs");
        let rustc = self.library.rustc_for(self.edition(set[0])).with_args([&file]);
        let mut members = set.to_vec();
        while !members.is_empty() {
            fs::write(&file, merge::program(&self.tests, &members, root))?;
            let attempt = compile(&rustc, Goal::Program, &folder, cancel)?;
            if attempt.code == 0 {
                self.keep(&folder, &members, attempt.linked)?;
                break;
            }
            let blamed: HashSet<_> = attempt.blamed_files().filter_map(merge::index_of).collect();
            let before = members.len();
            members.retain(|index| !blamed.contains(index));
            if members.len() == before {
                members.clear();
            }
        }
        Ok((self.runnable(&folder), members))
    }
}
