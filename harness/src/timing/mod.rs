//! Instruction counts of benchmarks and tests.
//!
//! Counts are read from the clock of a machine that advances it one nanosecond for each
//! instruction. The timer's own interrupts are subtracted.

pub mod baseline;
pub mod benches;
pub mod comparison;
mod framework;
pub mod passed;
pub mod table;

use anyhow::Context;

use crate::machine::system::counting::Tick;
use crate::plan::{Backend, Machine};

/// The machine that counts for `machine`: the same CPU, with a kernel.
pub fn counter_for(machine: &Machine) -> anyhow::Result<Machine> {
    let pages = machine.kernel_pages().with_context(|| {
        format!(
            "{} has no system mode, which counting instructions needs: choose another with --arch",
            machine.id()
        )
    })?;
    Ok(machine.with(Backend::Counting(pages)))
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
