//! A library's doctests as a suite, whose programs are compiled when they are wanted.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use super::protocol::Protocol;
use super::{Listed, Prepared, Program};
use crate::build::doctests::{Compiled, Doctests};
use crate::model::{Outcome, Status};
use crate::tasks::Cancel;

/// The one test of a library whose doctests rustdoc has to run itself.
pub const ALL_DOCTESTS: &str = "(all doctests)";

pub struct DoctestSource {
    doctests: Doctests,
    pub(super) tests: Arc<[Listed]>,
    mergeable: OnceLock<Vec<Vec<usize>>>,
}

impl DoctestSource {
    pub fn new(doctests: Doctests) -> DoctestSource {
        let tests = doctests.tests.iter().enumerate().map(|(index, test)| Listed {
            name: test.name.clone(),
            ignored: doctests.is_ignored(index).then(String::new),
            should_panic: test.attributes.should_panic,
        });
        DoctestSource { tests: tests.collect(), doctests, mergeable: OnceLock::new() }
    }

    fn mergeable(&self) -> &[Vec<usize>] {
        self.mergeable.get_or_init(|| self.doctests.mergeable())
    }

    pub(super) fn parts(&self, wanted: Vec<usize>) -> Vec<Vec<usize>> {
        let mut left = BTreeSet::from_iter(wanted);
        let take = |set: &Vec<usize>| set.iter().copied().filter(|it| left.remove(it)).collect();
        let mut parts: Vec<Vec<usize>> = self.mergeable().iter().map(take).collect();
        parts.retain(|part| !part.is_empty());
        parts.extend(left.into_iter().map(|index| vec![index]));
        parts
    }

    pub(super) fn prepare(&self, part: &[usize], cancel: &Cancel) -> anyhow::Result<Prepared> {
        let program = |process, protocol| Program { process, protocol, tests: self.tests.clone() };
        let passed = |index| (index, Outcome::new(Status::Passed));
        let mut prepared = Prepared::default();
        // One doctest compiles faster alone than with hundreds that nobody asked for.
        if let [index] = *part {
            match self.doctests.compile_alone(index, cancel)? {
                Compiled::AsExpected => prepared.judged.push(passed(index)),
                Compiled::Failed { reason, output } => {
                    let outcome = Outcome { output, ..Outcome::because(Status::Failed, reason) };
                    prepared.judged.push((index, outcome));
                }
                Compiled::Runnable(process) => {
                    prepared.program = Some((program(process, Protocol::Doctest), vec![index]))
                }
            }
            return Ok(prepared);
        }
        let set = self.mergeable().iter().find(|set| set.contains(&part[0]));
        let (process, mut members) =
            self.doctests.compile_merged(set.expect("only a set makes a larger part"), cancel)?;
        members.retain(|index| part.binary_search(index).is_ok());
        let (to_run, only_checked): (Vec<usize>, Vec<usize>) =
            members.iter().partition(|index| self.doctests.tests[**index].is_run());
        prepared.judged.extend(only_checked.into_iter().map(passed));
        prepared.program = Some((program(process, Protocol::MergedDoctests), to_run));
        Ok(prepared)
    }
}
