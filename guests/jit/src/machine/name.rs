//! The name of each lowering, as dumps show it and IR rules match it.

use std::collections::BTreeSet;

use guest_intrinsics::{Predicate, Variant};
use guest_ir::graph::{self, Access, Comparison, Kind, Number, Slice};
use guest_program::{Arithmetic, Condition, Exception, MethodId, Primitive, RuntimeCall, ShapeId};

use super::{Address, Allocation, HeapFlag, Op, Plain, Size, Test};
use crate::backend::{Backend, with_backend};
use crate::site::Request;

impl Op {
    pub fn name(self) -> String {
        match self {
            Self::Plain(plain) => plain.name(),
            Self::Statics => "loadStatics".into(),
            Self::Decode => "decodeN".into(),
            Self::Encode => "encodeP".into(),
            Self::GuardedDivision(op, number) => {
                like(graph::Op::Binary(op, number)) + "_reg_reg_guarded"
            }
            Self::Truncate(from, to) => like(graph::Op::Conv(from, to)),
            Self::Select(number, _) => like(graph::Op::CMove(number)),
            Self::Arguments => "Arguments".into(),
            Self::Fence => "reachabilityFence".into(),
            Self::LoadArgument(_) => "loadArgument".into(),
            Self::StoreArgument(_) => "storeArgument".into(),
            Self::Call(method) => Request::Resolve(method).name().into(),
            Self::Runtime(request) | Self::RuntimeIf(_, request) => request.name().into(),
            Self::Allocate(_, Allocation { size: Size::Instance(_), .. }) => "allocate".into(),
            Self::Allocate(..) => "allocateArray".into(),
            Self::Check(..) => "check".into(),
            Self::Branch(_) => "branchCon".into(),
            Self::Jump => "branch".into(),
            Self::Return => "Ret".into(),
            Self::Throw(_) => "throw".into(),
        }
    }

    /// The lowering of the node's compare, if it has one.
    pub fn test_name(self) -> Option<String> {
        let (Self::Select(_, test) | Self::Check(test, _) | Self::Branch(test)) = self else {
            return None;
        };
        Some(like(graph::Op::Cmp(test.comparison)) + form(test.immediate))
    }

    pub fn lowerings(self) -> impl Iterator<Item = String> {
        std::iter::once(self.name()).chain(self.test_name())
    }
}

impl Plain {
    fn name(self) -> String {
        let mode = |address: Address| if address.is_indexed { "_indexed" } else { "" };
        let slice = Slice::Referent;
        match self {
            Self::Move => "MachSpillCopy".into(),
            Self::Constant(Kind::Int, _) => "loadConI".into(),
            Self::Constant(Kind::Float, _) => "loadConF".into(),
            Self::Constant(Kind::Double, _) => "loadConD".into(),
            Self::Constant(kind, _) if kind.is_root() => "loadNull".into(),
            Self::Constant(_, bits) if i32::try_from(bits as i64).is_ok() => "loadConL32".into(),
            Self::Constant(..) => "loadConL".into(),
            Self::Binary(op, number, immediate) => {
                like(graph::Op::Binary(op, number)) + form(immediate)
            }
            Self::MulHigh => like(graph::Op::MulHiL),
            Self::Neg(number) => like(graph::Op::Neg(number)),
            Self::Convert(from, to) => like(graph::Op::Conv(from, to)),
            Self::Narrow(to) => like(graph::Op::Narrow(to)),
            Self::RawBits(Number::Float) => like(graph::Op::MoveF2I),
            Self::RawBits(_) => like(graph::Op::MoveD2L),
            Self::ScaleIndex(_) => "scaleIndex".into(),
            Self::Character(predicate) => format!("is{predicate:?}"),
            Self::Load(access, address) => like(graph::Op::Load(access, slice)) + mode(address),
            Self::Store(access, address) => like(graph::Op::Store(access, slice)) + mode(address),
            Self::StoreImmediate(access, ..) => format!("store{}_imm", 8 * access.bytes()),
        }
    }
}

/// An ideal node's name, starting in lower case as HotSpot's machine nodes do.
fn like(op: graph::Op) -> String {
    let mut name = op.name();
    name[..1].make_ascii_lowercase();
    name
}

fn form(immediate: Option<i64>) -> &'static str {
    match immediate {
        None => "_reg_reg",
        Some(-0x8000..0x8000) => "_reg_imm16",
        Some(_) => "_reg_imm32",
    }
}

