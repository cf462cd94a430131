//! What a reader wants from a run: a row per test, what broke where, and since when.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use crate::model::Code;
use crate::model::{
    Kind, MachineId, MachineInfo, PROCESS_RESULT, Report, Run, Status, TestResult, Verdict,
};

/// What makes results on different machines, or nights, results of the same test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TestKey<'a> {
    pub package: &'a str,
    pub kind: Kind,
    pub binary: &'a str,
    pub name: &'a str,
}

pub struct Digest<'a> {
    pub report: &'a Report,
    /// Oldest first.
    pub earlier: &'a [Report],
    /// In order of [`Standing`], then by name.
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub test: TestKey<'a>,
    /// One for each of the report's machines, empty where the test does not exist.
    pub cells: Vec<Option<Cell<'a>>>,
    pub standing: Standing,
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub result: &'a TestResult,
    pub change: Option<Change<'a>>,
}

/// How a result compares with the earlier runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Change<'a> {
    NewFailure,
    FailingSince(&'a Run),
    Fixed,
}

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    NewFailure,
    FailsOnSome,
    FailsOnAll,
    /// Fails only where it did not run.
    NotRun,
    Fixed,
    /// Flaky, an expected failure, or unconfirmed.
    Notable,
    /// Fails nowhere, but is skipped or absent on some machines.
    Differs,
    Uniform,
}

/// A part of a machine, such as its QEMU, that is not what it was in the run before.
struct Drift<'a> {
    pub part: &'a str,
    pub from: &'a str,
    pub to: &'a str,
    pub machines: Vec<&'a MachineId>,
}

impl<'a> TestKey<'a> {
    pub fn of(result: &'a TestResult) -> Self {
        TestKey {
            package: &result.package,
            kind: result.kind,
            binary: &result.binary,
            name: &result.name,
        }
    }

    /// The test's binary, as `codec`, `codec doc` or `codec test/cli`.
    pub fn suite(&self) -> String {
        match self.kind {
            Kind::Lib => self.package.to_owned(),
            Kind::Doc => format!("{} doc", self.package),
            kind => format!("{} {kind}/{}", self.package, self.binary),
        }
    }
}

impl<'a> Digest<'a> {
    pub fn new(report: &'a Report, earlier: &'a [Report]) -> Self {
        let failing_since = failing_since(earlier);
        let machines = report.machines.iter().enumerate();
        let columns: HashMap<_, _> = machines.map(|(index, m)| (&m.id, index)).collect();

        let cell = |result: &'a TestResult| {
            let since = failing_since.get(&(&result.machine, TestKey::of(result)));
            let change = match (result.status.verdict(), since) {
                _ if result.status == Status::NotRun => None,
                (Verdict::Failed, Some(since)) => Some(Change::FailingSince(since)),
                (Verdict::Failed, None) if !earlier.is_empty() => Some(Change::NewFailure),
                (_, Some(_)) if result.status == Status::Passed => Some(Change::Fixed),
                _ => None,
            };
            Cell { result, change }
        };
        let place = |result: &'a TestResult| Some((result, *columns.get(&result.machine)?));
        let mut placed: Vec<_> = report.results.iter().filter_map(place).collect();
        placed.sort_by_key(|(result, column)| (TestKey::of(result), *column));

