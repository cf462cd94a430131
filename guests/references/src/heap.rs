//! The mutator's interface: allocation, field access with barriers, and safepoints.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::arena::Arena;
use crate::collector::Collector;
use crate::concurrent::Concurrent;
use crate::copying::{self, Copying};
use crate::discovery::SoftPolicy;
use crate::{
    ClassId, Classes, CollectorKind, Command, Config, ControlError, Corruption, Kind, MutatorState,
    Obj, Ref, Roots, address_of, verify,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the heap has no room for an object of {size} bytes")]
pub struct OutOfMemory {
    pub size: u64,
}

pub struct Heap {
    pub(crate) arena: Arena,
    collector: Box<dyn Collector>,
}

impl Heap {
    pub fn new(config: Config, classes: Classes) -> io::Result<Self> {
        let collector: Box<dyn Collector> = match config.collector {
            CollectorKind::Copying => Box::new(Copying),
            CollectorKind::Concurrent => Box::new(Concurrent::spawn()?),
        };
        let arena = Arena::new(config, classes)?;
        Ok(Self { arena, collector })
    }

    pub fn config(&self) -> &Config {
        &self.arena.config
    }

    pub fn classes(&self) -> &Classes {
        &self.arena.objects.classes
    }

    /// The address stays the same for the life of the heap.
    pub fn mutator_state(&self) -> *const MutatorState {
        &*self.arena.state
    }

    /// How many collections have finished.
    pub fn collections(&self) -> u64 {
        self.arena.collections
    }

    pub fn used_bytes(&self) -> u64 {
        self.arena.used_bytes()
    }

    /// Ages soft references without waiting. The next collection carries it into their clock.
    pub fn skip_time(&mut self, time: Duration) {
        self.arena.skipped_time += time;
    }
}

/// Allocation. New objects are zeroed.
impl Heap {
    pub fn new_instance(
        &mut self,
        class: ClassId,
        roots: &mut dyn Roots,
    ) -> Result<Obj, OutOfMemory> {
        self.allocate(class, 0, self.classes().instance_size(class), roots)
    }

    pub fn new_array(
        &mut self,
        class: ClassId,
        length: u32,
        roots: &mut dyn Roots,
    ) -> Result<Obj, OutOfMemory> {
        self.allocate(class, length, self.classes().array_size(class, length), roots)
    }

    /// An instance that never moves or dies. Its fields are roots, so they need no barrier.
    pub fn new_statics(&mut self, class: ClassId) -> Result<Obj, OutOfMemory> {
        let size = self.classes().instance_size(class);
        let obj = self.arena.allocate_statics(size).ok_or(OutOfMemory { size })?;
        self.arena.objects.write_header(obj, class, 0);
        Ok(obj)
    }

    fn allocate(
        &mut self,
        class: ClassId,
        length: u32,
        size: u64,
        roots: &mut dyn Roots,
    ) -> Result<Obj, OutOfMemory> {
        let obj = self.arena.bump(size).or_else(|| self.make_room(size, roots));
        let obj = obj.ok_or(OutOfMemory { size })?;
        self.arena.objects.write_header(obj, class, length);
        Ok(obj)
    }

    /// Tries ever more costly ways to find `size` bytes.
    fn make_room(&mut self, size: u64, roots: &mut dyn Roots) -> Ref {
        let Self { arena, collector } = self;
        collector.safepoint(arena, roots);
        arena
            .refill(size)
            .or_else(|| {
                collector.finish_cycle(arena, roots);
                arena.refill(size)
            })
            .or_else(|| {
                // Whichever the collector, copying also cures fragmentation.
                copying::evacuate(arena, roots, arena.soft_policy());
                arena.refill(size)
            })
            .or_else(|| {
                copying::evacuate(arena, roots, SoftPolicy::ClearAll);
                arena.refill(size)
            })
    }
}

/// Fields and elements. None of these is a safepoint.
impl Heap {
    #[inline]
    pub fn class_of(&self, obj: Obj) -> ClassId {
        self.arena.objects.class(obj)
    }

    #[inline]
    pub fn length(&self, array: Obj) -> u32 {
        self.arena.objects.length(array)
    }

    /// An integer is extended as its kind says, a float is its bits, a reference its address.
    #[inline]
    pub fn load(&self, obj: Obj, offset: u64, kind: Kind) -> u64 {
        let (memory, slot) = (&self.arena.objects.memory, obj.address() + offset);
        match kind {
            Kind::I8 => memory.load8(slot) as i8 as u64,
            Kind::I16 => memory.load16(slot) as i16 as u64,
            Kind::U16 => memory.load16(slot) as u64,
            Kind::I32 => memory.load32(slot) as i32 as u64,
            Kind::F32 => memory.load32(slot) as u64,
            Kind::I64 | Kind::F64 => memory.load64(slot),
            Kind::Ref => address_of(self.load_ref(obj, offset)),
        }
    }

    /// Stores the low bits of `bits`; a reference goes through the barrier.
    #[inline]
    pub fn store(&mut self, obj: Obj, offset: u64, kind: Kind, bits: u64) {
        let (memory, slot) = (&self.arena.objects.memory, obj.address() + offset);
        match kind {
            Kind::I8 => memory.store8(slot, bits as u8),
            Kind::I16 | Kind::U16 => memory.store16(slot, bits as u16),
            Kind::I32 | Kind::F32 => memory.store32(slot, bits as u32),
            Kind::I64 | Kind::F64 => memory.store64(slot, bits),
            Kind::Ref => self.store_ref(obj, offset, Obj::from_address(bits)),
        }
    }

    #[inline]
    pub fn load_ref(&self, obj: Obj, offset: u64) -> Ref {
        self.arena.objects.load_ref(obj.address() + offset)
    }

    #[inline]
    pub fn store_ref(&mut self, obj: Obj, offset: u64, value: Ref) {
        self.store_logged(obj.address() + offset, value);
    }

    /// A store without the barrier, for a caller that has run it already or shown it needless.
    pub fn store_ref_unlogged(&mut self, obj: Obj, offset: u64, value: Ref) {
        self.arena.objects.store_ref(obj.address() + offset, value);
    }

    /// The slow path of both barriers: `obj` survives the marking that is under way, if any.
    pub fn keep_alive(&mut self, obj: Ref) {
        if let Some(obj) = obj {
            self.collector.keep_alive(obj);
        }
    }

    #[inline]
    pub fn is_marking(&self) -> bool {
        self.arena.state.marking.load(Relaxed) != 0
    }

    pub(crate) fn store_logged(&mut self, slot: u64, value: Ref) {
        if self.is_marking() {
            self.keep_alive(self.arena.objects.load_ref(slot));
        }
        self.arena.objects.store_ref(slot, value);
    }
}

/// Safepoints.
impl Heap {
    #[inline]
    pub fn poll_requested(&self) -> bool {
        self.arena.state.poll.load(Relaxed) != 0
    }

    /// Lets the collector pause the mutator, if it has asked to.
    pub fn safepoint(&mut self, roots: &mut dyn Roots) {
        if self.poll_requested() {
            self.collector.safepoint(&mut self.arena, roots);
        }
    }

    /// Runs a whole collection, like `System.gc()`. A held marker is let go.
    pub fn collect(&mut self, roots: &mut dyn Roots) {
        self.collector.collect(&mut self.arena, roots);
    }

    pub fn control(&mut self, command: Command, roots: &mut dyn Roots) -> Result<(), ControlError> {
        self.collector.control(command, &mut self.arena, roots)
    }

    /// Checks everything reachable. [`Config::verify`] does so after each collection.
    pub fn verify(&mut self, roots: &mut dyn Roots) -> Result<(), Corruption> {
        self.arena.retire_window();
        verify::verify(&self.arena, roots)
    }
}
