//! From annotations to entities. Whatever could make a rule silently check nothing is an error.

mod checks;
mod conditions;

use guest_program::{
    Annotation, AnnotationArgument, AnnotationValue, AnnotationValueKind, Position, Program,
};

use crate::Vocabulary;
use crate::entities::{Rule, TestMethod};

/// A malformed rule, as opposed to one that does not hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: error: {message}", position.line, position.column)]
pub struct FormatError {
    pub position: Position,
    pub message: String,
}

type Parsed<T> = Result<T, FormatError>;

/// The `@Test` methods in source order, or the first error of each malformed rule.
pub fn parse(
    program: &Program,
    vocabulary: &dyn Vocabulary,
) -> Result<Vec<TestMethod>, Vec<FormatError>> {
    let (mut tests, mut errors) = (Vec::new(), Vec::new());
    let mut methods: Vec<_> = program.methods.iter().collect();
    methods.sort_by_key(|(_, method)| (method.position.line, method.position.column));
    for (id, method) in methods {
        let is_test = method.annotations.iter().any(|annotation| annotation.name == "Test");
        let mut rules = Vec::new();
        for annotation in &method.annotations {
            let fail = |message: String| Err(error(annotation.position, message));
            let parsed = match &*annotation.name {
                "IR" if is_test => rule(rules.len() + 1, annotation, vocabulary),
                "IR" => fail("@IR is checked only on a @Test method; add @Test".into()),
                name if KNOWN.contains(&name) => continue,
                name => {
                    fail(format!("unknown annotation @{name}; {}", choices(KNOWN.iter().copied())))
                }
            };
            match parsed {
                Ok(rule) => rules.push(rule),
                Err(error) => errors.push(error),
            }
        }
        if is_test {
            tests.push(TestMethod {
                id,
                name: program.method_name(id),
                signature: program.signature(id),
                rules,
            });
        }
    }
    if errors.is_empty() { Ok(tests) } else { Err(errors) }
}

/// A misspelt `@IR` must not pass for some other annotation.
const KNOWN: &[&str] =
    &["Test", "IR", "DontInline", "ForceInline", "Override", "Deprecated", "SuppressWarnings"];

fn rule(number: usize, annotation: &Annotation, vocabulary: &dyn Vocabulary) -> Parsed<Rule> {
    let arguments = &annotation.arguments;
    let attributes = || checks::ATTRIBUTES.into_iter().chain(conditions::attributes());
    for (index, AnnotationArgument { name, position, .. }) in arguments.iter().enumerate() {
        if !attributes().any(|known| known == name) {
            return Err(error(
                *position,
                format!("@IR has no attribute `{name}`; {}", choices(attributes())),
            ));
        }
        if arguments[..index].iter().any(|earlier| earlier.name == *name) {
            return Err(error(*position, format!("`{name}` is given twice")));
        }
    }
    Ok(Rule {
        number,
        text: annotation.text.clone(),
        checks: checks::parse(annotation, vocabulary)?,
        conditions: conditions::parse(arguments)?,
    })
}

/// Java lets a list of one go without braces.
fn items(argument: &AnnotationArgument) -> Parsed<&[AnnotationValue]> {
    match &argument.value.kind {
        AnnotationValueKind::List(items) if items.is_empty() => {
            Err(error(argument.value.position, format!("`{}` is empty", argument.name)))
        }
        AnnotationValueKind::List(items) => Ok(items),
        _ => Ok(std::slice::from_ref(&argument.value)),
    }
}

fn string<'a>(value: &'a AnnotationValue, what: &str) -> Parsed<&'a str> {
    match &value.kind {
        AnnotationValueKind::String(text) if text.trim().is_empty() => {
            Err(error(value.position, format!("expected {what}, but the string is empty")))
        }
        AnnotationValueKind::String(text) => Ok(text),
        _ => Err(error(value.position, format!("expected {what} in quotes"))),
    }
}

fn error(position: Position, message: impl Into<String>) -> FormatError {
    FormatError { position, message: message.into() }
}

fn choices<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("choose from {}", Vec::from_iter(names).join(", "))
}
