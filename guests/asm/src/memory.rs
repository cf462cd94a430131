//! Memory for generated code. A page is writable or executable, never both, and has no alias.

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nix::errno::Errno;

use crate::icache;
use crate::mapping::{Access, Mapping, Place, page_size};

/// How many evenly spaced places [`WritableMemory::within`] tries.
const PROBES: u64 = 1024;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MemoryError {
    #[error("cannot map or protect memory for code: {0}")]
    System(#[from] Errno),
    #[error("no room for {size} bytes of code in {range:#x?}")]
    NoRoom { size: usize, range: Range<u64> },
}

/// Zeroed pages that code is being written to.
#[derive(Debug)]
pub struct WritableMemory(Mapping);

/// Finished code. It shares its pages only with others from the same [`Arena`].
#[derive(Debug)]
pub struct ExecutableMemory {
    pages: Arc<Pages>,
    range: Range<usize>,
}

/// Pages that fill up with pieces of code. They are unmapped once it and every piece are dropped.
#[derive(Debug)]
pub struct Arena(Arc<Pages>);

#[derive(Debug)]
struct Pages {
    mapping: Mapping,
    /// How many bytes are executable. Every write to the mapping holds this lock.
    filled: Mutex<usize>,
}

impl Pages {
    fn new(mapping: Mapping, filled: usize) -> Arc<Self> {
        Arc::new(Self { mapping, filled: Mutex::new(filled) })
    }

    fn lock(&self) -> MutexGuard<'_, usize> {
        self.filled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Copies each run of bytes to its offset, and leaves them executable.
    ///
    /// # Safety
    /// The offsets must ascend, and nothing may borrow the bytes there.
    unsafe fn write(&self, filled: &mut usize, runs: &[(usize, &[u8])]) -> Result<(), MemoryError> {
        let ranges = || runs.iter().map(|&(offset, bytes)| offset..offset + bytes.len());
        let Some(span) = ranges().reduce(|first, last| first.start..last.end) else {
            return Ok(());
        };
        // SAFETY: `function` forbids running this code meanwhile, and the lock keeps other writers out.
        unsafe {
            if *filled > 0 {
                self.mapping.protect(span.clone(), Access::Write)?;
            }
            for (range, (_, bytes)) in ranges().zip(runs) {
                (*self.mapping.pointer(range)).copy_from_slice(bytes);
            }
            self.mapping.protect(span.clone(), Access::Execute)?;
        }
        *filled = span.end.max(*filled);
        icache::flush(self.mapping.bytes(span))
    }
}

impl WritableMemory {
    /// Maps `size` bytes wherever the system likes.
    pub fn new(size: usize) -> Result<Self, MemoryError> {
        Ok(Self(Mapping::new(Place::Anywhere, size)?))
    }

    /// Maps `size` bytes that lie wholly inside `range`, disturbing no other mapping.
    pub fn within(range: Range<u64>, size: usize) -> Result<Self, MemoryError> {
        let page = page_size()? as u64;
        let step = (range.end.saturating_sub(range.start) / PROBES).max(1).next_multiple_of(page);
        let first = range.start.max(1).checked_next_multiple_of(page).unwrap_or(u64::MAX);
        (first..=range.end.saturating_sub(size as u64))
            .step_by(step as usize)
            .find_map(|address| Mapping::new(Place::Exactly(address), size).ok())
            .map(Self)
            .ok_or(MemoryError::NoRoom { size, range })
    }

    pub(crate) fn holding(bytes: &[u8]) -> Result<Self, MemoryError> {
        let mut memory = Self::new(bytes.len())?;
        memory.copy_from_slice(bytes);
        Ok(memory)
    }

    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// Trades writing for executing, and flushes the instruction cache.
    pub fn seal(self) -> Result<ExecutableMemory, MemoryError> {
        let memory = self.seal_unflushed()?;
        icache::flush(&memory)?;
        Ok(memory)
    }

    pub(crate) fn seal_unflushed(self) -> Result<ExecutableMemory, MemoryError> {
        let size = self.len();
        Ok(ExecutableMemory { pages: Pages::new(self.into_executable()?, size), range: 0..size })
    }

    fn into_executable(self) -> Result<Mapping, Errno> {
        // SAFETY: the only writer is consumed.
        unsafe { self.0.protect(0..self.len(), Access::Execute)? };
        Ok(self.0)
    }
}

impl Arena {
    /// Maps `size` bytes: at `address` if that is free, and otherwise wherever the system likes.
    pub fn new(address: u64, size: usize) -> Result<Self, MemoryError> {
        Ok(Self(Pages::new(Mapping::new(Place::Preferably(address), size)?, 0)))
    }

    /// The addresses after the last piece.
    pub fn free(&self) -> Range<u64> {
        let mapping = &self.0.mapping;
        mapping.address() + *self.0.lock() as u64..mapping.address() + mapping.size() as u64
    }

    /// Puts each piece of code at its address, which must be free and past the piece before.
    /// No thread may be running code of this arena.
    pub fn install(&mut self, code: &[(u64, &[u8])]) -> Result<Vec<ExecutableMemory>, MemoryError> {
        let (mut free, mut runs) = (self.free(), Vec::with_capacity(code.len()));
        for &(address, bytes) in code {
            let end = address.saturating_add(bytes.len() as u64);
            if address < free.start || end > free.end {
                return Err(MemoryError::NoRoom { size: bytes.len(), range: free });
            }
            free.start = end;
            runs.push(((address - self.0.mapping.address()) as usize, bytes));
        }
        // SAFETY: the runs ascend, and lie past every piece that was handed out.
        unsafe { self.0.write(&mut self.0.lock(), &runs)? };
        let piece = |&(offset, bytes): &(usize, &[u8])| ExecutableMemory {
            pages: self.0.clone(),
            range: offset..offset + bytes.len(),
        };
        Ok(runs.iter().map(piece).collect())
    }
}

impl ExecutableMemory {
    /// Maps a copy of position-independent code.
    pub fn new(code: &[u8]) -> Result<Self, MemoryError> {
        WritableMemory::holding(code)?.seal()
    }

    pub fn address(&self) -> u64 {
        self.as_ptr() as u64
    }

    /// The code at `offset` as a function pointer of type `F`.
    ///
    /// # Safety
    /// `F` must be an `extern "C" fn` type that the code there implements for this machine. It must
    /// not run once the memory is dropped, nor during a [`rewrite`](Self::rewrite) or an
    /// [`Arena::install`] in its pages.
    pub unsafe fn function<F: Copy>(&self, offset: usize) -> F {
        const { assert!(size_of::<F>() == size_of::<*const u8>()) };
        let entry: *const u8 = &self[offset];
        // SAFETY: the sizes agree, and the caller vouches for the code.
        unsafe { std::mem::transmute_copy(&entry) }
    }

    /// Replaces the bytes at each offset. No thread may be running code in these pages.
    ///
    /// # Panics
    /// If the runs are out of order or outside the memory.
    pub fn rewrite<const N: usize>(
        &mut self,
        runs: [(usize, &[u8]); N],
    ) -> Result<(), MemoryError> {
        let mut end = 0;
        let runs = runs.map(|(offset, bytes)| {
            assert!(end <= offset && bytes.len() <= self[offset..].len(), "a run is misplaced");
            end = offset + bytes.len();
            (self.range.start + offset, bytes)
        });
        // SAFETY: the runs ascend within our own bytes, and `&mut self` rules out a borrow of those.
        unsafe { self.pages.write(&mut self.pages.lock(), &runs) }
    }

    /// Replaces one aligned word of 4 or 8 bytes while other threads may be running the code.
    ///
    /// Making the page writable would fault those threads, and a writable alias would defeat the
    /// protection. So a sealed copy of the page, differing in that word, takes its place in one
    /// step. Other threads see the old word or the new, and successive patches in order.
    ///
    /// # Panics
    /// If the word is misaligned or outside the memory.
    pub fn patch<const SIZE: usize>(
        &mut self,
        offset: usize,
        word: [u8; SIZE],
    ) -> Result<(), MemoryError> {
        const { assert!(SIZE == 4 || SIZE == 8) };
        let at = self.range.start + offset;
        assert!(at.is_multiple_of(SIZE), "a patch of {SIZE} bytes at {offset} is misaligned");
        assert!(SIZE <= self[offset..].len(), "a patch at {offset} is outside the memory");
        let (page_size, mapping, filled) = (page_size()?, &self.pages.mapping, self.pages.lock());
        let start = at - at % page_size;
        let mut page =
            WritableMemory::holding(mapping.bytes(start..filled.min(start + page_size)))?;
        page[at - start..][..SIZE].copy_from_slice(&word);
        let page = page.into_executable()?;
        icache::flush(page.bytes(0..page.size()))?;
        // SAFETY: the lock has kept the copy current, and `&mut self` rules out a borrow of the word.
        unsafe { mapping.replace_page(start, page)? };
        icache::flush(&self[offset..offset + SIZE])
    }
}

impl Deref for WritableMemory {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        self.0.bytes(0..self.0.size())
    }
}

impl DerefMut for WritableMemory {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is writable for as long as this type holds it, and is ours alone.
        unsafe { &mut *self.0.pointer(0..self.0.size()) }
    }
}

impl Deref for ExecutableMemory {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        self.pages.mapping.bytes(self.range.clone())
    }
}
