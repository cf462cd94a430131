//! Removes branches that only choose a value, and those that only repeat a choice.

use super::Context;
use cranelift_entity::PrimaryMap;
use guest_ir::graph::{Edits, Graph, IfKind, NodeId, Op, Operands, holds};
use rustc_hash::FxHashMap;

/// Each round can remove one level of nested branches.
const MAX_ROUNDS: usize = 3;
const MAX_MOVES_PER_BRANCH: usize = 2;

type Users = PrimaryMap<NodeId, Operands>;

/// Says whether anything changed.
pub fn straighten(context: Context, graph: &mut Graph) -> bool {
    for round in 0..MAX_ROUNDS {
        let regions: Vec<_> =
            graph.nodes().iter().copied().filter(|&id| graph[id].op == Op::Region).collect();
        if regions.is_empty() {
            return round > 0;
        }
        let users = graph.users();
        let mut edits = Edits::default();
        // The two must not meet in one round, since both rewrite projections.
        let mut changed = false;
        for &region in regions.iter().filter(|_| context.flags.fold_constants) {
            changed |= thread_jumps(graph, &users, region, &mut edits).is_some();
        }
        if !changed && context.flags.conditional_moves {
            for &region in &regions {
                changed |= convert_diamonds(graph, &users, region, &mut edits);
            }
        }
        if !changed {
            return round > 0;
        }
        edits.apply(graph);
    }
    true
}

/// Where paths merge only to test a phi of constants, sends each straight to its outcome.
fn thread_jumps(graph: &mut Graph, users: &Users, region: NodeId, edits: &mut Edits) -> Option<()> {
    let branch = *users[region].iter().find(|&&user| graph[user].op == Op::If(IfKind::Plain))?;
    let test = graph.test(branch);
    let bool = graph[branch].condition();
    let chain = [test.left, graph[bool].comparison(), bool];
    if users[region].len() != 2
        || !graph[test.left].op.is_phi()
        || graph[test.left].control != Some(region)
        || chain.iter().any(|&node| users[node].len() != 1)
    {
        return None;
    }
    let constant = graph.constant(test.right)?;
    let mut sides = [Operands::new(), Operands::new()];
    for (&value, &before) in graph[test.left].operands.iter().zip(&graph[region].operands) {
        let outcome =
            holds(test.comparison, test.condition, graph.constant(value)?.bits(), constant.bits());
        sides[usize::from(outcome)].push(before);
    }
    edits.kill(region);
    for &projection in &users[branch] {
        match &sides[usize::from(graph[projection].op == Op::IfTrue)][..] {
            [] => {}
            [only] => edits.replace(projection, *only),
            several => {
                edits.replace(projection, graph.add(Op::Region, None, several, graph[region].line))
            }
        }
    }
    Some(())
}

/// Where both sides of an `If` lead straight to the region, picks the phis' values with `CMove`.
fn convert_diamonds(graph: &mut Graph, users: &Users, region: NodeId, edits: &mut Edits) -> bool {
    let phis: Operands =
        users[region].iter().copied().filter(|&user| graph[user].op.is_phi()).collect();
    let mut other_side = FxHashMap::default();
    let mut changed = false;
    for edge in 0..graph[region].operands.len() {
        let projection = graph[region].operands[edge];
        let is_empty_side = |&branch: &NodeId| {
            graph[branch].op == Op::If(IfKind::Plain) && users[projection].len() == 1
        };
        let Some(branch) = graph[projection].control.filter(is_empty_side) else {
            continue;
        };
        let Some(other) = other_side.insert(branch, edge) else {
            continue;
        };
        let edges = if graph[projection].op == Op::IfTrue { [other, edge] } else { [edge, other] };
        let values = |phi: NodeId| edges.map(|edge| graph[phi].operands[edge]);
        let moves: Vec<_> =
            phis.iter().map(|&phi| (phi, values(phi))).filter(|(_, [a, b])| a != b).collect();
        // A test of references stays in its place, so that it keeps no object alive for longer.
        let can_move = |&(phi, values): &(NodeId, [NodeId; 2])| {
            graph[phi].op.kind().number().is_some()
                && !graph.test(branch).comparison.operand().is_root()
                && values.iter().all(|&value| is_cheap(graph, users, value))
        };
        if moves.len() > MAX_MOVES_PER_BRANCH || !moves.iter().all(can_move) {
            continue;
        }
        for (phi, [if_false, if_true]) in moves {
            let op = Op::CMove(graph[phi].op.kind().number().expect("it can be moved"));
            let operands = [graph[branch].condition(), if_false, if_true];
            graph[phi].operands[edge] = graph.add(op, None, &operands, graph[branch].line);
        }
        edits.decide(graph, projection);
        changed = true;
    }
    changed
}

/// Whether computing the value on both paths costs at most one simple instruction.
fn is_cheap(graph: &Graph, users: &Users, value: NodeId) -> bool {
    let is_free = |node: NodeId| {
        graph[node].control.is_some() || graph[node].operands.is_empty() || users[node].len() > 1
    };
    let is_simple = match graph[value].op {
        Op::Binary(op, _) => !op.is_division(),
        op => matches!(op, Op::Neg(_)),
    };
    is_free(value) || (is_simple && graph[value].operands.iter().all(|&operand| is_free(operand)))
}
