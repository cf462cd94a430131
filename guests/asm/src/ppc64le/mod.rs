//! The 64-bit Power instruction set: POWER8, and the POWER9 additions marked as such.

mod operands;
mod scalar;
mod vector;

pub use operands::*;
pub use scalar::*;
pub use vector::*;

use crate::{Insn, Unsigned};

pub(crate) fn samples() -> Vec<Insn> {
    [scalar::samples(), vector::samples()].concat()
}

/// Puts any 64-bit value in a register, in at most five instructions.
pub fn load_constant(to: Gpr, value: i64) -> Vec<Insn> {
    if let Ok(value) = i16::try_from(value) {
        return vec![li(to, value)];
    }
    let (middle, low) = ((value >> 16) as u16, value as u16);
    let mut code;
    if i32::try_from(value).is_ok() {
        code = vec![lis(to, middle as i16)];
    } else {
        code = load_constant(to, value >> 32);
        if value >> 32 != 0 {
            code.push(sldi(to, to, Unsigned::of::<32>()));
        }
        code.extend((middle != 0).then(|| oris(to, to, middle)));
    }
    code.extend((low != 0).then(|| ori(to, to, low)));
    code
}

/// Splits an offset for `addis` and a signed 16-bit displacement, if it is within their reach.
pub fn split_offset(offset: i64) -> Result<(i16, i16), crate::OperandError> {
    crate::operand::in_range("offset", offset, -0x8000_8000..=0x7FFF_7FFF)?;
    Ok((((offset + 0x8000) >> 16) as i16, offset as i16))
}

/// Shifts a doubleword left.
pub fn sldi(to: Gpr, from: Gpr, count: Unsigned<6>) -> Insn {
    rldicr(to, from, Shift6(count), Bound6(count.complement()))
}

/// Shifts a doubleword right, bringing in zeros.
pub fn srdi(to: Gpr, from: Gpr, count: Unsigned<6>) -> Insn {
    rldicl(to, from, Shift6(count.negated()), Bound6(count))
}

/// Clears the highest `count` bits of a doubleword.
pub fn clrldi(to: Gpr, from: Gpr, count: Unsigned<6>) -> Insn {
    rldicl(to, from, Shift6(Unsigned::of::<0>()), Bound6(count))
}

/// Shifts a word left, and zeroes the upper half.
pub fn slwi(to: Gpr, from: Gpr, count: Unsigned<5>) -> Insn {
    rlwinm(to, from, count, Unsigned::of::<0>(), count.complement())
}

/// Shifts a word right, and zeroes the upper half.
pub fn srwi(to: Gpr, from: Gpr, count: Unsigned<5>) -> Insn {
    rlwinm(to, from, count.negated(), count, Unsigned::of::<31>())
}

pub fn mr(to: Gpr, from: Gpr) -> Insn {
    or(to, from, from)
}
