//! Runs a program from its graphs, as they are after any ideal phase.
//!
//! It follows the same schedule as a back end, and panics at an access that a removed or moved
//! check would have stopped.

mod roots;

use cranelift_entity::PrimaryMap;
use guest_flags::Flags;
use guest_ir::dump::Phase;
use guest_ir::graph::{
    Access, BlockId, Cfg, Graph, Kind, NodeId, Op, Schedule, Slice, evaluate, holds,
};
use guest_optimiser::optimise_until;
use guest_program::{Exception, MethodId, Type, Value, ValueKind};
use guest_references::layout::ELEMENTS_OFFSET;
use guest_references::{Obj, Ref, Roots, address_of, compress, decompress};
use guest_runtime::{MAX_CALL_DEPTH, MAX_STACK_WORDS, Runtime, heap_kind};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;

/// Runs the program's entry point. Each method is compiled up to `phase` at its first call.
pub fn run(runtime: &mut Runtime, flags: &Flags, phase: Phase) -> Result<(), Exception> {
    let program = runtime.program;
    let methods: PrimaryMap<MethodId, _> =
        program.methods.keys().map(|_| OnceCell::new()).collect();
    let code_of = |runtime: &Runtime, method| {
        methods[method].get_or_init(|| {
            Code::new(optimise_until(program, &runtime.layout, flags, method, phase, None), flags)
        })
    };
    let mut stack = Stack { frames: Vec::new(), words: Vec::new() };
    // The arguments of a call that has just begun, or the result of one that has just ended.
    let mut passed = Vec::new();
    stack.enter(code_of(runtime, program.entry))?;
    while let Some(frame) = stack.frames.last_mut() {
        let code = frame.code;
        let Some(&id) = code.steps[frame.block].get(frame.next) else {
            stack.jump(0);
            continue;
        };
        frame.next += 1;
        let node = &code.graph[id];
        let word = |index: usize| stack.read(node.operands[index]);
        let result = match node.op {
            Op::If(_) => {
                stack.jump(usize::from(!stack.test(id)));
                continue;
            }
            Op::Halt(exception) => return Err(exception),
            Op::CallStaticJava(_) | Op::Return => {
                passed.clear();
                passed.extend((1..node.operands.len()).map(word));
                match node.op {
                    Op::CallStaticJava(method) => stack.enter(code_of(runtime, method))?,
                    _ => stack.leave(),
                }
                continue;
            }
            Op::Parm(index, _) => passed[usize::from(index)],
            Op::ResultProj(_) => passed[0],
            Op::CallRuntime(_) | Op::Allocate(_) | Op::AllocateArray(_) => {
                let arguments =
                    [0, 1].map(|index| if index < node.operands.len() { word(index) } else { 0 });
                passed.clear();
                passed.push(match node.op {
                    Op::CallRuntime(call) => runtime.call(call, arguments, &mut stack)?,
                    Op::Allocate(shape) => runtime.allocate(shape, &mut stack)?.address(),
                    Op::AllocateArray(shape) => {
                        let length = arguments[0] as i32;
                        assert!(length >= 0, "an array's length was not checked");
                        runtime.allocate_array(shape, length, &mut stack)?.address()
                    }
                    _ => unreachable!("matched above"),
                });
                continue;
            }
            Op::SafePoint => {
                runtime.heap.safepoint(&mut stack);
                continue;
            }
            Op::KeepAliveBarrier => {
                runtime.heap.keep_alive(Obj::from_address(word(0)));
                continue;
            }
            Op::Load(access, slice) | Op::Store(access, slice) => {
                stack.access(runtime, id, access, slice)
            }
            Op::Statics => runtime.statics.address(),
            Op::Con(value) => value.bits(),
            Op::ConN => 0,
            Op::DecodeN => address_of(decompress(word(0) as u32)),
            Op::EncodeP => compress(Obj::from_address(word(0))).into(),
            Op::Cast(_) => word(0),
            Op::CMove(_) => word(1 + usize::from(stack.test(id))),
            op => {
                let [left, right] = [0, node.operands.len() - 1].map(|index| {
                    let number = code.graph[node.operands[index]].op.kind().number();
                    Value::from_bits(number.map_or(ValueKind::Reference, Into::into), word(index))
                });
                let result = evaluate(op, left, right);
                result.expect("a node ran before its operands were checked").bits()
            }
        };
        stack.write(id, result);
    }
    Ok(())
}

struct Code {
    graph: Graph,
    cfg: Cfg,
    phis: PrimaryMap<BlockId, Vec<NodeId>>,
    /// The nodes that do something, in order.
    steps: PrimaryMap<BlockId, Vec<NodeId>>,
    /// Where in the frame each phi and step keeps its value.
    slots: PrimaryMap<NodeId, usize>,
    frame_size: usize,
    roots: FxHashMap<NodeId, Vec<NodeId>>,
}

