//! Parsing, in HotSpot's sense: from a checked method to its graph.
//!
//! The graph is literal. Every check is there, only constants are shared, and all memory is one chain.
//! This file has statements and the SSA state that flows through them.

mod character;
mod condition;
mod expression;
mod library;
mod memory;

use crate::Context;
use cranelift_entity::EntityRef;
use guest_ir::graph::{Edits, Graph, LoopKind, NodeId, Op, Operands, Variables, only_one};
use guest_program::{ExpressionKind, Label, LocalId, MethodId, Place, Statement, Value, walk};
use rustc_hash::FxHashMap;

pub fn build(context: Context, method: MethodId) -> Graph {
    let mut graph = Graph::new(method);
    let info = &context.program.methods[method];
    let line = info.position.line;
    let arguments: Vec<_> = (info.arguments().zip(0..))
        .map(|(ty, index)| {
            graph.add(Op::Parm(index, ty.kind().into()), Some(Graph::START), &[], line)
        })
        .collect();
    let mut builder = Builder::new(context, &mut graph);
    for (state, line) in builder.body(method, Graph::START, Graph::START, &arguments) {
        let operands: Operands = [state.memory].into_iter().chain(state.value).collect();
        graph.add(Op::Return, Some(state.control), &operands, line);
    }
    Edits::default().apply(&mut graph);
    graph
}

/// Builds the callee's body from the inputs of a call. Returns the state after it, if it returns.
pub fn build_callee(
    context: Context,
    graph: &mut Graph,
    call: NodeId,
    callee: MethodId,
) -> Option<State> {
    let (control, call) = (graph.control(call), graph[call].clone());
    let mut builder = Builder::new(context, graph);
    let returns = builder.body(callee, control, call.memory(), call.arguments());
    builder.merge(returns.into_iter().map(|(state, _)| Some(state)))
}

/// What is known at one point of the method.
#[derive(Clone)]
pub struct State {
    pub control: NodeId,
    pub memory: NodeId,
    /// The value of a `?:` or a `return`, on its way to the merge.
    pub value: Option<NodeId>,
    locals: Variables,
}

struct Builder<'a> {
    context: Context<'a>,
    graph: &'a mut Graph,
    /// `None` where no path leads.
    state: Option<State>,
    breaks: Vec<(Label, Vec<Option<State>>)>,
    /// Each with its line.
    returns: Vec<(State, u32)>,
    /// The locals whose objects must live for as long as the local holds them.
    observable: Vec<LocalId>,
    constants: FxHashMap<Value, NodeId>,
    line: u32,
}

impl<'a> Builder<'a> {
    fn new(context: Context<'a>, graph: &'a mut Graph) -> Self {
        Self {
            context,
            graph,
            state: None,
            breaks: Vec::new(),
            returns: Vec::new(),
            observable: Vec::new(),
            constants: FxHashMap::default(),
            line: 0,
        }
    }

    fn body(
        &mut self,
        method: MethodId,
        control: NodeId,
        memory: NodeId,
        arguments: &[NodeId],
    ) -> Vec<(State, u32)> {
        let method = &self.context.program.methods[method];
        let mut locals = Variables::new(method.locals.len());
        for (index, &argument) in arguments.iter().enumerate() {
            locals.set(index, Some(argument));
        }
        if self.context.program.has_reference_objects {
            let references = method.locals.iter().filter(|(_, ty)| ty.primitive().is_none());
            self.observable = references.map(|(local, _)| local).collect();
        }
        self.line = method.position.line;
        self.state = Some(State { control, memory, value: None, locals });
        self.statements(&method.body);
        self.statements(&[Statement::Return(None)]);
        std::mem::take(&mut self.returns)
    }

    fn statements(&mut self, list: &[Statement]) {
        for statement in list {
            if self.state.is_none() {
                return;
            }
            match statement {
                Statement::Evaluate(expression) => _ = self.evaluate(expression),
                Statement::If(condition, then, otherwise) => {
                    let when_false = self.condition(condition);
                    self.statements(then);
                    let after_then = std::mem::replace(&mut self.state, when_false);
                    self.statements(otherwise);
                    self.join(after_then);
                }
                Statement::Loop(body) => self.repeat(body),
                Statement::Labelled(label, body) => {
                    self.breaks.push((*label, Vec::new()));
                    self.statements(body);
                    let (_, mut states) = self.breaks.pop().expect("it was pushed above");
                    states.push(self.state.take());
                    self.state = self.merge(states);
                }
                Statement::Break(label) => {
                    let target = self.breaks.iter_mut().rfind(|entry| entry.0 == *label);
                    target.expect("the label encloses it").1.push(self.state.take());
                }
                Statement::Return(value) => {
                    let value = value.as_ref().map(|value| self.value(value));
                    let locals = Variables::new(0);
                    let state = self.state.take().map(|state| State { value, locals, ..state });
                    self.returns.extend(state.map(|state| (state, self.line)));
                }
                Statement::Forget(locals) => self.forget(locals),
            }
        }
    }

