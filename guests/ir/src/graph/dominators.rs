//! The dominator tree of a graph whose blocks come in an order in which all edges but back edges
//! lead forward. Back edges can be ignored, since a loop's head dominates its body.

use super::BlockId;
use cranelift_entity::{EntityRef, PrimaryMap};

#[derive(Clone, Copy, Debug)]
struct Link {
    parent: BlockId,
    /// An ancestor, spaced as in a skew-binary number, so that a search takes logarithmic time.
    far: BlockId,
    depth: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Dominators(PrimaryMap<BlockId, Link>);

impl Dominators {
    /// Adds the next block, and returns its immediate dominator. The first block is its own.
    pub fn push(&mut self, predecessors: impl Iterator<Item = BlockId>) -> BlockId {
        let id = BlockId::new(self.0.len());
        let link = match predecessors.filter(|&before| before < id).reduce(|a, b| self.common(a, b))
        {
            None => Link { parent: id, far: id, depth: 0 },
            Some(parent) => {
                let near = self.0[parent];
                let far = self.0[near.far];
                let is_evenly_spaced = near.depth - far.depth == far.depth - self.0[far.far].depth;
                Link {
                    parent,
                    far: if is_evenly_spaced { far.far } else { parent },
                    depth: near.depth + 1,
                }
            }
        };
        self.0.push(link);
        link.parent
    }

    pub fn common(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        let links = &self.0;
        if links[a].depth < links[b].depth {
            std::mem::swap(&mut a, &mut b);
        }
        while links[a].depth > links[b].depth {
            let overshoots = links[links[a].far].depth < links[b].depth;
            a = if overshoots { links[a].parent } else { links[a].far };
        }
        while a != b {
            (a, b) = match (links[a].far, links[b].far) {
                (far_a, far_b) if far_a != far_b => (far_a, far_b),
                _ => (links[a].parent, links[b].parent),
            };
        }
        a
    }

    /// The blocks in a preorder of the tree that keeps siblings in their order.
    pub fn preorder(&self) -> Vec<BlockId> {
        let count = self.0.len();
        let mut size = PrimaryMap::<BlockId, u32>::from(vec![1; count]);
        for id in (1..count).rev().map(BlockId::new) {
            size[self.0[id].parent] += size[id];
        }
        let mut order = vec![BlockId(0); count];
        let mut next_child = PrimaryMap::<BlockId, u32>::from(vec![1; count]);
        for (id, link) in self.0.iter().skip(1) {
            let number = next_child[link.parent];
            next_child[link.parent] += size[id];
            next_child[id] = number + 1;
            order[number as usize] = id;
        }
        order
    }
}
