//! `refersTo` against `get`, and the life of a reference object.

use guest_references::Breakpoint::{AfterMarkingStarted, BeforeMarkingCompleted};
use guest_references::ReferenceKind::{self, Phantom, Weak};
use guest_references::{Breakpoint, CollectorKind, Command, ControlError, RefWidth};

use crate::world::{Root, World, config, controlled_worlds, worlds};

#[test]
fn refers_to_knows_a_live_referent_and_a_cleared_one() {
    for mut w in worlds(|_| {}) {
        let unrelated = w.new_node(0);
        for kind in ReferenceKind::ALL {
            let referent = w.new_node(1);
            let reference = w.new_reference(kind, referent, None);
            w.collect();
            assert!(w.refers_to(reference, referent));
            assert!(!w.refers_to(reference, unrelated));
            assert!(!w.is_cleared(reference));
            assert_eq!(w.get(reference), (kind != Phantom).then(|| w.obj(referent)));

            w.heap.clear(w.obj(reference));
            assert!(w.is_cleared(reference));
            assert!(!w.refers_to(reference, unrelated));
            assert!(!w.refers_to(reference, referent));
        }
    }
}

/// A phantom and three weak references on one queue, whose referents have just lost their roots.
fn four_references(w: &mut World) -> (Root, [Root; 4]) {
    let queue = w.new_queue();
    let referents = [0, 1, 2, 3].map(|tag| w.new_node(tag));
    let kinds = [Phantom, Weak, Weak, Weak];
    let references = [0, 1, 2, 3].map(|i| w.new_reference(kinds[i], referents[i], Some(queue)));
    w.collect();
    for (reference, referent) in references.into_iter().zip(referents) {
        assert!(w.refers_to(reference, referent));
        w.drop_root(referent);
    }
    (queue, references)
}

fn assert_only_the_last_survived(w: &mut World, queue: Root, [p, a, b, c]: [Root; 4]) {
    assert!([p, a, b].iter().all(|&reference| w.is_cleared(reference)));
    assert_eq!((w.get(a), w.get(b)), (None, None));
    let survivor = w.get(c).expect("the last reference is intact");
    assert_eq!(w.tag_of(survivor), 3);
    w.assert_queued(queue, &[p, a, b]);
}

#[test]
fn with_the_marker_held_get_saves_a_referent_and_refers_to_does_not() {
    for breakpoint in Breakpoint::ALL {
        for mut w in controlled_worlds() {
            let (queue, references @ [p, a, b, c]) = four_references(&mut w);
            w.run_to(breakpoint);
            assert!([p, a, b].iter().all(|&reference| !w.is_cleared(reference)));
            assert!(w.get(c).is_some());
            w.run_to_idle();
            assert_only_the_last_survived(&mut w, queue, references);
        }
    }
}

#[test]
fn a_full_collection_clears_all_but_the_strongly_held_referent() {
    for mut w in worlds(|_| {}) {
        let (queue, references @ [.., c]) = four_references(&mut w);
        let held = w.get(c);
        let held = w.root(held);
        w.collect();
        assert!(w.refers_to(c, held));
        assert_only_the_last_survived(&mut w, queue, references);
    }
}

#[test]
fn a_discarded_get_saves_the_referent_for_one_cycle() {
    for mut w in controlled_worlds() {
        let weak = w.sole_reference(Weak, None);
        w.run_to(BeforeMarkingCompleted);
        w.get(weak);
        w.run_to_idle();
        assert!(!w.is_cleared(weak));
        w.collect();
        assert!(w.is_cleared(weak));
    }
}

#[test]
fn polling_with_get_keeps_a_referent_that_polling_with_refers_to_loses_at_once() {
    for mut w in controlled_worlds() {
        let by_get = w.sole_reference(Weak, None);
        let by_refers_to = w.sole_reference(Weak, None);
        for cycle in 0..100 {
            w.run_to(BeforeMarkingCompleted);
            assert!(w.get(by_get).is_some());
            assert_eq!(w.is_cleared(by_refers_to), cycle > 0);
            w.run_to_idle();
        }
        assert_eq!(w.heap.collections(), 100);
        assert!(!w.is_cleared(by_get));
    }
}

#[test]
fn a_reference_is_queued_at_most_once_and_never_after_clear() {
    for mut w in worlds(|_| {}) {
        let queue = w.new_queue();
        let [by_hand, by_collector, cleared] =
            [(); 3].map(|()| w.sole_reference(Weak, Some(queue)));
        let queueless = w.sole_reference(Weak, None);
        assert!(w.heap.enqueue(w.obj(by_hand)));
        assert!(!w.heap.enqueue(w.obj(queueless)));
        assert!(w.is_cleared(by_hand) && w.is_cleared(queueless));
        w.heap.clear(w.obj(cleared));
        w.collect();
        w.assert_queued(queue, &[by_hand, by_collector]);

        assert!(!w.heap.enqueue(w.obj(by_hand)));
        assert!(!w.heap.enqueue(w.obj(by_collector)));
        assert!(w.heap.enqueue(w.obj(cleared)));
        w.collect();
        w.assert_queued(queue, &[cleared]);
    }
}

#[test]
fn an_unreachable_reference_is_not_queued() {
    for mut w in worlds(|_| {}) {
        let queue = w.new_queue();
        for kind in ReferenceKind::ALL {
            let reference = w.sole_reference(kind, Some(queue));
            w.drop_root(reference);
        }
        w.collect();
        w.assert_queued(queue, &[]);
    }
}

#[test]
fn misused_breakpoints_are_errors() {
    let mut w = World::new(config(CollectorKind::Copying), RefWidth::Compressed);
    assert_eq!(w.control(Command::Acquire), Err(ControlError::NoBreakpoints));

    let mut w = World::new(config(CollectorKind::Concurrent), RefWidth::Compressed);
    assert_eq!(w.control(Command::RunToIdle), Err(ControlError::NotAcquired));
    w.control(Command::Acquire).unwrap();
    assert_eq!(w.control(Command::Acquire), Err(ControlError::AlreadyAcquired));
    w.run_to(BeforeMarkingCompleted);
    assert_eq!(
        w.control(Command::RunTo(AfterMarkingStarted)),
        Err(ControlError::CycleEnded(AfterMarkingStarted))
    );
    assert!(!w.heap.is_marking());
}

#[test]
fn a_released_marker_finishes_and_asks_for_a_safepoint() {
    for mut w in controlled_worlds() {
        let weak = w.sole_reference(Weak, None);
        w.run_to(AfterMarkingStarted);
        assert!(!w.heap.poll_requested());
        w.control(Command::Release).unwrap();
        while !w.heap.poll_requested() {
            std::thread::yield_now();
        }
        w.heap.safepoint(&mut w.roots);
        assert!(w.is_cleared(weak));
        assert!(!w.heap.poll_requested() && !w.heap.is_marking());
    }
}

#[test]
fn breakpoints_and_collectors_are_found_by_name() {
    assert_eq!("after marking started".parse(), Ok(AfterMarkingStarted));
    assert_eq!(
        "g1".parse::<CollectorKind>().unwrap_err().to_string(),
        "there is no collector called `g1`; choose from `copying`, `concurrent`"
    );
}
