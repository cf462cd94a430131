//! From allocated machine nodes to code: the frame, control flow, and the slow paths, which
//! follow the method so that the fast ones run straight through.

mod layout;

use std::sync::Arc;

use guest_ir::dump::NodeDump;
use guest_ir::graph::{Access, Comparison, Graph, Kind, Number};
use guest_program::{Arithmetic, Condition, Exception, Primitive, Program};
use guest_references::layout::{COMPRESSED_SHIFT, MutatorState};
use guest_reloc::{Callee, Label};
use regalloc2::{Allocation, Block, Edit, InstOrEdit, Output, PReg, RegClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Error;
use crate::backend::{self, Backend, Code, Emitted, Links};
use crate::machine::{Address, Function, HeapFlag, Op, Part, Plain, Test};
use crate::select::Unit;
use crate::site::{Location, Request, Site};
use crate::stack_map::{Roots, stack_maps};
use layout::BlockLayout;

/// The stack's reserve must hold a frame that was pushed just before its check failed.
pub(crate) const MAX_FRAME_SIZE: u32 = 480 << 10;
const WORD: u32 = 8;

/// Where code is linked before it has a place. Far from any real address, so that a listing does not
/// depend on where this process is mapped.
pub(crate) const NOMINAL_ADDRESS: u64 = 1 << 62;
/// Stands for the runtime stub, which is within reach of a method in the code cache.
pub(crate) const NOMINAL_STUB: Callee = Callee::Generated(NOMINAL_ADDRESS - 0x1000);

/// The code of one method.
pub(crate) struct Assembly<B: Backend> {
    pub code: Code<B>,
    pub links: Links,
    pub entry: Label,
    /// One for each call, in order.
    pub sites: Arc<Vec<Site>>,
    /// Where each part of the code starts. Kept only for dumps.
    pub parts: Option<Vec<(Label, Part)>>,
}

impl<B: Backend> Assembly<B> {
    pub fn new() -> Self {
        let mut code = Code::<B>::default();
        let (links, entry) = (Links::reserve(&mut code), code.label());
        Self { code, links, entry, sites: Arc::default(), parts: None }
    }

    pub fn emit(
        &mut self,
        Unit { backend, program, flags, .. }: Unit<B>,
        graph: &Graph,
        function: &Function,
        allocation: &Output,
    ) -> Result<(), Error> {
        let spills = B::ABI.frame_header + WORD * function.stack_arguments;
        let needs_frame =
            allocation.num_spillslots > 0 || function.insts.iter().any(|it| it.op.calls());
        let size = (spills + WORD * allocation.num_spillslots as u32).next_multiple_of(16);
        if size > MAX_FRAME_SIZE {
            return Err(Error::FrameTooLarge { method: program.method_name(graph.method), size });
        }
        let emitter = Emitter {
            labels: function.blocks.iter().map(|_| self.code.label()).collect(),
            layout: BlockLayout::new(function, allocation),
            maps: stack_maps(function, allocation),
            backend,
            always_stops: flags.move_code_at_every_safepoint,
            assembly: self,
            program,
            graph,
            function,
            allocation,
            frame_size: if needs_frame { size } else { 0 },
            spills,
            slow_paths: Vec::new(),
            throws: Vec::new(),
            sites: Vec::new(),
            part: Part::Shared,
        };
        Ok(emitter.method()?)
    }
}

enum SlowPath {
    /// For the instruction with this index.
    Runtime(usize, Request),
    Plain(Plain, SmallVec<[PReg; 4]>),
}

struct Emitter<'a, B: Backend> {
    backend: B,
    /// Whether every poll and allocation goes to the runtime.
    always_stops: bool,
    assembly: &'a mut Assembly<B>,
    program: &'a Program,
    graph: &'a Graph,
    function: &'a Function,
    allocation: &'a Output,
    layout: BlockLayout,
    labels: Vec<Label>,
    maps: FxHashMap<usize, Roots>,
    frame_size: u32,
    /// The offset of the first spill slot.
    spills: u32,
    /// Each with where it starts and where it goes on.
    slow_paths: Vec<(Label, SlowPath, Label, Part)>,
    throws: Vec<(Exception, Label)>,
    sites: Vec<Site>,
    part: Part,
}

