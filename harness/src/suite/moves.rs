//! Which of a program's processes moved to a real kernel before, so that they can start there.
//!
//! This saves only time. A record holds for one build, one machine and one choice of tests.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::Program;
use crate::build::digest;
use crate::model::MachineId;

pub struct Moves {
    file: PathBuf,
    build: u64,
    machine: MachineId,
    /// The calls that moved them.
    known: HashMap<u64, String>,
}

impl Moves {
    pub fn of(program: &Program, machine: MachineId) -> Moves {
        let file = program.process.program.with_added_extension("xarch-moves");
        let build = digest(&super::listing::stamp(&program.process.program).ok());
        let text = fs::read_to_string(&file).unwrap_or_default();
        let records = text.lines().filter_map(|line| serde_json::from_str(line).ok());
        let current =
            |(of, process, call): (u64, u64, String)| (of == build).then_some((process, call));
        let known: HashMap<_, _> = records.filter_map(current).collect();
        if known.is_empty() && !text.is_empty() {
            let _ = fs::remove_file(&file);
        }
        Moves { file, build, machine, known }
    }

    fn key(&self, tests: &[usize]) -> u64 {
        digest(&(&self.machine, tests))
    }

    pub fn recall(&self, tests: &[usize]) -> Option<&String> {
        self.known.get(&self.key(tests))
    }

    pub fn note(&self, tests: &[usize], call: &str) {
        let line = format!("{}\n", serde_json::json!([self.build, self.key(tests), call]));
        let file = File::options().create(true).append(true).open(&self.file);
        let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
    }
}
