//! How to ask each benchmark framework for a few exact samples, and how to read them.

use std::path::Path;

use anyhow::Context;
use serde::Deserialize;

use crate::machine::system::counting::{COLLECTED_DIR, Counted, Tick};
use crate::model::PROCESS_RESULT;
use crate::plan::Selection;
use crate::process::Process;
use crate::suite::Program;
use crate::suite::protocol::Protocol;

/// `xarch-count` reads this.
const COUNT_FILE_VARIABLE: &str = "XARCH_COUNT_FILE";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    Libtest,
    Regions,
    /// With the options that make this version take the fewest samples.
    Criterion(&'static [&'static str]),
    /// It may print what libtest does. If not, the whole process is one benchmark.
    Other,
}

/// Words that only one version's program holds, and its options. `--quick` overrules the sample
/// sizes and warm-up times in a benchmark's own code, and it stops at the measurement time.
const CRITERIA: [(&str, &[&str]); 3] = [
    (
        "Run benchmarks that exactly match the provided filter",
        &["--quick", "--measurement-time=0.02"],
    ),
    ("Benchmark only until the significance level", &["--quick"]),
    ("Criterion Benchmark", &["--warm-up-time=1", "--measurement-time=1", "--sample-size=10"]),
];

impl Framework {
    pub fn of(binary: &Program) -> anyhow::Result<Framework> {
        if binary.protocol == Protocol::Libtest {
            return Ok(Framework::Libtest);
        }
        let path = &binary.process.program;
        let program =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let holds = |words: &str| memchr::memmem::find(&program, words.as_bytes()).is_some();
        Ok(match CRITERIA.iter().find(|(words, _)| holds(words)) {
            Some((_, options)) => Framework::Criterion(options),
            None if holds(COUNT_FILE_VARIABLE) => Framework::Regions,
            None => Framework::Other,
        })
    }

    pub fn command(self, binary: &Program, selection: &Selection) -> Process {
        let options = match self {
            Framework::Criterion(options) => [options, &["--noplot", "--nresamples=1001"]].concat(),
            _ => Vec::new(),
        };
        let mut process =
            binary.process.with_args(["--bench"]).with_args(options).with_args(&selection.verbatim);
        let collected = Path::new(COLLECTED_DIR);
        process.env.extend([
            (COUNT_FILE_VARIABLE.into(), collected.join("regions").into()),
            ("CRITERION_HOME".into(), collected.join("criterion").into()),
            // Where the oldest Criterion writes, and what keeps it from running cargo to ask.
            ("CARGO_TARGET_DIR".into(), collected.into()),
        ]);
        process
    }

    /// The instructions for one iteration of each benchmark, in the order of their names.
    pub fn read(
        self,
        counted: &Counted,
        tick: Tick,
        selection: &Selection,
    ) -> anyhow::Result<Vec<(String, f64)>> {
        let mut counts = regions(counted, tick).context("cannot read the counts of its regions")?;
        counts.retain(|(name, _)| selection.matches(name));
        match self {
            Framework::Regions => {}
            Framework::Criterion(_) => {
                counts.extend(criterion(counted, tick).context("cannot read Criterion's samples")?)
            }
            Framework::Libtest | Framework::Other => counts.extend(libtest(&counted.output, tick)),
        }
        if self == Framework::Other && counts.is_empty() && selection.matches(PROCESS_RESULT) {
            counts.push((
                PROCESS_RESULT.to_owned(),
                tick.net_on_average(counted.busy() as f64).round(),
            ));
        }
        counts.sort_by(|(a, _), (b, _)| a.cmp(b));
        if let Some([(name, _), _]) = counts.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            anyhow::bail!("it has two benchmarks named `{name}`: rename one");
        }
        Ok(counts)
    }
}

fn regions(counted: &Counted, tick: Tick) -> Option<Vec<(String, f64)>> {
    let files =
        counted.files.iter().filter(|(path, _)| *path == Path::new(COLLECTED_DIR).join("regions"));
    let read = |line: &str| {
        let mut fields = line.splitn(3, ' ');
        let iterations: std::num::NonZeroU32 = fields.next()?.parse().ok()?;
        let instructions = tick.net_exactly(fields.next()?.parse().ok()?);
        Some((fields.next()?.to_owned(), instructions as f64 / f64::from(iterations.get())))
    };
    files.flat_map(|(_, text)| text.lines()).map(read).collect()
}

fn criterion(counted: &Counted, tick: Tick) -> anyhow::Result<Vec<(String, f64)>> {
    #[derive(Deserialize)]
    struct Identity {
        full_id: String,
    }
    #[derive(Deserialize)]
    struct Samples {
        iters: Vec<f64>,
        times: Vec<f64>,
    }
    let mut counts = Vec::new();
    for (path, text) in
        counted.files.iter().filter(|(path, _)| path.ends_with("new/benchmark.json"))
    {
        let Identity { full_id } = serde_json::from_str(text)?;
        let beside =
            counted.files.iter().find(|(other, _)| *other == path.with_file_name("sample.json"));
        let Samples { iters, times } =
            serde_json::from_str(&beside.context("a benchmark has none")?.1)?;
        // The longest has the least share of the clock's reading. Of two as long, the second is one
        // that Criterion made up.
        let longest = iters.iter().zip(&times).rev().max_by(|(a, _), (b, _)| a.total_cmp(b));
        let (iterations, time) = longest.context("a benchmark has none")?;
        counts.push((full_id, tick.net_on_average(time / iterations)));
    }
    Ok(counts)
}

/// Reads lines such as `test NAME ... bench:   1,234.56 ns/iter (+/- 7.89)`.
fn libtest(output: &str, tick: Tick) -> impl Iterator<Item = (String, f64)> {
    output.lines().filter_map(move |line| {
        let (name, result) = line.strip_prefix("test ")?.split_once(" ... bench:")?;
        let time: f64 = result.split_once("ns/iter")?.0.trim().replace(',', "").parse().ok()?;
        time.is_finite().then(|| (name.trim().to_owned(), tick.net_on_average(time)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_libtests_lines_and_no_others() {
        let output = "running 3 tests\ntest plain ... ignored\n\
            test a::long   ... bench:   1,000,000.00 ns/iter (+/- 2.00) = 5 MB/s\n\
            test bad ... bench: NaN ns/iter\ntest result: ok.\n";
        let counts: Vec<_> = libtest(output, Tick { period: 4000, cost: 1000 }).collect();
        assert_eq!(counts, [("a::long".to_owned(), 750_000.0)]);
    }
}
