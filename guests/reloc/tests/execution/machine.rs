//! The few instructions that the test program is made of, for each instruction set.
//!
//! The program keeps a sum in a callee-saved register.

use guest_asm::{Insn, ppc64le as ppc, s390x as z};
use guest_reloc::ppc64le::{self, CONSTANTS_BASE, Ppc64le};
use guest_reloc::s390x::{self, Comparand, S390x};
use guest_reloc::{CodeBuffer, Isa, Slot};

#[cfg(target_arch = "s390x")]
pub type Native = S390x;
#[cfg(not(target_arch = "s390x"))]
pub type Native = Ppc64le;

pub trait Machine: Isa {
    /// A function that returns `value`.
    fn returning(value: i16) -> Vec<Insn>;
    fn enter(buffer: &mut CodeBuffer<Self>);
    fn return_sum(buffer: &mut CodeBuffer<Self>);
    /// `sum = sum * 31 + result`, where the result is that of the last call or constant.
    fn fold_result(buffer: &mut CodeBuffer<Self>);
    fn load_result(buffer: &mut CodeBuffer<Self>, slot: Slot);
    /// Prepares a test of whether the sum is odd.
    fn sum_is_odd(buffer: &mut CodeBuffer<Self>) -> Self::Condition;
}

impl Machine for S390x {
    fn returning(value: i16) -> Vec<Insn> {
        vec![z::lghi(z::R2, value), z::br(z::R14)]
    }

    fn enter(buffer: &mut CodeBuffer<Self>) {
        let saved = z::Based20::new(z::R15, 104).unwrap();
        buffer.extend([z::stmg(z::R13, z::R15, saved), z::aghi(z::R15, -160), z::lghi(z::R13, 0)]);
    }

    fn return_sum(buffer: &mut CodeBuffer<Self>) {
        let saved = z::Based20::new(z::R15, 160 + 104).unwrap();
        buffer.extend([z::lgr(z::R2, z::R13), z::lmg(z::R13, z::R15, saved), z::br(z::R14)]);
    }

    fn fold_result(buffer: &mut CodeBuffer<Self>) {
        buffer.extend([z::mghi(z::R13, 31), z::agr(z::R13, z::R2)]);
    }

    fn load_result(buffer: &mut CodeBuffer<Self>, slot: Slot) {
        if slot.offset().is_multiple_of(16) {
            buffer.use_constant(s390x::ConstantUse::Value(z::R2), slot);
        } else {
            buffer.use_constant(s390x::ConstantUse::Address(z::R1), slot);
            buffer.emit(z::lg(z::R2, z::Indexed20::new(z::R1, 0).unwrap()));
        }
    }

    fn sum_is_odd(buffer: &mut CodeBuffer<Self>) -> s390x::Condition {
        buffer.extend([z::lr(z::R1, z::R13), z::nilf(z::R1, 1)]);
        s390x::Condition::Compare(z::Relation::Ne, z::R1, Comparand::SmallSigned32(0))
    }
}

fn stack(offset: i64) -> ppc::AddressDs {
    ppc::AddressDs::new(ppc::R1, offset).unwrap()
}

impl Machine for Ppc64le {
    fn returning(value: i16) -> Vec<Insn> {
        vec![ppc::li(ppc::R3, value), ppc::blr()]
    }

    fn enter(buffer: &mut CodeBuffer<Self>) {
        buffer.extend([
            ppc::mflr(ppc::R0),
            ppc::std(ppc::R0, stack(16)),
            ppc::std(ppc::R31, stack(-8)),
            ppc::std(CONSTANTS_BASE, stack(-16)),
            ppc::stdu(ppc::R1, stack(-48)),
            ppc::li(ppc::R31, 0),
        ]);
        buffer.use_constant(ppc64le::ConstantUse::Base, Slot::FIRST);
    }

    fn return_sum(buffer: &mut CodeBuffer<Self>) {
        buffer.extend([
            ppc::mr(ppc::R3, ppc::R31),
            ppc::ld(ppc::R1, stack(0)),
            ppc::ld(ppc::R31, stack(-8)),
            ppc::ld(CONSTANTS_BASE, stack(-16)),
            ppc::ld(ppc::R0, stack(16)),
            ppc::mtlr(ppc::R0),
            ppc::blr(),
        ]);
    }

    fn fold_result(buffer: &mut CodeBuffer<Self>) {
        buffer.extend([ppc::mulli(ppc::R31, ppc::R31, 31), ppc::add(ppc::R31, ppc::R31, ppc::R3)]);
    }

    fn load_result(buffer: &mut CodeBuffer<Self>, slot: Slot) {
        if slot.offset().is_multiple_of(16) {
            buffer.use_constant(ppc64le::ConstantUse::Value(ppc::R3), slot);
        } else {
            buffer.use_constant(ppc64le::ConstantUse::Double(ppc::F1), slot);
            buffer.emit(ppc::mfvsrd(ppc::R3, ppc::F1));
        }
    }

    fn sum_is_odd(buffer: &mut CodeBuffer<Self>) -> ppc64le::Condition {
        buffer.emit(ppc::andi(ppc::R0, ppc::R31, 1));
        ppc64le::Condition(ppc::Condition::Clear(ppc::Flag::Eq), ppc::CR0)
    }
}
