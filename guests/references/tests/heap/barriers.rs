//! Each barrier against the race that it exists for, and the same race without it.

use guest_references::Breakpoint::{AfterMarkingStarted, BeforeMarkingCompleted};
use guest_references::ReferenceKind::Weak;
use guest_references::layout::REFERENT_OFFSET;
use guest_references::{Heap, Obj, Ref};

use crate::world::{World, controlled_worlds};

/// Moves an object from an unscanned field to a root, which is not scanned again.
fn hide_by_store(mut w: World, store: fn(&mut Heap, Obj, u64, Ref)) {
    let [holder, hidden] = [1, 2].map(|tag| w.new_node(tag));
    w.link(holder, Some(hidden));
    w.drop_root(hidden);
    w.run_to(AfterMarkingStarted);
    let (holder, field) = (w.obj(holder), w.links[0]);
    let hidden = w.root(w.heap.load_ref(holder, field));
    store(&mut w.heap, holder, field, None);
    w.run_to_idle();
    assert_eq!(w.tag_of(w.obj(hidden)), 2);
}

/// Puts a weakly held object into a field that has been scanned.
fn hide_by_get(mut w: World, get: fn(&mut Heap, Obj) -> Ref) {
    let [holder, hidden] = [1, 2].map(|tag| w.new_node(tag));
    let weak = w.new_reference(Weak, hidden, None);
    w.drop_root(hidden);
    w.run_to(BeforeMarkingCompleted);
    let weak = w.obj(weak);
    let hidden = get(&mut w.heap, weak);
    w.heap.store_ref(w.obj(holder), w.links[0], hidden);
    w.run_to_idle();
    assert_eq!(w.tag_of(hidden.unwrap()), 2);
}

#[test]
fn the_store_barrier_saves_an_overwritten_object() {
    controlled_worlds().for_each(|w| hide_by_store(w, Heap::store_ref));
}

#[test]
#[should_panic(expected = "reached from a root, is not in allocated memory")]
fn without_the_store_barrier_the_verifier_finds_a_dangling_root() {
    controlled_worlds().for_each(|w| hide_by_store(w, Heap::store_ref_unlogged));
}

#[test]
fn the_get_barrier_saves_a_referent_stored_in_a_scanned_object() {
    controlled_worlds().for_each(|w| hide_by_get(w, Heap::get));
}

#[test]
#[should_panic(expected = "is not in allocated memory")]
fn without_the_get_barrier_the_verifier_finds_a_dangling_field() {
    let bare_load = |heap: &mut Heap, weak| heap.load_ref(weak, REFERENT_OFFSET.into());
    controlled_worlds().for_each(|w| hide_by_get(w, bare_load));
}

#[test]
fn polling_a_queue_during_marking_loses_no_entry() {
    for mut w in controlled_worlds() {
        let queue = w.new_queue();
        for _ in 0..3 {
            let reference = w.sole_reference(Weak, Some(queue));
            w.heap.enqueue(w.obj(reference));
            w.drop_root(reference);
        }
        w.run_to(AfterMarkingStarted);
        let polled = w.heap.poll_queue(w.obj(queue));
        w.root(polled);
        w.run_to_idle();
        let queue = w.obj(queue);
        assert_eq!(std::iter::from_fn(|| w.heap.poll_queue(queue)).count(), 2);
    }
}

#[test]
fn objects_allocated_during_marking_survive_that_cycle_only() {
    for mut w in controlled_worlds() {
        w.run_to(BeforeMarkingCompleted);
        let weak = w.sole_reference(Weak, None);
        w.run_to_idle();
        assert!(!w.is_cleared(weak));
        w.collect();
        assert!(w.is_cleared(weak));
    }
}
