//! A suite is a program, its environment, its protocol and its tests. Every command that starts a
//! test takes it from here.

mod doctests;
mod history;
mod listing;
mod moves;
mod program;
pub mod protocol;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::doctests::{ALL_DOCTESTS, DoctestSource};
pub use self::history::History;
pub use self::listing::{Lister, Unlistable};
pub use self::moves::Moves;
pub use self::program::{Manner, Program, Request};
use crate::build::Builder;
use crate::model::{BinaryId, Outcome};
use crate::tasks::Cancel;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// With the reason, which may be empty.
    pub ignored: Option<String>,
    /// Known only of doctests.
    #[serde(skip)]
    pub should_panic: bool,
}

/// Its tests are known by their positions in `tests`.
pub struct Suite {
    pub id: BinaryId,
    pub tests: Arc<[Listed]>,
    pub builder: Arc<Builder>,
    /// Doctests have none.
    pub history: Option<History>,
    source: Source,
}

enum Source {
    Built(Program),
    Doctests(Arc<DoctestSource>),
}

/// What [`Suite::prepare`] made of some tests. Any that it leaves out must be prepared alone.
#[derive(Default)]
pub struct Prepared {
    /// With the tests that it runs.
    pub program: Option<(Program, Vec<usize>)>,
    /// Tests that the compiler has decided.
    pub judged: Vec<(usize, Outcome)>,
}

impl Listed {
    pub fn named(name: impl Into<String>) -> Listed {
        Listed { name: name.into(), ignored: None, should_panic: false }
    }
}

impl Suite {
    pub fn of_program(
        id: BinaryId,
        builder: Arc<Builder>,
        program: Program,
        history: Option<History>,
    ) -> Suite {
        Suite { id, tests: program.tests.clone(), builder, history, source: Source::Built(program) }
    }

    pub fn of_doctests(id: BinaryId, builder: Arc<Builder>, source: Arc<DoctestSource>) -> Suite {
        let tests = source.tests.clone();
        Suite { id, tests, builder, history: None, source: Source::Doctests(source) }
    }

    /// The program that holds all the tests, unless they are still to be compiled.
    pub fn program(&self) -> Option<&Program> {
        match &self.source {
            Source::Built(program) => Some(program),
            Source::Doctests(_) => None,
        }
    }

    /// Sorts `wanted` into parts that can each be one program. All are in ascending order.
    pub fn parts(&self, wanted: Vec<usize>) -> Vec<Vec<usize>> {
        match &self.source {
            Source::Built(_) => vec![wanted],
            Source::Doctests(source) => source.parts(wanted),
        }
    }

    /// Compiles one of [`Self::parts`], or a single test, if that is still to do.
    pub fn prepare(&self, part: &[usize], cancel: &Cancel) -> anyhow::Result<Prepared> {
        match &self.source {
            Source::Built(program) => {
                Ok(Prepared { program: Some((program.clone(), part.to_vec())), judged: Vec::new() })
            }
            Source::Doctests(source) => source.prepare(part, cancel),
        }
    }
}
