//! Small random changes to Java source, of the kinds that people make.

use fastrand::Rng;
use regex_lite::Regex;
use std::sync::LazyLock;

/// A token is most often replaced by another of its family. `~` stands for a space.
const FAMILIES: &[&str] = &[
    "boolean byte short char int long float double var Object void",
    "public private protected static final strictfp",
    "Reference WeakReference SoftReference PhantomReference ReferenceQueue java.lang.ref.WeakReference",
    "+ - * / % << >> >>> & | ^",
    "< <= > >= == !=",
    "&& || & | ^ ==",
    "= += -= *= /= %= <<= >>= >>>= &= |= ^=",
    "++ --",
    "true false null this",
    "break continue return",
    "if while",
    "extends super",
    "Exception InterruptedException RuntimeException Throwable java.io.IOException",
    NUMBERS,
];
const NUMBERS: &str = "0 1 2 3 7 31 32 64 127 128 255 65536 2147483647 2147483648 0x80000000 017 08 0b11 1L 0xFFFFFFFFFL \
    1_0 1_ 0x_1 1_.0 1f 0.1 1e10 1e-46f .5d 1. 0x1p3 0x1.0000011p0f 0x.8p-1074 0x1.ffffffp127f 'a' '\\0' '\\u0041' '\\s'";
const CASTS: &str = "(int) (long) (byte) (char) (short) (float) (double) (boolean) (Object) (Object[]) (Reference) \
    (WeakReference) (Reference<?>) (WeakReference<Object>) - + ! this. ++";
const MODIFIERS: &str =
    "final final final static static private public protected @Deprecated @Override";
const TYPE_ARGUMENTS: &str =
    "~ <> <?> <Object> <?~super~#> <?~extends~#> <#> <#> <#[]> <Reference<#>> <?~extends~Object>";
const ODD: &str =
    "; , ( ) { } [] . : ? else new \\u000a \\u \\\\u0041 // /* */ _ var label: instanceof";

/// Comments, literals, words, operators and single characters, each with the white space after it.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?://.*|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\d(?:[pPeE][-+]|[\w.])*|[\w\\$]+|[-+*/%&|^<>=!]+|\S)\s*"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn mutant(source: &str, rng: &mut Rng) -> String {
    let mut text = source.to_owned();
    for _ in 0..[1, 1, 1, 2][rng.usize(..4)] {
        text = std::iter::repeat_with(|| change(&text, rng))
            .flatten()
            .find(|changed| *changed != text)
            .expect("it repeats");
    }
    text
}

