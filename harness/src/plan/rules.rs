//! Applies the config's overrides to tests.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Machine, Member, Plan};
use crate::config::{Config, List, Override, Pattern};
use crate::model::{BinaryId, Outcome, Place, Status};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// How one test is treated on one machine. Where overrides disagree, the later one wins.
#[derive(Clone, Debug)]
pub struct Treatment {
    pub exclude: bool,
    pub skip: Option<String>,
    pub needs_system: bool,
    pub isolate: bool,
    pub serial: bool,
    pub env: BTreeMap<String, String>,
    pub expectation: Expectation,
}

/// The part of a treatment that follows a test to where it runs.
#[derive(Clone, Debug)]
pub struct Expectation {
    pub timeout: Duration,
    /// With the reason.
    pub failure: Option<String>,
}

pub struct Rules {
    config: Arc<Config>,
    /// `binary` and `test` patterns that have met a match, by override and text.
    matched: Mutex<HashSet<(usize, String)>>,
}

type Patterns = Option<List<Pattern>>;

fn each(patterns: &Patterns) -> impl Iterator<Item = &Pattern> {
    patterns.iter().flat_map(|list| list.iter())
}

fn accepts(patterns: &Patterns, matches: impl FnMut(&Pattern) -> bool) -> bool {
    patterns.is_none() || each(patterns).any(matches)
}

fn picks(pattern: &Pattern, labels: &[String]) -> bool {
    labels.iter().any(|label| pattern.matches_in_any_case(label))
}

fn first_labels(machine: &Machine) -> Vec<String> {
    machine.labels(machine.mode().first_place())
}

impl Rules {
    pub fn new(config: Arc<Config>) -> Rules {
        Rules { config, matched: Mutex::default() }
    }

    fn of_package(&self, labels: &[String], package: &str) -> Vec<(usize, &Override)> {
        let rules = self.config.overrides.iter().map(|rule| rule.get_ref()).enumerate();
        let applies = |(_, rule): &(usize, &Override)| {
            accepts(&rule.package, |it| it.matches(package))
                && accepts(&rule.machine, |it| picks(it, labels))
        };
        rules.filter(applies).collect()
    }

    /// Whether all of it is excluded, and no later override takes any of it back.
    pub fn excludes_package(&self, machine: &Machine, package: &str) -> bool {
        let rules = self.of_package(&first_labels(machine), package).into_iter().rev();
        let mut decisions = rules.filter_map(|(_, rule)| {
            rule.exclude.filter(|exclude| !exclude || rule.covers_whole_packages())
        });
        decisions.next().unwrap_or(false)
    }

    pub fn features(&self, machine: &Machine, package: &str) -> Vec<String> {
        let rules = self.of_package(&first_labels(machine), package);
        let qualified = |feature: &String| match feature.contains('/') {
            true => feature.clone(),
            false => format!("{package}/{feature}"),
        };
        rules.into_iter().flat_map(|(_, rule)| rule.features.iter()).map(qualified).collect()
    }

    fn accepts_and_notes(&self, rule: usize, patterns: &Patterns, name: &str) -> bool {
        for pattern in each(patterns).filter(|pattern| pattern.matches(name)) {
            self.matched.lock().unwrap().insert((rule, pattern.to_string()));
        }
        accepts(patterns, |pattern| pattern.matches(name))
    }

    /// A complaint for each pattern that names no package, or no machine that could exist.
    pub fn unknown_names(&self, members: &[Member], machines: &[Machine]) -> Vec<String> {
        let mut complaints = Vec::new();
        for rule in &self.config.overrides {
            let Override { package, machine, .. } = rule.get_ref();
            let packages =
                each(package).filter(|p| !members.iter().any(|member| p.matches(&member.name)));
            let machines =
                each(machine).filter(|p| !machines.iter().any(|it| picks(p, &first_labels(it))));
            let unknown = packages.map(|p| ("package", p)).chain(machines.map(|p| ("machine", p)));
            let place = self.config.place(rule);
            complaints.extend(unknown.map(|(what, p)| format!("{place}: `{p}` matches no {what}")));
        }
        complaints
    }

