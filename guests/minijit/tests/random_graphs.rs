//! Random programs on the graph executor, and what those programs reach.

use guest_flags::Flags;
use guest_ir::dump::{Content, Level, MethodDump, Phase};
use guest_ir::graph::NODE_NAMES;
use guest_optimiser::optimise;
use guest_runtime::Layout;
use minijit::{Engine, TestFile, check_random_program};
use std::collections::BTreeSet;

const IS_GUEST_MACHINE: bool = cfg!(any(target_arch = "s390x", target_arch = "powerpc64"));

#[test]
fn the_optimised_graph_agrees_with_the_interpreter() {
    for seed in 0..if IS_GUEST_MACHINE { 1 } else { 60 } {
        check_random_program(seed, Engine::OPTIMISED_GRAPH)
            .unwrap_or_else(|file| panic!("\n{file}"));
    }
}

#[test]
#[cfg_attr(
    any(target_arch = "s390x", target_arch = "powerpc64"),
    ignore = "the same on every machine"
)]
fn the_graph_agrees_after_each_phase() {
    let phases = Phase::ALL.iter().filter(|phase| phase.level() == Level::Ideal);
    for (seed, &phase) in (100..124).zip(phases.cycle()) {
        check_random_program(seed, Engine::Graph(phase)).unwrap_or_else(|file| panic!("\n{file}"));
    }
}

#[test]
#[cfg_attr(
    any(target_arch = "s390x", target_arch = "powerpc64"),
    ignore = "the same on every machine"
)]
fn the_generator_reaches_every_kind_of_node() {
    let all: BTreeSet<_> = NODE_NAMES.split_whitespace().collect();
    let mut missing = all.clone();
    for seed in 0..60 {
        let (program, flags) = (
            guest_checker::check(&guest_generator::program(seed)).unwrap(),
            guest_generator::flags(seed),
        );
        let layout = Layout::new(&program, &flags);
        for method in program.methods.keys() {
            let mut dump = MethodDump::new(&program, method);
            optimise(
                &program,
                &layout,
                &Flags { verify_graph: false, ..flags.clone() },
                method,
                Some(&mut dump),
            );
            let Some(Content::Graph(graph)) = dump.phase(Phase::PrintIdeal) else {
                panic!("no dump")
            };
            let Some(Content::Graph(last)) = dump.phase(Phase::BeforeMatching) else {
                panic!("no dump")
            };
            for node in graph.nodes.iter().chain(&last.nodes) {
                assert!(all.contains(&*node.name), "{} is not in NODE_NAMES", node.name);
                missing.remove(&*node.name);
            }
        }
        if missing.is_empty() {
            return;
        }
    }
    panic!("no optimised graph has {missing:?}");
}

#[test]
fn programs_have_at_least_fifty_statements() {
    for source in (0..5).map(guest_generator::program) {
        let statements =
            source.lines().filter(|line| line.ends_with(';') && !line.trim().starts_with("static"));
        assert!(statements.count() >= 50);
    }
}

#[test]
fn a_failure_prints_as_a_test_file() {
    // The code for a machine that this is not cannot run.
    let foreign = guest_jit::Variant::ALL
        .into_iter()
        .find(|variant| Some(variant.target()) != guest_asm::Target::NATIVE);
    let text = check_random_program(3, Engine::Compiled(foreign.unwrap())).unwrap_err();
    let file = TestFile::parse(&text).unwrap();
    assert_eq!(file.flags, guest_generator::flags(3));
    assert!(!file.expected.output.is_empty());
    assert_eq!(
        Engine::Interpreter.outcome(&guest_checker::check(&text).unwrap(), &file.flags).unwrap(),
        file.expected
    );
}
