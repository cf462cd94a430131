//! Which of a run's tasks comes first, and which may run side by side.

use std::cmp::Reverse;
use std::time::Duration;

use super::choice::Setting;
use crate::model::{BinaryId, MachineId};
use crate::tasks::Lane;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TestLane {
    phase: Phase,
    /// Longest first.
    expected: Reverse<Duration>,
    binary: BinaryId,
    machine: MachineId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Compiling doctests, which leads to more tasks.
    Prepare,
    Run,
    /// Tests that must have the host to themselves.
    RunAlone,
}

impl TestLane {
    pub fn new(Setting { machine, suite, .. }: &Setting, phase: Phase) -> TestLane {
        let expected = suite.history.as_ref().map_or(Duration::ZERO, |history| history.expected());
        TestLane {
            phase,
            expected: Reverse(expected),
            binary: suite.id.clone(),
            machine: machine.id(),
        }
    }
}

impl Lane for TestLane {
    fn may_run_beside(&self, running: &TestLane) -> bool {
        match (self.phase, running.phase) {
            (Phase::RunAlone, _) | (_, Phase::RunAlone) => false,
            // Two copies of one test would compete for its files and ports, which cargo never risks.
            (Phase::Run, Phase::Run) => {
                self.binary != running.binary || self.machine == running.machine
            }
            _ => true,
        }
    }

    /// If compiling waited, it would be left to the end, and have one core.
    fn waits_for_a_job(&self) -> bool {
        self.phase != Phase::Prepare
    }
}
