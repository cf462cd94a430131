//! Turns outcomes into the report's results.

use super::{Action, Outcome, Placement, Run};
use crate::event::Event;
use crate::model::{PROCESS_RESULT, TestResult};
use crate::plan::TestId;

impl Placement {
    pub(super) fn test(&self, name: &str) -> TestId {
        TestId { binary: self.binary.clone(), name: name.to_owned() }
    }
}

impl Run {
    pub(super) fn report(&self, placement: &Placement, name: &str, outcome: Outcome) {
        if !matches!(self.action, Action::Run) && name != PROCESS_RESULT {
            return;
        }
        let Placement { machine, binary, .. } = placement;
        let has_failed = outcome.status.is_own_failure();
        let rerun = has_failed.then(|| {
            let test = Some(name).filter(|name| *name != PROCESS_RESULT && *name != binary.name);
            crate::cli::command_line("test", &self.plan.rerun_arguments(machine, binary, test))
        });
        self.events.emit(Event::Finished(TestResult {
            machine: machine.id(),
            package: binary.package.clone(),
            binary: binary.name.clone(),
            kind: binary.kind,
            name: name.to_owned(),
            status: outcome.status,
            seconds: outcome.seconds.unwrap_or_default(),
            instructions: None,
            output: outcome.output,
            diagnosis: None,
            reason: outcome.reason,
            rerun,
        }));
        if has_failed && self.plan.fail_fast {
            self.cancel.request();
        }
    }

    pub(super) fn report_process(&self, placement: &Placement, outcome: Outcome) {
        self.events.emit(Event::Expecting(1));
        self.report(placement, PROCESS_RESULT, outcome);
    }
}
