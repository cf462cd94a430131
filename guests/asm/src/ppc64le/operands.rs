//! ppc64le registers, addresses and conditions.

use std::ops::Not;

use crate::operand::{Field, Operand, aligned, in_range, low_bits, registers};
use crate::{OperandError, Relative, Unsigned};

registers!(
    /// A general register.
    Gpr, "r", 32,
    R0 = 0 R1 = 1 R2 = 2 R3 = 3 R4 = 4 R5 = 5 R6 = 6 R7 = 7 R8 = 8 R9 = 9 R10 = 10 R11 = 11
    R12 = 12 R27 = 27 R28 = 28 R29 = 29 R30 = 30 R31 = 31
);
registers!(
    /// A floating-point register. It holds a `float` in double format.
    Fpr, "f", 32,
    F0 = 0 F1 = 1 F2 = 2
);
registers!(
    /// A field of the condition register. The ABI has callees preserve fields 2 to 4.
    Cr, "cr", 8,
    CR0 = 0 CR1 = 1 CR5 = 5 CR6 = 6 CR7 = 7
);

/// ±32 KiB, in words.
pub type Rel14 = Relative<14, 4>;
/// ±32 MiB, in words.
pub type Rel24 = Relative<24, 4>;

/// A general register in a position where r0 would read as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Base(Gpr);

impl Base {
    /// The constant zero.
    pub const ZERO: Self = Self(R0);

    pub fn new(register: Gpr) -> Result<Self, OperandError> {
        if register == R0 { Err(OperandError::ZeroRegister) } else { Ok(Self(register)) }
    }

    /// A register by its number, checked at compile time.
    pub const fn of<const NUMBER: u8>() -> Self {
        const { assert!(0 < NUMBER && NUMBER < 32) };
        Self(Gpr(NUMBER))
    }
}

impl Field for Base {
    fn bits(self) -> u64 {
        self.0.bits()
    }
    fn operand(self) -> Operand {
        if self == Self::ZERO { Operand::Number(0) } else { self.0.operand() }
    }
    fn samples() -> Vec<Self> {
        Gpr::samples().into_iter().map(Self).collect()
    }
}

/// A base register and a signed 16-bit displacement that is a multiple of `ALIGNMENT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<const ALIGNMENT: i64> {
    base: Gpr,
    displacement: i16,
}

/// The address of a D-form instruction.
pub type AddressD = Address<1>;
/// The address of a DS-form instruction, whose two lowest bits belong to the opcode.
pub type AddressDs = Address<4>;

impl<const ALIGNMENT: i64> Address<ALIGNMENT> {
    pub fn new(base: Gpr, displacement: i64) -> Result<Self, OperandError> {
        in_range("displacement", displacement, i16::MIN.into()..=i16::MAX.into())?;
        let displacement = aligned("displacement", displacement, ALIGNMENT)? as i16;
        Ok(Self { base: Base::new(base)?.0, displacement })
    }
}

impl<const ALIGNMENT: i64> Field for Address<ALIGNMENT> {
    fn bits(self) -> u64 {
        self.base.bits() << 16 | low_bits(self.displacement.into(), 16)
    }
    fn operand(self) -> Operand {
        let displacement = self.displacement.into();
        Operand::Address { prefix: "r", displacement, index: 0, base: self.base.0 }
    }
    fn samples() -> Vec<Self> {
        [(R3, i16::MIN), (R30, (0x8000 - ALIGNMENT) as i16), (R12, 0x124)]
            .map(|(base, displacement)| Self { base, displacement })
            .into()
    }
}

/// One of the four bits of a condition register field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    Lt,
    Gt,
    Eq,
    /// Summary overflow, or a comparison with NaN.
    Unordered,
}

const FLAGS: [Flag; 4] = [Flag::Lt, Flag::Gt, Flag::Eq, Flag::Unordered];

/// One bit of the condition register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CrBit(pub Cr, pub Flag);

impl Field for CrBit {
    fn bits(self) -> u64 {
        self.0.bits() << 2 | self.1 as u64
    }
    fn operand(self) -> Operand {
        Operand::Number(self.bits() as i64)
    }
    fn samples() -> Vec<Self> {
        Cr::samples().into_iter().zip(FLAGS).map(|(field, flag)| Self(field, flag)).collect()
    }
}

/// What a conditional branch asks of its condition register field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Set(Flag),
    Clear(Flag),
}

impl Not for Condition {
    type Output = Self;
    fn not(self) -> Self {
        match self {
            Self::Set(flag) => Self::Clear(flag),
            Self::Clear(flag) => Self::Set(flag),
        }
    }
}

impl Field for Condition {
    /// BO, and the low two bits of BI.
    fn bits(self) -> u64 {
        match self {
            Self::Set(flag) => 12 << 5 | flag as u64,
            Self::Clear(flag) => 4 << 5 | flag as u64,
        }
    }
    fn operand(self) -> Operand {
        Operand::Suffix(match self {
            Self::Set(flag) => ["lt", "gt", "eq", "so"][flag as usize],
            Self::Clear(flag) => ["ge", "le", "ne", "ns"][flag as usize],
        })
    }
    fn samples() -> Vec<Self> {
        [FLAGS.map(Self::Set), FLAGS.map(Self::Clear)].concat()
    }
}

/// Defines a six-bit operand whose highest bit is stored apart from the other five.
macro_rules! split_field {
    ($(#[$doc:meta])* $type:ident, low at $low:literal, high at $high:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $type(pub Unsigned<6>);

        impl Field for $type {
            fn bits(self) -> u64 {
                (self.0.bits() & 31) << $low | (self.0.bits() >> 5) << $high
            }
            fn operand(self) -> Operand {
                self.0.operand()
            }
            fn samples() -> Vec<Self> {
                Unsigned::samples().into_iter().map(Self).collect()
            }
        }
    };
}
split_field!(
    /// The count of a doubleword shift or rotate.
    Shift6, low at 11, high at 1
);
split_field!(
    /// Where the mask of a doubleword rotate begins or ends; bit 0 is the most significant.
    Bound6, low at 6, high at 5
);
