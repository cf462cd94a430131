//! Entering and leaving a method, and everything that calls.

use guest_ir::graph::{self, Graph, Kind, NodeId};
use guest_program::{MethodId, RuntimeCall, ShapeId};
use regalloc2::{Operand, VReg};

use super::Selector;
use crate::backend::{Argument, Backend};
use crate::machine::{Allocation, Op, Size, class_of};
use crate::site::Request;

impl<B: Backend> Selector<'_, B> {
    fn argument_places(&self, method: MethodId) -> Vec<Argument> {
        let types = self.unit.program.methods[method].arguments();
        B::ABI.arguments(types.map(|ty| class_of(ty.kind().into())))
    }

    pub(super) fn arguments(&mut self) {
        let places = self.argument_places(self.graph.method);
        let (mut in_registers, mut on_stack) = (Vec::new(), Vec::new());
        for &node in &self.schedule.nodes[self.schedule.block_of[Graph::START]] {
            if let graph::Op::Parm(index, _) = self.graph[node].op {
                let value = self.value(node);
                match places[usize::from(index)] {
                    Argument::Register(register) => {
                        in_registers.push(Operand::reg_fixed_def(value, register))
                    }
                    Argument::Stack(slot) => on_stack.push((slot, value)),
                }
            }
        }
        self.push(Op::Arguments, in_registers);
        // All are loaded before the first safepoint, so no stack map lists the caller's slots.
        for (slot, value) in on_stack {
            self.push(Op::LoadArgument(slot), [Operand::reg_def(value)]);
        }
    }

    pub(super) fn leave(&mut self, result: Option<NodeId>) {
        let value = result.map(|node| self.disposable(node));
        self.push(
            Op::Return,
            value.map(|it| Operand::reg_fixed_use(it, B::ABI.result(it.class()))),
        );
    }

    fn result(&mut self) -> Option<VReg> {
        let is_result = |&user: &NodeId| matches!(self.graph[user].op, graph::Op::ResultProj(_));
        let projection = self.users[self.node].iter().copied().find(is_result)?;
        Some(self.value(projection))
    }

    pub(super) fn call(&mut self, method: MethodId, arguments: &[NodeId]) {
        let result = self.result().map(|it| Operand::reg_fixed_def(it, B::ABI.result(it.class())));
        let mut operands = Vec::from_iter(result);
        for (&argument, place) in arguments.iter().zip(self.argument_places(method)) {
            let value = self.disposable(argument);
            match place {
                Argument::Register(register) => {
                    operands.push(Operand::reg_fixed_use(value, register))
                }
                Argument::Stack(slot) => {
                    self.stack_arguments = self.stack_arguments.max(slot + 1);
                    self.push(Op::StoreArgument(slot), [Operand::reg_use(value)]);
                }
            }
        }
        self.push(Op::Call(method), operands);
    }

    pub(super) fn call_runtime(&mut self, call: RuntimeCall, arguments: &[NodeId]) {
        let mut operands = Vec::from_iter(self.result().map(Operand::reg_def));
        operands.extend(arguments.iter().map(|&it| Operand::any_use(self.disposable(it))));
        self.push(Op::Runtime(Request::Service(call)), operands);
    }

    pub(super) fn allocate(&mut self, shape: ShapeId, length: Option<NodeId>) {
        let layout = self.unit.layout;
        let class = layout.class_of[shape];
        let size = match self.unit.program.shapes[shape].element() {
            Some(element) => {
                Size::Array(graph::Access::of(element, layout.classes.width()).bytes().ilog2() as u8)
            }
            None => Size::Instance(layout.classes.instance_size(class) as i64),
        };
        // The result is written before the slow path is chosen, which needs the length intact.
        let result = self.result().unwrap_or_else(|| self.fresh(Kind::Reference));
        let length = length.map(|it| Operand::reg_use(self.value(it)));
        let op = Op::Allocate(shape, Allocation { class: class.raw(), size });
        self.push(op, std::iter::once(Operand::reg_temp(result)).chain(length));
    }
}
