//! Compiles methods, each into a code buffer of its own.

use std::collections::{BTreeMap, BTreeSet};

use guest_flags::Flags;
use guest_ir::dump::MethodDump;
use guest_optimiser::optimise;
use guest_program::{MethodId, Program};
use guest_reloc::Options;
use guest_runtime::Layout;
use regalloc2::{MachineEnv, RegallocOptions};

use crate::Error;
use crate::backend::Backend;
use crate::emit::{Assembly, NOMINAL_ADDRESS};
use crate::machine::{Dumper, Op, record_listing};
use crate::select::{Unit, select};
use crate::site::Request;
use crate::stubs::Stubs;

pub(crate) struct Compiler<'a, B: Backend> {
    pub backend: B,
    pub program: &'a Program,
    pub layout: Layout,
    pub flags: Flags,
    pub stubs: Stubs<B>,
    /// The methods that were compiled before the run.
    pub ahead: BTreeMap<MethodId, Assembly<B>>,
    /// The machine nodes of every method so far.
    pub ops: Vec<Op>,
    environment: MachineEnv,
}

impl<'a, B: Backend> Compiler<'a, B> {
    pub fn new(backend: B, program: &'a Program, flags: &Flags) -> Result<Self, Error> {
        Ok(Self {
            backend,
            program,
            layout: Layout::new(program, flags),
            flags: flags.clone(),
            stubs: Stubs::new(backend)?,
            ahead: BTreeMap::new(),
            ops: Vec::new(),
            environment: B::ABI.environment(),
        })
    }

    pub fn link_options(&self) -> Options {
        Options { near_calls: self.flags.reoptimize_calls, ..Options::default() }
    }

    pub fn compile(
        &mut self,
        method: MethodId,
        allocator: &mut regalloc2::Ctx,
        mut dump: Option<&mut MethodDump>,
    ) -> Result<Assembly<B>, Error> {
        let &mut Self { backend, program, ref layout, ref flags, .. } = self;
        let unit = Unit { backend, program, layout, flags };
        let graph = &optimise(program, layout, flags, method, dump.as_deref_mut());
        let function = select(unit, graph);
        let options =
            RegallocOptions { validate_ssa: flags.verify_graph, ..RegallocOptions::default() };
        let allocation =
            regalloc2::run_with_ctx(&function, &self.environment, &options, allocator)?;
        let mut assembly = Assembly::new();
        assembly.parts = dump.is_some().then(Vec::new);
        assembly.emit(unit, graph, &function, allocation)?;
        if let Some(dump) = dump {
            Dumper { program, graph, function: &function }.record(dump, allocation);
            self.record_assembly(&assembly, dump)?;
        }
        self.ops.extend(function.insts.iter().map(|inst| inst.op));
        Ok(assembly)
    }

    /// Compiles these methods and all that they can call.
    pub fn compile_ahead(
        &mut self,
        mut pending: BTreeSet<MethodId>,
        mut dumps: Option<&mut Vec<MethodDump>>,
    ) -> Result<(), Error> {
        let mut allocator = regalloc2::Ctx::default();
        while let Some(method) = pending.pop_first() {
            let dump =
                dumps.as_mut().map(|all| all.push_mut(MethodDump::new(self.program, method)));
            let assembly = self.compile(method, &mut allocator, dump)?;
            for site in assembly.sites.iter() {
                if let Request::Resolve(callee) = site.request
                    && callee != method
                    && !self.ahead.contains_key(&callee)
                {
                    pending.insert(callee);
                }
            }
            self.ahead.insert(method, assembly);
        }
        Ok(())
    }

    fn record_assembly(&self, assembly: &Assembly<B>, dump: &mut MethodDump) -> Result<(), Error> {
        let (Assembly { code, parts, .. }, options) = (assembly, self.link_options());
        let blob = code.link(NOMINAL_ADDRESS, options)?;
        let parts = parts.iter().flatten().map(|&(at, part)| Ok((blob.label_offset(at)?, part)));
        let parts = parts.collect::<Result<Vec<_>, Error>>()?;
        record_listing(dump, &code.listing(NOMINAL_ADDRESS, options)?, &parts);
        Ok(())
    }
}
