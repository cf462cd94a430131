//! The ppc64le back end, for POWER8 and later.
//!
//! r0, r11, r12, f0, cr0 and cr1 are scratch. r1 is the stack pointer and r28 its limit. r27 points to
//! the statics, r30 to the mutator's state, and r29 to the constant section, though only until the next
//! label or call. r2 and r13 belong to the native code, and since all of that is one module with one
//! TOC, r2 needs no saving.

mod frames;
mod lower;

use guest_asm::ppc64le::{self as asm, AddressD, Base, CR0, CrBit, Flag, Fpr, Gpr, R0, R27, R30};
use guest_intrinsics::Variant;
use guest_ir::graph::{Access, Comparison, Number};
use guest_program::Arithmetic::{self, *};
use guest_reloc::ppc64le::{Condition, Ppc64le};
use guest_reloc::{Callee, Label};
use regalloc2::PReg;

use super::{Abi, Backend, Emitted, Links, Registers, bits_cleared, fits};
use crate::machine::{Allocation, Op, Plain, Test};

type Code = guest_reloc::CodeBuffer<Ppc64le>;

const STATICS: Gpr = R27;
const MUTATOR: Gpr = R30;

#[derive(Clone, Copy)]
pub(crate) struct Power(pub Variant);

fn gpr(register: PReg) -> Gpr {
    Gpr::new(register.hw_enc()).expect("the ABI lists only real registers")
}

fn fpr(register: PReg) -> Fpr {
    Fpr::new(register.hw_enc()).expect("the ABI lists only real registers")
}

fn when_set(flag: Flag) -> Condition {
    Condition(asm::Condition::Set(flag), CR0)
}

fn when_clear(flag: Flag) -> Condition {
    Condition(asm::Condition::Clear(flag), CR0)
}

impl Backend for Power {
    type Isa = Ppc64le;
    const ABI: Abi = Abi {
        gprs: Registers {
            arguments: &[3, 4, 5, 6, 7, 8, 9, 10],
            others: &[14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 31],
            scratch: 0,
        },
        fprs: Registers {
            arguments: &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13],
            others: &[14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31],
            scratch: 0,
        },
        stack_pointer: 1,
        frame_header: 32,
        return_address_offset: 16,
    };
    const INDEXES_WITH_DISPLACEMENT: bool = false;

    fn variant(self) -> Variant {
        self.0
    }

    fn takes_immediate(self, op: Arithmetic, _: Number, value: i64) -> bool {
        match op {
            Add | Mul => fits::<i16>(value),
            And => fits::<u16>(value) || bits_cleared(value).is_some(),
            Or | Xor => fits::<u16>(value),
            _ => false,
        }
    }

    fn compares_with(self, comparison: Comparison, value: i64) -> bool {
        match comparison {
            Comparison::Unsigned => fits::<u16>(value),
            _ => fits::<i16>(value),
        }
    }

    /// The DS form of a 64-bit access wants a multiple of four, which alignment ensures.
    fn reaches(self, _: Access, displacement: i64) -> bool {
        fits::<i16>(displacement)
    }

    fn stores_immediates_at(self, _: i64) -> bool {
        false
    }

    fn overwrites_first_input(self, op: Op) -> bool {
        matches!(op, Op::Select(number, _) if !number.is_integer())
    }

    fn division_overflows(self, _: Number) -> bool {
        true
    }

    fn lower(self, code: &mut Code, op: Plain, registers: &[PReg]) -> Emitted {
        lower::plain(code, self.0, op, registers)
    }

    fn load_statics(self, code: &mut Code, to: PReg, _: &Links) {
        code.emit(asm::mr(gpr(to), STATICS));
    }

    fn test(
        self,
        code: &mut Code,
        test: Test,
        outcome: bool,
        registers: &[PReg],
    ) -> Emitted<Condition> {
        let holds = lower::test(code, test, registers);
        Ok(Condition(if outcome { holds } else { !holds }, CR0))
    }

    fn select(self, code: &mut Code, when: Condition, registers: &[PReg]) -> Emitted {
        let [to, if_false, if_true] = [0, 1, 2].map(|index| gpr(registers[index]));
        let (flag, if_set, if_clear) = match when.0 {
            asm::Condition::Set(flag) => (flag, if_true, if_false),
            asm::Condition::Clear(flag) => (flag, if_false, if_true),
        };
        code.emit(asm::isel(to, Base::new(if_set)?, if_clear, CrBit(when.1, flag)));
        Ok(())
    }

    fn test_flag(self, code: &mut Code, offset: u32) -> Emitted<Condition> {
        code.extend([asm::lwz(R0, AddressD::new(MUTATOR, offset.into())?), asm::cmpwi(CR0, R0, 0)]);
        Ok(when_clear(Flag::Eq))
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

    fn test_stack(self, code: &mut Code, _: &Links) -> Emitted<Condition> {
        Ok(frames::test_stack(code))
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
