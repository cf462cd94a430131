//! Vector and VSX instructions. Elements are numbered from the most significant end.

use super::operands::*;
use super::scalar::extended;
use crate::Unsigned;
use crate::operand::{Field, Operand, registers};
use crate::table::instructions;

registers!(
    /// A vector register. The ABI has callees preserve v20 to v31.
    Vr, "v", 32,
    V0 = 0 V1 = 1 V2 = 2 V3 = 3 V4 = 4 V5 = 5 V6 = 6 V7 = 7
);

/// A vector register as VSX names it: the upper half of the 64 vector-scalar registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vsr(pub Vr);

impl Field for Vsr {
    fn bits(self) -> u64 {
        self.0.bits() << 21 | 1
    }
    fn operand(self) -> Operand {
        Operand::Register("vs", 32 + self.0.number())
    }
    fn samples() -> Vec<Self> {
        Vr::samples().into_iter().map(Self).collect()
    }
}

const fn vx(extension: u64) -> u64 {
    4 << 26 | extension
}

instructions! { Ppc64le;
    (register: Vsr => 0, ra: Base => 16, rb: Gpr => 11) {
        /// Loads two little-endian doublewords from any address.
        lxvd2x = extended(31, 844),
    }
    (ra: Gpr => 16, register: Vsr => 0) { mfvrd "mfvsrd" = extended(31, 51) }
    (vrt: Vr => 21, value: Unsigned<4> => 16) { vspltisb = vx(780) }
    (vrt: Vr => 21, vra: Vr => 16, vrb: Vr => 11) {
        vaddubm = vx(0), vsrb = vx(516), vand = vx(1028), vsum4ubs = vx(1544), vsumsws = vx(1928),
        /// Also sets LT in cr6 if all bytes are equal.
        vcmpequb "vcmpequb." = vx(1030),
    }
    (vrt: Vr => 21, vra: Vr => 16, vrb: Vr => 11, bytes: Unsigned<4> => 6) { vsldoi = vx(44) }
    (vrt: Vr => 21, vra: Vr => 16, vrb: Vr => 11, vrc: Vr => 6) {
        /// The low five bits of each byte of `vrc` pick a byte of `vra` followed by `vrb`.
        vperm = vx(43),
    }
}
