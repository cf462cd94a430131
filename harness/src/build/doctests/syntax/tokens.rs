//! Reads what a piece of Rust does from its tokens, which is all there is of a macro's rules and
//! arguments.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Meta, Token, UseTree};

use super::Trust;
use super::lists::*;

/// Stands in a path for `$crate`.
pub const OWN_CRATE: &str = "$crate";
/// And this for any other metavariable, which is on no list.
const METAVARIABLE: &str = "$";
pub const GLOB: &str = "*";

/// Its segments, of which there is at least one.
pub type Path = Vec<String>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    Code,
    /// The arguments of a macro of the standard library that compiles them as they are.
    Arguments,
    /// Tokens that a macro may drop or rearrange.
    Macro,
    /// The rules of a macro from another crate.
    Library,
}

pub struct Import {
    pub path: Path,
    pub rename: Option<String>,
}

#[derive(Default)]
pub struct Reading {
    /// What the syntax allows, before its macros and crates are looked up.
    pub trust: Trust,
    /// Derives and attributes too, if they are macros.
    pub macros: Vec<Path>,
    pub defined_macros: BTreeSet<String>,
    pub imports: Vec<Import>,
    /// The first segments of the paths that are surely compiled, unless `has_cfg`.
    pub roots: BTreeSet<String>,
    /// The words that may be, or become, the first segment of a path.
    pub possible_roots: BTreeSet<String>,
    /// The words that may name a module or a type of the code's own.
    pub declared: BTreeSet<String>,
    pub has_cfg: bool,
    /// With `local_inner_macros`, any name in them may be the library's own macro.
    pub has_library_rules: bool,
    pub has_strict_lints: bool,
    pub macro_uses: usize,
    pub mains: usize,
}

pub fn word(token: Option<&TokenTree>) -> Option<String> {
    match token? {
        TokenTree::Ident(ident) => Some(ident.unraw().to_string()),
        _ => None,
    }
}

pub fn is_mark(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == mark)
}

pub fn group(token: Option<&TokenTree>) -> Option<&Group> {
    match token? {
        TokenTree::Group(group) => Some(group),
        _ => None,
    }
}

fn starts_with_colons(tokens: &[TokenTree]) -> bool {
    is_mark(tokens.first(), ':') && is_mark(tokens.get(1), ':')
}

pub fn is_stds(path: &[String]) -> bool {
    path.len() > 1 && STD_CRATES.contains(&path[0].as_str())
}

fn is_keyword(word: &str) -> bool {
    has(SHARED_KEYWORDS, word) || has(OTHER_KEYWORDS, word)
}

/// The path that `tokens` start with, and what follows it.
fn split_path(mut tokens: &[TokenTree]) -> Option<(Path, &[TokenTree])> {
    let (mut path, mut rest) = (Vec::new(), tokens);
    loop {
        let dollars = usize::from(is_mark(tokens.first(), '$'));
        path.push(match word(tokens.get(dollars)) {
            Some(name) if dollars == 0 => name,
            Some(name) if name == "crate" => OWN_CRATE.to_owned(),
            Some(_) => METAVARIABLE.to_owned(),
            None => break,
        });
        rest = &tokens[dollars + 1..];
        // In `return ::std::…`, the keyword is no part of the path.
        let first = path[0].as_str();
        let can_go_on = !is_keyword(first) || ["self", "Self", "crate", "super"].contains(&first);
        if !can_go_on || !starts_with_colons(rest) {
            break;
        }
        tokens = &rest[2..];
    }
    (!path.is_empty()).then_some((path, rest))
}

/// What the tokens after a `use` import, and what follows them. Nothing if they hold a metavariable.
pub fn split_imports(tokens: &[TokenTree]) -> Option<(Vec<Import>, &[TokenTree])> {
    fn flatten(tree: &UseTree, prefix: &[String], imports: &mut Vec<Import>) {
        let path_to = |name: String| match name.as_str() {
            "self" if !prefix.is_empty() => prefix.to_vec(),
            _ => [prefix, &[name]].concat(),
        };
        let text = |ident: &syn::Ident| ident.unraw().to_string();
        let (last, rename) = match tree {
            UseTree::Path(it) => return flatten(&it.tree, &path_to(text(&it.ident)), imports),
            UseTree::Group(it) => {
                return it.items.iter().for_each(|tree| flatten(tree, prefix, imports));
            }
            UseTree::Name(it) => (text(&it.ident), None),
            UseTree::Rename(it) => (text(&it.ident), Some(text(&it.rename))),
            UseTree::Glob(_) => (GLOB.to_owned(), None),
        };
        imports.push(Import { path: path_to(last), rename });
    }

    let end = tokens.iter().position(|token| is_mark(Some(token), ';'))?;
    let is_from_own_crate =
        is_mark(tokens.first(), '$') && word(tokens.get(1)).as_deref() == Some("crate");
    // Each colon is a token.
    let (prefix, start) = match is_from_own_crate {
        true => (vec![OWN_CRATE.to_owned()], 4),
        false if starts_with_colons(tokens) => (Vec::new(), 2),
        false => (Vec::new(), 0),
    };
    let tree = syn::parse2(tokens.get(start..end)?.iter().cloned().collect()).ok()?;
    let mut imports = Vec::new();
    flatten(&tree, &prefix, &mut imports);
    Some((imports, &tokens[end..]))
}

