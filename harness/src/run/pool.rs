//! Decides what runs when.
//!
//! A task weighs as many jobs as it has tests running, and gets lighter as they run out. The next
//! task starts as soon as a job is free, so no core idles through a binary's last long test.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::model::MachineId;
use crate::plan::BinaryId;

/// A queue of tasks with the same needs. Lanes are served in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane {
    pub stage: Stage,
    /// Longest first.
    pub expected: Reverse<Duration>,
    pub binary: BinaryId,
    pub machine: MachineId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Listing or compiling, which leads to more tasks.
    Prepare,
    Run,
    /// Tests that must have the host to themselves.
    RunAlone,
}

type Work = Box<dyn FnOnce(&Share) + Send>;

#[derive(Default)]
struct State {
    lanes: BTreeMap<Lane, VecDeque<(usize, Work)>>,
    active: Vec<Lane>,
    load: usize,
    is_closed: bool,
}

pub struct Pool {
    jobs: usize,
    state: Mutex<State>,
    changed: Condvar,
}

/// A running task's part of the pool.
pub struct Share<'a> {
    pool: &'a Pool,
    weight: std::cell::Cell<usize>,
}

impl Share<'_> {
    pub fn shrink_to(&self, weight: usize) {
        let freed = self.weight.get().saturating_sub(weight.max(1));
        if freed > 0 {
            self.weight.set(self.weight.get() - freed);
            self.pool.update(|state| state.load -= freed);
        }
    }
}

impl State {
    fn admits(&self, lane: &Lane) -> bool {
        self.active.iter().all(|active| {
            // Two copies of one test would fight over its files and ports, which cargo never risks.
            let is_twin = active.binary == lane.binary && active.machine != lane.machine;
            match (active.stage, lane.stage) {
                (Stage::RunAlone, _) | (_, Stage::RunAlone) => false,
                (Stage::Run, Stage::Run) => !is_twin,
                _ => true,
            }
        })
    }

    fn take(&mut self, jobs: usize) -> Option<(Lane, usize, Work)> {
        // Preparing never waits for weight, or its work would be left to the end, with one core.
        let has_room = |lane: &Lane| self.load < jobs || lane.stage == Stage::Prepare;
        let lane = self.lanes.keys().find(|lane| has_room(lane) && self.admits(lane))?.clone();
        let queue = self.lanes.get_mut(&lane)?;
        let (weight, work) = queue.pop_front()?;
        if queue.is_empty() {
            self.lanes.remove(&lane);
        }
        self.load += weight;
        self.active.push(lane.clone());
        Some((lane, weight, work))
    }
}

impl Pool {
    pub fn new(jobs: usize) -> Arc<Pool> {
        Arc::new(Pool { jobs, state: Mutex::default(), changed: Condvar::new() })
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap());
        self.changed.notify_all();
    }

    pub fn submit(&self, lane: Lane, weight: usize, work: impl FnOnce(&Share) + Send + 'static) {
        self.update(|state| {
            state.lanes.entry(lane).or_default().push_back((weight, Box::new(work)))
        });
    }

    /// Runs tasks while `feed` submits them, and then until none is left.
    pub fn serve(&self, feed: impl FnOnce()) {
        std::thread::scope(|scope| {
            for _ in 0..self.jobs {
                scope.spawn(|| self.work());
            }
            feed();
            self.update(|state| state.is_closed = true);
        });
    }

    fn work(&self) {
        let mut state = self.state.lock().unwrap();
        while !(state.is_closed && state.lanes.is_empty() && state.active.is_empty()) {
            let Some((lane, weight, work)) = state.take(self.jobs) else {
                state = self.changed.wait(state).unwrap();
                continue;
            };
            drop(state);
            let share = Share { pool: self, weight: weight.into() };
            work(&share);
            state = self.state.lock().unwrap();
            state.load -= share.weight.get();
            let position = state.active.iter().position(|active| *active == lane);
            state.active.swap_remove(position.expect("the task was active"));
            self.changed.notify_all();
        }
    }
}
