//! `@Arguments`, `@Check`, `@Run` and `@Warmup`.

use std::collections::{BTreeMap, BTreeSet};

use guest_program::{
    Annotation, AnnotationArgument, AnnotationValue, AnnotationValueKind, Class, ClassId,
    ExpressionKind, Method, MethodId, Position, Primitive, Program, Type, Value, arithmetic, walk,
};

use super::{FormatError, Parsed, attributes, choices, constant, error, items, string};
use crate::run::{Argument, Callee, CheckAt, Instance, Judge, Run};

pub const ANNOTATIONS: [&str; 4] = ["Arguments", "Check", "Run", "Warmup"];
/// As in HotSpot.
const DEFAULT_WARMUP: i32 = 2000;
const INFO: Type = Type::Class(Class::TestInfo, 0);
const BOOLEAN: Type = Type::Primitive(Primitive::Boolean, 0);

/// The run of each test that has one. A file without any of these annotations has none: its
/// tests were written to be compiled, and may need what only `main` sets up.
pub fn parse(program: &Program, errors: &mut Vec<FormatError>) -> BTreeMap<MethodId, Run> {
    let mut parser = Runs { program, tests: BTreeMap::new(), runs: BTreeMap::new() };
    let methods = || program.methods.iter();
    if !methods().any(|(_, method)| ANNOTATIONS.iter().any(|name| method.has_annotation(name))) {
        return parser.runs;
    }
    for (id, method) in methods().filter(|(_, method)| method.has_annotation("Test")) {
        parser.tests.entry((method.class, &method.name)).or_default().push(id);
    }
    errors.extend(methods().filter_map(|(id, _)| parser.companion(id).err()));
    for &test in parser.tests.values().flatten() {
        let method = &program.methods[test];
        let is_asked = ANNOTATIONS.iter().any(|name| method.has_annotation(name));
        match parser.invocation(test, Judge::Nothing) {
            _ if parser.runs.contains_key(&test) => {}
            Ok(run) => _ = parser.runs.insert(test, run),
            Err(error) if is_asked && !errors.contains(&error) => errors.push(error),
            // Its parameters, or its constructor's, are unknown, so it is only compiled.
            Err(_) => {}
        }
    }
    parser.runs
}

struct Runs<'p> {
    program: &'p Program,
    tests: BTreeMap<(ClassId, &'p str), Vec<MethodId>>,
    runs: BTreeMap<MethodId, Run>,
}

