//! Replaces calls of small methods by their bodies, outermost calls first.

use super::Context;
use crate::build::build_callee;
use guest_ir::graph::{Cfg, Edits, Graph, NodeId, Op};
use guest_program::{MethodId, walk};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

const MAX_DEPTH: usize = 9;
/// Expressions that any method may gain, beyond one for each of its own nodes.
const BASE_BUDGET: usize = 300;
/// `@ForceInline` waives the other limits on size, but not this one.
const FORCED_BUDGET: usize = 20_000;
/// The nodes of a method that is large.
const LARGE_GRAPH: usize = 2000;
/// The expressions of a method that is no harder to compile than a call of it.
const TRIVIAL_SIZE: usize = 10;

/// Returns the method of each call that it inlined.
pub fn inline(context: Context, graph: &mut Graph) -> Vec<MethodId> {
    let mut budget = BASE_BUDGET + graph.nodes().len();
    let mut forced_budget = FORCED_BUDGET;
    let rare_calls = rare_calls(graph);
    let mut inlined = Vec::new();
    let mut edits = Edits::default();
    let mut sizes = FxHashMap::default();
    let mut calls = VecDeque::new();
    let mut projections = FxHashMap::<NodeId, Vec<NodeId>>::default();
    let mut seen = 0;
    // The methods that the newest nodes are nested in.
    let mut callers = vec![graph.method];
    loop {
        for &id in &graph.nodes()[seen..] {
            match graph[id].op {
                Op::CallStaticJava(callee) => calls.push_back((id, callee, callers.clone())),
                Op::MemoryProj | Op::ResultProj(_) => {
                    projections.entry(graph.control(id)).or_default().push(id)
                }
                _ => {}
            }
        }
        seen = graph.nodes().len();
        let Some((call, callee, outer)) = calls.pop_front() else {
            break;
        };
        let method = &context.program.methods[callee];
        // A recursion is inlined into itself once.
        if outer.len() > MAX_DEPTH
            || outer.iter().filter(|&&caller| caller == callee).count() > 1
            || method.name == "<clinit>"
            || graph.method == context.program.entry
            || ["DontInline", "Test"].iter().any(|name| method.has_annotation(name))
        {
            continue;
        }
        let is_forced = method.has_annotation("ForceInline");
        let (limit, budget) = match is_forced {
            true => (FORCED_BUDGET, &mut forced_budget),
            false => (context.flags.max_inline_size as usize, &mut budget),
        };
        let size = *sizes.entry(callee).or_insert_with(|| {
            let mut size = 0;
            walk(&method.body, &mut |_| {
                size += 1;
                (size <= limit).then_some(())
            })?;
            Some(size + 1)
        });
        let size =
            size.filter(|&size| is_forced || size <= TRIVIAL_SIZE || !rare_calls.contains(&call));
        let Some(left) = size.and_then(|size| budget.checked_sub(size)) else {
            continue;
        };
        *budget = left;

        match build_callee(context, graph, call, callee) {
            Some(after) => {
                edits.replace(call, after.control);
                for projection in projections.remove(&call).unwrap_or_default() {
                    let value = after.value.filter(|_| graph[projection].op != Op::MemoryProj);
                    edits.replace(projection, value.unwrap_or(after.memory));
                }
            }
            None => edits.kill(call),
        }
        inlined.push(callee);
        callers = outer;
        callers.push(callee);
    }
    if !inlined.is_empty() {
        edits.apply(graph);
    }
    inlined
}

/// The calls outside the loops of a large method. Such code mostly chooses between its callees, so
/// inlining them would compile at its first call what may never run.
fn rare_calls(graph: &Graph) -> FxHashSet<NodeId> {
    if graph.nodes().len() < LARGE_GRAPH {
        return FxHashSet::default();
    }
    let cfg = Cfg::new(graph);
    let outside = cfg.blocks.values().filter(|block| block.innermost_loop.is_none());
    let controls = outside.flat_map(|block| block.controls.iter().copied());
    controls.filter(|&id| matches!(graph[id].op, Op::CallStaticJava(_))).collect()
}
