//! Applies the config's overrides to tests.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{BinaryId, Machine, Member, Plan};
use crate::config::{Config, Override, Pattern};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// How one test is treated on one machine. Where overrides disagree, the later one wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Treatment {
    pub exclude: bool,
    pub skip: Option<String>,
    pub expected_failure: Option<String>,
    pub needs_system: bool,
    pub isolate: bool,
    pub serial: bool,
    pub timeout: Duration,
    pub env: BTreeMap<String, String>,
}

pub struct Rules {
    config: Arc<Config>,
    /// `binary` and `test` patterns that have met a match, by override and text.
    matched: Mutex<HashSet<(usize, String)>>,
}

fn accepts(patterns: &[Pattern], name: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name))
}

fn picks(pattern: &Pattern, machine: &Machine) -> bool {
    machine.labels().iter().any(|label| pattern.matches_in_any_case(label))
}

impl Rules {
    pub fn new(config: Arc<Config>) -> Rules {
        Rules { config, matched: Mutex::default() }
    }

    fn of_package(&self, machine: &Machine, package: &str) -> Vec<(usize, &Override)> {
        let rules = self.config.overrides.iter().map(|rule| rule.get_ref()).enumerate();
        let on_machine = |rule: &Override| {
            rule.machine.is_empty() || rule.machine.iter().any(|p| picks(p, machine))
        };
        rules.filter(|(_, rule)| accepts(&rule.package, package) && on_machine(rule)).collect()
    }

    pub fn excludes_package(&self, machine: &Machine, package: &str) -> bool {
        let rules = self.of_package(machine, package);
        rules.iter().any(|(_, rule)| rule.exclude && rule.covers_whole_packages())
    }

    pub fn features(&self, machine: &Machine, package: &str) -> Vec<String> {
        let features = self
            .of_package(machine, package)
            .into_iter()
            .flat_map(|(_, rule)| rule.features.iter());
        let qualified = |feature: &String| match feature.contains('/') {
            true => feature.clone(),
            false => format!("{package}/{feature}"),
        };
        features.map(qualified).collect()
    }

    /// A function from the name of one of `binary`'s tests to its treatment.
    pub fn treatments<'a>(
        &'a self,
        plan: &'a Plan,
        machine: &Machine,
        binary: &BinaryId,
    ) -> impl Fn(&str) -> Treatment + use<'a> {
        let mut rules = self.of_package(machine, &binary.package);
        rules.retain(|(index, rule)| self.accepts_and_notes(*index, &rule.binary, &binary.name));
        move |name| {
            let mut treatment = Treatment {
                exclude: false,
                skip: None,
                expected_failure: None,
                needs_system: false,
                isolate: self.config.isolate,
                serial: false,
                timeout: self.default_timeout(plan),
                env: BTreeMap::new(),
            };
            for (_, rule) in rules
                .iter()
                .filter(|(index, rule)| self.accepts_and_notes(*index, &rule.test, name))
            {
                treatment.apply(rule);
            }
            treatment.isolate |= plan.isolate;
            treatment.timeout = plan.timeout.unwrap_or(treatment.timeout);
            treatment
        }
    }

    pub fn default_timeout(&self, plan: &Plan) -> Duration {
        plan.timeout.or(self.config.timeout.map(|limit| limit.0.0)).unwrap_or(DEFAULT_TIMEOUT)
    }

    fn accepts_and_notes(&self, rule: usize, patterns: &[Pattern], name: &str) -> bool {
        for pattern in patterns.iter().filter(|pattern| pattern.matches(name)) {
            self.matched.lock().unwrap().insert((rule, pattern.to_string()));
        }
        accepts(patterns, name)
    }

    /// A complaint for each pattern that names no package, or no machine that could exist.
    pub fn unknown_names(&self, members: &[Member], machines: &[Machine]) -> Vec<String> {
        let mut complaints = Vec::new();
        for rule in &self.config.overrides {
            let Override { package, machine, .. } = rule.get_ref();
            let packages =
                package.iter().filter(|p| !members.iter().any(|member| p.matches(&member.name)));
            let machines =
                machine.iter().filter(|p| !machines.iter().any(|machine| picks(p, machine)));
            let unknown = packages.map(|p| ("package", p)).chain(machines.map(|p| ("machine", p)));
            complaints.extend(
                unknown.map(|(what, p)| {
                    format!("{}: `{p}` matches no {what}", self.config.place(rule))
                }),
            );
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
        let mut complaints = Vec::new();
        for (index, spanned) in self.config.overrides.iter().enumerate() {
            let rule = spanned.get_ref();
            let applies = |package: &&Member| {
                machines
                    .iter()
                    .any(|m| self.of_package(m, &package.name).iter().any(|(i, _)| *i == index))
            };
            let packages: Vec<&Member> = members.iter().filter(applies).collect();
            if packages.is_empty() || !packages.iter().all(|package| chosen.contains(&package.name))
            {
                continue;
            }
            let patterns = rule
                .binary
                .iter()
                .map(|p| ("binary", p))
                .chain(rule.test.iter().map(|p| ("test", p)));
            for (what, pattern) in
                patterns.filter(|(_, p)| !matched.contains(&(index, p.to_string())))
            {
                complaints
                    .push(format!("{}: `{pattern}` matches no {what}", self.config.place(spanned)));
            }
        }
        complaints
    }
}

impl Treatment {
    fn apply(&mut self, rule: &Override) {
        self.exclude |= rule.exclude;
        self.skip = rule.skip.clone().or(self.skip.take());
        self.expected_failure = rule.expected_failure.clone().or(self.expected_failure.take());
        self.needs_system = rule.needs_system.unwrap_or(self.needs_system);
        self.isolate = rule.isolate.unwrap_or(self.isolate);
        self.serial = rule.serial.unwrap_or(self.serial);
        self.timeout = rule.timeout.map_or(self.timeout, |limit| limit.0.0);
        self.env.extend(rule.env.clone());
    }
}
