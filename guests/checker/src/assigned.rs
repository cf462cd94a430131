//! Definite assignment: no variable is read on a path that has not written it, and no `final` one
//! is written on a path that may have.

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use guest_program::{
    Expression, ExpressionKind, FieldId, Label, LocalId, Method, Place, Position, Statement, Value,
};
use rustc_hash::FxHashMap;

/// The `final` fields without an initialiser that some code must assign, and how far it has come.
#[derive(Clone, Default)]
pub struct BlankFinals {
    /// In ascending order.
    fields: Vec<FieldId>,
    state: State,
}

/// The names that a method's code mentions.
#[derive(Default)]
pub struct Mentions<'s> {
    /// Each use of a local, and of a blank `final` field by its simple name or through `this`.
    pub uses: FxHashMap<Position, &'s str>,
    /// The `final` locals without an initialiser. No other variable shares their local.
    pub blank_locals: FxHashMap<LocalId, &'s str>,
}

pub enum Fault {
    Unassigned,
    /// On this path, or in an earlier iteration of a loop.
    AssignedTwice(Variable),
}

#[derive(Clone, Copy)]
pub enum Variable {
    Local(LocalId),
    Field(FieldId),
}

impl BlankFinals {
    pub fn new(fields: Vec<FieldId>) -> Self {
        let unassigned = (0..fields.len()).collect();
        Self { fields, state: State { unassigned, ..State::default() } }
    }

    /// As another constructor leaves them.
    pub fn completed(self) -> Self {
        let assigned = (0..self.fields.len()).collect();
        Self { state: State { assigned, ..State::default() }, ..self }
    }

    pub fn first_unassigned(&self) -> Option<FieldId> {
        self.fields.get(self.state.unassigned.minimum()?).copied()
    }

    /// Follows a method's code, and leaves the state in which it returns.
    pub fn follow(&mut self, method: &Method, mentions: &Mentions) -> Option<(Fault, Position)> {
        let mut flow = Flow {
            fields: &self.fields,
            mentions,
            state: std::mem::take(&mut self.state),
            breaks: Vec::new(),
            loops: Vec::new(),
            returns: State::default(),
            first: None,
        };
        flow.statements(&method.body);
        flow.returns.join(&flow.state);
        let of_fields =
            |set: &FixedBitSet| set.ones().take_while(|&slot| slot < self.fields.len()).collect();
        let (unassigned, assigned) =
            (of_fields(&flow.returns.unassigned), of_fields(&flow.returns.assigned));
        self.state = State { unassigned, assigned, ..State::default() };
        flow.first
    }
}

/// What some path to a place has done. Each set is empty where no path leads, as after a `return`
/// or under `if (false)`. The variables are numbered with the fields first.
#[derive(Clone, Default)]
struct State {
    unassigned: FixedBitSet,
    /// Only blank `final` variables are noted.
    assigned: FixedBitSet,
    /// The open loops, by depth, whose head leads here.
    heads: FixedBitSet,
}

impl State {
    fn join(&mut self, other: &Self) {
        self.unassigned.union_with(&other.unassigned);
        self.assigned.union_with(&other.assigned);
        self.heads.union_with(&other.heads);
    }
}

fn remove(set: &mut FixedBitSet, slot: usize) {
    if slot < set.len() {
        set.remove(slot);
    }
}

struct Flow<'a> {
    fields: &'a [FieldId],
    mentions: &'a Mentions<'a>,
    state: State,
    breaks: Vec<(Label, State)>,
    /// For each open loop, the writes of `final` variables that an iteration can reach.
    loops: Vec<Vec<(usize, Variable, Position)>>,
    returns: State,
    first: Option<(Fault, Position)>,
}

