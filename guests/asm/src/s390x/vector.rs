//! Instructions of the vector facility, which came with z13.

use super::operands::*;
use super::scalar::split;
use crate::operand::registers;
use crate::table::instructions;

registers!(
    /// One of the lower sixteen vector registers, whose left halves are the floating-point ones.
    Vr, "%v", 16,
    V0 = 0 V1 = 1 V2 = 2 V3 = 3 V4 = 4 V5 = 5 V6 = 6 V7 = 7
);

const WORDS: u64 = 2 << 12;
const DOUBLEWORDS: u64 = 3 << 12;

instructions! { S390x;
    (v1: Vr => 36, address: Indexed12 => 16) { vl = split(0xE706) }
    (v1: Vr => 36, value: i16 => 16) { vrepib = split(0xE745) }
    (r1: Gpr => 36, v3: Vr => 32, element: Based12 => 16) { vlgvg = split(0xE721) | DOUBLEWORDS }
    (v1: Vr => 36, v3: Vr => 32, count: Based12 => 16) { vesrlb = split(0xE738) }
    (v1: Vr => 36, v2: Vr => 32) {
        /// Sets condition code 0 if the bits of `v1` that `v2` selects are all zero.
        vtm = split(0xE7D8),
    }
    (v1: Vr => 36, v2: Vr => 32, v3: Vr => 28) {
        vsumb = split(0xE764), vsumqf = split(0xE767) | WORDS, vn = split(0xE768),
        vesrlvb = split(0xE778), vab = split(0xE7F3),
    }
    (v1: Vr => 36, v2: Vr => 32, v3: Vr => 28, v4: Vr => 12) {
        /// The low five bits of each byte of `v4` pick a byte of `v2` followed by `v3`.
        vperm = split(0xE78C),
    }
}
