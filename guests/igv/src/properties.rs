//! The properties of a node, among them the field that a load or store goes back to.

use std::collections::HashMap;

use guest_ir::dump::{Accessed, Category, GraphDump, NodeDump};

const ADDRESS_SLOT: usize = 2;
const BASE_SLOT: usize = 1;
const VALUE_SLOT: usize = 1;
/// Java's limit on the dimensions of an array.
const MOST_DIMENSIONS: usize = 255;

pub type Properties = Vec<(&'static str, String)>;

/// A graph in which nodes can be looked up.
pub struct Indexed<'a> {
    pub graph: &'a GraphDump,
    nodes: HashMap<u32, &'a NodeDump>,
    blocks: HashMap<u32, u32>,
}

impl<'a> Indexed<'a> {
    pub fn new(graph: &'a GraphDump) -> Self {
        let placed =
            graph.blocks.iter().flat_map(|block| block.nodes.iter().map(|&node| (node, block.id)));
        Self {
            graph,
            nodes: graph.nodes.iter().map(|node| (node.id, node)).collect(),
            blocks: placed.collect(),
        }
    }

    pub fn node(&self, id: u32) -> Option<&'a NodeDump> {
        self.nodes.get(&id).copied()
    }

    pub fn properties(&self, node: &NodeDump) -> Properties {
        let flag = |is_set: bool| is_set.then(|| "true".to_owned());
        let origin = if node.name.starts_with("Store") { "destination" } else { "source" };
        let all = [
            ("name", Some(node.name.clone())),
            ("idx", Some(node.id.to_string())),
            ("category", Some(category_name(node.category).to_owned())),
            ("type", Some(node.ty.to_owned())),
            ("dump_spec", Some(node.detail.clone()).filter(|detail| !detail.is_empty())),
            (origin, self.field_path(node)),
            ("is_block_start", flag(node.is_block_start)),
            ("is_block_proj", flag(node.is_block_proj)),
            ("block", self.blocks.get(&node.id).map(u32::to_string)),
            ("line", node.line.map(|line| line.to_string())),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// The field that `access` reads or writes, with `[]` for each array on the way from it.
    pub fn field_path(&self, mut access: &'a NodeDump) -> Option<String> {
        for dimensions in 0..=MOST_DIMENSIONS {
            match access.access.as_ref()? {
                Accessed::Field { name, .. } => {
                    return Some(name.clone() + &"[]".repeat(dimensions));
                }
                Accessed::ArrayElement => access = self.load_of_array(access)?,
                Accessed::Header => break,
            }
        }
        None
    }

    /// The load that gave the array whose element `access` touches, if a load did.
    fn load_of_array(&self, access: &NodeDump) -> Option<&'a NodeDump> {
        let address = self.input(access, ADDRESS_SLOT).filter(|node| node.name == "AddP")?;
        let mut array = self.input(address, BASE_SLOT)?;
        while matches!(&*array.name, "CastPP" | "CheckCastPP") {
            array = self.input(array, VALUE_SLOT)?;
        }
        if array.name == "DecodeN" {
            array = self.input(array, VALUE_SLOT)?;
        }
        matches!(&*array.name, "LoadP" | "LoadN").then_some(array)
    }

    fn input(&self, node: &NodeDump, slot: usize) -> Option<&'a NodeDump> {
        self.node((*node.inputs.get(slot)?)?)
    }
}

/// Each filled slot of `node`, with its input.
pub fn inputs(node: &NodeDump) -> impl Iterator<Item = (usize, u32)> {
    node.inputs.iter().enumerate().filter_map(|(slot, input)| Some((slot, (*input)?)))
}

pub fn category_name(category: Category) -> &'static str {
    match category {
        Category::Data => "data",
        Category::Memory => "memory",
        Category::Control => "control",
        Category::Mixed => "mixed",
        Category::Other => "other",
    }
}