impl Flow<'_> {
    fn statements(&mut self, list: &[Statement]) {
        for statement in list {
            match statement {
                Statement::Evaluate(expression) => self.expression(expression),
                Statement::If(condition, then, otherwise) => {
                    let when_false = self.condition(condition);
                    self.statements(then);
                    let after_then = std::mem::replace(&mut self.state, when_false);
                    self.statements(otherwise);
                    self.state.join(&after_then);
                }
                Statement::Loop(body) => self.repeat(body),
                Statement::Labelled(label, body) => {
                    self.breaks.push((*label, State::default()));
                    self.statements(body);
                    let (_, at_breaks) = self.breaks.pop().expect("it was pushed above");
                    self.state.join(&at_breaks);
                }
                Statement::Break(label) => {
                    let here = self.take();
                    let target = self.breaks.iter_mut().rfind(|entry| entry.0 == *label);
                    target.expect("the label encloses it").1.join(&here);
                }
                Statement::Return(value) => {
                    value.iter().for_each(|value| self.expression(value));
                    let here = self.take();
                    self.returns.join(&here);
                }
                Statement::Forget(locals) => self.forget(locals),
            }
        }
    }

    fn repeat(&mut self, body: &[Statement]) {
        self.state.heads.grow_and_insert(self.loops.len());
        self.loops.push(Vec::new());
        self.statements(body);
        let (at_end, writes) = (self.take(), self.loops.pop().expect("it was pushed above"));
        if let Some(&(_, variable, position)) =
            writes.iter().find(|write| at_end.assigned.contains(write.0))
        {
            self.first.get_or_insert((Fault::AssignedTwice(variable), position));
        }
    }

    fn take(&mut self) -> State {
        std::mem::take(&mut self.state)
    }

    /// A variable is also forgotten where it is declared, so it starts out unassigned even where
    /// no path leads.
    fn forget(&mut self, locals: &[LocalId]) {
        for local in locals {
            let slot = self.fields.len() + local.index();
            self.state.unassigned.grow_and_insert(slot);
            remove(&mut self.state.assigned, slot);
        }
    }

    /// Goes on with the state in which the condition is true, and returns the other.
    fn condition(&mut self, condition: &Expression) -> State {
        match &condition.kind {
            ExpressionKind::Constant(Value::Int(0)) => self.take(),
            ExpressionKind::Constant(_) => State::default(),
            ExpressionKind::Not(operand) => {
                let when_true = self.condition(operand);
                std::mem::replace(&mut self.state, when_true)
            }
            ExpressionKind::And(operands) => {
                let [left, right] = &**operands;
                let mut when_false = self.condition(left);
                when_false.join(&self.condition(right));
                when_false
            }
            ExpressionKind::Or(operands) => {
                let [left, right] = &**operands;
                let left_is_false = self.condition(left);
                self.either(left_is_false, |_| State::default(), right)
            }
            ExpressionKind::Conditional(operands) => {
                let [test, then, otherwise] = &**operands;
                let when_false = self.condition(test);
                self.either(when_false, |flow| flow.condition(then), otherwise)
            }
            _ => {
                self.expression(condition);
                self.state.clone()
            }
        }
    }

    /// Joins `first`, from the present state, with the condition `second` from `other`.
    fn either(
        &mut self,
        other: State,
        first: impl FnOnce(&mut Self) -> State,
        second: &Expression,
    ) -> State {
        let mut when_false = first(self);
        let when_true = std::mem::replace(&mut self.state, other);
        when_false.join(&self.condition(second));
        self.state.join(&when_true);
        when_false
    }

    fn expression(&mut self, expression: &Expression) {
        let position = expression.position;
        match &expression.kind {
            ExpressionKind::And(_) | ExpressionKind::Or(_) | ExpressionKind::Conditional(_) => {
                let when_false = self.condition(expression);
                return self.state.join(&when_false);
            }
            ExpressionKind::Block(statements, value, temporaries) => {
                self.statements(statements);
                self.expression(value);
                return self.forget(temporaries);
            }
            kind => kind.operands().for_each(|operand| self.expression(operand)),
        }
        match &expression.kind {
            ExpressionKind::Read(place) => self.read(place, position),
            ExpressionKind::Assign(place, _) => self.write(place, position),
            _ => {}
        }
    }

    fn read(&mut self, place: &Place, position: Position) {
        if self.slot(place).is_some_and(|(slot, _)| self.state.unassigned.contains(slot))
            && self.mentions.uses.contains_key(&position)
        {
            self.first.get_or_insert((Fault::Unassigned, position));
        }
    }

    /// Only code through `this` gets as far as writing a blank `final` field.
    fn write(&mut self, place: &Place, position: Position) {
        let Some((slot, variable)) = self.slot(place) else { return };
        remove(&mut self.state.unassigned, slot);
        if matches!(variable, Variable::Local(local) if !self.mentions.blank_locals.contains_key(&local))
        {
            return;
        }
        if self.state.assigned.contains(slot) {
            self.first.get_or_insert((Fault::AssignedTwice(variable), position));
        }
        self.state.assigned.grow_and_insert(slot);
        for (depth, writes) in self.loops.iter_mut().enumerate() {
            writes.extend(self.state.heads.contains(depth).then_some((slot, variable, position)));
        }
    }

    fn slot(&self, place: &Place) -> Option<(usize, Variable)> {
        match *place {
            Place::Local(local) => {
                Some((self.fields.len() + local.index(), Variable::Local(local)))
            }
            Place::Static(field) | Place::Field(field, _) => {
                Some((self.fields.binary_search(&field).ok()?, Variable::Field(field)))
            }
            Place::Element(..) => None,
        }
    }
}
