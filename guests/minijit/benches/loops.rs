//! The character predicates, `refersTo` and `get` inside compiled loops.
//!
//! Each region is a whole run that evaluates one expression 2^18 times. `loop_only` is the rest of
//! it: linking, set-up, the loop, and loading the character.

use guest_flags::Flags;
use guest_jit::{Variant, compile};
use guest_runtime::Runtime;

const PROGRAM: &str = include_str!("Loop.java");

fn main() {
    let Some(variant) = Variant::host() else {
        return eprintln!("skipped: executes s390x or ppc64le code");
    };
    let count_with = |flag: &str, name: &str, set_up: &str, expression: &str| {
        let source = PROGRAM.replace("// SET-UP", set_up).replace("EXPRESSION", expression);
        let (program, mut flags) = (guest_checker::check(&source).unwrap(), Flags::default());
        flags.assign("Collector=concurrent").unwrap();
        flags.assign(&format!("UseCharacterCompareIntrinsics={flag}")).unwrap();
        let mut code = compile(&program, &flags, variant).unwrap();
        let mut output = std::io::sink();
        let mut runtime = Runtime::new(&program, &flags, &mut output).unwrap();
        xarch_count::region(name, || code.run(&mut runtime)).unwrap().unwrap();
    };
    let count =
        |name: &str, set_up: &str, expression: &str| count_with("true", name, set_up, expression);

    count("loop_only", "", "c");
    count("Digit/range", "", "c >= '0' && c <= '9' ? 1 : 0");
    count("any/table", "", "table[c]");
    for class in ["Digit", "UpperCase", "LowerCase", "Whitespace"] {
        let expression = format!("Character.is{class}(c) ? 1 : 0");
        count(&format!("{class}/intrinsic"), "", &expression);
        count_with("false", &format!("{class}/portable"), "", &expression);
    }
    let hold_marker = r#"WhiteBox.concurrentGCRunTo("BEFORE MARKING COMPLETED");"#;
    for (state, set_up) in [("idle", ""), ("marking", hold_marker)] {
        for kind in ["weak", "soft"] {
            for (name, test) in [("refers_to", "refersTo(referent)"), ("get", "get() == referent")]
            {
                count(&format!("{kind}/{state}/{name}"), set_up, &format!("{kind}.{test} ? c : 0"));
            }
        }
    }
}
