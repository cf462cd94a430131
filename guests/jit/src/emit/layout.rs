//! The order of blocks in the code, once the register allocator has put its moves in them.

use regalloc2::{Block, Output};

use crate::machine::{Function, Op};

pub(super) struct BlockLayout {
    /// Leaves out the blocks that only jump.
    pub order: Vec<usize>,
    /// Where a branch to each block really goes.
    pub destination: Vec<usize>,
}

impl BlockLayout {
    pub fn new(function: &Function, allocation: &Output) -> Self {
        let blocks = &function.blocks;
        let jumps_to = |index: usize| {
            let ends_in_jump = matches!(function.insts[blocks[index].insts.end - 1].op, Op::Jump);
            ends_in_jump.then(|| blocks[index].successors[0].index())
        };
        let is_header =
            |index: usize| blocks[index].predecessors.iter().any(|it| it.index() >= index);
        let mut destination: Vec<_> = (0..blocks.len()).collect();
        // A header always stays, so every other chain of jumps leads forwards or ends at one.
        for index in (1..blocks.len()).rev().filter(|&index| !is_header(index)) {
            let steps = allocation.block_insts_and_edits(function, Block::new(index));
            if let (Some(next), 1) = (jumps_to(index), steps.take(2).count()) {
                destination[index] = destination[next];
            }
        }
        let mut order: Vec<_> = (0..blocks.len()).filter(|&it| destination[it] == it).collect();

        // A loop that tests at the top and jumps back at the bottom saves the jump if the test is
        // moved to the bottom.
        let mut position: Vec<_> = (0..blocks.len()).map(|index| (index, 0)).collect();
        for &latch in order.iter().filter(|&&it| !blocks[it].is_cold) {
            if let Some(header) =
                jumps_to(latch).map(|next| destination[next]).filter(|&it| it < latch)
                && let Some(end) = blocks[header].predecessors.last()
                && blocks[header].successors.iter().any(|exit| exit > end)
            {
                position[header] = (latch, 1);
            }
        }
        order.sort_by_key(|&index| (blocks[index].is_cold, position[index]));
        Self { order, destination }
    }
}
