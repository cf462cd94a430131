//! Helpers for the end-to-end tests, which run the real program on copies of `fixtures/`.

use std::fmt;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub use cargo_xarch::model::{Cause, Report, Status, TestResult};
use tempfile::TempDir;

/// The program under test.
pub fn xarch() -> PathBuf {
    std::env::var_os("CARGO_BIN_EXE_xarch").expect("cargo names the package's programs").into()
}

/// A workspace in a temporary folder.
pub struct Fixture {
    root: PathBuf,
    scratch: TempDir,
}

impl Fixture {
    /// A copy of `fixtures/NAME`.
    pub fn copy(name: &str) -> Fixture {
        Fixture::copy_as(name, name)
    }

    /// The same, in a folder with a name of the test's choosing.
    pub fn copy_as(name: &str, folder: &str) -> Fixture {
        let fixture = Fixture::empty(folder);
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name);
        copy_tree(&source, &fixture.root);
        fixture
    }

    /// A package named `probe` with this `src/lib.rs`.
    pub fn library(source: &str) -> Fixture {
        Fixture::library_in("probe", source)
    }

    /// The same, in a folder with a name of the test's choosing.
    pub fn library_in(folder: &str, source: &str) -> Fixture {
        let fixture = Fixture::empty(folder);
        fixture
            .write("Cargo.toml", "[package]\nname = \"probe\"\nedition = \"2024\"\n[workspace]\n");
        fixture.write("src/lib.rs", source);
        fixture
    }

    fn empty(folder: &str) -> Fixture {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join(folder);
        fs::create_dir_all(&root).unwrap();
        Fixture { root, scratch }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// `program` in this workspace, with `arguments` split as a shell would.
    pub fn program(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(shlex::split(arguments).unwrap()).current_dir(&self.root).stdin(Stdio::null());
        // Backtraces are slow under emulation, and the fixture has a target folder of its own.
        command
            .env("RUST_BACKTRACE", "0")
            .env_remove("CARGO_TARGET_DIR")
            .env_remove("RUST_TEST_THREADS");
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.program(xarch(), arguments)
    }

    /// Any command of xarch's.
    pub fn run(&self, arguments: &str) -> Ran {
        Ran::from(self.command(arguments).output().unwrap())
    }

    /// `xarch test`, with its report.
    pub fn test(&self, arguments: &str) -> Ran {
        self.test_with(arguments, |command| command)
    }

    pub fn test_with(
        &self,
        arguments: &str,
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Ran {
        let folder = tempfile::tempdir_in(&self.scratch).unwrap();
        let json = folder.path().join("report.json");
        let mut command = self.command("test --json");
        command.arg(&json).args(shlex::split(arguments).unwrap());
        adjust(&mut command);
        Ran::from(command.output().unwrap()).with_report(&json)
    }
}

pub fn write_program(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copy = to.join(entry.file_name());
        if !entry.file_type().unwrap().is_dir() {
            fs::copy(entry.path(), copy).unwrap();
        } else if entry.file_name() != "target" {
            copy_tree(&entry.path(), &copy);
        }
    }
}

/// A finished command. Its `Display` is for assertions' messages.
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub report: Option<Report>,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            report: None,
        }
    }
}

impl Ran {
    pub fn with_report(self, json: &Path) -> Ran {
        let report = fs::read(json).ok().map(|bytes| serde_json::from_slice(&bytes).unwrap());
        Ran { report, ..self }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Checks that standard output or error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no `{text}` in {self}");
        self
    }

    #[track_caller]
    pub fn closes_with(self, line: &str) -> Ran {
        assert_eq!(self.stdout.lines().last(), Some(line), "{self}");
        self
    }

    #[track_caller]
    pub fn results(&self) -> &[TestResult] {
        &self.report.as_ref().unwrap_or_else(|| panic!("no report from {self}")).results
    }

    /// The one result with this name.
    #[track_caller]
    pub fn result(&self, name: &str) -> &TestResult {
        let named: Vec<_> = self.results().iter().filter(|result| result.name == name).collect();
        assert_eq!(named.len(), 1, "results named `{name}` in {self}");
        named[0]
    }

    /// The sorted names of the results with this status.
    #[track_caller]
    pub fn names(&self, status: Status) -> Vec<&str> {
        let results = self.results().iter().filter(|result| result.status == status);
        let mut names: Vec<&str> = results.map(|result| result.name.as_str()).collect();
        names.sort_unstable();
        names
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {:?}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}

/// The limit is only there to turn a hang into a failure.
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let found = (0..3000).find_map(|_| {
        look().or_else(|| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            None
        })
    });
    found.unwrap_or_else(|| panic!("waited in vain for {what}"))
}

/// Whether any process has `folder` in its command line.
pub fn is_in_use(folder: &Path) -> bool {
    let command_lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    command_lines
        .into_iter()
        .any(|line| String::from_utf8_lossy(&line).contains(folder.to_str().unwrap()))
}
