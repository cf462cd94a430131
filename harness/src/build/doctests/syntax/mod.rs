//! Decides from a doctest's syntax whether it may share a program, and whether what is compiled of
//! it may be kept. Both need all of it to be on the [lists].

mod crates;
mod lists;
mod tokens;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::{Attribute, Item, ItemExternCrate, ItemFn, Meta};

use self::crates::Source;
use self::lists::*;
use self::tokens::{GLOB, OWN_CRATE, Position, Reading, arguments_of, is_stds, path_of};

/// The parser recurses as deep as the code nests, so a longer doctest is not read, and the thread
/// that reads has this much stack.
const LONGEST: usize = 16 << 10;
pub const STACK: usize = 512 << 20;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    Never,
    Alone,
    #[default]
    Shared,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handling {
    /// It may expand a proc macro or read a file, so it is compiled on every run.
    Afresh,
    /// Its own text and the libraries are all that its program is made from.
    Alone,
    /// And it means the same as a module, in a crate with this root.
    Shared(Root),
}

/// What doctests must agree on to share a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Root {
    /// Each crate that is linked brings its symbols, constructors and impls to all.
    crates: BTreeSet<String>,
    /// The `extern crate` items, which have their full effect only at the root.
    pub declarations: BTreeSet<String>,
    /// Levels and lints, in order. Some lints heed only the root's level. None if all are `allow`.
    pub lints: Vec<(String, String)>,
}

/// The crates that a library's doctests can name.
pub struct Externs<'a> {
    crates: BTreeMap<String, (Vec<PathBuf>, OnceCell<Option<Source>>)>,
    workspace: &'a Path,
}

impl<'a> Externs<'a> {
    pub fn new(files: BTreeMap<String, Vec<PathBuf>>, workspace: &'a Path) -> Self {
        let unread = files.into_iter().map(|(name, files)| (name, (files, OnceCell::new())));
        Externs { crates: unread.collect(), workspace }
    }

    fn source(&self, name: &str) -> Option<&Source> {
        let (files, source) = self.crates.get(name)?;
        source.get_or_init(|| Source::of(files, self.workspace)).as_ref()
    }

    fn among(&self, words: &BTreeSet<String>) -> BTreeSet<String> {
        words.iter().filter(|word| self.crates.contains_key(*word)).cloned().collect()
    }

    /// `code` is a doctest's whole crate.
    pub fn handling(&self, code: &str) -> Handling {
        let Some(tokens) = (code.len() <= LONGEST).then(|| code.parse().ok()).flatten() else {
            return Handling::Afresh;
        };
        let mut reading = Reading::default();
        reading.read(tokens, Position::Code);
        self.follow_macros(&mut reading);
        let root = || self.root(&syn::parse_file(code).ok()?, &reading);
        match reading.trust {
            Trust::Never => Handling::Afresh,
            Trust::Alone => Handling::Alone,
            Trust::Shared => root().map_or(Handling::Alone, Handling::Shared),
        }
    }

    /// Reads the rules of each macro that a name may stand for, and of those that they use.
    fn follow_macros(&self, reading: &mut Reading) {
        let mut followed = BTreeSet::new();
        // The rules may bring imports and crates, which change what an earlier name may stand for.
        loop {
            let names = self.among(&reading.possible_roots);
            let sources: Option<Vec<_>> = names.iter().map(|name| self.source(name)).collect();
            let Some(sources) = sources else { return reading.limit(Trust::Never) };
            if sources.iter().any(|source| source.can_observe) {
                reading.limit(Trust::Alone);
            }
            let mut unread = Vec::new();
            for path in reading.macros.clone() {
                let name = &path[path.len() - 1];
                let (trust, is_from_library) = self.look_up(&path, reading, &sources);
                reading.limit(trust);
                for (from, source) in names.iter().zip(&sources).filter(|_| is_from_library) {
                    if followed.insert((from.clone(), name.clone())) {
                        unread.extend(source.rules.get(name).into_iter().flatten().cloned());
                    }
                }
            }
            if unread.is_empty() {
                return;
            }
            unread.into_iter().for_each(|rules| reading.read(rules, Position::Library));
        }
    }

    /// What the macro at `path` allows, apart from its rules, and whether it may be a library's.
    fn look_up(&self, path: &[String], reading: &Reading, sources: &[&Source]) -> (Trust, bool) {
        let name = path[path.len() - 1].as_str();
        let leads_to_source = |path: &[String]| {
            path[..path.len() - 1].iter().enumerate().all(|(at, segment)| {
                at == 0 && (segment == OWN_CRATE || self.crates.contains_key(segment))
                    || sources.iter().any(|source| source.has_scope(segment))
            })
        };
        let imports_of = |name| reading.imports.iter().filter(move |it| it.name() == name);
        let as_stds = match name {
            _ if has(READING_MACROS, name) => Some(Trust::Never),
            _ if has(ALONE_MACROS, name) => Some(Trust::Alone),
            _ => [SHARED_MACROS, SHARED_DERIVES, MACRO_ATTRIBUTES]
                .iter()
                .any(|list| has(list, name))
                .then_some(Trust::Shared),
        };
        if imports_of(name).any(|import| import.rename.is_some()) {
            return (Trust::Never, false);
        }

        // A glob cannot replace a macro of the prelude: the compiler finds that ambiguous.
        let globs = imports_of(GLOB).filter(|_| as_stds.is_none());
        let imported = imports_of(name).chain(globs).map(|import| &import.path[..]);
        let routes: Vec<_> =
            imported.chain((path.len() > 1).then_some(path)).filter(|it| !is_stds(it)).collect();
        let is_from_library = as_stds.is_none()
            || reading.macro_uses > 0
            || reading.has_library_rules
            || !routes.is_empty();
        let has_rules = sources.iter().any(|source| source.rules.contains_key(name));
        let is_defined = reading.defined_macros.contains(name) || is_from_library && has_rules;
        let may_be_another = is_from_library
            && (!routes.iter().all(|route| leads_to_source(route))
                || sources.iter().any(|source| source.may_pass_on(name)));
        let trust = match as_stds {
            _ if may_be_another => Trust::Never,
            // Its arguments were read as code that is surely compiled.
            Some(trust) if is_defined => trust.min(Trust::Alone),
            Some(trust) => trust,
            None if is_defined => Trust::Shared,
            None => Trust::Never,
        };
        (trust, is_from_library)
    }

