//! Instruction counts of benchmarks and tests.
//!
//! Counts are read from the clock of a machine that advances it one nanosecond for each
//! instruction. The timer's own interrupts are subtracted.

pub mod baseline;
pub mod benches;
mod framework;
pub mod table;
pub mod tests;

use std::num::NonZeroUsize;
use std::sync::Mutex;

use crate::machine::system::counting::Tick;
use crate::model::Cancelled;
use crate::plan::{Emulated, Machine};
use crate::tasks::{self, contain_panic};

/// The machine that counts for `machine`: the same CPU, with a kernel.
pub fn counter_for(machine: &Machine) -> anyhow::Result<Emulated> {
    let counter = machine.emulated().and_then(Emulated::in_system_mode);
    counter.ok_or_else(|| {
        anyhow::anyhow!(
            "{} has no system mode, which counting instructions needs: choose another with --arch",
            machine.id()
        )
    })
}

impl Tick {
    /// The instructions in a span that began anywhere between two interrupts, or in the mean of
    /// many such.
    fn net_on_average(self, nanoseconds: f64) -> f64 {
        nanoseconds * (1.0 - self.cost as f64 / self.period as f64)
    }

    /// The instructions in a span that began just after an interrupt.
    fn net_exactly(self, nanoseconds: u64) -> u64 {
        nanoseconds - nanoseconds / self.period * self.cost
    }
}

/// Does `work` for each item, `jobs` at a time. The results keep the items' order.
fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    jobs: NonZeroUsize,
    work: impl Fn(&I) -> anyhow::Result<T> + Sync,
) -> Vec<anyhow::Result<T>> {
    let (waiting, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..jobs.get().min(items.len()) {
            scope.spawn(|| {
                for (position, item) in std::iter::from_fn(|| waiting.lock().unwrap().next()) {
                    let result = if tasks::interrupted() {
                        Err(Cancelled.into())
                    } else {
                        contain_panic(|| work(item))
                    };
                    done.lock().unwrap().push((position, result));
                }
            });
        }
    });
    let mut done = done.into_inner().unwrap();
    done.sort_by_key(|(position, _)| *position);
    done.into_iter().map(|(_, result)| result).collect()
}
