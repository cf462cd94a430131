//! Constants, arithmetic and tests.

use guest_intrinsics::{Predicate, Sequence};
use guest_ir::graph::{self, Kind, NodeId, Number};
use guest_program::{Arithmetic, CharacterClass};
use regalloc2::{Operand, VReg};

use super::extension::{is_extended, is_unsigned_byte};
use super::{Derived, Selector};
use crate::backend::Backend;
use crate::machine::{Op, Operands, Plain, Test};
use crate::site::Request;

impl<B: Backend> Selector<'_, B> {
    /// The register that holds a node's value.
    pub(super) fn value(&mut self, node: NodeId) -> VReg {
        let op = self.graph[node].op;
        if let Some(bits) = self.bits(node) {
            return self.constant(op.kind(), bits);
        }
        if op == graph::Op::Statics {
            let make = |this: &mut Self| this.compute(Kind::Address, Op::Statics, &[]);
            return self.derive(Derived::Statics, self.hoisting_loop(), make);
        }
        let register = self.values[node].unwrap_or_else(|| self.fresh(op.kind()));
        *self.values[node].insert(register)
    }

    /// As `value`, for a user that would copy a shared constant anyway.
    pub(super) fn disposable(&mut self, node: NodeId) -> VReg {
        match self.bits(node) {
            Some(bits) => self.load_constant(self.graph[node].op.kind(), bits),
            None => self.value(node),
        }
    }

    pub(super) fn bits(&self, node: NodeId) -> Option<u64> {
        match self.graph[node].op {
            graph::Op::Con(value) => Some(value.bits()),
            graph::Op::ConN => Some(0),
            _ => None,
        }
    }

    pub(super) fn constant(&mut self, kind: Kind, bits: u64) -> VReg {
        let make = |this: &mut Self| this.load_constant(kind, bits);
        self.derive(Derived::Constant(kind, bits), self.hoisting_loop(), make)
    }

    fn load_constant(&mut self, kind: Kind, bits: u64) -> VReg {
        self.compute(kind, Op::Plain(Plain::Constant(kind, bits)), &[])
    }

    /// Adds a node with a result and inputs in registers.
    pub(super) fn compute(&mut self, kind: Kind, op: Op, inputs: &[VReg]) -> VReg {
        let result = self.fresh(kind);
        let output = match self.unit.backend.overwrites_first_input(op) {
            true => Operand::reg_reuse_def(result, 1),
            false => Operand::reg_def(result),
        };
        self.push(op, std::iter::once(output).chain(inputs.iter().copied().map(Operand::reg_use)));
        result
    }

    /// As `compute`, giving the value of the current node.
    pub(super) fn define(&mut self, op: Op, inputs: &[VReg]) {
        self.values[self.node] = Some(self.compute(self.graph[self.node].op.kind(), op, inputs));
    }

    fn same_as(&mut self, input: NodeId) {
        self.values[self.node] = Some(self.value(input));
    }

    pub(super) fn simple(&mut self, op: graph::Op, operands: &[NodeId]) {
        use graph::Op::*;
        let inputs: Vec<_> = operands.iter().map(|&it| self.value(it)).collect();
        let node = &self.graph[self.node];
        let op = match op {
            Conv(Number::Long, Number::Int) => return self.same_as(node.input()),
            Conv(Number::Int, Number::Long) if is_extended(self.graph, node.input()) => {
                return self.same_as(node.input());
            }
            Conv(from, to) if to.is_integer() && !from.is_integer() => Op::Truncate(from, to),
            Conv(from, to) => Op::Plain(Plain::Convert(from, to)),
            MulHiL => Op::Plain(Plain::MulHigh),
            Neg(number) => Op::Plain(Plain::Neg(number)),
            Narrow(to) => Op::Plain(Plain::Narrow(to)),
            MoveF2I => Op::Plain(Plain::RawBits(Number::Float)),
            MoveD2L => Op::Plain(Plain::RawBits(Number::Double)),
            DecodeN => Op::Decode,
            EncodeP => Op::Encode,
            _ => unreachable!("{op:?} has a rule of its own"),
        };
        self.define(op, &inputs);
    }

    pub(super) fn binary(
        &mut self,
        op: Arithmetic,
        number: Number,
        mut left: NodeId,
        mut right: NodeId,
    ) {
        if op.is_commutative() && self.bits(left).is_some() {
            std::mem::swap(&mut left, &mut right);
        }
        if is_unsigned_byte(self.graph, left, &self.users[left]) {
            return self.same_as(left);
        }
        if let Some((index, shift)) = self.accesses.scaled_index(self.graph, self.node) {
            let index = self.value(index);
            return self.define(Op::Plain(Plain::ScaleIndex(shift)), &[index]);
        }
        let (left, constant) = (self.value(left), self.graph.integer(right));
        if let Some(plain) = constant.and_then(|value| self.with_immediate(op, number, value)) {
            return self.define(Op::Plain(plain), &[left]);
        }
        let inputs = [left, self.value(right)];
        let may_overflow = op.is_division()
            && number.is_integer()
            && self.unit.backend.division_overflows(number)
            && constant.is_none_or(|divisor| divisor == -1);
        if may_overflow {
            self.define(Op::GuardedDivision(op, number), &inputs);
        } else if op == Arithmetic::Mod && !number.is_integer() {
            self.remainder(number, inputs);
        } else {
            self.define(Op::Plain(Plain::Binary(op, number, None)), &inputs);
        }
    }

    fn with_immediate(&self, op: Arithmetic, number: Number, value: i64) -> Option<Plain> {
        let (op, value) = match op {
            Arithmetic::Sub => (Arithmetic::Add, value.wrapping_neg()),
            _ if op.is_shift() => (op, value & i64::from(number.bits() - 1)),
            _ => (op, value),
        };
        let fits = op.is_shift() || self.unit.backend.takes_immediate(op, number, value);
        fits.then_some(Plain::Binary(op, number, Some(value)))
    }

    /// A remainder is exact, so that of two floats can be taken as doubles.
    fn remainder(&mut self, number: Number, inputs: [VReg; 2]) {
        let convert = |this: &mut Self, value, from, to: Number| match from == to {
            true => value,
            false => this.compute(to.into(), Op::Plain(Plain::Convert(from, to)), &[value]),
        };
        let [left, right] =
            inputs.map(|it| Operand::any_use(convert(self, it, number, Number::Double)));
        let result = self.fresh(Kind::Double);
        self.push(Op::Runtime(Request::Remainder), [Operand::reg_def(result), left, right]);
        self.values[self.node] = Some(convert(self, result, Number::Double, number));
    }

    /// The condition of the current node, an `If` or a `CMove`.
    pub(super) fn test(&mut self) -> (Test, Operands) {
        let graph::Test { comparison, mut condition, mut left, mut right } =
            self.graph.test(self.node);
        if self.bits(left).is_some() {
            (condition, left, right) = (condition.swapped(), right, left);
        }
        let immediate = (self.bits(right).map(|bits| bits as i64)).filter(|&value| {
            !comparison.is_floating() && self.unit.backend.compares_with(comparison, value)
        });
        let inputs = std::iter::once(left).chain(immediate.is_none().then_some(right));
        let operands = inputs.map(|input| Operand::reg_use(self.value(input))).collect();
        (Test { comparison, condition, immediate }, operands)
    }

    pub(super) fn conditional_move(&mut self, number: Number, if_false: NodeId, if_true: NodeId) {
        let (test, tested) = self.test();
        let op = Op::Select(number, test);
        let if_false = match self.unit.backend.overwrites_first_input(op) {
            true => self.disposable(if_false),
            false => self.value(if_false),
        };
        let mut inputs = vec![if_false, self.value(if_true)];
        inputs.extend(tested.iter().map(|it| it.vreg()));
        self.define(op, &inputs);
    }

    pub(super) fn character(&mut self, class: CharacterClass, character: NodeId) {
        let predicate = match class {
            CharacterClass::Digit => Predicate::Digit,
            CharacterClass::LowerCase => Predicate::LowerCase,
            CharacterClass::UpperCase => Predicate::UpperCase,
            CharacterClass::Whitespace => Predicate::Whitespace,
        };
        let sequence = Sequence::new(predicate, self.unit.backend.variant());
        let mut operands =
            vec![Operand::reg_temp(self.value(self.node)), Operand::reg_use(self.value(character))];
        for &bits in sequence.constants() {
            operands.push(Operand::reg_use(self.constant(Kind::Long, bits)));
        }
        operands.extend((0..sequence.temps()).map(|_| Operand::reg_temp(self.fresh(Kind::Long))));
        self.push(Op::Plain(Plain::Character(predicate)), operands);
    }
}
