//! Makes a test's name or output safe to show. Each format then adds its own escaping.

/// Text on one line, with each control character shown as its picture.
pub fn line(text: &str) -> String {
    text.chars().map(visible).collect()
}

/// Like [`line`], but keeps line breaks and tabs, and drops colours.
pub fn block(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        if let Some(after) = after_colour(rest) {
            rest = after;
            continue;
        }
        rest = &rest[next.len_utf8()..];
        match next {
            '\n' | '\t' => plain.push(next),
            '\r' if rest.starts_with('\n') => {}
            _ => plain.push(visible(next)),
        }
    }
    plain
}

/// At most about `most` bytes of `text`: its start, and its end, where a panic's message is.
pub fn excerpt(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(most / 4)];
    let tail = &text[text.ceil_char_boundary(text.len() - most * 3 / 4)..];
    let omitted = text.len() - head.len() - tail.len();
    format!("{head}\n[{omitted} bytes omitted; the JSON report has them]\n{tail}")
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..0.001 => "<1 ms".into(),
        0.001..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}

/// Only colours go: a general stripper would let an unfinished escape swallow the evidence.
fn after_colour(text: &str) -> Option<&str> {
    text.strip_prefix("\x1b[")?
        .trim_start_matches(|c| matches!(c, '0'..='9' | ';'))
        .strip_prefix('m')
}

fn visible(c: char) -> char {
    const PICTURES: u32 = 0x2400;
    match c {
        '\0'..='\x1f' => char::from_u32(PICTURES + u32::from(c)).unwrap_or_default(),
        // XML forbids the last two, and the direction overrides would reorder what follows.
        '\x7f'..='\u{9f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}'
        | '\u{fffe}'
        | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}
