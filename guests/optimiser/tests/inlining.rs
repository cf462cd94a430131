//! A caller too large to write out for an IR rule.

use guest_flags::Flags;
use guest_ir::dump::{MethodDump, Phase};
use guest_optimiser::optimise_until;
use guest_runtime::Layout;

/// What `main` inlines when it has this many other branches.
fn inlined(branches: usize) -> Vec<String> {
    let body = "(int n) { return n * n + n * 3 + n / 5 + n % 7; }";
    let source = format!(
        "class T {{ static int n; static int outside{body} static int inside{body}
            @ForceInline static int forced{body} static int trivial(int n) {{ return n + 1; }}
            public static void main(String[] args) {{
                {} n = outside(n) + forced(n) + trivial(n); while (n < 9) n = inside(n);
            }}
        }}",
        String::from_iter((0..branches).map(|k| format!("if (n == {k}) System.out.println({k});")))
    );
    let (program, flags) = (guest_checker::check(&source).unwrap(), Flags::default());
    let (main, layout) = (program.main.unwrap(), Layout::new(&program, &flags));
    let mut dump = MethodDump::new(&program, main);
    optimise_until(&program, &layout, &flags, main, Phase::Inline, Some(&mut dump));
    dump.inlined.sort();
    dump.inlined
}

#[test]
#[cfg_attr(
    any(target_arch = "s390x", target_arch = "powerpc64"),
    ignore = "the same on every machine"
)]
fn a_large_method_inlines_little_outside_its_loops() {
    assert_eq!(inlined(10), ["T.forced", "T.inside", "T.outside", "T.trivial"]);
    assert_eq!(inlined(400), ["T.forced", "T.inside", "T.trivial"]);
}
