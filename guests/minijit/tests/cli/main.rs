//! Runs the minijit binary.

mod run;
mod tools;

use std::process::Command;
use tempfile::TempDir;

struct Ran {
    code: i32,
    text: String,
    folder: TempDir,
}

/// Runs minijit in a new folder that holds `source` as `Main.java`.
fn minijit(arguments: &str, source: impl AsRef<[u8]>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("Main.java"), source).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_minijit"))
        .args(arguments.split(' '))
        .current_dir(&folder)
        .env("TMPDIR", folder.path())
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    Ran { code: output.status.code().unwrap(), text, folder }
}

impl Ran {
    #[track_caller]
    fn expect(self, code: i32, part: &str) -> Self {
        assert!(
            self.code == code && self.text.contains(part),
            "exit code {}:\n{}",
            self.code,
            self.text
        );
        self
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}
