//! A quick seeded part of `minijit fuzz`, and proof that the Java files leave no lowering unrun.

use guest_flags::Flags;
use guest_jit::{Variant, compile, lowerings};
use guest_references::CollectorKind;
use minijit::{Engine, TestFile, check_random_program};

#[test]
#[cfg_attr(
    not(any(target_arch = "s390x", target_arch = "powerpc64")),
    ignore = "executes s390x or ppc64le code"
)]
fn random_programs_agree_with_the_interpreter() {
    for seed in 0..2 {
        if let Err(test_file) =
            check_random_program(seed, Engine::Compiled(Variant::host().unwrap()))
        {
            panic!("{test_file}");
        }
    }
}

/// ppc64le reaches only 32 KiB of a frame with one instruction.
#[test]
#[cfg_attr(
    any(debug_assertions, not(any(target_arch = "s390x", target_arch = "powerpc64"))),
    ignore = "executes s390x or ppc64le code, which is slow to make without --release"
)]
fn a_frame_may_exceed_a_displacement() {
    let each = |line: fn(usize) -> String| String::from_iter((0..4200).map(line));
    let source = format!(
        "class Main {{
            @DontInline static void add(long[] a, long by) {{ for (int i = 0; i < 4200; i++) a[i] += i * by; }}
            public static void main(String[] x) {{
                long[] a = new long[4200]; add(a, 3); {} add(a, 5); long sum = a[1]; {}
                System.out.println(sum);
            }}
        }}",
        each(|n| format!("long v{n} = a[{n}];")),
        each(|n| format!("sum = sum * 31 + v{n};")),
    );
    let program = guest_checker::check(&source).unwrap();
    let outcome = |engine: Engine| engine.outcome(&program, &Flags::default()).unwrap();
    assert_eq!(outcome(Engine::Compiled(Variant::host().unwrap())), outcome(Engine::Interpreter));
}

#[test]
#[cfg_attr(
    any(target_arch = "s390x", target_arch = "powerpc64"),
    ignore = "the host compiles the same code, and faster"
)]
fn the_java_files_use_every_lowering() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/java");
    let mut runs = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let source = minijit::read_source(&entry.unwrap().path()).unwrap();
        let (program, file) =
            (guest_checker::check(&source).unwrap(), TestFile::parse(&source).unwrap());
        let usual = Flags { verify_graph: false, ..file.flags };
        if file.no_stress.is_none() {
            let other_heap = Flags {
                compressed_references: false,
                collector: CollectorKind::Concurrent,
                ..usual.clone()
            };
            runs.push((program.clone(), other_heap));
        }
        runs.push((program, usual));
    }
    for variant in [Variant::S390x, Variant::Power9] {
        let (listed, mut used) = (lowerings(variant), std::collections::BTreeSet::new());
        for (program, flags) in &runs {
            used.extend(compile(program, flags, variant).unwrap().lowerings());
        }
        assert!(
            used == listed,
            "{variant}: unused {:?}, unlisted {:?}",
            &listed - &used,
            &used - &listed
        );
    }
}
