//! The ppc64le instructions for each machine node.

use guest_asm::ppc64le::*;
use guest_asm::{Insn, Unsigned};
use guest_intrinsics::{Sequence, Variant};
use guest_ir::graph::Number::{self, *};
use guest_ir::graph::{Access, Comparison, Kind};
use guest_program::Arithmetic::{self, *};
use guest_program::{self as program, Primitive};
use guest_references::layout::{
    CLASS_OFFSET, ELEMENTS_OFFSET, LENGTH_OFFSET, MutatorState, OBJECT_ALIGNMENT,
};
use guest_reloc::Label;
use guest_reloc::ppc64le::ConstantUse;
use regalloc2::{PReg, RegClass};

use super::{Code, MUTATOR, fpr, gpr, when_set};
use crate::backend::{Emitted, MAX_INLINE_LENGTH, bits_cleared, fit};
use crate::machine::{self, Allocation, Plain, Size, Test};

pub(super) fn plain(code: &mut Code, variant: Variant, op: Plain, registers: &[PReg]) -> Emitted {
    let (r, f) = (|index: usize| gpr(registers[index]), |index: usize| fpr(registers[index]));
    match op {
        Plain::Move if registers[0].class() == RegClass::Int => code.emit(mr(r(0), r(1))),
        Plain::Move => code.emit(fmr(f(0), f(1))),
        Plain::Constant(kind @ (Kind::Float | Kind::Double), bits) => {
            let widened = f64::from(f32::from_bits(bits as u32)).to_bits();
            let slot = code.constant(if kind == Kind::Float { widened } else { bits });
            code.load_constant(ConstantUse::Double(f(0)), slot);
        }
        Plain::Constant(_, bits) => match load_constant(r(0), bits as i64) {
            short if short.len() <= 2 => code.extend(short),
            _ => {
                let slot = code.constant(bits);
                code.load_constant(ConstantUse::Value(r(0)), slot);
            }
        },
        Plain::Binary(op, number @ (Float | Double), _) => {
            code.emit(floating(op, number)(f(0), f(1), f(2)))
        }
        Plain::Binary(op, number, Some(value)) => {
            code.emit(with_immediate(op, number, r(0), r(1), value)?)
        }
        Plain::Binary(Mod, number, None) if variant == Variant::Power8 => {
            let [divide, multiply] = [Div, Mul].map(|op| integer(op, number));
            code.extend([divide(R0, r(1), r(2)), multiply(R0, R0, r(2)), subf(r(0), R0, r(1))]);
        }
        // The hardware takes one more bit of the count than Java does.
        Plain::Binary(op, number, None) if op.is_shift() => {
            let count = with_immediate(And, Long, R0, r(2), (number.bits() - 1).into())?;
            code.extend([count, integer(op, number)(r(0), r(1), R0)]);
        }
        Plain::Binary(op, number, None) => code.emit(integer(op, number)(r(0), r(1), r(2))),
        Plain::MulHigh => code.emit(mulhd(r(0), r(1), r(2))),
        Plain::Neg(Int | Long) => code.emit(neg(r(0), r(1))),
        Plain::Neg(Float | Double) => code.emit(fneg(f(0), f(1))),
        Plain::Convert(Int, Long) => code.emit(extsw(r(0), r(1))),
        Plain::Convert(from @ (Int | Long), to) => {
            let transfer = if from == Int { mtvsrwa } else { mtvsrd };
            let convert = if to == Float { fcfids } else { fcfid };
            code.extend([transfer(F0, r(1)), convert(f(0), F0)]);
        }
        Plain::Convert(_, Int) => code.extend([fctiwz(F0, f(1)), mfvsrwz(r(0), F0)]),
        Plain::Convert(_, Long) => code.extend([fctidz(F0, f(1)), mfvsrd(r(0), F0)]),
        Plain::Convert(_, Float) => code.emit(frsp(f(0), f(1))),
        Plain::Convert(_, Double) => code.emit(fmr(f(0), f(1))),
        Plain::Narrow(Primitive::Byte) => code.emit(extsb(r(0), r(1))),
        Plain::Narrow(Primitive::Short) => code.emit(extsh(r(0), r(1))),
        Plain::Narrow(_) => code.emit(clrldi(r(0), r(1), Unsigned::of::<48>())),
        Plain::RawBits(Float) => {
            code.extend([
                xscvdpspn(F0, f(1)),
                mfvsrd(r(0), F0),
                srdi(r(0), r(0), Unsigned::of::<32>()),
            ]);
        }
        Plain::RawBits(_) => code.emit(mfvsrd(r(0), f(1))),
        Plain::ScaleIndex(shift) => code.emit(scale(r(0), r(1), shift)?),
        Plain::Character(predicate) => {
            let sequence = Sequence::new(predicate, variant);
            let others: Vec<_> = (2..registers.len()).map(r).collect();
            let (constants, temps) = others.split_at(sequence.constants().len());
            code.extend(sequence.emit_ppc64le(r(0), r(1), constants, temps));
        }
        Plain::Load(access, at) => transfer(code, load(access, registers[0]), at, &registers[1..])?,
        Plain::Store(access, at) => {
            transfer(code, store(access, registers[0]), at, &registers[1..])?
        }
        Plain::StoreImmediate(..) => unreachable!("every store is from a register"),
    }
    Ok(())
}

