//! The stop-the-world collector: Cheney's breadth-first copy into the other space.

use std::ops::Range;

use crate::arena::Arena;
use crate::collector::Collector;
use crate::discovery::{Discovery, SoftPolicy};
use crate::objects::Objects;
use crate::{ClassId, Obj, Ref, Roots, compress, decompress};

/// The class of an object that has moved. Its length word holds the compressed new address.
const FORWARDED: ClassId = ClassId::from_raw(u32::MAX - 1);

pub struct Copying;

impl Collector for Copying {
    fn collect(&mut self, arena: &mut Arena, roots: &mut dyn Roots) {
        evacuate(arena, roots, arena.soft_policy());
    }

    fn safepoint(&mut self, arena: &mut Arena, roots: &mut dyn Roots) {
        if arena.config.stress {
            self.collect(arena, roots);
        }
    }
}

/// Moves every live object, which leaves the free memory in one piece.
pub fn evacuate(arena: &mut Arena, roots: &mut dyn Roots, policy: SoftPolicy) {
    arena.retire_window();
    let from = arena.space.clone();
    let vacated = arena.free.used(&from);
    arena.flip();

    let objects = &*arena.objects;
    let mut copier = Copier { objects, from, top: arena.space.start };
    let mut discovery = Discovery::new(policy);
    arena.visit_roots(roots, &mut |root| *root = root.map(|obj| copier.copy(obj)));
    let mut scanned = arena.space.start;
    while scanned < copier.top {
        let obj = Obj::at(scanned);
        objects.strong_slots(obj, |slot| copier.update(slot));
        if let Some(slot) = discovery.meet(objects, obj) {
            copier.update(slot);
        }
        scanned += objects.size(obj);
    }

    arena.process_references(discovery, |referent| copier.new_address(referent));
    arena.poison(vacated.ranges());
    arena.free.add(std::iter::once(scanned..arena.space.end));
    arena.finish_collection(roots);
}

struct Copier<'a> {
    objects: &'a Objects,
    from: Range<u64>,
    top: u64,
}

impl Copier<'_> {
    /// Where `obj` is now, or null if it still waits to be copied.
    fn new_address(&self, obj: Obj) -> Ref {
        if !self.from.contains(&obj.address()) {
            Some(obj)
        } else if self.objects.class(obj) == FORWARDED {
            decompress(self.objects.length(obj))
        } else {
            None
        }
    }

    fn copy(&mut self, obj: Obj) -> Obj {
        self.new_address(obj).unwrap_or_else(|| {
            let (copy, size) = (Obj::at(self.top), self.objects.size(obj));
            self.objects.memory.copy(obj.address(), self.top, size);
            self.objects.write_header(obj, FORWARDED, compress(Some(copy)));
            self.top += size;
            copy
        })
    }

    fn update(&mut self, slot: u64) {
        if let Some(obj) = self.objects.load_ref(slot) {
            self.objects.store_ref(slot, Some(self.copy(obj)));
        }
    }
}
