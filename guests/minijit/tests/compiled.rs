//! A quick seeded part of `minijit fuzz`, and proof that the Java files leave no lowering unrun.

use guest_ir::{Flags, front};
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
        let (program, file) = (front::parse(&source).unwrap(), TestFile::parse(&source).unwrap());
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
