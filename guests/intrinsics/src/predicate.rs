//! What the predicates mean, and their portable forms.

use std::sync::OnceLock;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Predicate {
    Digit,
    LowerCase,
    UpperCase,
    Whitespace,
}

impl Predicate {
    pub const ALL: [Self; 4] = [Self::Digit, Self::LowerCase, Self::UpperCase, Self::Whitespace];

    /// Java's answer for any `int`.
    #[inline]
    pub fn test(self, code_point: i32) -> bool {
        self.guarded(code_point, |byte| self.test_latin1(byte))
    }

    #[inline]
    pub fn test_latin1(self, byte: u8) -> bool {
        self.table()[usize::from(byte)] != 0
    }

    /// 1 for each Latin-1 member, 0 for the rest.
    #[inline]
    pub fn table(self) -> &'static [u8; 256] {
        static TABLES: [[u8; 256]; 4] = {
            let mut tables = [[0; 256]; 4];
            let mut entry = 0;
            while entry < 4 * 256 {
                let (which, byte) = (entry / 256, entry % 256);
                tables[which][byte] = within(Predicate::ALL[which].ranges(), byte as u8) as u8;
                entry += 1;
            }
            tables
        };
        &TABLES[self as usize]
    }

    /// The Latin-1 members, as inclusive ranges.
    pub(crate) const fn ranges(self) -> &'static [(u8, u8)] {
        match self {
            Self::Digit => &[(0x30, 0x39)],
            Self::LowerCase => &[
                (0x61, 0x7A),
                (0xAA, 0xAA),
                (0xB5, 0xB5),
                (0xBA, 0xBA),
                (0xDF, 0xF6),
                (0xF8, 0xFF),
            ],
            Self::UpperCase => &[(0x41, 0x5A), (0xC0, 0xD6), (0xD8, 0xDE)],
            Self::Whitespace => &[(0x09, 0x0D), (0x1C, 0x20)],
        }
    }

    /// Bit `n` says whether `first + n` is a Latin-1 member.
    pub(crate) fn window(self, first: u8) -> u64 {
        let members = self.table().iter().skip(first.into()).take(64);
        members.rev().fold(0, |bits, &member| bits << 1 | u64::from(member))
    }

    /// The Latin-1 guard. An intrinsic sees only a low byte, so all else must go the general way.
    #[inline]
    pub(crate) fn guarded(self, code_point: i32, latin1: impl FnOnce(u8) -> bool) -> bool {
        u8::try_from(code_point).map_or_else(|_| self.test_unicode(code_point), latin1)
    }

    #[cold]
    fn test_unicode(self, code_point: i32) -> bool {
        static CLASSES: [OnceLock<ClassUnicode>; 4] = [const { OnceLock::new() }; 4];
        let ranges = CLASSES[self as usize].get_or_init(|| self.unicode_class()).ranges();
        char::from_u32(code_point as u32).is_some_and(|c| {
            let candidate = ranges.get(ranges.partition_point(|range| range.end() < c));
            candidate.is_some_and(|range| range.start() <= c)
        })
    }

    fn unicode_class(self) -> ClassUnicode {
        let definition = match self {
            Self::Digit => r"\p{Decimal_Number}",
            Self::LowerCase => r"\p{Lowercase}",
            Self::UpperCase => r"\p{Uppercase}",
            // Java leaves out the spaces that forbid a line break.
            Self::Whitespace => r"[\p{Separator}\x09-\x0D\x1C-\x1F--\xA0\u2007\u202F]",
        };
        match regex_syntax::Parser::new().parse(definition).map(|hir| hir.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => class,
            other => unreachable!("{definition} is a character class, not {other:?}"),
        }
    }
}

/// `isDigit` for Latin-1 with neither a table nor an intrinsic.
#[inline]
pub const fn is_digit_by_range(byte: u8) -> bool {
    byte.wrapping_sub(b'0') < 10
}

const fn within(ranges: &[(u8, u8)], byte: u8) -> bool {
    match ranges {
        [] => false,
        [(low, high), rest @ ..] => *low <= byte && byte <= *high || within(rest, byte),
    }
}
