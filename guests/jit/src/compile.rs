//! Compiles a whole program into one code buffer, before any of it runs.

use std::collections::BTreeSet;

use guest_flags::Flags;
use guest_intrinsics::Variant;
use guest_ir::dump::MethodDump;
use guest_optimiser::optimise;
use guest_program::{Exception, MethodId, Program, Table};
use guest_references::{CollectorKind, RefWidth};
use guest_reloc::{Callee, CodeBuffer, Label, Line, Options};
use guest_runtime::{Layout, Runtime};
use regalloc2::RegallocOptions;

use crate::backend::{Backend, Links, with_backend};
use crate::emit::Assembly;
use crate::machine::{Dumper, Op, record_listing};
use crate::select::{Unit, select};
use crate::{Error, run};

/// A program's machine code.
pub struct Compiled<'a> {
    program: &'a Program,
    code: Box<dyn AnyAssembly>,
    ops: Vec<Op>,
    heap_model: HeapModel,
}

/// The flags that shape every access to the heap.
#[derive(Debug, PartialEq, Eq)]
struct HeapModel(RefWidth, CollectorKind);

impl HeapModel {
    fn new(layout: &Layout, collector: CollectorKind) -> Self {
        Self(layout.classes.width(), collector)
    }
}

/// Compiles every method that the program can call.
pub fn compile<'a>(
    program: &'a Program,
    flags: &Flags,
    variant: Variant,
) -> Result<Compiled<'a>, Error> {
    with_backend!(variant, backend => compile_for(backend, program, flags, None))
}

/// Compiles every method, called or not, and records each phase of each.
pub fn compile_with_dumps<'a>(
    program: &'a Program,
    flags: &Flags,
    variant: Variant,
) -> Result<(Compiled<'a>, Vec<MethodDump>), Error> {
    let mut dumps = Vec::new();
    let compiled =
        with_backend!(variant, backend => compile_for(backend, program, flags, Some(&mut dumps)))?;
    dumps.sort_by_key(|dump| dump.method);
    Ok((compiled, dumps))
}

impl Compiled<'_> {
    /// The text of all the code, with offsets from the start of its blob.
    pub fn listing(&self) -> Result<String, Error> {
        Ok(text(&self.code.lines()?))
    }

    /// Which of the target's [`lowerings`](crate::lowerings) the code has.
    pub fn lowerings(&self) -> BTreeSet<String> {
        self.ops.iter().flat_map(|op| op.lowerings()).collect()
    }

    /// Installs the code and runs the program to its end.
    ///
    /// # Panics
    /// If the runtime is of another program or heap model, since the code would corrupt its heap.
    pub fn run(&mut self, runtime: &mut Runtime) -> Result<Result<(), Exception>, Error> {
        assert!(std::ptr::eq(self.program, runtime.program), "the runtime is of another program");
        assert_eq!(
            self.heap_model,
            HeapModel::new(&runtime.layout, runtime.heap.config().collector)
        );
        self.code.run(runtime)
    }
}

/// Hides which back end made the code.
trait AnyAssembly: Send {
    fn lines(&self) -> Result<Vec<Line>, Error>;
    fn run(&mut self, runtime: &mut Runtime) -> Result<Result<(), Exception>, Error>;
}

/// An assembly with all that it needs to be linked and entered.
pub(crate) struct Executable<B: Backend> {
    pub assembly: Assembly<B>,
    pub entry: Label,
    pub options: Options,
}

/// Far from any real address, so that a listing does not depend on where this process is mapped.
const LISTING_ADDRESS: u64 = 1 << 62;

impl<B: Backend> AnyAssembly for Executable<B> {
    fn lines(&self) -> Result<Vec<Line>, Error> {
        Ok(self.assembly.code.listing(LISTING_ADDRESS, self.options)?)
    }

    fn run(&mut self, runtime: &mut Runtime) -> Result<Result<(), Exception>, Error> {
        run::run(self, runtime)
    }
}

