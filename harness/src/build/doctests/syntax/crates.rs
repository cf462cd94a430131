//! What the source of a crate says about the macros that it can give a doctest.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;

use super::lists::{OBSERVERS, STD_CRATES, has};
use super::tokens::{GLOB, Import, group, is_mark, is_stds, split_imports, word};
use crate::build::doctests::inputs::prerequisites;

/// `cfg` is not applied, so each part holds at least what the compiler saw.
#[derive(Default)]
pub struct Source {
    /// The rules of every `macro_rules`, by name.
    pub rules: BTreeMap<String, Vec<TokenStream>>,
    /// Whether it can notice that a doctest shares its program.
    pub can_observe: bool,
    /// Its modules and enums, and the standard crates that it declares. A path through these leads to
    /// no other crate's macro.
    scopes: BTreeSet<String>,
    exports: Vec<Import>,
    /// Whether a macro of its own defines macros or exports, whose names we then do not know.
    has_computed_names: bool,
}

impl Source {
    /// `files` are those of the crate's `--extern` options. Nothing for a proc macro, which has no
    /// rlib, or if the source cannot be read.
    pub fn of(files: &[PathBuf], workspace: &Path) -> Option<Source> {
        let rlib = files.iter().find(|file| file.extension().is_some_and(|it| it == "rlib"))?;
        let name = rlib.file_stem()?.to_str()?.strip_prefix("lib")?;
        let mut source = Source::default();
        for file in prerequisites(&rlib.with_file_name(format!("{name}.d")))? {
            let text = fs::read_to_string(workspace.join(&file)).ok();
            match text.and_then(|text| text.parse().ok()) {
                Some(tokens) => source.read(tokens),
                None if file.extension().is_some_and(|it| it == "rs") => return None,
                // It is what `include_bytes!` or the like has read.
                None => {}
            }
        }
        Some(source)
    }

    fn read(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        for (at, token) in tokens.iter().enumerate() {
            let rest = &tokens[at + 1..];
            if let Some(inner) = group(Some(token)) {
                self.read(inner.stream());
            }
            let Some(name) = word(Some(token)) else { continue };
            match (name.as_str(), word(rest.first()).as_deref()) {
                ("macro_rules", None) => match (word(rest.get(1)), group(rest.get(2))) {
                    (Some(name), Some(rules)) => {
                        self.rules.entry(name).or_default().push(rules.stream());
                    }
                    _ => self.has_computed_names = true,
                },
                ("pub", Some("macro")) => self.has_computed_names = true,
                ("pub", Some("use")) => match split_imports(&rest[1..]) {
                    Some((exports, _)) => self.exports.extend(exports),
                    None => self.has_computed_names = true,
                },
                ("extern", Some("crate")) if is_mark(rest.get(2), ';') => {
                    self.scopes.extend(word(rest.get(1)).filter(|it| STD_CRATES.contains(&&**it)));
                }
                ("mod" | "enum", Some(scope)) => _ = self.scopes.insert(scope.to_owned()),
                ("caller", _) => self.can_observe |= at > 0 && is_mark(tokens.get(at - 1), ':'),
                (name, _) => self.can_observe |= has(OBSERVERS, name),
            }
        }
    }

    pub fn has_scope(&self, name: &str) -> bool {
        self.scopes.contains(name)
    }

    /// Whether the crate may export, under `name`, a macro that is neither among its own rules of
    /// that name nor the standard library's.
    pub fn may_pass_on(&self, name: &str) -> bool {
        let is_root = |segment: &String| ["crate", "self", "super"].contains(&segment.as_str());
        let is_foreign = |export: &Import| {
            let (last, scopes) = export.path.split_last().expect("a path has a segment");
            let is_own = scopes.iter().all(|it| is_root(it) || self.has_scope(it));
            // A `use` of one segment may pass on what `#[macro_use]` or a private `use` has brought.
            let is_direct =
                is_stds(&export.path) || is_own && (last == GLOB || export.path[0] == "crate");
            (last == GLOB || export.name() == name) && (!is_direct || export.rename.is_some())
        };
        self.has_computed_names || self.exports.iter().any(is_foreign)
    }
}
