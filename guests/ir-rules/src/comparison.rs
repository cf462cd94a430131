//! A comparator and a number, as in `>= 2`.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    comparator: Comparator,
    given: i128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Comparator {
    LessOrEqual,
    GreaterOrEqual,
    NotEqual,
    Less,
    Greater,
    Equal,
}

/// In the order of the variants, which puts each symbol before its own prefix.
const SYMBOLS: [(&str, Comparator); 6] = [
    ("<=", Comparator::LessOrEqual),
    (">=", Comparator::GreaterOrEqual),
    ("!=", Comparator::NotEqual),
    ("<", Comparator::Less),
    (">", Comparator::Greater),
    ("=", Comparator::Equal),
];

impl Comparison {
    pub fn holds_for(self, found: u64) -> bool {
        let order = i128::from(found).cmp(&self.given);
        match self.comparator {
            Comparator::LessOrEqual => order.is_le(),
            Comparator::GreaterOrEqual => order.is_ge(),
            Comparator::NotEqual => order.is_ne(),
            Comparator::Less => order.is_lt(),
            Comparator::Greater => order.is_gt(),
            Comparator::Equal => order.is_eq(),
        }
    }

    /// The outcome, if it is the same for every count.
    pub fn foregone(self) -> Option<bool> {
        let near = u64::try_from(self.given).unwrap_or(0);
        let outcome = self.holds_for(0);
        [near, near.saturating_add(1)]
            .iter()
            .all(|&count| self.holds_for(count) == outcome)
            .then_some(outcome)
    }
}

impl FromStr for Comparison {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let split = SYMBOLS
            .iter()
            .find_map(|&(symbol, comparator)| Some((comparator, text.strip_prefix(symbol)?)));
        let (comparator, number) = split.unwrap_or((Comparator::Equal, text));
        match number.trim_start() {
            "" => Err(format!("`{text}` needs a number after it")),
            _ if split.is_none() && text.starts_with('!') => {
                Err(format!("`{text}` has `!` without `=`"))
            }
            number => match number.parse() {
                Ok(given) => Ok(Self { comparator, given }),
                Err(_) => Err(format!(
                    "`{text}` is not a whole number, alone or after one of =, !=, <, <=, > and >="
                )),
            },
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", SYMBOLS[self.comparator as usize].0, self.given)
    }
}
