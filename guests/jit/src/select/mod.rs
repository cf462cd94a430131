//! Instruction selection: from scheduled ideal nodes to machine nodes.
//!
//! Each node is translated where the schedule put it. A user may fold an input into itself, as an
//! immediate or an address; what is then left unused is dropped at the end.

mod calls;
mod extension;
mod memory;
mod order;
mod values;

use cranelift_entity::PrimaryMap;
use guest_flags::Flags;
use guest_ir::graph::{self, BlockId, Graph, IfKind, Kind, LoopId, NodeId, Schedule};
use guest_program::Program;
use guest_runtime::Layout;
use regalloc2::{self as ra, Operand, VReg};
use rustc_hash::FxHashMap;

use crate::backend::Backend;
use crate::machine::{Block, Function, HeapFlag, Inst, Op, Operands, class_of};
use crate::site::Request;
use memory::Accesses;
use order::Order;

/// What every method of a program is compiled against.
#[derive(Clone, Copy)]
pub(crate) struct Unit<'a, B> {
    pub backend: B,
    pub program: &'a Program,
    pub layout: &'a Layout,
    pub flags: &'a Flags,
}

pub(crate) fn select<B: Backend>(unit: Unit<B>, graph: &Graph) -> Function {
    let schedule = &Schedule::new(graph, unit.flags);
    let order = &Order::new(graph, &schedule.cfg);
    let mut selector = Selector {
        unit,
        graph,
        schedule,
        order,
        loops: summarise_loops(graph, schedule),
        accesses: Accesses::new(graph, schedule),
        users: graph.users(),
        values: graph.table(None),
        kinds: Vec::new(),
        blocks: vec![Block::default(); order.chains.len()],
        insts: vec![Vec::new(); order.chains.len()],
        stack_arguments: 0,
        hoisted: FxHashMap::default(),
        local: FxHashMap::default(),
        block: graph::Cfg::ENTRY,
        node: Graph::START,
    };
    for chain in &order.chains {
        selector.chain(chain);
    }
    selector.finish()
}

/// What happens in a loop or in those inside it, leaving rare calls aside.
#[derive(Clone, Copy, Default)]
struct LoopSummary {
    has_call: bool,
    has_safepoint: bool,
}

fn summarise_loops(graph: &Graph, schedule: &Schedule) -> PrimaryMap<LoopId, LoopSummary> {
    let cfg = &schedule.cfg;
    let mut loops = PrimaryMap::from(vec![LoopSummary::default(); cfg.loops.len()]);
    for block in cfg.blocks.values() {
        let ops = || block.controls.iter().map(|&control| graph[control].op);
        let has_call = !block.is_cold && ops().any(|op| matches!(op, graph::Op::CallStaticJava(_)));
        let has_safepoint = ops().any(graph::Op::is_safepoint);
        for id in std::iter::successors(block.innermost_loop, |&id| cfg.loops[id].parent) {
            loops[id].has_call |= has_call;
            loops[id].has_safepoint |= has_safepoint;
        }
    }
    loops
}

/// A value that selection makes up, and can share between its users.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Derived {
    Constant(Kind, u64),
    Statics,
    BasePlusIndex(VReg, VReg),
    BasePlusDisplacement(VReg, i64),
}

struct Selector<'a, B> {
    unit: Unit<'a, B>,
    graph: &'a Graph,
    schedule: &'a Schedule,
    order: &'a Order,
    loops: PrimaryMap<LoopId, LoopSummary>,
    accesses: Accesses,
    users: PrimaryMap<NodeId, graph::Operands>,

    values: PrimaryMap<NodeId, Option<VReg>>,
    kinds: Vec<Kind>,
    blocks: Vec<Block>,
    insts: Vec<Vec<Inst>>,
    stack_arguments: u32,
    /// What was computed ahead of each loop.
    hoisted: FxHashMap<(LoopId, Derived), VReg>,
    /// What was computed in this machine block since the last safepoint.
    local: FxHashMap<Derived, VReg>,
    /// The block and node being translated.
    block: BlockId,
    node: NodeId,
}

