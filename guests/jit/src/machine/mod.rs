//! Machine nodes: one method between instruction selection and emission.
//!
//! Both targets use the same nodes. A back end says which forms it accepts, and expands each into
//! instructions once its registers are known.

mod dump;
mod name;
mod op;

pub(crate) use dump::{Dumper, Part, record_listing};
pub use name::lowerings;
pub(crate) use op::*;

use std::ops::Range;

use guest_ir::graph::{Kind, NodeId};
use regalloc2 as ra;
use regalloc2::{Operand, PRegSet, RegClass, VReg};
use smallvec::SmallVec;

pub(crate) type Operands = SmallVec<[Operand; 4]>;

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub op: Op,
    /// The result if there is one, then the inputs, then any temporaries.
    pub operands: Operands,
    /// The ideal node that it implements.
    pub origin: NodeId,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    /// The last one is a branch, a jump, a return or a throw.
    pub insts: Range<usize>,
    pub predecessors: Vec<ra::Block>,
    /// After a branch: the true side, then the false side.
    pub successors: Vec<ra::Block>,
    pub parameters: Vec<VReg>,
    /// What a jump passes to its successor's parameters.
    pub arguments: Vec<VReg>,
    pub is_cold: bool,
    /// The ideal nodes of its start, and then of each parameter.
    pub origins: SmallVec<[NodeId; 4]>,
}

/// In SSA form. Each loop's blocks are consecutive, and only back edges lead to an earlier block.
#[derive(Debug)]
pub(crate) struct Function {
    pub blocks: Vec<Block>,
    pub insts: Vec<Inst>,
    /// What each virtual register holds. An `Address` is never live across a safepoint, unless it
    /// is that of the statics.
    pub kinds: Vec<Kind>,
    /// The most arguments that any call passes on the stack.
    pub stack_arguments: u32,
    /// No register survives a Java call, which keeps references out of other frames.
    pub allocatable: PRegSet,
}

pub(crate) fn class_of(kind: Kind) -> RegClass {
    match kind {
        Kind::Float | Kind::Double => RegClass::Float,
        _ => RegClass::Int,
    }
}

impl Inst {
    pub fn inputs(&self) -> impl Iterator<Item = VReg> {
        self.of_kind(ra::OperandKind::Use)
    }

    pub fn outputs(&self) -> impl Iterator<Item = VReg> {
        self.of_kind(ra::OperandKind::Def)
    }

    fn of_kind(&self, kind: ra::OperandKind) -> impl Iterator<Item = VReg> {
        self.operands.iter().filter(move |it| it.kind() == kind).map(|it| it.vreg())
    }
}

impl ra::Function for Function {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> ra::Block {
        ra::Block::new(0)
    }

    fn block_insns(&self, block: ra::Block) -> ra::InstRange {
        let insts = &self.blocks[block.index()].insts;
        ra::InstRange::new(ra::Inst::new(insts.start), ra::Inst::new(insts.end))
    }

    fn block_succs(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: ra::Block) -> &[VReg] {
        &self.blocks[block.index()].parameters
    }

    fn is_ret(&self, inst: ra::Inst) -> bool {
        matches!(self.insts[inst.index()].op, Op::Return | Op::Throw(_))
    }

    fn is_branch(&self, inst: ra::Inst) -> bool {
        matches!(self.insts[inst.index()].op, Op::Jump | Op::Branch(_))
    }

    fn branch_blockparams(&self, block: ra::Block, _: ra::Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, inst: ra::Inst) -> &[Operand] {
        &self.insts[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: ra::Inst) -> PRegSet {
        let inst = &self.insts[inst.index()];
        let Op::Call(_) = inst.op else {
            return PRegSet::empty();
        };
        let mut clobbers = self.allocatable;
        if let Some(result) = inst.operands.first()
            && result.kind() == ra::OperandKind::Def
            && let ra::OperandConstraint::FixedReg(register) = result.constraint()
        {
            clobbers.remove(register);
        }
        clobbers
    }

    fn num_vregs(&self) -> usize {
        self.kinds.len()
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }

    fn is_block_cold(&self, block: ra::Block) -> bool {
        self.blocks[block.index()].is_cold
    }
}
