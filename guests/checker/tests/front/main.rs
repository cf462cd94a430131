//! The front end on bad, odd and hostile source.

mod errors;
mod fuzz;
mod limits;

use errors::{Case, in_main};
use guest_checker::{Refusal, check, check_named};
use guest_flags::Flags;
use guest_program::{AnnotationValueKind, Position};
use guest_runtime::Runtime;

fn output_of(source: &str) -> String {
    let (program, mut output) = (check(source).unwrap(), Vec::new());
    let mut runtime = Runtime::new(&program, &Flags::default(), &mut output).unwrap();
    let result = guest_interpreter::run(&mut runtime);
    assert_eq!(runtime.finish(result).unwrap(), None);
    String::from_utf8(output).unwrap()
}

#[test]
fn errors_have_the_right_place_and_message() {
    let mut wrong = Vec::new();
    for Case { source, column, message } in errors::cases() {
        let refusal =
            if message.contains("outside") { Refusal::OutsideSubset } else { Refusal::Invalid };
        match check(&source).err() {
            Some(error)
                if (error.position.column, error.refusal) == (column, refusal)
                    && error.message.contains(message) => {}
            error => wrong
                .push(format!("{source}\n    gave {error:?}, wanted column {column}: {message}")),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn main_is_the_first_class_s_or_else_that_of_the_file_s_namesake() {
    let with_main =
        |name| format!("class {name} {{ public static void main(String[] args) {{}} }}");
    let (b, c) = (with_main("B"), with_main("C"));
    for (first, stem, expected) in
        [("class A {}", "C", "C.main"), ("class A {}", "D", "B.main"), ("", "C", "B.main")]
    {
        let program = check_named(&format!("{first} {b} {c}"), stem).unwrap();
        assert_eq!(program.method_name(program.main.unwrap()), expected);
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let clean = in_main("// one\n/* two\n*/ System.out.println(\"é\");\n");
    for (mark, end) in [("\u{FEFF}", "\n"), ("", "\r\n"), ("\u{FEFF}", "\r\n"), ("", "\r")] {
        let saved = mark.to_owned() + &clean.replace('\n', end);
        assert_eq!(output_of(&saved), "é\n");
        let error = check(&saved.replace(");", ")#")).unwrap_err();
        assert_eq!(error.position, Position { line: 3, column: 27 });
    }
}

#[test]
fn annotations_keep_their_text_values_and_positions() {
    let source = "@interface Test { int[] x() default {}; }
class A { @Test @compiler.lib.ir_framework.IR(counts = {IRNode.X,
    \"!\" + \"= 1\"}) static void f() {} }";
    let program = check(source).unwrap();
    let method = program.methods.values().find(|method| method.has_annotation("Test")).unwrap();
    let rule = &method.annotations[1];
    assert_eq!((&*rule.name, rule.position), ("IR", Position { line: 2, column: 17 }));
    assert_eq!(rule.text, "@compiler.lib.ir_framework.IR(counts = {IRNode.X, \"!\" + \"= 1\"})");
    let AnnotationValueKind::List(values) = &rule.arguments[0].value.kind else {
        panic!("{rule:?}")
    };
    assert_eq!(values[0].kind, AnnotationValueKind::Name("IRNode.X".to_owned()));
    assert_eq!(values[1].kind, AnnotationValueKind::String("!= 1".to_owned()));
    assert_eq!(values[1].position, Position { line: 3, column: 5 });
}
