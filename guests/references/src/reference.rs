//! The mutator's side of reference objects: the methods of `java.lang.ref`.

use std::sync::atomic::Ordering::Relaxed;

use crate::layout::{HEAD_OFFSET, NEXT_OFFSET, QUEUE_OFFSET, REFERENT_OFFSET, TIMESTAMP_OFFSET};
use crate::{ClassId, Heap, Obj, OutOfMemory, Ref, ReferenceKind, Roots, discovery};

impl Heap {
    /// Allocates and initialises a reference object. `referent` and `queue` need not be roots.
    pub fn new_reference(
        &mut self,
        kind: ReferenceKind,
        referent: Ref,
        queue: Ref,
        roots: &mut dyn Roots,
    ) -> Result<Obj, OutOfMemory> {
        let mut roots = ([referent, queue], roots);
        let reference = self.new_instance(ClassId::reference(kind), &mut roots)?;
        let [referent, queue] = roots.0;
        self.init_reference(reference, referent, queue);
        Ok(reference)
    }

    /// The constructor, for a reference object that was just allocated.
    pub fn init_reference(&mut self, reference: Obj, referent: Ref, queue: Ref) {
        if self.kind(reference) == ReferenceKind::Soft {
            self.touch(reference);
        }
        self.store_ref_unlogged(reference, REFERENT_OFFSET.into(), referent);
        self.store_ref_unlogged(reference, QUEUE_OFFSET.into(), queue);
    }

    /// The referent, which then survives a marking that is under way. On a soft reference this
    /// counts as a use. A phantom reference always gives null.
    #[inline]
    pub fn get(&mut self, reference: Obj) -> Ref {
        let kind = self.kind(reference);
        if kind == ReferenceKind::Phantom {
            return None;
        }
        let referent = self.peek_weak(reference);
        // A weakly held object is outside the snapshot, and the caller could hide it in an object
        // that has been scanned.
        if self.is_marking() {
            self.keep_alive(referent);
        }
        if kind == ReferenceKind::Soft && referent.is_some() {
            self.touch(reference);
        }
        referent
    }

    /// Whether the referent is `candidate`, with neither of the effects of [`Heap::get`].
    #[inline]
    pub fn refers_to(&self, reference: Obj, candidate: Ref) -> bool {
        match self.kind(reference) {
            ReferenceKind::Soft | ReferenceKind::Weak => self.refers_to_weak(reference, candidate),
            ReferenceKind::Phantom => self.refers_to_phantom(reference, candidate),
        }
    }

    /// The primitive for soft and weak references, for a caller that knows the kind.
    ///
    /// A collector that processes references while the mutator runs must answer differently at
    /// the two strengths. Ours both clear in a pause, so each primitive is one load.
    #[inline]
    pub fn refers_to_weak(&self, reference: Obj, candidate: Ref) -> bool {
        self.peek_weak(reference) == candidate
    }

    /// The primitive for phantom references.
    #[inline]
    pub fn refers_to_phantom(&self, reference: Obj, candidate: Ref) -> bool {
        debug_assert_eq!(self.kind(reference), ReferenceKind::Phantom);
        self.load_ref(reference, REFERENT_OFFSET.into()) == candidate
    }

    /// Drops the referent without logging it. The collector will not queue the reference.
    pub fn clear(&mut self, reference: Obj) {
        self.store_ref_unlogged(reference, REFERENT_OFFSET.into(), None);
    }

    /// Clears the reference and queues it. False if it has no queue or was ever queued.
    pub fn enqueue(&mut self, reference: Obj) -> bool {
        self.clear(reference);
        let objects = self.arena.objects.clone();
        discovery::enqueue(&objects, reference, |slot, value| self.store_logged(slot, value))
    }

    /// Removes the reference that was queued last.
    pub fn poll_queue(&mut self, queue: Obj) -> Ref {
        let reference = self.load_ref(queue, HEAD_OFFSET.into())?;
        let next = self.load_ref(reference, NEXT_OFFSET.into());
        self.store_ref(queue, HEAD_OFFSET.into(), next);
        self.store_ref(reference, NEXT_OFFSET.into(), None);
        Some(reference)
    }

    /// Milliseconds from the heap's creation to the last collection.
    pub fn soft_clock(&self) -> u64 {
        self.arena.state.soft_clock.load(Relaxed)
    }

    /// The clock when a soft reference was made or last gave its referent.
    pub fn soft_timestamp(&self, reference: Obj) -> u64 {
        assert_eq!(self.kind(reference), ReferenceKind::Soft);
        self.arena.objects.memory.load64(reference.slot(TIMESTAMP_OFFSET))
    }

    #[inline]
    fn peek_weak(&self, reference: Obj) -> Ref {
        debug_assert_ne!(self.kind(reference), ReferenceKind::Phantom);
        self.load_ref(reference, REFERENT_OFFSET.into())
    }

    fn touch(&self, soft: Obj) {
        self.arena.objects.memory.store64(soft.slot(TIMESTAMP_OFFSET), self.soft_clock());
    }

    #[inline]
    fn kind(&self, reference: Obj) -> ReferenceKind {
        let kind = self.arena.objects.reference_kind(reference);
        kind.unwrap_or_else(|| panic!("{reference:?} is not a reference object"))
    }
}
