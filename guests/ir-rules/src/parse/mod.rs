//! From annotations to entities. Whatever could make a rule silently check nothing is an error.

mod checks;
mod conditions;
mod runs;

use guest_program::{
    Annotation, AnnotationArgument, AnnotationValue, AnnotationValueKind, Position, Program,
};

use crate::entities::{Rule, TestMethod};
use crate::subject::{Names, Vocabulary};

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
    let names = Names::new(program, vocabulary);
    let mut runs = runs::parse(program, &mut errors);
    let mut methods: Vec<_> = program.methods.iter().collect();
    methods.sort_by_key(|(_, method)| (method.position.line, method.position.column));
    for (id, method) in methods {
        let is_test = method.annotations.iter().any(|annotation| annotation.name == "Test");
        let mut rules = Vec::new();
        for annotation in &method.annotations {
            let fail = |message: String| Err(error(annotation.position, message));
            let parsed = match &*annotation.name {
                "IR" if is_test => rule(rules.len() + 1, annotation, &names),
                "IR" => fail("@IR is checked only on a @Test method; add @Test".into()),
                "Test" => match attributes(annotation, []) {
                    Ok([]) => continue,
                    Err(error) => Err(error),
                },
                name if known().any(|known| known == name) => continue,
                name => fail(format!("unknown annotation @{name}; {}", choices(known()))),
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
                run: runs.remove(&id),
                rules,
            });
        }
    }
    errors.sort_by_key(|error| error.position);
    if errors.is_empty() { Ok(tests) } else { Err(errors) }
}

/// A misspelt `@IR` must not pass for some other annotation.
fn known() -> impl Iterator<Item = &'static str> {
    let others = ["DontInline", "ForceInline", "Override", "Deprecated", "SuppressWarnings"];
    ["Test", "IR"].into_iter().chain(runs::ANNOTATIONS).chain(others)
}

fn rule(number: usize, annotation: &Annotation, names: &Names) -> Parsed<Rule> {
    let arguments = &annotation.arguments;
    allow_attributes(
        annotation,
        &Vec::from_iter(checks::ATTRIBUTES.into_iter().chain(conditions::attributes())),
    )?;
    Ok(Rule {
        number,
        text: annotation.text.clone(),
        checks: checks::parse(annotation, names)?,
        conditions: conditions::parse(arguments)?,
    })
}

fn allow_attributes(annotation: &Annotation, known: &[&str]) -> Parsed<()> {
    let arguments = &annotation.arguments;
    for (index, AnnotationArgument { name, position, .. }) in arguments.iter().enumerate() {
        if !known.contains(&name.as_str()) {
            let cure =
                if known.is_empty() { "remove it".into() } else { choices(known.iter().copied()) };
            return Err(error(
                *position,
                format!("@{} has no attribute `{name}`; {cure}", annotation.name),
            ));
        }
        if arguments[..index].iter().any(|earlier| earlier.name == *name) {
            return Err(error(*position, format!("`{name}` is given twice")));
        }
    }
    Ok(())
}

/// The attributes with these names, if the annotation has no others.
fn attributes<'a, const N: usize>(
    annotation: &'a Annotation,
    names: [&str; N],
) -> Parsed<[Option<&'a AnnotationArgument>; N]> {
    allow_attributes(annotation, &names)?;
    Ok(names.map(|name| annotation.arguments.iter().find(|argument| argument.name == name)))
}

/// The last part of a dotted name, which may have been imported.
fn constant<'a>(value: &'a AnnotationValue, class: &str) -> Option<&'a str> {
    let AnnotationValueKind::Name(name) = &value.kind else {
        return None;
    };
    let mut parts = name.rsplit('.');
    parts.next().filter(|_| parts.next().is_none_or(|owner| owner == class))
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
