//! Makes sets of doctests that are likely to affect each other if they share a program.

use fastrand::Rng;

/// What the doctests use of the library. Its dependencies are those of the fixture `neighbours`.
const LIBRARY: &str = include_str!("library.txt");

/// Paragraphs of pieces that bear on each other. Each line starts with the part of a doctest where
/// the rest belongs.
const PIECES: &str = include_str!("pieces.txt");

const DOCTESTS: usize = 6;

const LIBRARY_ATTRIBUTES: [&str; 3] = [
    "#![doc(test(no_crate_inject))]",
    "#![doc(test(attr(deny(warnings))))]",
    "#![doc(test(attr(deny(warnings, rust_2018_idioms), allow(unused))))]",
];

const TAGS: [&str; 6] =
    ["should_panic", "should_panic", "no_run", "compile_fail", "edition2018", "standalone_crate"];

/// The whole of `src/lib.rs`.
pub fn library(seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let themes: Vec<&str> = PIECES.split("\n\n").collect();
    let pieces: Vec<&str> =
        (0..random.usize(1..=2)).flat_map(|_| random.choice(&themes).unwrap().lines()).collect();
    // A piece that most doctests have gives them the same crates, and so lets them be merged.
    let common = *random.choice(&pieces).unwrap();
    let mut source = format!("{}\n", now_and_then(random, &LIBRARY_ATTRIBUTES));
    for _ in 0..DOCTESTS {
        let count = random.usize(1..=2);
        let mut chosen = random.choose_multiple(pieces.iter().copied(), count);
        if random.bool() && !chosen.contains(&common) {
            chosen.push(common);
        }
        source.extend(doctest(random, &chosen).lines().map(|line| format!("//! {line}\n")));
    }
    source + LIBRARY
}

fn now_and_then(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    if random.u8(..4) == 0 { random.choice(choices).unwrap() } else { "" }
}

fn doctest(random: &mut Rng, pieces: &[&str]) -> String {
    let part = |name| {
        let mut lines: Vec<_> = pieces.iter().filter_map(|it| it.strip_prefix(name)).collect();
        lines.sort_by_key(|line| !line.starts_with("#!"));
        lines.dedup();
        lines.join("\n")
    };
    let (top, items, code) = (part("top "), part("item "), part("code "));
    let body = match random.u8(..5) {
        0 | 1 => format!("fn main() {{\n{code}\n}}"),
        2 => format!("{code}\nOk::<(), ()>(())"),
        _ => code,
    };
    format!("```{}\n{top}\n{items}\n{body}\n```\n", now_and_then(random, &TAGS))
}