        let mut rows = Vec::new();
        for results in placed.chunk_by(|a, b| TestKey::of(a.0) == TestKey::of(b.0)) {
            // Doctests that a macro made can share a name, so a repeat gets a row of its own.
            let mut repeats = Vec::new();
            for on_one_machine in results.chunk_by(|a, b| a.1 == b.1) {
                let count = repeats.len().max(on_one_machine.len());
                repeats.resize(count, vec![None; report.machines.len()]);
                for (cells, (result, column)) in repeats.iter_mut().zip(on_one_machine) {
                    cells[*column] = Some(cell(result));
                }
            }
            rows.extend(repeats.into_iter().map(|cells| Row {
                test: TestKey::of(results[0].0),
                standing: standing(&cells, &report.machines),
                cells,
            }));
        }
        rows.sort_by_key(|row| row.standing);
        Digest { report, earlier, rows }
    }

    pub fn is_green(&self) -> bool {
        self.report.exit_code() == Code::Success
    }

    pub fn failing_rows(&self) -> &[Row<'a>] {
        let failing = |row: &Row<'_>| row.standing <= Standing::NotRun;
        &self.rows[..self.rows.partition_point(failing)]
    }

    pub fn changed(&self, change: Change<'_>) -> usize {
        let cells = self.rows.iter().flat_map(Row::filled);
        cells.filter(|cell| cell.change == Some(change)).count()
    }

    /// Whether something is wrong that was not in the run before.
    pub fn has_news(&self) -> bool {
        let code = self.report.exit_code();
        match self.earlier.last().map(Report::exit_code) {
            _ if code == Code::Success => false,
            Some(before) if before == code => self.changed(Change::NewFailure) > 0,
            _ => true,
        }
    }

    /// Such as `823 passed, 1 failed, 6 skipped (1 new failure)`.
    pub fn headline(&self) -> String {
        let counts = self.report.counts();
        let news = match self.changed(Change::NewFailure) {
            0 => String::new(),
            1 => " (1 new failure)".to_owned(),
            new => format!(" ({new} new failures)"),
        };
        match counts.unconfirmed {
            0 => format!("{counts}{news}"),
            unconfirmed => format!("{counts}{news}, {unconfirmed} unconfirmed"),
        }
    }

    /// How the machines differ from those of the earlier runs.
    pub fn warnings(&self) -> Vec<String> {
        let drift = self.drift().into_iter().map(|drift| drift.to_string());
        self.report.run.note_on_absent().into_iter().chain(drift).collect()
    }

    fn drift(&self) -> Vec<Drift<'a>> {
        let mut changes = BTreeMap::<_, Vec<_>>::new();
        for machine in &self.report.machines {
            let past = self.earlier.iter().rev().flat_map(|run| &run.machines);
            let past: Vec<_> = past.filter(|m| m.id == machine.id).map(parts).collect();
            for (part, to) in parts(machine) {
                match past.iter().find_map(|parts| parts.get(part)) {
                    Some(&from) if from != to => {
                        let change = changes.entry((part, from, to));
                        change.or_default().push(&machine.id);
                    }
                    _ => {}
                }
            }
        }
        let drift = |((part, from, to), machines)| Drift { part, from, to, machines };
        changes.into_iter().map(drift).collect()
    }

    /// Every run, newest first.
    pub fn runs(&self) -> impl Iterator<Item = &'a Report> {
        std::iter::once(self.report).chain(self.earlier.iter().rev())
    }
}

impl<'a> Row<'a> {
    pub fn filled(&self) -> impl Iterator<Item = &Cell<'a>> {
        self.cells.iter().flatten()
    }

    pub fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Cell<'a>> {
        let cells = self.filled();
        cells.filter(move |cell| cell.result.status.verdict() == verdict)
    }
}

impl fmt::Display for Change<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Change::NewFailure => f.write_str("new"),
            Change::Fixed => f.write_str("fixed"),
            Change::FailingSince(run) => write!(f, "since {}", label(run)),
        }
    }
}

impl fmt::Display for Drift<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Drift { part, from, to, .. } = self;
        let machines: Vec<_> = self.machines.iter().map(|id| id.0.as_str()).collect();
        let machines = machines.join(", ");
        write!(f, "{part} changed from {from} to {to} on {machines}")
    }
}

/// Such as `2027-01-02 03:00 UTC at 1a2b3c4`.
pub fn label(run: &Run) -> String {
    let time = run.started.strftime("%Y-%m-%d %H:%M UTC");
    match &run.commit {
        Some(commit) => format!("{time} at {commit}"),
        None => time.to_string(),
    }
}

/// The label, and how the run was built.
pub fn description(run: &Run) -> String {
    let mut facts = vec![label(run), format!("profile {}", run.profile)];
    facts.extend(run.fast.then(|| "--fast".into()));
    if !run.features.is_empty() {
        facts.push(format!("features {}", run.features.join(" ")));
    }
    facts.extend(run.feature_options.clone());
    facts.extend(run.shard.map(|shard| format!("shard {shard}")));
    facts.join(", ")
}

