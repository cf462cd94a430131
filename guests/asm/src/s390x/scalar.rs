//! The general and floating-point instructions of s390x, grouped by format.

use super::operands::*;
use crate::Unsigned;
use crate::table::instructions;

/// The RI formats split the opcode around the first register.
const fn ri(opcode: u64) -> u64 {
    (opcode >> 4) << 24 | (opcode & 0xF) << 16
}

const fn ril(opcode: u64) -> u64 {
    ri(opcode) << 16
}

/// Most six-byte formats keep half of the opcode at each end.
pub(super) const fn split(opcode: u64) -> u64 {
    (opcode >> 8) << 40 | opcode & 0xFF
}

const fn rre(opcode: u64) -> u64 {
    opcode << 16
}

instructions! { S390x;
    () { nop "nopr %r0" = 0x0700 }
    (target: Gpr => 0) { br = 0x07F0 }
    (r1: Gpr => 4, r2: Gpr => 0) {
        basr = 0x0D00, ltr = 0x1200, lcr = 0x1300, nr = 0x1400, clr = 0x1500, or = 0x1600,
        xr = 0x1700, lr = 0x1800, cr = 0x1900, ar = 0x1A00, sr = 0x1B00,
        msr = rre(0xB252), ltgr = rre(0xB902), lcgr = rre(0xB903), lgr = rre(0xB904),
        agr = rre(0xB908), sgr = rre(0xB909), msgr = rre(0xB90C), lgfr = rre(0xB914),
        llgfr = rre(0xB916), agfr = rre(0xB918), msgfr = rre(0xB91C), cgr = rre(0xB920),
        clgr = rre(0xB921), lbr = rre(0xB926), lhr = rre(0xB927), ngr = rre(0xB980),
        ogr = rre(0xB981), xgr = rre(0xB982), llgcr = rre(0xB984), llcr = rre(0xB994),
        llhr = rre(0xB995), llghr = rre(0xB985), lgbr = rre(0xB906), lghr = rre(0xB907),
        popcnt = rre(0xB9E1),
    }
    (r1: Pair => 4, r2: Gpr => 0) {
        /// Divides the odd register, leaving the quotient there and the remainder in the even one.
        dsgr = rre(0xB90D),
        dsgfr = rre(0xB91D), mlgr = rre(0xB986), flogr = rre(0xB983),
    }
    (r1: Gpr => 4) { ipm = rre(0xB222) }
    (r1: Gpr => 4, r2: Gpr => 0, r3: Gpr => 12) {
        ngrk = rre(0xB9E4), ogrk = rre(0xB9E6), xgrk = rre(0xB9E7), agrk = rre(0xB9E8),
        sgrk = rre(0xB9E9), nrk = rre(0xB9F4), ork = rre(0xB9F6), xrk = rre(0xB9F7),
        ark = rre(0xB9F8), srk = rre(0xB9F9),
    }
    (when: Mask => 12, r1: Gpr => 4, r2: Gpr => 0) { locr = rre(0xB9F2), locgr = rre(0xB9E2) }
    (when: Mask => 32, r1: Gpr => 36, value: i16 => 16) {
        lochi = split(0xEC42), locghi = split(0xEC46),
    }

    (r1: Gpr => 20, value: i16 => 0) {
        lhi = ri(0xA78), lghi = ri(0xA79), ahi = ri(0xA7A), aghi = ri(0xA7B), mhi = ri(0xA7C),
        mghi = ri(0xA7D), chi = ri(0xA7E), cghi = ri(0xA7F),
    }
    (r1: Gpr => 20, value: u16 => 0) { nill = ri(0xA57), oill = ri(0xA5B), tmll = ri(0xA71) }
    (r1: Gpr => 36, value: i32 => 0) {
        lgfi = ril(0xC01), msgfi = ril(0xC20), msfi = ril(0xC21), agfi = ril(0xC28),
        afi = ril(0xC29), cgfi = ril(0xC2C), cfi = ril(0xC2D),
    }
    (r1: Gpr => 36, value: u32 => 0) {
        xihf = ril(0xC06), xilf = ril(0xC07), iihf = ril(0xC08), iilf = ril(0xC09),
        nihf = ril(0xC0A), nilf = ril(0xC0B), oihf = ril(0xC0C), oilf = ril(0xC0D),
        llihf = ril(0xC0E), llilf = ril(0xC0F), clgfi = ril(0xC2E), clfi = ril(0xC2F),
    }
    (r1: Gpr => 36, r3: Gpr => 32, value: i16 => 16) { ahik = split(0xECD8), aghik = split(0xECD9) }
    (r1: Gpr => 36, r2: Gpr => 32, first: Unsigned<6> => 24, last: u8 => 16, rotate: Unsigned<6> => 8) {
        /// Rotates `r2` and inserts bits `first..=last` in `r1`; 128 added to `last` zeroes the rest.
        risbg = split(0xEC55),
        /// `risbg` without setting the condition code.
        risbgn = split(0xEC59),
        rosbg = split(0xEC56),
    }

    (r1: Gpr => 20, address: Indexed12 => 0) { la = 0x4100_0000, st = 0x5000_0000, l = 0x5800_0000 }
    (r1: Gpr => 36, address: Indexed20 => 8) {
        ltg = split(0xE302), lg = split(0xE304), ag = split(0xE308), sg = split(0xE309),
        msg = split(0xE30C), lt = split(0xE312), lgf = split(0xE314), llgf = split(0xE316),
        cg = split(0xE320), clg = split(0xE321), stg = split(0xE324), sty = split(0xE350),
        msy = split(0xE351), ny = split(0xE354), cly = split(0xE355), oy = split(0xE356),
        xy = split(0xE357), ly = split(0xE358), cy = split(0xE359), ay = split(0xE35A),
        sy = split(0xE35B), sthy = split(0xE370), lay = split(0xE371), stcy = split(0xE372),
        lb = split(0xE376), lhy = split(0xE378), ng = split(0xE380), og = split(0xE381),
        xg = split(0xE382), llgc = split(0xE390), llc = split(0xE394), llh = split(0xE395),
        lgh = split(0xE315), lgb = split(0xE377), llgh = split(0xE391),
    }
    (r1: Gpr => 36, r3: Gpr => 32, address: Based20 => 8) {
        lmg = split(0xEB04), stmg = split(0xEB24),
        /// Like every shift, it takes its count from the low six bits of the address.
        sllg = split(0xEB0D),
        srag = split(0xEB0A), srlg = split(0xEB0C), rllg = split(0xEB1C), srak = split(0xEBDC),
        srlk = split(0xEBDE), sllk = split(0xEBDF),
    }
    (address: Based12 => 0, value: u8 => 16) { tm = 0x9100_0000, mvi = 0x9200_0000, cli = 0x9500_0000 }
    (address: Based12 => 16, value: i16 => 0) {
        mvhhi = 0xE544 << 32, mvghi = 0xE548 << 32, mvhi = 0xE54C << 32,
    }

    (target: Rel16 => 0) { j = ri(0xA74) | 15 << 20 }
    (target: Rel32 => 0) { jg = ril(0xC04) | 15 << 36 }
    (when: Mask => 20, target: Rel16 => 0) { brc "j" = ri(0xA74) }
    (when: Mask => 36, target: Rel32 => 0) { brcl "jg" = ril(0xC04) }
    (r1: Gpr => 20, target: Rel16 => 0) { brct = ri(0xA76), brctg = ri(0xA77) }
    (r1: Gpr => 36, target: Rel32 => 0) {
        larl = ril(0xC00), brasl = ril(0xC05),
        /// The operand must be 8-aligned, which only the code's final placement can ensure.
        lgrl = ril(0xC48),
    }
    (when: Relation => 12, r1: Gpr => 36, r2: Gpr => 32, target: Rel16 => 16) {
        cgrj = split(0xEC64), clgrj = split(0xEC65), crj = split(0xEC76), clrj = split(0xEC77),
    }
    (when: Relation => 32, r1: Gpr => 36, value: i8 => 8, target: Rel16 => 16) {
        cgij = split(0xEC7C), cij = split(0xEC7E),
    }
    (when: Relation => 32, r1: Gpr => 36, value: u8 => 8, target: Rel16 => 16) {
        clgij = split(0xEC7D), clij = split(0xEC7F),
    }

    (f1: Fpr => 4, f2: Fpr => 0) {
        ldr = 0x2800, ldebr = rre(0xB304), cebr = rre(0xB309), aebr = rre(0xB30A),
        sebr = rre(0xB30B), debr = rre(0xB30D), meebr = rre(0xB317), cdbr = rre(0xB319),
        adbr = rre(0xB31A), sdbr = rre(0xB31B), mdbr = rre(0xB31C), ddbr = rre(0xB31D),
        ledbr = rre(0xB344), lcdfr = rre(0xB373),
    }
    (f1: Fpr => 4, r2: Gpr => 0) {
        cefbr = rre(0xB394), cdfbr = rre(0xB395), cegbr = rre(0xB3A4), cdgbr = rre(0xB3A5),
        ldgr = rre(0xB3C1),
    }
    (r1: Gpr => 4, f2: Fpr => 0) { lgdr = rre(0xB3CD) }
    (r1: Gpr => 4, rounding: Rounding => 12, f2: Fpr => 0) {
        cfebr = rre(0xB398), cfdbr = rre(0xB399), cgebr = rre(0xB3A8), cgdbr = rre(0xB3A9),
    }
    (f1: Fpr => 36, address: Indexed20 => 8) {
        ley = split(0xED64), ldy = split(0xED65), stey = split(0xED66), stdy = split(0xED67),
    }
}
