//! The optimiser: the ideal phases, in order.

use crate::Flags;
use crate::dump::{Content, GraphDump, Level, MethodDump, Phase};
use crate::graph::{Edits, Graph, Op, Schedule, verify};
use crate::program::{MethodId, Program};
use crate::runtime::Layout;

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
    let context = Context {
        program,
        layout,
        flags,
    };
    crate::stack::with_room_for(program.nesting, || {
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
                let text = Content::Graph(GraphDump::of(program, &graph, None))
                    .text()
                    .into_owned();
                panic!(
                    "{} after {}: {error}\n{text}",
                    program.method_name(method),
                    phase.name()
                );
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
fn run(_: Context, phase: Phase, graph: &mut Graph, _: Option<&mut MethodDump>) -> bool {
    if phase == Phase::BeforeMatching {
        let mut edits = Edits::default();
        for &id in graph.nodes() {
            if let Op::Cast(_) = graph[id].op {
                edits.replace(id, graph[id].operands[0]);
            }
        }
        edits.apply(graph);
    }
    matches!(phase, Phase::AfterParsing | Phase::BeforeMatching)
}
