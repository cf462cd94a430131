//! Layout, allocation, moving and the verifier.

use guest_references::layout::{CLASS_OFFSET, ELEMENTS_OFFSET};
use guest_references::{
    Classes, CollectorKind, Config, Heap, Kind, MutatorState, Obj, OutOfMemory, RefWidth,
};

use crate::world::{WIDTHS, World, config, worlds};

#[test]
fn fields_of_every_kind_keep_their_values_apart() {
    const PATTERN: u64 = 0x8182_8384_8586_8788;
    let fields = [
        (Kind::I8, 0xFFFF_FFFF_FFFF_FF88),
        (Kind::F64, PATTERN),
        (Kind::U16, 0x8788),
        (Kind::I32, 0xFFFF_FFFF_8586_8788),
        (Kind::I16, 0xFFFF_FFFF_FFFF_8788),
        (Kind::I64, PATTERN),
        (Kind::F32, 0x8586_8788),
    ];
    let mut classes = Classes::new(RefWidth::Compressed);
    let (class, offsets) = classes.define_instance(&fields.map(|(kind, _)| kind));
    assert_eq!(classes.instance_size(class), 40);
    let mut heap = Heap::new(Config::default(), classes).unwrap();
    let obj = heap.new_instance(class, &mut ()).unwrap();
    for (&offset, (kind, _)) in offsets.iter().zip(fields) {
        assert_eq!(heap.load(obj, offset.into(), kind), 0);
        heap.store(obj, offset.into(), kind, PATTERN);
    }
    for (&offset, (kind, expected)) in offsets.iter().zip(fields) {
        assert_eq!(heap.load(obj, offset.into(), kind), expected, "{kind:?}");
    }
}

#[test]
fn an_object_bumped_by_hand_as_compiled_code_does_is_a_real_one() {
    for mut w in worlds(|_| {}) {
        let holder = w.new_node(1);
        let size = w.heap.classes().instance_size(w.node);
        let word = |offset| (w.heap.mutator_state() as u64 + u64::from(offset)) as *mut u64;
        // SAFETY: these are the accesses that the layout documents, within the open window.
        let address = unsafe {
            let top = *word(MutatorState::TOP);
            assert!(top + size <= *word(MutatorState::END));
            *word(MutatorState::TOP) = top + size;
            *((top + u64::from(CLASS_OFFSET)) as *mut u32) = w.node.raw();
            *((top + w.tag) as *mut u32) = 7;
            top
        };
        w.heap.store_ref(w.obj(holder), w.links[0], Obj::from_address(address));
        w.collect();
        assert_eq!(w.tag_of(w.heap.load_ref(w.obj(holder), w.links[0]).unwrap()), 7);
    }
}

#[test]
fn copying_moves_every_object_and_keeps_cycles() {
    for width in WIDTHS {
        let mut w = World::new(config(CollectorKind::Copying), width);
        let [a, b] = [1, 2].map(|tag| w.new_node(tag));
        w.link(a, Some(b));
        w.link(b, Some(a));
        let mut seen = vec![w.obj(a)];
        for _ in 0..4 {
            w.collect();
            assert!(!seen.contains(&w.obj(a)));
            seen.push(w.obj(a));
            assert_eq!(w.heap.load_ref(w.obj(a), w.links[0]), Some(w.obj(b)));
            assert_eq!(w.heap.load_ref(w.obj(b), w.links[0]), Some(w.obj(a)));
        }
    }
}

#[test]
fn statics_stay_put_and_are_roots() {
    for mut w in worlds(|_| {}) {
        let statics = w.heap.new_statics(w.node).unwrap();
        let statics_root = w.root(Some(statics));
        let value = w.new_node(9);
        w.link(statics_root, Some(value));
        w.drop_root(value);
        w.collect();
        assert_eq!(w.obj(statics_root), statics);
        w.drop_root(statics_root);
        w.collect();
        assert_eq!(w.tag_of(w.heap.load_ref(statics, w.links[0]).unwrap()), 9);
    }
}

#[test]
fn a_hundred_heaps_of_garbage_pass_through_and_come_out_zeroed() {
    for mut w in worlds(|_| {}) {
        let ring = w.heap.new_array(w.refs, 16, &mut w.roots).unwrap();
        let ring = w.root(Some(ring));
        let stride = u64::from(Kind::Ref.size(w.heap.classes().width()));
        let first = u64::from(ELEMENTS_OFFSET);
        for turn in 0..100 * 64 {
            let array = w.heap.new_array(w.bytes, 1024, &mut w.roots).unwrap();
            assert_eq!(w.heap.load(array, first, Kind::I64), 0);
            w.heap.store(array, first, Kind::I64, turn);
            let slot = first + turn % 16 * stride;
            if let Some(old) = w.heap.load_ref(w.obj(ring), slot) {
                assert_eq!(w.heap.load(old, first, Kind::I64), turn - 16);
            }
            w.heap.store_ref(w.obj(ring), slot, Some(array));
        }
        assert!(w.heap.collections() >= 100);
    }
}

#[test]
fn a_fragmented_heap_still_holds_a_large_array() {
    for mut w in worlds(|_| {}) {
        let arrays: Vec<_> = (0..60).map(|_| w.new_bytes(1024).unwrap()).collect();
        arrays.into_iter().step_by(2).for_each(|array| w.drop_root(array));
        w.collect();
        assert!(w.new_bytes(30 << 10).is_ok());
        assert_eq!(w.new_bytes(u32::MAX), Err(OutOfMemory { size: (1 << 32) + 8 }));
    }
}

#[test]
fn stress_collects_at_every_allocation_and_poll() {
    for mut w in worlds(|config| config.stress = true) {
        let first = w.new_node(1);
        let before = w.heap.collections();
        for _ in 0..5 {
            w.new_node(2);
            w.heap.safepoint(&mut w.roots);
        }
        assert_eq!(w.heap.collections() - before, 10);
        assert_eq!(w.tag_of(w.obj(first)), 1);
    }
}

#[test]
fn a_heap_beyond_the_reach_of_compressed_references_is_refused() {
    let config = Config { max_bytes: 16 << 30, ..Config::default() };
    let error = Heap::new(config, Classes::new(RefWidth::Full)).err().unwrap();
    assert!(error.to_string().contains("choose a smaller one"), "{error}");
}

#[test]
fn the_verifier_names_each_kind_of_damage() {
    type Damage = fn(&mut World, Obj, Obj);
    let cases: [(Damage, &str); 4] = [
        (|w, node, _| w.heap.store(node, 0, Kind::I32, 999), "has no valid class"),
        (|w, node, _| w.heap.store(node, 4, Kind::I32, 1), "has a length but is no array"),
        (|w, _, array| w.heap.store(array, 4, Kind::I32, 16), "overlaps the object before it"),
        (|w, _, array| w.heap.store(array, 4, Kind::I32, 999), "extends into free memory"),
    ];
    for (damage, expected) in cases {
        let mut w = World::new(config(CollectorKind::Copying), RefWidth::Compressed);
        let array = w.new_bytes(8).unwrap();
        let node = w.new_node(1);
        assert_eq!(w.heap.verify(&mut w.roots), Ok(()));
        let (node, array) = (w.obj(node), w.obj(array));
        damage(&mut w, node, array);
        let error = w.heap.verify(&mut w.roots).unwrap_err().to_string();
        assert!(error.ends_with(expected), "{error}");
    }
}
