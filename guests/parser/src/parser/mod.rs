//! A recursive-descent parser. This file has the token cursor and type names.

mod annotation;
mod declaration;
mod expression;
mod modifiers;
mod statement;

use super::lexer::{Token, TokenKind, is_unsupported_keyword};
use super::syntax::{ArgumentName, BaseName, File, Name, Path, TypeName};
use super::{MAX_NESTING, Result, Source, error, too_deep, unsupported};
use guest_program::{Position, Primitive};
use std::rc::Rc;

pub fn parse<'s>(source: &'s Source, tokens: Vec<Token<'s>>) -> Result<File<'s>> {
    let mut parser =
        Parser { source, tokens, next: 0, depth: 0, class: None, file: File::default() };
    parser.compilation_unit()?;
    Ok(parser.file)
}

struct Parser<'s> {
    source: &'s Source,
    tokens: Vec<Token<'s>>,
    next: usize,
    depth: u32,
    /// The innermost open class, as an index into the file's.
    class: Option<usize>,
    file: File<'s>,
}

impl<'s> Parser<'s> {
    fn peek(&self, ahead: usize) -> &Token<'s> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn position(&self) -> Position {
        self.peek(0).position
    }

    fn advance(&mut self) -> Token<'s> {
        let token = *self.peek(0);
        self.next += 1;
        token
    }

    fn at(&self, text: &str) -> bool {
        self.peek(0).text == text
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        match self.eat(text) {
            true => Ok(()),
            false => self.expected(&format!("`{text}`")),
        }
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let Token { text, position, .. } = *self.peek(0);
        match text {
            "" => error(position, format!("expected {what}, but the file ends")),
            "->" | "::" => unsupported(position, "a lambda or method reference"),
            "class" if self.depth > 0 => unsupported(position, "a local class"),
            "..." => unsupported(position, "a variable number of arguments"),
            _ if is_unsupported_keyword(text) => unsupported(position, format!("`{text}`")),
            _ => error(position, format!("expected {what}, found `{text:.40}`")),
        }
    }

    fn name(&mut self) -> Result<Name<'s>> {
        if self.peek(0).kind != TokenKind::Identifier {
            return self.expected("a name");
        }
        let Token { text, position, .. } = self.advance();
        Ok(Name { text, position })
    }

    fn path(&mut self) -> Result<Path<'s>> {
        let position = self.position();
        let mut parts = vec![self.name()?.text];
        while self.at(".") && self.peek(1).kind == TokenKind::Identifier {
            self.advance();
            parts.push(self.advance().text);
        }
        Ok(Path { parts, position })
    }

    /// Parses items separated by commas, up to and including `close`.
    fn list<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        // Between braces a comma may come last, even after nothing.
        if close == "}" && self.peek(1).text == "}" {
            self.eat(",");
        }
        let mut more = !self.at(close);
        while more {
            items.push(item(self)?);
            more = self.eat(",") && !(close == "}" && self.at("}"));
        }
        self.expect(close)?;
        Ok(items)
    }

    /// Every recursion passes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return too_deep(self.position());
        }
        self.depth += 1;
        self.file.nesting = self.file.nesting.max(self.depth);
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn type_name(&mut self) -> Result<TypeName<'s>> {
        let mut ty = self.base_type()?;
        self.dimensions(&mut ty)?;
        Ok(ty)
    }

    fn base_type(&mut self) -> Result<TypeName<'s>> {
        let position = self.position();
        let base = if let Some(primitive) = primitive(self.peek(0)) {
            self.advance();
            BaseName::Primitive(primitive)
        } else if self.peek(0).kind == TokenKind::Identifier {
            BaseName::Class(Rc::new((self.path()?.parts, self.type_argument()?)))
        } else {
            return self.expected("a type");
        };
        Ok(TypeName { base, dimensions: 0, position })
    }

    fn type_argument(&mut self) -> Result<ArgumentName<'s>> {
        if !self.eat("<") {
            return Ok(ArgumentName::None);
        }
        let argument = if self.at(">") {
            ArgumentName::Diamond
        } else if self.eat("?") {
            if self.eat("extends") {
                ArgumentName::Extends(self.nested(Self::type_name)?)
            } else if self.eat("super") {
                ArgumentName::Super(self.nested(Self::type_name)?)
            } else {
                ArgumentName::Any
            }
        } else {
            ArgumentName::Exact(self.nested(Self::type_name)?)
        };
        // The lexer cannot know that `>>` here is two tokens.
        match self.peek(0).text.strip_prefix('>') {
            None if self.at(",") => return unsupported(self.position(), "a second type argument"),
            None | Some("") => self.expect(">")?,
            Some(rest) => {
                self.tokens[self.next].text = rest;
                self.tokens[self.next].position.column += 1;
            }
        }
        Ok(argument)
    }

    /// Adds any `[]` that follow.
    fn dimensions(&mut self, ty: &mut TypeName) -> Result<()> {
        while self.at("[") && self.peek(1).text == "]" {
            self.add_dimension(ty)?;
            self.next += 2;
        }
        Ok(())
    }

    fn add_dimension(&self, ty: &mut TypeName) -> Result<()> {
        let Some(dimensions) = ty.dimensions.checked_add(1) else {
            return error(self.position(), "an array has at most 255 dimensions");
        };
        ty.dimensions = dimensions;
        Ok(())
    }

    /// If a type could start `ahead` tokens on, how far ahead it would end.
    fn end_of_type(&self, mut ahead: usize) -> Option<usize> {
        if self.peek(ahead).kind != TokenKind::Identifier {
            primitive(self.peek(ahead))?;
        }
        ahead += 1;
        while self.peek(ahead).text == "." && self.peek(ahead + 1).kind == TokenKind::Identifier {
            ahead += 2;
        }
        let mut open = 0_usize;
        while open > 0 || self.peek(ahead).text == "<" {
            let token = self.peek(ahead);
            match token.text {
                "<" => open += 1,
                ">" | ">>" | ">>>" => open = open.checked_sub(token.text.len())?,
                "?" | "extends" | "super" | "." | "," | "[" | "]" => {}
                _ if token.kind == TokenKind::Identifier || primitive(token).is_some() => {}
                _ => return None,
            }
            ahead += 1;
        }
        while self.peek(ahead).text == "[" && self.peek(ahead + 1).text == "]" {
            ahead += 2;
        }
        Some(ahead)
    }
}

fn primitive(token: &Token) -> Option<Primitive> {
    let is_keyword = token.kind == TokenKind::Keyword;
    is_keyword.then(|| Primitive::ALL.into_iter().find(|p| p.name() == token.text))?
}
