//! Checks a graph, after each phase if `VerifyGraph` is on:
//!
//! - each node has the inputs that its operation calls for, of the right kinds, none removed;
//! - an `If` has both projections, an exit no successor, and any other control node just one;
//! - once scheduled, each input runs before its user on every path;
//! - no load reads a memory state after a store has overwritten it;
//! - no safepoint lies between the load of a referent and its barrier.

use super::{CastKind, Graph, IfKind, Kind, NodeId, Op, Schedule, Slice};
use cranelift_entity::PrimaryMap;
use guest_flags::Flags;
use guest_program::Program;
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("node {node} ({name}) {problem}")]
pub struct Malformed {
    /// Its number in dumps.
    pub node: u32,
    pub name: String,
    pub problem: &'static str,
}

pub fn verify(program: &Program, graph: &Graph) -> Result<(), Malformed> {
    check_nodes(program, graph)
        .and_then(|()| check_successors(graph))
        .and_then(|()| check_order(graph))
        .map_err(|(node, problem)| Malformed {
            node: graph[node].number,
            name: graph[node].op.name(),
            problem,
        })
}

type Check = Result<(), (NodeId, &'static str)>;

fn require(holds: bool, node: NodeId, problem: &'static str) -> Check {
    if holds { Ok(()) } else { Err((node, problem)) }
}

fn check_nodes(program: &Program, graph: &Graph) -> Check {
    let mut is_live = graph.table(false);
    graph.nodes().iter().for_each(|&id| is_live[id] = true);
    for &id in graph.nodes() {
        require(graph[id].inputs().all(|input| is_live[input]), id, "uses a removed node")?;
        require(has_right_control(graph, id), id, "has the wrong control input")?;
        require(has_right_operands(program, graph, id), id, "has the wrong operands")?;
    }
    Ok(())
}

fn has_right_control(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    let Some(control) = node.control.map(|control| graph[control].op) else {
        return match node.op {
            Op::Root | Op::Start | Op::Region | Op::Loop(_) => true,
            Op::Binary(op, number) if op.is_division() && number.is_integer() => {
                graph.integer(node.right()).is_some_and(|divisor| divisor != 0)
            }
            Op::Load(..) | Op::Store(..) | Op::Cast(_) => false,
            op => !op.is_control() && !op.is_defined_by_control(),
        };
    };
    match node.op {
        Op::IfTrue | Op::IfFalse => matches!(control, Op::If(_)),
        Op::Phi(_) | Op::MemoryPhi(_) => control.is_merge(),
        Op::Parm(..) => control == Op::Start,
        Op::MemoryProj => matches!(control, Op::CallStaticJava(_)),
        Op::ResultProj(_) => control.is_safepoint() || matches!(control, Op::CallRuntime(_)),
        _ => control.is_control() && !matches!(control, Op::If(_) | Op::Return | Op::Halt(_)),
    }
}

fn has_right_operands(program: &Program, graph: &Graph, id: NodeId) -> bool {
    use Kind::*;
    let node = &graph[id];
    let kinds = || {
        node.operands.iter().map(|&operand| match graph[operand].op {
            Op::Start if !node.op.is_merge() => Memory,
            op => op.kind(),
        })
    };
    let are = |expected: &[Kind]| kinds().eq(expected.iter().copied());
    let all = |expected| kinds().all(|kind| kind == expected);
    let after_memory = |types: &mut dyn Iterator<Item = guest_program::Type>| {
        kinds().eq([Memory].into_iter().chain(types.map(|ty| ty.kind().into())))
    };
    match node.op {
        Op::Root => all(Control),
        Op::Region => all(Control) && node.operands.len() >= 2,
        Op::Loop(_) => are(&[Control, Control]),
        Op::If(_) => are(&[Flags]) && matches!(graph[node.condition()].op, Op::Bool(_)),
        Op::Return => after_memory(&mut program.methods[graph.method].result.into_iter()),
        Op::CallStaticJava(method) => after_memory(&mut program.methods[method].arguments()),
        Op::CallRuntime(_) => {
            node.operands.len() <= 2 && kinds().all(|kind| matches!(kind, Int | Long | Reference))
        }
        Op::Phi(_) | Op::MemoryPhi(_) => {
            all(node.op.kind()) && node.operands.len() == graph[graph.control(id)].operands.len()
        }
        Op::ReachabilityFence => all(Reference),
        Op::MergeMem => all(Memory),
        Op::Load(..) => are(&[Memory, Address]) && graph[node.address()].op == Op::AddP,
        Op::Store(access, slice) => {
            are(&[Memory, Address, access.kind()])
                && graph[node.address()].op == Op::AddP
                && slice.is_written()
        }
        Op::AddP => [[Reference, Reference], [Reference, Address], [Address, Address]]
            .iter()
            .any(|&[base, address]| are(&[base, address, Long])),
        Op::Binary(op, number) => {
            are(&[number.into(), if op.is_shift() { Int } else { number.into() }])
        }
        Op::MulHiL => are(&[Long, Long]),
        Op::Neg(number) | Op::Conv(number, _) => are(&[number.into()]),
        Op::AllocateArray(_) | Op::Narrow(_) | Op::CharacterIs(_) => are(&[Int]),
        Op::MoveF2I => are(&[Float]),
        Op::MoveD2L => are(&[Double]),
        Op::DecodeN => are(&[Narrow]),
        Op::Cast(CastKind::Index) => are(&[Int, Int]),
        Op::KeepAliveBarrier | Op::EncodeP | Op::Cast(_) => are(&[Reference]),
        Op::Cmp(comparison) => are(&[comparison.operand(); 2]),
        Op::Bool(_) => are(&[Flags]) && matches!(graph[node.comparison()].op, Op::Cmp(_)),
        Op::CMove(number) => {
            are(&[Flags, number.into(), number.into()])
                && matches!(graph[node.condition()].op, Op::Bool(_))
                && !graph.test(id).comparison.operand().is_root()
        }
        Op::Start
        | Op::IfTrue
        | Op::IfFalse
        | Op::Halt(_)
        | Op::SafePoint
        | Op::Allocate(_)
        | Op::Parm(..)
        | Op::ResultProj(_)
        | Op::MemoryProj
        | Op::Statics
        | Op::Con(_)
        | Op::ConN => are(&[]),
    }
}

fn check_successors(graph: &Graph) -> Check {
    let controls = || (graph.nodes().iter().copied()).filter(|&id| graph[id].op.is_control());
    let next = graph.control_successors();
    let mut count = graph.table(0);
    for id in controls() {
        graph.predecessors(id).iter().for_each(|&before| count[before] += 1);
    }
    for id in controls() {
        let is_right = match (graph[id].op, next[id]) {
            (Op::Root | Op::Return | Op::Halt(_), _) => count[id] == 0,
            (Op::If(IfKind::Check(exception)), [Some(_), Some(failed)]) => {
                count[id] == 2
                    && next[failed][0].is_some_and(|halt| graph[halt].op == Op::Halt(exception))
            }
            (Op::If(_), sides) => count[id] == 2 && sides.iter().all(Option::is_some),
            _ => count[id] == 1,
        };
        require(is_right, id, "has the wrong successors")?;
    }
    Ok(())
}

fn check_order(graph: &Graph) -> Check {
    let schedule = Schedule::new(graph, &Flags::default());
    let (cfg, block_of) = (&schedule.cfg, &schedule.block_of);
    let mut has_run: PrimaryMap<NodeId, bool> = graph.table(false);
    let mut overwriter = FxHashMap::default();
    for (block, nodes) in schedule.nodes.iter() {
        for &id in nodes {
            let node = &graph[id];
            let is_available = match node.op {
                Op::Region | Op::Loop(_) => true,
                Op::Phi(_) | Op::MemoryPhi(_) => (node.operands.iter())
                    .zip(&cfg.blocks[block].predecessors)
                    .all(|(&operand, &before)| cfg.dominates(block_of[operand], before)),
                _ => node
                    .inputs()
                    .all(|input| has_run[input] && cfg.dominates(block_of[input], block)),
            };
            require(is_available, id, "has an input that does not always run before it")?;
            has_run[id] = true;

            if let Op::Load(_, slice) | Op::Store(_, slice) = node.op
                && slice.is_written()
            {
                let state = (node.memory(), graph.memory_is_split.then_some(slice));
                let is_stale =
                    overwriter.get(&state).is_some_and(|&store| cfg.dominates(store, block));
                require(!is_stale, id, "uses memory that a store has overwritten")?;
                if let Op::Store(..) = node.op {
                    overwriter.insert(state, block);
                }
            }
            check_referent_use(graph, id)?;
        }
    }
    let unplaced = graph.nodes().iter().find(|&&id| !has_run[id] && id != Graph::ROOT);
    unplaced.map_or(Ok(()), |&id| Err((id, "is unreachable or unused")))
}

fn check_referent_use(graph: &Graph, id: NodeId) -> Check {
    let Op::KeepAliveBarrier = graph[id].op else {
        return Ok(());
    };
    let mut load = graph[id].input();
    if graph[load].op == Op::DecodeN {
        load = graph[load].input();
    }
    let is_adjacent = matches!(graph[load].op, Op::Load(_, Slice::Referent))
        && graph[load].control == graph[id].control;
    require(is_adjacent, id, "has come apart from the load of its referent")
}
