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
        // Rust's case tables are newer, so they only decide the few cased symbols and marks.
        match (self, get_general_category(c)) {
            (Self::Digit, category) => category == DecimalNumber,
            (_, Unassigned) => false,
            (Self::LowerCase, LowercaseLetter) | (Self::UpperCase, UppercaseLetter) => true,
            (Self::LowerCase, _) => c.is_lowercase() && !matches!(c, '\u{10FC}' | '\u{AB69}'),
            (Self::UpperCase, _) => c.is_uppercase(),
            (Self::Whitespace, SpaceSeparator | LineSeparator | ParagraphSeparator) => {
                !matches!(c, '\u{A0}' | '\u{2007}' | '\u{202F}')
            }
            (Self::Whitespace, _) => matches!(c, '\t'..='\r' | '\u{1C}'..='\u{1F}'),
        }
    }
}
