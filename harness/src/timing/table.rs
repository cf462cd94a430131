//! Counts as text, with the machines side by side.

use std::collections::BTreeMap;
use std::fmt::Write;

use console::{Alignment, measure_text_width, pad_str};

use crate::model::{MachineId, Report, TestId, printable};

#[derive(Default)]
pub struct Table {
    machines: Vec<MachineId>,
    rows: BTreeMap<String, BTreeMap<MachineId, String>>,
}

/// What a table and a baseline call a test or a benchmark.
pub fn label(test: &TestId) -> String {
    format!("{} {}", test.binary, test.name)
}

/// With separators, and with hundredths only where they matter.
pub fn number(count: f64) -> String {
    match count {
        ..1000.0 if count.fract() != 0.0 => format!("{count:.2}"),
        _ => indicatif::HumanCount(count.round() as u64).to_string(),
    }
}

impl Table {
    pub fn of_tests(report: &Report) -> Table {
        let mut table = Table::default();
        for result in &report.results {
            if let Some(count) = result.instructions {
                table.add(&result.machine, &label(&result.test()), number(count as f64));
            }
        }
        table
    }

    pub fn add(&mut self, machine: &MachineId, row: &str, cell: String) {
        if !self.machines.contains(machine) {
            self.machines.push(machine.clone());
        }
        self.rows.entry(printable(row)).or_default().insert(machine.clone(), cell);
    }

    pub fn render(&self, heading: &str) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let head =
            [heading].into_iter().chain(self.machines.iter().map(|id| id.0.as_str())).collect();
        let mut lines: Vec<Vec<&str>> = vec![head];
        for (name, cells) in &self.rows {
            let cells = self.machines.iter().map(|id| cells.get(id).map_or("-", String::as_str));
            lines.push([name.as_str()].into_iter().chain(cells).collect());
        }
        let width = |column: usize| {
            lines.iter().map(|line| measure_text_width(line[column])).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..=self.machines.len()).map(width).collect();
        let mut text = "\n".to_owned();
        for line in &lines {
            let _ = write!(text, " {}", pad_str(line[0], widths[0], Alignment::Left, None));
            for (cell, width) in line.iter().zip(&widths).skip(1) {
                let _ = write!(text, "   {}", pad_str(cell, *width, Alignment::Right, None));
            }
            text.push('\n');
        }
        text
    }
}
