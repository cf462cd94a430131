//! Replacing and removing nodes.
//!
//! The graph has no lists of users to keep up. A pass notes its edits, and one linear sweep then
//! applies them all and removes whatever has become unreachable or unused.

use super::{Graph, NodeId, Op};
use cranelift_entity::{PrimaryMap, SecondaryMap};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fate {
    #[default]
    Kept,
    Replaced(NodeId),
    /// A control node that is never reached.
    Killed,
}

#[derive(Default)]
pub struct Edits(SecondaryMap<NodeId, Fate>);

impl Edits {
    pub fn replace(&mut self, old: NodeId, new: NodeId) {
        debug_assert_ne!(old, self.resolve(new));
        self.0[old] = Fate::Replaced(new);
    }

    /// Removes a control node, and with it all that only it leads to.
    pub fn kill(&mut self, control: NodeId) {
        self.0[control] = Fate::Killed;
    }

    pub fn is_killed(&self, control: NodeId) -> bool {
        matches!(self.0[control], Fate::Killed)
    }

    /// Removes an `If`, leaving the path through its projection `taken`.
    pub fn decide(&mut self, graph: &Graph, taken: NodeId) {
        let branch = graph.control(taken);
        self.replace(taken, graph.control(branch));
        self.kill(branch);
    }

    /// The node that now stands for `node`.
    #[inline]
    pub fn resolve(&mut self, node: NodeId) -> NodeId {
        let mut end = node;
        while let Fate::Replaced(next) = self.0[end] {
            end = next;
        }
        let mut at = node;
        while let Fate::Replaced(next) = self.0[at] {
            self.0[at] = Fate::Replaced(end);
            at = next;
        }
        end
    }

    pub fn resolve_inputs(&mut self, graph: &mut Graph, id: NodeId) {
        let node = &mut graph[id];
        if let Some(control) = &mut node.control {
            *control = self.resolve(*control);
        }
        for operand in node.operands.as_mut_slice() {
            *operand = self.resolve(*operand);
        }
    }

    /// Says whether a loop lost a phi, which a sweep in forward order cannot have foreseen.
    pub fn apply(mut self, graph: &mut Graph) -> bool {
        self.rewire(graph);
        let reached = reached_controls(graph);
        let loop_phis = |graph: &Graph| {
            let is_in_loop = |&&id: &&NodeId| {
                graph[id].op.is_phi() && matches!(graph[graph.control(id)].op, Op::Loop(_))
            };
            graph.nodes().iter().filter(is_in_loop).count()
        };
        let mut lost_loop_phi = false;
        if self.trim_merges(graph, &reached) | self.remove_needless_phis(graph, &reached) {
            let before = loop_phis(graph);
            self.rewire(graph);
            lost_loop_phi = loop_phis(graph) < before;
        }
        remove_unused(graph, &reached);
        graph.compact();
        lost_loop_phi
    }

    fn rewire(&mut self, graph: &mut Graph) {
        if self.0.is_empty() {
            return;
        }
        graph.retain(|id| matches!(self.0[id], Fate::Kept));
        for index in 0..graph.nodes().len() {
            self.resolve_inputs(graph, graph.nodes()[index]);
        }
    }

    /// Drops the edges from unreachable code, and the merges that are left with one.
    fn trim_merges(&mut self, graph: &mut Graph, reached: &PrimaryMap<NodeId, bool>) -> bool {
        let has_dead_edge = |merge: NodeId| {
            reached[merge] && graph[merge].operands.iter().any(|&before| !reached[before])
        };
        let (mut phis, mut merges) = (Vec::new(), Vec::new());
        for &id in graph.nodes() {
            match graph[id].op {
                op if op.is_merge() && has_dead_edge(id) => merges.push(id),
                op if op.is_phi() && has_dead_edge(graph.control(id)) => phis.push(id),
                _ => {}
            }
        }
        for &id in phis.iter().chain(&merges) {
            let merge = graph[id].control.unwrap_or(id);
            let edges = graph[id].operands.iter().zip(&graph[merge].operands);
            let live = edges.filter(|&(_, &before)| reached[before]);
            graph[id].operands = live.map(|(&operand, _)| operand).collect();
            if let [only] = graph[id].operands[..] {
                self.replace(id, only);
            }
        }
        !merges.is_empty()
    }

    /// Replaces each phi whose operands are itself and one other node.
    fn remove_needless_phis(&mut self, graph: &Graph, reached: &PrimaryMap<NodeId, bool>) -> bool {
        let is_phi = |&id: &NodeId| {
            graph[id].op.is_phi() && reached[graph.control(id)] && self.0[id] == Fate::Kept
        };
        let mut phis: Vec<_> = graph.nodes().iter().copied().filter(is_phi).collect();
        let all = phis.len();
        loop {
            let before = phis.len();
            phis.retain(|&phi| {
                let operands = graph[phi].operands.iter().map(|&operand| self.resolve(operand));
                let only = only_one(operands.filter(|&operand| operand != phi));
                only.inspect(|&only| self.replace(phi, only)).is_none()
            });
            if phis.len() == before {
                return before < all;
            }
            // What a phi's removal frees may lie before it or after it.
            phis.reverse();
        }
    }
}

/// The node, if all are the same one.
pub fn only_one(mut nodes: impl Iterator<Item = NodeId>) -> Option<NodeId> {
    let first = nodes.next()?;
    nodes.all(|other| other == first).then_some(first)
}

fn reached_controls(graph: &Graph) -> PrimaryMap<NodeId, bool> {
    let next = graph.control_successors();
    let mut reached = graph.table(false);
    let mut work = vec![Graph::START];
    while let Some(control) = work.pop() {
        if !std::mem::replace(&mut reached[control], true) {
            work.extend(next[control][0]);
            work.extend(next[control][1]);
        }
    }
    reached
}

/// Keeps the reachable control nodes and stores, and their inputs.
fn remove_unused(graph: &mut Graph, reached: &PrimaryMap<NodeId, bool>) {
    let mut work = Vec::new();
    let mut exits = super::Operands::new();
    let mut used = graph.table(false);
    for &id in graph.nodes() {
        let op = graph[id].op;
        if reached[id] || (matches!(op, Op::Store(..)) && reached[graph.control(id)]) {
            used[id] = true;
            work.push(id);
            if let Op::Return | Op::Halt(_) = op {
                exits.push(id);
            }
        }
    }
    while let Some(id) = work.pop() {
        for &operand in graph[id].operands.as_slice() {
            if !std::mem::replace(&mut used[operand], true) {
                work.push(operand);
            }
        }
    }
    used[Graph::ROOT] = true;
    graph[Graph::ROOT].operands = exits;
    graph.retain(|id| used[id]);
}
