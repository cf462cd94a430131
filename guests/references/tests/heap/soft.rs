//! The soft-reference clock and its policy.

use std::time::Duration;

use guest_references::ReferenceKind::{Phantom, Soft, Weak};

use crate::world::{World, worlds};

fn collect_after(w: &mut World, milliseconds: u64) {
    w.heap.skip_time(Duration::from_millis(milliseconds));
    w.collect();
}

#[test]
fn get_updates_the_timestamp_and_refers_to_does_not() {
    for mut w in worlds(|_| {}) {
        collect_after(&mut w, 5);
        let referent = w.new_node(0);
        let soft = w.new_reference(Soft, referent, None);
        let timestamp = |w: &World| w.heap.soft_timestamp(w.obj(soft));
        collect_after(&mut w, 70);
        assert_eq!((w.heap.soft_clock(), timestamp(&w)), (75, 5));

        assert!(w.refers_to(soft, referent) && !w.is_cleared(soft));
        assert_eq!(timestamp(&w), 5);
        w.get(soft);
        assert_eq!(timestamp(&w), 75);

        w.heap.clear(w.obj(soft));
        collect_after(&mut w, 10);
        w.get(soft);
        assert_eq!(timestamp(&w), 75);
    }
}

#[test]
fn a_referent_is_kept_for_a_second_per_whole_free_mebibyte() {
    // A little of the 4 MiB is in use, so three whole MiB are free.
    for mut w in worlds(|config| config.max_bytes = 4 << 20) {
        let queue = w.new_queue();
        let [idle, used] = [(); 2].map(|()| w.sole_reference(Soft, Some(queue)));
        collect_after(&mut w, 3000);
        w.get(used);
        // A collection judges by the clock of the one before it.
        collect_after(&mut w, 1);
        assert!(!w.is_cleared(idle));
        collect_after(&mut w, 0);
        assert!(w.is_cleared(idle) && !w.is_cleared(used));
        w.assert_queued(queue, &[idle]);
    }
}

#[test]
fn a_kept_referent_is_traced_like_a_strong_one() {
    for mut w in worlds(|config| config.soft_ms_per_mib = 0) {
        let [parent, child] = [1, 2].map(|tag| w.new_node(tag));
        w.link(parent, Some(child));
        let all = [(Soft, parent), (Weak, child), (Phantom, child)]
            .map(|(kind, referent)| w.new_reference(kind, referent, None));
        w.drop_root(parent);
        w.drop_root(child);
        collect_after(&mut w, 1);
        assert!(all.iter().all(|&reference| !w.is_cleared(reference)));
        w.collect();
        assert!(all.iter().all(|&reference| w.is_cleared(reference)));
    }
}

#[test]
fn soft_referents_are_cleared_before_memory_runs_out() {
    for mut w in worlds(|_| {}) {
        let cache = w.new_bytes(40 << 10).unwrap();
        let soft = w.new_reference(Soft, cache, None);
        w.drop_root(cache);
        w.collect();
        assert!(!w.is_cleared(soft));

        let held = w.new_bytes(40 << 10).unwrap();
        assert!(w.is_cleared(soft));

        let small = w.sole_reference(Soft, None);
        let strongly_held = w.new_reference(Soft, held, None);
        assert!(w.new_bytes(40 << 10).is_err());
        assert!(w.is_cleared(small) && w.refers_to(strongly_held, held));
    }
}
