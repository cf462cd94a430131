//! Programs that could call any of a thousand methods, and call one.
//!
//! `check` is the front end's work on the source text, and `run` is all the rest.

use guest_flags::Flags;
use minijit::Engine;
use xarch_count::region;

const METHODS: usize = 1000;
/// Each method has its own number for `K`.
const BODIES: [(&str, &str); 3] = [
    ("sum", "return n * K + 1;"),
    ("loop", "int s = 0; for (int i = 0; i < n; i++) s = s * 31 + (i ^ K); return s;"),
    (
        "arrays",
        "int[] a = new int[n]; int s = 0;
         for (int i = 0; i < n; i++) a[i] = i * K;
         for (int i = 1; i < n; i++) s += a[i] - a[i - 1];
         return s;",
    ),
];

fn main() {
    if !matches!(Engine::best(), Engine::Compiled(_)) {
        return eprintln!("skipped: executes s390x or ppc64le code");
    }
    let each = |line: &dyn Fn(usize) -> String| String::from_iter((0..METHODS).map(line));
    for (name, body) in BODIES {
        let method = |k: usize, first: &str| {
            format!("static int m{k}(int n) {{ {first} {} }}\n", body.replace('K', &k.to_string()))
        };
        // `main` has a call of every method.
        let choices = each(&|k| format!("if (which == {k}) System.out.println(m{k}(7));\n"));
        count(&format!("menu/{name}"), &each(&|k| method(k, "")), &choices);
        // Each method has a call of the next.
        let link = |k| method(k, &format!("if (n < 0) return m{}(n + 1);", (k + 1) % METHODS));
        count(&format!("chain/{name}"), &each(&link), "System.out.println(m0(which));");
    }
}

fn count(name: &str, methods: &str, main: &str) {
    let source = format!(
        "class Main {{
            static int input = 7;
            {methods}
            public static void main(String[] args) {{ int which = input; {main} }}
        }}"
    );
    let program = region(&format!("{name}/check"), || guest_checker::check(&source)).unwrap();
    let run = |engine: Engine| engine.outcome(&program, &Flags::default()).unwrap();
    assert_eq!(region(&format!("{name}/run"), || run(Engine::best())), run(Engine::Interpreter));
}
