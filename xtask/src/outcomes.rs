//! Each test's name and status, as cargo, nextest and xarch each give them.

use std::collections::BTreeMap;

use anyhow::ensure;
use cargo_xarch::model::{Status, TestResult};
use serde::{Deserialize, Serialize};

/// Cargo's output does not tie a test to its binary, so a name has a status for each that has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcomes(BTreeMap<String, Vec<Status>>);

/// A name whose statuses are not the same on both sides.
#[derive(Debug)]
pub struct Difference<'a> {
    pub test: &'a str,
    pub theirs: &'a [Status],
    pub ours: &'a [Status],
}

impl Outcomes {
    pub fn of_xarch<'a>(results: impl IntoIterator<Item = &'a TestResult>) -> Self {
        let results = results.into_iter();
        results.map(|result| (&*result.name, result.status)).collect()
    }

    /// Reads libtest's default output, and checks it against libtest's own totals.
    pub fn of_cargo(stdout: &str) -> anyhow::Result<Self> {
        let outcomes: Outcomes = stdout.lines().filter_map(libtest_line).collect();
        let totals = stdout.lines().filter_map(|line| {
            let counts = line.strip_prefix("test result: ")?.split(' ');
            let counts = counts.filter_map(|word| word.parse::<usize>().ok());
            Some(counts.take(3).sum::<usize>())
        });
        let (read, total) = (outcomes.len(), totals.sum::<usize>());
        ensure!(read >= total, "libtest counts {total} tests, but its lines name {read}");
        Ok(outcomes)
    }

    /// Reads nextest's `libtest-json` output.
    pub fn of_nextest(stdout: &str) -> Self {
        #[derive(Deserialize)]
        struct Event {
            event: String,
            name: String,
        }
        let events = stdout.lines().flat_map(serde_json::from_str::<Event>);
        let events: Vec<_> = events.collect();
        let outcomes = events
            .iter()
            .filter_map(|Event { event, name }| Some((name.split_once('$')?.1, status(event)?)));
        outcomes.collect()
    }

    pub fn len(&self) -> usize {
        self.iter().count()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Status)> {
        let names = self.0.iter();
        names.flat_map(|(name, all)| all.iter().map(move |status| (name.as_str(), *status)))
    }

    pub fn differences<'a>(&'a self, theirs: &'a Outcomes) -> Vec<Difference<'a>> {
        let only_theirs = theirs.0.keys().filter(|name| !self.0.contains_key(*name));
        let of = |side: &'a Outcomes, name| side.0.get(name).map_or(&[][..], Vec::as_slice);
        (self.0.keys().chain(only_theirs))
            .map(|test| Difference { test, theirs: of(theirs, test), ours: of(self, test) })
            .filter(|difference| difference.ours != difference.theirs)
            .collect()
    }
}

impl<'a> FromIterator<(&'a str, Status)> for Outcomes {
    fn from_iter<I: IntoIterator<Item = (&'a str, Status)>>(tests: I) -> Self {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for (name, status) in tests {
            let statuses = names.entry(name.to_owned()).or_default();
            statuses.push(status);
            statuses.sort();
        }
        Outcomes(names)
    }
}

fn libtest_line(line: &str) -> Option<(&str, Status)> {
    let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
    let modes = [" - should panic", " - compile fail", " - compile"];
    let bare = modes.iter().find_map(|mode| name.strip_suffix(mode));
    let word = result.split([',', ' ']).next()?;
    Some((bare.unwrap_or(name).trim_end(), status(word)?))
}

fn status(word: &str) -> Option<Status> {
    match word {
        "ok" => Some(Status::Passed),
        "FAILED" | "failed" => Some(Status::Failed),
        "ignored" => Some(Status::Skipped),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CARGO: &str = "running 3 tests
test a - should panic ... ok
test b ... ignored, too slow
test src/lib.rs - f (line 3) - compile fail ... FAILED
test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 7 filtered out
";

    #[test]
    fn a_missing_extra_or_changed_test_is_a_difference() {
        let theirs = Outcomes::of_cargo(CARGO).unwrap();
        let ours = Outcomes::from_iter([
            ("a", Status::Passed),
            ("c", Status::Passed),
            ("src/lib.rs - f (line 3)", Status::Passed),
        ]);
        let differences = ours.differences(&theirs);
        let names: Vec<_> = differences.iter().map(|found| found.test).collect();
        assert_eq!(names, ["c", "src/lib.rs - f (line 3)", "b"]);
    }

    #[test]
    fn a_garbled_line_is_not_silently_lost() {
        assert!(Outcomes::of_cargo(&CARGO.replace("... ok", "... noiseok")).is_err());
    }
}
