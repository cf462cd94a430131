//! Annotations, which the compiler keeps as written.

use super::Parser;
use crate::lexer::TokenKind;
use crate::{Result, literal};
use guest_program::{Annotation, AnnotationArgument, AnnotationValue, AnnotationValueKind};

impl Parser<'_> {
    pub(super) fn annotation(&mut self) -> Result<Annotation> {
        let (start, position) = (self.next, self.position());
        self.expect("@")?;
        let name = self.dotted_name()?.pop().unwrap_or_default().to_owned();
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
        Ok(Annotation { name, arguments, text, position })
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

    fn annotation_value(&mut self) -> Result<AnnotationValue> {
        let position = self.position();
        let is_negative = self.peek(1).kind == TokenKind::Number && self.eat("-");
        let next = self.peek(0).kind;
        let kind = match next {
            TokenKind::Identifier => AnnotationValueKind::Name(self.dotted_name()?.join(".")),
            TokenKind::String => {
                let mut text = literal::string(self.advance())?;
                while self.eat("+") {
                    if self.peek(0).kind != TokenKind::String {
                        return self.expected("a string literal");
                    }
                    text += &literal::string(self.advance())?;
                }
                AnnotationValueKind::String(text)
            }
            TokenKind::Number => {
                let Some(value) = literal::number(*self.peek(0), false)?.1.integer() else {
                    return self.expected("a whole number");
                };
                self.advance();
                AnnotationValueKind::Integer(if is_negative { value.wrapping_neg() } else { value })
            }
            _ if self.eat("true") => AnnotationValueKind::Boolean(true),
            _ if self.eat("false") => AnnotationValueKind::Boolean(false),
            _ if self.eat("{") => {
                AnnotationValueKind::List(self.nested(|p| p.list("}", Self::annotation_value))?)
            }
            _ => return self.expected("a string, name, number or `{`"),
        };
        Ok(AnnotationValue { kind, position })
    }
}
