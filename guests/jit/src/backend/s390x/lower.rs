//! The s390x instructions for each machine node.

use guest_asm::s390x::*;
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
use guest_reloc::s390x::{Comparand, Condition, ConstantUse};
use regalloc2::{PReg, RegClass};

use super::{Code, fpr, gpr, mutator};
use crate::backend::{Emitted, MAX_INLINE_LENGTH, bits_cleared, fit, fits};
use crate::machine::{self, Allocation, Plain, Size, Test};

pub(super) fn plain(code: &mut Code, op: Plain, registers: &[PReg]) -> Emitted {
    let (r, f) = (|index: usize| gpr(registers[index]), |index: usize| fpr(registers[index]));
    match op {
        Plain::Move if registers[0].class() == RegClass::Int => code.emit(lgr(r(0), r(1))),
        Plain::Move => code.emit(ldr(f(0), f(1))),
        Plain::Constant(kind @ (Kind::Float | Kind::Double), bits) => {
            let slot = code.constant(if kind == Kind::Float { bits << 32 } else { bits });
            code.use_constant(ConstantUse::Address(R1), slot);
            code.emit(ldy(f(0), Indexed20::new(R1, 0)?));
        }
        Plain::Constant(_, bits) => match load_constant(r(0), bits as i64)[..] {
            [one] => code.emit(one),
            _ => {
                let slot = code.constant(bits);
                code.use_constant(ConstantUse::Value(r(0)), slot);
            }
        },
        Plain::Binary(op, number @ (Float | Double), _) => {
            code.emit(floating(op, number)(f(0), f(2)))
        }
        Plain::Binary(op, number, Some(value)) => {
            code.emit(with_immediate(op, number, r(0), r(1), value)?)
        }
        Plain::Binary(op, number, None) => integer(code, op, number, r(0), r(1), r(2))?,
        // The unsigned product, less each factor if the other is negative.
        Plain::MulHigh => code.extend([
            lgr(R1, r(1)),
            mlgr(Pair::R0_R1, r(2)),
            srag(R1, r(1), Based20::absolute(63)?),
            ngr(R1, r(2)),
            sgr(R0, R1),
            srag(R1, r(2), Based20::absolute(63)?),
            ngr(R1, r(1)),
            sgrk(r(0), R0, R1),
        ]),
        Plain::Neg(Int) => code.emit(lcr(r(0), r(1))),
        Plain::Neg(Long) => code.emit(lcgr(r(0), r(1))),
        Plain::Neg(Float | Double) => code.emit(lcdfr(f(0), f(1))),
        Plain::Convert(from, to) => code.emit(match (from, to) {
            (Int, Long) => lgfr(r(0), r(1)),
            (Int, Float) => cefbr(f(0), r(1)),
            (Int, Double) => cdfbr(f(0), r(1)),
            (Long, Float) => cegbr(f(0), r(1)),
            (Long, Double) => cdgbr(f(0), r(1)),
            (Float, Int) => cfebr(r(0), Rounding::TowardZero, f(1)),
            (Float, Long) => cgebr(r(0), Rounding::TowardZero, f(1)),
            (Float, Double) => ldebr(f(0), f(1)),
            (Double, Int) => cfdbr(r(0), Rounding::TowardZero, f(1)),
            (Double, Long) => cgdbr(r(0), Rounding::TowardZero, f(1)),
            (Double, Float) => ledbr(f(0), f(1)),
            _ => unreachable!("{op:?} needs no instruction"),
        }),
        Plain::Narrow(Primitive::Byte) => code.emit(lgbr(r(0), r(1))),
        Plain::Narrow(Primitive::Short) => code.emit(lghr(r(0), r(1))),
        Plain::Narrow(_) => code.emit(llghr(r(0), r(1))),
        Plain::RawBits(Float) => {
            code.extend([lgdr(r(0), f(1)), srlg(r(0), r(0), Based20::absolute(32)?)])
        }
        Plain::RawBits(_) => code.emit(lgdr(r(0), f(1))),
        Plain::ScaleIndex(shift) => code.emit(scale(r(0), r(1), shift)?),
        Plain::Character(predicate) => {
            let constants: Vec<_> = (2..registers.len()).map(r).collect();
            code.extend(Sequence::new(predicate, Variant::S390x).emit_s390x(
                r(0),
                r(1),
                &constants,
            ));
        }
        Plain::Load(access, at) => {
            code.emit(load(access, registers[0], address(at, &registers[1..])?))
        }
        Plain::Store(access, at) => {
            code.emit(store(access, registers[0], address(at, &registers[1..])?))
        }
        Plain::StoreImmediate(access, displacement, value) => {
            let at = Based12::new(r(0), displacement)?;
            code.emit(match access.bytes() {
                1 => mvi(at, value as u8),
                2 => mvhhi(at, value),
                4 => mvhi(at, value),
                _ => mvghi(at, value),
            });
        }
    }
    Ok(())
}

