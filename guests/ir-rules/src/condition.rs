//! When a rule applies: conditions on flags, CPU features and the platform.

use std::fmt;

use guest_flags::{FlagValue, Flags};

use crate::comparison::Comparison;

/// The machine that the code was compiled for, which need not be the one that runs the compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    S390x,
    Power8,
    Power9,
}

/// What the conditions are tested against.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'a> {
    pub flags: &'a Flags,
    pub cpu: Cpu,
}

/// A name that a condition may use, and the machines of which it is true.
pub type Fact = (&'static str, &'static [Cpu]);

const POWER: &[Cpu] = &[Cpu::Power8, Cpu::Power9];
const EVERY: &[Cpu] = &[Cpu::S390x, Cpu::Power8, Cpu::Power9];

pub const FEATURES: &[Fact] =
    &[("power8", POWER), ("power9", &[Cpu::Power9]), ("z13", &[Cpu::S390x])];

pub const PLATFORMS: &[Fact] = &[
    ("ppc", POWER),
    ("s390", &[Cpu::S390x]),
    ("big-endian", &[Cpu::S390x]),
    ("little-endian", POWER),
    ("linux", EVERY),
    ("64-bit", EVERY),
    ("32-bit", &[]),
    ("aarch64", &[]),
    ("arm", &[]),
    ("riscv64", &[]),
    ("x64", &[]),
    ("x86", &[]),
    ("aix", &[]),
    ("mac", &[]),
    ("windows", &[]),
];

#[derive(Clone, Debug)]
pub struct Condition {
    /// As in `applyIfAnd`.
    pub attribute: &'static str,
    pub quantifier: Quantifier,
    pub terms: Vec<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    Single,
    Not,
    And,
    Or,
}

#[derive(Clone, Debug)]
pub enum Term {
    FlagIs(&'static str, FlagValue),
    FlagCompares(&'static str, Comparison),
    FactIs(Fact, bool),
}

impl Condition {
    /// Why the rule is skipped, if it is.
    pub fn objection(&self, environment: Environment) -> Option<String> {
        let wanted = self.quantifier != Quantifier::Not;
        let unmet: Vec<&Term> =
            self.terms.iter().filter(|term| term.holds(environment) != wanted).collect();
        let is_met = match self.quantifier {
            Quantifier::Or => unmet.len() < self.terms.len(),
            _ => unmet.is_empty(),
        };
        let negation = if wanted { "" } else { "anything but " };
        let reasons = unmet.iter().map(|term| {
            let (name, actual) = term.subject(environment);
            format!("{name} is {actual} and the rule needs {negation}{term}")
        });
        (!is_met).then(|| format!("{}: {}", self.attribute, Vec::from_iter(reasons).join("; ")))
    }
}

impl Term {
    fn subject(&self, environment: Environment) -> (&'static str, FlagValue) {
        match *self {
            Self::FlagIs(name, _) | Self::FlagCompares(name, _) => {
                (name, environment.flags.get(name).expect("the parser checked the name"))
            }
            Self::FactIs((name, cpus), _) => {
                (name, FlagValue::Bool(cpus.contains(&environment.cpu)))
            }
        }
    }

    fn holds(&self, environment: Environment) -> bool {
        let (_, actual) = self.subject(environment);
        match *self {
            Self::FlagIs(_, value) => actual == value,
            Self::FlagCompares(_, comparison) => {
                matches!(actual, FlagValue::Number(n) if comparison.holds_for(n))
            }
            Self::FactIs(_, value) => actual == FlagValue::Bool(value),
        }
    }
}

/// The value that is asked for.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FlagIs(_, value) => value.fmt(f),
            Self::FlagCompares(_, comparison) => comparison.fmt(f),
            Self::FactIs(_, value) => value.fmt(f),
        }
    }
}
