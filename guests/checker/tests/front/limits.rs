//! Source just within the limits works on a default thread, and source beyond them is refused.

use crate::{in_main, output_of};
use guest_checker::{MAX_NESTING, MAX_SOURCE_BYTES, check};
use guest_flags::Flags;
use guest_optimiser::optimise;
use guest_runtime::Layout;

/// What repeats before the core, the core, and what repeats after it.
const STATEMENTS: [[&str; 3]; 4] = [
    ["{", "x++;", "}"],
    ["if (x > 0) x--; else ", "x++;", ""],
    ["while (x < 1) ", "x++;", ""],
    ["do ", "x++;", " while (x < 1);"],
];
const EXPRESSIONS: [[&str; 3]; 6] = [
    ["(", "1", ")"],
    ["", "1", " + x"],
    ["+ ", "(x + 1)", ""],
    ["x > 0 ? 0 : ", "1", ""],
    ["x |= ", "1", ""],
    ["new int[] {1, 1}[", "1", "]"],
];

fn nested(depth: usize) -> impl Iterator<Item = String> {
    let nest =
        move |[before, core, after]: [&str; 3]| before.repeat(depth) + core + &after.repeat(depth);
    let expressions = EXPRESSIONS.map(|parts| format!("x = {};", nest(parts)));
    (STATEMENTS.map(nest).into_iter().chain(expressions)).map(|statement| {
        in_main(&format!("int x = args.length; {statement} System.out.println(x);"))
    })
}

#[test]
fn nesting_within_the_limit_runs_and_compiles() {
    let flags = Flags { verify_graph: false, ..Flags::default() };
    // Under emulation the point is the size of the frames, which one statement and one expression show.
    let step = if cfg!(any(target_arch = "s390x", target_arch = "powerpc64")) { 6 } else { 1 };
    for source in nested(MAX_NESTING as usize - 10).skip(2).step_by(step).chain(nested(9)) {
        assert_eq!(output_of(&source), "1\n");
        let program = check(&source).unwrap();
        optimise(&program, &Layout::new(&program, &flags), &flags, program.main.unwrap(), None);
    }
}

#[test]
fn nesting_beyond_the_limit_is_refused() {
    let depth = MAX_NESTING as usize + 1;
    let others = [
        "class A { ".to_owned() + &"static class B { ".repeat(depth),
        format!("class A {{ {}", "Reference<".repeat(depth + 1)),
        format!("class A {{ @B({}", "{".repeat(depth)),
        format!(
            "class A {{ {} }}",
            (0..1100).map(|n| format!("static final int c{n} = A.c{};", n + 1)).collect::<String>()
        ),
    ];
    for source in nested(depth).chain(others) {
        let message = check(&source).unwrap_err().message;
        assert!(message.contains("nests more than 500 levels"), "{message}");
    }
}

#[test]
fn other_limits_are_named() {
    let message = |source: String| check(&source).unwrap_err().message;
    assert_eq!(message(" ".repeat(MAX_SOURCE_BYTES + 1)), "the file is larger than 8 MiB");
    assert_eq!(
        message(in_main(&format!("int{} a;", "[]".repeat(256)))),
        "an array has at most 255 dimensions"
    );
    let parameters: String = (0..127).map(|n| format!("long p{n}, ")).collect();
    assert_eq!(
        message(format!("class A {{ void f({parameters}int q) {{}} }}")),
        "a method has at most 255 parameters, counting `this`, and a long or double twice"
    );
}
