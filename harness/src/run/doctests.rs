//! Schedules the compiling and running of one library's doctests.

use std::sync::Arc;

use super::dialect::{Dialect, Listed, Program};
use super::group::{Appeal, Group};
use super::{Action, Outcome, Placement, Run};
use crate::build::doctests::{Compiled, Doctests, Library};
use crate::event::Event;
use crate::model::{Mode, Status};
use crate::tasks::Cancel;

const ALL_DOCTESTS: &str = "(all doctests)";

#[derive(Clone)]
struct Suite {
    doctests: Arc<Doctests>,
    listed: Arc<[Listed]>,
    cancel: Cancel,
}

pub fn schedule(run: &Arc<Run>, library: Library, placements: &[Placement]) -> anyhow::Result<()> {
    let Some(doctests) = Doctests::find(library.clone(), &run.cancel)? else {
        return leave_to_rustdoc(run, &library, placements);
    };
    let listed = doctests.tests.iter().enumerate().map(|(index, test)| Listed {
        name: test.name.clone(),
        ignored: doctests.is_ignored(index).then(String::new),
        should_panic: test.attributes.should_panic,
    });
    let suite = Suite {
        listed: listed.collect(),
        doctests: Arc::new(doctests),
        cancel: run.cancel.clone(),
    };
    let mergeable =
        if let Action::Run = run.action { suite.doctests.mergeable() } else { Vec::new() };

    for placement in placements {
        run.ready(&placement.machine, Some(&placement.builder))?;
        for mut group in Group::form(run, placement, &suite.listed, false) {
            for set in &mergeable {
                let (part, suite, set) = (group.split_off(set), suite.clone(), set.clone());
                // A few doctests compile faster alone than with hundreds that nobody asked for.
                if part.indices().len() > 1 {
                    part.prepare(move |part| suite.run_merged(part, &set));
                } else {
                    suite.run_each_alone(part);
                }
            }
            suite.run_each_alone(group);
        }
    }
    Ok(())
}

/// The slow route, which needs nothing unstable: rustdoc runs them all, and they are one test.
fn leave_to_rustdoc(
    run: &Arc<Run>,
    library: &Library,
    placements: &[Placement],
) -> anyhow::Result<()> {
    let cause = "this xarch does not know how this rustdoc lists doctests";
    let package = &library.id.package;
    run.events.emit(Event::Warning(format!(
        "{cause}, so those of {package} run slowly, as one test named `{ALL_DOCTESTS}`: update xarch"
    )));
    let program = Arc::new(Program {
        process: library.rustdoc_for_people(),
        dialect: Dialect::Doctest,
        tests: [Listed::named(ALL_DOCTESTS)].into(),
    });
    for placement in placements {
        anyhow::ensure!(
            placement.machine.mode() != Mode::System,
            "{cause}, and rustdoc cannot run in system mode: update xarch, or leave doctests out with --tests"
        );
        run.ready(&placement.machine, Some(&placement.builder))?;
        for group in Group::form(run, placement, &program.tests, false) {
            group.submit(&program, None);
        }
    }
    Ok(())
}

impl Suite {
    fn run_merged(&self, mut group: Group, set: &[usize]) -> anyhow::Result<()> {
        let (process, members) = self.doctests.compile_merged(set, &self.cancel)?;
        let (to_run, to_check): (Vec<usize>, Vec<usize>) =
            members.iter().partition(|index| self.doctests.tests[**index].is_run());
        group.split_off(&to_check).settle_all(&Outcome::new(Status::Passed));
        let program =
            Program { process, dialect: Dialect::MergedDoctests, tests: self.listed.clone() };
        let suite = self.clone();
        let appeal: Appeal = Arc::new(move |failed| suite.run_each_alone(failed));
        group.split_off(&to_run).submit(&Arc::new(program), Some(&appeal));
        self.run_each_alone(group);
        Ok(())
    }

    fn run_each_alone(&self, mut group: Group) {
        for index in group.indices() {
            let suite = self.clone();
            group.split_off(&[index]).prepare(move |group| suite.run_alone(group, index));
        }
    }

    fn run_alone(&self, group: Group, index: usize) -> anyhow::Result<()> {
        match self.doctests.compile_alone(index, &self.cancel)? {
            Compiled::AsExpected => group.settle_all(&Outcome::new(Status::Passed)),
            Compiled::Failed { reason, output } => {
                group.settle_all(&Outcome { output, ..Outcome::because(Status::Failed, reason) })
            }
            Compiled::Runnable(process) => {
                let dialect = Dialect::Doctest;
                group.submit(
                    &Arc::new(Program { process, dialect, tests: self.listed.clone() }),
                    None,
                );
            }
        }
        Ok(())
    }
}
