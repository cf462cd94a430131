//! What the mutator and a collector both work on: the spaces, the allocation window and the clock.
//!
//! The mapping holds the statics area and then two spaces. Objects live in one of them; copying
//! moves them to the other.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::discovery::{Discovery, SoftPolicy};
use crate::free_list::FreeList;
use crate::layout::OBJECT_ALIGNMENT;
use crate::memory::Memory;
use crate::objects::Objects;
use crate::{Classes, Config, MutatorState, Obj, Ref, Roots, TimeSource, verify};

const STATICS_BYTES: u64 = 4 << 20;
const WINDOW_BYTES: u64 = 32 << 10;
/// A space starts at a different one of this many places each time it is used. Otherwise a root
/// that was not updated would often be right again two collections later.
const SPACE_PLACES: u64 = 61;
const SPACE_SLACK: u64 = SPACE_PLACES * OBJECT_ALIGNMENT as u64;
/// Repeated, this is neither a class nor an address in any heap.
const POISON: u8 = 0xFF;

#[derive(Debug)]
pub struct Arena {
    pub config: Config,
    pub objects: Arc<Objects>,
    pub state: Arc<MutatorState>,
    pub space: Range<u64>,
    /// What is free in `space`, apart from the allocation window.
    pub free: FreeList,
    pub free_after_collection: u64,
    pub statics: Vec<Obj>,
    pub collections: u64,
    pub skipped_time: Duration,
    statics_top: u64,
    flips: u64,
    created: Instant,
}

impl Arena {
    pub fn new(mut config: Config, classes: Classes) -> io::Result<Self> {
        config.max_bytes -= config.max_bytes % u64::from(OBJECT_ALIGNMENT);
        let spaces = config.max_bytes.saturating_mul(2);
        let memory = Memory::map(spaces.saturating_add(STATICS_BYTES + 2 * SPACE_SLACK))?;
        let mut arena = Self {
            statics_top: memory.start(),
            objects: Arc::new(Objects { memory, classes }),
            state: Arc::default(),
            space: 0..0,
            free: FreeList::default(),
            free_after_collection: config.max_bytes,
            statics: Vec::new(),
            collections: 0,
            skipped_time: Duration::ZERO,
            flips: 0,
            created: Instant::now(),
            config,
        };
        arena.flip();
        arena.free.add([arena.space.clone()]);
        arena.disarm_poll();
        Ok(arena)
    }

    /// Makes the other space the current one, with nothing free in it yet.
    pub fn flip(&mut self) {
        let start = self.objects.memory.start()
            + STATICS_BYTES
            + self.flips % 2 * (self.config.max_bytes + SPACE_SLACK)
            + self.flips % SPACE_PLACES * u64::from(OBJECT_ALIGNMENT);
        self.space = start..start + self.config.max_bytes;
        self.free = FreeList::default();
        self.flips += 1;
    }

    /// The fast path, as compiled code has it inline.
    pub fn bump(&self, size: u64) -> Ref {
        let top = self.state.top.load(Relaxed);
        if top + size > self.state.end.load(Relaxed) {
            return None;
        }
        self.state.top.store(top + size, Relaxed);
        Obj::from_address(top)
    }

    /// Allocates from a new window.
    pub fn refill(&mut self, size: u64) -> Ref {
        self.retire_window();
        // With no room to spare, the next allocation takes the slow path too.
        let most = if self.config.stress { size } else { size.max(WINDOW_BYTES) };
        let window = self.free.take(size, most)?;
        self.state.top.store(window.start, Relaxed);
        self.state.end.store(window.end, Relaxed);
        self.objects.memory.fill(window, 0);
        self.bump(size)
    }

    pub fn retire_window(&mut self) {
        let top = self.state.top.load(Relaxed);
        self.free.put_back(top..self.state.end.load(Relaxed));
        self.state.end.store(top, Relaxed);
    }

    pub fn allocate_statics(&mut self, size: u64) -> Ref {
        if self.statics_top + size > self.objects.memory.start() + STATICS_BYTES {
            return None;
        }
        let obj = Obj::at(self.statics_top);
        self.statics_top += size;
        self.statics.push(obj);
        Some(obj)
    }

    pub fn used_bytes(&self) -> u64 {
        let window = self.state.end.load(Relaxed) - self.state.top.load(Relaxed);
        self.config.max_bytes - self.free.bytes() - window
    }

    /// Visits the mutator's roots and the fields of the statics.
    pub fn visit_roots(&self, roots: &mut dyn Roots, visitor: &mut dyn FnMut(&mut Ref)) {
        roots.visit(visitor);
        for &obj in &self.statics {
            self.objects.strong_slots(obj, |slot| {
                let mut value = self.objects.load_ref(slot);
                visitor(&mut value);
                self.objects.store_ref(slot, value);
            });
        }
    }

    /// The policy of an ordinary collection, from the clock and free space of the previous one.
    pub fn soft_policy(&self) -> SoftPolicy {
        SoftPolicy::KeepRecent {
            clock: self.state.soft_clock.load(Relaxed),
            max_age: (self.free_after_collection >> 20).saturating_mul(self.config.soft_ms_per_mib),
        }
    }

    /// Clears and queues the references whose referent died, then advances the clock.
    pub fn process_references(&self, discovery: Discovery, survivor: impl Fn(Obj) -> Ref) {
        discovery.process(&self.objects, survivor);
        let elapsed = match self.config.time {
            TimeSource::Monotonic => self.created.elapsed(),
            TimeSource::Manual => Duration::ZERO,
        };
        let now = (elapsed + self.skipped_time).as_millis() as u64;
        self.state.soft_clock.fetch_max(now, Relaxed);
    }

    pub fn poison(&self, dead: &[Range<u64>]) {
        if self.config.verify {
            for range in dead {
                self.objects.memory.fill(range.clone(), POISON);
            }
        }
    }

    pub fn finish_collection(&mut self, roots: &mut dyn Roots) {
        self.collections += 1;
        self.free_after_collection = self.free.bytes();
        self.disarm_poll();
        if self.config.verify
            && let Err(corruption) = verify::verify(self, roots)
        {
            panic!("after collection {}: {corruption}", self.collections);
        }
    }

    fn disarm_poll(&self) {
        self.state.poll.store(self.config.stress.into(), Relaxed);
    }
}
