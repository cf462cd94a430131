//! Compares xarch's report on a case with the native run and the known differences.

use std::collections::BTreeSet;

use cargo_xarch::model::{Cause, MachineInfo, Report, Stage, Status, Verdict};

use super::cases::{Case, Expected, How, matches};
use crate::outcomes::{Difference, Outcomes};

const MOST_SHOWN: usize = 12;

#[derive(Default)]
pub struct Judgement {
    pub summary: String,
    /// Each makes the case wrong.
    pub faults: Vec<String>,
    pub notes: Vec<String>,
    /// Whether triage found the recorded cause, if there is one.
    pub diagnosed: Option<bool>,
}

pub fn judge(case: &Case, native: &Outcomes, report: &Report) -> Judgement {
    let mut judgement = Judgement {
        summary: format!("{} native tests; {}", native.len(), report.counts()),
        ..Judgement::default()
    };
    match (&report.run.error, &case.build_error) {
        (Some(error), Some(why)) if error.stage == Stage::Build => {
            judgement.notes.push(format!("does not build: {why}"));
        }
        (Some(error), _) => judgement.faults.push(error.message.clone()),
        (None, Some(why)) => judgement.faults.push(format!("builds, although {why}")),
        (None, None) if report.results.is_empty() => judgement.faults.push("nothing ran".into()),
        (None, None) => {
            for machine in report.machines.iter().filter(|machine| !machine.auxiliary) {
                judgement.compare(case, native, report, machine);
            }
        }
    }
    if let more @ 1.. = judgement.faults.len().saturating_sub(MOST_SHOWN) {
        judgement.faults.truncate(MOST_SHOWN);
        judgement.faults.push(format!("and {more} more"));
    }
    judgement
}

impl Judgement {
    fn compare(&mut self, case: &Case, native: &Outcomes, report: &Report, machine: &MachineInfo) {
        // A proc macro's tests run once, on the host, for all the machines.
        let machines = report.machines.iter();
        let ids = machines.filter(|other| other.auxiliary || other.id == machine.id);
        let ids: Vec<_> = ids.map(|machine| &machine.id).collect();
        let ours = Outcomes::of_xarch(report.results.iter().filter(|r| ids.contains(&&r.machine)));
        let mut unexplained = ours.differences(native);

        let id = &machine.id;
        for known in case.differs.iter().filter(|known| known.applies_to(machine)) {
            let explains =
                |found: &mut Difference<'_>| known.names(found.test) && how(found) == known.how;
            let explained: Vec<_> = unexplained.extract_if(.., explains).collect();
            for pattern in known.tests.iter().filter(|_| !known.varies) {
                if !explained.iter().any(|found| matches(pattern, found.test)) {
                    let how = known.how;
                    self.faults
                        .push(format!("{id}: `{pattern}` is recorded as {how:?}, and is not"));
                }
            }
            if !explained.is_empty() {
                let (count, how, why) = (explained.len(), known.how, &known.why);
                self.notes.push(format!("{id}: {count} {how:?}: {why}"));
                self.check_cause(known, report, machine);
            }
        }
        for Difference { test, theirs, ours } in unexplained {
            self.faults.push(format!("{id}: `{test}` is {ours:?}, and natively {theirs:?}"));
        }
    }

    /// No cause is better than a wrong one, so `unknown` is a miss and not a fault.
    fn check_cause(&mut self, known: &Expected, report: &Report, machine: &MachineInfo) {
        let Some(recorded) = known.cause else { return };
        let results =
            report.results.iter().filter(|r| r.machine == machine.id && known.names(&r.name));
        let causes = results.filter_map(|result| Some(result.diagnosis.as_ref()?.cause));
        let causes: Vec<_> = causes.filter(|cause| *cause != Cause::Unknown).collect();
        let found = causes.contains(&recorded);
        self.diagnosed = Some(found && self.diagnosed.unwrap_or(true));

        let id = &machine.id;
        let wrong = causes.iter().filter(|cause| **cause != recorded);
        for cause in wrong.map(Cause::to_string).collect::<BTreeSet<_>>() {
            self.faults.push(format!("{id}: diagnosed as {cause}, but the cause is {recorded}"));
        }
        let word = if found { "found" } else { "missed" };
        self.notes.push(format!("{id}: triage {word} the cause, {recorded}"));
    }
}

fn how(difference: &Difference<'_>) -> How {
    let Difference { ours, theirs, .. } = *difference;
    let more = |verdict| {
        let count = |side: &[Status]| side.iter().filter(|s| s.verdict() == verdict).count();
        count(ours) > count(theirs)
    };
    if more(Verdict::Failed) {
        How::Fails
    } else if ours.len() < theirs.len() {
        How::Absent
    } else if ours.len() > theirs.len() {
        How::Added
    } else if more(Verdict::Skipped) {
        How::Skipped
    } else {
        How::Passes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Judges scroll 0.7.0, whose `tests::pread` is recorded as failing by byte order.
    fn scroll(pread: &str, other: &str, cause: &str) -> Judgement {
        let case = &crate::corpus::cases::chosen(&["scroll@0.7.0".into()]).unwrap()[0];
        let native = [("tests::pread", Status::Passed), ("other", Status::Passed)];
        let result = |name, status| {
            json!({ "machine": "m", "package": "scroll", "binary": "scroll", "kind": "lib",
                    "name": name, "status": status, "seconds": 0, "output": "",
                    "diagnosis": { "cause": cause, "message": "" } })
        };
        let report = json!({
            "format": 1,
            "run": { "started": "2027-01-02T03:00:00Z", "profile": "test", "features": [] },
            "machines": [{ "id": "m", "arch": "s390x", "cpu": "z15", "mode": "user",
                           "page_size": 4096, "rustc": "1.95.0" }],
            "results": [result("tests::pread", pread), result("other", other)],
        });
        let report = serde_json::from_value(report).unwrap();
        judge(case, &native.into_iter().collect(), &report)
    }

    #[test]
    fn only_the_recorded_failure_with_no_wrong_cause_is_right() {
        for (pread, other, cause, faults, diagnosed) in [
            ("failed", "passed", "endianness", 0, Some(true)),
            ("failed", "passed", "unknown", 0, Some(false)),
            ("failed", "passed", "emulator", 1, Some(false)),
            ("failed", "skipped", "endianness", 1, Some(true)),
            ("passed", "passed", "unknown", 1, None),
        ] {
            let judgement = scroll(pread, other, cause);
            let found = (judgement.faults.len(), judgement.diagnosed);
            assert_eq!(found, (faults, diagnosed), "{pread} {other} {cause}");
        }
    }
}
