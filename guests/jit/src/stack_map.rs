//! Which registers and stack slots hold references across each call.
//!
//! The register allocator may keep a value in a register and a slot at once, and later read either.
//! A moving collector must update both. So the maps come from the allocated code: walking
//! backwards, a place holds a root from where it is read as a reference up to where it is written,
//! and a copy hands that on to its source. This finds every copy that matters and no other.

use std::collections::BTreeMap;

use guest_ir::graph::Kind;
use regalloc2::{Allocation, Block, Edit, InstOrEdit, OperandKind, Output};
use rustc_hash::FxHashMap;

use crate::machine::Function;
use crate::site::Width;

pub(crate) type Roots = BTreeMap<Allocation, Width>;

/// The roots at each instruction that calls, by its index. The call's own result is not one.
pub(crate) fn stack_maps(function: &Function, allocation: &Output) -> FxHashMap<usize, Roots> {
    let mut maps = FxHashMap::default();
    let mut at_entry = vec![Roots::new(); function.blocks.len()];
    let mut is_stale = vec![true; function.blocks.len()];
    while is_stale.contains(&true) {
        for (index, block) in function.blocks.iter().enumerate().rev() {
            if !std::mem::take(&mut is_stale[index]) {
                continue;
            }
            let mut roots = Roots::new();
            for successor in &block.successors {
                roots.extend(&at_entry[successor.index()]);
            }
            walk_back(function, allocation, Block::new(index), &mut roots, &mut maps);
            if roots != at_entry[index] {
                at_entry[index] = roots;
                block.predecessors.iter().for_each(|it| is_stale[it.index()] = true);
            }
        }
    }
    assert!(at_entry[0].is_empty(), "a reference is read before it is written");
    maps
}

fn walk_back(
    function: &Function,
    allocation: &Output,
    block: Block,
    roots: &mut Roots,
    maps: &mut FxHashMap<usize, Roots>,
) {
    let steps: Vec<_> = allocation.block_insts_and_edits(function, block).collect();
    for step in steps.into_iter().rev() {
        match step {
            InstOrEdit::Edit(Edit::Move { from, to }) => {
                if let Some(width) = roots.remove(to) {
                    roots.insert(*from, width);
                }
            }
            InstOrEdit::Inst(id) => {
                let inst = &function.insts[id.index()];
                let operands = inst.operands.iter().zip(allocation.inst_allocs(id));
                for (_, place) in operands.clone().filter(|(it, _)| it.kind() == OperandKind::Def) {
                    roots.remove(place);
                }
                if inst.op.calls() {
                    maps.insert(id.index(), roots.clone());
                }
                for (operand, &place) in operands.filter(|(it, _)| it.kind() == OperandKind::Use) {
                    match function.kinds[operand.vreg().vreg()] {
                        Kind::Reference => roots.insert(place, Width::Full),
                        Kind::Narrow => roots.insert(place, Width::Compressed),
                        _ => None,
                    };
                }
            }
        }
    }
}