impl Runs<'_> {
    /// Notes the runs of a `@Check` or `@Run` method, and refuses annotations that are misplaced.
    fn companion(&mut self, id: MethodId) -> Parsed<()> {
        let method = &self.program.methods[id];
        let mut roles = method
            .annotations
            .iter()
            .filter(|each| matches!(&*each.name, "Test" | "Check" | "Run"));
        let role = roles.next();
        if let Some(second) = roles.next() {
            return Err(error(second.position, "a method has only one of @Test, @Check and @Run"));
        }
        match role {
            Some(role) if role.name == "Test" => Ok(()),
            Some(role) if role.name == "Run" => {
                refuse(method, &["Arguments"], "is only for a @Test method")?;
                self.custom_run(id, role)
            }
            _ => {
                refuse(
                    method,
                    &["Arguments", "Warmup"],
                    "is for a @Test method, or @Warmup for a @Run method",
                )?;
                role.map_or(Ok(()), |role| self.check(id, role))
            }
        }
    }

    fn check(&mut self, id: MethodId, annotation: &Annotation) -> Parsed<()> {
        let [test, when] = attributes(annotation, ["test", "when"])?;
        let name = &required(annotation, test, "test")?.value;
        let test = self.test_named(id, name)?;
        let times = [("EACH_INVOCATION", CheckAt::EachInvocation), ("COMPILED", CheckAt::Compiled)];
        let when = when
            .map_or(Ok(CheckAt::EachInvocation), |when| one_of(&when.value, "CheckAt", &times))?;
        let method = &self.program.methods[id];
        let result = self.program.methods[test].result;
        let arguments = match Vec::from_iter(method.parameters())[..] {
            [] => vec![],
            [INFO] => vec![Argument::Empty],
            [ty] if Some(ty) == result => vec![Argument::Result],
            [ty, INFO] if Some(ty) == result => vec![Argument::Result, Argument::Empty],
            _ => {
                let message = "a @Check method takes its test's result, a TestInfo, both in that order, or nothing";
                return Err(error(method.position, message));
            }
        };
        let judge = Judge::Check { callee: self.judging_callee(id)?, arguments, when };
        self.add(test, self.invocation(test, judge)?, name.position)
    }

    fn custom_run(&mut self, id: MethodId, annotation: &Annotation) -> Parsed<()> {
        let method = &self.program.methods[id];
        let [tests, mode] = attributes(annotation, ["test", "mode"])?;
        let modes = [("NORMAL", None), ("STANDALONE", Some(0))];
        let warmup = match mode.map_or(Ok(None), |mode| one_of(&mode.value, "RunMode", &modes))? {
            None => warmup(method)?,
            Some(none) => {
                refuse(method, &["Warmup"], "cannot go with RunMode.STANDALONE").map(|()| none)?
            }
        };
        let arguments = match Vec::from_iter(method.parameters())[..] {
            [] => vec![],
            [INFO] => vec![Argument::Empty],
            _ => return Err(error(method.position, "a @Run method takes a RunInfo, or nothing")),
        };
        let callee = self.judging_callee(id)?;
        let run = Run {
            name: self.program.method_name(id),
            callee,
            arguments,
            warmup,
            judge: Judge::Itself,
        };
        let called = self.called_from(id);
        for name in items(required(annotation, tests, "test")?)? {
            let test = self.test_named(id, name)?;
            refuse(
                &self.program.methods[test],
                &["Arguments", "Warmup"],
                "cannot go on a test that has a @Run method",
            )?;
            if !called.contains(&test) {
                return Err(error(name.position, format!("{} never calls this test", run.name)));
            }
            self.add(test, run.clone(), name.position)?;
        }
        Ok(())
    }

    fn add(&mut self, test: MethodId, run: Run, position: Position) -> Parsed<()> {
        match self.runs.insert(test, run) {
            Some(_) => Err(error(position, "this test already has a @Check or @Run method")),
            None => Ok(()),
        }
    }

    /// A test in the same class as `companion`.
    fn test_named(&self, companion: MethodId, value: &AnnotationValue) -> Parsed<MethodId> {
        let (class, name) =
            (self.program.methods[companion].class, string(value, "the name of a test")?);
        let class_name = &self.program.classes[class].name;
        match self.tests.get(&(class, name)).map(Vec::as_slice) {
            Some(&[test]) => Ok(test),
            Some(_) => Err(error(
                value.position,
                format!("{class_name} has several @Test methods named `{name}`"),
            )),
            None => {
                Err(error(value.position, format!("{class_name} has no @Test method `{name}`")))
            }
        }
    }

    /// A run that invokes the test itself.
    fn invocation(&self, test: MethodId, judge: Judge) -> Parsed<Run> {
        let method = &self.program.methods[test];
        let (values, position) = match method.annotation("Arguments") {
            Some(annotation) => {
                let [value, values] = attributes(annotation, ["value", "values"])?;
                (items(required(annotation, value.xor(values), "values")?)?, annotation.position)
            }
            None => (&[][..], method.position),
        };
        let count = method.parameters().count();
        if values.len() != count {
            return Err(error(
                position,
                format!(
                    "this test needs @Arguments with a value for each parameter, and it has {count}"
                ),
            ));
        }
        let arguments =
            values.iter().zip(method.parameters()).map(|(value, ty)| self.argument(value, ty));
        Ok(Run {
            name: self.program.method_name(test),
            callee: self.callee(test)?,
            arguments: arguments.collect::<Parsed<_>>()?,
            warmup: warmup(method)?,
            judge,
        })
    }

    fn argument(&self, value: &AnnotationValue, ty: Type) -> Parsed<Argument> {
        let number = ty.primitive().filter(|&ty| ty != Primitive::Boolean);
        let of_number =
            |make: fn(Primitive) -> Value| number.map(|ty| Argument::Constant(make(ty)));
        let of_boolean = |argument| (ty == BOOLEAN).then_some(argument);
        let default = match ty {
            Type::Primitive(_, 0) => Some(Argument::Constant(Value::zero(ty.kind()))),
            Type::OBJECT => Some(Argument::Empty),
            Type::Class(Class::Declared(class), 0) => {
                Some(Argument::Object(self.instance(class, value.position)?))
            }
            _ => None,
        };
        let table = [
            ("DEFAULT", default),
            ("NUMBER_42", of_number(|ty| arithmetic::convert(Value::Int(42), ty))),
            ("NUMBER_MINUS_42", of_number(|ty| arithmetic::convert(Value::Int(-42), ty))),
            ("MIN", of_number(|ty| ty.limits()[0])),
            ("MAX", of_number(|ty| ty.limits()[1])),
            ("FALSE", of_boolean(Argument::Constant(Value::Int(0)))),
            ("TRUE", of_boolean(Argument::Constant(Value::Int(1)))),
            ("BOOLEAN_TOGGLE_FIRST_FALSE", of_boolean(Argument::Toggle { first: false })),
            ("BOOLEAN_TOGGLE_FIRST_TRUE", of_boolean(Argument::Toggle { first: true })),
            ("RANDOM_ONCE", ty.primitive().and(Some(Argument::RandomOnce))),
            ("RANDOM_EACH", ty.primitive().and(Some(Argument::RandomEach))),
        ];
        one_of(value, "Argument", &table)?.ok_or_else(|| {
            let ty = self.program.type_name(ty);
            error(
                value.position,
                format!("this gives no {ty}; choose another, or call the test from a @Run method"),
            )
        })
    }

    /// Any other result would be dropped, though it looks like a verdict.
    fn judging_callee(&self, id: MethodId) -> Parsed<Callee> {
        let method = &self.program.methods[id];
        match method.result {
            None | Some(BOOLEAN) => self.callee(id),
            _ => Err(error(
                method.position,
                "a @Check or @Run method returns void, or a boolean that must be true",
            )),
        }
    }

    fn callee(&self, id: MethodId) -> Parsed<Callee> {
        let Method { name, class, is_static, position, .. } = &self.program.methods[id];
        if name == "<init>" {
            return Err(error(*position, "a constructor cannot be run; call it from a method"));
        }
        let receiver = (!is_static).then(|| self.instance(*class, *position)).transpose()?;
        Ok(Callee { method: id, receiver })
    }

    fn instance(&self, class: ClassId, position: Position) -> Parsed<Instance> {
        let is_default = |method: &Method| {
            method.class == class && method.name == "<init>" && method.argument_count == 1
        };
        match self.program.methods.iter().find(|(_, method)| is_default(method)) {
            Some((constructor, _)) => Ok(Instance { class, constructor }),
            None => {
                let name = &self.program.classes[class].name;
                Err(error(
                    position,
                    format!("this needs a {name}, which has no constructor without parameters"),
                ))
            }
        }
    }

    fn called_from(&self, start: MethodId) -> BTreeSet<MethodId> {
        let (mut called, mut work) = (BTreeSet::new(), vec![start]);
        while let Some(method) = work.pop() {
            walk(&self.program.methods[method].body, &mut |expression| {
                if let ExpressionKind::Call(callee, _) = expression.kind
                    && called.insert(callee)
                {
                    work.push(callee);
                }
                Some(())
            });
        }
        called
    }
}

