//! Benchmarks and regions whose instructions `cargo xarch bench` counts.
//!
//! Call these from the `main` of a bench target with `harness = false`:
//!
//! ```
//! use std::hint::black_box;
//!
//! xarch_count::bench("parse", || black_box("12345").parse::<u32>());
//!
//! let mut numbers: Vec<u32> = (0..1000).rev().collect();
//! xarch_count::region("sort", || numbers.sort());
//! ```
//!
//! On xarch's counting machine the clock advances one nanosecond for each instruction. Anywhere
//! else each closure runs once, unmeasured, so that the target still works as a test.

use std::fs::File;
use std::hint::black_box;
use std::io::Write;
use std::time::Instant;

/// Names the file that takes the counts, a line `ITERATIONS INSTRUCTIONS NAME` for each.
const FILE_VARIABLE: &str = "XARCH_COUNT_FILE";
/// The instructions in a batch of iterations: enough that the clock's last digit does not matter,
/// and few enough to fit between two timer interrupts.
const BATCH: u64 = 500_000;
/// Longer than a reading of the clock, and shorter than an interrupt.
const INTERRUPT: u64 = 600;

/// Counts the instructions of one call of `iteration`, averaged over many, after one to warm up.
/// The loop and the call itself are not counted.
pub fn bench<T>(name: &str, mut iteration: impl FnMut() -> T) {
    let mut iteration = || drop(black_box(iteration()));
    iteration();
    let Some(file) = counts_file() else { return };
    let first = time(1, &mut iteration);
    let (iterations, instructions) = match (BATCH / first.max(1)).max(1) {
        1 => (1, first),
        iterations => (iterations, time(iterations, &mut iteration)),
    };
    record(file, name, iterations, instructions);
}

/// Counts the instructions of exactly one run of `work`, and returns its result.
pub fn region<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let Some(file) = counts_file() else {
        return work();
    };
    let (mut work, mut result) = (Some(work), None);
    let instructions = time(1, &mut || result = work.take().map(|work| work()));
    record(file, name, 1, instructions);
    result.expect("the work has run")
}

fn counts_file() -> Option<File> {
    let path = std::env::var_os(FILE_VARIABLE)?;
    Some(File::options().create(true).append(true).open(path).expect("xarch names a writable file"))
}

fn record(mut file: File, name: &str, iterations: u64, instructions: u64) {
    let own = time(iterations, &mut || {});
    let name = name.replace('\n', " ");
    writeln!(file, "{iterations} {} {name}", instructions.saturating_sub(own))
        .expect("the counts fit in memory");
}

/// Starts just after a timer interrupt, so that xarch can tell from the length how many fell inside.
/// One copy of this loop serves the work and the empty run that is subtracted from it.
#[inline(never)]
fn time(iterations: u64, work: &mut dyn FnMut()) -> u64 {
    let work = black_box(work);
    let mut before = Instant::now();
    loop {
        let now = Instant::now();
        if (now - std::mem::replace(&mut before, now)).as_nanos() as u64 > INTERRUPT {
            break;
        }
    }
    let start = Instant::now();
    for _ in 0..iterations {
        work();
    }
    start.elapsed().as_nanos() as u64
}
