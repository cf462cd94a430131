//! Random programs of heap operations, against a plain graph with a reachability search.
//!
//! While the marker runs freely the model cannot know when a referent goes, only whether it may:
//! the heap may clear a reference if the model's referent is not strongly reachable. After a full
//! collection it must have cleared exactly those. Everything else has to match at all times.

use std::collections::{BTreeMap, BTreeSet};

use guest_references::layout::{HEAD_OFFSET, NEXT_OFFSET, QUEUE_OFFSET, REFERENT_OFFSET};
use guest_references::{
    Breakpoint, CollectorKind, Command, Config, Kind, Obj, Ref, RefWidth, ReferenceKind,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::world::{WIDTHS, World, config};

/// Roots below this index are the program's variables, and the one at it is the queue.
const VARIABLES: usize = 6;

#[derive(Clone, Debug)]
enum Op {
    NewNode,
    NewReference(ReferenceKind),
    Store(usize),
    Load(usize),
    Drop,
    Get,
    Clear,
    Enqueue,
    Poll,
    Garbage,
    Safepoint,
    Control(Command),
    Collect,
}

fn op() -> impl Strategy<Value = Op> {
    let commands = vec![
        Command::Acquire,
        Command::RunTo(Breakpoint::AfterMarkingStarted),
        Command::RunTo(Breakpoint::BeforeMarkingCompleted),
        Command::RunToIdle,
        Command::Release,
    ];
    prop_oneof![
        8 => Just(Op::NewNode),
        6 => select(&ReferenceKind::ALL[..]).prop_map(Op::NewReference),
        12 => (0..2usize).prop_map(Op::Store),
        8 => (0..2usize).prop_map(Op::Load),
        6 => Just(Op::Get),
        4 => select(vec![Op::Drop, Op::Clear, Op::Enqueue, Op::Poll]),
        4 => select(vec![Op::Garbage, Op::Safepoint]),
        4 => select(commands).prop_map(Op::Control),
        1 => Just(Op::Collect),
    ]
}

type Id = usize;

#[derive(Debug)]
enum Object {
    Node([Option<Id>; 2]),
    Reference { kind: ReferenceKind, referent: Option<Id>, was_queued: bool },
}

#[derive(Debug, Default)]
struct Model {
    objects: Vec<Object>,
    variables: [Option<Id>; VARIABLES],
    /// Oldest first.
    queue: Vec<Id>,
}

impl Model {
    /// Time stands still, so soft referents are always kept.
    fn strongly_reachable(&self) -> BTreeSet<Id> {
        let mut pending: Vec<Id> =
            self.variables.iter().flatten().chain(&self.queue).copied().collect();
        let mut reached = BTreeSet::new();
        while let Some(id) = pending.pop() {
            match &self.objects[id] {
                _ if !reached.insert(id) => {}
                Object::Node(links) => pending.extend(links.iter().flatten()),
                Object::Reference { kind, referent, .. } => {
                    pending.extend(referent.filter(|_| *kind == ReferenceKind::Soft));
                }
            }
        }
        reached
    }

    fn add(&mut self, variable: usize, object: Object) -> Id {
        self.objects.push(object);
        self.variables[variable] = Some(self.objects.len() - 1);
        self.objects.len() - 1
    }
}

struct Run {
    w: World,
    model: Model,
    /// Where each object was when heap and model were last compared.
    ids: BTreeMap<Obj, Id>,
}

impl Run {
    fn queue(&self) -> Obj {
        self.w.roots[VARIABLES].unwrap()
    }

    fn field(&self, obj: Obj, offset: u32) -> Ref {
        self.w.heap.load_ref(obj, offset.into())
    }

    /// Runs the part of `op` that is a safepoint, and returns what it allocated.
    fn safepoint(&mut self, op: &Op) -> Ref {
        let (heap, roots) = (&mut self.w.heap, &mut self.w.roots);
        match *op {
            Op::NewNode => return Some(heap.new_instance(self.w.node, roots).unwrap()),
            Op::NewReference(kind) => {
                return Some(heap.new_reference(kind, None, None, roots).unwrap());
            }
            Op::Garbage => drop(heap.new_array(self.w.bytes, 12 << 10, roots).unwrap()),
            Op::Safepoint => heap.safepoint(roots),
            // A command out of turn is refused or ends the cycle, and either is a valid step.
            Op::Control(command) => drop(heap.control(command, roots)),
            Op::Collect => heap.collect(roots),
            _ => {}
        }
        None
    }

    /// `a` is the variable that is operated on, and `b` the one that is stored or receives a result.
    fn step(&mut self, op: &Op, a: usize, b: usize) {
        let collections = self.w.heap.collections();
        let new = self.safepoint(op);
        if self.w.heap.collections() != collections {
            self.compare(matches!(op, Op::Collect));
        }

        let queue = self.queue();
        let (World { heap, roots, links, tag, .. }, model) = (&mut self.w, &mut self.model);
        let subject = model.variables[a].map(|id| (roots[a].unwrap(), id, &mut model.objects[id]));
        match (op, subject) {
            (Op::NewNode, _) => {
                let id = model.add(b, Object::Node([None; 2]));
                heap.store(new.unwrap(), *tag, Kind::I32, id as u64);
                roots[b] = new;
                self.ids.insert(new.unwrap(), id);
            }
            (&Op::NewReference(kind), _) => {
                let referent = model.variables[a];
                let id = model.add(b, Object::Reference { kind, referent, was_queued: false });
                heap.init_reference(new.unwrap(), roots[a], Some(queue));
                roots[b] = new;
                self.ids.insert(new.unwrap(), id);
            }
            (&Op::Store(link), Some((obj, _, Object::Node(fields)))) => {
                fields[link] = model.variables[b];
                heap.store_ref(obj, links[link], roots[b]);
            }
            (&Op::Load(link), Some((obj, _, Object::Node(fields)))) => {
                model.variables[b] = fields[link];
                roots[b] = heap.load_ref(obj, links[link]);
            }
            (Op::Drop, _) => (model.variables[a], roots[a]) = (None, None),
            (Op::Get, Some((obj, _, Object::Reference { kind, referent, .. }))) => {
                assert_eq!(heap.refers_to(obj, roots[b]), *referent == model.variables[b]);
                model.variables[b] = referent.filter(|_| *kind != ReferenceKind::Phantom);
                roots[b] = heap.get(obj);
            }
            (Op::Clear, Some((obj, _, Object::Reference { referent, .. }))) => {
                *referent = None;
                heap.clear(obj);
            }
            (Op::Enqueue, Some((obj, id, Object::Reference { referent, was_queued, .. }))) => {
                assert_eq!(heap.enqueue(obj), !*was_queued);
                model.queue.extend((!*was_queued).then_some(id));
                (*referent, *was_queued) = (None, true);
            }
            (Op::Poll, _) => {
                (model.variables[b], roots[b]) = (model.queue.pop(), heap.poll_queue(queue))
            }
            _ => {}
        }
        assert_eq!(roots[b].map(|obj| self.ids[&obj]), model.variables[b]);
    }

    /// Walks heap and model side by side, and adopts the clearing that the model allows.
    fn compare(&mut self, is_full_collection: bool) {
        let reachable = self.model.strongly_reachable();
        let mut queued: Vec<Obj> =
            std::iter::successors(self.field(self.queue(), HEAD_OFFSET), |&r| {
                self.field(r, NEXT_OFFSET)
            })
            .collect();
        queued.reverse();
        assert!(queued.len() >= self.model.queue.len());
        let variables = self.w.roots.iter().copied().zip(self.model.variables);
        let entries = queued.iter().zip(&self.model.queue).map(|(&obj, &id)| (Some(obj), Some(id)));
        let mut pending: Vec<(Ref, Option<Id>)> = variables.chain(entries).collect();

        self.ids.clear();
        while let Some((obj, id)) = pending.pop() {
            assert_eq!(obj.is_some(), id.is_some());
            let (Some(obj), Some(id)) = (obj, id) else {
                continue;
            };
            if let Some(known) = self.ids.insert(obj, id) {
                assert_eq!(known, id, "two objects at {obj:?}");
                continue;
            }
            let heap = &self.w.heap;
            match &mut self.model.objects[id] {
                Object::Node(fields) => {
                    assert_eq!(self.w.tag_of(obj) as Id, id);
                    pending.extend(
                        self.w.links.map(|link| heap.load_ref(obj, link)).into_iter().zip(*fields),
                    );
                }
                Object::Reference { kind, referent, was_queued } => {
                    assert_eq!(heap.classes().reference_kind(heap.class_of(obj)), Some(*kind));
                    let actual = heap.load_ref(obj, REFERENT_OFFSET.into());
                    let may_clear = referent.is_some_and(|target| !reachable.contains(&target));
                    if may_clear && actual.is_none() {
                        assert!(queued.contains(&obj), "{id} was cleared but not queued");
                        (*referent, *was_queued) = (None, true);
                    }
                    assert!(
                        !(is_full_collection && may_clear && actual.is_some()),
                        "{id} was not cleared"
                    );
                    assert_eq!(heap.load_ref(obj, QUEUE_OFFSET.into()).is_none(), *was_queued);
                    pending.push((actual, *referent));
                }
            }
        }
        assert_eq!(
            self.ids.values().collect::<BTreeSet<_>>().len(),
            self.ids.len(),
            "an object was split"
        );

        for &entry in &queued[self.model.queue.len()..] {
            // A reference that died during the cycle may be queued all the same. The model cannot
            // tell which it was, and need not: cleared references of one kind behave alike.
            let id = *self.ids.entry(entry).or_insert_with(|| {
                let kind =
                    self.w.heap.classes().reference_kind(self.w.heap.class_of(entry)).unwrap();
                self.model.objects.push(Object::Reference {
                    kind,
                    referent: None,
                    was_queued: true,
                });
                self.model.objects.len() - 1
            });
            self.model.queue.push(id);
        }
    }
}

fn check(config: Config, width: RefWidth, program: &[(Op, usize, usize)]) {
    let mut w = World::new(config, width);
    w.roots = vec![None; VARIABLES];
    w.new_queue();
    let mut run = Run { w, model: Model::default(), ids: BTreeMap::new() };
    for (op, a, b) in program {
        run.step(op, *a, *b);
    }
    run.step(&Op::Collect, 0, 0);
}

fn program() -> impl Strategy<Value = Vec<(Op, usize, usize)>> {
    prop::collection::vec((op(), 0..VARIABLES, 0..VARIABLES), 0..300)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(40)
    })]

    #[test]
    fn the_copying_collector_agrees_with_the_model(width in select(&WIDTHS[..]), program in program()) {
        check(config(CollectorKind::Copying), width, &program);
    }

    #[test]
    fn the_marker_agrees_with_the_model(
        width in select(&WIDTHS[..]),
        stress in any::<bool>(),
        program in program(),
    ) {
        check(Config { stress, ..config(CollectorKind::Concurrent) }, width, &program);
    }
}
