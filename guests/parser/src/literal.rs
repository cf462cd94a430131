//! The values of number, character and string tokens.

use super::lexer::Token;
use super::{Result, error};
use guest_program::{Primitive, Value};

/// The value of a number. `2147483648` and its `long` peer are legal only after a minus sign.
pub fn number(token: Token, follows_minus: bool) -> Result<(Primitive, Value)> {
    let malformed = || error(token.position, format!("malformed number `{}`", token.text));
    let out_of_range = |ty| error(token.position, format!("`{}` does not fit in {ty}", token.text));

    let text = token.text.to_ascii_lowercase().replace('_', "");
    let (radix, digits) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, &*text),
    };
    if token.text.ends_with('_') {
        return malformed();
    }
    if text.contains(if radix == 16 { &['.', 'p'][..] } else { &['.', 'e', 'f', 'd'] }) {
        let single = text.ends_with('f');
        let body = text.strip_suffix(['f', 'd']).unwrap_or(&text);
        let value = match (radix, single) {
            (16, true) => hexf_parse::parse_hexf32(body, false).ok().map(f64::from),
            (16, false) => hexf_parse::parse_hexf64(body, false).ok(),
            (_, true) => body.parse::<f32>().ok().map(f64::from),
            (_, false) => body.parse::<f64>().ok(),
        };
        let Some(value) = value else {
            return malformed();
        };
        let mantissa = body.split(['e', 'p']).next().unwrap_or(body);
        let vanished = value == 0.0 && mantissa.contains(|c| matches!(c, '1'..='9'));
        return match single {
            true if value.is_infinite() || vanished => out_of_range("a float"),
            false if value.is_infinite() || vanished => out_of_range("a double"),
            true => Ok((Primitive::Float, Value::Float(value as f32))),
            false => Ok((Primitive::Double, Value::Double(value))),
        };
    }

    let (digits, primitive, bits, name) = match digits.strip_suffix('l') {
        Some(digits) => (digits, Primitive::Long, 64, "a long"),
        None => (digits, Primitive::Int, 32, "an int"),
    };
    let radix = if radix == 10 && digits.starts_with('0') { 8 } else { radix };
    if digits.is_empty() || !digits.chars().all(|c| c.is_digit(radix)) {
        return malformed();
    }
    let largest = match radix {
        10 => (u64::MAX >> (65 - bits)) + u64::from(follows_minus),
        _ => u64::MAX >> (64 - bits),
    };
    match u64::from_str_radix(digits, radix) {
        Ok(value) if value <= largest => Ok((primitive, Value::from_bits(primitive.kind(), value))),
        _ => out_of_range(name),
    }
}

pub fn character(token: Token) -> Result<Value> {
    match code_units(token)?[..] {
        [unit] => Ok(Value::Int(unit.into())),
        _ => error(token.position, "a char literal holds exactly one UTF-16 unit"),
    }
}

/// The text as Java prints it, with `?` for half a surrogate pair.
pub fn string(token: Token) -> Result<String> {
    let characters = char::decode_utf16(code_units(token)?);
    Ok(characters.map(|c| c.unwrap_or('?')).collect())
}

fn code_units(token: Token) -> Result<Vec<u16>> {
    let mut units = Vec::new();
    let mut rest = &token.text[1..token.text.len() - 1];
    while let Some((plain, escaped)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let Some((unit, after)) = escape(escaped) else {
            return error(token.position, "this literal has an illegal escape");
        };
        units.push(unit);
        rest = after;
    }
    units.extend(rest.encode_utf16());
    Ok(units)
}

/// Reads what follows a backslash.
fn escape(text: &str) -> Option<(u16, &str)> {
    let simple = match *text.as_bytes().first()? {
        b'b' => 8,
        b't' => b'\t',
        b'n' => b'\n',
        b'f' => 12,
        b'r' => b'\r',
        b's' => b' ',
        same @ (b'"' | b'\'' | b'\\') => same,
        b'u' => {
            let (digits, rest) = text.trim_start_matches('u').split_at_checked(4)?;
            let unit = u16::from_str_radix(digits, 16).ok()?;
            return (!digits.starts_with('+')).then_some((unit, rest));
        }
        first @ b'0'..=b'7' => {
            let longest = if first <= b'3' { 3 } else { 2 };
            let octal = text.bytes().take(longest).take_while(|b| matches!(b, b'0'..=b'7'));
            let (digits, rest) = text.split_at(octal.count());
            return Some((u16::from_str_radix(digits, 8).ok()?, rest));
        }
        _ => return None,
    };
    Some((simple.into(), &text[1..]))
}
