//! The values of number, character and string tokens.

use super::lexer::Token;
use super::{Result, Source, error};
use guest_program::{Primitive, Value};
use std::num::IntErrorKind;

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
    if !has_underscores_between_digits(token.text, radix) {
        return malformed();
    }
    if text.contains(if radix == 16 { &['.', 'p'][..] } else { &['.', 'e', 'f', 'd'] }) {
        let single = text.ends_with('f');
        let body = text.strip_suffix(['f', 'd']).unwrap_or(&text);
        let value = match (radix, single) {
            (16, true) => hexadecimal(&body[2..], f32::MANTISSA_DIGITS, f32::MIN_EXP)
                .map(|value| f64::from(value as f32)),
            (16, false) => hexadecimal(&body[2..], f64::MANTISSA_DIGITS, f64::MIN_EXP),
            (_, true) => body.parse::<f32>().ok().map(f64::from),
            (_, false) => body.parse::<f64>().ok(),
        };
        let Some(value) = value else {
            return malformed();
        };
        let mantissa = body.split(if radix == 16 { 'p' } else { 'e' }).next().unwrap_or(body);
        let vanished = value == 0.0 && mantissa.contains(|c| matches!(c, '1'..='9' | 'a'..='f'));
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

fn has_underscores_between_digits(text: &str, radix: u32) -> bool {
    let holds = |part: &str, radix| {
        let is_digit = |c: char| c == '_' || c.is_digit(radix);
        (part.match_indices('_'))
            .all(|(at, _)| part[..at].ends_with(is_digit) && part[at + 1..].starts_with(is_digit))
    };
    let (mantissa, exponent) = text.split_once(['p', 'P']).unwrap_or((text, ""));
    holds(mantissa, radix) && holds(exponent, 10)
}

/// `1.8p-3`, rounded once, half to even, to a format with so many bits and this least exponent.
/// The crates for this refuse a number that needs rounding.
fn hexadecimal(text: &str, precision: u32, min_exponent: i32) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut exponent = i64::from(match exponent.parse::<i32>().map_err(|error| *error.kind()) {
        Err(IntErrorKind::PosOverflow) => i32::MAX,
        Err(IntErrorKind::NegOverflow) => i32::MIN,
        parsed => parsed.ok()?,
    }) - 4 * fraction.len() as i64;
    let mut bits = (whole.len() + fraction.len() > 0).then_some(0_u128)?;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(16)?);
        if bits >> 64 == 0 {
            bits = bits << 4 | digit;
        } else {
            // So far below the last bit that is kept, a digit can only break a tie.
            bits |= u128::from(digit != 0);
            exponent += 4;
        }
    }
    let (length, precision) = (i64::from(u128::BITS - bits.leading_zeros()), i64::from(precision));
    let dropped =
        (length - precision).max(i64::from(min_exponent) - precision - exponent).clamp(0, 100);
    let (kept, lost) = (bits >> dropped, bits & ((1 << dropped) - 1));
    let rounded = kept + u128::from(2 * lost + (kept & 1) > 1 << dropped);
    // Two factors, since one could overflow where the product does not.
    let scale = (exponent + dropped).clamp(-2000, 2000) as i32;
    Some(rounded as u64 as f64 * 2_f64.powi(scale / 2) * 2_f64.powi(scale - scale / 2))
}

pub fn character(source: &Source, token: Token) -> Result<Value> {
    match code_units(source, token)?[..] {
        [unit] => Ok(Value::Int(unit.into())),
        _ => error(token.position, "a char literal holds exactly one UTF-16 unit"),
    }
}

/// The text as Java prints it, with `?` for half a surrogate pair.
pub fn string(source: &Source, token: Token) -> Result<String> {
    let characters = char::decode_utf16(code_units(source, token)?);
    Ok(characters.map(|c| c.unwrap_or('?')).collect())
}

fn code_units(source: &Source, token: Token) -> Result<Vec<u16>> {
    let written = source.code_units(token.offset + 1..token.offset + token.text.len() - 1);
    let (mut units, mut rest) = (Vec::new(), &written[..]);
    while let [first, after @ ..] = rest {
        let next = if *first == u16::from(b'\\') { escape(after) } else { Some((*first, after)) };
        let Some((unit, after)) = next else {
            return error(token.position, "this literal has an illegal escape");
        };
        units.push(unit);
        rest = after;
    }
    Ok(units)
}

/// Reads what follows a backslash.
fn escape(text: &[u16]) -> Option<(u16, &[u16])> {
    let simple = match u8::try_from(*text.first()?).ok()? {
        b'b' => 8,
        b't' => b'\t',
        b'n' => b'\n',
        b'f' => 12,
        b'r' => b'\r',
        b's' => b' ',
        same @ (b'"' | b'\'' | b'\\') => same,
        first @ b'0'..=b'7' => {
            let longest = if first <= b'3' { 3 } else { 2 };
            let digit = |unit: &u16| unit.checked_sub(b'0'.into()).filter(|&digit| digit < 8);
            let digits = text.iter().take(longest).map_while(digit);
            return Some((
                digits.clone().fold(0, |unit, digit| unit * 8 + digit),
                &text[digits.count()..],
            ));
        }
        _ => return None,
    };
    Some((simple.into(), &text[1..]))
}
