//! Which ideal blocks make up each machine block, and in what order.

use cranelift_entity::PrimaryMap;
use guest_ir::graph::{BlockId, Cfg, Graph, IfKind, LoopId, Op};

/// A check leaves the method when it fails, so it need not end a block. Each chain is a run of
/// ideal blocks joined by checks, and the blocks that only throw are in none.
pub(super) struct Order {
    pub chains: Vec<Vec<BlockId>>,
    pub chain_of: PrimaryMap<BlockId, usize>,
}

impl Order {
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let ends_in_check =
            |block: BlockId| matches!(graph[cfg.blocks[block].last()].op, Op::If(IfKind::Check(_)));
        let mut order = Self { chains: Vec::new(), chain_of: vec![0; cfg.blocks.len()].into() };
        for head in loops_together(cfg) {
            if matches!(cfg.blocks[head].predecessors[..], [before] if ends_in_check(before)) {
                continue;
            }
            let next =
                |&block: &BlockId| ends_in_check(block).then(|| cfg.blocks[block].successors[0]);
            let chain: Vec<_> = std::iter::successors(Some(head), next).collect();
            chain.iter().for_each(|&block| order.chain_of[block] = order.chains.len());
            order.chains.push(chain);
        }
        order
    }
}

/// The blocks by number, except that a whole loop stands where its header would.
fn loops_together(cfg: &Cfg) -> Vec<BlockId> {
    let mut inner = PrimaryMap::<LoopId, Vec<BlockId>>::from(vec![Vec::new(); cfg.loops.len()]);
    let mut outermost = Vec::new();
    let headed_loop =
        |block| cfg.blocks[block].innermost_loop.filter(|&id| cfg.loops[id].header == block);
    for block in cfg.blocks.keys().rev() {
        let parent =
            headed_loop(block).map_or(cfg.blocks[block].innermost_loop, |id| cfg.loops[id].parent);
        parent.map_or(&mut outermost, |id| &mut inner[id]).push(block);
    }
    let (mut pending, mut order) = (outermost, Vec::new());
    while let Some(block) = pending.pop() {
        order.push(block);
        if let Some(id) = headed_loop(block) {
            pending.append(&mut inner[id]);
        }
    }
    order
}