/// Why a run is red even if no test failed. Every format must show these.
pub fn problems(report: &Report) -> Vec<String> {
    match &report.run.error {
        Some(error) => vec![format!("The run is incomplete ({}): {}", error.stage, error.message)],
        None if report.lacks_confirmation() => {
            vec!["Results are unconfirmed, which --require-confirmed forbids.".into()]
        }
        None if report.exit_code() != Code::NoTests => Vec::new(),
        None if report.machines.is_empty() => vec!["No test ran.".into()],
        None => (report.idle_machines())
            .map(|machine| format!("No test ran on {}.", machine.id))
            .collect(),
    }
}

/// The version of each part of a machine.
pub fn parts(machine: &MachineInfo) -> BTreeMap<&str, &str> {
    let others = machine.parts.iter();
    others
        .map(|(part, version)| (part.as_str(), version.as_str()))
        .chain(machine.qemu.as_deref().map(|version| ("qemu", version)))
        .chain([("rustc", machine.rustc.as_str())])
        .filter(|(_, version)| !version.is_empty())
        .collect()
}

/// What is to be said of the machine in this run, and then the versions of its parts.
pub fn notes(report: &Report, machine: &MachineInfo) -> String {
    let versions = parts(machine).into_iter().map(|(part, v)| format!("{part} {v}"));
    report.remarks_on(machine).into_iter().chain(versions).collect::<Vec<_>>().join(", ")
}

/// The reason, the move, the diagnosis and the command that reruns it, a line each.
pub fn explanation(result: &TestResult) -> String {
    let diagnosis = result.diagnosis.as_ref();
    let lines = [
        result.reason.clone(),
        result.note_on_origin(),
        diagnosis.map(|found| format!("{}: {}", found.cause, found.message)),
        (result.rerun.as_ref()).map(|command| format!("again: {command}")),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// For each test that failed when it last ran, the run in which that streak began.
fn failing_since(earlier: &[Report]) -> HashMap<(&MachineId, TestKey<'_>), &Run> {
    let mut streaks = HashMap::new();
    for report in earlier {
        for result in &report.results {
            let key = (&result.machine, TestKey::of(result));
            match result.status.verdict() {
                // A test that was not run tells nothing either way.
                _ if result.status == Status::NotRun => {}
                Verdict::Failed => _ = streaks.entry(key).or_insert(&report.run),
                Verdict::Passed | Verdict::Skipped => _ = streaks.remove(&key),
            }
        }
        // A process that ends well leaves no result, so here it is absence that ends a streak.
        if report.run.error.is_none() {
            let ended_badly = report.results.iter().filter(|r| r.name == PROCESS_RESULT);
            let ended_badly: BTreeSet<_> =
                ended_badly.map(|r| (&r.machine, TestKey::of(r))).collect();
            streaks.retain(|key, _| key.1.name != PROCESS_RESULT || ended_badly.contains(key));
        }
    }
    streaks
}

/// Whether a result deserves a look though it fails nothing.
pub fn is_remarkable(result: &TestResult) -> bool {
    matches!(result.status, Status::Flaky | Status::ExpectedFailure)
        || result.status == Status::Passed && result.unconfirmed.is_some()
}

fn standing(cells: &[Option<Cell<'_>>], machines: &[MachineInfo]) -> Standing {
    let filled = || cells.iter().flatten();
    let any = |verdict| filled().any(|cell| cell.result.status.verdict() == verdict);
    let has_failed = filled().any(|cell| cell.result.status.is_own_failure());
    let chosen = cells.iter().zip(machines).filter(|(_, m)| !m.auxiliary);
    let statuses: BTreeSet<_> = chosen.map(|(c, _)| c.map(|c| c.result.status)).collect();

    if filled().any(|cell| cell.change == Some(Change::NewFailure)) {
        Standing::NewFailure
    } else if has_failed && any(Verdict::Passed) {
        Standing::FailsOnSome
    } else if has_failed {
        Standing::FailsOnAll
    } else if any(Verdict::Failed) {
        Standing::NotRun
    } else if filled().any(|cell| cell.change == Some(Change::Fixed)) {
        Standing::Fixed
    } else if filled().any(|cell| is_remarkable(cell.result)) {
        Standing::Notable
    } else if statuses.len() > 1 {
        Standing::Differs
    } else {
        Standing::Uniform
    }
}
