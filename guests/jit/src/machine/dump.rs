//! The machine phases, in the neutral form that graph export and IR rules read.

use guest_ir::dump::{
    BlockDump, Category, Content, GraphDump, MethodDump, NodeDump, Phase, type_name,
};
use guest_ir::graph::{Graph, Kind, NodeId};
use guest_program::Program;
use guest_reloc::Line;
use regalloc2::{Edit, InstOrEdit, Output, RegClass};

use super::{Function, Inst, Op, Plain};

/// What a stretch of a method's code is for.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    /// A block's node: its start, then its phis, then its instructions and copies.
    Node { block: usize, position: usize },
    /// Code that belongs to no one node.
    Shared,
}

/// Adds the last phase. `parts` are in order, each with the offset at which it starts.
pub(crate) fn record_listing(dump: &mut MethodDump, lines: &[Line], parts: &[(usize, Part)]) {
    let Some(Content::Graph(graph)) = dump.phase(Phase::FinalCode) else {
        unreachable!("the final code is recorded before its assembly");
    };
    let owner = |line: &Line| {
        let started = &parts[..parts.partition_point(|&(start, _)| start <= line.offset)];
        match started.last()?.1 {
            Part::Node { block, position } if !line.text.starts_with('#') => {
                Some(graph.blocks[block].nodes[position])
            }
            _ => None,
        }
    };
    dump.emitted_by = lines.iter().map(owner).collect();
    let text = lines.iter().map(|line| format!("{line}\n")).collect();
    dump.record(Phase::PrintOptoAssembly, Content::Text(text));
}

/// Nodes are numbered so that they keep their ids through the phases: instructions, then a head
/// for each block, then phis, then the register allocator's copies.
pub(crate) struct Dumper<'a> {
    pub program: &'a Program,
    pub graph: &'a Graph,
    pub function: &'a Function,
}

