//! What matching found, in the shape of the entities.

use guest_ir::dump::Phase;

use crate::entities::{Constraint, Rule, TestMethod};

#[derive(Debug)]
pub struct MethodResult<'a> {
    pub method: &'a TestMethod,
    pub(crate) was_compiled: bool,
    pub(crate) rules: Vec<RuleResult<'a>>,
}

#[derive(Debug)]
pub(crate) struct RuleResult<'a> {
    pub rule: &'a Rule,
    pub outcome: Outcome<'a>,
}

#[derive(Debug)]
pub(crate) enum Outcome<'a> {
    Passed,
    Skipped(String),
    Failed(Vec<(Phase, PhaseFailure<'a>)>),
}

#[derive(Debug)]
pub(crate) enum PhaseFailure<'a> {
    NoDump,
    /// `failOn` before `counts`.
    Constraints(Vec<ConstraintFailure<'a>>),
}

#[derive(Debug)]
pub(crate) struct ConstraintFailure<'a> {
    pub constraint: &'a Constraint,
    pub matches: Vec<String>,
}

impl MethodResult<'_> {
    /// A method that was never compiled fails, whatever its rules.
    pub fn failed(&self) -> bool {
        !self.was_compiled || self.failed_rules() > 0
    }

    pub fn failed_rules(&self) -> usize {
        self.rules.iter().filter(|result| matches!(result.outcome, Outcome::Failed(_))).count()
    }

    pub fn passed_rules(&self) -> usize {
        self.rules.iter().filter(|result| matches!(result.outcome, Outcome::Passed)).count()
    }

    /// For each skipped rule, its number and the reason.
    pub fn skipped_rules(&self) -> Vec<String> {
        let reasons = self.rules.iter().filter_map(|result| match &result.outcome {
            Outcome::Skipped(reason) => Some(format!("rule {}: {reason}", result.rule.number)),
            _ => None,
        });
        reasons.collect()
    }
}
