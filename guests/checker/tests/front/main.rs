//! The front end on bad, odd and hostile source.

mod fuzz;
mod limits;

use guest_checker::check;
use guest_flags::Flags;
use guest_program::{AnnotationValueKind, Position};
use guest_runtime::Runtime;

fn in_main(body: &str) -> String {
    format!("class A {{ public static void main(String[] args) {{ {body} }} }}")
}

fn output_of(source: &str) -> String {
    let (program, mut output) = (check(source).unwrap(), Vec::new());
    let mut runtime = Runtime::new(&program, &Flags::default(), &mut output).unwrap();
    let result = guest_interpreter::run(&mut runtime);
    assert_eq!(runtime.finish(result).unwrap(), None);
    String::from_utf8(output).unwrap()
}

/// Each line of the file is some source, with `§` where the error is, then `=>` and the message.
#[test]
fn errors_have_the_right_place_and_message() {
    let mut wrong = Vec::new();
    for line in include_str!("errors.txt").lines().filter(|line| !line.is_empty()) {
        let (source, message) = line.split_once(" => ").unwrap();
        let is_whole = ["class", "import", "§interface", "§record"]
            .iter()
            .any(|start| source.starts_with(start));
        let source = if is_whole { source.to_owned() } else { in_main(source) };
        let column = source.split('§').next().unwrap().chars().count() as u32 + 1;
        let error = check(&source.replace('§', "")).err();
        if !error
            .as_ref()
            .is_some_and(|error| error.position.column == column && error.message.contains(message))
        {
            wrong.push(format!("{line}\n    gave {error:?}, wanted column {column}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let clean = in_main("// one\n/* two\n*/ System.out.println(\"é\");\n");
    for (mark, end) in [("\u{FEFF}", "\n"), ("", "\r\n"), ("\u{FEFF}", "\r\n"), ("", "\r")] {
        let saved = mark.to_owned() + &clean.replace('\n', end);
        assert_eq!(output_of(&saved), "é\n");
        let error = check(&saved.replace(';', "#")).unwrap_err();
        assert_eq!(error.position, Position { line: 3, column: 27 });
    }
}

#[test]
fn annotations_keep_their_text_values_and_positions() {
    let source = "@interface Test { int[] x() default {}; }
class A { @Test @a.IR(counts = {IRNode.X,
    \"!\" + \"= 1\"}) static void f() {} }";
    let program = check(source).unwrap();
    let method = program.methods.values().find(|method| method.has_annotation("Test")).unwrap();
    let rule = &method.annotations[1];
    assert_eq!((&*rule.name, rule.position), ("IR", Position { line: 2, column: 17 }));
    assert_eq!(rule.text, "@a.IR(counts = {IRNode.X, \"!\" + \"= 1\"})");
    let AnnotationValueKind::List(values) = &rule.arguments[0].value.kind else {
        panic!("{rule:?}")
    };
    assert_eq!(values[0].kind, AnnotationValueKind::Name("IRNode.X".to_owned()));
    assert_eq!(values[1].kind, AnnotationValueKind::String("!= 1".to_owned()));
    assert_eq!(values[1].position, Position { line: 3, column: 5 });
}
