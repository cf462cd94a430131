//! How compile time grows: each shape of method at one size and at ten times that size.
//!
//! `cargo run --release -p guest-optimiser --example compile_time [SHAPE]`

use guest_flags::Flags;
use guest_ir::graph::Schedule;
use guest_optimiser::optimise;
use guest_runtime::Layout;
use nix::time::{ClockId, clock_gettime};
use std::time::Duration;

const STATEMENTS: usize = 500;

/// `#` stands for the statement's number.
const SHAPES: [(&str, &str); 8] = [
    ("arithmetic", "x = x * 31 + (y ^ #); y += x >> 3;"),
    ("branches", "if (x > #) y += a[x & 7]; else x -= y;"),
    ("variables", "int v# = x + #; if (v# > y) { f = v#; x = y; }"),
    ("stores", "a[#] = a[x] + #; f += x;"),
    ("loops", "for (int i = 0; i < x; i++) a[i] += y + #;"),
    ("calls", "x = small(x, a) + #;"),
    ("early returns", "if (a[y++] == #) return;"),
    ("one big loop", "if (a[x] == #) continue; if (a[y] == #) break; x += f;"),
];

fn main() {
    println!("{:<14} {STATEMENTS:>9} {:>9}  ratio", "statements", 10 * STATEMENTS);
    report("random", |count| guest_generator::program_with_main_of(1, count));
    for (name, statement) in SHAPES {
        report(name, |count| {
            let mut body: String =
                (0..count).map(|n| statement.replace('#', &n.to_string())).collect();
            if statement.contains("break") {
                body = format!("while (y++ < 9) {{ {body} }}");
            }
            format!(
                "class A {{ static int f; static int[] g;
                 static int small(int x, int[] a) {{ return x < 0 ? a[0] : x; }}
                 public static void main(String[] args) {{ int x = f, y = args.length; int[] a = g; {body} f = x + y; }} }}"
            )
        });
    }
}

fn report(name: &str, source: impl Fn(usize) -> String) {
    if std::env::args().nth(1).is_some_and(|wanted| wanted != name) {
        return;
    }
    let [small, large] = [STATEMENTS, 10 * STATEMENTS].map(|count| {
        let source = source(count);
        (0..5).map(|_| compile(&source)).min().unwrap_or_default()
    });
    println!("{name:<14} {small:>9.1?} {large:>9.1?}  {:.1}", large.div_duration_f64(small));
}

/// The processor time from source text to the scheduled graph of `main`.
fn compile(source: &str) -> Duration {
    let now = || {
        Duration::from(
            clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).expect("Linux has this clock"),
        )
    };
    let (start, flags) = (now(), Flags::default());
    let program = guest_checker::check(source).expect("the source is valid");
    let main = program.main.expect("it has a main");
    let graph = optimise(&program, &Layout::new(&program, &flags), &flags, main, None);
    std::hint::black_box(Schedule::new(&graph, &flags));
    now() - start
}
