//! Loads a Java file and runs it on one of the engines. The binary and the tests share this.

mod engine;
mod export;
mod random;
mod rules;
mod source;
mod test_file;

pub use engine::{Engine, Outcome};
pub use export::Export;
pub use random::{check_random_program, check_random_program_with};
pub use rules::{Compilation, RuleFile};
pub use source::{load, read_source};
pub use test_file::TestFile;
