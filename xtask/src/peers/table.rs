//! The benchmark's results, as Markdown tables.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;

use super::cases::Case;

pub const HEAD: &str =
    "Seconds, as median (least-most). The ratio is the faster peer's over xarch's.

| Case | Architecture | Crate | Tests | xarch | cargo test | nextest | Peers' QEMU | Ratio |
|---|---|---|--:|--:|--:|--:|---|--:|";

const MANY_DOCTESTS: usize = 100;

pub struct Row {
    pub case: Case,
    pub arch: String,
    pub subject: String,
    /// Whether the crate is in `peers.toml`, and so may have been tuned for.
    pub listed: bool,
    pub qemu: String,
    /// Over xarch's QEMU, in the trial that chose it.
    pub qemus_lead: Option<f64>,
    pub tests: usize,
    pub xarch: Times,
    pub cargo: Times,
    pub nextest: Times,
}

/// In rising order, and empty for a side that sat out.
pub struct Times(Vec<f64>);

impl Times {
    pub fn new(mut seconds: Vec<f64>) -> Self {
        seconds.sort_by(f64::total_cmp);
        Times(seconds)
    }

    fn median(&self) -> Option<f64> {
        let last = self.0.len().checked_sub(1)?;
        Some(self.0[last / 2].midpoint(self.0[last.div_ceil(2)]))
    }
}

impl Row {
    fn ratio(&self) -> f64 {
        let peers = self.cargo.median().into_iter().chain(self.nextest.median());
        peers.fold(f64::NAN, f64::min) / self.xarch.median().unwrap_or(f64::NAN)
    }
}

/// The geometric mean and the worst crate of each case on each architecture.
pub fn means(rows: &[Row]) -> String {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let counts = |row: &&Row| row.case != Case::Doctests || row.tests >= MANY_DOCTESTS;
    for row in rows.iter().filter(counts) {
        let group = groups.entry((!row.listed, row.case, &row.arch));
        group.or_default().push((row.ratio(), &row.subject));
    }
    let mut table = String::from(
        "| Case | Architecture | Crates | Geometric mean | Worst |\n|---|---|---|--:|---|",
    );
    for ((others, case, arch), mut ratios) in groups {
        ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
        let logarithms: f64 = ratios.iter().map(|(ratio, _)| ratio.ln()).sum();
        let (count, (worst, subject)) = (ratios.len(), ratios[0]);
        let mean = (logarithms / count as f64).exp();
        let kind = if others { "others" } else { "listed" };
        table += &format!(
            "\n| {case} | {arch} | {count} {kind} | {mean:.2}x | {worst:.2}x, {subject} |"
        );
    }
    table
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Row { case, arch, subject, tests, qemu, .. } = self;
        write!(f, "| {case} | {arch} | {subject} | {tests} ")?;
        write!(f, "| {} | {} | {} ", self.xarch, self.cargo, self.nextest)?;
        let lead = self.qemus_lead.map(|lead| format!(", {lead:.2}x ours")).unwrap_or_default();
        write!(f, "| {qemu}{lead} | {:.2}x |", self.ratio())
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.median(), self.0.as_slice()) {
            (Some(median), [least, .., most]) => write!(f, "{median:.2} ({least:.2}-{most:.2})"),
            (Some(only), _) => write!(f, "{only:.2}"),
            (None, _) => f.write_str("-"),
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_over_medians_against_the_faster_peer() {
        let row = |subject: &str, xarch: &[f64], cargo: &[f64], nextest: &[f64]| Row {
            case: Case::Unchanged,
            arch: "s390x".into(),
            subject: subject.into(),
            listed: true,
            qemu: String::new(),
            qemus_lead: None,
            tests: 1,
            xarch: Times::new(xarch.into()),
            cargo: Times::new(cargo.into()),
            nextest: Times::new(nextest.into()),
        };
        let table = means(&[
            row("a", &[9.0, 1.0, 0.5], &[8.0], &[50.0]),
            row("b", &[1.0, 3.0], &[], &[4.0]),
        ]);
        assert!(table.ends_with("| 2 listed | 4.00x | 2.00x, b |"), "{table}");
    }
}
