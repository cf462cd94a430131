//! Expressions, by precedence climbing.

use super::{Parser, primitive};
use crate::lexer::TokenKind;
use crate::syntax::{BinaryOp, Expr, ExprKind, TypeName, UnaryOp};
use crate::{MAX_NESTING, Result, error, literal, too_deep, unsupported};
use guest_program::{Arithmetic, Position, Primitive, Value};

impl<'s> Parser<'s> {
    pub(super) fn expression(&mut self) -> Result<Expr<'s>> {
        self.nested(|parser| {
            let target = parser.conditional()?;
            let op = match parser.peek(0).text.strip_suffix('=') {
                None => return Ok(target),
                Some("") => None,
                Some(symbol) => match BinaryOp::from_symbol(symbol) {
                    Some((BinaryOp::Arithmetic(op), _)) => Some(op),
                    _ => return Ok(target),
                },
            };
            let position = parser.advance().position;
            let value = parser.expression()?;
            parser.node(ExprKind::Assign(op), vec![target, value], position)
        })
    }

    /// An expression, or `{…}` for an array.
    pub(super) fn initialiser(&mut self) -> Result<Expr<'s>> {
        match self.at("{") {
            true => self.array_literal(None),
            false => self.expression(),
        }
    }

    fn node(
        &mut self,
        kind: ExprKind<'s>,
        operands: Vec<Expr<'s>>,
        position: Position,
    ) -> Result<Expr<'s>> {
        // Each length of a `new` becomes a loop inside the last.
        let own = match kind {
            ExprKind::NewArray(_) => operands.len() as u32,
            _ => 1,
        };
        let height = own + operands.iter().map(|e| e.height).max().unwrap_or(0);
        if height > MAX_NESTING {
            return too_deep(position);
        }
        self.file.nesting = self.file.nesting.max(self.depth + height);
        Ok(Expr { kind, operands, position, height, is_parenthesised: false })
    }

    fn conditional(&mut self) -> Result<Expr<'s>> {
        let condition = self.binary(1)?;
        let position = self.position();
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.expression()?;
        self.expect(":")?;
        let otherwise = self.nested(Self::conditional)?;
        self.node(ExprKind::Conditional, vec![condition, then, otherwise], position)
    }

    fn binary(&mut self, lowest: u8) -> Result<Expr<'s>> {
        let mut left = self.unary()?;
        loop {
            let position = self.position();
            if matches!(self.peek(0).text.as_bytes(), [b')' | b';' | b',' | b']']) {
                return Ok(left);
            }
            if lowest <= BinaryOp::RELATIONAL && self.eat("instanceof") {
                let kind = ExprKind::InstanceOf(self.type_name()?);
                if self.peek(0).kind == TokenKind::Identifier {
                    return unsupported(self.position(), "a pattern");
                }
                left = self.node(kind, vec![left], position)?;
            } else if let Some((op, precedence)) = BinaryOp::from_symbol(self.peek(0).text)
                && precedence >= lowest
            {
                self.advance();
                let right = self.nested(|parser| parser.binary(precedence + 1))?;
                left = self.node(ExprKind::Binary(op), vec![left, right], position)?;
            } else {
                return Ok(left);
            }
        }
    }

    fn unary(&mut self) -> Result<Expr<'s>> {
        let position = self.position();
        let kind = match self.peek(0).text {
            "+" => ExprKind::Unary(UnaryOp::Plus),
            "-" => ExprKind::Unary(UnaryOp::Minus),
            "~" => ExprKind::Unary(UnaryOp::Complement),
            "!" => ExprKind::Unary(UnaryOp::Not),
            text @ ("++" | "--") => step(text, false),
            "(" if self.at_cast() => {
                self.advance();
                let ty = self.type_name()?;
                if !self.at(")") {
                    return self.expected("`)`");
                }
                ExprKind::Cast(ty)
            }
            _ => return self.postfix(),
        };
        let follows_minus = self.advance().text == "-";
        let operand = match self.peek(0).kind {
            TokenKind::Number if follows_minus => self.number(true)?,
            _ => self.nested(Self::unary)?,
        };
        self.node(kind, vec![operand], position)
    }

    /// `(a) - b` is no cast, but `(int) - b` and `(a) b` are.
    fn at_cast(&self) -> bool {
        let Some(end) = self.end_of_type(1).filter(|&end| self.peek(end).text == ")") else {
            return false;
        };
        let after = self.peek(end + 1);
        primitive(self.peek(1)).is_some()
            || matches!(after.text, "(" | "!" | "~")
            || (after.kind != TokenKind::Symbol && after.text != "instanceof")
    }

    fn postfix(&mut self) -> Result<Expr<'s>> {
        let mut left = self.primary()?;
        loop {
            let mut position = self.position();
            let (kind, more) = match self.peek(0).text {
                "." => {
                    self.advance();
                    if self.peek(0).kind == TokenKind::Keyword || self.at("<") {
                        return unsupported(position, format!("`.{}`", self.peek(0).text));
                    }
                    let name = self.name()?;
                    position = name.position;
                    match self.at("(") {
                        true => (ExprKind::QualifiedCall(name.text), self.arguments()?),
                        false => (ExprKind::Select(name.text), Vec::new()),
                    }
                }
                "[" => (ExprKind::Index, vec![self.bracketed()?]),
                "++" | "--" => (step(self.advance().text, true), Vec::new()),
                _ => return Ok(left),
            };
            left = self.node(kind, std::iter::once(left).chain(more).collect(), position)?;
        }
    }

    fn primary(&mut self) -> Result<Expr<'s>> {
        if self.peek(0).kind == TokenKind::Number {
            return self.number(false);
        }
        let token = self.advance();
        let mut operands = Vec::new();
        let kind = match (token.kind, token.text) {
            (_, "yield") if self.at("(") => {
                return error(
                    token.position,
                    "a call of `yield` needs its class or object before it",
                );
            }
            (TokenKind::Identifier, _) | (_, "this") if self.at("(") => {
                operands = self.arguments()?;
                ExprKind::Call(if token.text == "this" { "<init>" } else { token.text })
            }
            (TokenKind::Identifier, name) => ExprKind::Name(name),
            (TokenKind::Character, _) => {
                ExprKind::Literal(Primitive::Char, literal::character(self.source, token)?)
            }
            (TokenKind::String, _) => ExprKind::String(literal::string(self.source, token)?),
            (_, "true") => ExprKind::Literal(Primitive::Boolean, Value::Int(1)),
            (_, "false") => ExprKind::Literal(Primitive::Boolean, Value::Int(0)),
            (_, "null") => ExprKind::Null,
            (_, "this") => ExprKind::This,
            (_, "new") => return self.creation(token.position),
            (_, "(") if self.at(")") && self.peek(1).text == "->" => {
                return unsupported(token.position, "a lambda");
            }
            (_, "(") => {
                let inner = self.expression()?;
                self.expect(")")?;
                return Ok(Expr { is_parenthesised: true, ..inner });
            }
            _ => {
                self.next -= 1;
                return self.expected("an expression");
            }
        };
        self.node(kind, operands, token.position)
    }

    fn number(&mut self, follows_minus: bool) -> Result<Expr<'s>> {
        let token = self.advance();
        let (primitive, value) = literal::number(token, follows_minus)?;
        self.node(ExprKind::Literal(primitive, value), Vec::new(), token.position)
    }

    /// What follows `new`.
    fn creation(&mut self, position: Position) -> Result<Expr<'s>> {
        let mut ty = self.base_type()?;
        if !self.at("[") {
            let arguments = self.arguments()?;
            if self.at("{") {
                return unsupported(self.position(), "an anonymous class");
            }
            return self.node(ExprKind::New(ty), arguments, position);
        }
        let mut lengths = Vec::new();
        while self.at("[") && self.peek(1).text != "]" {
            self.add_dimension(&mut ty)?;
            lengths.push(self.bracketed()?);
        }
        self.dimensions(&mut ty)?;
        match lengths.is_empty() {
            true => Ok(Expr { position, ..self.array_literal(Some(ty))? }),
            false if self.at("[") => error(self.position(), "a length cannot follow `[]`"),
            false => self.node(ExprKind::NewArray(ty), lengths, position),
        }
    }

    fn array_literal(&mut self, ty: Option<TypeName<'s>>) -> Result<Expr<'s>> {
        let position = self.position();
        self.expect("{")?;
        let elements = self.nested(|parser| parser.list("}", Self::initialiser))?;
        self.node(ExprKind::ArrayLiteral(ty), elements, position)
    }

    fn arguments(&mut self) -> Result<Vec<Expr<'s>>> {
        self.expect("(")?;
        self.list(")", Self::expression)
    }

    fn bracketed(&mut self) -> Result<Expr<'s>> {
        self.expect("[")?;
        let index = self.expression()?;
        self.expect("]")?;
        Ok(index)
    }
}

fn step(symbol: &str, is_postfix: bool) -> ExprKind<'static> {
    let op = if symbol == "++" { Arithmetic::Add } else { Arithmetic::Sub };
    ExprKind::Step { op, is_postfix }
}