fn compile_for<'a, B: Backend>(
    backend: B,
    program: &'a Program,
    flags: &Flags,
    mut dumps: Option<&mut Vec<MethodDump>>,
) -> Result<Compiled<'a>, Error> {
    let layout = &Layout::new(program, flags);
    let unit = Unit { backend, program, layout, flags };
    let mut executable = with_stubs(unit)?;
    executable.assembly.parts = dumps.is_some().then(Vec::new);
    let environment = B::ABI.environment();
    let options =
        RegallocOptions { validate_ssa: flags.verify_graph, ..RegallocOptions::default() };
    let mut allocator = regalloc2::Ctx::default();

    let mut pending: Vec<MethodId> = match dumps {
        Some(_) => program.methods.keys().rev().collect(),
        None => vec![program.entry],
    };
    let mut is_done = Table::filled(program.methods.len(), false);
    let (mut ops, mut ends) = (Vec::new(), Vec::new());
    while let Some(method) = pending.pop() {
        if std::mem::replace(&mut is_done[method], true) {
            continue;
        }
        let mut dump = dumps.is_some().then(|| MethodDump::new(program, method));
        let graph = &optimise(program, layout, flags, method, dump.as_mut());
        let function = &select(unit, graph);
        let allocation = regalloc2::run_with_ctx(function, &environment, &options, &mut allocator)?;
        executable.assembly.add_method(program, graph, function, allocation)?;
        ends.push(executable.assembly.code.here());
        for inst in &function.insts {
            ops.push(inst.op);
            if let Op::Call(callee) = inst.op {
                pending.push(callee);
            }
        }
        if let (Some(dumps), Some(mut dump)) = (&mut dumps, dump) {
            Dumper { program, graph, function }.record(&mut dump, allocation);
            dumps.push(dump);
        }
    }
    if let Some(dumps) = dumps {
        record_assembly(&executable, dumps, &ends)?;
    }
    Ok(Compiled {
        program,
        heap_model: HeapModel::new(layout, flags.collector),
        code: Box::new(executable),
        ops,
    })
}

fn with_stubs<B: Backend>(unit: Unit<B>) -> Result<Executable<B>, Error> {
    let Unit { backend, program, flags, .. } = unit;
    let mut code = CodeBuffer::default();
    let [statics, mutator, stack_limit, context] = [(); 4].map(|()| code.reserve_constant());
    let links = Links { statics, mutator, stack_limit, context };
    let methods: Table<_, _> = program.methods.keys().map(|_| code.label()).collect();

    code.comment("entry stub");
    let entry = code.here();
    let unwind = backend.entry_stub(&mut code, &links, methods[program.entry])?;
    code.comment("runtime stub");
    let runtime_stub = code.here();
    let dispatch = Callee::Native(run::dispatch as *const () as u64);
    backend.runtime_stub(&mut code, &links, dispatch, unwind)?;
    Ok(Executable {
        assembly: Assembly {
            backend,
            code,
            links,
            runtime_stub,
            methods,
            sites: Vec::new(),
            parts: None,
        },
        entry,
        options: Options { near_calls: flags.reoptimize_calls, ..Options::default() },
    })
}

/// Branches get their final form only with the whole program, so each method's text comes last.
fn record_assembly<B: Backend>(
    executable: &Executable<B>,
    dumps: &mut [MethodDump],
    ends: &[Label],
) -> Result<(), Error> {
    let Assembly { code, methods, parts, .. } = &executable.assembly;
    let (blob, lines) = (code.link(LISTING_ADDRESS, executable.options)?, executable.lines()?);
    let line_at = |label| {
        blob.label_offset(label).map(|offset| lines.partition_point(|it| it.offset < offset))
    };
    let parts = parts.iter().flatten().map(|&(label, part)| Ok((blob.label_offset(label)?, part)));
    let parts = parts.collect::<Result<Vec<_>, Error>>()?;
    for (dump, &end) in dumps.iter_mut().zip(ends) {
        let own = &lines[line_at(methods[dump.method])?..line_at(end)?];
        record_listing(dump, own, &parts);
    }
    Ok(())
}

fn text(lines: &[Line]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}
