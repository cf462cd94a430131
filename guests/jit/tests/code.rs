//! What running Java files cannot show: guards that QEMU does not need, limits, and dumps.

use std::collections::BTreeSet;

use guest_flags::Flags;
use guest_ir::dump::{Content, MethodDump, Phase};
use guest_jit::{Error, Variant, compile, compile_with_dumps};
use guest_program::{Exception, Program};
use guest_runtime::Runtime;

/// A program with these members, whose `main` has these statements.
fn program(members: &str, main: &str) -> Program {
    let source =
        format!("class T {{ {members} public static void main(String[] args) {{ {main} }} }}");
    guest_checker::check(&source).unwrap()
}

/// The phases of the method `f`.
fn dump(members: &str, flags: &Flags, variant: Variant) -> MethodDump {
    let (_, dumps) = compile_with_dumps(&program(members, ""), flags, variant).unwrap();
    dumps.into_iter().find(|dump| dump.short_name == "f").unwrap()
}

fn instructions(members: &str, variant: Variant) -> Vec<String> {
    let dump = dump(members, &Flags::default(), variant);
    let text = dump.phase(Phase::PrintOptoAssembly).unwrap().text();
    let lines = text.lines().map(|line| line.split_once(' ').unwrap().1.trim());
    lines.filter(|line| !line.starts_with('#')).map(String::from).collect()
}

/// The output and ending of compiled code, which must be the interpreter's too.
fn run(program: &Program, flags: &Flags) -> (String, Result<(), Exception>) {
    let outcome = |engine: &dyn Fn(&mut Runtime) -> Result<(), Exception>| {
        let mut output = Vec::new();
        let ending = engine(&mut Runtime::new(program, flags, &mut output).unwrap());
        (String::from_utf8(output).unwrap(), ending)
    };
    let compiled = outcome(&|runtime| {
        let mut code = compile(program, flags, Variant::host().unwrap()).unwrap();
        code.run(runtime).unwrap()
    });
    assert_eq!(compiled, outcome(&guest_interpreter::run));
    compiled
}

#[test]
fn a_division_that_can_overflow_looks_for_minus_one_first() {
    use Variant::*;
    for (variant, ty, operator, divides) in [
        (S390x, "long", '/', "dsgr"),
        (S390x, "long", '%', "dsgr"),
        (Power8, "int", '%', "divw"),
        (Power8, "long", '%', "divd"),
        (Power9, "int", '/', "divw"),
        (Power9, "long", '/', "divd"),
        (Power9, "int", '%', "modsw"),
        (Power9, "long", '%', "modsd"),
    ] {
        let code = instructions(
            &format!("static {ty} f({ty} a, {ty} b) {{ return a {operator} b; }}"),
            variant,
        );
        let at = code.iter().position(|it| it.starts_with(divides)).unwrap();
        let divisor = code[at].rsplit(',').next().unwrap();
        let guard = match (variant, ty) {
            (S390x, _) => [format!("cgije {divisor},-1,"), "lgr %r1,".into()],
            (_, "int") => [format!("cmpwi cr0,{divisor},-1"), "beq cr0,".into()],
            _ => [format!("cmpdi cr0,{divisor},-1"), "beq cr0,".into()],
        };
        assert!(
            code[at - 2].starts_with(&guard[0]) && code[at - 1].starts_with(&guard[1]),
            "{code:#?}"
        );
    }
}

#[test]
fn every_load_of_a_constant_is_aligned() {
    let members = "static long f(long x) { return x * 0x123456789abcdefL; }";
    let program = program(members, "System.out.println(f(args.length));");
    let listing = compile(&program, &Flags::default(), Variant::S390x).unwrap().listing().unwrap();
    let loads: Vec<_> = listing.lines().filter(|line| line.contains("lgrl")).collect();
    assert!(!loads.is_empty());
    for line in loads {
        let offset = i64::from_str_radix(&line[..6], 16).unwrap();
        let distance: i64 = line.rsplit_once('.').unwrap().1.parse().unwrap();
        assert_eq!((offset + distance) % 8, 0, "{line}");
    }
}

#[test]
fn a_leaf_has_no_frame() {
    let members = "static int f(int a, int b) { return a - b; }";
    assert_eq!(instructions(members, Variant::S390x), ["srk %r2,%r2,%r3", "br %r14"]);
    assert_eq!(instructions(members, Variant::Power8), ["subf r3,r4,r3", "blr"]);
}