fn warmup(method: &Method) -> Parsed<i32> {
    let Some(annotation) = method.annotation("Warmup") else { return Ok(DEFAULT_WARMUP) };
    let [count] = attributes(annotation, ["value"])?;
    let count = &required(annotation, count, "value")?.value;
    match count.kind {
        AnnotationValueKind::Integer(count @ 0..=0x7FFF_FFFF) => Ok(count as i32),
        _ => Err(error(count.position, "expected a number of invocations: an int, 0 or more")),
    }
}

fn refuse(method: &Method, names: &[&str], why: &str) -> Parsed<()> {
    match names.iter().find_map(|name| method.annotation(name)) {
        Some(annotation) => Err(error(annotation.position, format!("@{} {why}", annotation.name))),
        None => Ok(()),
    }
}

fn required<'a>(
    annotation: &Annotation,
    argument: Option<&'a AnnotationArgument>,
    name: &str,
) -> Parsed<&'a AnnotationArgument> {
    argument.ok_or_else(|| {
        error(annotation.position, format!("@{} needs `{name} = …`, once", annotation.name))
    })
}

/// The meaning of one of an enum's constants.
fn one_of<T: Copy>(value: &AnnotationValue, class: &str, table: &[(&str, T)]) -> Parsed<T> {
    let given = constant(value, class).unwrap_or_default();
    table.iter().find(|entry| entry.0.eq_ignore_ascii_case(given)).map(|entry| entry.1).ok_or_else(
        || {
            error(
                value.position,
                format!("write {class}.NAME, and {}", choices(table.iter().map(|entry| entry.0))),
            )
        },
    )
}
