//! Java's types after erasure, and values of the primitive ones.

use super::{ClassId, ReferenceKind};
use std::hash::{Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Primitive {
    Boolean,
    Byte,
    Short,
    Char,
    Int,
    Long,
    Float,
    Double,
}

/// A class, declared or built in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Object,
    Declared(ClassId),
    /// Only as the element type of `main`'s parameter.
    String,
    /// The abstract `java.lang.ref.Reference`.
    AnyReference,
    Reference(ReferenceKind),
    ReferenceQueue,
    /// What a `@Check` or `@Run` method can ask about the invocation. It has no fields.
    TestInfo,
}

/// An erased type. The number counts array dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Primitive(Primitive, u8),
    Class(Class, u8),
}

/// How a value is held while it is computed with. Every type narrower than `int` is an `Int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueKind {
    Int,
    Long,
    Float,
    Double,
    Reference,
}

/// A constant. Two are equal if their bits are.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Null,
}

impl Primitive {
    pub const ALL: [Self; 8] = [
        Self::Boolean,
        Self::Byte,
        Self::Short,
        Self::Char,
        Self::Int,
        Self::Long,
        Self::Float,
        Self::Double,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Byte => "byte",
            Self::Short => "short",
            Self::Char => "char",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
        }
    }

    pub fn kind(self) -> ValueKind {
        match self {
            Self::Long => ValueKind::Long,
            Self::Float => ValueKind::Float,
            Self::Double => ValueKind::Double,
            _ => ValueKind::Int,
        }
    }

    /// `MIN_VALUE` and `MAX_VALUE`. The first is the least positive `float` or `double`.
    pub fn limits(self) -> [Value; 2] {
        match self {
            Self::Boolean => [0, 1].map(Value::Int),
            Self::Byte => [i8::MIN.into(), i8::MAX.into()].map(Value::Int),
            Self::Short => [i16::MIN.into(), i16::MAX.into()].map(Value::Int),
            Self::Char => [0, u16::MAX.into()].map(Value::Int),
            Self::Int => [i32::MIN, i32::MAX].map(Value::Int),
            Self::Long => [i64::MIN, i64::MAX].map(Value::Long),
            Self::Float => [f32::from_bits(1), f32::MAX].map(Value::Float),
            Self::Double => [f64::from_bits(1), f64::MAX].map(Value::Double),
        }
    }

    pub fn is_integral(self) -> bool {
        (Self::Byte..=Self::Long).contains(&self)
    }
}

impl Class {
    const BUILT_IN: [(&str, Self); 8] = [
        ("Object", Self::Object),
        ("String", Self::String),
        ("Reference", Self::AnyReference),
        ("SoftReference", Self::Reference(ReferenceKind::Soft)),
        ("WeakReference", Self::Reference(ReferenceKind::Weak)),
        ("PhantomReference", Self::Reference(ReferenceKind::Phantom)),
        ("ReferenceQueue", Self::ReferenceQueue),
        ("TestInfo", Self::TestInfo),
    ];
}

impl Type {
    pub const INT: Self = Self::Primitive(Primitive::Int, 0);
    pub const OBJECT: Self = Self::Class(Class::Object, 0);

    pub fn primitive(self) -> Option<Primitive> {
        match self {
            Self::Primitive(primitive, 0) => Some(primitive),
            _ => None,
        }
    }

    pub fn kind(self) -> ValueKind {
        self.primitive().map_or(ValueKind::Reference, Primitive::kind)
    }

    pub fn dimensions(self) -> u8 {
        let (Self::Primitive(_, dimensions) | Self::Class(_, dimensions)) = self;
        dimensions
    }

    pub fn with_dimensions(self, dimensions: u8) -> Self {
        match self {
            Self::Primitive(primitive, _) => Self::Primitive(primitive, dimensions),
            Self::Class(class, _) => Self::Class(class, dimensions),
        }
    }

    /// The element type, if this is an array.
    pub fn element(self) -> Option<Self> {
        Some(self.with_dimensions(self.dimensions().checked_sub(1)?))
    }

    pub fn is_subtype_of(self, other: Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::Primitive(_, have), Self::Class(Class::Object, want)) => have > want,
            (Self::Class(_, have), Self::Class(Class::Object, want)) => have >= want,
            (Self::Class(Class::Reference(_), have), Self::Class(Class::AnyReference, want)) => {
                have == want
            }
            _ => false,
        }
    }

    /// Whether no other type is a subtype of this one.
    pub fn is_exact(self) -> bool {
        !matches!(self, Self::Class(Class::Object | Class::AnyReference, _))
    }

    pub fn name<'a>(self, declared: impl FnOnce(ClassId) -> &'a str) -> String {
        let base = match self {
            Self::Primitive(primitive, _) => primitive.name(),
            Self::Class(Class::Declared(class), _) => declared(class),
            Self::Class(class, _) => (Class::BUILT_IN.iter())
                .find_map(|&(name, each)| (each == class).then_some(name))
                .expect("every other class is built in"),
        };
        base.to_owned() + &"[]".repeat(self.dimensions().into())
    }
}

impl Value {
    pub fn zero(kind: ValueKind) -> Self {
        Self::from_bits(kind, 0)
    }

    pub fn kind(self) -> ValueKind {
        match self {
            Self::Int(_) => ValueKind::Int,
            Self::Long(_) => ValueKind::Long,
            Self::Float(_) => ValueKind::Float,
            Self::Double(_) => ValueKind::Double,
            Self::Null => ValueKind::Reference,
        }
    }

    /// The value as a machine word: an `int` sign-extended, a `float` in the low half.
    pub fn bits(self) -> u64 {
        match self {
            Self::Int(value) => value as u64,
            Self::Long(value) => value as u64,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
            Self::Null => 0,
        }
    }

    /// The inverse of [`Value::bits`].
    pub fn from_bits(kind: ValueKind, bits: u64) -> Self {
        match kind {
            ValueKind::Int => Self::Int(bits as i32),
            ValueKind::Long => Self::Long(bits as i64),
            ValueKind::Float => Self::Float(f32::from_bits(bits as u32)),
            ValueKind::Double => Self::Double(f64::from_bits(bits)),
            ValueKind::Reference => Self::Null,
        }
    }

    /// The `float` nearest to a `long`. On emulated ppc64le, Rust's own cast rounds twice, by way
    /// of a `double`. So the bits that a `double` would lose are first gathered in one it keeps.
    pub fn nearest_float(long: i64) -> Self {
        const LOST: i64 = 0x7FF;
        let is_exact = long.unsigned_abs() >> f64::MANTISSA_DIGITS == 0 || long & LOST == 0;
        Self::Float(if is_exact { long } else { long & !LOST | (LOST + 1) } as f32)
    }

    /// The value of an `int` or a `long`.
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Long(value) => Some(value),
            _ => None,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.bits() == other.bits()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::Value;

    #[test]
    fn a_long_near_a_tie_rounds_once() {
        let tie = (1 << 62) + (1 << 38);
        for (long, bits) in [
            (tie - 1, 0x5E80_0000),
            (tie, 0x5E80_0000),
            (tie + 1, 0x5E80_0001),
            (i64::MAX, 0x5F00_0000),
        ] {
            assert_eq!(Value::nearest_float(long).bits(), bits);
            assert_eq!(Value::nearest_float(-long).bits(), bits | 1 << 31);
        }
    }
}
