//! The heap's mapping. Every access is checked against it, so a stale reference can give a wrong
//! value or a panic but never touches other memory.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use crate::layout::COMPRESSED_SHIFT;

/// Above 4 GiB, so that code which drops the upper half of an address fails at once.
const LOWEST: u64 = 1 << 32;
/// Past this an address has no compressed form.
const HIGHEST: u64 = 1 << (32 + COMPRESSED_SHIFT);
/// The distance between the places tried; a multiple of every page size.
const STRIDE: u64 = 64 << 20;

#[derive(Debug)]
pub struct Memory {
    start: u64,
    end: u64,
}

macro_rules! accessors {
    ($($load:ident $store:ident $int:ty, $atomic:ty;)*) => {$(
        #[inline(always)]
        pub fn $load(&self, address: u64) -> $int {
            // SAFETY: `item` checked the bounds and the alignment, and the mapping outlives `self`.
            unsafe { &*self.item::<$atomic>(address) }.load(Relaxed)
        }

        #[inline(always)]
        pub fn $store(&self, address: u64, value: $int) {
            // SAFETY: as for the load.
            unsafe { &*self.item::<$atomic>(address) }.store(value, Relaxed)
        }
    )*};
}

impl Memory {
    /// Maps zeroed memory where compressed references reach it without a base.
    pub fn map(bytes: u64) -> io::Result<Self> {
        let places = (LOWEST..=HIGHEST.saturating_sub(bytes)).step_by(STRIDE as usize);
        let length = NonZeroUsize::new(bytes as usize).ok_or(io::ErrorKind::InvalidInput)?;
        for place in places {
            // SAFETY: without MAP_FIXED the address is a hint, and no existing mapping is replaced.
            let mapping = unsafe {
                mmap_anonymous(
                    NonZeroUsize::new(place as usize),
                    length,
                    ProtFlags::PROT_READ | ProtFlags::PROT_WRITE,
                    MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE,
                )
            }?;
            let start = mapping.as_ptr().expose_provenance() as u64;
            let memory = Self { start, end: start + bytes };
            if memory.end <= HIGHEST {
                return Ok(memory);
            }
        }
        Err(io::Error::new(
            io::ErrorKind::OutOfMemory,
            "the heap does not fit in the 32 GiB that compressed references reach; choose a smaller one",
        ))
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    accessors! {
        load8 store8 u8, AtomicU8;
        load16 store16 u16, AtomicU16;
        load32 store32 u32, AtomicU32;
        load64 store64 u64, AtomicU64;
    }

    /// Fills free memory, which the marker never reads.
    pub fn fill(&self, range: Range<u64>, byte: u8) {
        let length = range.end - range.start;
        // SAFETY: the bounds are checked, and only the mutator's thread touches free memory.
        unsafe { self.bytes(range.start, length).write_bytes(byte, length as usize) }
    }

    /// Copies an object while the marker is idle.
    pub fn copy(&self, from: u64, to: u64, length: u64) {
        // SAFETY: the bounds are checked, and no other thread is using the heap.
        unsafe { ptr::copy(self.bytes(from, length), self.bytes(to, length), length as usize) }
    }

    #[inline(always)]
    fn item<T>(&self, address: u64) -> *const T {
        let size = size_of::<T>() as u64;
        if address & (size - 1) != 0 {
            refuse(address, "is misaligned");
        }
        self.bytes(address, size) as *const T
    }

    #[inline(always)]
    fn bytes(&self, address: u64, length: u64) -> *mut u8 {
        if address < self.start || address > self.end || length > self.end - address {
            refuse(address, "is outside the heap");
        }
        address as *mut u8
    }
}

#[cold]
fn refuse(address: u64, problem: &str) -> ! {
    panic!("{address:#x} {problem}")
}

impl Drop for Memory {
    fn drop(&mut self) {
        let start = NonNull::new(self.start as *mut _).expect("a mapping is not at address zero");
        // SAFETY: this is the whole of our own mapping, and every access borrows `self`.
        unsafe { munmap(start, (self.end - self.start) as usize) }.expect("unmapping the heap");
    }
}
