//! Anonymous pages that are unmapped on drop.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;

use nix::errno::Errno;
use nix::sys::mman::{self, MRemapFlags, MapFlags, ProtFlags};
use nix::unistd::{SysconfVar, sysconf};

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Write,
    Execute,
}

#[derive(Clone, Copy)]
pub(crate) enum Place {
    Anywhere,
    /// Here if that is free, and otherwise anywhere.
    Preferably(u64),
    Exactly(u64),
}

#[derive(Debug)]
pub(crate) struct Mapping {
    start: NonNull<c_void>,
    size: usize,
}

// SAFETY: a mapping owns its pages, as a `Box<[u8]>` would.
unsafe impl Send for Mapping {}
// SAFETY: shared access only reads, but for the unsafe methods, whose callers keep writers apart.
unsafe impl Sync for Mapping {}

impl Access {
    fn flags(self) -> ProtFlags {
        match self {
            Self::Write => ProtFlags::PROT_READ | ProtFlags::PROT_WRITE,
            Self::Execute => ProtFlags::PROT_READ | ProtFlags::PROT_EXEC,
        }
    }
}

impl Mapping {
    /// Zeroed and writable.
    pub fn new(place: Place, size: usize) -> Result<Self, Errno> {
        let (address, flags) = match place {
            Place::Anywhere => (0, MapFlags::empty()),
            Place::Preferably(address) => (address, MapFlags::empty()),
            Place::Exactly(address) => (address, MapFlags::MAP_FIXED_NOREPLACE),
        };
        let address = NonZeroUsize::new(address as usize);
        let length = NonZeroUsize::new(size).unwrap_or(NonZeroUsize::MIN);
        let flags = flags | MapFlags::MAP_PRIVATE;
        // SAFETY: without MAP_FIXED, nothing is replaced.
        let start = unsafe { mman::mmap_anonymous(address, length, Access::Write.flags(), flags)? };
        Ok(Self { start, size })
    }

    pub fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn pointer(&self, range: Range<usize>) -> *mut [u8] {
        assert!(range.start <= range.end && range.end <= self.size);
        let start = self.start.as_ptr().cast::<u8>().wrapping_add(range.start);
        std::ptr::slice_from_raw_parts_mut(start, range.len())
    }

    pub fn bytes(&self, range: Range<usize>) -> &[u8] {
        // SAFETY: the pages stay mapped and readable until drop, and whoever writes to them vouches
        // that those bytes are not borrowed.
        unsafe { &*self.pointer(range) }
    }

    /// Applies to every page that overlaps the range.
    ///
    /// # Safety
    /// Nothing may be relying on the access that those pages lose.
    pub unsafe fn protect(&self, range: Range<usize>, access: Access) -> Result<(), Errno> {
        assert!(range.end <= self.size);
        let first = range.start - range.start % page_size()?;
        // SAFETY: the pages are ours, and the caller vouches for their users.
        unsafe { mman::mprotect(self.start.byte_add(first), range.end - first, access.flags()) }
    }

    /// Moves `page` over the one at `offset`, in a single step.
    ///
    /// # Safety
    /// The two may differ only in bytes that are not borrowed, and in no access that is relied on.
    pub unsafe fn replace_page(&self, offset: usize, page: Self) -> Result<(), Errno> {
        let (size, flags) = (page_size()?, MRemapFlags::MREMAP_MAYMOVE | MRemapFlags::MREMAP_FIXED);
        assert!(offset < self.size && page.size <= size);
        // SAFETY: both pages are ours, and the caller vouches for the difference.
        unsafe { mman::mremap(page.start, size, size, flags, Some(self.start.byte_add(offset)))? };
        // It now belongs to `self`.
        std::mem::forget(page);
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and nothing borrows them. A failure could only leak them.
        let _ = unsafe { mman::munmap(self.start, self.size.max(1)) };
    }
}

pub(crate) fn page_size() -> Result<usize, Errno> {
    sysconf(SysconfVar::PAGE_SIZE)?.map(|size| size as usize).ok_or(Errno::ENOSYS)
}
