//! Sorts report files into runs, and joins the parts of each.
//!
//! A run comes in parts when it was sharded, or spread over jobs by machine, package or features.
//! Parts share a commit and do not overlap; a report that overlaps another is a different run.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{bail, ensure};
use camino::Utf8PathBuf;
use jiff::SignedDuration;

use super::digest::TestKey;
use crate::model::{FeatureSet, MachineId, Report, Shard, TestResult, Verdict};

/// Unsharded reports that started further apart than this are different nights.
const LONGEST_RUN: SignedDuration = SignedDuration::from_hours(12);

pub struct Part {
    pub path: Utf8PathBuf,
    pub report: Report,
}

/// The runs that `parts` make up, oldest first.
pub fn runs(mut parts: Vec<Part>, one_run: bool) -> anyhow::Result<Vec<Report>> {
    parts.sort_by_key(|part| Reverse(part.report.run.started));
    for moment in parts.chunk_by(|a, b| a.report.run.started == b.report.run.started) {
        for (index, part) in moment.iter().enumerate() {
            if let Some(twin) = moment[..index].iter().find(|a| a.report == part.report) {
                bail!(doubled(twin, part));
            }
        }
    }

    let commit = |part: &Part| part.report.run.commit.clone().filter(|_| !one_run);
    let mut by_commit = HashMap::<_, Vec<_>>::new();
    parts.iter_mut().for_each(|it| by_commit.entry(commit(it)).or_default().push(&mut it.report));
    by_commit.into_values().for_each(set_features_apart);

    let mut groups: Vec<Vec<Part>> = Vec::new();
    for part in parts {
        let fits = |group: &&mut Vec<Part>| {
            let mut members = group.iter();
            one_run || members.all(|member| member.is_akin_to(&part) && !member.overlaps(&part))
        };
        match groups.iter_mut().find(fits) {
            Some(group) => group.push(part),
            None => groups.push(vec![part]),
        }
    }
    for index in 0..groups.len() {
        check_complete(&groups, index)?;
    }
    Ok(groups.into_iter().rev().filter_map(join).collect())
}

/// Moves each feature that not all of `reports` share into the ids of its report's machines, as if
/// one run had made them all with `--feature-set`.
fn set_features_apart(reports: Vec<&mut Report>) {
    let chosen = |Report { run, .. }: &Report| -> BTreeSet<String> {
        run.features.iter().chain(&run.feature_options).cloned().collect()
    };
    let shared = reports.iter().map(|it| chosen(it)).reduce(|a, b| &a & &b).unwrap_or_default();
    for report in reports {
        let own = FeatureSet(&chosen(report) - &shared);
        report.run.features.retain(|name| shared.contains(name));
        report.run.feature_options.retain(|name| shared.contains(name));
        let machines = report.machines.iter_mut().map(|machine| &mut machine.id);
        let ids = machines.chain(report.results.iter_mut().map(|result| &mut result.machine));
        ids.filter(|_| !own.0.is_empty()).for_each(|id| *id = id.with_features(&own));
    }
}

impl Part {
    fn is_akin_to(&self, other: &Part) -> bool {
        let (a, b) = (&self.report.run, &other.report.run);
        a.commit == b.commit
            && match (a.shard, b.shard) {
                (None, None) => a.started.duration_since(b.started).abs() <= LONGEST_RUN,
                (Some(x), Some(y)) => {
                    (x.count, &a.profile, a.fast) == (y.count, &b.profile, b.fast)
                }
                _ => false,
            }
    }

    fn overlaps(&self, other: &Part) -> bool {
        if self.report.run.shard != other.report.run.shard
            || !self.machines().any(|id| other.has(id))
        {
            return false;
        }
        let (ours, theirs) = (self.tests(), other.tests());
        ours.is_empty() || theirs.is_empty() || !ours.is_disjoint(&theirs)
    }

    fn machines(&self) -> impl Iterator<Item = &MachineId> {
        let machines = self.report.machines.iter();
        machines.filter(|m| !m.auxiliary).map(|m| &m.id)
    }