impl Code {
    fn new(graph: Graph, flags: &Flags) -> Self {
        let schedule = Schedule::new(&graph, flags);
        let mut slots = graph.table(usize::MAX);
        let mut frame_size = 0;
        let mut phis = PrimaryMap::from(vec![Vec::new(); schedule.nodes.len()]);
        let mut steps = phis.clone();
        for (block, nodes) in schedule.nodes.iter() {
            for &id in nodes {
                match graph[id].op {
                    Op::Start | Op::Region | Op::Loop(_) | Op::IfTrue | Op::IfFalse => continue,
                    Op::MemoryProj | Op::MemoryPhi(_) | Op::MergeMem => continue,
                    Op::AddP | Op::Cmp(_) | Op::Bool(_) | Op::ReachabilityFence => continue,
                    Op::Phi(_) => phis[block].push(id),
                    _ => steps[block].push(id),
                }
                slots[id] = frame_size;
                frame_size += 1;
            }
        }
        Self {
            roots: roots::at_safepoints(&graph, &schedule),
            graph,
            cfg: schedule.cfg,
            phis,
            steps,
            slots,
            frame_size,
        }
    }
}

struct Frame<'c> {
    code: &'c Code,
    block: BlockId,
    next: usize,
    base: usize,
}

struct Stack<'c> {
    frames: Vec<Frame<'c>>,
    words: Vec<u64>,
}

impl<'c> Stack<'c> {
    fn enter(&mut self, code: &'c Code) -> Result<(), Exception> {
        let base = self.words.len();
        if self.frames.len() > MAX_CALL_DEPTH || base > MAX_STACK_WORDS {
            return Err(Exception::StackOverflow);
        }
        self.words.resize(base + code.frame_size, 0);
        self.frames.push(Frame { code, block: Cfg::ENTRY, next: 0, base });
        Ok(())
    }

    fn leave(&mut self) {
        self.words.truncate(self.top().base);
        self.frames.pop();
    }

    #[inline(always)]
    fn top(&self) -> &Frame<'c> {
        &self.frames[self.frames.len() - 1]
    }

    fn read(&self, node: NodeId) -> u64 {
        let frame = self.top();
        self.words[frame.base + frame.code.slots[node]]
    }

    fn write(&mut self, node: NodeId, word: u64) {
        let frame = self.top();
        let slot = frame.base + frame.code.slots[node];
        self.words[slot] = word;
    }

    fn test(&self, user: NodeId) -> bool {
        let test = self.top().code.graph.test(user);
        holds(test.comparison, test.condition, self.read(test.left), self.read(test.right))
    }

    /// Goes to one of the block's successors, and gives all its phis their values at once.
    fn jump(&mut self, successor: usize) {
        let Frame { code, block: from, base, .. } = *self.top();
        let block = code.cfg.blocks[from].successors[successor];
        if !code.phis[block].is_empty() {
            let edge =
                code.cfg.blocks[block].predecessors.iter().position(|&before| before == from);
            let edge = edge.expect("edges are recorded at both ends");
            for &phi in &code.phis[block] {
                self.words.push(self.read(code.graph[phi].operands[edge]));
            }
            for &phi in code.phis[block].iter().rev() {
                let word = self.words.pop().expect("it was pushed above");
                self.write(phi, word);
            }
        }
        let top = self.frames.len() - 1;
        self.frames[top] = Frame { code, block, next: 0, base };
    }

    /// Runs a load or a store.
    fn access(&self, runtime: &mut Runtime, id: NodeId, access: Access, slice: Slice) -> u64 {
        let graph = &self.top().code.graph;
        let address = graph.address(id);
        let object = Obj::from_address(self.read(address.base)).expect("a null check is missing");
        let index = address.index.map_or(0, |index| self.read(index));
        let offset = index.wrapping_add_signed(address.displacement);
        if let Slice::Element(_) = slice {
            let element = offset.wrapping_sub(ELEMENTS_OFFSET.into()) / access.bytes() as u64;
            assert!(element < runtime.heap.length(object).into(), "a range check is missing");
        }
        let kind = heap_kind(match access {
            Access::Primitive(primitive) => Type::Primitive(primitive, 0),
            Access::Reference | Access::Narrow => Type::OBJECT,
        });
        let stored =
            matches!(graph[id].op, Op::Store(..)).then(|| self.read(graph[id].stored_value()));
        match (stored, access) {
            (None, Access::Narrow) => {
                return compress(runtime.heap.load_ref(object, offset)).into();
            }
            (None, _) => return runtime.heap.load(object, offset, kind),
            (Some(word), Access::Narrow) => {
                runtime.heap.store_ref(object, offset, decompress(word as u32))
            }
            (Some(word), _) => runtime.heap.store(object, offset, kind, word),
        }
        0
    }
}

impl Roots for Stack<'_> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        for &Frame { code, block, next, base } in &self.frames {
            for &root in &code.roots[&code.steps[block][next - 1]] {
                let word = &mut self.words[base + code.slots[root]];
                if code.graph[root].op.kind() == Kind::Narrow {
                    let mut reference = decompress(*word as u32);
                    visitor(&mut reference);
                    *word = compress(reference).into();
                } else {
                    let mut reference = Obj::from_address(*word);
                    visitor(&mut reference);
                    *word = address_of(reference);
                }
            }
        }
    }
}
