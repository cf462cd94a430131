//! `refersTo` against `get` through the Rust interface, with the marker idle and held.

use std::hint::black_box;

use guest_references::{
    Breakpoint, ClassId, Classes, CollectorKind, Command, Config, Heap, RefWidth, ReferenceKind,
};
use xarch_count::bench;

fn main() {
    for (state, command) in [
        ("idle", Command::RunToIdle),
        ("marking", Command::RunTo(Breakpoint::BeforeMarkingCompleted)),
    ] {
        for kind in [ReferenceKind::Weak, ReferenceKind::Soft] {
            let config = Config { collector: CollectorKind::Concurrent, ..Config::default() };
            let mut heap = Heap::new(config, Classes::new(RefWidth::Compressed)).unwrap();
            let mut roots = [None; 2];
            roots[0] = heap.new_instance(ClassId::OBJECT, &mut roots).ok();
            roots[1] = heap.new_reference(kind, roots[0], None, &mut roots).ok();
            heap.control(Command::Acquire, &mut roots).unwrap();
            heap.control(command, &mut roots).unwrap();

            let [referent, reference] = roots;
            let reference = reference.unwrap();
            let name = |operation| format!("{kind:?}/{state}/{operation}");
            bench(&name("refers_to"), || heap.refers_to(black_box(reference), referent));
            bench(&name("get"), || heap.get(black_box(reference)) == referent);
        }
    }
}
