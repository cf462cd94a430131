//! Parsing, matching and reporting, on the optimiser's own dumps and a stand-in for a back end's.

use guest_flags::Flags;
use guest_ir::dump::{Content, MethodDump, Phase};
use guest_ir_rules::{Cpu, Environment, FailureReport, MethodResult, Vocabulary, parse};
use guest_optimiser::optimise;
use guest_runtime::Layout;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

const ASSEMBLY: &str = "     0  # B0\n     0      li r3,1\n     4      lis r4,2\n     8      blr\n";

struct Names;

impl Vocabulary for Names {
    fn has_machine_node(&self, name: &str) -> bool {
        name == "storeF"
    }

    fn has_instruction(&self, mnemonic: &str) -> bool {
        ["li", "lis", "cmprb"].contains(&mnemonic)
    }
}

/// Checks every test method on POWER9 with the default flags. One called `cold` is not compiled.
fn check<T>(source: &str, inspect: impl FnOnce(&[MethodResult]) -> T) -> T {
    let program = guest_checker::check(source).unwrap();
    let flags = &Flags::default();
    let layout = Layout::new(&program, flags);
    let tests = parse(&program, &Names).unwrap();
    let results = tests.iter().map(|test| {
        let mut dump = MethodDump::new(&program, test.id);
        optimise(&program, &layout, flags, test.id, Some(&mut dump));
        dump.record(Phase::PrintOptoAssembly, Content::Text(ASSEMBLY.into()));
        let dump = Some(&dump).filter(|dump| dump.short_name != "cold");
        test.check(dump, Environment { flags, cpu: Cpu::Power9 })
    });
    inspect(&Vec::from_iter(results))
}

fn report(source: &str) -> String {
    check(source, |results| FailureReport(results).to_string())
}

/// A program in which `annotations` starts at line 2, column 1, on a method with two float stores.
fn program(annotations: &str) -> String {
    format!(
        "@interface Ir {{}} class Main {{ static float f, g; public static void main(String[] a) {{ }}\n\
         {annotations}\nstatic void test() {{ f = 1f; g = 2f; }} }}"
    )
}

/// `passed`, `failed`, or the reason for skipping.
fn outcome(attributes: &str) -> String {
    check(&program(&format!("@IR({attributes}) @Test")), |results| {
        match (results[0].passed_rules(), results[0].failed_rules()) {
            (1, 0) => "passed".into(),
            (0, 1) => "failed".into(),
            _ => results[0].skipped_rules().concat(),
        }
    })
}

/// Node numbers are the optimiser's business.
fn without_node_ids(report: &str) -> String {
    let node = regex_lite::Regex::new(r"\* \d+ +(\w+) +===.*\]\] +").unwrap();
    node.replace_all(report, "* $1 ").into()
}

#[test]
fn the_worked_example_reports_three_rules_and_five_constraints() {
    let report = report(include_str!("WorkedExample.java"));
    assert_eq!(without_node_ids(&report), include_str!("WorkedExample.txt"));
}