fn floating(op: Arithmetic, number: Number) -> fn(Fpr, Fpr, Fpr) -> Insn {
    match (op, number) {
        (Add, Float) => fadds,
        (Add, _) => fadd,
        (Sub, Float) => fsubs,
        (Sub, _) => fsub,
        (Mul, Float) => fmuls,
        (Mul, _) => fmul,
        (Div, Float) => fdivs,
        (Div, _) => fdiv,
        _ => unreachable!("there is no floating-point {op:?}"),
    }
}

fn integer(op: Arithmetic, number: Number) -> fn(Gpr, Gpr, Gpr) -> Insn {
    match (op, number) {
        (Add, _) => add,
        (Sub, _) => |to, left, right| subf(to, right, left),
        (Mul, Int) => mullw,
        (Mul, _) => mulld,
        (Div, Int) => divw,
        (Div, _) => divd,
        (Mod, Int) => modsw,
        (Mod, _) => modsd,
        (And, _) => and,
        (Or, _) => or,
        (Xor, _) => xor,
        (LShift, Int) => slw,
        (LShift, _) => sld,
        (RShift, Int) => sraw,
        (RShift, _) => srad,
        (URShift, Int) => srw,
        (URShift, _) => srd,
    }
}

fn with_immediate(op: Arithmetic, number: Number, to: Gpr, left: Gpr, value: i64) -> Emitted<Insn> {
    Ok(match (op, number) {
        (Add, _) => addi(to, Base::new(left)?, fit(value)),
        (Mul, _) => mulli(to, left, fit(value)),
        (And, _) => match bits_cleared(value) {
            Some(cleared) => clrldi(to, left, Unsigned::new(cleared)?),
            None => andi(to, left, fit(value)),
        },
        (Or, _) => ori(to, left, fit(value)),
        (Xor, _) => xori(to, left, fit(value)),
        (LShift, Int) => slwi(to, left, Unsigned::new(value)?),
        (LShift, _) => sldi(to, left, Unsigned::new(value)?),
        (RShift, Int) => srawi(to, left, Unsigned::new(value)?),
        (RShift, _) => sradi(to, left, Shift6(Unsigned::new(value)?)),
        (URShift, Int) => srwi(to, left, Unsigned::new(value)?),
        (URShift, _) => srdi(to, left, Unsigned::new(value)?),
        (Sub | Div | Mod, _) => unreachable!("{op:?} takes no immediate"),
    })
}

fn scale(to: Gpr, index: Gpr, shift: u8) -> Emitted<Insn> {
    let shift = i64::from(shift);
    Ok(rldic(to, index, Shift6(Unsigned::new(shift)?), Bound6(Unsigned::new(32 - shift)?)))
}

/// A load or store in its two forms, with a displacement and with an index, and its register.
enum Transfer {
    D(Gpr, fn(Gpr, AddressD) -> Insn, fn(Gpr, Base, Gpr) -> Insn),
    Ds(Gpr, fn(Gpr, AddressDs) -> Insn, fn(Gpr, Base, Gpr) -> Insn),
    Floating(Fpr, fn(Fpr, AddressD) -> Insn, fn(Fpr, Base, Gpr) -> Insn),
}

fn load(access: Access, to: PReg) -> (Transfer, Option<Insn>) {
    let transfer = match access {
        Access::Primitive(Primitive::Boolean | Primitive::Byte) => Transfer::D(gpr(to), lbz, lbzx),
        Access::Primitive(Primitive::Short) => Transfer::D(gpr(to), lha, lhax),
        Access::Primitive(Primitive::Char) => Transfer::D(gpr(to), lhz, lhzx),
        Access::Primitive(Primitive::Int) | Access::Narrow => Transfer::D(gpr(to), lwz, lwzx),
        Access::Primitive(Primitive::Long) | Access::Reference => Transfer::Ds(gpr(to), ld, ldx),
        Access::Primitive(Primitive::Float) => Transfer::Floating(fpr(to), lfs, lfsx),
        Access::Primitive(Primitive::Double) => Transfer::Floating(fpr(to), lfd, lfdx),
    };
    let is_byte = access == Access::Primitive(Primitive::Byte);
    (transfer, is_byte.then(|| extsb(gpr(to), gpr(to))))
}

fn store(access: Access, value: PReg) -> (Transfer, Option<Insn>) {
    let transfer = match (value.class(), access.bytes()) {
        (RegClass::Float, 4) => Transfer::Floating(fpr(value), stfs, stfsx),
        (RegClass::Float, _) => Transfer::Floating(fpr(value), stfd, stfdx),
        (_, 1) => Transfer::D(gpr(value), stb, stbx),
        (_, 2) => Transfer::D(gpr(value), sth, sthx),
        (_, 4) => Transfer::D(gpr(value), stw, stwx),
        _ => Transfer::Ds(gpr(value), std, stdx),
    };
    (transfer, None)
}

