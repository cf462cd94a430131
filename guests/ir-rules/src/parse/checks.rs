//! `failOn`, `counts` and `phase`.

use std::collections::{BTreeMap, BTreeSet};
use std::slice::Iter;

use guest_ir::dump::Phase;
use guest_program::{Annotation, AnnotationValue, Position};
use regex_lite::RegexBuilder;

use super::{Parsed, choices, constant, error, items, string};
use crate::comparison::Comparison;
use crate::entities::{Constraint, Pattern};
use crate::nodes::NamedNode;
use crate::subject::Names;

pub const ATTRIBUTES: [&str; 3] = ["failOn", "counts", "phase"];

/// Sorts the rule's constraints into the phases in which they are checked.
pub fn parse(annotation: &Annotation, names: &Names) -> Parsed<Vec<(Phase, Vec<Constraint>)>> {
    let [fail_on, counts, phases] = ATTRIBUTES.map(|name| {
        let argument = annotation.arguments.iter().find(|argument| argument.name == name);
        argument.map_or(Ok(&[][..]), items)
    });
    let mut phases = phases?.iter().map(phase).collect::<Parsed<Vec<_>>>()?;
    if phases.is_empty() {
        phases.push(None);
    }

    let mut checks = BTreeMap::<Phase, Vec<Constraint>>::new();
    for (values, is_counted) in [(fail_on?, false), (counts?, true)] {
        let mut values = values.iter();
        for number in 1.. {
            let Some(first) = values.next() else { break };
            let (pattern, node) = pattern(first, &mut values, names)?;
            let count = is_counted.then(|| count(first.position, values.next())).transpose()?;
            let resolved =
                phases.iter().map(|&phase| resolve(phase, node.as_ref(), first.position));
            for phase in resolved.collect::<Parsed<BTreeSet<_>>>()? {
                checks.entry(phase).or_default().push(Constraint {
                    number,
                    pattern: pattern.clone(),
                    count,
                });
            }
        }
    }
    if checks.is_empty() {
        return Err(error(
            annotation.position,
            "the rule checks nothing; give it failOn, counts or both",
        ));
    }
    Ok(checks.into_iter().collect())
}

/// `None` is `DEFAULT`.
fn phase(value: &AnnotationValue) -> Parsed<Option<Phase>> {
    let is = |name: &str| {
        constant(value, "CompilePhase").is_some_and(|given| given.eq_ignore_ascii_case(name))
    };
    match Phase::ALL.iter().find(|phase| is(phase.name())) {
        Some(&phase) => Ok(Some(phase)),
        None if is("DEFAULT") => Ok(None),
        None => {
            let names = ["DEFAULT"].into_iter().chain(Phase::ALL.iter().map(|phase| phase.name()));
            Err(error(
                value.position,
                format!("unknown phase; write CompilePhase.NAME, and {}", choices(names)),
            ))
        }
    }
}

fn resolve(phase: Option<Phase>, node: Option<&NamedNode>, position: Position) -> Parsed<Phase> {
    match (phase, node) {
        (None, None) => {
            Err(error(position, "a raw regex has no default phase; add `phase = CompilePhase.…`"))
        }
        (None, Some(node)) => Ok(node.default_phase),
        (Some(phase), Some(NamedNode { phases, .. })) if !phases.contains(&phase) => {
            let [phase, first, last] = [phase, *phases.start(), *phases.end()].map(Phase::name);
            Err(error(
                position,
                format!("this node cannot exist in {phase}, only from {first} to {last}"),
            ))
        }
        (Some(phase), _) => Ok(phase),
    }
}

fn pattern(
    first: &AnnotationValue,
    rest: &mut Iter<AnnotationValue>,
    names: &Names,
) -> Parsed<(Pattern, Option<NamedNode>)> {
    let fail = |message: String| error(first.position, message);
    let compile = |regex: &str, spans_lines| {
        let built = RegexBuilder::new(regex).multi_line(spans_lines).build();
        built.map_err(|cause| fail(format!("`{regex}` is not a valid regex: {cause}")))
    };
    let Some(name) = constant(first, "IRNode") else {
        let regex = compile(string(first, "IRNode.NAME, or a regex")?, true)?;
        if regex.is_match("") {
            return Err(fail(format!("`{regex}` matches the empty text, and so everywhere")));
        }
        return Ok((Pattern::Text(regex), None));
    };
    let node = NamedNode::find(name).ok_or_else(|| fail(format!("unknown node IRNode.{name}")))?;
    let mut argument = "";
    if let Some(subject) = node.subject {
        let what = format!("the name that IRNode.{name} looks for");
        let value = rest.next().ok_or_else(|| fail(format!("expected {what} after it")))?;
        argument = string(value, &what)?.trim();
        if argument.parse::<Comparison>().is_ok() {
            return Err(error(value.position, format!("expected {what}, before the count")));
        }
        if let Some(objection) = names.objection(subject, argument) {
            return Err(error(value.position, objection));
        }
    }
    Ok((Pattern::Line(compile(&node.regex(argument), false)?), Some(node)))
}

fn count(pattern: Position, value: Option<&AnnotationValue>) -> Parsed<Comparison> {
    let value = value
        .ok_or_else(|| error(pattern, "expected a count after this, such as \"1\" or \">= 2\""))?;
    let comparison: Comparison =
        string(value, "a count")?.parse().map_err(|why| error(value.position, why))?;
    match comparison.foregone() {
        Some(true) => Err(error(value.position, format!("`{comparison}` holds for every count"))),
        Some(false) => Err(error(value.position, format!("`{comparison}` holds for no count"))),
        None => Ok(comparison),
    }
}