#[test]
fn every_comparator_compares() {
    let holding = ["2", "=2", " = 2 ", "!= 1", "< 3", "<= 2", "> 1", ">= 2"];
    let failing = ["1", "= 3", "!= 2", "< 2", "<= 1", "> 2", ">= 3", "0"];
    for (counts, expected) in [(holding, "passed"), (failing, "failed")] {
        for count in counts {
            assert_eq!(
                outcome(&format!(r#"counts = {{IRNode.STORE_F, "{count}"}}"#)),
                expected,
                "{count}"
            );
        }
    }
}

#[test]
fn named_nodes_and_regexes_match_what_they_say() {
    let asm = "phase = CompilePhase.PRINT_OPTO_ASSEMBLY";
    for (attributes, expected) in [
        ("failOn = IRNode.STORE", "failed"),
        ("failOn = {IRNode.STORE_I, IRNode.LOAD, IRNode.SAFEPOINT}", "passed"),
        (
            r#"counts = {IRNode.STORE_OF_FIELD, "f", "1", IRNode.STORE_OF_CLASS, "Main", "2"}"#,
            "passed",
        ),
        (
            r#"failOn = {IRNode.LOAD_OF_FIELD, "referent", IRNode.CALL_OF_METHOD, "Main.main"}"#,
            "passed",
        ),
        (r#"failOn = {IRNode.ALLOC_OF, "Object", IRNode.ALLOC_ARRAY_OF, "int"}"#, "passed"),
        (
            r#"counts = {IRNode.INSTRUCTION, "li", "1"}, failOn = {IRNode.INSTRUCTION, "cmprb"}"#,
            "passed",
        ),
        (&format!(r#"counts = {{"lis? r\\d,\\d$", "2"}}, {asm}"#), "passed"),
        (
            r#"counts = {"Store[FD]", "2"}, phase = {CompilePhase.AFTER_PARSING, PRINT_IDEAL}"#,
            "passed",
        ),
        (r#"counts = {"StoreF", "2"}, phase = {AFTER_PARSING, PRINT_OPTO_ASSEMBLY}"#, "failed"),
    ] {
        assert_eq!(outcome(attributes), expected, "{attributes}");
    }
}

#[test]
fn a_rule_is_skipped_with_the_reason_unless_every_condition_holds() {
    for (condition, skipped) in [
        (r#"applyIf = {"Inline", "true"}"#, ""),
        (r#"applyIf = {"inline", "False"}"#, "applyIf: Inline is true and the rule needs false"),
        (r#"applyIf = {"MaxHeapSize", "64m"}"#, ""),
        (
            r#"applyIf = {"SoftRefLRUPolicyMSPerMB", "!= 1000"}"#,
            "applyIf: SoftRefLRUPolicyMSPerMB is 1000 and the rule needs != 1000",
        ),
        (r#"applyIfNot = {"Collector", "concurrent"}"#, ""),
        (
            r#"applyIfNot = {"Collector", "copying"}"#,
            "applyIfNot: Collector is copying and the rule needs anything but copying",
        ),
        (r#"applyIfAnd = {"Inline", "true", "MaxHeapSize", "> 1"}"#, ""),
        (
            r#"applyIfAnd = {"Inline", "true", "UseCompressedOops", "false"}"#,
            "applyIfAnd: UseCompressedOops is true and the rule needs false",
        ),
        (r#"applyIfOr = {"Inline", "false", "UseCompressedOops", "true"}"#, ""),
        (
            r#"applyIfCPUFeature = {"power9", "false"}"#,
            "applyIfCPUFeature: power9 is true and the rule needs false",
        ),
        (r#"applyIfCPUFeatureAnd = {"power8", "true", "z13", "false"}"#, ""),
        (
            r#"applyIfPlatformOr = {"s390", "true", "x64", "true"}"#,
            "applyIfPlatformOr: s390 is false and the rule needs true; x64 is false and the rule needs true",
        ),
        (
            r#"applyIf = {"Inline", "true"}, applyIfPlatform = {"big-endian", "true"}"#,
            "applyIfPlatform: big-endian is false and the rule needs true",
        ),
    ] {
        let expected =
            if skipped.is_empty() { "failed".into() } else { format!("rule 1: {skipped}") };
        assert_eq!(outcome(&format!("failOn = IRNode.STORE, {condition}")), expected);
    }
}

/// In `malformed.txt`, a line of annotations is followed by a caret under the fault and the message.
#[test]
fn a_malformed_rule_is_an_error_at_its_position() {
    let lines: Vec<_> = include_str!("malformed.txt").lines().collect();
    for [annotations, expected] in lines.as_chunks().0 {
        let (indent, message) = expected.split_once("^ ").unwrap();
        let program = guest_checker::check(&program(annotations)).unwrap();
        let errors = parse(&program, &Names).expect_err(annotations);
        let expected = format!("2:{}: error: {message}", indent.len() + 1);
        assert!(
            errors.len() == 1 && errors[0].to_string().starts_with(&expected),
            "{annotations}: {errors:?}"
        );
    }
}

#[test]
fn a_method_or_a_phase_without_a_dump_fails() {
    let cold = program("@Test").replace("void test", "void cold");
    assert!(check(&cold, |results| results[0].failed()));
    assert!(report(&cold).ends_with("\n   * The method was never compiled.\n"));

    let report = report(&program(r#"@Test @IR(failOn = {IRNode.MACH_NODE, "storeF"})"#));
    assert!(
        report.ends_with(
            "> Phase \"FINAL_CODE\":\n       - The compiler left no dump of this phase.\n"
        )
    );
}

#[test]
fn the_report_keeps_numbers_and_indents_by_the_width_of_the_methods() {
    let methods = (0..10).map(|n| {
        format!(
            r#"@Test @IR(failOn = IRNode.LOAD)
               @IR(failOn = {{"absent", "li .*\\n.*lis", "r\\d"}}, phase = PRINT_OPTO_ASSEMBLY)
               static void m{n}() {{ }}"#
        )
    });
    let report = report(&program(&String::from_iter(methods)));
    assert!(report.starts_with(
        "Failed IR Rules (10) of Methods (10)\n------------------------------------\n1) "
    ));
    let expected = r#"

10) Method "static void Main.m9()" - [Failed IR rules: 1]:
    * @IR rule 2: "@IR(failOn = {"absent", "li .*\\n.*lis", "r\\d"}, phase = PRINT_OPTO_ASSEMBLY)"
      > Phase "PRINT_OPTO_ASSEMBLY":
        - failOn: forbidden nodes are present:
          * Constraint 2: "li .*\n.*lis"
            - Matched node:
              * 0      li r3,1
                4      lis r4,2
          * Constraint 3: "r\d"
            - Matched nodes (2):
              * 0      li r3,1
              * 4      lis r4,2
"#;
    assert!(report.ends_with(expected), "{report}");
}

/// Rules spliced from scraps of the good and the malformed ones. Any may be refused, with a message.
#[test]
fn no_mixture_of_rules_panics() {
    let good = [
        r#"@IR(counts = {IRNode.STORE, ">= 2", "li .*", "!=1"}, phase = {AFTER_PARSING, PRINT_OPTO_ASSEMBLY})"#,
        r#"@IR(failOn = {IRNode.MACH_NODE, "storeF", IRNode.LOAD}, applyIf = {"Inline", "true"})"#,
    ];
    let malformed = include_str!("malformed.txt").lines().filter(|line| line.starts_with('@'));
    let samples = good.repeat(malformed.clone().count()).into_iter().chain(malformed);
    let scraps: Vec<Vec<&str>> =
        samples.map(|rule| rule.split_inclusive(['(', '{', '=', ',', '"']).collect()).collect();
    let rule = (select(scraps.clone()), any::<[Index; 2]>(), any::<bool>());
    let scraps = scraps.concat();
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let accepted = std::cell::Cell::new(0);
    proptest!(config, |((mut rule, [place, choice], keeps_shape) in rule)| {
        let place = place.get_mut(&mut rule);
        let fits = |scrap: &&&str| !keeps_shape || scrap.chars().last() == place.chars().last();
        *place = **choice.get(&Vec::from_iter(scraps.iter().filter(fits)));
        let rule = rule.concat().replace("@Test", "");
        let source = program(&format!("@Test {rule}"));
        match guest_checker::check(&source).map(|program| parse(&program, &Names).map(drop)) {
            Ok(Ok(())) => accepted.set(accepted.get() + usize::from(report(&source).len() < 1 << 16)),
            Ok(Err(errors)) => prop_assert!(!errors[0].to_string().is_empty()),
            Err(_) => {}
        }
    });
    assert!(accepted.get() > 50, "only {} rules were matched", accepted.get());
}
