//! `minijit check`, `--igv` and `--graph-html` on the command line.

#[expect(dead_code, reason = "the export's own tests read the rest")]
#[path = "../../../igv/tests/export/reader.rs"]
mod reader;

use crate::minijit;
use guest_ir::dump::Phase;

const WORKED_EXAMPLE: &str = include_str!("../../../ir-rules/tests/WorkedExample.java");

#[test]
fn a_failed_rule_exits_1_and_names_its_graph() {
    let ran = minijit("check --target s390x Main.java", WORKED_EXAMPLE)
        .expect(1, "Failed IR Rules (3) of Methods (2)");
    assert_eq!(ran.text.matches("* Constraint").count(), 5);
    let graphs: Vec<_> = ran.text.lines().filter_map(|line| line.strip_prefix("Graph: ")).collect();
    assert!(ran.file(graphs[0]).contains("WorkedExample.test2()"));
    assert_eq!(reader::read(&ran.file(graphs[1])).len(), 2);
}

#[test]
fn passed_and_skipped_rules_exit_0_in_a_file_saved_on_windows() {
    let source = "\u{FEFF}class Main {\r\n@Test @IR(failOn = IRNode.LOAD)\r\n\
                  @IR(failOn = IRNode.RETURN, applyIfPlatform = {\"s390\", \"true\"})\r\nstatic void f() {} }\r\n";
    minijit("check --target power8 Main.java", source)
        .expect(0, "skipped Main.f rule 2: applyIfPlatform: s390 is false")
        .expect(0, "power8: 1 rules passed, 0 failed, 1 skipped");
}

#[test]
fn a_test_that_runs_wrongly_exits_1_with_the_cause() {
    let source = r#"class Main { static int zero, calls;
        @Test @Arguments(Argument.NUMBER_42) static int twice(int x) { return x + x + 1; }
        @Check(test = "twice") static void isEven(int result) { Asserts.assertEQ(result, 84); }
        @Test @Warmup(3) static int count() { return ++calls; }
        @Check(test = "count") static boolean isSmall(int result) { return result < 4; }
        @Test static int divide() { return 1 / zero; }
        @Test static double half(double x) { return x / 2; }
        @Run(test = "half") static void signs() { Asserts.assertEquals(half(-0.0), 0.0); }
        @Test static void fine() {}
        @Test static void unknown(int[] a) {} }"#;
    minijit("check --target s390x Main.java", source)
        .expect(1, "Main.twice failed: Asserts.assertEQ at line 3, with 85 and 84\n")
        .expect(1, "Main.count failed: Main.isSmall returned false\n")
        .expect(1, "Main.divide failed: it threw java.lang.ArithmeticException\n")
        .expect(1, "Main.half failed: Asserts.assertEquals at line 8")
        .expect(1, "1 tests passed, 4 failed, 1 only compiled");
}

#[test]
fn a_file_that_asks_for_no_run_is_only_compiled() {
    let source = "class Main { static int[] a; @Test static int first() { return a[0]; } }";
    minijit("check --target s390x Main.java", source).expect(0, "0 failed, 1 only compiled");
}

#[test]
fn a_file_that_checks_nothing_or_is_malformed_exits_2() {
    minijit("check Main.java", "class Main { }").expect(2, "no method is marked @Test");
    let misspelt =
        "class Main {\n@Test @IR(failOn = {IRNode.INSTRUCTION, \"cmpbr\"})\nstatic void f() {} }";
    minijit("check Main.java", misspelt).expect(2, "Main.java:2:41: error: no back end has");
}

#[test]
fn the_character_intrinsics_may_be_asked_for_on_power8() {
    let flag = "--target power8 --flag usecharactercompareintrinsics=true";
    let source = "class Main { @Test @IR(counts = {IRNode.INSTRUCTION, \"bpermd\", \"1\"})
                  static boolean f(int c) { return Character.isDigit(c); }
                  public static void main(String[] args) { System.out.println(f('7')); } }";
    minijit(&format!("run {flag} Main.java"), source).expect(0, "true");
    minijit(&format!("check {flag} Main.java"), source).expect(0, "1 rules passed");
}

#[test]
fn a_run_exports_every_phase_of_every_method() {
    let source = "class Main { int n; Main(int[] a) { n = a[0] < 1 ? 7 : 8; }
                  public static void main(String[] args) { System.out.println(new Main(new int[1]).n); } }";
    let ran = minijit("run --igv g.xml Main.java", source).expect(0, "7\n");
    let groups = reader::read(&ran.file("g.xml"));
    assert!(
        ["<init>", "main"].iter().all(|name| groups.iter().any(|group| group.short_name == *name))
    );
    for group in groups {
        assert!(
            group
                .graphs
                .iter()
                .map(|graph| &graph.name)
                .eq(Phase::ALL.iter().map(|phase| phase.title()))
        );
        assert!(group.graphs[Phase::FinalCode as usize].blocks > 0);
    }
}

#[test]
fn a_graph_goes_to_the_file_named_but_never_over_a_source() {
    let ran = minijit("run --graph-html g.html Main.java", WORKED_EXAMPLE).expect(0, "");
    assert!(ran.file("g.html").contains("WorkedExample.test1()"));
    let ran = minijit("run --graph-html Main.java Main.java", WORKED_EXAMPLE)
        .expect(2, "name a .html file");
    assert_eq!(ran.file("Main.java"), WORKED_EXAMPLE);
    minijit("run --igv absent/g.xml Main.java", WORKED_EXAMPLE)
        .expect(2, "absent/g.xml: error: cannot write");
}
