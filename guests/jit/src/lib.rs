//! Turns the optimised graph into s390x or ppc64le code, and runs it.
//!
//! ```text
//! first call -> schedule -> select -> allocate registers -> stack maps -> emit -> code cache
//! ```
//!
//! Everything but running works on any host. Only `backend/` knows an instruction set.

mod backend;
mod cache;
mod compile;
mod emit;
mod frames;
mod jit;
mod machine;
mod run;
mod select;
mod site;
mod stack_map;
mod stubs;

pub use cache::Statistics;
pub use guest_intrinsics::Variant;
pub use jit::{Jit, compile, compile_with_dumps};
pub use machine::lowerings;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{method} needs a stack frame of {size} bytes, and the limit is {}; split the method",
        emit::MAX_FRAME_SIZE
    )]
    FrameTooLarge { method: String, size: u32 },
    #[error("code for {0} cannot run on this machine")]
    WrongMachine(Variant),
    #[error(transparent)]
    Link(#[from] guest_reloc::Error),
    #[error("cannot map {size} bytes for the code cache; lower CodeCacheSize")]
    CacheTooLarge { size: usize, source: guest_asm::MemoryError },
    #[error("cannot start the program's thread: {0}")]
    Thread(#[from] std::io::Error),
    #[error("compiler fault: {0}")]
    Operand(#[from] guest_asm::OperandError),
    #[error("compiler fault in register allocation: {0}")]
    Allocation(#[from] regalloc2::RegAllocError),
}