    /// A complaint for each pattern that met nothing, though all that it could match was listed.
    pub fn unmatched(
        &self,
        machines: &[Machine],
        chosen: &[String],
        members: &[Member],
    ) -> Vec<String> {
        let matched = self.matched.lock().unwrap();
        let labels: Vec<_> = machines.iter().map(first_labels).collect();
        let mut complaints = Vec::new();
        for (index, spanned) in self.config.overrides.iter().enumerate() {
            let applies = |package: &&Member| {
                let mut rules = labels.iter().flat_map(|it| self.of_package(it, &package.name));
                rules.any(|(other, _)| other == index)
            };
            let packages: Vec<&Member> = members.iter().filter(applies).collect();
            if packages.is_empty() || !packages.iter().all(|it| chosen.contains(&it.name)) {
                continue;
            }
            let Override { binary, test, .. } = spanned.get_ref();
            let patterns =
                each(binary).map(|p| ("binary", p)).chain(each(test).map(|p| ("test", p)));
            let unmatched = patterns.filter(|(_, p)| !matched.contains(&(index, p.to_string())));
            let place = self.config.place(spanned);
            complaints
                .extend(unmatched.map(|(what, p)| format!("{place}: `{p}` matches no {what}")));
        }
        complaints
    }
}

impl Plan {
    /// A function from the name of one of `binary`'s tests to its treatment at `place`.
    pub fn treatments<'a>(
        &'a self,
        machine: &Machine,
        place: Place,
        binary: &BinaryId,
    ) -> impl Fn(&str) -> Treatment + use<'a> {
        let all = &*self.rules;
        let mut rules = all.of_package(&machine.labels(place), &binary.package);
        rules.retain(|(index, rule)| all.accepts_and_notes(*index, &rule.binary, &binary.name));
        move |name| {
            let mut treatment = Treatment {
                exclude: false,
                skip: None,
                needs_system: false,
                isolate: all.config.isolate,
                serial: false,
                env: BTreeMap::new(),
                expectation: Expectation { timeout: self.default_timeout(), failure: None },
            };
            for (index, rule) in &rules {
                if all.accepts_and_notes(*index, &rule.test, name) {
                    treatment.apply(rule);
                }
            }
            treatment.isolate |= self.isolate;
            treatment.expectation.timeout = self.timeout.unwrap_or(treatment.expectation.timeout);
            treatment
        }
    }

    pub fn default_timeout(&self) -> Duration {
        let configured = self.rules.config.timeout.map(|limit| limit.0.0);
        self.timeout.or(configured).unwrap_or(DEFAULT_TIMEOUT)
    }
}

impl Expectation {
    /// The outcome as the report has it.
    pub fn judge(&self, outcome: Outcome) -> Outcome {
        match (&self.failure, outcome.status) {
            (Some(why), status) if status.is_own_failure() => {
                Outcome { status: Status::ExpectedFailure, reason: Some(why.clone()), ..outcome }
            }
            (Some(why), Status::Passed) => {
                let reason = Some(format!("passed, but the config expects it to fail: {why}"));
                Outcome { status: Status::Failed, reason, ..outcome }
            }
            _ => outcome,
        }
    }
}

impl Treatment {
    fn apply(&mut self, rule: &Override) {
        self.exclude = rule.exclude.unwrap_or(self.exclude);
        self.skip = rule.skip.clone().or(self.skip.take());
        self.needs_system = rule.needs_system.unwrap_or(self.needs_system);
        self.isolate = rule.isolate.unwrap_or(self.isolate);
        self.serial = rule.serial.unwrap_or(self.serial);
        self.env.extend(rule.env.clone());
        let Expectation { timeout, failure } = &mut self.expectation;
        *timeout = rule.timeout.map_or(*timeout, |limit| limit.0.0);
        *failure = rule.expected_failure.clone().or(failure.take());
    }
}
