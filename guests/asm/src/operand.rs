//! Operand types that both instruction sets share, and what the encoders ask of an operand.

use std::fmt;
use std::ops::RangeInclusive;

/// A value that an instruction's field cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OperandError {
    #[error("{what} {value} is outside {range:?}")]
    OutOfRange { what: &'static str, value: i64, range: RangeInclusive<i64> },
    #[error("{what} {value} is not a multiple of {alignment}")]
    Misaligned { what: &'static str, value: i64, alignment: i64 },
    #[error("r0 means zero in an address; use another register")]
    ZeroRegister,
}

pub(crate) fn in_range(
    what: &'static str,
    value: i64,
    range: RangeInclusive<i64>,
) -> Result<i64, OperandError> {
    if range.contains(&value) {
        Ok(value)
    } else {
        Err(OperandError::OutOfRange { what, value, range })
    }
}

pub(crate) fn aligned(what: &'static str, value: i64, alignment: i64) -> Result<i64, OperandError> {
    if value % alignment == 0 {
        Ok(value)
    } else {
        Err(OperandError::Misaligned { what, value, alignment })
    }
}

/// The low `width` bits of a two's complement value.
pub(crate) const fn low_bits(value: i64, width: u32) -> u64 {
    value as u64 & ((1 << width) - 1)
}

/// Something that fills a field of an instruction.
pub(crate) trait Field: Copy {
    /// The field's contents, not yet shifted into place.
    fn bits(self) -> u64;
    fn operand(self) -> Operand;
    /// Values for checking encodings, among them both ends of the range.
    fn samples() -> Vec<Self>;
}

/// An operand as the listing shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(&'static str, u8),
    Number(i64),
    Relative(i64),
    /// Register number zero stands for no register.
    Address {
        prefix: &'static str,
        displacement: i32,
        index: u8,
        base: u8,
    },
    /// A condition, which is written as part of the mnemonic.
    Suffix(&'static str),
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(prefix, number) => write!(f, "{prefix}{number}"),
            Self::Number(value) => write!(f, "{value}"),
            Self::Relative(distance) => write!(f, ".{distance:+}"),
            Self::Suffix(text) => f.write_str(text),
            Self::Address { prefix, displacement, index, base } => match (index, base) {
                (0, 0) => write!(f, "{displacement}"),
                (0, _) => write!(f, "{displacement}({prefix}{base})"),
                _ => write!(f, "{displacement}({prefix}{index},{prefix}{base})"),
            },
        }
    }
}

macro_rules! integer_fields {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn bits(self) -> u64 {
                low_bits(self.into(), Self::BITS)
            }
            fn operand(self) -> Operand {
                Operand::Number(self.into())
            }
            fn samples() -> Vec<Self> {
                vec![Self::MIN, Self::MAX, Self::MAX / 3, Self::MIN / 5 + 1]
            }
        }
    )*};
}
integer_fields!(i8, u8, i16, u16, i32, u32);

/// An unsigned immediate of fewer than eight bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsigned<const BITS: u32>(u8);

impl<const BITS: u32> Unsigned<BITS> {
    const MAX: u8 = (1 << BITS) - 1;

    pub fn new(value: i64) -> Result<Self, OperandError> {
        in_range("immediate", value, 0..=Self::MAX.into()).map(Self::wrapping)
    }

    /// The value modulo `2^BITS`, which is how shift and rotate counts behave.
    pub const fn wrapping(value: i64) -> Self {
        Self(low_bits(value, BITS) as u8)
    }

    /// A literal, checked at compile time.
    pub const fn of<const VALUE: u8>() -> Self {
        const { assert!(VALUE <= Self::MAX) };
        Self(VALUE)
    }

    pub(crate) fn complement(self) -> Self {
        Self(Self::MAX - self.0)
    }

    pub(crate) fn negated(self) -> Self {
        Self::wrapping(-i64::from(self.0))
    }
}

impl<const BITS: u32> Field for Unsigned<BITS> {
    fn bits(self) -> u64 {
        self.0.into()
    }
    fn operand(self) -> Operand {
        Operand::Number(self.0.into())
    }
    fn samples() -> Vec<Self> {
        [0, Self::MAX, Self::MAX / 3, Self::MAX - Self::MAX / 5].map(Self).into()
    }
}

/// A distance in bytes from the first byte of the instruction that holds it, stored as `BITS`
/// signed bits that count units of `UNIT` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relative<const BITS: u32, const UNIT: i64>(i64);

impl<const BITS: u32, const UNIT: i64> Relative<BITS, UNIT> {
    pub const REACH: RangeInclusive<i64> = -(UNIT << (BITS - 1))..=(UNIT << (BITS - 1)) - UNIT;

    pub fn new(distance: i64) -> Result<Self, OperandError> {
        aligned("distance", in_range("distance", distance, Self::REACH)?, UNIT).map(Self)
    }

    /// A literal, checked at compile time.
    pub const fn of<const DISTANCE: i64>() -> Self {
        const {
            assert!(DISTANCE % UNIT == 0);
            assert!(*Self::REACH.start() <= DISTANCE && DISTANCE <= *Self::REACH.end());
        };
        Self(DISTANCE)
    }

    /// Reads the field back from the low `BITS` bits of `field`.
    pub fn decode(field: u64) -> Self {
        Self(((field << (64 - BITS)) as i64 >> (64 - BITS)) * UNIT)
    }

    pub fn distance(self) -> i64 {
        self.0
    }
}

impl<const BITS: u32, const UNIT: i64> Field for Relative<BITS, UNIT> {
    fn bits(self) -> u64 {
        low_bits(self.0 / UNIT, BITS)
    }
    fn operand(self) -> Operand {
        Operand::Relative(self.0)
    }
    fn samples() -> Vec<Self> {
        [*Self::REACH.start(), *Self::REACH.end(), -UNIT, 0x124].map(Self).into()
    }
}

/// Defines a register file of `$count` registers, with a constant for each name given.
macro_rules! registers {
    ($(#[$doc:meta])* $type:ident, $prefix:literal, $count:literal $(, $($name:ident = $number:literal)*)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(u8);

        $($(pub const $name: $type = $type($number);)*)?

        impl $type {
            pub fn new(number: usize) -> Result<Self, $crate::OperandError> {
                $crate::operand::in_range("register", number as i64, 0..=$count - 1)
                    .map(|number| Self(number as u8))
            }

            pub const fn number(self) -> u8 {
                self.0
            }
        }

        impl $crate::operand::Field for $type {
            fn bits(self) -> u64 {
                self.0.into()
            }
            fn operand(self) -> $crate::operand::Operand {
                $crate::operand::Operand::Register($prefix, self.0)
            }
            fn samples() -> Vec<Self> {
                [1, $count - 1, 2, $count / 2, 5].map(Self).into()
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::operand::Field::operand(*self).fmt(f)
            }
        }
    };
}
pub(crate) use registers;
