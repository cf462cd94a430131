//! The optimiser: the ideal phases, in order.

mod branches;
mod build;
mod facts;
mod inline;
mod loads;
mod loops;
mod simplify;
mod split_memory;
mod stores;
mod values;

use guest_flags::Flags;
use guest_ir::dump::{Content, GraphDump, Level, MethodDump, Phase};
use guest_ir::graph::{Graph, Schedule, verify};
use guest_program::{MethodId, Program};
use guest_runtime::Layout;
use simplify::simplify;
use values::Stage;

/// What every pass may consult.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub program: &'a Program,
    pub layout: &'a Layout,
    pub flags: &'a Flags,
}

/// Builds a method's graph and runs every ideal phase on it.
pub fn optimise(
    program: &Program,
    layout: &Layout,
    flags: &Flags,
    method: MethodId,
    dump: Option<&mut MethodDump>,
) -> Graph {
    optimise_until(program, layout, flags, method, Phase::BeforeMatching, dump)
}

/// As [`optimise`], but stops after the phase `last`.
///
/// # Panics
/// If `VerifyGraph` is on and a phase leaves a malformed graph.
pub fn optimise_until(
    program: &Program,
    layout: &Layout,
    flags: &Flags,
    method: MethodId,
    last: Phase,
    mut dump: Option<&mut MethodDump>,
) -> Graph {
    let context = Context { program, layout, flags };
    guest_program::with_room_for(program.nesting, || {
        let mut graph = crate::build::build(context, method);
        for &phase in Phase::ALL {
            if phase > last || phase.level() != Level::Ideal {
                break;
            }
            let has_run = run(context, phase, &mut graph, dump.as_deref_mut());
            if has_run
                && flags.verify_graph
                && let Err(error) = verify(program, &graph)
            {
                let text = Content::Graph(GraphDump::of(program, &graph, None)).text().into_owned();
                panic!("{} after {}: {error}\n{text}", program.method_name(method), phase.name());
            }
            if let Some(dump) = &mut dump {
                let schedule =
                    (phase == Phase::BeforeMatching).then(|| Schedule::new(&graph, flags));
                dump.record(
                    phase,
                    Content::Graph(GraphDump::of(program, &graph, schedule.as_ref())),
                );
            }
        }
        graph
    })
}

/// Says whether the graph may have changed.
fn run(context: Context, phase: Phase, graph: &mut Graph, dump: Option<&mut MethodDump>) -> bool {
    let flags = context.flags;
    // Most passes leave it to `simplify` to clear up after them, if they did anything.
    let (has_changed, stage) = match phase {
        Phase::AfterParsing => return true,
        Phase::IterGvn1 => (true, Stage::Values),
        Phase::Inline if flags.inline => {
            let inlined = inline::inline(context, graph);
            if let Some(dump) = dump {
                dump.inlined =
                    inlined.iter().map(|&method| context.program.method_name(method)).collect();
            }
            (!inlined.is_empty(), Stage::Values)
        }
        Phase::SplitMemory if flags.split_memory => {
            split_memory::split(graph);
            return true;
        }
        Phase::Redundancy => {
            simplify(context, graph, Stage::Redundancy);
            if branches::straighten(context, graph) {
                simplify(context, graph, Stage::Redundancy);
            }
            if flags.eliminate_stores {
                stores::eliminate(context, graph);
            }
            return true;
        }
        Phase::IdealLoop1 if flags.hoist_invariants => {
            (loops::hoist_invariants(graph), Stage::Redundancy)
        }
        Phase::AfterCountedLoops => return loops::mark_counted(context, graph),
        Phase::IdealLoop2 => {
            let eliminated = flags.eliminate_range_checks && loops::eliminate_range_checks(graph);
            return loops::add_main_loops(context, graph) || eliminated;
        }
        Phase::IterGvn2 => {
            simplify(context, graph, Stage::Addresses);
            if flags.eliminate_stores {
                stores::eliminate(context, graph);
            }
            return true;
        }
        Phase::BeforeMatching => (true, Stage::Final),
        _ => return false,
    };
    if has_changed {
        simplify(context, graph, stage);
    }
    has_changed
}
