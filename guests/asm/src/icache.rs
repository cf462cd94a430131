//! Making stored instructions visible to instruction fetch.
//!
//! s390x keeps its caches coherent. POWER does not, and since QEMU runs unflushed code without
//! complaint, both the routine and the fact that it ran are open to inspection.

use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;

use crate::ppc64le::{self as ppc, Base, CR0, Condition, Flag, R3, R4, R5, Rel14};
use crate::{ExecutableMemory, Insn, MemoryError, Target, WritableMemory};

/// No POWER processor has a smaller cache line.
const LINE: i16 = 32;

thread_local! {
    static LAST_FLUSH: Cell<Option<(u64, u64)>> = const { Cell::new(None) };
}

/// The addresses that the flush routine last walked on this thread.
pub fn last_flush() -> Option<Range<u64>> {
    LAST_FLUSH.get().map(|(start, end)| start..end)
}

/// A ppc64le function of a line-aligned start and a greater end. It returns where it stopped.
pub fn flush_routine() -> Vec<Insn> {
    let each_line = |operation: fn(Base, ppc::Gpr) -> Insn| {
        [
            ppc::mr(R5, R3),
            operation(Base::ZERO, R5),
            ppc::addi(R5, Base::of::<5>(), LINE),
            ppc::cmpld(CR0, R5, R4),
            ppc::bc(Condition::Set(Flag::Lt), CR0, Rel14::of::<-12>()),
            ppc::sync(),
        ]
    };
    let finish = [ppc::isync(), ppc::mr(R3, R5), ppc::blr()];
    [&each_line(ppc::dcbst)[..], &each_line(ppc::icbi), &finish].concat()
}

pub(crate) fn flush(code: &[u8]) -> Result<(), MemoryError> {
    static ROUTINE: OnceLock<ExecutableMemory> = OnceLock::new();
    if Target::NATIVE != Some(Target::Ppc64le) || code.is_empty() {
        return Ok(());
    }
    let routine = match ROUTINE.get() {
        Some(routine) => routine,
        None => {
            // The routine cannot flush itself, and need not: the kernel flushes a fresh page when
            // it is first executed.
            let code = crate::encode(&flush_routine());
            let memory = WritableMemory::holding(&code)?.seal_unflushed()?;
            ROUTINE.get_or_init(|| memory)
        }
    };
    // SAFETY: the memory holds `flush_routine`, which follows the C ABI of this machine, changes
    // no data, and touches only cache lines that overlap `code`.
    let routine: extern "C" fn(u64, u64) -> u64 = unsafe { routine.function(0) };
    let Range { start, end } = code.as_ptr_range();
    let first_line = start as u64 & !(LINE as u64 - 1);
    LAST_FLUSH.set(Some((first_line, routine(first_line, end as u64))));
    Ok(())
}
