//! The blob between Rust and compiled code. It alone never moves.

use guest_reloc::{Callee, Label};

use crate::backend::{Backend, Code, Emitted, Links};
use crate::run;

pub(crate) struct Stubs<B: Backend> {
    pub code: Code<B>,
    pub links: Links,
    pub entry: Label,
    /// Where the outermost Java frame returns to.
    pub exit: Label,
    pub runtime: Label,
}

impl<B: Backend> Stubs<B> {
    pub fn new(backend: B) -> Emitted<Self> {
        let mut code = Code::<B>::default();
        let links = Links::reserve(&mut code);
        code.comment("entry stub");
        let entry = code.here();
        let exit = backend.entry_stub(&mut code, &links)?;
        code.comment("runtime stub");
        let runtime = code.here();
        let dispatch = Callee::Native(run::dispatch::<B> as *const () as u64);
        backend.runtime_stub(&mut code, &links, dispatch, exit)?;
        Ok(Self { code, links, entry, exit, runtime })
    }
}