/// `None` if the place that it picked does not suit the change.
fn change(source: &str, rng: &mut Rng) -> Option<String> {
    let tokens: Vec<_> = TOKEN.find_iter(source).collect();
    let word = |index: usize| tokens.get(index).map_or("", |token| token.as_str().trim_end());
    let start = |index: usize| tokens.get(index).map_or(source.len(), |token| token.start());
    let splice = |from: usize, to: usize, text: &str| {
        Some(format!("{}{text} {}", &source[..start(from)], &source[start(to)..]))
    };
    let text = |from: usize, to: usize| &source[start(from)..start(to)];
    let pick = |rng: &mut Rng, list: &str| {
        rng.choice(Vec::from_iter(list.split_whitespace())).map(|word| word.replace('~', " "))
    };
    let is_name = |word: &str| {
        word.starts_with(char::is_alphabetic) && !FAMILIES.iter().any(|family| has(family, word))
    };
    let is_class = |word: &str| is_name(word) && word.starts_with(char::is_uppercase);
    // Past the brackets that open at this token, if any do.
    let past = |from: usize| {
        let mut open = 0;
        (from + 1..=tokens.len()).find(|&next| {
            open +=
                i32::from(has("( [ {", word(next - 1))) - i32::from(has(") ] }", word(next - 1)));
            open <= 0
        })
    };
    let starts_statement =
        |index: usize| index > 0 && has("; { }", word(index - 1)) && word(index) != "}";
    let statement_end = |from| {
        std::iter::successors(past(from), |&next| past(next))
            .find(|&next| has("; }", word(next - 1)))
    };
    let starts_operand =
        |index: usize| index > 0 && has("( , = return ? : + - * == != < && ||", word(index - 1));
    let operand_end = |from| {
        std::iter::successors(past(from), |&next| past(next))
            .find(|&next| has("; , ) ] } : ?", word(next)))
    };

    // The kind is chosen first, so that those that suit few places are not rare.
    let kind = rng.u32(..22);
    (0..200).find_map(|_| {
        let at = rng.usize(..tokens.len());
        let near = (at + rng.usize(..120)).saturating_sub(60);
        match kind {
            _ if word(at).starts_with("//") && kind != 0 => None,
            0 => {
                let (offset, c) = rng.choice(Vec::from_iter(tokens[at].as_str().char_indices()))?;
                let (before, after) =
                    (&source[..start(at) + offset], &source[start(at) + offset + c.len_utf8()..]);
                Some(format!("{before}\\u{:04x}{after}", c as u32))
            }
            1 => splice(at, at + 1, ""),
            2 => splice(at, at, &pick(rng, ODD)?),
            3..=5 => splice(
                at,
                at + 1,
                &pick(rng, FAMILIES.iter().find(|family| has(family, word(at)))?)?,
            ),
            6 if word(at).starts_with(|c: char| c.is_ascii_digit()) => {
                splice(at, at + 1, &pick(rng, NUMBERS)?)
            }
            7 | 8
                if is_name(word(at))
                    && is_name(word(near))
                    && is_class(word(at)) == is_class(word(near)) =>
            {
                splice(at, at + 1, word(near))
            }
            9 if starts_statement(at) => splice(at, statement_end(at)?, ""),
            10 if starts_statement(at) => splice(at, at, text(at, statement_end(at)?)),
            11 if starts_statement(at) => {
                let middle = statement_end(at).filter(|&middle| starts_statement(middle))?;
                let end = statement_end(middle)?;
                splice(at, end, &[text(middle, end), text(at, middle)].concat())
            }
            12 if starts_statement(at) && starts_statement(near) => {
                splice(at, at, text(near, statement_end(near)?))
            }
            13 if starts_statement(at) => {
                let guard = pick(
                    rng,
                    "if~(true) if~(false) while~(true) for~(int~n~=~0;~n~<~2;~n++) label: ~",
                )?;
                splice(
                    at,
                    statement_end(at)?,
                    &format!("{guard} {{ {} }}", text(at, statement_end(at)?)),
                )
            }
            14 | 15 if starts_statement(at) => splice(at, at, &pick(rng, MODIFIERS)?),
            16 if starts_operand(at) => splice(at, at, &pick(rng, CASTS)?),
            17 if starts_operand(at) || starts_statement(at) => {
                splice(at, operand_end(at)?, &format!("({})", text(at, operand_end(at)?)))
            }
            18 if starts_operand(at) && starts_operand(near) => {
                splice(at, operand_end(at)?, text(near, operand_end(near)?))
            }
            19 if starts_operand(at) && starts_operand(near) => {
                let (own, other) = (text(at, operand_end(at)?), text(near, operand_end(near)?));
                splice(at, operand_end(at)?, &format!("({} ? {own} : {other})", rng.bool()))
            }
            20 if word(at).contains("Reference")
                && word(at + 1).starts_with('<')
                && is_class(word(near)) =>
            {
                let end = (at + 1..tokens.len()).find(|&next| word(next).ends_with('>'))?;
                splice(at + 1, end + 1, &pick(rng, TYPE_ARGUMENTS)?.replace('#', word(near)))
            }
            21 if starts_statement(at) => {
                let name = (at + 1..at + 9)
                    .take_while(|&next| !has("; ( {", word(next)))
                    .find(|&next| word(next + 1) == "=")?;
                splice(at, name, "var")
            }
            _ => None,
        }
    })
}

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|each| each == word)
}
