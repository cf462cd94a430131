//! Damaged programs never panic the front end, and those that it accepts compile to sound graphs.

use fastrand::Rng;
use guest_checker::check;
use guest_flags::Flags;
use guest_optimiser::optimise;
use guest_runtime::Layout;

const SEEDS: [&str; 6] = [
    include_str!("../../../minijit/tests/java/Arrays.java"),
    include_str!("../../../minijit/tests/java/ClassInitialisation.java"),
    include_str!("../../../minijit/tests/java/Constants.java"),
    include_str!("../../../minijit/tests/java/ControlFlow.java"),
    include_str!("../../../minijit/tests/java/Objects.java"),
    include_str!("../../../minijit/tests/java/ReferenceLifetimes.java"),
];
const ODD_PIECES: &str = "\\ \\u \" ' /* */ é \u{0} \u{FEFF} 0x 0x1p 1e 0b 1_ . @ @interface <> >>>= ? : final var \
    void this null true false 0 break continue return static [] () {} 99999999999";

/// Words, and single characters of anything else but white space, which stays with what it follows.
fn pieces(source: &str) -> Vec<&str> {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let groups =
        source.as_bytes().chunk_by(|&a, &b| b.is_ascii_whitespace() || (is_word(a) && is_word(b)));
    groups.map(|group| str::from_utf8(group).unwrap()).collect()
}

fn damage(rng: &mut Rng) -> String {
    let mut below = |limit: usize| rng.u32(..limit as u32) as usize;
    let source = SEEDS[below(SEEDS.len())];
    let mut parts = pieces(source.split("//out:").next().unwrap());
    let odd: Vec<_> = ODD_PIECES.split(' ').collect();
    for _ in 0..=below(2) {
        let (at, other) = (below(parts.len()), below(parts.len()));
        let is_word = |part: &str| part.starts_with(char::is_alphanumeric);
        match below(12) {
            0 => parts.truncate(at + 1),
            1 => _ = parts.drain(at..(at + below(9)).min(parts.len() - 1)),
            2 => parts.insert(at, odd[below(odd.len())]),
            3 => parts[at] = odd[below(odd.len())],
            4 => parts.swap(at, other),
            // A word for a word nearby usually parses, and so tries the checker.
            _ => {
                let words: Vec<_> =
                    (at..parts.len()).filter(|&index| is_word(parts[index])).take(30).collect();
                if let Some(&first) = words.first() {
                    parts[first] = parts[words[below(words.len())]];
                }
            }
        }
    }
    parts.concat()
}

#[test]
fn damaged_programs_are_refused_or_compile() {
    let quick = if cfg!(any(target_arch = "s390x", target_arch = "powerpc64")) { 15 } else { 1000 };
    let count =
        std::env::var("MINIJIT_FUZZ_PROGRAMS").map_or(quick, |count| count.parse().unwrap());
    let flags = Flags { verify_graph: true, ..Flags::default() };
    let mut refused = 0;
    for seed in 0..count {
        let source = damage(&mut Rng::with_seed(seed));
        let attempt = || match check(&source) {
            Ok(program) => {
                let layout = Layout::new(&program, &flags);
                program
                    .methods
                    .keys()
                    .for_each(|method| _ = optimise(&program, &layout, &flags, method, None));
                0
            }
            Err(error) => {
                assert!((1..=source.lines().count() + 1).contains(&(error.position.line as usize)));
                1
            }
        };
        refused +=
            std::panic::catch_unwind(attempt).unwrap_or_else(|_| panic!("seed {seed}:\n{source}"));
    }
    println!("{refused} of {count} were refused");
    assert!(0 < refused && refused < count, "the damage should reach both outcomes");
}
