//! The compiler for one program, whichever its back end.

use std::collections::BTreeSet;

use guest_flags::Flags;
use guest_intrinsics::Variant;
use guest_ir::dump::MethodDump;
use guest_program::{Exception, MethodId, Program};
use guest_runtime::Runtime;

use crate::backend::{Backend, with_backend};
use crate::compile::Compiler;
use crate::emit::NOMINAL_ADDRESS;
use crate::{Error, Statistics, run};

pub struct Jit<'a> {
    compiler: Box<dyn AnyCompiler + 'a>,
    statistics: Statistics,
}

/// Compiles every method that the program can call, before any run.
pub fn compile<'a>(
    program: &'a Program,
    flags: &Flags,
    variant: Variant,
) -> Result<Jit<'a>, Error> {
    let mut jit = Jit::new(program, flags, variant)?;
    jit.compiler.compile_ahead([program.entry].into(), None)?;
    Ok(jit)
}

/// Compiles every method, called or not, and records each phase of each, in the methods' order.
pub fn compile_with_dumps<'a>(
    program: &'a Program,
    flags: &Flags,
    variant: Variant,
) -> Result<(Jit<'a>, Vec<MethodDump>), Error> {
    let (mut jit, mut dumps) = (Jit::new(program, flags, variant)?, Vec::new());
    jit.compiler.compile_ahead(program.methods.keys().collect(), Some(&mut dumps))?;
    Ok((jit, dumps))
}

impl<'a> Jit<'a> {
    /// Compiles nothing yet.
    pub fn new(program: &'a Program, flags: &Flags, variant: Variant) -> Result<Self, Error> {
        let compiler: Box<dyn AnyCompiler> =
            with_backend!(variant, backend => Box::new(Compiler::new(backend, program, flags)?));
        Ok(Self { compiler, statistics: Statistics::default() })
    }

    /// The text of the stubs and of what was compiled ahead. Each blob's offsets start anew.
    pub fn listing(&self) -> Result<String, Error> {
        self.compiler.listing()
    }

    /// Which of the target's [`lowerings`](crate::lowerings) the code compiled so far has.
    pub fn lowerings(&self) -> BTreeSet<String> {
        self.compiler.lowerings()
    }

    /// Runs the program to its end. Each method enters the code cache at its first call, and is
    /// compiled then unless that was done ahead.
    ///
    /// # Panics
    /// If the runtime is of another program or heap model, since the code would corrupt its heap.
    pub fn run(&mut self, runtime: &mut Runtime) -> Result<Result<(), Exception>, Error> {
        let (ending, statistics) = self.compiler.run(runtime)?;
        self.statistics = statistics;
        Ok(ending)
    }

    /// What the code cache did in the last run.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }
}

trait AnyCompiler: Send {
    fn compile_ahead(
        &mut self,
        methods: BTreeSet<MethodId>,
        dumps: Option<&mut Vec<MethodDump>>,
    ) -> Result<(), Error>;
    fn listing(&self) -> Result<String, Error>;
    fn lowerings(&self) -> BTreeSet<String>;
    fn run(&mut self, runtime: &mut Runtime) -> Result<run::Finished, Error>;
}

impl<B: Backend> AnyCompiler for Compiler<'_, B> {
    fn compile_ahead(
        &mut self,
        methods: BTreeSet<MethodId>,
        dumps: Option<&mut Vec<MethodDump>>,
    ) -> Result<(), Error> {
        Compiler::compile_ahead(self, methods, dumps)
    }

    fn listing(&self) -> Result<String, Error> {
        let mut text = String::new();
        for code in [&self.stubs.code].into_iter().chain(self.ahead.values().map(|it| &it.code)) {
            let lines = code.listing(NOMINAL_ADDRESS, self.link_options())?;
            text.extend(lines.iter().map(|line| format!("{line}\n")));
        }
        Ok(text)
    }

    fn lowerings(&self) -> BTreeSet<String> {
        self.ops.iter().flat_map(|op| op.lowerings()).collect()
    }

    fn run(&mut self, runtime: &mut Runtime) -> Result<run::Finished, Error> {
        assert!(std::ptr::eq(self.program, runtime.program), "the runtime is of another program");
        assert_eq!(self.layout.classes.width(), runtime.layout.classes.width());
        assert_eq!(self.flags.collector, runtime.heap.config().collector);
        run::run(self, runtime)
    }
}
