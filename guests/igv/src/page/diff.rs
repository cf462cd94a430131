//! What one phase did to the graph of the one before. Nodes are paired by id.

use std::hash::{DefaultHasher, Hash, Hasher};

use guest_ir::dump::{GraphDump, NodeDump};
use serde::Serialize;

use crate::properties::Indexed;

#[derive(Default, Serialize)]
pub struct Changes {
    pub new: Vec<u32>,
    pub changed: Vec<u32>,
    pub deleted: Vec<u32>,
}

impl Changes {
    pub fn between(before: &Indexed, after: &Indexed) -> Self {
        let mut changes = Self::default();
        for node in &after.graph.nodes {
            match before.node(node.id) {
                None => changes.new.push(node.id),
                Some(old) if essence(old) != essence(node) => changes.changed.push(node.id),
                Some(_) => {}
            }
        }
        let old_ids = before.graph.nodes.iter().map(|node| node.id);
        changes.deleted.extend(old_ids.filter(|&id| after.node(id).is_none()));
        changes
    }
}

/// Tells whether a link was made for this graph. Moving the method in its file does not change it.
pub fn fingerprint(graph: &GraphDump) -> String {
    let mut hasher = DefaultHasher::new();
    graph.nodes.iter().for_each(|node| (node.id, essence(node)).hash(&mut hasher));
    format!("{:08x}", hasher.finish() as u32)
}

fn essence(node: &NodeDump) -> (&str, &str, &[Option<u32>]) {
    (&node.name, &node.detail, &node.inputs)
}