    /// Nothing unless the items, the crate's attributes and the crates that are linked are all known
    /// to be safe.
    fn root(&self, file: &syn::File, reading: &Reading) -> Option<Root> {
        let mut root = Root { lints: lint_levels(&file.attrs)?, ..Root::default() };
        let (mut items, mut has_main, mut macro_uses) = (Items { are_shared: true }, false, 0);
        for item in &file.items {
            match item {
                Item::ExternCrate(item) => {
                    let name = item.ident.unraw().to_string();
                    if !self.crates.contains_key(&name) && !["alloc", "core"].contains(&&*name) {
                        return None;
                    }
                    let declaration = declaration(item, reading)?;
                    macro_uses += usize::from(declaration.starts_with(MACRO_USE));
                    root.declarations.insert(declaration);
                    root.crates.insert(name);
                }
                Item::Fn(function) if function.sig.ident == "main" => {
                    has_main = is_plain(function);
                    items.visit_item(item);
                }
                _ => items.visit_item(item),
            }
        }
        if !items.are_shared || !has_main || reading.mains > 1 || macro_uses < reading.macro_uses {
            return None;
        }
        for name in self.among(&reading.possible_roots) {
            if !root.crates.contains(&name) && !is_surely_linked(&name, reading) {
                return None;
            }
            root.crates.insert(name);
        }
        root.crates.retain(|name| self.crates.contains_key(name));
        Some(root)
    }
}

pub const MACRO_USE: &str = "#[macro_use]";

/// The text of `item` for the root of a shared program.
fn declaration(item: &ItemExternCrate, reading: &Reading) -> Option<String> {
    let mut text = format!("extern crate {}", item.ident);
    if let Some((_, rename)) = &item.rename {
        text += &format!(" as {rename}");
    }
    let only = match &item.attrs[..] {
        [] => None,
        [only] => Some(&only.meta),
        _ => return None,
    };
    match only {
        // rustdoc's own item. The lints about any other can tell a crate's root from a module.
        Some(Meta::List(list))
            if list.path.is_ident("allow") && list.tokens.to_string() == "unused_extern_crates" =>
        {
            Some(text + ";")
        }
        _ if reading.has_strict_lints => None,
        None => Some(text + ";"),
        Some(Meta::Path(path)) if path.is_ident("macro_use") => {
            Some(format!("{MACRO_USE} {text};"))
        }
        Some(_) => None,
    }
}

/// Nothing if the crate has any other attribute.
fn lint_levels(attributes: &[Attribute]) -> Option<Vec<(String, String)>> {
    let mut levels = Vec::new();
    for attribute in attributes {
        let level = path_of(&attribute.meta).join("::");
        if level != "allow" && !has(STRICT_LEVELS, &level) {
            return None;
        }
        let lints = arguments_of(&attribute.meta)?;
        levels.extend(lints.iter().map(|lint| (level.clone(), path_of(lint).join("::"))));
    }
    if levels.iter().all(|(level, _)| level == "allow") {
        levels.clear();
    }
    Some(levels)
}

/// The compiler asks more of a crate's `main` than of a function that is only called.
fn is_plain(main: &ItemFn) -> bool {
    let signature = &main.sig;
    main.attrs.iter().all(|attribute| attribute.path().is_ident("allow"))
        && signature.constness.is_none()
        && signature.asyncness.is_none()
        && signature.unsafety.is_none()
        && signature.generics.params.is_empty()
        && signature.generics.where_clause.is_none()
}

/// Whether a path that starts with the crate's name is compiled, and cannot mean anything else.
fn is_surely_linked(name: &str, reading: &Reading) -> bool {
    let imports = || reading.imports.iter();
    let is_rebound = imports().any(|it| it.name() == name && it.path != [name]);
    // A glob can hide a crate from an expression, but not from an import.
    let may_be_hidden =
        imports().any(|it| it.name() == GLOB) && !imports().any(|it| it.path[0] == name);
    reading.roots.contains(name)
        && !reading.declared.contains(name)
        && !reading.has_cfg
        && !is_rebound
        && !may_be_hidden
}

struct Items {
    are_shared: bool,
}

impl Visit<'_> for Items {
    fn visit_item(&mut self, item: &Item) {
        self.are_shared &= match item {
            // An impl of a trait holds in the whole crate.
            Item::Impl(block) => block.trait_.is_none(),
            Item::Const(_)
            | Item::Enum(_)
            | Item::Fn(_)
            | Item::Macro(_)
            | Item::Mod(_)
            | Item::Static(_)
            | Item::Struct(_)
            | Item::Trait(_)
            | Item::Type(_)
            | Item::Union(_)
            | Item::Use(_) => true,
            _ => false,
        };
        syn::visit::visit_item(self, item);
    }
}

#[cfg(test)]
mod tests;
