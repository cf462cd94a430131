//! The first step of reading Java: each `\uXXXX` becomes its character, even in a comment.

use crate::{MAX_SOURCE_BYTES, Result, beyond_limit, error};
use guest_program::Position;
use std::ops::Range;

/// A file's text with its Unicode escapes translated.
pub struct Source {
    pub(crate) text: String,
    escapes: Vec<Escape>,
}

struct Escape {
    /// Where its character is in the translated text.
    offset: usize,
    /// How many columns it took as written.
    width: u32,
    /// Half a surrogate pair is no Rust character, so U+FFFD stands in for it in the text.
    lone_surrogate: Option<u16>,
}

pub(crate) const START: Position = Position { line: 1, column: 1 };

impl Source {
    pub fn new(written: &str) -> Result<Self> {
        if written.len() > MAX_SOURCE_BYTES {
            return beyond_limit(
                START,
                format!("the file is larger than {} MiB", MAX_SOURCE_BYTES >> 20),
            );
        }
        let mut source = Self { text: String::with_capacity(written.len()), escapes: Vec::new() };
        let mut rest = written.strip_prefix('\u{FEFF}').unwrap_or(written);
        while let Some(backslash) = rest.find('\\') {
            source.text.push_str(&rest[..backslash]);
            rest = &rest[backslash..];
            let length = match rest.as_bytes().get(1) {
                Some(b'u') => source.translate(rest)?,
                // The second of two backslashes starts no escape.
                next => {
                    let length = 1 + usize::from(next == Some(&b'\\'));
                    source.text.push_str(&rest[..length]);
                    length
                }
            };
            rest = &rest[length..];
        }
        source.text.push_str(rest);
        Ok(source)
    }

    /// Adds the character of the escape, or pair of escapes, that starts `text`. Returns its length.
    fn translate(&mut self, text: &str) -> Result<usize> {
        let offset = self.text.len();
        let Some((unit, mut rest)) = unicode_escape(text) else {
            let position = self.position_after(START, 0..offset);
            return error(position, "`\\u` needs four hexadecimal digits, even in a comment");
        };
        let next = unicode_escape(rest);
        let character =
            char::decode_utf16([unit].into_iter().chain(next.map(|next| next.0))).next();
        let character = character.and_then(|decoded| decoded.ok());
        if let Some((_, after)) = next.filter(|_| character.is_some_and(|c| c.len_utf16() == 2)) {
            rest = after;
        }
        let length = text.len() - rest.len();
        let lone_surrogate = character.is_none().then_some(unit);
        self.escapes.push(Escape { offset, width: length as u32, lone_surrogate });
        self.text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
        Ok(length)
    }

    /// Each character in a part of the text, with its offset and the escape that it was written as.
    fn characters(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (usize, char, Option<&Escape>)> {
        let start = range.start;
        let first = self.escapes.partition_point(|escape| escape.offset < start);
        let mut escapes = self.escapes[first..].iter().peekable();
        self.text[range].char_indices().map(move |(index, c)| {
            (start + index, c, escapes.next_if(|escape| escape.offset == start + index))
        })
    }

    /// Where a part of the text ends in the file as written, if it starts at `position`.
    pub(crate) fn position_after(&self, mut position: Position, range: Range<usize>) -> Position {
        for (offset, c, escape) in self.characters(range) {
            match (c, escape) {
                (_, Some(escape)) => position.column += escape.width,
                ('\r', _) if self.text[offset + 1..].starts_with('\n') => {}
                ('\r' | '\n', _) => position = Position { line: position.line + 1, column: 1 },
                _ => position.column += 1,
            }
        }
        position
    }

    pub(crate) fn code_units(&self, range: Range<usize>) -> Vec<u16> {
        let mut units = Vec::new();
        for (_, c, escape) in self.characters(range) {
            match escape.and_then(|escape| escape.lone_surrogate) {
                Some(unit) => units.push(unit),
                None => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
            }
        }
        units
    }
}

/// The code unit of the escape that starts `text`, and what follows it.
fn unicode_escape(text: &str) -> Option<(u16, &str)> {
    let (digits, rest) = text.strip_prefix("\\u")?.trim_start_matches('u').split_at_checked(4)?;
    let unit = u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    Some((unit, rest))
}
