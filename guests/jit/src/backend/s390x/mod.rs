//! The s390x back end, for z13 and later.
//!
//! r0, r1 and f15 are scratch, and r0:r1 is the pair for division and wide multiplication.
//! r13 points to the mutator's state, r14 is the return address and r15 the stack pointer.

mod frames;
mod lower;

use guest_asm::s390x::{self as asm, Fpr, Gpr, Indexed20, Mask, R0, R13};
use guest_intrinsics::Variant;
use guest_ir::graph::{Access, Comparison, Number};
use guest_program::Arithmetic::{self, *};
use guest_reloc::s390x::{Condition, ConstantUse, S390x};
use guest_reloc::{Callee, Label};
use regalloc2::PReg;

use super::{Abi, Backend, Emitted, Links, Registers, bits_cleared, fits};
use crate::machine::{Allocation, Op, Plain, Test};

type Code = guest_reloc::CodeBuffer<S390x>;

const MUTATOR: Gpr = R13;

#[derive(Clone, Copy)]
pub(crate) struct Z;

fn gpr(register: PReg) -> Gpr {
    Gpr::new(register.hw_enc()).expect("the ABI lists only real registers")
}

fn fpr(register: PReg) -> Fpr {
    Fpr::new(register.hw_enc()).expect("the ABI lists only real registers")
}

fn mutator(offset: u32) -> Emitted<Indexed20> {
    Indexed20::new(MUTATOR, offset.into())
}

impl Backend for Z {
    type Isa = S390x;
    const ABI: Abi = Abi {
        gprs: Registers { arguments: &[2, 3, 4, 5, 6], others: &[7, 8, 9, 10, 11, 12], scratch: 0 },
        fprs: Registers {
            arguments: &[0, 2, 4, 6],
            others: &[1, 3, 5, 7, 8, 9, 10, 11, 12, 13, 14],
            scratch: 15,
        },
        stack_pointer: 15,
        frame_header: 160,
        return_address_offset: 112,
    };
    const INDEXES_WITH_DISPLACEMENT: bool = true;

    fn variant(self) -> Variant {
        Variant::S390x
    }

    fn takes_immediate(self, op: Arithmetic, number: Number, value: i64) -> bool {
        match (op, number) {
            (Add | Mul, _) => fits::<i32>(value),
            (And | Or | Xor, Number::Int) => true,
            (And, _) => bits_cleared(value).is_some() || fits::<u32>(!value),
            (Or | Xor, _) => fits::<u32>(value),
            _ => false,
        }
    }

    fn compares_with(self, _: Comparison, value: i64) -> bool {
        fits::<i32>(value)
    }

    fn reaches(self, _: Access, displacement: i64) -> bool {
        Indexed20::absolute(displacement).is_ok()
    }

    fn stores_immediates_at(self, displacement: i64) -> bool {
        asm::Based12::absolute(displacement).is_ok()
    }

    fn overwrites_first_input(self, op: Op) -> bool {
        match op {
            Op::Plain(Plain::Binary(op, number, immediate)) => match (op, immediate) {
                _ if !number.is_integer() => true,
                (Add, Some(value)) => !fits::<i16>(value),
                (And, Some(mask)) => bits_cleared(mask).is_none(),
                (Mul, _) | (Or | Xor, Some(_)) => true,
                _ => false,
            },
            Op::Select(..) => true,
            _ => false,
        }
    }

    /// An `int` is divided as a `long`, where it cannot overflow.
    fn division_overflows(self, number: Number) -> bool {
        number == Number::Long
    }

    fn lower(self, code: &mut Code, op: Plain, registers: &[PReg]) -> Emitted {
        lower::plain(code, op, registers)
    }

    fn load_statics(self, code: &mut Code, to: PReg, links: &Links) {
        code.use_constant(ConstantUse::Value(gpr(to)), links.statics);
    }

    fn test(
        self,
        code: &mut Code,
        test: Test,
        outcome: bool,
        registers: &[PReg],
    ) -> Emitted<Condition> {
        Ok(lower::test(code, test, outcome, registers))
    }

    fn select(self, code: &mut Code, when: Condition, registers: &[PReg]) -> Emitted {
        let mask = match when {
            Condition::Code(mask) => mask,
            Condition::Compare(relation, left, right) => {
                code.emit(right.compare(left));
                relation.into()
            }
        };
        code.emit(asm::locgr(mask, gpr(registers[0]), gpr(registers[2])));
        Ok(())
    }

    fn test_flag(self, code: &mut Code, offset: u32) -> Emitted<Condition> {
        code.emit(asm::lt(R0, mutator(offset)?));
        Ok(Condition::Code(Mask::NOT_EQUAL))
    }

    fn allocate(
        self,
        code: &mut Code,
        allocation: Allocation,
        registers: &[PReg],
        slow: Label,
    ) -> Emitted {
        lower::allocate(code, allocation, registers, slow)
    }

    fn prologue(self, code: &mut Code, frame_size: u32) -> Emitted {
        frames::prologue(code, frame_size)
    }

    fn epilogue(self, code: &mut Code, frame_size: u32) -> Emitted {
        frames::epilogue(code, frame_size)
    }

    fn test_stack(self, code: &mut Code, links: &Links) -> Emitted<Condition> {
        Ok(frames::test_stack(code, links))
    }

    fn entry_stub(self, code: &mut Code, links: &Links) -> Emitted<Label> {
        frames::entry_stub(code, links)
    }

    fn runtime_stub(
        self,
        code: &mut Code,
        links: &Links,
        dispatch: Callee,
        unwind: Label,
    ) -> Emitted {
        frames::runtime_stub(code, links, dispatch, unwind)
    }
}
