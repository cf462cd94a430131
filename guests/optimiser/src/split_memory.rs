//! Turns the one memory chain into a chain for each slice, in SSA form.
//!
//! Afterwards a load's memory input is the last node that may have written its slice, so a store
//! to one field hides nothing about another.

use cranelift_entity::PrimaryMap;
use guest_ir::graph::{
    Cfg, Edits, Graph, LoopId, NodeId, Op, Operands, Slice, Variables, linear_order, only_one,
};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone)]
struct Memory {
    /// The state of each slice that has none of its own.
    rest: NodeId,
    slices: Variables,
}

impl Memory {
    /// The state of a numbered slice, or of the rest.
    fn of(&self, slice: Option<usize>) -> NodeId {
        slice.and_then(|slice| self.slices.get(slice)).unwrap_or(self.rest)
    }

    fn set(&mut self, slice: Option<usize>, state: NodeId) {
        match slice {
            Some(slice) => self.slices.set(slice, Some(state)),
            None => self.rest = state,
        }
    }
}

pub fn split(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let mut numbers = FxHashMap::<Slice, usize>::default();
    let mut slices = Vec::new();
    // For each loop, the slices that it stores to, and `None` if it calls.
    let mut written = PrimaryMap::<LoopId, _>::from(vec![FxHashSet::default(); cfg.loops.len()]);
    for &id in graph.nodes() {
        let slice = match graph[id].op {
            Op::Store(_, slice) => Some(*numbers.entry(slice).or_insert_with(|| {
                slices.push(slice);
                slices.len() - 1
            })),
            Op::MemoryProj => None,
            _ => continue,
        };
        let mut around = cfg.blocks[cfg.block_of(graph.control(id))].innermost_loop;
        while let Some(id) = around.filter(|&id| written[id].insert(slice)) {
            around = cfg.loops[id].parent;
        }
    }

    let none = Variables::new(slices.len());
    let fresh = |rest| Memory { rest, slices: none.clone() };
    let own_states =
        |memory: &Memory| none.differences([&memory.slices].into_iter()).into_iter().map(Some);
    // What each node of the old chain stands for.
    let mut states = FxHashMap::from_iter([(Graph::START, fresh(Graph::START))]);
    let mut back_edges = Vec::new();
    for id in linear_order(graph, &cfg) {
        let (op, control, line) = (graph[id].op, graph[id].control, graph[id].line);
        let before = || &states[&if op.is_phi() { graph[id].entry() } else { graph[id].memory() }];
        let after = match op {
            Op::MemoryProj => fresh(id),
            Op::Load(_, slice) => {
                let memory = before().of(numbers.get(&slice).copied());
                graph[id].set_memory(memory);
                continue;
            }
            Op::Store(_, slice) => {
                let (mut memory, slice) = (before().clone(), Some(numbers[&slice]));
                graph[id].set_memory(memory.of(slice));
                memory.set(slice, id);
                memory
            }
            Op::CallStaticJava(_) | Op::Return => {
                let all: Operands = [None]
                    .into_iter()
                    .chain(own_states(before()))
                    .map(|slice| before().of(slice))
                    .collect();
                let memory = match all[..] {
                    [only] => only,
                    _ => graph.add(Op::MergeMem, None, &all, line),
                };
                graph[id].set_memory(memory);
                continue;
            }
            Op::MemoryPhi(_) => {
                let (mut memory, incoming) = (before().clone(), graph[id].operands.clone());
                let phi = |slice: Option<usize>| Op::MemoryPhi(slice.map(|slice| slices[slice]));
                if graph[graph.control(id)].op == Op::Region {
                    let others = incoming[1..].iter().map(|old| &states[old].slices);
                    for slice in
                        memory.slices.differences(others).into_iter().map(Some).chain([None])
                    {
                        let operands: Operands =
                            incoming.iter().map(|old| states[old].of(slice)).collect();
                        let same = only_one(operands.iter().copied());
                        memory.set(
                            slice,
                            same.unwrap_or_else(|| graph.add(phi(slice), control, &operands, line)),
                        );
                    }
                } else {
                    let around = cfg.blocks[cfg.block_of(graph.control(id))].innermost_loop;
                    let mut changing = written[around.expect("it is a loop's header")].clone();
                    if changing.contains(&None) {
                        changing.extend(own_states(&memory));
                    }
                    let entry = memory.clone();
                    for slice in changing {
                        let phi = graph.add(phi(slice), control, &[entry.of(slice); 2], line);
                        back_edges.push((phi, incoming[1], slice));
                        memory.set(slice, phi);
                    }
                }
                memory
            }
            _ => continue,
        };
        states.insert(id, after);
    }
    for (phi, old, slice) in back_edges {
        graph[phi].set_back_edge(states[&old].of(slice));
    }
    graph.memory_is_split = true;
    Edits::default().apply(graph);
}