impl<B: Backend> Emitter<'_, B> {
    fn method(mut self) -> Emitted {
        self.begin(Part::Node { block: 0, position: 0 });
        let code = &mut self.assembly.code;
        code.bind(self.assembly.entry);
        code.comment(self.program.signature(self.graph.method));
        self.backend.prologue(code, self.frame_size)?;
        // A leaf fits in the stack's reserve.
        if self.function.insts.iter().any(|it| matches!(it.op, Op::Call(_))) {
            let when = self.backend.test_stack(code, &self.assembly.links)?;
            self.throw_if(when, Exception::StackOverflow);
        }
        for position in 0..self.layout.order.len() {
            self.block(self.layout.order[position], self.layout.order.get(position + 1).copied())?;
        }
        for (start, path, resume, part) in std::mem::take(&mut self.slow_paths) {
            self.begin(part);
            self.code().bind(start);
            match path {
                SlowPath::Runtime(index, request) => {
                    self.code().comment("slow path");
                    self.call(index, request);
                }
                SlowPath::Plain(op, registers) => self.lower(op, &registers)?,
            }
            self.code().jump(resume);
        }
        self.begin(Part::Shared);
        for (exception, start) in std::mem::take(&mut self.throws) {
            let code = self.code();
            code.bind(start);
            code.comment(format!("throw {exception}"));
            let call = code.call(NOMINAL_STUB);
            self.sites.push(Site {
                call,
                request: Request::Throw(exception),
                arguments: SmallVec::new(),
                result: None,
                roots: Vec::new(),
                frame_size: self.frame_size,
            });
        }
        self.assembly.sites = self.sites.into();
        Ok(())
    }

    fn begin(&mut self, part: Part) {
        self.part = part;
        if let Some(parts) = &mut self.assembly.parts {
            parts.push((self.assembly.code.mark(), part));
        }
    }

    fn code(&mut self) -> &mut Code<B> {
        &mut self.assembly.code
    }

    fn lower(&mut self, op: Plain, registers: &[PReg]) -> Emitted {
        self.backend.lower(self.code(), op, registers)
    }

    fn block(&mut self, index: usize, next: Option<usize>) -> Emitted {
        self.assembly.code.bind(self.labels[index]);
        self.code().comment(format!("B{index}"));
        let steps = self.allocation.block_insts_and_edits(self.function, Block::new(index));
        for (position, step) in (1 + self.function.blocks[index].parameters.len()..).zip(steps) {
            self.begin(Part::Node { block: index, position });
            match step {
                InstOrEdit::Edit(&Edit::Move { from, to }) => match (from.as_reg(), to.as_reg()) {
                    (Some(from), Some(to)) => self.lower(Plain::Move, &[to, from])?,
                    (Some(from), None) => {
                        self.frame_access(Plain::Store, from, self.spill_offset(to))?
                    }
                    (None, Some(to)) => {
                        self.frame_access(Plain::Load, to, self.spill_offset(from))?
                    }
                    (None, None) => unreachable!("the allocator copies slots through a register"),
                },
                InstOrEdit::Inst(inst) => self.inst(inst.index(), index, next)?,
            }
        }
        Ok(())
    }

    fn spill_offset(&self, place: Allocation) -> u32 {
        self.spills + WORD * place.as_stack().expect("it is in no register").index() as u32
    }

    /// Loads or stores a whole register, whatever it holds.
    fn frame_access(
        &mut self,
        op: fn(Access, Address) -> Plain,
        register: PReg,
        offset: u32,
    ) -> Emitted {
        let whole =
            if register.class() == RegClass::Int { Primitive::Long } else { Primitive::Double };
        let stack = PReg::new(B::ABI.stack_pointer.into(), RegClass::Int);
        self.lower(op(Access::Primitive(whole), Address::at(offset)), &[register, stack])
    }

    fn inst(&mut self, index: usize, block: usize, next: Option<usize>) -> Emitted {
        let (backend, inst) = (self.backend, &self.function.insts[index]);
        let places = self.allocation.inst_allocs(regalloc2::Inst::new(index));
        let registers: &[PReg] =
            &places.iter().filter_map(|it| it.as_reg()).collect::<SmallVec<[_; 4]>>();
        let argument = |slot| B::ABI.frame_header + WORD * slot;
        let compression = |op| Plain::Binary(op, Number::Long, Some(COMPRESSED_SHIFT.into()));
        if inst.op.calls() {
            let detail = NodeDump::of(self.program, self.graph, inst.origin).detail;
            self.code().comment(format!("{} {detail}", inst.op.name()).trim_end());
        }
        match inst.op {
            Op::Plain(op) => self.lower(op, registers)?,
            Op::Statics => {
                backend.load_statics(&mut self.assembly.code, registers[0], &self.assembly.links)
            }
            Op::Decode => self.lower(compression(Arithmetic::LShift), registers)?,
            Op::Encode => self.lower(compression(Arithmetic::URShift), registers)?,
            Op::GuardedDivision(op, number) => {
                let by_minus_one = if op == Arithmetic::Div {
                    Plain::Neg(number)
                } else {
                    Plain::Constant(Kind::Long, 0)
                };
                let test = Test {
                    comparison: Comparison::Number(number),
                    condition: Condition::Eq,
                    immediate: Some(-1),
                };
                self.code().comment("divisor -1?");
                let when = backend.test(self.code(), test, true, &registers[2..])?;
                self.either(when, by_minus_one, Plain::Binary(op, number, None), registers)?;
            }
            Op::Truncate(from, to) => {
                let test = Test {
                    comparison: Comparison::Number(from),
                    condition: Condition::Ne,
                    immediate: None,
                };
                let when = backend.test(self.code(), test, true, &[registers[1]; 2])?;
                self.either(
                    when,
                    Plain::Constant(Kind::Long, 0),
                    Plain::Convert(from, to),
                    registers,
                )?;
            }
            Op::Select(number, test) if number.is_integer() => {
                let when = backend.test(self.code(), test, true, &registers[3..])?;
                backend.select(self.code(), when, registers)?;
            }
            Op::Select(_, test) => {
                let (when, done) =
                    (backend.test(self.code(), test, false, &registers[3..])?, self.code().label());
                self.code().branch(when, done);
                self.lower(Plain::Move, &[registers[0], registers[2]])?;
                self.code().bind(done);
            }
            Op::Arguments | Op::Fence => {}
            Op::LoadArgument(slot) => {
                self.frame_access(Plain::Load, registers[0], self.frame_size + argument(slot))?
            }
            Op::StoreArgument(slot) => {
                self.frame_access(Plain::Store, registers[0], argument(slot))?
            }
            Op::Call(method) => self.call(index, Request::Resolve(method)),
            Op::Runtime(request) => self.call(index, request),
            Op::RuntimeIf(HeapFlag::Poll, request) if self.always_stops => {
                self.call(index, request)
            }
            Op::Allocate(shape, _) if self.always_stops => {
                self.call(index, Request::Allocate(shape))
            }
            Op::RuntimeIf(flag, request) => {
                let offset = match flag {
                    HeapFlag::Poll => MutatorState::POLL,
                    HeapFlag::Marking => MutatorState::MARKING,
                };
                let when = backend.test_flag(self.code(), offset)?;
                self.with_slow_path(SlowPath::Runtime(index, request), |code, slow| {
                    code.branch(when, slow);
                    Ok(())
                })?;
            }
            Op::Allocate(shape, allocation) => {
                let path = SlowPath::Runtime(index, Request::Allocate(shape));
                self.with_slow_path(path, |code, slow| {
                    backend.allocate(code, allocation, registers, slow)
                })?;
            }
            Op::Check(test, exception) => {
                let when = backend.test(self.code(), test, false, registers)?;
                self.throw_if(when, exception);
            }
            Op::Branch(test) => {
                let [if_true, if_false] = [0, 1].map(|side| self.successor(block, side));
                // When neither side follows, the conditional branch goes to the earlier one, which
                // is the way round a loop.
                let outcome =
                    next == Some(if_false) || (next != Some(if_true) && if_true < if_false);
                let (taken, otherwise) =
                    if outcome { (if_true, if_false) } else { (if_false, if_true) };
                let when = backend.test(self.code(), test, outcome, registers)?;
                self.assembly.code.branch(when, self.labels[taken]);
                self.go_to(otherwise, next);
            }
            Op::Jump => self.go_to(self.successor(block, 0), next),
            Op::Return => backend.epilogue(&mut self.assembly.code, self.frame_size)?,
            Op::Throw(exception) => {
                let thrower = self.thrower(exception);
                self.code().jump(thrower);
            }
        }
        Ok(())
    }

    fn successor(&self, block: usize, side: usize) -> usize {
        self.layout.destination[self.function.blocks[block].successors[side].index()]
    }

    fn go_to(&mut self, block: usize, next: Option<usize>) {
        if next != Some(block) {
            self.assembly.code.jump(self.labels[block]);
        }
    }

    fn with_slow_path(
        &mut self,
        path: SlowPath,
        fast: impl FnOnce(&mut Code<B>, Label) -> Emitted,
    ) -> Emitted {
        let code = self.code();
        let start = code.label();
        fast(code, start)?;
        let resume = code.here();
        self.slow_paths.push((start, path, resume, self.part));
        Ok(())
    }

    fn either(
        &mut self,
        when: backend::Condition<B>,
        rare: Plain,
        usual: Plain,
        registers: &[PReg],
    ) -> Emitted {
        let backend = self.backend;
        self.with_slow_path(SlowPath::Plain(rare, registers.into()), |code, slow| {
            code.branch(when, slow);
            backend.lower(code, usual, registers)
        })
    }

    fn thrower(&mut self, exception: Exception) -> Label {
        let known =
            self.throws.iter().find(|(each, _)| *each == exception).map(|&(_, label)| label);
        known.unwrap_or_else(|| {
            let label = self.code().label();
            self.throws.push((exception, label));
            label
        })
    }

    fn throw_if(&mut self, when: backend::Condition<B>, exception: Exception) {
        let thrower = self.thrower(exception);
        self.code().branch(when, thrower);
    }

    fn location(&self, place: Allocation) -> Location {
        match place.as_reg() {
            Some(register) if register.class() == RegClass::Int => {
                Location::Gpr(register.hw_enc() as u8)
            }
            Some(register) => Location::Fpr(register.hw_enc() as u8),
            None => Location::Frame(self.spill_offset(place)),
        }
    }

    fn call(&mut self, index: usize, request: Request) {
        let callee = match request {
            Request::Resolve(method) if method == self.graph.method => {
                Callee::Label(self.assembly.entry)
            }
            _ => NOMINAL_STUB,
        };
        let places = self.allocation.inst_allocs(regalloc2::Inst::new(index));
        let (result, arguments) = places.split_at(self.function.insts[index].outputs().count());
        let site = Site {
            call: self.code().call(callee),
            request,
            arguments: arguments.iter().map(|&it| self.location(it)).collect(),
            result: result.first().map(|&it| self.location(it)),
            roots: self.maps[&index]
                .iter()
                .map(|(&place, &width)| (self.location(place), width))
                .collect(),
            frame_size: self.frame_size,
        };
        self.sites.push(site);
    }
}