impl Import {
    /// The name that it brings into scope.
    pub fn name(&self) -> &str {
        self.rename.as_ref().unwrap_or(&self.path[self.path.len() - 1])
    }
}

impl Reading {
    pub fn limit(&mut self, most: Trust) {
        self.trust = self.trust.min(most);
    }

    pub fn read(&mut self, stream: TokenStream, place: Position) {
        self.has_library_rules |= place == Position::Library;
        let tokens: Vec<_> = stream.into_iter().collect();
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            rest = self.read_first(rest, place);
        }
    }

    /// Returns the tokens after those that it has read.
    fn read_first<'a>(&mut self, tokens: &'a [TokenTree], place: Position) -> &'a [TokenTree] {
        if let Some((path, rest)) = split_path(tokens) {
            return self.read_after(path, rest, place);
        }
        let (first, rest) = (tokens.first(), &tokens[1..]);
        if let Some(inner) = group(first) {
            self.read(inner.stream(), place);
        } else if is_mark(first, '#') {
            let bangs = usize::from(is_mark(rest.first(), '!'));
            match group(rest.get(bangs)).and_then(|inner| syn::parse2(inner.stream()).ok()) {
                Some(attribute) => self.read_attribute(&attribute, place),
                None => self.limit(Trust::Never),
            }
            return rest.get(bangs + 1..).unwrap_or_default();
        } else if is_mark(first, '$') {
            // A repetition may spell the path of a macro, as in `$($segment)::+ !()`.
            let is_repeater = |token| ['*', '+', '?'].iter().any(|it| is_mark(Some(token), *it));
            let after = rest.iter().position(is_repeater).map_or(&[][..], |at| &rest[at + 1..]);
            if is_mark(after.first(), '!') {
                self.limit(Trust::Never);
            }
        }
        rest
    }

    fn read_after<'a>(
        &mut self,
        path: Path,
        rest: &'a [TokenTree],
        place: Position,
    ) -> &'a [TokenTree] {
        let (next, second) = (word(rest.first()), word(rest.get(1)));
        let is_followed_by = |mark| is_mark(rest.first(), mark);
        match (path[0].as_str(), path.len()) {
            ("use", 1) if !is_followed_by('<') => match split_imports(rest) {
                Some((imports, rest)) => {
                    for import in &imports {
                        self.read_path(&import.path, place);
                        self.read_rename(import);
                    }
                    self.imports.extend(imports);
                    return rest;
                }
                None => self.limit(Trust::Never),
            },
            ("macro_rules", 1) if is_followed_by('!') => match (second, group(rest.get(2))) {
                (Some(name), Some(rules)) => {
                    self.defined_macros.insert(name);
                    self.read(rules.stream(), place.max(Position::Macro));
                    return &rest[3..];
                }
                _ => self.limit(Trust::Never),
            },
            ("extern", 1) if next.as_deref() == Some("crate") => {
                if place != Position::Code {
                    self.limit(Trust::Alone);
                }
                self.possible_roots.extend(second);
                return rest.get(2..).unwrap_or_default();
            }
            ("pub", 1) if group(rest.first()).is_some_and(|it| it.to_string() == "(crate)") => {
                return &rest[1..];
            }
            // Without a body, a module is in a file that we have not read.
            ("mod", 1) if !split_path(rest).is_some_and(|(_, body)| starts_with_block(body)) => {
                self.limit(Trust::Never);
            }
            ("mod" | "struct" | "enum" | "union" | "trait" | "type" | "as", 1) => {
                self.declared.extend(next);
            }
            // The caller has the syntax tree of plain code, and so can tell the kinds of `impl`.
            ("impl", 1) if place == Position::Code => {}
            ("main", 1) => self.mains += 1,
            (keyword, 1) if has(SHARED_KEYWORDS, keyword) => {}
            (name, 1) if !is_keyword(name) => {
                if !name.is_ascii() || STD_CRATES.contains(&name) {
                    self.limit(Trust::Alone);
                }
                self.possible_roots.extend((place >= Position::Macro).then(|| name.to_owned()));
            }
            // The macro, which unlike the module is on the list.
            (root, 2)
                if STD_CRATES.contains(&root) && path[1] == "panic" && is_followed_by('!') => {}
            _ => self.read_path(&path, place),
        }
        let is_negation = path.len() == 1 && has(BEFORE_OPERANDS, &path[0]);
        let Some(arguments) = group(rest.get(1)).filter(|_| is_followed_by('!') && !is_negation)
        else {
            return rest;
        };
        let name = &path[path.len() - 1];
        let are_compiled = has(SHARED_MACROS, name) && !has(DROPPING_MACROS, name);
        let within = if are_compiled { Position::Arguments } else { Position::Macro };
        self.read(arguments.stream(), place.max(within));
        self.macros.push(path);
        &rest[2..]
    }

    fn read_rename(&mut self, import: &Import) {
        let is_shared = |name: &str| name.is_ascii() && name != "main";
        match import.rename.as_deref() {
            // Its macros would be taken for the standard library's.
            Some(name) if STD_CRATES.contains(&name) => self.limit(Trust::Never),
            Some(name) if !is_shared(name) => self.limit(Trust::Alone),
            _ => {}
        }
    }

    fn read_path(&mut self, path: &[String], place: Position) {
        let root = path[0].as_str();
        // A library without std reaches it for its macros as `$crate::alloc`, for instance.
        if root == OWN_CRATE && place == Position::Library && is_stds(&path[1..]) {
            return self.read_path(&path[1..], place);
        }
        let is_shared = match &path[1..] {
            _ if path.iter().any(|name| has(OTHER_KEYWORDS, name) || !name.is_ascii()) => false,
            _ if root == OWN_CRATE => place == Position::Library,
            _ if !STD_CRATES.contains(&root) => {
                !path.iter().any(|name| name == "main" || STD_CRATES.contains(&name.as_str()))
            }
            [] => false,
            [name] => has(SHARED_MODULES, name) || has(SHARED_MACROS, name) && name != "panic",
            [module, item, ..] => {
                has(SHARED_MODULES, module) || has(SHARED_ITEMS, &format!("{module}::{item}"))
            }
        };
        if !is_shared {
            self.limit(Trust::Alone);
        }
        self.possible_roots.insert(root.to_owned());
        if place <= Position::Arguments {
            self.roots.insert(root.to_owned());
        }
    }

    fn read_attribute(&mut self, attribute: &Meta, place: Position) {
        let name = path_of(attribute).swap_remove(0);
        if has(MACRO_ATTRIBUTES, &name) {
            self.macros.push(path_of(attribute));
        }
        if let Meta::NameValue(pair) = attribute
            && !matches!(pair.value, syn::Expr::Lit(_))
        {
            self.limit(Trust::Never);
        }
        let is_plain = attribute.path().get_ident().is_some();
        match (name.as_str(), arguments_of(attribute)) {
            ("rustfmt", _) => {}
            _ if !is_plain => self.limit(Trust::Never),
            ("derive", Some(derives)) => {
                for path in derives.iter().map(path_of) {
                    self.read_path(&path, place);
                    self.macros.push(path);
                }
            }
            ("cfg_attr", Some(arguments)) => {
                self.limit(Trust::Alone);
                arguments.iter().skip(1).for_each(|inner| self.read_attribute(inner, place));
            }
            (level, Some(lints)) if has(STRICT_LEVELS, level) => {
                self.has_strict_lints = true;
                if !lints.iter().all(|lint| has(SHARED_LINTS, &path_of(lint).join("::"))) {
                    self.limit(Trust::Alone);
                }
            }
            ("macro_use", _) => self.macro_uses += 1,
            (name, _) if has(SHARED_ATTRIBUTES, name) => self.has_cfg |= name == "cfg",
            (name, _) if has(ALONE_ATTRIBUTES, name) => self.limit(Trust::Alone),
            _ => self.limit(Trust::Never),
        }
    }
}

fn starts_with_block(tokens: &[TokenTree]) -> bool {
    group(tokens.first()).is_some_and(|it| it.delimiter() == Delimiter::Brace)
}

pub fn path_of(attribute: &Meta) -> Path {
    attribute.path().segments.iter().map(|segment| segment.ident.unraw().to_string()).collect()
}

pub fn arguments_of(attribute: &Meta) -> Option<Punctuated<Meta, Token![,]>> {
    Punctuated::parse_terminated.parse2(attribute.require_list().ok()?.tokens.clone()).ok()
}
