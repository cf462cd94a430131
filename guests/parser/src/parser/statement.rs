//! Statements.

use super::Parser;
use crate::lexer::TokenKind;
use crate::syntax::{Expr, ExprKind, LoopDecl, LoopHead, Name, Site, Stmt, StmtKind, Variable};
use crate::{Result, error};

impl<'s> Parser<'s> {
    /// The statements after a `{`, and the closing `}`.
    pub(super) fn rest_of_block(&mut self) -> Result<Vec<Stmt<'s>>> {
        let mut statements = Vec::new();
        while !self.eat("}") {
            let position = self.position();
            statements.push(match self.local_variables()? {
                Some(variables) => {
                    self.expect(";")?;
                    let kind = StmtKind::Declare(variables);
                    Stmt { kind, position }
                }
                None => self.statement()?,
            });
        }
        Ok(statements)
    }

    pub(super) fn statement(&mut self) -> Result<Stmt<'s>> {
        let position = self.position();
        let kind = self.nested(Self::statement_kind)?;
        Ok(Stmt { kind, position })
    }

    fn statement_kind(&mut self) -> Result<StmtKind<'s>> {
        if self.peek(0).kind == TokenKind::Identifier && self.peek(1).text == ":" {
            let label = self.name()?;
            self.advance();
            return Ok(StmtKind::Labelled(label, Box::new(self.statement()?)));
        }
        let make_loop = |head, body| StmtKind::Loop(Box::new(LoopDecl { head, body }));
        let kind = match self.advance().text {
            "{" => return Ok(StmtKind::Block(self.rest_of_block()?)),
            ";" => return Ok(StmtKind::Block(Vec::new())),
            "if" => {
                let (condition, then) = (self.condition()?, Box::new(self.statement()?));
                let otherwise = self.eat("else").then(|| self.statement().map(Box::new));
                return Ok(StmtKind::If(condition, then, otherwise.transpose()?));
            }
            "while" => {
                let head = LoopHead::For {
                    setup: Vec::new(),
                    condition: Some(self.condition()?),
                    step: Vec::new(),
                };
                return Ok(make_loop(head, self.statement()?));
            }
            "for" => return Ok(make_loop(self.for_head()?, self.statement()?)),
            "do" => {
                let body = self.statement()?;
                self.expect("while")?;
                make_loop(LoopHead::DoWhile(self.condition()?), body)
            }
            "break" => StmtKind::Break(self.optional_label()?),
            "continue" => StmtKind::Continue(self.optional_label()?),
            "return" => StmtKind::Return(self.optional_expression()?),
            _ => {
                self.next -= 1;
                self.expression_statement()?.kind
            }
        };
        self.expect(";")?;
        Ok(kind)
    }

    fn local_variables(&mut self) -> Result<Option<Vec<Variable<'s>>>> {
        let names_variable = |end| self.peek(end).kind == TokenKind::Identifier;
        if !(self.at("final") || self.at("@") || self.end_of_type(0).is_some_and(names_variable)) {
            return Ok(None);
        }
        self.refuse_record()?;
        let prefix = self.prefix()?;
        let modifiers = self.modifiers(prefix, Site::Variable)?;
        let ty = self.type_name()?;
        self.variables(modifiers, &ty).map(Some)
    }

    fn for_head(&mut self) -> Result<LoopHead<'s>> {
        self.expect("(")?;
        let position = self.position();
        let setup = match self.local_variables()? {
            Some(mut variables) => {
                if matches!(&variables[..], [only] if only.initialiser.is_none()) && self.eat(":") {
                    let array = self.expression()?;
                    self.expect(")")?;
                    return Ok(LoopHead::ForEach(variables.remove(0), array));
                }
                self.expect(";")?;
                let kind = StmtKind::Declare(variables);
                vec![Stmt { kind, position }]
            }
            None => self.list(";", Self::expression_statement)?,
        };
        let condition = self.optional_expression()?;
        self.expect(";")?;
        Ok(LoopHead::For { setup, condition, step: self.list(")", Self::expression_statement)? })
    }

    fn expression_statement(&mut self) -> Result<Stmt<'s>> {
        let position = self.position();
        let expression = self.expression()?;
        match expression.kind {
            ExprKind::Assign(_)
            | ExprKind::Step { .. }
            | ExprKind::Call(_)
            | ExprKind::QualifiedCall(_)
            | ExprKind::New(_)
                if !expression.is_parenthesised =>
            {
                Ok(Stmt { kind: StmtKind::Evaluate(expression), position })
            }
            _ => error(position, "this expression is not a statement"),
        }
    }

    fn condition(&mut self) -> Result<Expr<'s>> {
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")")?;
        Ok(condition)
    }

    fn optional_expression(&mut self) -> Result<Option<Expr<'s>>> {
        (!self.at(";")).then(|| self.expression()).transpose()
    }

    fn optional_label(&mut self) -> Result<Option<Name<'s>>> {
        (!self.at(";")).then(|| self.name()).transpose()
    }
}
