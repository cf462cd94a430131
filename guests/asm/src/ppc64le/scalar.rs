//! The branch, fixed-point and floating-point instructions of ppc64le, grouped by format.

use super::operands::*;
use crate::Unsigned;
use crate::table::instructions;

const fn primary(opcode: u64) -> u64 {
    opcode << 26
}

/// A primary opcode with an extended one, which ends just above the record bit.
pub(super) const fn extended(opcode: u64, extension: u64) -> u64 {
    primary(opcode) | extension << 1
}

const fn x(extension: u64) -> u64 {
    extended(31, extension)
}

/// Makes a compare look at doublewords.
const WIDE: u64 = 1 << 21;

instructions! { Ppc64le;
    () {
        nop = primary(24), blr = 0x4E80_0020, bctr = 0x4E80_0420, bctrl = 0x4E80_0421,
        sync = x(598), isync = extended(19, 150), trap = 0x7FE0_0008,
        /// Puts the address of the next instruction in the link register, in the one way that
        /// does not disturb return prediction.
        link_next "bcl 20,31,.+4" = 0x429F_0005,
    }
    (target: Rel24 => 2) { b = primary(18), bl = primary(18) | 1 }
    (when: Condition => 16, field: Cr => 18, target: Rel14 => 2) { bc "b" = primary(16) }
    (target: Rel14 => 2) { bdnz = primary(16) | 16 << 21 }
    (register: Gpr => 21) {
        mflr = 0x7C08_02A6, mtlr = 0x7C08_03A6, mtctr = 0x7C09_03A6, mfcr = x(19),
    }
    (ra: Base => 16, rb: Gpr => 11) { dcbst = x(54), icbi = x(982) }

    (rt: Gpr => 21, value: i16 => 0) { li = primary(14), lis = primary(15) }
    (rt: Gpr => 21, ra: Base => 16, value: i16 => 0) { addi = primary(14), addis = primary(15) }
    (rt: Gpr => 21, ra: Gpr => 16, value: i16 => 0) {
        mulli = primary(7), subfic = primary(8), addic = primary(12),
    }
    (ra: Gpr => 16, rs: Gpr => 21, value: u16 => 0) {
        ori = primary(24), oris = primary(25), xori = primary(26), xoris = primary(27),
        /// Also sets cr0, as does `andis`.
        andi "andi." = primary(28),
        andis "andis." = primary(29),
    }
    (rt: Gpr => 21, ra: Gpr => 16, rb: Gpr => 11) {
        /// `rt = rb - ra`.
        subf = x(40),
        subfc = x(8), subfe = x(136), add = x(266), mulhdu = x(9), mulhd = x(73), mulhw = x(75),
        mulld = x(233), mullw = x(235), divd = x(489), divw = x(491),
        /// POWER9.
        modsd = x(777),
        /// POWER9.
        modsw = x(779),
    }
    (rt: Gpr => 21, ra: Gpr => 16) { neg = x(104), addze = x(202) }
    (ra: Gpr => 16, rs: Gpr => 21, rb: Gpr => 11) {
        and = x(28), andc = x(60), nor = x(124), xor = x(316), or = x(444), slw = x(24),
        sld = x(27), srw = x(536), srd = x(539), sraw = x(792), srad = x(794), cmpb = x(508),
        /// Each byte of `rs` picks a bit of `rb`, from the top, or zero if it is above 63.
        bpermd = x(252),
    }
    (ra: Gpr => 16, rs: Gpr => 21) {
        cntlzw = x(26), cntlzd = x(58), popcntd = x(506), extsh = x(922), extsb = x(954),
        extsw = x(986),
    }
    (ra: Gpr => 16, rs: Gpr => 21, count: Unsigned<5> => 11) { srawi = x(824) }
    (ra: Gpr => 16, rs: Gpr => 21, count: Shift6 => 0) { sradi = x(826) }
    (ra: Gpr => 16, rs: Gpr => 21, rotate: Unsigned<5> => 11, first: Unsigned<5> => 6, last: Unsigned<5> => 1) {
        rlwimi = primary(20), rlwinm = primary(21),
    }
    (ra: Gpr => 16, rs: Gpr => 21, rotate: Shift6 => 0, bound: Bound6 => 0) {
        rldicl = primary(30), rldicr = primary(30) | 4, rldic = primary(30) | 8,
        rldimi = primary(30) | 12,
    }

    (field: Cr => 23, ra: Gpr => 16, value: i16 => 0) {
        cmpwi = primary(11), cmpdi = primary(11) | WIDE,
    }
    (field: Cr => 23, ra: Gpr => 16, value: u16 => 0) {
        cmplwi = primary(10), cmpldi = primary(10) | WIDE,
    }
    (field: Cr => 23, ra: Gpr => 16, rb: Gpr => 11) {
        cmpw = x(0), cmpd = x(0) | WIDE, cmplw = x(32), cmpld = x(32) | WIDE,
        /// POWER9. Sets GT if the low byte of `ra` equals any byte of `rb`.
        cmpeqb = x(224),
    }
    (field: Cr => 23, two_ranges: Unsigned<1> => 21, ra: Gpr => 16, rb: Gpr => 11) {
        /// POWER9. Sets GT if the low byte of `ra` is in a range of `rb`, whose low word holds
        /// `high2, low2, high1, low1`.
        cmprb = x(192),
    }
    (rt: Gpr => 21, field: Cr => 18) {
        /// POWER9. Gives -1 for LT, else 1 for GT, else 0.
        setb = x(128),
    }
    (rt: Gpr => 21, if_set: Base => 16, if_clear: Gpr => 11, bit: CrBit => 6) { isel = x(15) }
    (bt: CrBit => 21, ba: CrBit => 16, bb: CrBit => 11) {
        crnor = extended(19, 33), crandc = extended(19, 129), crand = extended(19, 257),
        crorc = extended(19, 417), cror = extended(19, 449),
    }

    (register: Gpr => 21, address: AddressD => 0) {
        lwz = primary(32), lbz = primary(34), stw = primary(36), stb = primary(38),
        lhz = primary(40), lha = primary(42), sth = primary(44),
    }
    (register: Gpr => 21, address: AddressDs => 0) {
        ld = primary(58), lwa = primary(58) | 2, std = primary(62), stdu = primary(62) | 1,
    }
    (register: Gpr => 21, ra: Base => 16, rb: Gpr => 11) {
        ldx = x(21), lwzx = x(23), lbzx = x(87), stdx = x(149), stwx = x(151), stdux = x(181),
        stbx = x(215), lhzx = x(279), lwax = x(341), lhax = x(343), sthx = x(407),
    }
    (register: Fpr => 21, address: AddressD => 0) {
        lfs = primary(48), lfd = primary(50), stfs = primary(52), stfd = primary(54),
    }
    (register: Fpr => 21, ra: Base => 16, rb: Gpr => 11) {
        lfsx = x(535), lfdx = x(599), stfsx = x(663), stfdx = x(727),
    }

    (frt: Fpr => 21, fra: Fpr => 16, frb: Fpr => 11) {
        fdivs = extended(59, 18), fsubs = extended(59, 20), fadds = extended(59, 21),
        fdiv = extended(63, 18), fsub = extended(63, 20), fadd = extended(63, 21),
    }
    (frt: Fpr => 21, fra: Fpr => 16, frc: Fpr => 6) {
        fmuls = extended(59, 25), fmul = extended(63, 25),
    }
    (frt: Fpr => 21, frb: Fpr => 11) {
        frsp = extended(63, 12), fctiwz = extended(63, 15), fneg = extended(63, 40),
        fmr = extended(63, 72), fctidz = extended(63, 815), fcfid = extended(63, 846),
        fcfids = extended(59, 846),
        /// Leaves the bits of the `float` in the highest word of `frt`.
        xscvdpspn = extended(60, 534),
    }
    (field: Cr => 23, fra: Fpr => 16, frb: Fpr => 11) { fcmpu = extended(63, 0) }
    (frt: Fpr => 21, ra: Gpr => 16) { mtvsrd = x(179), mtvsrwa = x(211) }
    (ra: Gpr => 16, frs: Fpr => 21) { mfvsrd = x(51), mfvsrwz = x(115) }
}
