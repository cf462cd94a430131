//! The collectors' side of reference objects: discovery while tracing, then clearing and queueing.

use crate::layout::{HEAD_OFFSET, NEXT_OFFSET, QUEUE_OFFSET, REFERENT_OFFSET, TIMESTAMP_OFFSET};
use crate::objects::Objects;
use crate::{Obj, Ref, ReferenceKind};

#[derive(Clone, Copy, Debug)]
pub enum SoftPolicy {
    KeepRecent {
        clock: u64,
        max_age: u64,
    },
    /// The last resort before running out of memory.
    ClearAll,
}

/// The reference objects that one collection reached and did not trace through.
#[derive(Debug)]
pub struct Discovery {
    policy: SoftPolicy,
    discovered: Vec<Obj>,
}

impl Discovery {
    pub fn new(policy: SoftPolicy) -> Self {
        Self { policy, discovered: Vec::new() }
    }

    /// Takes note of a live object. Returns the slot of its referent if that counts as strong.
    pub fn meet(&mut self, objects: &Objects, obj: Obj) -> Option<u64> {
        let kind = objects.reference_kind(obj)?;
        if let (ReferenceKind::Soft, SoftPolicy::KeepRecent { clock, max_age }) =
            (kind, self.policy)
            && clock.saturating_sub(objects.memory.load64(obj.slot(TIMESTAMP_OFFSET))) <= max_age
        {
            return Some(obj.slot(REFERENT_OFFSET));
        }
        self.discovered.push(obj);
        None
    }

    /// `survivor` gives a referent's present address, or null if tracing never reached it.
    ///
    /// Without finalizers nothing is traced between the weak and the phantom phase, so one pass
    /// serves both. Every reference is cleared before any is queued.
    pub fn process(mut self, objects: &Objects, survivor: impl Fn(Obj) -> Ref) {
        self.discovered.retain(|reference| {
            let slot = reference.slot(REFERENT_OFFSET);
            objects.load_ref(slot).is_some_and(|referent| {
                let now = survivor(referent);
                objects.store_ref(slot, now);
                now.is_none()
            })
        });
        for pending in self.discovered {
            enqueue(objects, pending, |slot, value| objects.store_ref(slot, value));
        }
    }
}

/// Links a reference into its queue through `store`, unless it has none or was queued before.
pub fn enqueue(objects: &Objects, reference: Obj, mut store: impl FnMut(u64, Ref)) -> bool {
    let Some(queue) = objects.load_ref(reference.slot(QUEUE_OFFSET)) else {
        return false;
    };
    store(reference.slot(QUEUE_OFFSET), None);
    store(reference.slot(NEXT_OFFSET), objects.load_ref(queue.slot(HEAD_OFFSET)));
    store(queue.slot(HEAD_OFFSET), Some(reference));
    true
}
