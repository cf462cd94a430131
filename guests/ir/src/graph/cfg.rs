//! Basic blocks, dominators and loops, read off the control nodes.
//!
//! Java's control flow is structured and every pass keeps it so: each cycle passes through the
//! back edge of a `Loop`. Both sides of an `If` start blocks of their own, so no edge is critical.

use super::dominators::Dominators;
use super::{Graph, IfKind, NodeId, Op};
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use smallvec::SmallVec;

/// Numbered in a preorder of the dominator tree, in which every edge but a back edge
/// leads to a higher number. The entry is 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);
entity_impl!(BlockId, "");

/// An inner loop has a higher number than the loops around it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(pub u32);
entity_impl!(LoopId, "");

#[derive(Clone, Debug)]
pub struct Block {
    /// Its control nodes in order, from `Start`, `Region`, `Loop`, `IfTrue` or `IfFalse` on.
    /// Unless the last is an `If`, `Return` or `Halt`, the block jumps to its one successor.
    pub controls: SmallVec<[NodeId; 4]>,
    /// In the order of a phi's operands.
    pub predecessors: SmallVec<[BlockId; 2]>,
    /// After an `If`: the true side, then the false side.
    pub successors: SmallVec<[BlockId; 2]>,
    /// The immediate dominator. The entry is its own.
    pub dominator: BlockId,
    pub innermost_loop: Option<LoopId>,
    /// Reached only through a failed check or the rare side of a branch.
    pub is_cold: bool,
    /// The highest-numbered block that this one dominates.
    last_dominated: BlockId,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    pub is_innermost: bool,
    /// In order, without the blocks of inner loops.
    pub blocks: Vec<BlockId>,
}

#[derive(Clone, Debug)]
pub struct Cfg {
    pub blocks: PrimaryMap<BlockId, Block>,
    pub loops: PrimaryMap<LoopId, Loop>,
    /// For each control node, its block and its index there.
    place: PrimaryMap<NodeId, (BlockId, u32)>,
    dominators: Dominators,
}

impl Cfg {
    pub const ENTRY: BlockId = BlockId(0);

    pub fn new(graph: &Graph) -> Self {
        let next = graph.control_successors();
        let mut cfg = Self::in_order(graph, &next, &heads_in_dominator_preorder(graph, &next));
        for id in cfg.blocks.keys().rev() {
            let (dominator, last) = (cfg.blocks[id].dominator, cfg.blocks[id].last_dominated);
            let above = &mut cfg.blocks[dominator].last_dominated;
            *above = last.max(*above);
        }
        cfg.find_loops(graph);
        cfg.find_cold_blocks(graph);
        cfg
    }

    /// The block of a control node.
    #[inline]
    pub fn block_of(&self, control: NodeId) -> BlockId {
        self.place[control].0
    }

