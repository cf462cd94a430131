//! The z/Architecture instruction set, as far as z13.

mod operands;
mod scalar;
mod vector;

pub use operands::*;
pub use scalar::*;
pub use vector::*;

use crate::Insn;

pub(crate) fn samples() -> Vec<Insn> {
    [scalar::samples(), vector::samples()].concat()
}

/// Puts any 64-bit value in a register, leaving the condition code alone.
pub fn load_constant(to: Gpr, value: i64) -> Vec<Insn> {
    let (high, low) = ((value >> 32) as u32, value as u32);
    if let Ok(value) = i16::try_from(value) {
        vec![lghi(to, value)]
    } else if let Ok(value) = i32::try_from(value) {
        vec![lgfi(to, value)]
    } else if high == 0 {
        vec![llilf(to, low)]
    } else if low == 0 {
        vec![llihf(to, high)]
    } else {
        vec![llihf(to, high), iilf(to, low)]
    }
}
