//! s390x frames, and the two stubs between Rust and compiled code.

use std::mem::offset_of;

use guest_asm::Insn;
use guest_asm::s390x::*;
use guest_reloc::s390x::{Comparand, Condition, ConstantUse};
use guest_reloc::{Callee, Label};

use super::{Code, MUTATOR, Z};
use crate::backend::{Backend, Emitted, Links};
use crate::site::SavedRegisters;

const HEADER: i64 = Z::ABI.frame_header as i64;

/// Saves `first` to r15 where the ABI has room for them, and pushes a frame.
fn push(code: &mut Code, first: Gpr, size: i64) -> Emitted {
    code.emit(stmg(first, R15, Based20::new(R15, 8 * i64::from(first.number()))?));
    code.emit(lay(R15, Indexed20::new(R15, -size)?));
    Ok(())
}

fn pop(code: &mut Code, first: Gpr, size: i64) -> Emitted {
    code.emit(lmg(first, R15, Based20::new(R15, size + 8 * i64::from(first.number()))?));
    Ok(())
}

/// Applies `transfer` to each register and its place in an array at `offset` in the frame.
fn each_fpr(
    code: &mut Code,
    numbers: impl Iterator<Item = u8>,
    offset: i64,
    transfer: fn(Fpr, Indexed20) -> Insn,
) -> Emitted {
    for number in numbers {
        code.emit(transfer(
            Fpr::new(number.into())?,
            Indexed20::new(R15, offset + 8 * i64::from(number))?,
        ));
    }
    Ok(())
}

pub(super) fn prologue(code: &mut Code, frame_size: u32) -> Emitted {
    if frame_size != 0 {
        push(code, R14, frame_size.into())?;
    }
    Ok(())
}

pub(super) fn epilogue(code: &mut Code, frame_size: u32) -> Emitted {
    if frame_size != 0 {
        pop(code, R14, frame_size.into())?;
    }
    code.emit(br(R14));
    Ok(())
}

pub(super) fn test_stack(code: &mut Code, links: &Links) -> Condition {
    code.use_constant(ConstantUse::Value(R1), links.stack_limit);
    Condition::Compare(Relation::Lt, R15, Comparand::Unsigned64(R1))
}

pub(super) fn entry_stub(code: &mut Code, links: &Links) -> Emitted<Label> {
    const SIZE: i64 = HEADER + 16 * 8;
    push(code, R6, SIZE)?;
    each_fpr(code, 8..16, HEADER, stdy)?;
    code.emit(stg(R15, Indexed20::new(R2, 0)?));
    code.use_constant(ConstantUse::Value(MUTATOR), links.mutator);
    code.emit(basr(R14, R3));
    let unwind = code.here();
    each_fpr(code, 8..16, HEADER, ldy)?;
    pop(code, R6, SIZE)?;
    code.emit(br(R14));
    Ok(unwind)
}

pub(super) fn runtime_stub(
    code: &mut Code,
    links: &Links,
    dispatch: Callee,
    unwind: Label,
) -> Emitted {
    const SIZE: i64 = HEADER + size_of::<SavedRegisters>() as i64;
    let from_r2 = Based20::new(R15, HEADER + offset_of!(SavedRegisters, gprs) as i64 + 2 * 8)?;
    let fprs = HEADER + offset_of!(SavedRegisters, fprs) as i64;
    let return_address =
        Indexed20::new(R15, HEADER + offset_of!(SavedRegisters, return_address) as i64)?;

    code.extend([
        lay(R15, Indexed20::new(R15, -SIZE)?),
        stmg(R2, R13, from_r2),
        stg(R14, return_address),
    ]);
    each_fpr(code, Z::ABI.fprs.allocatable(), fprs, stdy)?;
    code.use_constant(ConstantUse::Value(R2), links.context);
    code.extend([la(R3, Indexed12::new(R15, HEADER)?), la(R4, Indexed12::new(R15, SIZE)?)]);
    code.call(dispatch);
    code.extend([ltgr(R2, R2), locgr(Mask::NOT_EQUAL, R15, R2)]);
    code.branch(Condition::Code(Mask::NOT_EQUAL), unwind);
    each_fpr(code, Z::ABI.fprs.allocatable(), fprs, ldy)?;
    code.extend([
        lmg(R2, R13, from_r2),
        lg(R14, return_address),
        la(R15, Indexed12::new(R15, SIZE)?),
        br(R14),
    ]);
    Ok(())
}