#[test]
fn machine_dumps_are_whole_graphs() {
    let members =
        "static int f(int[] a) { int s = 0; while (s < a[0]) s += f(new int[s]); return s; }";
    let dump = dump(members, &Flags::default(), Variant::Power9);
    for phase in [Phase::Matching, Phase::GlobalCodeMotion, Phase::FinalCode] {
        let Some(Content::Graph(graph)) = dump.phase(phase) else {
            panic!("no graph for {phase:?}")
        };
        let ids: BTreeSet<_> = graph.nodes.iter().map(|node| node.id).collect();
        assert_eq!(ids.len(), graph.nodes.len());
        for node in &graph.nodes {
            assert!(node.inputs[1..].iter().all(|input| ids.contains(&input.unwrap())), "{node:?}");
        }
        let mut placed: Vec<_> =
            graph.blocks.iter().flat_map(|block| block.nodes.clone()).collect();
        placed.sort();
        assert_eq!(placed.is_empty(), phase == Phase::Matching);
        assert!(placed.is_empty() || placed.iter().eq(&ids));
        let has = |name| graph.nodes.iter().any(|node| node.name == name);
        assert!(has("Phi") && has("allocateArray") && has("CallStaticJavaDirect"));
        assert_eq!(has("MachSpillCopy"), phase == Phase::FinalCode);
    }
}

#[test]
fn machine_nodes_lead_to_their_ideal_nodes_and_instructions() {
    let members = "static int f(int[] a) { int s = 0; while (s < a[0]) s ^= new int[s].length + a[1]; return s; }";
    for (variant, xor) in [(Variant::S390x, "xgrk"), (Variant::Power9, "xor")] {
        let dump = dump(members, &Flags::default(), variant);
        let [ideal, machine] = [Phase::BeforeMatching, Phase::FinalCode].map(|phase| {
            let Some(Content::Graph(graph)) = dump.phase(phase) else { unreachable!() };
            move |id| graph.nodes.iter().find(|node| node.id == id)
        });
        let text = dump.phase(Phase::PrintOptoAssembly).unwrap().text();
        assert_eq!(text.lines().count(), dump.emitted_by.len());
        let code_of = |name: &str| {
            let lines = text.lines().zip(&dump.emitted_by).filter(|&(_, &id)| {
                let origin = id.and_then(|id| ideal(machine(id)?.origin?));
                origin.is_some_and(|origin| origin.name == name)
            });
            Vec::from_iter(lines.map(|(line, _)| line.split_whitespace().nth(1).unwrap()))
        };
        assert_eq!(code_of("XorI"), [xor]);
        assert!(!code_of("Start").is_empty(), "the prologue is the entry's");
        for phi in (0..).map_while(machine).filter(|node| node.name == "Phi") {
            assert_eq!(ideal(phi.origin.unwrap()).unwrap().name, "Phi");
        }
    }
}

#[test]
fn code_for_another_machine_is_refused() {
    let (program, flags) = (program("", ""), Flags::default());
    let foreign =
        if Variant::host() == Some(Variant::S390x) { Variant::Power8 } else { Variant::S390x };
    let mut output = Vec::new();
    let mut runtime = Runtime::new(&program, &flags, &mut output).unwrap();
    let outcome = compile(&program, &flags, foreign).unwrap().run(&mut runtime);
    assert!(matches!(outcome, Err(Error::WrongMachine(_))));
}

#[test]
#[cfg_attr(
    not(any(target_arch = "s390x", target_arch = "powerpc64")),
    ignore = "executes s390x or ppc64le code"
)]
fn far_calls_run() {
    let members = "static int f(int n) { return n == 0 ? 0 : n + f(n - 1); }";
    let program = program(members, "System.out.println(f(100));");
    let flags = Flags { reoptimize_calls: false, ..Flags::default() };
    assert_eq!(run(&program, &flags), ("5050\n".into(), Ok(())));
    let listing = compile(&program, &flags, Variant::S390x).unwrap().listing().unwrap();
    assert!(listing.contains("basr") && !listing.contains("brasl"));
}

#[test]
#[cfg_attr(
    not(any(target_arch = "s390x", target_arch = "powerpc64")),
    ignore = "executes s390x or ppc64le code"
)]
fn a_method_can_outgrow_its_short_branches() {
    // Allocations give the most code for the least compiling.
    let body = "last = new long[n];".repeat(1000);
    let members = format!(
        "static Object last; static int f(int n) {{ while (n < 2) {{ {body} n++; }} return 7 / (n - 3); }}"
    );
    let program = program(&members, "System.out.println(f(0)); f(3);");
    let flags = Flags {
        verify_graph: false,
        eliminate_stores: false,
        unroll_loops: false,
        ..Flags::default()
    };
    assert_eq!(run(&program, &flags), ("-7\n".into(), Err(Exception::Arithmetic)));
}