impl Dumper<'_> {
    pub fn record(&self, dump: &mut MethodDump, allocation: &Output) {
        let scheduled = self.scheduled();
        let unscheduled = GraphDump { nodes: scheduled.nodes.clone(), blocks: Vec::new() };
        dump.record(Phase::Matching, Content::Graph(unscheduled));
        dump.record(Phase::GlobalCodeMotion, Content::Graph(scheduled.clone()));
        dump.record(Phase::FinalCode, Content::Graph(self.with_registers(scheduled, allocation)));
    }

    fn head(&self, block: usize) -> u32 {
        (self.function.insts.len() + block) as u32
    }

    fn scheduled(&self) -> GraphDump {
        let Function { blocks, insts, kinds, .. } = self.function;
        let mut defined_by = vec![None; kinds.len()];
        for (id, inst) in (0..).zip(insts) {
            inst.outputs().for_each(|output| defined_by[output.vreg()] = Some(id));
        }
        let phis = blocks.iter().flat_map(|block| &block.parameters);
        for (id, phi) in (self.head(blocks.len())..).zip(phis) {
            defined_by[phi.vreg()] = Some(id);
        }

        let mut dump = GraphDump::default();
        for (index, block) in blocks.iter().enumerate() {
            let first = dump.nodes.len();
            let predecessors = || block.predecessors.iter().map(|it| &blocks[it.index()]);
            let mut control = self.head(index);
            dump.nodes.push(NodeDump {
                id: control,
                name: if index == 0 { "Start" } else { "Region" }.into(),
                inputs: with_control(None, predecessors().map(|it| Some(it.insts.end as u32 - 1))),
                category: Category::Control,
                ty: "control",
                is_block_start: true,
                ..self.made_for(block.origins[0])
            });
            for (position, phi) in block.parameters.iter().enumerate() {
                let inputs = predecessors().map(|it| defined_by[it.arguments[position].vreg()]);
                dump.nodes.push(NodeDump {
                    id: defined_by[phi.vreg()].expect("phis were numbered"),
                    name: "Phi".into(),
                    inputs: with_control(Some(control), inputs),
                    ty: type_name(kinds[phi.vreg()]),
                    ..self.made_for(block.origins[1 + position])
                });
            }
            for id in block.insts.clone() {
                let inst = &insts[id];
                let pinned =
                    (!inst.op.is_pure()).then(|| std::mem::replace(&mut control, id as u32));
                dump.nodes.push(NodeDump {
                    id: id as u32,
                    inputs: with_control(pinned, inst.inputs().map(|it| defined_by[it.vreg()])),
                    is_block_proj: id + 1 == block.insts.end,
                    ..self.node(inst)
                });
            }
            dump.blocks.push(BlockDump {
                id: index as u32,
                successors: block.successors.iter().map(|it| it.index() as u32).collect(),
                nodes: dump.nodes[first..].iter().map(|node| node.id).collect(),
            });
        }
        dump
    }

    fn node(&self, inst: &Inst) -> NodeDump {
        let ideal = NodeDump::of(self.program, self.graph, inst.origin);
        let result = inst.outputs().next().map(|it| self.function.kinds[it.vreg()]);
        let (category, otherwise) = match inst.op {
            Op::Plain(Plain::Store(..) | Plain::StoreImmediate(..)) => {
                (Category::Memory, Kind::Memory)
            }
            op if op.is_pure() => (Category::Data, Kind::Control),
            op if op.calls() => (Category::Mixed, Kind::Control),
            _ => (Category::Control, Kind::Control),
        };
        let detail = match inst.op {
            Op::Plain(Plain::Constant(_, bits)) => format!("#{bits:#x}"),
            Op::Plain(Plain::Binary(_, _, Some(value))) => format!("#{value}"),
            Op::Plain(Plain::Binary(..)) | Op::Jump => String::new(),
            op => op.test_name().map_or(String::new(), |test| test + " ") + &ideal.detail,
        };
        NodeDump {
            name: inst.op.name(),
            category,
            ty: type_name(result.unwrap_or(otherwise)),
            detail,
            ..self.made_for(inst.origin)
        }
    }

    fn made_for(&self, origin: NodeId) -> NodeDump {
        let ideal = NodeDump::of(self.program, self.graph, origin);
        NodeDump { line: ideal.line, origin: Some(ideal.id), ..NodeDump::default() }
    }

    fn with_registers(&self, mut dump: GraphDump, allocation: &Output) -> GraphDump {
        for node in dump.nodes.iter_mut().filter(|node| node.id < self.head(0)) {
            let places = allocation.inst_allocs(regalloc2::Inst(node.id));
            let places: Vec<_> = places.iter().map(|&it| place(it)).collect();
            node.detail = format!("{} [{}]", node.detail, places.join(", ")).trim_start().into();
        }
        for (index, block) in dump.blocks.iter_mut().enumerate() {
            block.nodes.retain(|&id| id >= self.head(0));
            for step in
                allocation.block_insts_and_edits(self.function, regalloc2::Block::new(index))
            {
                block.nodes.push(match step {
                    InstOrEdit::Inst(inst) => inst.0,
                    InstOrEdit::Edit(&Edit::Move { from, to }) => {
                        let id = dump.nodes.len() as u32;
                        dump.nodes.push(NodeDump {
                            id,
                            name: Op::Plain(Plain::Move).name(),
                            inputs: vec![Some(self.head(index))],
                            ty: "bottom",
                            detail: format!("[{}, {}]", place(to), place(from)),
                            ..NodeDump::default()
                        });
                        id
                    }
                });
            }
        }
        dump
    }
}

fn with_control(
    control: Option<u32>,
    inputs: impl Iterator<Item = Option<u32>>,
) -> Vec<Option<u32>> {
    std::iter::once(control).chain(inputs).collect()
}

fn place(allocation: regalloc2::Allocation) -> String {
    match allocation.as_reg() {
        Some(register) if register.class() == RegClass::Int => format!("r{}", register.hw_enc()),
        Some(register) => format!("f{}", register.hw_enc()),
        None => allocation.to_string(),
    }
}
