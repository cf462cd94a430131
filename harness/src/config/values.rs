//! Values as people type them, on the command line or in the config.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer};
use wildmatch::WildMatch;

/// An array, or a lone string that stands for an array of one.
#[derive(Clone, Debug)]
pub struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        List(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string or an array of strings")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(de::value::StrDeserializer::new(text))?])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }

        input.deserialize_any(Visitor(PhantomData)).map(List)
    }
}

/// A config value that is spelled as on the command line.
#[derive(Clone, Copy, Debug)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(input)? {
            toml::Value::String(text) => text,
            number => number.to_string(),
        };
        text.parse().map(Parsed).map_err(de::Error::custom)
    }
}

/// A name in which `*` stands for any text and `?` for any one character.
#[derive(Debug, serde::Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    exact: WildMatch,
    any_case: WildMatch,
}

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        self.exact.matches(name)
    }

    pub fn matches_in_any_case(&self, name: &str) -> bool {
        self.any_case.matches(name)
    }
}

impl From<String> for Pattern {
    fn from(text: String) -> Pattern {
        let text = text.trim();
        Pattern { exact: WildMatch::new(text), any_case: WildMatch::new_case_insensitive(text) }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.exact.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeLimit(pub Duration);

impl FromStr for TimeLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let spelled = text.trim().to_lowercase();
        let unit = if spelled.parse::<f64>().is_ok() { "s" } else { "" };
        match format!("{spelled}{unit}").parse::<jiff::SignedDuration>() {
            Ok(limit) if limit.is_positive() => Ok(TimeLimit(limit.unsigned_abs())),
            _ => Err(format!("`{text}` is no time limit: write one such as 90s, 10min or 1h30m")),
        }
    }
}

/// A mode that a user can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Auto,
    User,
    System,
}

impl FromStr for Way {
    type Err = String;

    fn from_str(text: &str) -> Result<Way, String> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Way::Auto),
            "user" => Ok(Way::User),
            "system" => Ok(Way::System),
            _ => Err(format!("unknown mode `{text}`: use `auto`, `user` or `system`")),
        }
    }
}

/// A hint to append to a complaint about `given`, or nothing if no known name is close.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&given, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness > 0.75 => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_limits_are_read_as_people_type_them() {
        for text in ["90s", "90 s", "90S", "90", " 1m30s ", "1.5min", "90 seconds", "90000ms"] {
            assert_eq!(text.parse(), Ok(TimeLimit(Duration::from_secs(90))), "{text}");
        }
        for text in ["", "0", "-5s", "soon", "5 parsecs", "1e400"] {
            assert!(text.parse::<TimeLimit>().is_err(), "{text}");
        }
    }
}
