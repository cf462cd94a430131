//! The predicates over Latin-1 text, sixteen bytes at a time where the CPU can.

use guest_asm::{ExecutableMemory, encode};

use crate::kernels::{BLOCK, Bitmap, Kernel, MOST_COUNTED_BLOCKS, Task, kernel};
use crate::{Error, Predicate, cpu};

#[derive(Debug)]
pub struct Slices {
    vector: Option<Vector>,
}

#[derive(Debug)]
struct Vector {
    count: Kernel,
    find: Kernel,
    /// In the order of [`Predicate::ALL`].
    bitmaps: [Bitmap; 4],
    _memory: ExecutableMemory,
}

impl Slices {
    /// The loop over a table that [`Slices::new`] falls back to.
    pub const SCALAR: Self = Self { vector: None };

    /// Uses VSX or the vector facility if this CPU has it.
    pub fn new() -> Result<Self, Error> {
        let Some(target) = cpu::vector_target() else {
            return Ok(Self::SCALAR);
        };
        let [count, find] = [Task::Count, Task::Find].map(|task| encode(&kernel(target, task)));
        let offsets = [0, count.len()];
        let memory = ExecutableMemory::new(&[count, find].concat())?;
        // SAFETY: the code has this signature and suits this CPU, and the pointers stay private to
        // the value that owns the memory.
        let [count, find] = offsets.map(|offset| unsafe { memory.function(offset) });
        let bitmaps = Predicate::ALL.map(Bitmap::new);
        Ok(Self { vector: Some(Vector { count, find, bitmaps, _memory: memory }) })
    }

    pub fn is_vectorised(&self) -> bool {
        self.vector.is_some()
    }

    /// How many bytes of `text` are members.
    pub fn count(&self, predicate: Predicate, text: &[u8]) -> usize {
        let (mut total, mut rest) = (0, text);
        if let Some(vector) = &self.vector {
            let blocks;
            (blocks, rest) = text.as_chunks::<BLOCK>();
            for run in blocks.chunks(MOST_COUNTED_BLOCKS) {
                // SAFETY: a chunk is never empty, and the kernel reads only its blocks.
                total += unsafe {
                    (vector.count)(run.as_ptr(), run.len(), &vector.bitmaps[predicate as usize])
                };
            }
        }
        let table = predicate.table();
        total + rest.iter().map(|&byte| usize::from(table[usize::from(byte)])).sum::<usize>()
    }

    /// The index of the first member.
    pub fn find(&self, predicate: Predicate, text: &[u8]) -> Option<usize> {
        let skipped = match (&self.vector, text.as_chunks::<BLOCK>().0) {
            (None, _) | (_, []) => 0,
            (Some(vector), blocks) => {
                // SAFETY: there is a block, and the kernel reads only these.
                let stop = unsafe {
                    (vector.find)(
                        blocks.as_ptr(),
                        blocks.len(),
                        &vector.bitmaps[predicate as usize],
                    )
                };
                stop - text.as_ptr().addr()
            }
        };
        let index = text[skipped..].iter().position(|&byte| predicate.test_latin1(byte))?;
        Some(skipped + index)
    }
}
