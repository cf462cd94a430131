//! Cuts source text into tokens.

use super::{Result, error, unsupported};
use crate::source::{START, Source};
use guest_program::Position;
use unicode_general_category::GeneralCategory::*;
use unicode_general_category::get_general_category;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Identifier,
    Keyword,
    Symbol,
    Number,
    Character,
    String,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub kind: TokenKind,
    /// As written, with any quotes.
    pub text: &'s str,
    /// Where it starts in the translated text.
    pub offset: usize,
    pub position: Position,
    pub follows_gap: bool,
}

/// Longest first.
const LONG_SYMBOLS: [&str; 25] = [
    ">>>=", ">>>", "<<=", ">>=", "...", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "->", "::",
];

/// All the tokens, the last being `End`.
pub fn tokens(source: &Source) -> Result<Vec<Token<'_>>> {
    let mut lexer = Lexer { source, rest: &source.text, position: START };
    let mut tokens = Vec::new();
    loop {
        let follows_gap = lexer.skip_gap()?;
        let (offset, position) = (lexer.offset(), lexer.position);
        let (kind, length) = lexer.measure_token()?;
        tokens.push(Token { kind, text: lexer.take(length), offset, position, follows_gap });
        if kind == TokenKind::End {
            return Ok(tokens);
        }
    }
}

struct Lexer<'s> {
    source: &'s Source,
    rest: &'s str,
    position: Position,
}

impl<'s> Lexer<'s> {
    fn offset(&self) -> usize {
        self.source.text.len() - self.rest.len()
    }

    fn take(&mut self, length: usize) -> &'s str {
        let start = self.offset();
        self.position = self.source.position_after(self.position, start..start + length);
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Skips white space and comments, and says whether there were any.
    fn skip_gap(&mut self) -> Result<bool> {
        let before = self.rest.len();
        loop {
            let length = match self.rest.as_bytes() {
                [b' ' | b'\t' | b'\x0C' | b'\r' | b'\n', ..] => 1,
                [b'/', b'/', ..] => self.rest.find(['\r', '\n']).unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => match self.rest[2..].find("*/") {
                    Some(end) => end + 4,
                    None => return error(self.position, "this comment is never closed"),
                },
                _ => return Ok(self.rest.len() < before),
            };
            self.take(length);
        }
    }

    fn measure_token(&self) -> Result<(TokenKind, usize)> {
        // Control-Z ends a file.
        let Some(first) = self.rest.chars().next().filter(|&c| c != '\x1A') else {
            return Ok((TokenKind::End, 0));
        };
        let second = self.rest.as_bytes().get(1).copied().unwrap_or(0);
        Ok(match first {
            '0'..='9' => (TokenKind::Number, self.measure_number()),
            '.' if second.is_ascii_digit() => (TokenKind::Number, self.measure_number()),
            '"' if self.rest.starts_with("\"\"\"") => {
                return unsupported(self.position, "a text block");
            }
            '"' => (TokenKind::String, self.measure_quoted(b'"')?),
            '\'' => (TokenKind::Character, self.measure_quoted(b'\'')?),
            '(' | ')' | '{' | '}' | '[' | ']' | ';' | ',' | '@' | '?' | '~' => {
                (TokenKind::Symbol, 1)
            }
            '.' | '<' | '>' | '=' | '!' | '&' | '|' | '+' | '-' | '*' | '/' | '%' | '^' | ':' => {
                let long = (second.is_ascii_punctuation())
                    .then(|| LONG_SYMBOLS.iter().find(|&&s| self.rest.starts_with(s)));
                (TokenKind::Symbol, long.flatten().map_or(1, |s| s.len()))
            }
            _ if is_word_start(first) => self.measure_word()?,
            _ => {
                let message = format!("illegal character {first:?} (U+{:04X})", first as u32);
                return error(self.position, message);
            }
        })
    }

    fn measure_word(&self) -> Result<(TokenKind, usize)> {
        let length = self.rest.find(|c| !is_word_part(c)).unwrap_or(self.rest.len());
        let (word, after) = self.rest.split_at(length);
        if after.starts_with(is_invisible) {
            return unsupported(self.position, "an invisible character in a name");
        }
        Ok((if is_keyword(word) { TokenKind::Keyword } else { TokenKind::Identifier }, length))
    }

    fn measure_number(&self) -> usize {
        let bytes = self.rest.as_bytes();
        let exponent = match bytes {
            [b'0', b'x' | b'X', ..] => b'p',
            _ => b'e',
        };
        let mut length = 1;
        while let Some(&byte) = bytes.get(length)
            && (byte.is_ascii_alphanumeric()
                || matches!(byte, b'_' | b'.')
                || (matches!(byte, b'+' | b'-') && bytes[length - 1] | 0x20 == exponent))
        {
            length += 1;
        }
        length
    }

    fn measure_quoted(&self, quote: u8) -> Result<usize> {
        let mut length = 1;
        loop {
            match self.rest.as_bytes().get(length) {
                None | Some(b'\r' | b'\n') => {
                    return error(self.position, "this literal is never closed");
                }
                Some(b'\\') => length += 2,
                Some(&byte) if byte == quote => return Ok(length + 1),
                Some(_) => length += 1,
            }
        }
    }
}

fn is_word_start(c: char) -> bool {
    c.is_ascii_alphabetic()
        || matches!(
            get_general_category(c),
            UppercaseLetter
                | LowercaseLetter
                | TitlecaseLetter
                | ModifierLetter
                | OtherLetter
                | LetterNumber
                | CurrencySymbol
                | ConnectorPunctuation
        )
}

fn is_word_part(c: char) -> bool {
    match c.is_ascii() {
        true => c.is_ascii_alphanumeric() || matches!(c, '_' | '$'),
        false => {
            is_word_start(c)
                || matches!(get_general_category(c), DecimalNumber | SpacingMark | NonspacingMark)
        }
    }
}

/// Java drops these from a name, so two names that differ in them are one.
fn is_invisible(c: char) -> bool {
    matches!(c, '\0'..='\x08' | '\x0E'..='\x1B' | '\x7F'..='\u{9F}')
        || (!c.is_ascii() && get_general_category(c) == Format)
}

#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    is_unsupported_keyword(word) || matches!(word,
        "boolean" | "break" | "byte" | "char" | "class" | "continue" | "do" | "double" | "else"
        | "false" | "final" | "float" | "for" | "if" | "import" | "instanceof" | "int" | "long"
        | "new" | "null" | "package" | "private" | "protected" | "public" | "return" | "short"
        | "static" | "strictfp" | "this" | "throws" | "true" | "void" | "while" | "_")
}

#[rustfmt::skip]
pub fn is_unsupported_keyword(word: &str) -> bool {
    matches!(word,
        "abstract" | "assert" | "case" | "catch" | "const" | "default" | "enum" | "extends"
        | "finally" | "goto" | "implements" | "interface" | "native" | "super" | "switch"
        | "synchronized" | "throw" | "transient" | "try" | "volatile")
}
