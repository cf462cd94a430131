//! The marker's protocol under loom, which tries the interleavings and the stale reads that weak
//! memory ordering allows. An emulator on an x86 host shows none of the latter.
//!
//! The protocol is the real source file. The heap is a stand-in with the real one's accesses:
//! relaxed reference fields, a relaxed poll word, and headers that are plain memory.

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
#[test]
#[ignore = "loom runs on the host, and its verdict covers every architecture"]
fn model_check() {
    unreachable!("loom is not built for this architecture");
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use loom::sync;

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[path = "../src/concurrent/protocol.rs"]
mod protocol;

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod checks {
    use std::collections::BTreeSet;
    use std::sync::{Arc, Mutex};

    use loom::cell::UnsafeCell;
    use loom::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
    use loom::thread;

    use crate::protocol::{Breakpoint, Marking, Protocol};

    const NULL: usize = 0;
    const ROOT: usize = 1;
    const MIDDLE: usize = 2;
    const LEAF: usize = 3;
    const WEAKLY_HELD: usize = 4;
    /// Allocated during the cycle, and so outside the snapshot.
    const NEW: usize = 5;

    #[derive(Default)]
    struct Heap {
        /// Loom reports any access to these that the protocol does not order.
        headers: [UnsafeCell<bool>; NEW + 1],
        fields: [AtomicUsize; NEW + 1],
        poll: AtomicBool,
    }

    // SAFETY: loom fails the test if two threads touch a header without an order between them.
    unsafe impl Sync for Heap {}

    impl Heap {
        fn allocate(&self, object: usize, field: usize) {
            // SAFETY: see `Sync` above.
            self.headers[object].with_mut(|header| unsafe { *header = true });
            self.fields[object].store(field, Relaxed);
        }
    }

    struct Marks {
        heap: Arc<Heap>,
        unscanned: Vec<usize>,
        marked: Vec<usize>,
    }

    impl Marking for Marks {
        type Object = usize;

        fn trace(&mut self, logged: Vec<usize>) {
            self.unscanned.extend(logged);
            while let Some(object) = self.unscanned.pop() {
                if object != NULL && object != NEW && !self.marked.contains(&object) {
                    // SAFETY: see `Sync` above.
                    assert!(self.heap.headers[object].with(|header| unsafe { *header }));
                    self.marked.push(object);
                    self.unscanned.push(self.heap.fields[object].load(Relaxed));
                }
            }
        }

        fn request_safepoint(&self) {
            self.heap.poll.store(true, Relaxed);
        }
    }

    struct Mutator {
        heap: Arc<Heap>,
        protocol: Arc<Protocol<Marks>>,
        logged: Vec<usize>,
    }

    impl Mutator {
        fn start(&self, stop_at: Option<Breakpoint>) {
            let marks =
                Marks { heap: self.heap.clone(), unscanned: vec![ROOT], marked: Vec::new() };
            self.protocol.start(marks, stop_at);
        }

        fn store(&mut self, object: usize, value: usize) {
            self.logged.push(self.heap.fields[object].load(Relaxed));
            self.heap.fields[object].store(value, Relaxed);
        }

        fn finish(&mut self) -> Vec<usize> {
            let mut marked = self.protocol.finish(&mut self.logged).marked;
            self.heap.poll.store(false, Relaxed);
            marked.sort();
            marked
        }
    }

    /// Runs `program` against a marker in every way, on the chain root, middle, leaf.
    fn explore(program: fn(&mut Mutator)) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound.get_or_insert(4);
        model.check(move || {
            let mut mutator = Mutator {
                heap: Arc::default(),
                protocol: Arc::new(Protocol::new()),
                logged: Vec::new(),
            };
            let protocol = mutator.protocol.clone();
            let marker = thread::spawn(move || protocol.run_marker());
            for (object, field) in
                [(ROOT, MIDDLE), (MIDDLE, LEAF), (LEAF, NULL), (WEAKLY_HELD, NULL)]
            {
                mutator.heap.allocate(object, field);
            }
            program(&mut mutator);
            mutator.protocol.close();
            marker.join().unwrap();
        });
    }

    #[test]
    fn the_whole_snapshot_is_marked_however_the_stores_race() {
        explore(|m| {
            m.start(None);
            m.heap.allocate(NEW, LEAF);
            m.store(MIDDLE, NULL);
            m.protocol.publish(&mut m.logged);
            m.store(ROOT, NEW);
            m.logged.push(WEAKLY_HELD);
            assert_eq!(m.finish(), [ROOT, MIDDLE, LEAF, WEAKLY_HELD]);
        });
    }

    #[test]
    fn the_check_finds_the_race_when_a_store_is_not_logged() {
        static OUTCOMES: Mutex<BTreeSet<bool>> = Mutex::new(BTreeSet::new());
        explore(|m| {
            m.start(None);
            m.heap.fields[MIDDLE].store(NULL, Relaxed);
            let survived = m.finish().contains(&LEAF);
            OUTCOMES.lock().unwrap().insert(survived);
        });
        assert_eq!(*OUTCOMES.lock().unwrap(), [false, true].into());
    }

    #[test]
    fn a_poll_request_means_done_and_does_not_outlive_its_cycle() {
        explore(|m| {
            for _ in 0..2 {
                m.start(None);
                assert!(!m.heap.poll.load(Relaxed) || m.protocol.is_done());
                assert_eq!(m.finish(), [ROOT, MIDDLE, LEAF]);
                assert!(!m.heap.poll.load(Relaxed));
            }
        });
    }

    #[test]
    fn a_held_marker_touches_nothing_until_it_is_resumed() {
        explore(|m| {
            m.start(Some(Breakpoint::AfterMarkingStarted));
            assert!(m.protocol.wait_until_stopped());
            m.heap.allocate(MIDDLE, NULL);
            m.protocol.resume(Some(Breakpoint::BeforeMarkingCompleted));
            assert!(m.protocol.wait_until_stopped());
            assert!(!m.heap.poll.load(Relaxed));
            m.protocol.resume(Some(Breakpoint::AfterMarkingStarted));
            assert!(!m.protocol.wait_until_stopped());
            assert_eq!(m.finish(), [ROOT, MIDDLE]);
        });
    }

    #[test]
    fn the_marker_ends_wherever_it_is_closed() {
        explore(|m| m.start(Some(Breakpoint::BeforeMarkingCompleted)));
    }
}
