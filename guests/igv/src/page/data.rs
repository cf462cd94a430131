//! A method as `model.js` reads it.

use std::collections::HashMap;

use guest_ir::dump::{Content, Level, MethodDump, NodeDump, PhaseDump};
use serde::Serialize;

use super::diff::{Changes, fingerprint};
use crate::properties::{Indexed, Properties};

#[derive(Serialize)]
pub struct Method<'a> {
    /// A node is stored again only when a phase changes it.
    versions: Vec<Node<'a>>,
    phases: Vec<Phase<'a>>,
    emitted_by: &'a [Option<u32>],
}

#[derive(Default, Serialize)]
struct Phase<'a> {
    name: &'static str,
    title: &'static str,
    is_ideal: bool,
    /// A listing has no nodes or fingerprint: the page gives it those of the graph before it.
    text: Option<&'a str>,
    /// Indices into [`Method::versions`].
    nodes: Vec<usize>,
    fingerprint: String,
    blocks: Vec<Block<'a>>,
    /// Absent where the phase before has another kind of node, or there is none.
    changes: Option<Changes>,
}

#[derive(Serialize)]
struct Block<'a> {
    id: u32,
    successors: &'a [u32],
    nodes: &'a [u32],
}

#[derive(PartialEq, Serialize)]
struct Node<'a> {
    id: u32,
    inputs: &'a [Option<u32>],
    origin: Option<u32>,
    properties: Properties,
}

impl<'a> Method<'a> {
    pub fn new(dump: &'a MethodDump) -> Self {
        let (mut versions, mut phases) = (Versions::default(), Vec::new());
        let mut previous = None;
        for PhaseDump { phase, content } in &dump.phases {
            let mut view = Phase {
                name: phase.name(),
                title: phase.title(),
                is_ideal: phase.level() == Level::Ideal,
                ..Phase::default()
            };
            match content {
                Content::Text(text) => view.text = Some(text),
                Content::Graph(graph) => {
                    let indexed = Indexed::new(graph);
                    view.nodes.extend(graph.nodes.iter().map(|node| versions.add(&indexed, node)));
                    view.fingerprint = fingerprint(graph);
                    view.blocks.extend(graph.blocks.iter().map(|block| Block {
                        id: block.id,
                        successors: &block.successors,
                        nodes: &block.nodes,
                    }));
                    view.changes = (previous.filter(|(level, _)| *level == phase.level()))
                        .map(|(_, before)| Changes::between(&before, &indexed));
                    previous = Some((phase.level(), indexed));
                }
            }
            phases.push(view);
        }
        Self { versions: versions.all, phases, emitted_by: &dump.emitted_by }
    }
}

#[derive(Default)]
struct Versions<'a> {
    all: Vec<Node<'a>>,
    latest: HashMap<u32, usize>,
}

impl<'a> Versions<'a> {
    fn add(&mut self, graph: &Indexed, node: &'a NodeDump) -> usize {
        let version = Node {
            id: node.id,
            inputs: &node.inputs,
            origin: node.origin,
            properties: graph.properties(node),
        };
        let latest = self.latest.entry(node.id).or_insert(self.all.len());
        if self.all.get(*latest) != Some(&version) {
            *latest = self.all.len();
            self.all.push(version);
        }
        *latest
    }
}
