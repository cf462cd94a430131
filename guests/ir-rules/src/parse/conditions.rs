//! `applyIf` and its relatives.

use guest_flags::{FlagError, FlagValue, Flags};
use guest_program::{AnnotationArgument, AnnotationValue};

use super::{Parsed, choices, error, items, string};
use crate::condition::Quantifier::{self, And, Not, Or, Single};
use crate::condition::{Condition, FEATURES, Fact, PLATFORMS, Term};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Flag,
    Feature,
    Platform,
}

const ATTRIBUTES: [(&str, Family, Quantifier); 10] = [
    ("applyIf", Family::Flag, Single),
    ("applyIfNot", Family::Flag, Not),
    ("applyIfAnd", Family::Flag, And),
    ("applyIfOr", Family::Flag, Or),
    ("applyIfCPUFeature", Family::Feature, Single),
    ("applyIfCPUFeatureAnd", Family::Feature, And),
    ("applyIfCPUFeatureOr", Family::Feature, Or),
    ("applyIfPlatform", Family::Platform, Single),
    ("applyIfPlatformAnd", Family::Platform, And),
    ("applyIfPlatformOr", Family::Platform, Or),
];

pub fn attributes() -> impl Iterator<Item = &'static str> {
    ATTRIBUTES.into_iter().map(|(name, ..)| name)
}

pub fn parse(arguments: &[AnnotationArgument]) -> Parsed<Vec<Condition>> {
    let mut conditions: Vec<(Family, Condition)> = Vec::new();
    for argument in arguments {
        let Some(&(attribute, family, quantifier)) =
            ATTRIBUTES.iter().find(|known| known.0 == argument.name)
        else {
            continue;
        };
        let fail =
            |problem: &str| Err(error(argument.position, format!("`{attribute}` {problem}")));
        if let Some((_, earlier)) = conditions.iter().find(|(earlier, _)| *earlier == family) {
            return fail(&format!(
                "cannot go with `{}`; a rule has one condition of each family",
                earlier.attribute
            ));
        }
        let (pairs, odd) = items(argument)?.as_chunks();
        match (quantifier, pairs.len(), odd) {
            (Single | Not, 1, []) | (And | Or, 2.., []) => {}
            (Single | Not, ..) => return fail("takes one name and its value"),
            (And | Or, ..) => return fail("takes two or more names, each with its value"),
        }
        let terms = pairs.iter().map(|[name, value]| match family {
            Family::Flag => flag(name, value),
            Family::Feature => fact("CPU feature", FEATURES, name, value),
            Family::Platform => fact("platform", PLATFORMS, name, value),
        });
        conditions.push((
            family,
            Condition { attribute, quantifier, terms: terms.collect::<Parsed<_>>()? },
        ));
    }
    Ok(conditions.into_iter().map(|(_, condition)| condition).collect())
}

fn flag(name: &AnnotationValue, value: &AnnotationValue) -> Parsed<Term> {
    let given = string(name, "a flag's name")?.trim();
    let info = Flags::info(given)
        .ok_or_else(|| error(name.position, FlagError::Unknown(given.into()).to_string()))?;
    let text = string(value, "the flag's value")?.trim();
    // The flags know how their values are spelled.
    let mut flags = Flags::default();
    let assigned = flags.set(info.name, text);
    match (assigned, flags.get(info.name).expect("the flag exists")) {
        (Ok(()), wanted) => Ok(Term::FlagIs(info.name, wanted)),
        (Err(_), FlagValue::Number(_)) => Ok(Term::FlagCompares(
            info.name,
            text.parse().map_err(|why| error(value.position, why))?,
        )),
        (Err(why), _) => Err(error(value.position, why.to_string())),
    }
}

fn fact(
    what: &str,
    known: &[Fact],
    name: &AnnotationValue,
    value: &AnnotationValue,
) -> Parsed<Term> {
    let given = string(name, &format!("a {what}"))?.trim();
    let fact = known.iter().find(|fact| fact.0.eq_ignore_ascii_case(given)).ok_or_else(|| {
        error(
            name.position,
            format!("unknown {what} `{given}`; {}", choices(known.iter().map(|fact| fact.0))),
        )
    })?;
    let text = string(value, "true or false")?.trim();
    let wanted = text.to_ascii_lowercase().parse();
    Ok(Term::FactIs(
        *fact,
        wanted
            .map_err(|_| error(value.position, format!("expected true or false, not `{text}`")))?,
    ))
}
