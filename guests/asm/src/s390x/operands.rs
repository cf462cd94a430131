//! s390x registers, addresses and conditions.

use std::ops::Not;

use crate::operand::{Field, Operand, in_range, low_bits, registers};
use crate::{OperandError, Relative};

registers!(
    /// A general register.
    Gpr, "%r", 16,
    R0 = 0 R1 = 1 R2 = 2 R3 = 3 R4 = 4 R5 = 5 R6 = 6 R7 = 7 R8 = 8 R9 = 9 R10 = 10 R11 = 11
    R12 = 12 R13 = 13 R14 = 14 R15 = 15
);
registers!(
    /// A floating-point register. A `float` occupies its high half.
    Fpr, "%f", 16,
    F0 = 0 F1 = 1 F2 = 2 F4 = 4 F6 = 6 F15 = 15
);

/// ±64 KiB, in halfwords.
pub type Rel16 = Relative<16, 2>;
/// ±4 GiB, in halfwords.
pub type Rel32 = Relative<32, 2>;

/// The even register of an even/odd pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair(Gpr);

impl Pair {
    pub const R0_R1: Self = Self(R0);

    pub fn new(even: Gpr) -> Result<Self, OperandError> {
        crate::operand::aligned("register pair", even.0.into(), 2).map(|_| Self(even))
    }
}

impl Field for Pair {
    fn bits(self) -> u64 {
        self.0.bits()
    }
    fn operand(self) -> Operand {
        self.0.operand()
    }
    fn samples() -> Vec<Self> {
        [R0, R14, R6].map(Self).into()
    }
}

/// A storage operand. `BITS` is 12 for an unsigned displacement and 20 for a signed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<const BITS: u32, const INDEXED: bool> {
    displacement: i32,
    index: u8,
    base: u8,
}

pub type Based12 = Address<12, false>;
pub type Based20 = Address<20, false>;
pub type Indexed12 = Address<12, true>;
pub type Indexed20 = Address<20, true>;

fn address_register(register: Gpr) -> Result<u8, OperandError> {
    if register == R0 { Err(OperandError::ZeroRegister) } else { Ok(register.0) }
}

impl<const BITS: u32, const INDEXED: bool> Address<BITS, INDEXED> {
    const MIN: i64 = if BITS == 12 { 0 } else { -(1 << 19) };
    const MAX: i64 = Self::MIN + (1 << BITS) - 1;

    pub fn new(base: Gpr, displacement: i64) -> Result<Self, OperandError> {
        Ok(Self { base: address_register(base)?, ..Self::absolute(displacement)? })
    }

    /// A displacement with no register, such as a constant shift count.
    pub fn absolute(displacement: i64) -> Result<Self, OperandError> {
        let displacement = in_range("displacement", displacement, Self::MIN..=Self::MAX)? as i32;
        Ok(Self { displacement, index: 0, base: 0 })
    }
}

impl<const BITS: u32> Address<BITS, true> {
    pub fn indexed(base: Gpr, index: Gpr, displacement: i64) -> Result<Self, OperandError> {
        Ok(Self { index: address_register(index)?, ..Self::new(base, displacement)? })
    }
}

impl<const BITS: u32, const INDEXED: bool> Field for Address<BITS, INDEXED> {
    fn bits(self) -> u64 {
        let displacement = low_bits(self.displacement.into(), BITS);
        let short = u64::from(self.index << 4 | self.base) << 12 | displacement & 0xFFF;
        // A long displacement keeps its high byte after the low twelve bits.
        short << (BITS - 12) | displacement >> 12
    }
    fn operand(self) -> Operand {
        let Self { displacement, index, base } = self;
        Operand::Address { prefix: "%r", displacement, index, base }
    }
    fn samples() -> Vec<Self> {
        [(Self::MIN, 15, 1), (Self::MAX, 3, 15), (Self::MAX / 7, 0, 6)]
            .map(|(displacement, index, base)| Self {
                displacement: displacement as i32,
                index: if INDEXED { index } else { 0 },
                base,
            })
            .into()
    }
}

/// A set of condition codes, neither empty nor full. The names are for a preceding compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask(u8);

impl Mask {
    pub const EQUAL: Self = Self(8);
    pub const LOW: Self = Self(4);
    pub const HIGH: Self = Self(2);
    /// Condition code 3: an overflow, or a comparison with NaN.
    pub const UNORDERED: Self = Self(1);
    pub const NOT_EQUAL: Self = Self(7);
    pub const LOW_OR_EQUAL: Self = Self(12);
    pub const HIGH_OR_EQUAL: Self = Self(10);

    pub fn new(bits: u8) -> Result<Self, OperandError> {
        in_range("condition mask", bits.into(), 1..=14).map(|_| Self(bits))
    }
}

impl Not for Mask {
    type Output = Self;
    fn not(self) -> Self {
        Self(self.0 ^ 15)
    }
}

impl Field for Mask {
    fn bits(self) -> u64 {
        self.0.into()
    }
    fn operand(self) -> Operand {
        const NAMES: [&str; 14] =
            ["o", "h", "nle", "l", "nhe", "lh", "ne", "e", "nlh", "he", "nl", "le", "nh", "no"];
        Operand::Suffix(NAMES[usize::from(self.0) - 1])
    }
    fn samples() -> Vec<Self> {
        (1..=14).map(Self).collect()
    }
}

/// The condition of a compare-and-branch, which has no unordered outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Eq = 8,
    Ne = 6,
    Lt = 4,
    Le = 12,
    Gt = 2,
    Ge = 10,
}

impl From<Relation> for Mask {
    fn from(relation: Relation) -> Self {
        Self(relation as u8)
    }
}

impl Field for Relation {
    fn bits(self) -> u64 {
        Mask::from(self).bits()
    }
    fn operand(self) -> Operand {
        Mask::from(self).operand()
    }
    fn samples() -> Vec<Self> {
        vec![Self::Eq, Self::Ne, Self::Lt, Self::Le, Self::Gt, Self::Ge]
    }
}

/// How a conversion to an integer rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven = 4,
    TowardZero = 5,
    Up = 6,
    Down = 7,
}

impl Field for Rounding {
    fn bits(self) -> u64 {
        self as u64
    }
    fn operand(self) -> Operand {
        Operand::Number(self as i64)
    }
    fn samples() -> Vec<Self> {
        vec![Self::NearestEven, Self::TowardZero, Self::Up, Self::Down]
    }
}
