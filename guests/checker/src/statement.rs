//! Statements. Each check says whether the statement can complete normally, as Java defines it.

use super::body::Body;
use super::code::Typed;
use super::types::Ty;
use guest_parser::syntax::{Expr, ExprKind, LoopDecl, LoopHead, Name, Stmt, StmtKind, Variable};
use guest_parser::{Result, error};
use guest_program::{
    Arithmetic, Condition, ExpressionKind, Label, Place, Position, Statement, Value,
};

/// A statement that `break` or `continue` can name.
pub struct Target<'s> {
    names: Vec<&'s str>,
    exit: Jump,
    /// For a loop, the end of its body.
    next_iteration: Option<Jump>,
}

#[derive(Clone, Copy)]
struct Jump {
    label: Label,
    is_used: bool,
}

impl<'s> Body<'_, 's> {
    pub fn statements(&mut self, list: &'s [Stmt<'s>], code: &mut Vec<Statement>) -> Result<bool> {
        let mut completes = true;
        for statement in list {
            if !completes {
                return unreachable(statement);
            }
            completes = self.statement(statement, code)?;
        }
        Ok(completes)
    }

    pub fn statement(
        &mut self,
        statement: &'s Stmt<'s>,
        code: &mut Vec<Statement>,
    ) -> Result<bool> {
        let position = statement.position;
        match &statement.kind {
            StmtKind::Block(list) => {
                return self.block(code, |body, code| body.statements(list, code));
            }
            StmtKind::Declare(variables) => {
                for variable in variables {
                    self.local_variable(variable, code)?;
                }
            }
            StmtKind::Evaluate(expression) => {
                let value = self.any_expression(expression)?;
                code.push(self.uncast(value).statement());
            }
            StmtKind::If(condition, then, otherwise) => {
                let condition = self.expression_of(condition, &Ty::BOOLEAN)?;
                let (mut then_code, mut else_code) = (Vec::new(), Vec::new());
                let then_completes = self.statement(then, &mut then_code)?;
                let else_completes = match otherwise {
                    Some(otherwise) => self.statement(otherwise, &mut else_code)?,
                    None => true,
                };
                code.push(Statement::If(condition.code, then_code, else_code));
                return Ok(then_completes || else_completes);
            }
            StmtKind::Loop(_) | StmtKind::Labelled(..) => return self.target(statement, code),
            StmtKind::Break(name) => return self.jump(*name, false, position, code),
            StmtKind::Continue(name) => return self.jump(*name, true, position, code),
            StmtKind::Return(value) => {
                let signature = &self.checker.signatures[self.method];
                let value = match (value, signature.result.clone()) {
                    _ if signature.declaration.is_none() => {
                        return error(position, "an initialiser cannot return");
                    }
                    (None, Ty::Void) => None,
                    (Some(_), Ty::Void) => return error(position, "this method returns no value"),
                    (None, _) => return error(position, "this method must return a value"),
                    (Some(value), ty) => Some(self.expression_of(value, &ty)?.code),
                };
                code.push(Statement::Return(value));
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn block(
        &mut self,
        code: &mut Vec<Statement>,
        check: impl FnOnce(&mut Self, &mut Vec<Statement>) -> Result<bool>,
    ) -> Result<bool> {
        let (completes, locals) = self.scoped(|body| check(body, code))?;
        if !locals.is_empty() {
            code.push(Statement::Forget(locals));
        }
        Ok(completes)
    }

    fn local_variable(
        &mut self,
        variable: &'s Variable<'s>,
        code: &mut Vec<Statement>,
    ) -> Result<()> {
        let Variable { name, modifiers, .. } = *variable;
        let is_read_only = modifiers.is_final && variable.initialiser.is_some();
        let (id, value) = match (self.declared_type(variable)?, &variable.initialiser) {
            (Some(ty), None) => {
                let id = match modifiers.is_final {
                    true => self.declare_blank_final(name, ty)?,
                    false => self.declare(name, ty, false)?,
                };
                code.push(Statement::Forget(vec![id]));
                return Ok(());
            }
            (Some(ty), Some(initialiser)) => {
                let id = self.declare(name, ty.clone(), is_read_only)?;
                if mentions(initialiser, name.text) {
                    code.push(Statement::Forget(vec![id]));
                }
                (id, self.expression_of(initialiser, &ty)?)
            }
            (None, Some(initialiser)) if mentions(initialiser, name.text) => {
                return error(name.position, "`var` cannot take its type from the variable itself");
            }
            (None, Some(initialiser)) => {
                let value = self.expression(initialiser)?;
                if value.ty == Ty::Null {
                    return error(name.position, "`var` cannot take its type from null");
                }
                (self.declare(name, value.ty.clone(), is_read_only)?, value)
            }
            (None, None) => return error(name.position, "`var` needs an initialiser"),
        };
        if let Some(local) = self.variables.get_mut(name.text).filter(|_| is_read_only) {
            local.constant = value.constant();
        }
        code.push(value.assigned_to(Place::Local(id), name.position).statement());
        Ok(())
    }

    /// `None` for `var`.
    fn declared_type(&self, Variable { ty, .. }: &Variable<'s>) -> Result<Option<Ty>> {
        (!ty.is_var()).then(|| self.checker.resolve_type(self.class, ty)).transpose()
    }

    /// A loop, or any statement with labels.
    fn target(&mut self, mut statement: &'s Stmt<'s>, code: &mut Vec<Statement>) -> Result<bool> {
        let mut names = Vec::new();
        while let StmtKind::Labelled(name, inner) = &statement.kind {
            let mut outer = self.targets.iter().flat_map(|target| &target.names);
            if names.contains(&name.text) || outer.any(|&other| other == name.text) {
                return super::already_defined("label", *name);
            }
            names.push(name.text);
            statement = inner;
        }
        let mut jump = || Jump { label: self.label(), is_used: false };
        let (exit, next) = (jump(), jump());
        let mut target = Target { names, exit, next_iteration: None };
        let mut inner = Vec::new();
        let declared_before = self.declared.len();
        let (completes, _) = self.scoped(|body| match &statement.kind {
            StmtKind::Loop(declaration) => {
                target.next_iteration = Some(next);
                body.targets.push(target);
                body.repeat(declaration, exit.label, next.label, &mut inner)
            }
            _ => {
                body.targets.push(target);
                body.statement(statement, &mut inner)
            }
        })?;
        let target = self.targets.pop().expect("it was pushed above");
        code.push(Statement::Labelled(exit.label, inner));
        // A jump skips the ends of the scopes that it leaves.
        code.push(Statement::Forget(self.declared_since(declared_before)));
        Ok(completes || target.exit.is_used)
    }

    /// Says whether the loop's condition can end it.
    fn repeat(
        &mut self,
        declaration: &'s LoopDecl<'s>,
        exit: Label,
        next_iteration: Label,
        code: &mut Vec<Statement>,
    ) -> Result<bool> {
        let (mut before, mut body, mut after) = (Vec::new(), Vec::new(), Vec::new());
        let is_endless = |condition: &Typed| condition.constant() == Some(Value::Int(1));
        let mut declared_by_head = self.declared.len();
        let can_end = match &declaration.head {
            LoopHead::For { setup, condition, step } => {
                self.statements(setup, code)?;
                let mut can_end = false;
                if let Some(condition) = condition {
                    let condition = self.expression_of(condition, &Ty::BOOLEAN)?;
                    if condition.constant() == Some(Value::Int(0)) {
                        return unreachable(&declaration.body);
                    }
                    can_end = !is_endless(&condition);
                    before.push(condition.or_break(exit));
                }
                declared_by_head = self.declared.len();
                self.statement(&declaration.body, &mut body)?;
                self.statements(step, &mut after)?;
                can_end
            }
            LoopHead::DoWhile(condition) => {
                let completes = self.statement(&declaration.body, &mut body)?;
                let next = self.targets.last().and_then(|target| target.next_iteration);
                let condition = self.expression_of(condition, &Ty::BOOLEAN)?;
                let is_tested = completes || next.is_some_and(|next| next.is_used);
                let can_end = is_tested && !is_endless(&condition);
                after.push(condition.or_break(exit));
                can_end
            }
            LoopHead::ForEach(variable, array) => {
                self.for_each(variable, array, exit, [code, &mut before, &mut after])?;
                declared_by_head = self.declared.len();
                self.statement(&declaration.body, &mut body)?;
                true
            }
        };
        before.push(Statement::Labelled(next_iteration, body));
        before.push(Statement::Forget(self.declared_since(declared_by_head)));
        before.append(&mut after);
        code.push(Statement::Loop(before));
        Ok(can_end)
    }

    /// Adds the code that comes before the loop, before its body and after its body.
    fn for_each(
        &mut self,
        variable: &'s Variable<'s>,
        array: &'s Expr<'s>,
        exit: Label,
        [setup, before, after]: [&mut Vec<Statement>; 3],
    ) -> Result<()> {
        let position = array.position;
        let array = self.expression(array)?;
        let element = self.element_type(&array)?;
        let (_, array) = self.temporary(array, setup);
        let length = ExpressionKind::Length(Box::new(array.code.clone()));
        let (_, length) = self.temporary(Typed::new(length, Ty::INT, position), setup);
        let (index, test, step) = self.counter(length, exit, setup);
        let place = Place::Element(element.erased(), Box::new([array.code, index.code]));
        let ty = self.declared_type(variable)?.unwrap_or(element.clone());
        let value = self.assignable(Typed::read(place, element, position).into(), &ty, position)?;
        let id = self.declare(variable.name, ty, variable.modifiers.is_final)?;
        before.extend([test, value.assigned_to(Place::Local(id), position).statement()]);
        after.push(step);
        Ok(())
    }

    /// A temporary that counts from 0 up to `limit`: its value, its test and its step.
    pub fn counter(
        &mut self,
        limit: Typed,
        exit: Label,
        setup: &mut Vec<Statement>,
    ) -> (Typed, Statement, Statement) {
        let position = limit.position();
        let (id, index) = self.temporary(Typed::int(0, position), setup);
        let test = index.clone().compare(Condition::Lt, limit, position);
        let next = (index.clone()).arithmetic(Arithmetic::Add, Typed::int(1, position), position);
        let step = next.assigned_to(Place::Local(id), position);
        (index, test.or_break(exit), step.statement())
    }

    fn jump(
        &mut self,
        name: Option<Name>,
        is_continue: bool,
        position: Position,
        code: &mut Vec<Statement>,
    ) -> Result<bool> {
        let target = self.targets.iter_mut().rfind(|target| match name {
            Some(name) => target.names.contains(&name.text),
            None => target.next_iteration.is_some(),
        });
        let jump = target.and_then(|target| match is_continue {
            // Only the label right before a loop is the loop's own.
            true if name.is_some_and(|name| target.names.last() != Some(&name.text)) => None,
            true => target.next_iteration.as_mut(),
            false => Some(&mut target.exit),
        });
        let Some(jump) = jump else {
            return match name {
                Some(name) => {
                    error(name.position, format!("no enclosing loop has the label `{}`", name.text))
                }
                None => error(position, "this statement is not inside a loop"),
            };
        };
        jump.is_used = true;
        code.push(Statement::Break(jump.label));
        Ok(false)
    }
}

fn mentions(expression: &Expr, name: &str) -> bool {
    matches!(expression.kind, ExprKind::Name(text) if text == name)
        || expression.operands.iter().any(|operand| mentions(operand, name))
}

fn unreachable<T>(statement: &Stmt) -> Result<T> {
    error(statement.position, "this statement is unreachable")
}
