//! The modifiers and annotations before a declaration, and which modifiers each kind may have.

use super::Parser;
use crate::lexer::Token;
use crate::syntax::{Access, Annotated, AnnotationUse, Modifiers, Site};
use crate::{Result, error, unsupported};

/// What precedes a declaration whose kind is not yet known.
#[derive(Default)]
pub struct Prefix<'s> {
    words: Vec<Token<'s>>,
    pub annotations: Vec<AnnotationUse<'s>>,
}

impl Prefix<'_> {
    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|token| token.text == word)
    }
}

impl<'s> Parser<'s> {
    pub(super) fn prefix(&mut self) -> Result<Prefix<'s>> {
        let mut prefix = Prefix::default();
        loop {
            match self.peek(0).text {
                "@" if self.peek(1).text != "interface" => {
                    prefix.annotations.push(self.annotation()?)
                }
                word if prefix.has(word) => {
                    return error(self.position(), format!("`{word}` is repeated"));
                }
                "public" | "protected" | "private" | "static" | "final" | "strictfp" => {
                    prefix.words.push(self.advance());
                }
                "sealed" if self.peek(1).text == "class" => {
                    return unsupported(self.position(), "`sealed`");
                }
                _ => return Ok(prefix),
            }
        }
    }

    /// Judges the modifiers, and leaves the annotations for the checker.
    pub(super) fn modifiers(&mut self, prefix: Prefix<'s>, site: Site) -> Result<Modifiers> {
        let mut modifiers = Modifiers::default();
        for Token { text, position, .. } in prefix.words {
            let access = match text {
                "public" => Some(Access::Public),
                "protected" => Some(Access::Protected),
                "private" => Some(Access::Private),
                _ => None,
            };
            let is_allowed = match (site, text) {
                (Site::Class | Site::AnnotationType, "protected" | "private" | "static") => {
                    self.class.is_some()
                }
                (Site::Class | Site::Method, _) => true,
                (Site::AnnotationType, _) => text != "final",
                (Site::Field, _) => text != "strictfp",
                (Site::Constructor, _) => access.is_some(),
                (Site::Element, _) => text == "public",
                (Site::Initialiser, _) => text == "static",
                (Site::Variable, _) => text == "final",
            };
            if !is_allowed {
                return error(position, format!("`{text}` is not allowed here"));
            }
            if access.is_some() && modifiers.access != Access::Package {
                return error(position, "choose one of `public`, `protected` and `private`");
            }
            modifiers.access = access.unwrap_or(modifiers.access);
            modifiers.is_static |= text == "static";
            modifiers.is_final |= text == "final";
        }
        if !prefix.annotations.is_empty() {
            let (class, annotations) = (self.class, prefix.annotations);
            self.file.annotated.push(Annotated { site, class, annotations });
        }
        Ok(modifiers)
    }
}
