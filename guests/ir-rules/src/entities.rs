//! Test methods, their rules and the rules' constraints. Each matches itself against a dump.

use guest_ir::dump::{MethodDump, Phase};
use guest_program::MethodId;
use regex_lite::Regex;

use crate::comparison::Comparison;
use crate::condition::{Condition, Environment};
use crate::results::{ConstraintFailure, MethodResult, Outcome, PhaseFailure, RuleResult};
use crate::run::Run;

/// A method marked `@Test`.
#[derive(Clone, Debug)]
pub struct TestMethod {
    pub id: MethodId,
    /// `Class.method`.
    pub name: String,
    pub signature: String,
    /// Absent if it is only compiled.
    pub run: Option<Run>,
    pub(crate) rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub number: usize,
    /// As written.
    pub text: String,
    pub conditions: Vec<Condition>,
    /// In the order of the phases.
    pub checks: Vec<(Phase, Vec<Constraint>)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Constraint {
    /// From 1 within `failOn`, and within `counts`.
    pub number: usize,
    pub pattern: Pattern,
    /// Absent for `failOn`.
    pub count: Option<Comparison>,
}

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    /// A named node, which is tried on each line of the dump.
    Line(Regex),
    /// A raw regex, which may span lines.
    Text(Regex),
}

impl TestMethod {
    /// `dump` is absent if the method was never compiled.
    pub fn check(&self, dump: Option<&MethodDump>, environment: Environment) -> MethodResult<'_> {
        let rules = self
            .rules
            .iter()
            .map(|rule| RuleResult { rule, outcome: rule.check(dump, environment) });
        MethodResult { method: self, was_compiled: dump.is_some(), rules: rules.collect() }
    }
}

impl Rule {
    fn check(&self, dump: Option<&MethodDump>, environment: Environment) -> Outcome<'_> {
        if let Some(reason) =
            self.conditions.iter().find_map(|condition| condition.objection(environment))
        {
            return Outcome::Skipped(reason);
        }
        let failures = self.checks.iter().filter_map(|(phase, constraints)| {
            let Some(content) = dump.and_then(|dump| dump.phase(*phase)) else {
                return Some((*phase, PhaseFailure::NoDump));
            };
            let text = content.text();
            let failed: Vec<_> =
                constraints.iter().filter_map(|constraint| constraint.check(&text)).collect();
            (!failed.is_empty()).then_some((*phase, PhaseFailure::Constraints(failed)))
        });
        match Vec::from_iter(failures) {
            failures if failures.is_empty() => Outcome::Passed,
            failures => Outcome::Failed(failures),
        }
    }
}

impl Constraint {
    fn check(&self, text: &str) -> Option<ConstraintFailure<'_>> {
        let matches = self.pattern.matches(text);
        let holds =
            self.count.map_or(matches.is_empty(), |count| count.holds_for(matches.len() as u64));
        (!holds).then(|| ConstraintFailure {
            constraint: self,
            matches: matches.into_iter().map(str::to_owned).collect(),
        })
    }
}

impl Pattern {
    pub fn regex(&self) -> &str {
        let (Self::Line(regex) | Self::Text(regex)) = self;
        regex.as_str()
    }

    /// For each match, the whole lines that it touches.
    fn matches<'t>(&self, text: &'t str) -> Vec<&'t str> {
        match self {
            Self::Line(regex) => text.lines().filter(|line| regex.is_match(line)).collect(),
            Self::Text(regex) => Vec::from_iter(regex.find_iter(text).map(|found| {
                let start = text[..found.start()].rfind('\n').map_or(0, |newline| newline + 1);
                let last = found.start() + found.as_str().trim_end_matches('\n').len();
                &text[start..text[last..].find('\n').map_or(text.len(), |length| last + length)]
            })),
        }
    }
}
