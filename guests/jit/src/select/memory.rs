//! Loads, stores and their addresses.

use guest_ir::graph::{self, Access, BlockId, Graph, Kind, NodeId, Number, Schedule};
use guest_program::{Arithmetic, Primitive};
use guest_references::CollectorKind;
use guest_references::layout::ELEMENTS_OFFSET;
use regalloc2::{Operand, VReg};
use rustc_hash::FxHashMap;

use super::extension::is_unsigned_byte;
use super::{Derived, Selector};
use crate::backend::Backend;
use crate::machine::{Address, HeapFlag, Op, Plain};
use crate::site::Request;

/// How a method's array accesses relate to each other.
pub(super) struct Accesses {
    /// How many there are for each base and index.
    sharing: FxHashMap<(NodeId, NodeId), u32>,
    /// For each index that nothing else uses, the block of an access that shows it not to be
    /// negative and that precedes any access which does not.
    not_negative: FxHashMap<NodeId, Option<BlockId>>,
}

impl Accesses {
    pub fn new(graph: &Graph, schedule: &Schedule) -> Self {
        let mut accesses =
            Self { sharing: FxHashMap::default(), not_negative: FxHashMap::default() };
        for (block, nodes) in schedule.nodes.iter() {
            for &node in nodes {
                if let graph::Op::Load(..) | graph::Op::Store(..) = graph[node].op
                    && let graph::Address { base, index: Some(index), displacement } =
                        graph.address(node)
                {
                    *accesses.sharing.entry((base, index)).or_default() += 1;
                    // An access is within bounds. Only a larger displacement can make up for a
                    // negative index.
                    let proves = displacement <= ELEMENTS_OFFSET.into();
                    let proof =
                        accesses.not_negative.entry(index).or_insert(proves.then_some(block));
                    *proof = proof.filter(|&first| proves || schedule.cfg.dominates(first, block));
                }
            }
        }
        for &node in graph.nodes().iter().filter(|&&it| graph[it].op != graph::Op::AddP) {
            for operand in &graph[node].operands {
                accesses.not_negative.remove(operand);
            }
        }
        accesses
    }

    /// The `int` and the shift count, if the node is a scaled index whose sign need not be extended.
    pub fn scaled_index(&self, graph: &Graph, node: NodeId) -> Option<(NodeId, u8)> {
        (*self.not_negative.get(&node)?)?;
        let (graph::Op::Binary(Arithmetic::LShift, _), &[wide, count]) =
            (graph[node].op, &graph[node].operands[..])
        else {
            return None;
        };
        let count = graph.integer(count).filter(|count| (0..=3).contains(count))?;
        let is_widened = graph[wide].op == graph::Op::Conv(Number::Int, Number::Long);
        is_widened.then(|| (graph[wide].input(), count as u8))
    }
}

impl<B: Backend> Selector<'_, B> {
    pub(super) fn load(&mut self, mut access: Access) {
        if is_unsigned_byte(self.graph, self.node, &self.users[self.node]) {
            access = Access::Primitive(Primitive::Boolean);
        }
        let (address, inputs) = self.address(access);
        self.define(Op::Plain(Plain::Load(access, address)), &inputs);
    }

    pub(super) fn store(&mut self, access: Access, value: NodeId) {
        if access.kind().is_root() && self.unit.flags.collector == CollectorKind::Concurrent {
            self.log_overwritten();
        }
        let (address, mut inputs) = self.address(access);
        let is_direct =
            !address.is_indexed && self.unit.backend.stores_immediates_at(address.displacement);
        let op = match self.bits(value).map(|bits| i16::try_from(bits as i64)) {
            Some(Ok(immediate)) if is_direct => {
                Plain::StoreImmediate(access, address.displacement, immediate)
            }
            _ => {
                inputs.insert(0, self.value(value));
                Plain::Store(access, address)
            }
        };
        self.push(Op::Plain(op), inputs.into_iter().map(Operand::reg_use));
    }

    /// The snapshot-at-the-beginning barrier. The statics need none: they are roots, which the
    /// marker reads in its first pause.
    fn log_overwritten(&mut self) {
        let graph::Address { base, index, displacement } = self.graph.address(self.node);
        if self.graph[base].op != graph::Op::Statics {
            let inputs: Vec<_> =
                std::iter::once(base).chain(index).map(|it| self.value(it)).collect();
            let op = Op::RuntimeIf(HeapFlag::Marking, Request::LogOverwritten(displacement));
            self.push(op, inputs.into_iter().map(Operand::any_use));
        }
    }

    /// The address of the current node, in a form that the target has.
    fn address(&mut self, access: Access) -> (Address, Vec<VReg>) {
        let ideal = self.graph.address(self.node);
        let (mut base, mut displacement) = (self.value(ideal.base), ideal.displacement);
        if !self.unit.backend.reaches(access, displacement) {
            let distance = self.constant(Kind::Long, std::mem::take(&mut displacement) as u64);
            base = self.base_plus(base, distance);
        }
        let Some(index_node) = ideal.index else {
            return (Address::at(displacement), vec![base]);
        };
        let index = self.value(index_node);
        if B::INDEXES_WITH_DISPLACEMENT || displacement == 0 {
            return (Address { is_indexed: true, displacement }, vec![base, index]);
        }
        // One addition is needed. It can leave the loop if the base stays put all through it, and
        // should unless several accesses share the other sum.
        let cfg = &self.schedule.cfg;
        let steady = self.hoisting_loop().filter(|&id| {
            !self.loops[id].has_safepoint
                && self.values[ideal.base].is_some()
                && !cfg.loop_contains(id, self.schedule.block_of[ideal.base])
                && self.accesses.sharing[&(ideal.base, index_node)] <= 2
                && self.unit.backend.takes_immediate(Arithmetic::Add, Number::Long, displacement)
        });
        if steady.is_none() {
            return (Address::at(displacement), vec![self.base_plus(base, index)]);
        }
        let add = Op::Plain(Plain::Binary(Arithmetic::Add, Number::Long, Some(displacement)));
        let make = |this: &mut Self| this.compute(Kind::Address, add, &[base]);
        let first = self.derive(Derived::BasePlusDisplacement(base, displacement), steady, make);
        (Address { is_indexed: true, displacement: 0 }, vec![first, index])
    }

    fn base_plus(&mut self, base: VReg, index: VReg) -> VReg {
        let add = Op::Plain(Plain::Binary(Arithmetic::Add, Number::Long, None));
        let make = |this: &mut Self| this.compute(Kind::Address, add, &[base, index]);
        self.derive(Derived::BasePlusIndex(base, index), None, make)
    }
}