fn floating(op: Arithmetic, number: Number) -> fn(Fpr, Fpr) -> Insn {
    match (op, number) {
        (Add, Float) => aebr,
        (Add, _) => adbr,
        (Sub, Float) => sebr,
        (Sub, _) => sdbr,
        (Mul, Float) => meebr,
        (Mul, _) => mdbr,
        (Div, Float) => debr,
        (Div, _) => ddbr,
        _ => unreachable!("there is no floating-point {op:?}"),
    }
}

fn shift(op: Arithmetic, number: Number) -> fn(Gpr, Gpr, Based20) -> Insn {
    match (op, number) {
        (LShift, Int) => sllk,
        (LShift, _) => sllg,
        (RShift, Int) => srak,
        (RShift, _) => srag,
        (_, Int) => srlk,
        _ => srlg,
    }
}

fn integer(
    code: &mut Code,
    op: Arithmetic,
    number: Number,
    to: Gpr,
    left: Gpr,
    right: Gpr,
) -> Emitted {
    match (op, number) {
        (Add, Int) => code.emit(ark(to, left, right)),
        (Add, _) => code.emit(agrk(to, left, right)),
        (Sub, Int) => code.emit(srk(to, left, right)),
        (Sub, _) => code.emit(sgrk(to, left, right)),
        (Mul, Int) => code.emit(msr(to, right)),
        (Mul, _) => code.emit(msgr(to, right)),
        (And, _) => code.emit(ngrk(to, left, right)),
        (Or, _) => code.emit(ogrk(to, left, right)),
        (Xor, _) => code.emit(xgrk(to, left, right)),
        (Div | Mod, _) => {
            code.extend(match number {
                Int => [lgfr(R1, left), dsgfr(Pair::R0_R1, right)],
                _ => [lgr(R1, left), dsgr(Pair::R0_R1, right)],
            });
            code.emit(lgr(to, if op == Div { R1 } else { R0 }));
        }
        // The hardware takes six bits of the count, which is right only for a `long`.
        (LShift | RShift | URShift, Int) => {
            code.extend([
                keep_bits(R1, right, 59, 63, 0)?,
                shift(op, Int)(to, left, Based20::new(R1, 0)?),
            ]);
        }
        (LShift | RShift | URShift, _) => {
            code.emit(shift(op, Long)(to, left, Based20::new(right, 0)?))
        }
    }
    Ok(())
}

fn with_immediate(op: Arithmetic, number: Number, to: Gpr, left: Gpr, value: i64) -> Emitted<Insn> {
    Ok(match (op, number) {
        (Add, Int) if fits::<i16>(value) => ahik(to, left, fit(value)),
        (Add, _) if fits::<i16>(value) => aghik(to, left, fit(value)),
        (Add, Int) => afi(to, fit(value)),
        (Add, _) => agfi(to, fit(value)),
        (Mul, Int) => msfi(to, fit(value)),
        (Mul, _) => msgfi(to, fit(value)),
        (And, _) => match bits_cleared(value) {
            Some(cleared) => keep_bits(to, left, cleared, 63, 0)?,
            None => nilf(to, value as u32),
        },
        (Or, _) => oilf(to, value as u32),
        (Xor, _) => xilf(to, value as u32),
        (LShift | RShift | URShift, _) => shift(op, number)(to, left, Based20::absolute(value)?),
        (Sub | Div | Mod, _) => unreachable!("{op:?} takes no immediate"),
    })
}

/// Rotates left and clears all but bits `first..=last`, counting from the most significant.
fn keep_bits(to: Gpr, from: Gpr, first: i64, last: u8, rotate: u8) -> Emitted<Insn> {
    const ZERO_THE_REST: u8 = 128;
    Ok(risbgn(to, from, Unsigned::new(first)?, last | ZERO_THE_REST, Unsigned::new(rotate.into())?))
}

fn scale(to: Gpr, index: Gpr, shift: u8) -> Emitted<Insn> {
    keep_bits(to, index, (32 - shift).into(), 63 - shift, shift)
}

fn address(address: machine::Address, registers: &[PReg]) -> Emitted<Indexed20> {
    match address.is_indexed {
        true => Indexed20::indexed(gpr(registers[0]), gpr(registers[1]), address.displacement),
        false => Indexed20::new(gpr(registers[0]), address.displacement),
    }
}