/// The name of every lowering that a target has.
pub fn lowerings(variant: Variant) -> BTreeSet<String> {
    with_backend!(variant, backend => every_op(backend))
        .into_iter()
        .flat_map(Op::lowerings)
        .collect()
}

fn every_op<B: Backend>(backend: B) -> Vec<Op> {
    use Arithmetic::*;
    use Number::*;
    const NUMBERS: [Number; 4] = [Int, Long, Float, Double];
    const IMMEDIATES: [i64; 2] = [1, 0xFFFF];

    let test = |comparison, immediate| Test { comparison, condition: Condition::Eq, immediate };
    let any_test = test(Comparison::Unsigned, None);
    let allocate = |size| Op::Allocate(ShapeId(0), Allocation { class: 0, size });
    let mut ops = vec![
        Op::Statics,
        Op::Decode,
        Op::Encode,
        Op::Arguments,
        Op::Fence,
        Op::LoadArgument(0),
        Op::StoreArgument(0),
        Op::Call(MethodId(0)),
        Op::Runtime(Request::Service(RuntimeCall::CanStore)),
        Op::Runtime(Request::Remainder),
        Op::RuntimeIf(HeapFlag::Poll, Request::Safepoint),
        Op::RuntimeIf(HeapFlag::Marking, Request::KeepAlive),
        Op::RuntimeIf(HeapFlag::Marking, Request::LogOverwritten(0)),
        allocate(Size::Instance(8)),
        allocate(Size::Array(0)),
        Op::Check(any_test, Exception::Arithmetic),
        Op::Jump,
        Op::Return,
        Op::Throw(Exception::Arithmetic),
    ];
    let mut plain = vec![
        Plain::Constant(Kind::Long, 1 << 40),
        Plain::Constant(Kind::Reference, 0),
        Plain::MulHigh,
        Plain::RawBits(Float),
        Plain::RawBits(Double),
        Plain::ScaleIndex(0),
    ];
    plain.extend([Primitive::Byte, Primitive::Short, Primitive::Char].map(Plain::Narrow));
    plain.extend(Predicate::ALL.map(Plain::Character));

    for number in NUMBERS {
        plain.extend([Plain::Constant(number.into(), 0), Plain::Neg(number)]);
        ops.push(Op::Select(number, any_test));
        for to in NUMBERS.into_iter().filter(|&to| to != number && (number, to) != (Long, Int)) {
            plain.push(Plain::Convert(number, to));
        }
        let all = [Add, Sub, Mul, Div, Mod, And, Or, Xor, LShift, RShift, URShift];
        for &op in if number.is_integer() { &all[..] } else { &all[..4] } {
            plain.push(Plain::Binary(op, number, None));
            if op.is_shift() {
                plain.push(Plain::Binary(op, number, Some(1)));
            } else if number.is_integer() {
                let accepted =
                    IMMEDIATES.into_iter().filter(|&it| backend.takes_immediate(op, number, it));
                plain.extend(accepted.map(|value| Plain::Binary(op, number, Some(value))));
            }
            if op.is_division() && number.is_integer() && backend.division_overflows(number) {
                ops.push(Op::GuardedDivision(op, number));
            }
        }
    }
    for comparison in NUMBERS.map(Comparison::Number).into_iter().chain([Comparison::Unsigned]) {
        ops.push(Op::Branch(test(comparison, None)));
        for value in IMMEDIATES {
            if !comparison.is_floating() && backend.compares_with(comparison, value) {
                ops.push(Op::Branch(test(comparison, Some(value))));
            }
        }
    }
    for comparison in [Comparison::Reference, Comparison::Narrow] {
        ops.extend([None, Some(0)].map(|null| Op::Branch(test(comparison, null))));
    }
    for access in
        Primitive::ALL.map(Access::Primitive).into_iter().chain([Access::Reference, Access::Narrow])
    {
        for is_indexed in [false, true] {
            let address = Address { is_indexed, displacement: 0 };
            plain.extend([Plain::Load(access, address), Plain::Store(access, address)]);
        }
        if backend.stores_immediates_at(0) {
            plain.push(Plain::StoreImmediate(access, 0, 0));
        }
    }
    ops.extend(plain.into_iter().map(Op::Plain));
    ops
}
