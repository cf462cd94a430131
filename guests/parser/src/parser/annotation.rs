//! Annotations, which the compiler keeps as written.

use super::Parser;
use crate::lexer::TokenKind;
use crate::syntax::{AnnotationUse, BinaryOp};
use crate::{Result, literal, unsupported};
use guest_program::{
    Annotation, AnnotationArgument, AnnotationValue, AnnotationValueKind, Position,
};

impl<'s> Parser<'s> {
    pub(super) fn annotation(&mut self) -> Result<AnnotationUse<'s>> {
        let (start, position) = (self.next, self.position());
        self.expect("@")?;
        let path = self.path()?;
        let name = path.parts[path.parts.len() - 1].to_owned();
        let arguments = match self.eat("(") {
            true => self.list(")", Self::annotation_argument)?,
            false => Vec::new(),
        };
        let mut text = String::new();
        for token in &self.tokens[start..self.next] {
            if token.follows_gap && !text.is_empty() {
                text.push(' ');
            }
            text.push_str(token.text);
        }
        Ok(AnnotationUse { path, annotation: Annotation { name, arguments, text, position } })
    }

    fn annotation_argument(&mut self) -> Result<AnnotationArgument> {
        let position = self.position();
        let mut name = "value";
        if self.peek(1).text == "=" {
            name = self.name()?.text;
            self.advance();
        }
        Ok(AnnotationArgument { name: name.to_owned(), value: self.annotation_value()?, position })
    }

    pub(super) fn annotation_value(&mut self) -> Result<AnnotationValue> {
        let position = self.position();
        let is_negative = self.peek(1).kind == TokenKind::Number && self.eat("-");
        let next = self.peek(0).kind;
        let kind = match next {
            TokenKind::Identifier => AnnotationValueKind::Name(self.path()?.parts.join(".")),
            TokenKind::String => {
                let mut text = literal::string(self.source, self.advance())?;
                while self.eat("+") {
                    if self.peek(0).kind != TokenKind::String {
                        return unsupported_value(position);
                    }
                    text += &literal::string(self.source, self.advance())?;
                }
                AnnotationValueKind::String(text)
            }
            TokenKind::Number => {
                let Some(value) = literal::number(*self.peek(0), is_negative)?.1.integer() else {
                    return unsupported_value(position);
                };
                self.advance();
                AnnotationValueKind::Integer(if is_negative { value.wrapping_neg() } else { value })
            }
            _ if self.eat("true") => AnnotationValueKind::Boolean(true),
            _ if self.eat("false") => AnnotationValueKind::Boolean(false),
            _ if self.eat("{") => {
                AnnotationValueKind::List(self.nested(|p| p.list("}", Self::annotation_value))?)
            }
            _ => return unsupported_value(position),
        };
        if BinaryOp::from_symbol(self.peek(0).text).is_some() || self.at("?") || self.at(".") {
            return unsupported_value(position);
        }
        Ok(AnnotationValue { kind, position })
    }
}

fn unsupported_value<T>(position: Position) -> Result<T> {
    unsupported(position, "an annotation's value other than a string, name, whole number or list")
}