    fn has(&self, machine: &MachineId) -> bool {
        self.machines().any(|id| id == machine)
    }

    fn tests(&self) -> HashSet<(&MachineId, TestKey<'_>)> {
        let results = self.report.results.iter();
        let chosen = results.filter(|result| self.has(&result.machine));
        chosen.map(|r| (&r.machine, TestKey::of(r))).collect()
    }
}

/// Each machine must have every shard, and as often as each other shard.
fn check_complete(groups: &[Vec<Part>], index: usize) -> anyhow::Result<()> {
    let group = &groups[index];
    for part in group {
        let Some(shard) = part.report.run.shard else {
            continue;
        };
        for machine in part.machines() {
            let mut times = HashMap::<u32, usize>::new();
            // A shard that stopped before it named a machine is present, and its error stands.
            let present = |a: &&Part| a.has(machine) || a.report.machines.is_empty();
            for shard in group.iter().filter(present).flat_map(|a| a.report.run.shard) {
                *times.entry(shard.index).or_default() += 1;
            }
            let own = times[&shard.index];
            let short = |index: &u32| times.get(index).is_none_or(|&seen| seen < own);
            let Some(missing) = (1..=shard.count).find(short) else {
                continue;
            };
            for other in groups.iter().flatten() {
                let copy = other.is_akin_to(part) && other.overlaps(part);
                ensure!(!copy || std::ptr::eq(other, part), doubled(other, part));
            }
            let missing = Shard { index: missing, ..shard };
            bail!(
                "shard {missing} on {machine} is missing from the run of {}: name every shard's \
                 report, all from one commit, profile and set of features",
                part.path
            );
        }
    }
    Ok(())
}

fn doubled(first: &Part, second: &Part) -> String {
    let what = match first.report.run.shard {
        Some(shard) => format!("shard {shard}"),
        None => "a run".into(),
    };
    let (first, second) = (&first.path, &second.path);
    format!("{what} is doubled, in {first} and {second}: name only one of them")
}

fn join(mut group: Vec<Part>) -> Option<Report> {
    group.sort_by_key(|part| part.report.run.started);
    let mut reports = group.into_iter().map(|part| part.report);
    let mut whole = reports.next()?;
    let first = (0, whole.run.shard.take());
    let mut results: Vec<_> = whole.results.drain(..).map(|result| (first, result)).collect();
    for (part, report) in (1..).zip(reports) {
        whole.run.error = whole.run.error.or(report.run.error);
        whole.run.require_confirmed |= report.run.require_confirmed;
        for machine in report.machines {
            match whole.machines.iter_mut().find(|m| m.id == machine.id) {
                Some(known) => {
                    known.seconds += machine.seconds;
                    known.auxiliary &= machine.auxiliary;
                    known.on_other_machines += machine.on_other_machines;
                    known.failed_at = known.failed_at.or(machine.failed_at);
                    for (part, version) in machine.parts {
                        known.parts.entry(part).or_insert(version);
                    }
                }
                None => whole.machines.push(machine),
            }
        }
        results.extend(report.results.into_iter().map(|result| ((part, report.run.shard), result)));
    }
    whole.machines.iter_mut().for_each(|machine| machine.in_other_shards = 0);

    // Several parts may run a test on an auxiliary machine. It stays once, a failure if any is.
    // Two shards never share a test, so there one name means two tests.
    let position = |id: &MachineId| whole.machines.iter().position(|m| m.id == *id);
    results.sort_by(|(_, a), (_, b)| order(a, position).cmp(&order(b, position)));
    results.dedup_by(|((part, shard), a), ((kept_part, kept_shard), b)| {
        let same = a.machine == b.machine && TestKey::of(a) == TestKey::of(b);
        same && part != kept_part && shard == kept_shard
    });
    whole.results = results.into_iter().map(|(_, result)| result).collect();
    Some(whole)
}

fn order(result: &TestResult, position: impl Fn(&MachineId) -> Option<usize>) -> impl Ord {
    let harmless = result.status.verdict() != Verdict::Failed;
    (position(&result.machine), TestKey::of(result), harmless)
}
