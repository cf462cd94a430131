//! The Java frames, while the innermost waits in the runtime stub.

use guest_references::{Obj, Ref, Roots, address_of, compress, decompress};

use crate::Error;
use crate::backend::Backend;
use crate::cache::{CodeCache, SiteId};
use crate::site::{Location, SavedRegisters, Width};

pub(crate) struct Frames<'a> {
    pub registers: &'a mut SavedRegisters,
    /// The innermost frame's stack pointer.
    pub innermost: u64,
}

#[derive(Clone, Copy)]
struct Frame {
    stack_pointer: u64,
    /// The call that it waits in.
    site: SiteId,
}

impl Frames<'_> {
    /// Only the innermost frame has anything in registers.
    pub fn word(&mut self, frame: u64, at: Location) -> &mut u64 {
        match at {
            Location::Gpr(number) => &mut self.registers.gprs[usize::from(number)],
            Location::Fpr(number) => &mut self.registers.fprs[usize::from(number)],
            // SAFETY: the emitter made the offset, for a frame that is on this thread's stack and
            // that nothing else touches until the stub returns.
            Location::Frame(offset) => unsafe { &mut *((frame + u64::from(offset)) as *mut u64) },
        }
    }

    /// Where a frame will go on.
    fn return_address<B: Backend>(&mut self, frame: u64) -> &mut u64 {
        if frame == self.innermost {
            &mut self.registers.return_address
        } else {
            self.word(frame, Location::Frame(B::ABI.return_address_offset))
        }
    }

    /// From the innermost outwards.
    fn for_each<B: Backend>(
        &mut self,
        cache: &CodeCache<B>,
        mut visit: impl FnMut(&mut Self, Frame),
    ) {
        let mut stack_pointer = self.innermost;
        while let Some(site) = cache.site_returning_to(*self.return_address::<B>(stack_pointer)) {
            visit(self, Frame { stack_pointer, site });
            stack_pointer += u64::from(cache[site].frame_size);
        }
    }

    /// Lets `change` move code, given the call that each frame waits in, and then makes the frames
    /// return to the new places. Return addresses are the only pointers into code that they hold.
    pub fn follow<B: Backend>(
        &mut self,
        cache: &mut CodeCache<B>,
        change: impl FnOnce(&mut CodeCache<B>, &[SiteId]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut stack_pointers, mut sites) = (Vec::new(), Vec::new());
        self.for_each(cache, |_, frame| {
            stack_pointers.push(frame.stack_pointer);
            sites.push(frame.site);
        });
        change(cache, &sites)?;
        for (frame, site) in stack_pointers.into_iter().zip(sites) {
            *self.return_address::<B>(frame) = cache.return_address(site);
        }
        Ok(())
    }
}

pub(crate) struct StackRoots<'a, 'registers, B: Backend> {
    pub frames: &'a mut Frames<'registers>,
    pub cache: &'a CodeCache<B>,
}

impl<B: Backend> Roots for StackRoots<'_, '_, B> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        self.frames.for_each(self.cache, |frames, frame| {
            for &(at, width) in &self.cache[frame.site].roots {
                let word = frames.word(frame.stack_pointer, at);
                let mut reference = match width {
                    Width::Full => Obj::from_address(*word),
                    Width::Compressed => decompress(*word as u32),
                };
                visitor(&mut reference);
                *word = match width {
                    Width::Full => address_of(reference),
                    Width::Compressed => compress(reference).into(),
                };
            }
        });
    }
}
