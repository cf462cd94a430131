//! Picks our options out of a command line that is otherwise cargo's.

use std::ffi::OsString;

use clap::{Args, Command};

/// Parts `words` into the options that `A` has, with their values, and the rest.
pub fn sieve<A: Args>(words: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let mut command = A::augment_args(Command::new(""));
    command.build();
    let (mut known, mut rest, mut words) = (Vec::new(), Vec::new(), words.iter().cloned());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        if text == "--" {
            rest.extend([word].into_iter().chain(words));
            break;
        }
        let (name, has_value) = match text.starts_with("--") {
            true => text.split_once('=').map_or((&*text, false), |(name, _)| (name, true)),
            false => (text.get(..2).unwrap_or_default(), text.len() > 2),
        };
        let option = command.get_arguments().find(|option| {
            let long = option.get_long_and_visible_aliases().into_iter().flatten();
            let mut names = long.map(|long| format!("--{long}"));
            names.any(|long| long == name)
                || option.get_short().is_some_and(|short| format!("-{short}") == name)
        });
        match option.map(|option| option.get_action().takes_values()) {
            Some(true) if !has_value => known.extend([word].into_iter().chain(words.next())),
            // Letters that are run together, as in `-qv`, are cargo's to read.
            Some(false) if has_value => rest.push(word),
            Some(_) => known.push(word),
            None => rest.push(word),
        }
    }
    (known, rest)
}