fn load(access: Access, to: PReg, at: Indexed20) -> Insn {
    match access {
        Access::Primitive(Primitive::Boolean) => llgc(gpr(to), at),
        Access::Primitive(Primitive::Byte) => lgb(gpr(to), at),
        Access::Primitive(Primitive::Short) => lgh(gpr(to), at),
        Access::Primitive(Primitive::Char) => llgh(gpr(to), at),
        Access::Primitive(Primitive::Int) => ly(gpr(to), at),
        Access::Primitive(Primitive::Long) | Access::Reference => lg(gpr(to), at),
        Access::Primitive(Primitive::Float) => ley(fpr(to), at),
        Access::Primitive(Primitive::Double) => ldy(fpr(to), at),
        Access::Narrow => llgf(gpr(to), at),
    }
}

fn store(access: Access, value: PReg, at: Indexed20) -> Insn {
    match (value.class(), access.bytes()) {
        (RegClass::Float, 4) => stey(fpr(value), at),
        (RegClass::Float, _) => stdy(fpr(value), at),
        (_, 1) => stcy(gpr(value), at),
        (_, 2) => sthy(gpr(value), at),
        (_, 4) => sty(gpr(value), at),
        _ => stg(gpr(value), at),
    }
}

fn relation(condition: program::Condition) -> Relation {
    match condition {
        program::Condition::Eq => Relation::Eq,
        program::Condition::Ne => Relation::Ne,
        program::Condition::Lt => Relation::Lt,
        program::Condition::Le => Relation::Le,
        program::Condition::Gt => Relation::Gt,
        program::Condition::Ge => Relation::Ge,
    }
}

pub(super) fn test(code: &mut Code, test: Test, outcome: bool, registers: &[PReg]) -> Condition {
    if let Comparison::Number(number @ (Float | Double)) = test.comparison {
        let compare = if number == Float { cebr } else { cdbr };
        code.emit(compare(fpr(registers[0]), fpr(registers[1])));
        let holds = match test.condition {
            program::Condition::Ne => Mask::NOT_EQUAL,
            ordered => relation(ordered).into(),
        };
        return Condition::Code(if outcome { holds } else { !holds });
    }
    let relation = relation(if outcome { test.condition } else { test.condition.negated() });
    let left = gpr(registers[0]);
    let is_wide = matches!(test.comparison, Comparison::Number(Long) | Comparison::Reference);
    let is_unsigned = test.comparison == Comparison::Unsigned;
    let right = match test.immediate {
        None if is_unsigned => Comparand::Unsigned32(gpr(registers[1])),
        None if is_wide => Comparand::Signed64(gpr(registers[1])),
        None => Comparand::Signed32(gpr(registers[1])),
        Some(value @ 0..=255) if is_unsigned => Comparand::SmallUnsigned32(fit(value)),
        Some(value @ -128..=127) if is_wide => Comparand::SmallSigned64(fit(value)),
        Some(value @ -128..=127) if !is_unsigned => Comparand::SmallSigned32(fit(value)),
        Some(value) => {
            code.emit(match (is_unsigned, is_wide) {
                (true, _) => clfi(left, value as u32),
                (_, true) => cgfi(left, fit(value)),
                _ => cfi(left, fit(value)),
            });
            return Condition::Code(relation.into());
        }
    };
    Condition::Compare(relation, left, right)
}

pub(super) fn allocate(
    code: &mut Code,
    allocation: Allocation,
    registers: &[PReg],
    slow: Label,
) -> Emitted {
    let object = gpr(registers[0]);
    let field = |offset: u32| Indexed20::new(object, offset.into());
    code.emit(lg(object, mutator(MutatorState::TOP)?));
    match allocation.size {
        Size::Instance(size) => code.emit(lay(R1, Indexed20::new(object, size)?)),
        Size::Array(shift) => {
            let length = gpr(registers[1]);
            code.emit(clfi(length, MAX_INLINE_LENGTH.into()));
            code.branch(Condition::Code(Mask::HIGH), slow);
            let end =
                Indexed20::indexed(object, R1, (ELEMENTS_OFFSET + OBJECT_ALIGNMENT - 1).into())?;
            code.extend([
                scale(R1, length, shift)?,
                lay(R1, end),
                nill(R1, !(OBJECT_ALIGNMENT as u16 - 1)),
            ]);
        }
    }
    code.emit(clg(R1, mutator(MutatorState::END)?));
    code.branch(Condition::Code(Mask::HIGH), slow);
    code.emit(stg(R1, mutator(MutatorState::TOP)?));
    match i16::try_from(allocation.class) {
        Ok(class) => code.emit(mvhi(Based12::new(object, CLASS_OFFSET.into())?, class)),
        Err(_) => code.extend([llilf(R0, allocation.class), sty(R0, field(CLASS_OFFSET)?)]),
    }
    if let [_, length] = *registers {
        code.emit(sty(gpr(length), field(LENGTH_OFFSET)?));
    }
    Ok(())
}
