//! Replaces calls of small methods by their bodies, outermost calls first.

use super::Context;
use crate::build::build_callee;
use guest_ir::graph::{Edits, Graph, NodeId, Op};
use guest_program::{MethodId, walk};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

const MAX_DEPTH: usize = 9;
/// Expressions that any method may gain, beyond one for each of its own nodes.
const BASE_BUDGET: usize = 300;
/// `@ForceInline` waives the other limits on size, but not this one.
const FORCED_BUDGET: usize = 20_000;

/// Returns the method of each call that it inlined.
pub fn inline(context: Context, graph: &mut Graph) -> Vec<MethodId> {
    let mut budget = BASE_BUDGET + graph.nodes().len();
    let mut forced_budget = FORCED_BUDGET;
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
        let (limit, budget) = match method.has_annotation("ForceInline") {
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
