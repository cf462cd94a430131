//! Both exports of the optimiser's dumps, read back.

mod reader;

use std::collections::BTreeSet;

use guest_flags::Flags;
use guest_ir::dump::{Content, GraphDump, Level, MethodDump, NodeDump, Phase};
use guest_optimiser::optimise;
use guest_runtime::Layout;
use reader::{Graph, Group};
use serde_json::{Value, json};

const MARKUP: &str = r#"</script><!-- <b a='1'>"&amp;" ]]>"#;

fn compile(short_name: &str, compressed_references: bool) -> MethodDump {
    let program = guest_checker::check(include_str!("Fields.java")).unwrap();
    let flags = Flags { compressed_references, ..Flags::default() };
    let (id, _) = program.methods.iter().find(|(_, method)| method.name == short_name).unwrap();
    let mut dump = MethodDump::new(&program, id);
    optimise(&program, &Layout::new(&program, &flags), &flags, id, Some(&mut dump));
    dump
}

fn through_xml(dump: MethodDump) -> Group {
    let mut xml = Vec::new();
    guest_igv::write_xml(&mut xml, &[dump]).unwrap();
    reader::read(str::from_utf8(&xml).unwrap()).remove(0)
}

/// The page, and the data of its one method.
fn through_html(dump: MethodDump) -> (String, Value) {
    let mut page = Vec::new();
    guest_igv::write_html(&mut page, MARKUP, MARKUP, &[dump]).unwrap();
    let page = String::from_utf8(page).unwrap();
    let (_, rest) = page.rsplit_once(r#"type="application/json">"#).unwrap();
    let data: Value = serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    (page, data)
}

/// Each `source` and `destination`, after the name of the node that has it.
fn origins(graph: &Graph) -> BTreeSet<String> {
    let found = graph.nodes.values().flat_map(|node| {
        ["source", "destination"]
            .map(|key| Some(format!("{} {key} {}", node["name"], node.get(key)?)))
    });
    found.flatten().collect()
}

#[test]
fn loads_and_stores_name_their_field_with_and_without_casts_in_both_reference_modes() {
    let cases: [(&str, &[&str]); 5] = [
        (
            "example",
            &[
                "StoreI destination iFld",
                "StoreI destination iArrFld[]",
                "LoadI source iArrFld2[][]",
                "LoadP source iArrFld",
                "LoadP source iArrFld2[]",
                "LoadP source iArrFld2",
            ],
        ),
        (
            "instance",
            &[
                "StoreL destination cube[][][]",
                "LoadP source cube[][]",
                "LoadP source cube[]",
                "LoadP source cube",
            ],
        ),
        ("cast", &["LoadI source untyped[]", "LoadP source untyped"]),
        ("parameter", &[]),
        ("phi", &["LoadP source iArrFld"]),
    ];
    for (compressed, load) in [(true, "LoadN"), (false, "LoadP")] {
        for (method, expected) in cases {
            let expected: BTreeSet<_> =
                expected.iter().map(|origin| origin.replace("LoadP", load)).collect();
            let mut dump = compile(method, compressed);
            let checked = [Phase::AfterParsing, Phase::BeforeMatching];
            dump.phases.retain(|each| checked.contains(&each.phase));
            for graph in through_xml(dump).graphs {
                assert_eq!(origins(&graph), expected, "{method} in {}", graph.name);
            }
        }
    }
}

#[test]
fn the_xml_holds_every_phase_with_edges_from_input_to_user() {
    let dump = compile("sum", true);
    let group = through_xml(dump.clone());
    assert_eq!(group.inlined, ["Fields.twice"]);
    let ideal = Phase::ALL.iter().filter(|phase| phase.level() == Level::Ideal);
    assert!(group.graphs.iter().map(|graph| &graph.name).eq(ideal.map(|phase| phase.title())));
    assert_eq!(group.graphs[0].blocks, 0);
    assert!(group.graphs.last().unwrap().blocks > 2);

    for (read, written) in group.graphs.iter().zip(&dump.phases) {
        let Content::Graph(written) = &written.content else { unreachable!() };
        assert_eq!(read.nodes.len(), written.nodes.len());
        for node in &written.nodes {
            assert_eq!(read.nodes[&node.id]["name"], node.name);
            for (slot, &input) in (0..).zip(&node.inputs) {
                assert_eq!(read.edges.get(&(node.id, slot)).copied(), input);
            }
        }
    }
}

fn node(id: u32, name: &str, inputs: &[u32]) -> NodeDump {
    NodeDump {
        id,
        name: name.into(),
        inputs: inputs.iter().copied().map(Some).collect(),
        ty: "int",
        ..NodeDump::default()
    }
}

/// A constructor with these graphs as its first phases.
fn constructor(graphs: Vec<Vec<NodeDump>>) -> MethodDump {
    let mut dump = compile("<init>", true);
    dump.phases.clear();
    for (&phase, nodes) in Phase::ALL.iter().zip(graphs) {
        dump.record(phase, Content::Graph(GraphDump { nodes, blocks: Vec::new() }));
    }
    dump
}

#[test]
fn names_stay_text() {
    let mut dump =
        constructor(vec![vec![NodeDump { detail: MARKUP.into(), ..node(1, MARKUP, &[]) }]]);
    dump.inlined.push(MARKUP.into());
    dump.signature = MARKUP.into();
    dump.record(Phase::PrintOptoAssembly, Content::Text(MARKUP.into()));

    let group = through_xml(dump.clone());
    assert_eq!(group.short_name, "<init>");
    let [graph, assembly] = &group.graphs[..] else { unreachable!() };
    let texts = [
        &group.properties["name"],
        &group.inlined[0],
        &graph.nodes[&1]["dump_spec"],
        &assembly.properties["assembly"],
    ];
    assert_eq!(texts, [MARKUP; 4]);

    let (page, method) = through_html(dump);
    assert_eq!(method["phases"][1]["text"], MARKUP);
    assert!(!page.contains("<!--") && !page.contains("<b "));
    assert_eq!(page.matches("</script>").count(), 3);
    assert!(!page.contains("src=") && !page.contains("<link") && !page.contains("innerHTML"));
}

#[test]
fn the_page_marks_what_each_phase_changed() {
    let before = vec![node(1, "Parm", &[]), node(2, "MulI", &[1, 1]), node(3, "NegI", &[2])];
    let after = vec![node(1, "Parm", &[]), node(4, "AddI", &[1, 1]), node(3, "NegI", &[4])];
    let (_, method) = through_html(constructor(vec![before, after.clone(), after]));
    let of_phases = |key| {
        Value::from_iter(
            method["phases"].as_array().unwrap().iter().map(|phase| phase[key].clone()),
        )
    };
    let changes = json!([null, {"new": [4], "changed": [3], "deleted": [2]}, {"new": [], "changed": [], "deleted": []}]);
    assert_eq!(of_phases("changes"), changes);
    assert_eq!(of_phases("nodes"), json!([[0, 1, 2], [0, 3, 4], [0, 3, 4]]));
}
