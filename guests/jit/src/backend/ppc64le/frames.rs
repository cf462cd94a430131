//! ppc64le frames, and the two stubs between Rust and compiled code.

use std::mem::offset_of;

use guest_asm::ppc64le::*;
use guest_reloc::ppc64le::{self as reloc, ConstantUse};
use guest_reloc::{Callee, Label};

use super::{Code, MUTATOR, Power, STATICS, when_clear, when_set};
use crate::backend::{Backend, Emitted, Links, fit};
use crate::site::SavedRegisters;

const STACK_LIMIT: Gpr = R28;
const STACK: Base = Base::of::<1>();
const HEADER: i64 = Power::ABI.frame_header as i64;
const RETURN_ADDRESS: i64 = Power::ABI.return_address_offset as i64;
/// Both stubs keep a `SavedRegisters` after the header.
const STUB_FRAME: u32 = (HEADER as u32 + size_of::<SavedRegisters>() as u32).next_multiple_of(16);

fn stack(offset: i64) -> Emitted<AddressDs> {
    AddressDs::new(R1, offset)
}

#[derive(Clone, Copy)]
enum Transfer {
    Save,
    Restore,
}

fn transfer(
    code: &mut Code,
    direction: Transfer,
    gprs: impl Iterator<Item = u8>,
    fprs: impl Iterator<Item = u8>,
) -> Emitted {
    let place = |array: usize, number: u8| HEADER + array as i64 + 8 * i64::from(number);
    for number in gprs {
        let (register, at) =
            (Gpr::new(number.into())?, stack(place(offset_of!(SavedRegisters, gprs), number))?);
        code.emit(match direction {
            Transfer::Save => std(register, at),
            Transfer::Restore => ld(register, at),
        });
    }
    for number in fprs {
        let (register, at) = (
            Fpr::new(number.into())?,
            AddressD::new(R1, place(offset_of!(SavedRegisters, fprs), number))?,
        );
        code.emit(match direction {
            Transfer::Save => stfd(register, at),
            Transfer::Restore => lfd(register, at),
        });
    }
    Ok(())
}

pub(super) fn prologue(code: &mut Code, frame_size: u32) -> Emitted {
    if frame_size != 0 {
        let growth = -i64::from(frame_size);
        code.extend([mflr(R0), std(R0, stack(RETURN_ADDRESS)?)]);
        match stack(growth) {
            Ok(below) => code.emit(stdu(R1, below)),
            Err(_) => {
                code.extend(load_constant(R12, growth).into_iter().chain([stdux(R1, STACK, R12)]))
            }
        }
    }
    Ok(())
}

pub(super) fn epilogue(code: &mut Code, frame_size: u32) -> Emitted {
    if frame_size != 0 {
        code.extend([ld(R1, stack(0)?), ld(R0, stack(RETURN_ADDRESS)?), mtlr(R0)]);
    }
    code.emit(blr());
    Ok(())
}

pub(super) fn test_stack(code: &mut Code) -> reloc::Condition {
    code.emit(cmpld(CR0, R1, STACK_LIMIT));
    when_set(Flag::Lt)
}

pub(super) fn entry_stub(code: &mut Code, links: &Links) -> Emitted<Label> {
    prologue(code, STUB_FRAME)?;
    transfer(code, Transfer::Save, 14..32, 14..32)?;
    code.emit(std(R1, AddressDs::new(R3, 0)?));
    code.load_constant(ConstantUse::Value(STATICS), links.statics);
    code.load_constant(ConstantUse::Value(MUTATOR), links.mutator);
    code.load_constant(ConstantUse::Value(STACK_LIMIT), links.stack_limit);
    code.extend([mtctr(R4), bctrl()]);
    let unwind = code.here();
    transfer(code, Transfer::Restore, 14..32, 14..32)?;
    epilogue(code, STUB_FRAME)?;
    Ok(unwind)
}

pub(super) fn runtime_stub(
    code: &mut Code,
    links: &Links,
    dispatch: Callee,
    unwind: Label,
) -> Emitted {
    let abi = Power::ABI;
    let return_address = stack(HEADER + offset_of!(SavedRegisters, return_address) as i64)?;
    code.extend([mflr(R0), stdu(R1, stack(-i64::from(STUB_FRAME))?), std(R0, return_address)]);
    transfer(code, Transfer::Save, abi.gprs.allocatable(), abi.fprs.allocatable())?;
    code.load_constant(ConstantUse::Value(R3), links.context);
    code.extend([addi(R4, STACK, fit(HEADER)), ld(R5, stack(0)?)]);
    code.call(dispatch);
    code.extend([cmpdi(CR0, R3, 0), isel(R1, STACK, R3, CrBit(CR0, Flag::Eq))]);
    code.branch(when_clear(Flag::Eq), unwind);
    transfer(code, Transfer::Restore, abi.gprs.allocatable(), abi.fprs.allocatable())?;
    code.extend([ld(R0, return_address), mtlr(R0), ld(R1, stack(0)?), blr()]);
    Ok(())
}
