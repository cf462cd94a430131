//! A heap with a few classes and a table of roots, so that tests can name objects across moves.

use guest_references::{
    Breakpoint, ClassId, Classes, CollectorKind, Command, Config, ControlError, Heap, Kind, Obj,
    OutOfMemory, Ref, RefWidth, ReferenceKind, TimeSource,
};

pub const WIDTHS: [RefWidth; 2] = [RefWidth::Compressed, RefWidth::Full];

/// An index into the roots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Root(usize);

pub struct World {
    pub heap: Heap,
    pub roots: Vec<Ref>,
    /// A class with two references and a tag.
    pub node: ClassId,
    pub links: [u64; 2],
    pub tag: u64,
    pub bytes: ClassId,
    pub refs: ClassId,
}

pub fn config(collector: CollectorKind) -> Config {
    Config {
        collector,
        max_bytes: 64 << 10,
        verify: true,
        time: TimeSource::Manual,
        ..Config::default()
    }
}

/// One world for each collector and width.
pub fn worlds(adjust: impl Fn(&mut Config)) -> impl Iterator<Item = World> {
    let configs = CollectorKind::ALL.map(|collector| {
        let mut config = config(collector);
        adjust(&mut config);
        config
    });
    let both_widths =
        |config: Config| WIDTHS.into_iter().map(move |w| World::new(config.clone(), w));
    configs.into_iter().flat_map(both_widths)
}

/// One world for each width, with the marker under the test's control.
pub fn controlled_worlds() -> impl Iterator<Item = World> {
    WIDTHS.into_iter().map(|width| {
        let mut world = World::new(config(CollectorKind::Concurrent), width);
        world.control(Command::Acquire).unwrap();
        world
    })
}

impl World {
    pub fn new(config: Config, width: RefWidth) -> Self {
        println!("{} collector, {width:?} references", config.collector);
        let mut classes = Classes::new(width);
        let (node, offsets) = classes.define_instance(&[Kind::Ref, Kind::Ref, Kind::I32]);
        Self {
            node,
            links: [offsets[0].into(), offsets[1].into()],
            tag: offsets[2].into(),
            bytes: classes.define_array(Kind::I8),
            refs: classes.define_array(Kind::Ref),
            heap: Heap::new(config, classes).unwrap(),
            roots: Vec::new(),
        }
    }

    pub fn root(&mut self, value: Ref) -> Root {
        self.roots.push(value);
        Root(self.roots.len() - 1)
    }

    pub fn obj(&self, root: Root) -> Obj {
        self.roots[root.0].expect("the root was dropped")
    }

    pub fn drop_root(&mut self, root: Root) {
        self.roots[root.0] = None;
    }

    pub fn new_node(&mut self, tag: u32) -> Root {
        let node = self.heap.new_instance(self.node, &mut self.roots).unwrap();
        self.heap.store(node, self.tag, Kind::I32, tag.into());
        self.root(Some(node))
    }

    pub fn new_bytes(&mut self, length: u32) -> Result<Root, OutOfMemory> {
        let array = self.heap.new_array(self.bytes, length, &mut self.roots)?;
        Ok(self.root(Some(array)))
    }

    pub fn new_queue(&mut self) -> Root {
        let queue = self.heap.new_instance(ClassId::QUEUE, &mut self.roots).unwrap();
        self.root(Some(queue))
    }

    pub fn new_reference(
        &mut self,
        kind: ReferenceKind,
        referent: Root,
        queue: Option<Root>,
    ) -> Root {
        let (referent, queue) = (Some(self.obj(referent)), queue.map(|queue| self.obj(queue)));
        let reference = self.heap.new_reference(kind, referent, queue, &mut self.roots);
        self.root(Some(reference.unwrap()))
    }

    /// A reference to a new node that nothing else holds.
    pub fn sole_reference(&mut self, kind: ReferenceKind, queue: Option<Root>) -> Root {
        let referent = self.new_node(0);
        let reference = self.new_reference(kind, referent, queue);
        self.drop_root(referent);
        reference
    }

    pub fn link(&mut self, from: Root, to: Option<Root>) {
        let to = to.map(|to| self.obj(to));
        self.heap.store_ref(self.obj(from), self.links[0], to);
    }

    pub fn tag_of(&self, node: Obj) -> u32 {
        self.heap.load(node, self.tag, Kind::I32) as u32
    }

    pub fn get(&mut self, reference: Root) -> Ref {
        self.heap.get(self.obj(reference))
    }

    pub fn refers_to(&self, reference: Root, candidate: Root) -> bool {
        self.heap.refers_to(self.obj(reference), Some(self.obj(candidate)))
    }

    pub fn is_cleared(&self, reference: Root) -> bool {
        self.heap.refers_to(self.obj(reference), None)
    }

    /// Empties the queue, which must hold exactly `expected`, in any order.
    #[track_caller]
    pub fn assert_queued(&mut self, queue: Root, expected: &[Root]) {
        let queue = self.obj(queue);
        let mut queued: Vec<Obj> = std::iter::from_fn(|| self.heap.poll_queue(queue)).collect();
        let mut expected: Vec<Obj> = expected.iter().map(|&root| self.obj(root)).collect();
        queued.sort();
        expected.sort();
        assert_eq!(queued, expected);
    }

    pub fn collect(&mut self) {
        self.heap.collect(&mut self.roots);
    }

    pub fn control(&mut self, command: Command) -> Result<(), ControlError> {
        self.heap.control(command, &mut self.roots)
    }

    pub fn run_to(&mut self, breakpoint: Breakpoint) {
        self.control(Command::RunTo(breakpoint)).unwrap();
    }

    pub fn run_to_idle(&mut self) {
        self.control(Command::RunToIdle).unwrap();
    }
}
