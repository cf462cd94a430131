//! A strict reader of the viewer's format. It shares neither code nor XML library with the writer,
//! and panics on whatever the viewer would refuse, skip or be unable to schedule.

use std::collections::{BTreeMap, BTreeSet};

use roxmltree::{Document, Node};

pub type Properties = BTreeMap<String, String>;

pub struct Group {
    pub properties: Properties,
    pub short_name: String,
    pub inlined: Vec<String>,
    pub graphs: Vec<Graph>,
}

pub struct Graph {
    pub name: String,
    pub properties: Properties,
    pub nodes: BTreeMap<u32, Properties>,
    /// The input for each user and slot.
    pub edges: BTreeMap<(u32, u16), u32>,
    pub blocks: usize,
}

/// Each element under its parent: its children as a regex over their names, and its attributes,
/// of which those marked `!` are required.
const SCHEMA: &[(&str, &str, &str)] = &[
    ("/graphDocument", "(properties )?(group )*", ""),
    ("group", "(properties )?(method )?(graph |group )*", "difference"),
    ("method", "(bytecodes )?(inlined )?", "!name !shortName !bci"),
    ("inlined", "(method )*", ""),
    ("graph", "(properties )?(nodes )?(edges )?(controlFlow )?", "name"),
    ("properties", "(p )*", ""),
    ("p", "", "!name"),
    ("graph/nodes", "(node |removeNode )*", ""),
    ("block/nodes", "(node )*", ""),
    ("node", "(properties )?", "!id"),
    ("edges", "(edge |removeEdge )*", ""),
    ("edge", "", "!from !to toIndex index fromIndex label type"),
    ("controlFlow", "(block )*", ""),
    ("block", "(successors )?(nodes )?", "!name"),
    ("successors", "(successor )*", ""),
    ("successor", "", "!name"),
];

pub fn read(xml: &str) -> Vec<Group> {
    let document = Document::parse(xml).unwrap();
    let schema: Vec<_> = (SCHEMA.iter())
        .map(|&(path, children, attributes)| {
            (path, regex_lite::Regex::new(&format!("^{children}$")).unwrap(), attributes)
        })
        .collect();
    let mut checked = BTreeSet::new();
    for element in document.descendants().filter(Node::is_element) {
        let name = element.tag_name().name();
        let parent = element.parent().unwrap().tag_name().name();
        let mut children: Vec<_> = element
            .children()
            .filter(Node::is_element)
            .map(|child| child.tag_name().name())
            .collect();
        // Two in a row stand for any longer run.
        children = children
            .chunk_by(|a, b| a == b)
            .flat_map(|run| &run[..run.len().min(2)])
            .copied()
            .collect();
        let present: Vec<_> = element.attributes().map(|attribute| attribute.name()).collect();
        assert_eq!(element.tag_name().namespace(), None);
        if !checked.insert((parent, name, children.clone(), present.clone())) {
            continue;
        }
        let rule =
            schema.iter().find(|rule| rule.0 == name || rule.0 == format!("{parent}/{name}"));
        let (_, content, attributes) = rule.unwrap_or_else(|| panic!("unknown element {name}"));
        assert!(
            content.is_match(&String::from_iter(children.iter().map(|child| format!("{child} ")))),
            "{name} holds {children:?}"
        );
        let allowed = |given: &&str| {
            attributes.split(' ').any(|known| known.trim_start_matches('!') == *given)
        };
        let mut required = attributes.split(' ').filter_map(|known| known.strip_prefix('!'));
        assert!(
            present.iter().all(allowed) && required.all(|known| present.contains(&known)),
            "{name} has {present:?}"
        );
    }
    below(document.root_element(), &["group"]).into_iter().map(group).collect()
}

fn below<'a>(element: Node<'a, 'a>, path: &[&str]) -> Vec<Node<'a, 'a>> {
    path.iter().fold(vec![element], |parents, &name| {
        parents.iter().flat_map(Node::children).filter(|child| child.has_tag_name(name)).collect()
    })
}

fn text(element: Node, attribute: &str) -> String {
    element.attribute(attribute).unwrap().into()
}

fn number(element: Node, attribute: &str) -> u32 {
    text(element, attribute).parse().unwrap()
}

fn properties(element: Node) -> Properties {
    let entries = below(element, &["properties", "p"]).into_iter();
    entries.map(|p| (text(p, "name"), p.text().unwrap_or("").trim().into())).collect()
}

fn group(element: Node) -> Group {
    let method = below(element, &["method"])[0];
    number(method, "bci");
    let group = Group {
        properties: properties(element),
        short_name: text(method, "shortName"),
        inlined: below(method, &["inlined", "method"])
            .into_iter()
            .map(|it| text(it, "name"))
            .collect(),
        graphs: below(element, &["graph"]).into_iter().map(graph).collect(),
    };
    assert!(group.properties.contains_key("name"));
    group
}

fn graph(element: Node) -> Graph {
    let mut nodes = BTreeMap::new();
    for node in below(element, &["nodes", "node"]) {
        let (id, properties) = (number(node, "id"), properties(node));
        assert_eq!(properties["idx"], id.to_string());
        assert!(
            ["data", "memory", "control", "mixed", "other", "undef"]
                .contains(&&*properties["category"])
        );
        assert!(!properties["type"].is_empty());
        match &*properties["name"] {
            "Return" | "Halt" => assert_eq!(properties["type"], "bottom"),
            "Root" | "Region" => assert_eq!(properties["is_block_start"], "true"),
            "IfTrue" | "IfFalse" => assert_eq!(properties["is_block_proj"], "true"),
            _ => {}
        }
        assert!(nodes.insert(id, properties).is_none(), "two nodes are numbered {id}");
    }

    let mut edges = BTreeMap::new();
    for edge in below(element, &["edges", "edge"]) {
        let [from, to, slot] = ["from", "to", "index"].map(|attribute| number(edge, attribute));
        assert!(
            nodes.contains_key(&from) && nodes.contains_key(&to),
            "the edge {from} to {to} dangles"
        );
        assert!(edges.insert((to, slot.try_into().unwrap()), from).is_none());
    }

    let blocks = below(element, &["controlFlow", "block"]);
    let names: BTreeSet<_> = blocks.iter().map(|&block| text(block, "name")).collect();
    assert_eq!(names.len(), blocks.len());
    for &block in &blocks {
        for successor in below(block, &["successors", "successor"]) {
            assert!(names.contains(&text(successor, "name")));
        }
        let members = below(block, &["nodes", "node"]);
        assert!(!members.is_empty());
        for member in members {
            assert_eq!(nodes[&number(member, "id")]["block"], text(block, "name"));
        }
    }
    Graph {
        name: text(element, "name"),
        properties: properties(element),
        nodes,
        edges,
        blocks: blocks.len(),
    }
}