    #[inline]
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        above.0 <= below.0 && below.0 <= self.blocks[above].last_dominated.0
    }

    /// Whether every path to the control node `below` passes through `above`.
    #[inline]
    pub fn control_dominates(&self, above: NodeId, below: NodeId) -> bool {
        let (above, below) = (self.place[above], self.place[below]);
        self.dominates(above.0, below.0) && (above.0 != below.0 || above.1 <= below.1)
    }

    pub fn common_dominator(&self, a: BlockId, b: BlockId) -> BlockId {
        self.dominators.common(a, b)
    }

    /// Whether a block is in a loop, or in one nested inside it.
    pub fn loop_contains(&self, outer: LoopId, block: BlockId) -> bool {
        let mut at = self.blocks[block].innermost_loop;
        while let Some(inner) = at.filter(|&inner| inner > outer) {
            at = self.loops[inner].parent;
        }
        at == Some(outer)
    }

    /// The block that jumps into a loop.
    pub fn preheader(&self, id: LoopId) -> BlockId {
        self.blocks[self.loops[id].header].predecessors[0]
    }

    /// Makes the blocks that start at `heads`, where all edges but back edges lead forward.
    fn in_order(graph: &Graph, next: &ControlSuccessors, heads: &[NodeId]) -> Self {
        let mut cfg = Self {
            blocks: PrimaryMap::with_capacity(heads.len()),
            loops: PrimaryMap::default(),
            place: graph.table((Self::ENTRY, 0)),
            dominators: Dominators::default(),
        };
        for &head in heads {
            let id = BlockId::new(cfg.blocks.len());
            let mut controls = SmallVec::new();
            for control in block_controls(graph, next, head) {
                cfg.place[control] = (id, controls.len() as u32);
                controls.push(control);
            }
            cfg.blocks.push(Block {
                controls,
                predecessors: SmallVec::new(),
                successors: SmallVec::new(),
                dominator: Self::ENTRY,
                innermost_loop: None,
                is_cold: false,
                last_dominated: id,
            });
        }
        for id in cfg.blocks.keys() {
            let block = &mut cfg.blocks[id];
            for &control in graph.predecessors(block.head()) {
                block.predecessors.push(cfg.place[control].0);
            }
            for control in next[block.last()].into_iter().flatten() {
                block.successors.push(cfg.place[control].0);
            }
            block.dominator = cfg.dominators.push(block.predecessors.iter().copied());
        }
        cfg
    }

    fn find_loops(&mut self, graph: &Graph) {
        for (header, block) in self.blocks.iter() {
            if let Op::Loop(_) = graph[block.head()].op {
                self.loops.push(Loop {
                    header,
                    parent: None,
                    depth: 1,
                    is_innermost: true,
                    blocks: Vec::new(),
                });
            }
        }
        // Inner loops first, so that the walk from the back edge can hop over them.
        for id in self.loops.keys().rev() {
            let header = self.loops[id].header;
            self.blocks[header].innermost_loop = Some(id);
            let mut work = vec![self.blocks[header].predecessors[1]];
            while let Some(block) = work.pop() {
                let Some(mut inner) = self.blocks[block].innermost_loop else {
                    self.blocks[block].innermost_loop = Some(id);
                    work.extend_from_slice(&self.blocks[block].predecessors);
                    continue;
                };
                while let Some(parent) = self.loops[inner].parent {
                    inner = parent;
                }
                if inner != id {
                    self.loops[inner].parent = Some(id);
                    self.loops[id].is_innermost = false;
                    work.push(self.preheader(inner));
                }
            }
        }
        for id in self.loops.keys() {
            if let Some(parent) = self.loops[id].parent {
                self.loops[id].depth = self.loops[parent].depth + 1;
            }
        }
        for (id, block) in self.blocks.iter() {
            if let Some(innermost) = block.innermost_loop {
                self.loops[innermost].blocks.push(id);
            }
        }
    }

    fn find_cold_blocks(&mut self, graph: &Graph) {
        for id in self.blocks.keys().skip(1) {
            let block = &self.blocks[id];
            let head = block.head();
            let rare_side = graph[head].op == Op::IfFalse
                && graph[graph.control(head)].op != Op::If(IfKind::Plain);
            self.blocks[id].is_cold = rare_side
                || (block.predecessors.iter()).all(|&p| p >= id || self.blocks[p].is_cold);
        }
    }
}

impl Block {
    pub fn head(&self) -> NodeId {
        self.controls[0]
    }

    pub fn last(&self) -> NodeId {
        self.controls[self.controls.len() - 1]
    }
}

/// What follows each control node: in the first slot, but an `IfFalse` in the second.
pub type ControlSuccessors = PrimaryMap<NodeId, [Option<NodeId>; 2]>;

impl Graph {
    pub fn control_successors(&self) -> ControlSuccessors {
        let mut next = self.table([None; 2]);
        for &id in self.nodes() {
            let op = self[id].op;
            if op.is_control() {
                for &before in self.predecessors(id) {
                    next[before][usize::from(matches!(op, Op::IfFalse))] = Some(id);
                }
            }
        }
        next
    }
}

fn starts_block(op: Op) -> bool {
    op.is_merge() || matches!(op, Op::IfTrue | Op::IfFalse)
}

fn block_controls(
    graph: &Graph,
    next: &ControlSuccessors,
    head: NodeId,
) -> impl Iterator<Item = NodeId> {
    std::iter::successors(Some(head), |&control| {
        next[control][0].filter(|&after| !starts_block(graph[after].op))
    })
}

fn heads_in_dominator_preorder(graph: &Graph, next: &ControlSuccessors) -> Vec<NodeId> {
    let heads = reverse_postorder(graph, next);
    // A back edge comes from a block that has no number yet.
    let mut block_of = graph.table(BlockId(u32::MAX));
    let mut dominators = Dominators::default();
    for (index, &head) in heads.iter().enumerate() {
        dominators.push(graph.predecessors(head).iter().map(|&before| block_of[before]));
        block_controls(graph, next, head)
            .for_each(|control| block_of[control] = BlockId::new(index));
    }
    dominators.preorder().into_iter().map(|block| heads[block.index()]).collect()
}

/// The first nodes of the blocks. The true side of a branch comes first.
fn reverse_postorder(graph: &Graph, next: &ControlSuccessors) -> Vec<NodeId> {
    let mut seen = graph.table(false);
    let mut heads = Vec::new();
    let mut stack = vec![(Graph::START, 2)];
    while let Some((node, unvisited)) = stack.pop() {
        if unvisited == 0 {
            if node == Graph::START || starts_block(graph[node].op) {
                heads.push(node);
            }
            continue;
        }
        stack.push((node, unvisited - 1));
        if let Some(after) = next[node][unvisited - 1]
            && !std::mem::replace(&mut seen[after], true)
        {
            stack.push((after, 2));
        }
    }
    heads.reverse();
    heads
}
