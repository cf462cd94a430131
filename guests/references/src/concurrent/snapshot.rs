//! Marking and sweeping the objects that existed when a cycle began.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::protocol::Marking;
use crate::arena::Arena;
use crate::discovery::Discovery;
use crate::free_list::UsedRanges;
use crate::layout::OBJECT_ALIGNMENT;
use crate::objects::Objects;
use crate::{MutatorState, Obj, Roots};

const GRANULE: u64 = OBJECT_ALIGNMENT as u64;

pub struct Snapshot {
    objects: Arc<Objects>,
    state: Arc<MutatorState>,
    marks: Marks,
    discovery: Discovery,
}

impl Snapshot {
    /// The opening pause.
    pub fn take(arena: &mut Arena, roots: &mut dyn Roots) -> Self {
        arena.retire_window();
        let mut marks = Marks::new(arena.space.start, arena.free.used(&arena.space));
        arena.visit_roots(roots, &mut |root| root.iter().for_each(|&obj| marks.mark(obj)));
        Self {
            objects: arena.objects.clone(),
            state: arena.state.clone(),
            marks,
            discovery: Discovery::new(arena.soft_policy()),
        }
    }

    /// The rest of the closing pause, once tracing is complete.
    pub fn reclaim(self, arena: &mut Arena) {
        let marks = self.marks;
        arena.process_references(self.discovery, |obj| marks.is_live(obj).then_some(obj));
        let dead = marks.dead_ranges(&self.objects);
        arena.poison(&dead);
        arena.retire_window();
        arena.free.add(dead);
    }
}

impl Marking for Snapshot {
    type Object = Obj;

    fn trace(&mut self, logged: Vec<Obj>) {
        let (objects, marks) = (&*self.objects, &mut self.marks);
        logged.into_iter().for_each(|obj| marks.mark(obj));
        while let Some(obj) = marks.unscanned.pop() {
            let mut follow = |slot| {
                if let Some(target) = objects.load_ref(slot) {
                    marks.mark(target);
                }
            };
            objects.strong_slots(obj, &mut follow);
            if let Some(slot) = self.discovery.meet(objects, obj) {
                follow(slot);
            }
        }
    }

    fn request_safepoint(&self) {
        self.state.poll.store(1, Relaxed);
    }
}

/// One bit for each place where an object could start.
struct Marks {
    base: u64,
    /// Whatever lies outside these ranges is newer than the snapshot, or static, and so is live.
    used: UsedRanges,
    bits: Vec<u64>,
    unscanned: Vec<Obj>,
}

impl Marks {
    fn new(base: u64, used: UsedRanges) -> Self {
        let end = used.ranges().last().map_or(base, |range| range.end);
        Self {
            base,
            used,
            bits: vec![0; (end - base).div_ceil(GRANULE * 64) as usize],
            unscanned: Vec::new(),
        }
    }

    fn bit(&self, obj: Obj) -> (usize, u64) {
        let granule = (obj.address() - self.base) / GRANULE;
        ((granule / 64) as usize, 1 << (granule % 64))
    }

    fn is_live(&self, obj: Obj) -> bool {
        self.used.containing(obj.address()).is_none() || {
            let (word, bit) = self.bit(obj);
            self.bits[word] & bit != 0
        }
    }

    fn mark(&mut self, obj: Obj) {
        if !self.is_live(obj) {
            let (word, bit) = self.bit(obj);
            self.bits[word] |= bit;
            self.unscanned.push(obj);
        }
    }

    fn marked(&self) -> impl Iterator<Item = Obj> {
        self.bits.iter().zip(0..).flat_map(move |(&word, index)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let lowest = u64::from(rest.trailing_zeros());
                rest &= rest.checked_sub(1)?;
                Some(Obj::at(self.base + (index * 64 + lowest) * GRANULE))
            })
        })
    }

    /// The gaps between marked objects. Dead objects are never read.
    fn dead_ranges(&self, objects: &Objects) -> Vec<Range<u64>> {
        let mut marked = self.marked().peekable();
        let mut dead = Vec::new();
        for range in self.used.ranges() {
            let mut start = range.start;
            while let Some(obj) = marked.next_if(|obj| obj.address() < range.end) {
                if start < obj.address() {
                    dead.push(start..obj.address());
                }
                start = obj.address() + objects.size(obj);
            }
            dead.push(start..range.end);
        }
        dead
    }
}
