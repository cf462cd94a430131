//! A fixed number of workers, and the tasks that wait for them.
//!
//! A task has a weight: the number of jobs that it keeps busy, which it can lower as it goes. The
//! next task starts as soon as a job is free, so no core idles through a binary's last long test.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroUsize;
use std::sync::{Condvar, Mutex};

use super::{contain_panic, interrupted};
use crate::model::Cancelled;

/// A queue of tasks with the same needs. Lanes are served in their order.
pub trait Lane: Clone + Ord + Send {
    fn may_run_beside(&self, _running: &Self) -> bool {
        true
    }

    /// If not, a task needs only an idle worker, however heavy the running ones are.
    fn waits_for_a_job(&self) -> bool {
        true
    }
}

impl Lane for () {}

type Work<'env, L> = Box<dyn FnOnce(&Turn<'_, 'env, L>) + Send + 'env>;

struct State<'env, L> {
    lanes: BTreeMap<L, VecDeque<(usize, Work<'env, L>)>>,
    active: Vec<L>,
    load: usize,
    is_closed: bool,
}

pub struct Pool<'env, L> {
    jobs: usize,
    state: Mutex<State<'env, L>>,
    changed: Condvar,
}

/// A running task's part of the pool.
pub struct Turn<'pool, 'env, L> {
    pub pool: &'pool Pool<'env, L>,
    weight: Cell<usize>,
}

impl<L: Lane> Turn<'_, '_, L> {
    pub fn lighten_to(&self, weight: usize) {
        let freed = self.weight.get().saturating_sub(weight.max(1));
        if freed > 0 {
            self.weight.set(self.weight.get() - freed);
            self.pool.update(|state| state.load -= freed);
        }
    }
}

impl<'env, L: Lane> State<'env, L> {
    fn take(&mut self, jobs: usize) -> Option<(L, usize, Work<'env, L>)> {
        let may_start = |lane: &&L| {
            (self.load < jobs || !lane.waits_for_a_job())
                && self.active.iter().all(|running| lane.may_run_beside(running))
        };
        let lane = self.lanes.keys().find(may_start)?.clone();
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

impl<'env, L: Lane> Pool<'env, L> {
    /// Runs tasks while `feed` submits them, and then until none is left. Neither may panic.
    pub fn serve(jobs: NonZeroUsize, feed: impl FnOnce(&Pool<'env, L>)) {
        let state = State { lanes: BTreeMap::new(), active: Vec::new(), load: 0, is_closed: false };
        let pool = Pool { jobs: jobs.get(), state: Mutex::new(state), changed: Condvar::new() };
        std::thread::scope(|scope| {
            for _ in 0..pool.jobs {
                scope.spawn(|| pool.work());
            }
            feed(&pool);
            pool.update(|state| state.is_closed = true);
        });
    }

    pub fn submit(
        &self,
        lane: L,
        weight: usize,
        work: impl FnOnce(&Turn<'_, 'env, L>) + Send + 'env,
    ) {
        self.update(|state| {
            state.lanes.entry(lane).or_default().push_back((weight, Box::new(work)))
        });
    }

    fn update(&self, change: impl FnOnce(&mut State<'env, L>)) {
        change(&mut self.state.lock().unwrap());
        self.changed.notify_all();
    }

    fn work(&self) {
        let mut state = self.state.lock().unwrap();
        while !(state.is_closed && state.lanes.is_empty() && state.active.is_empty()) {
            let Some((lane, weight, work)) = state.take(self.jobs) else {
                state = self.changed.wait(state).unwrap();
                continue;
            };
            drop(state);
            let turn = Turn { pool: self, weight: weight.into() };
            work(&turn);
            state = self.state.lock().unwrap();
            state.load -= turn.weight.get();
            let position = state.active.iter().position(|active| *active == lane);
            state.active.swap_remove(position.expect("the task was active"));
            self.changed.notify_all();
        }
    }
}

/// Does `work` for each item in turn, `jobs` at a time. The results keep the items' order.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    jobs: NonZeroUsize,
    work: impl Fn(&I) -> anyhow::Result<T> + Sync,
) -> Vec<anyhow::Result<T>> {
    let mut results: Vec<_> = items.iter().map(|_| Err(Cancelled.into())).collect();
    let (work, slots) = (&work, results.iter_mut());
    Pool::serve(jobs, |pool| {
        for (item, result) in items.iter().zip(slots) {
            pool.submit((), 1, move |_| {
                if !interrupted() {
                    *result = contain_panic(|| work(item));
                }
            });
        }
    });
    results
}