fn transfer(
    code: &mut Code,
    (transfer, extension): (Transfer, Option<Insn>),
    at: machine::Address,
    registers: &[PReg],
) -> Emitted {
    let mut base = gpr(registers[0]);
    let insn = if at.is_indexed {
        let (base, index) = (Base::new(base)?, gpr(registers[1]));
        match transfer {
            Transfer::D(register, _, indexed) | Transfer::Ds(register, _, indexed) => {
                indexed(register, base, index)
            }
            Transfer::Floating(register, _, indexed) => indexed(register, base, index),
        }
    } else {
        // Only the slots of a very large frame are out of reach.
        let (high, low) = split_offset(at.displacement)?;
        if high != 0 {
            code.emit(addis(R12, Base::new(base)?, high));
            base = R12;
        }
        match transfer {
            Transfer::D(register, direct, _) => direct(register, AddressD::new(base, low.into())?),
            Transfer::Ds(register, direct, _) => {
                direct(register, AddressDs::new(base, low.into())?)
            }
            Transfer::Floating(register, direct, _) => {
                direct(register, AddressD::new(base, low.into())?)
            }
        }
    };
    code.extend([insn].into_iter().chain(extension));
    Ok(())
}

/// Compares into cr0, and gives the condition under which the test holds.
pub(super) fn test(code: &mut Code, test: Test, registers: &[PReg]) -> Condition {
    let r = |index: usize| gpr(registers[index]);
    code.emit(match (test.comparison, test.immediate) {
        (Comparison::Number(Float | Double), _) => fcmpu(CR0, fpr(registers[0]), fpr(registers[1])),
        (Comparison::Number(Int) | Comparison::Narrow, None) => cmpw(CR0, r(0), r(1)),
        (Comparison::Number(Int) | Comparison::Narrow, Some(value)) => cmpwi(CR0, r(0), fit(value)),
        (Comparison::Number(Long) | Comparison::Reference, None) => cmpd(CR0, r(0), r(1)),
        (Comparison::Number(Long) | Comparison::Reference, Some(value)) => {
            cmpdi(CR0, r(0), fit(value))
        }
        (Comparison::Unsigned, None) => cmplw(CR0, r(0), r(1)),
        (Comparison::Unsigned, Some(value)) => cmplwi(CR0, r(0), fit(value)),
    });
    let mut neither = |flag| {
        if test.comparison.is_floating() {
            // NaN sets neither LT nor GT, so "not greater" must rule it out as well.
            code.emit(cror(CrBit(CR0, flag), CrBit(CR0, flag), CrBit(CR0, Flag::Unordered)));
        }
        Condition::Clear(flag)
    };
    match test.condition {
        program::Condition::Eq => Condition::Set(Flag::Eq),
        program::Condition::Ne => Condition::Clear(Flag::Eq),
        program::Condition::Lt => Condition::Set(Flag::Lt),
        program::Condition::Gt => Condition::Set(Flag::Gt),
        program::Condition::Le => neither(Flag::Gt),
        program::Condition::Ge => neither(Flag::Lt),
    }
}

pub(super) fn allocate(
    code: &mut Code,
    allocation: Allocation,
    registers: &[PReg],
    slow: Label,
) -> Emitted {
    let object = gpr(registers[0]);
    let field = |offset: u32| AddressD::new(object, offset.into());
    let mutator = |offset: u32| AddressDs::new(MUTATOR, offset.into());
    code.emit(ld(object, mutator(MutatorState::TOP)?));
    match allocation.size {
        Size::Instance(size) => match i16::try_from(size) {
            Ok(size) => code.emit(addi(R11, Base::new(object)?, size)),
            Err(_) => {
                code.extend(load_constant(R11, size).into_iter().chain([add(R11, R11, object)]))
            }
        },
        Size::Array(shift) => {
            let length = gpr(registers[1]);
            code.emit(cmplwi(CR0, length, MAX_INLINE_LENGTH));
            code.branch(when_set(Flag::Gt), slow);
            let last_kept = Unsigned::new((63 - OBJECT_ALIGNMENT.ilog2()).into())?;
            code.extend([
                scale(R11, length, shift)?,
                add(R11, R11, object),
                addi(R11, Base::of::<11>(), fit((ELEMENTS_OFFSET + OBJECT_ALIGNMENT - 1).into())),
                rldicr(R11, R11, Shift6(Unsigned::of::<0>()), Bound6(last_kept)),
            ]);
        }
    }
    code.extend([ld(R0, mutator(MutatorState::END)?), cmpld(CR0, R11, R0)]);
    code.branch(when_set(Flag::Gt), slow);
    code.emit(std(R11, mutator(MutatorState::TOP)?));
    code.extend(load_constant(R0, allocation.class.into()));
    code.emit(stw(R0, field(CLASS_OFFSET)?));
    if let [_, length] = *registers {
        code.emit(stw(gpr(length), field(LENGTH_OFFSET)?));
    }
    Ok(())
}
