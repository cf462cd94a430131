//! The general path of the `Character` predicates, for every code point of Unicode 13.
//!
//! It shares nothing with the intrinsics, so that the interpreter can judge them.

use crate::CharacterClass;
use unicode_general_category::{GeneralCategory, get_general_category};

impl CharacterClass {
    pub const ALL: [Self; 4] = [Self::Digit, Self::LowerCase, Self::UpperCase, Self::Whitespace];

    pub fn contains(self, code_point: i32) -> bool {
        use GeneralCategory::*;
        let Some(c) = char::from_u32(code_point as u32) else {
            return false;
        };
        // The case methods of `char` will not do: they follow the toolchain's Unicode version.
        match (self, get_general_category(c)) {
            (Self::Digit, category) => category == DecimalNumber,
            (Self::LowerCase, category) => category == LowercaseLetter || is_other_lowercase(c),
            (Self::UpperCase, category) => category == UppercaseLetter || is_other_uppercase(c),
            (Self::Whitespace, SpaceSeparator | LineSeparator | ParagraphSeparator) => {
                !matches!(c, '\u{A0}' | '\u{2007}' | '\u{202F}')
            }
            (Self::Whitespace, _) => matches!(c, '\t'..='\r' | '\u{1C}'..='\u{1F}'),
        }
    }
}

/// Unicode 13's property `Other_Lowercase`.
#[rustfmt::skip]
fn is_other_lowercase(c: char) -> bool {
    matches!(
        u32::from(c),
        0xAA | 0xBA | 0x2B0..=0x2B8 | 0x2C0..=0x2C1 | 0x2E0..=0x2E4 | 0x345 | 0x37A
            | 0x1D2C..=0x1D6A | 0x1D78 | 0x1D9B..=0x1DBF | 0x2071 | 0x207F | 0x2090..=0x209C
            | 0x2170..=0x217F | 0x24D0..=0x24E9 | 0x2C7C..=0x2C7D | 0xA69C..=0xA69D | 0xA770
            | 0xA7F8..=0xA7F9 | 0xAB5C..=0xAB5F
    )
}

/// Unicode 13's property `Other_Uppercase`.
fn is_other_uppercase(c: char) -> bool {
    matches!(
        u32::from(c),
        0x2160..=0x216F | 0x24B6..=0x24CF | 0x1F130..=0x1F149 | 0x1F150..=0x1F169 | 0x1F170..=0x1F189
    )
}
