//! Memory for generated code. A page is writable or executable, never both, and has no alias.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

use nix::errno::Errno;
use nix::sys::mman::{self, MRemapFlags, MapFlags, ProtFlags};
use nix::unistd::{SysconfVar, sysconf};

use crate::icache;

/// How many evenly spaced places [`WritableMemory::within`] tries.
const PROBES: u64 = 1024;
const READ_WRITE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE);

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

/// Pages of finished code.
#[derive(Debug)]
pub struct ExecutableMemory(Mapping);

impl WritableMemory {
    /// Maps `size` bytes wherever the system likes.
    pub fn new(size: usize) -> Result<Self, MemoryError> {
        Ok(Self(Mapping::new(None, size, MapFlags::empty())?))
    }

    /// Maps `size` bytes that lie wholly inside `range`, disturbing no other mapping.
    pub fn within(range: Range<u64>, size: usize) -> Result<Self, MemoryError> {
        let page = page_size()? as u64;
        let step = (range.end.saturating_sub(range.start) / PROBES).max(1).next_multiple_of(page);
        let first = range.start.max(1).checked_next_multiple_of(page).unwrap_or(u64::MAX);
        (first..=range.end.saturating_sub(size as u64))
            .step_by(step as usize)
            .find_map(|address| {
                let hint = NonZeroUsize::new(address as usize);
                Mapping::new(hint, size, MapFlags::MAP_FIXED_NOREPLACE).ok()
            })
            .map(Self)
            .ok_or(MemoryError::NoRoom { size, range })
    }

    pub(crate) fn holding(bytes: &[u8]) -> Result<Self, MemoryError> {
        let mut memory = Self::new(bytes.len())?;
        memory.copy_from_slice(bytes);
        Ok(memory)
    }

    pub fn address(&self) -> u64 {
        self.as_ptr() as u64
    }

    /// Trades writing for executing, and flushes the instruction cache.
    pub fn seal(self) -> Result<ExecutableMemory, MemoryError> {
        let memory = self.protect()?;
        icache::flush(&memory)?;
        Ok(memory)
    }

    pub(crate) fn protect(mut self) -> Result<ExecutableMemory, MemoryError> {
        self.0.protect(ProtFlags::PROT_READ | ProtFlags::PROT_EXEC)?;
        Ok(ExecutableMemory(self.0))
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
    /// `F` must be an `extern "C" fn` type that the code there implements for this machine, and
    /// must not be called once the memory is dropped or unsealed.
    pub unsafe fn function<F: Copy>(&self, offset: usize) -> F {
        const { assert!(size_of::<F>() == size_of::<*const u8>()) };
        let entry: *const u8 = &self[offset];
        // SAFETY: the sizes agree, and the caller vouches for the code.
        unsafe { std::mem::transmute_copy(&entry) }
    }

    /// Trades executing for writing. No thread may be running the code.
    pub fn unseal(mut self) -> Result<WritableMemory, MemoryError> {
        self.0.protect(READ_WRITE)?;
        Ok(WritableMemory(self.0))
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
        assert!(offset.is_multiple_of(SIZE), "a patch of {SIZE} bytes at {offset} is misaligned");
        let page_size = page_size()?;
        let start = offset - offset % page_size;
        let mut page = WritableMemory::holding(&self[start..self.len().min(start + page_size)])?;
        page[offset - start..][..SIZE].copy_from_slice(&word);
        let page = page.seal()?;
        let flags = MRemapFlags::MREMAP_MAYMOVE | MRemapFlags::MREMAP_FIXED;
        // SAFETY: both pages are ours, and `&mut self` rules out a borrow of the replaced one.
        unsafe {
            let destination = self.0.start.byte_add(start);
            mman::mremap(page.0.start, page_size, page_size, flags, Some(destination))?;
        }
        // Its page now belongs to `self`.
        std::mem::forget(page);
        icache::flush(&self[offset..offset + SIZE])
    }
}

impl Deref for WritableMemory {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl DerefMut for WritableMemory {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is writable for as long as this type holds it, and is ours alone.
        unsafe { std::slice::from_raw_parts_mut(self.0.start.as_ptr().cast(), self.0.size) }
    }
}

impl Deref for ExecutableMemory {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        self.0.bytes()
    }
}

#[derive(Debug)]
struct Mapping {
    start: NonNull<c_void>,
    size: usize,
}

// SAFETY: a mapping owns its pages, as a `Box<[u8]>` would.
unsafe impl Send for Mapping {}
// SAFETY: shared access only reads.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(address: Option<NonZeroUsize>, size: usize, flags: MapFlags) -> Result<Self, Errno> {
        let length = NonZeroUsize::new(size).unwrap_or(NonZeroUsize::MIN);
        let flags = flags | MapFlags::MAP_PRIVATE;
        // SAFETY: no caller passes MAP_FIXED, so nothing is replaced.
        let start = unsafe { mman::mmap_anonymous(address, length, READ_WRITE, flags)? };
        Ok(Self { start, size })
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the pages stay mapped and readable until drop.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.size) }
    }

    fn protect(&mut self, protection: ProtFlags) -> Result<(), Errno> {
        // SAFETY: the pages are ours, and nothing borrows them.
        unsafe { mman::mprotect(self.start, self.size.max(1), protection) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and nothing borrows them. A failure could only leak them.
        let _ = unsafe { mman::munmap(self.start, self.size.max(1)) };
    }
}

fn page_size() -> Result<usize, Errno> {
    sysconf(SysconfVar::PAGE_SIZE)?.map(|size| size as usize).ok_or(Errno::ENOSYS)
}