    fn forget(&mut self, locals: &[LocalId]) {
        for local in locals {
            self.here().locals.set(local.index(), None);
        }
    }

    /// The back edges start out as cycles, which is right for a value that the loop leaves alone.
    fn repeat(&mut self, body: &[Statement]) {
        let mut assigned = Vec::new();
        walk(body, &mut |expression| {
            if let ExpressionKind::Assign(Place::Local(local), _) = expression.kind {
                assigned.push(local.index());
            }
            Some(())
        });
        assigned.sort_unstable();
        assigned.dedup();

        let entry = self.here().clone();
        // `Root` is never reached, so if nothing replaces it the loop is removed.
        let head = self.pure(Op::Loop(LoopKind::Plain), &[entry.control, Graph::ROOT]);
        self.here().control = head;
        let memory = self.pinned(Op::MemoryPhi(None), &[entry.memory; 2]);
        self.here().memory = memory;
        let mut phis = Vec::new();
        for local in assigned {
            if let Some(initial) = entry.locals.get(local) {
                let phi = self.pinned(Op::Phi(self.graph[initial].op.kind()), &[initial; 2]);
                self.here().locals.set(local, Some(phi));
                phis.push((local, phi));
            }
        }

        self.statements(body);
        if self.state.is_some() {
            self.step(Op::SafePoint, &[]);
            self.keep_locals_alive();
        }
        if let Some(end) = self.state.take() {
            self.graph[head].set_back_edge(end.control);
            self.graph[memory].set_back_edge(end.memory);
            for (local, phi) in phis {
                self.graph[phi].set_back_edge(end.locals.get(local).unwrap_or(phi));
            }
        }
    }

    /// Merges `other` with the present state.
    fn join(&mut self, other: Option<State>) {
        let states = [other, self.state.take()];
        self.state = self.merge(states);
    }

    fn merge(&mut self, states: impl IntoIterator<Item = Option<State>>) -> Option<State> {
        let mut states: Vec<State> = states.into_iter().flatten().collect();
        if states.len() <= 1 {
            return states.pop();
        }
        let controls: Operands = states.iter().map(|state| state.control).collect();
        let region = self.pure(Op::Region, &controls);
        let mut phi = |is_memory: bool, of: &dyn Fn(&State) -> Option<NodeId>| {
            let operands: Operands = states.iter().map(of).collect::<Option<_>>()?;
            let op = match is_memory {
                true => Op::MemoryPhi(None),
                false => Op::Phi(self.graph[*operands.first()?].op.kind()),
            };
            only_one(operands.iter().copied())
                .or_else(|| Some(self.graph.add(op, Some(region), &operands, self.line)))
        };
        let mut locals = states[0].locals.clone();
        for local in locals.differences(states[1..].iter().map(|state| &state.locals)) {
            locals.set(local, phi(false, &|state| state.locals.get(local)));
        }
        Some(State {
            control: region,
            memory: phi(true, &|state| Some(state.memory))?,
            value: phi(false, &|state| state.value),
            locals,
        })
    }

    fn here(&mut self) -> &mut State {
        self.state.as_mut().expect("unreachable code is not built")
    }

    fn pure(&mut self, op: Op, operands: &[NodeId]) -> NodeId {
        self.graph.add(op, None, operands, self.line)
    }

    fn constant(&mut self, value: Value) -> NodeId {
        *(self.constants.entry(value))
            .or_insert_with(|| self.graph.add(Op::Con(value), None, &[], 0))
    }

    fn pinned(&mut self, op: Op, operands: &[NodeId]) -> NodeId {
        let control = self.here().control;
        self.graph.add(op, Some(control), operands, self.line)
    }

    /// Follows a safepoint. A reference object would show an object dying at its last use, while
    /// the interpreter and a JVM's keep it for as long as a variable holds it.
    fn keep_locals_alive(&mut self) {
        let locals = self.here().locals.clone();
        let held: Operands =
            self.observable.iter().filter_map(|local| locals.get(local.index())).collect();
        if !held.is_empty() {
            self.step(Op::ReachabilityFence, &held);
        }
    }

    /// Appends a control node.
    fn step(&mut self, op: Op, operands: &[NodeId]) {
        self.here().control = self.pinned(op, operands);
    }
}