impl<B: Backend> Selector<'_, B> {
    fn chain(&mut self, chain: &[BlockId]) {
        self.local.clear();
        let start = self.schedule.cfg.blocks[chain[0]].head();
        self.blocks[self.order.chain_of[chain[0]]].origins.push(start);
        for &block in chain {
            self.block = block;
            for &node in &self.schedule.nodes[block] {
                self.node = node;
                self.translate();
                if self.graph[node].op.is_safepoint() {
                    self.local.clear();
                }
            }
        }
        let cfg = &self.schedule.cfg;
        if let [successor] = cfg.blocks[self.block].successors[..] {
            self.jump(successor);
        }
        let machine = |blocks: &[BlockId]| {
            blocks.iter().map(|&it| ra::Block::new(self.order.chain_of[it])).collect()
        };
        let block = &mut self.blocks[self.order.chain_of[self.block]];
        block.predecessors = machine(&cfg.blocks[chain[0]].predecessors);
        block.successors = machine(&cfg.blocks[self.block].successors);
        block.is_cold = cfg.blocks[chain[0]].is_cold;
    }

    fn jump(&mut self, successor: BlockId) {
        self.node = self.schedule.cfg.blocks[successor].head();
        let predecessors = &self.schedule.cfg.blocks[successor].predecessors;
        let edge =
            predecessors.iter().position(|&it| it == self.block).expect("edges go both ways");
        for &phi in &self.schedule.nodes[successor] {
            if let graph::Op::Phi(_) = self.graph[phi].op {
                let argument = self.disposable(self.graph[phi].operands[edge]);
                self.blocks[self.order.chain_of[self.block]].arguments.push(argument);
            }
        }
        self.push(Op::Jump, []);
    }

    fn translate(&mut self) {
        use graph::Op::*;
        let node = &self.graph[self.node];
        match node.op {
            Start => self.arguments(),
            Phi(_) => {
                let parameter = self.value(self.node);
                let block = &mut self.blocks[self.order.chain_of[self.block]];
                block.parameters.push(parameter);
                block.origins.push(self.node);
            }
            If(kind) => {
                let (test, operands) = self.test();
                let op = match kind {
                    IfKind::Check(exception) => Op::Check(test, exception),
                    IfKind::Plain | IfKind::Likely => Op::Branch(test),
                };
                self.push(op, operands);
            }
            Return => self.leave(node.returned_value()),
            Halt(exception) => self.push(Op::Throw(exception), []),
            SafePoint => self.push(Op::RuntimeIf(HeapFlag::Poll, Request::Safepoint), []),
            KeepAliveBarrier => {
                let referent = Operand::any_use(self.value(node.input()));
                self.push(Op::RuntimeIf(HeapFlag::Marking, Request::KeepAlive), [referent]);
            }
            ReachabilityFence => {
                let held: Vec<_> =
                    node.operands.iter().map(|&it| Operand::any_use(self.value(it))).collect();
                self.push(Op::Fence, held);
            }
            CallStaticJava(method) => self.call(method, node.arguments()),
            CallRuntime(call) => self.call_runtime(call, node.arguments()),
            Allocate(shape) => self.allocate(shape, None),
            AllocateArray(shape) => self.allocate(shape, Some(node.new_length())),
            Load(access, _) => self.load(access),
            Store(access, _) => self.store(access, node.stored_value()),
            Binary(op, number) => self.binary(op, number, node.left(), node.right()),
            CMove(number) => self.conditional_move(number, node.if_false(), node.if_true()),
            CharacterIs(class) => self.character(class, node.input()),
            op @ (MulHiL | Neg(_) | Conv(..) | Narrow(_) | MoveF2I | MoveD2L | DecodeN
            | EncodeP) => {
                self.simple(op, &node.operands);
            }
            // Their users make or fold these.
            Con(_) | ConN | Statics | AddP | Cmp(_) | Bool(_) | Parm(..) | ResultProj(_) => {}
            Root | Region | Loop(_) | IfTrue | IfFalse | MemoryProj | MemoryPhi(_) | MergeMem => {}
            Cast(_) => unreachable!("the final graph has no casts"),
        }
    }

    fn fresh(&mut self, kind: Kind) -> VReg {
        self.kinds.push(kind);
        VReg::new(self.kinds.len() - 1, class_of(kind))
    }

    fn push(&mut self, op: Op, operands: impl IntoIterator<Item = Operand>) {
        let inst = Inst { op, operands: Operands::from_iter(operands), origin: self.node };
        self.insts[self.order.chain_of[self.block]].push(inst);
    }

    /// The loop ahead of which values for the current block are worth computing: not one that
    /// calls, which would only spill them.
    fn hoisting_loop(&self) -> Option<LoopId> {
        let block = &self.schedule.cfg.blocks[self.block];
        let is_worthwhile = self.unit.flags.hoist_invariants && !block.is_cold;
        block.innermost_loop.filter(|&id| is_worthwhile && !self.loops[id].has_call)
    }

    /// The register holding `value`, which `make` computes if it is not at hand: ahead of the
    /// given loop, or else here.
    fn derive(
        &mut self,
        value: Derived,
        ahead_of: Option<LoopId>,
        make: impl FnOnce(&mut Self) -> VReg,
    ) -> VReg {
        let known =
            ahead_of.map_or_else(|| self.local.get(&value), |id| self.hoisted.get(&(id, value)));
        if let Some(&register) = known {
            return register;
        }
        let Some(id) = ahead_of else {
            let register = make(self);
            self.local.insert(value, register);
            return register;
        };
        let here = std::mem::replace(&mut self.block, self.schedule.cfg.preheader(id));
        let preheader = self.order.chain_of[self.block];
        let jump = self.insts[preheader].pop();
        let register = make(self);
        self.insts[preheader].extend(jump);
        self.block = here;
        self.hoisted.insert((id, value), register);
        register
    }

    fn finish(mut self) -> Function {
        let mut is_used = vec![false; self.kinds.len()];
        for argument in self.blocks.iter().flat_map(|block| &block.arguments) {
            is_used[argument.vreg()] = true;
        }
        let mut kept = Vec::new();
        for block in self.insts.into_iter().rev() {
            let is_needed = |inst: &Inst| {
                let is_needed = !inst.op.is_pure() || inst.outputs().any(|it| is_used[it.vreg()]);
                inst.inputs().for_each(|input| is_used[input.vreg()] |= is_needed);
                is_needed
            };
            kept.push(block.into_iter().rev().filter(is_needed).collect::<Vec<_>>());
        }
        let mut insts = Vec::new();
        for (block, reversed) in self.blocks.iter_mut().zip(kept.into_iter().rev()) {
            block.insts = insts.len()..insts.len() + reversed.len();
            insts.extend(reversed.into_iter().rev());
        }
        Function {
            blocks: self.blocks,
            insts,
            kinds: self.kinds,
            stack_arguments: self.stack_arguments,
            allocatable: B::ABI.allocatable(),
        }
    }
}
