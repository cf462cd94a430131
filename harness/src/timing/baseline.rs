//! Saved counts, and what a new run says against them.

use std::collections::BTreeMap;
use std::io::Read;
use std::str::FromStr;

use anyhow::{Context, ensure};
use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::model::{MachineId, MachineInfo};

const FORMAT: u32 = 1;
const MOST_BYTES: u64 = 64 << 20;

/// Sorted, with a line for each benchmark, so that it diffs well.
#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    format: u32,
    pub machines: BTreeMap<MachineId, Record>,
}

/// The counts of one machine.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub arch: String,
    /// All that can change a count while the code stays the same.
    pub conditions: BTreeMap<String, String>,
    pub instructions: BTreeMap<String, f64>,
}

/// The growth that counts as a regression, in percent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold(pub f64);

impl Record {
    pub fn new(machine: &MachineInfo, profile: &str, features: &[String]) -> Record {
        let mut conditions = machine.parts.clone();
        let known = [
            ("rustc", Some(machine.rustc.clone())),
            ("qemu", machine.qemu.clone()),
            ("cpu", Some(machine.cpu.clone())),
            ("target-cpu", machine.target_cpu.clone()),
            ("page-size", Some(machine.page_size.to_string())),
            ("profile", Some(profile.to_owned())),
            ("features", Some(features.join(",")).filter(|list| !list.is_empty())),
        ];
        conditions
            .extend(known.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        Record { arch: machine.arch.clone(), conditions, instructions: BTreeMap::new() }
    }

    /// Each condition that differs, as `NAME BEFORE -> NOW`.
    pub fn differences_from(&self, before: &Record) -> Vec<String> {
        let mut names: Vec<_> = self.conditions.keys().chain(before.conditions.keys()).collect();
        names.sort();
        names.dedup();
        let value = |record: &Record, name| {
            record.conditions.get(name).map_or("none".to_owned(), String::clone)
        };
        let differing = names.into_iter().filter(|name| value(self, *name) != value(before, *name));
        differing
            .map(|name| format!("{name} {} -> {}", value(before, name), value(self, name)))
            .collect()
    }
}

impl Baseline {
    pub fn new(machines: BTreeMap<MachineId, Record>) -> Baseline {
        Baseline { format: FORMAT, machines }
    }

    pub fn read(path: &Utf8Path) -> anyhow::Result<Baseline> {
        let load = || {
            let mut text = String::new();
            std::fs::File::open(path)?.take(MOST_BYTES + 1).read_to_string(&mut text)?;
            ensure!(text.len() as u64 <= MOST_BYTES, "it is larger than the limit of 64 MiB");
            Baseline::parse(&text)
        };
        load().with_context(|| format!("cannot read the baseline {path}"))
    }

    fn parse(text: &str) -> anyhow::Result<Baseline> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        const NO_BASELINE: &str = "it is not a whole baseline as `--save-baseline` writes it";
        let text = text.trim_start_matches('\u{feff}');
        let Header { format } = serde_json::from_str(text).context(NO_BASELINE)?;
        ensure!(
            format == FORMAT,
            "it has format {format}, and this xarch reads format {FORMAT}; save it anew"
        );
        let baseline: Baseline = serde_json::from_str(text).context(NO_BASELINE)?;
        let mut counts = baseline.machines.values().flat_map(|record| &record.instructions);
        if let Some((name, count)) = counts.find(|(_, count)| **count < 0.0) {
            anyhow::bail!("it gives {name} the count {count}, which is below 0");
        }
        Ok(baseline)
    }

    pub fn write(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }

    /// What to compare a machine with: its own record, or else the only one of its architecture.
    pub fn counterpart(&self, id: &MachineId, arch: &str) -> Option<&Record> {
        let mut alike =
            self.machines.values().filter(|record| record.arch.eq_ignore_ascii_case(arch));
        self.machines.get(id).or_else(|| alike.next().filter(|_| alike.next().is_none()))
    }
}

/// In percent. Less than one instruction is as good as one, so that nothing is divided by 0.
pub fn change(before: f64, now: f64) -> f64 {
    (now - before) / before.max(1.0) * 100.0
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Threshold, String> {
        let percent =
            text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
        let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
        percent.map(Threshold).ok_or_else(|| {
            format!(
                "`{text}` is no threshold: write a percentage with its sign, such as 2% or 0.5%"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAVED: &str = r#"{ "format": 1, "machines": {
        "a/old": { "arch": "a", "conditions": { "cpu": "old" }, "instructions": { "x": 5 } } } }"#;

    #[test]
    fn reads_a_file_as_people_save_it_and_refuses_others() {
        let baseline =
            Baseline::parse(&format!("\u{feff}{}", SAVED.replace('\n', "\r\n"))).unwrap();
        assert_eq!(
            baseline.counterpart(&MachineId("a/new".into()), "A").unwrap().instructions["x"],
            5.0
        );
        assert!(baseline.counterpart(&MachineId("b/new".into()), "b").is_none());
        for (text, cause) in [
            (&SAVED.replace(": 1", ": 2"), "format 2"),
            (&SAVED.replace('5', "-5"), "below 0"),
            (&SAVED[..40].to_owned(), "not a whole"),
        ] {
            let error = Baseline::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_threshold_needs_its_sign() {
        assert_eq!(" 2.5 %".parse(), Ok(Threshold(2.5)));
        for text in ["0.02", "-1%", "NaN%", "%"] {
            assert!(text.parse::<Threshold>().is_err(), "{text}");
        }
    }
}
