//! Code before it has an address.

use std::collections::HashMap;

use guest_asm::Insn;

use crate::Isa;

/// A place in the code. Labels, calls and slots keep their meaning in every blob that descends
/// from the buffer that made them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub(crate) usize);

/// A call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call(pub(crate) usize);

impl Call {
    /// How many calls come before it in its buffer.
    pub fn index(self) -> usize {
        self.0
    }
}

/// Eight aligned bytes of the constant section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub(crate) usize);

impl Slot {
    pub const FIRST: Self = Self(0);
    pub(crate) const SIZE: usize = 8;

    /// Its distance in bytes from the start of the section.
    pub fn offset(self) -> usize {
        self.0 * Self::SIZE
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// Code of the same blob, which moves with it.
    Label(Label),
    /// Generated code outside the blob.
    Generated(u64),
    /// A compiled Rust or C function.
    Native(u64),
}

#[derive(Clone, Debug)]
pub(crate) enum Piece<I: Isa> {
    Plain(Vec<Insn>),
    /// Plain instructions taken from a blob, whose text is gone.
    Copied(Vec<u8>),
    Comment(String),
    Bind(Label),
    Branch(Option<I::Condition>, Label),
    Constant(I::ConstantUse, Slot),
    Call(Call, Slot, Callee),
}

#[derive(Clone, Debug)]
pub struct CodeBuffer<I: Isa> {
    pub(crate) pieces: Vec<Piece<I>>,
    pub(crate) constants: Vec<u64>,
    pub(crate) label_count: usize,
    pub(crate) call_count: usize,
    /// Whether a constant was used since the last label or call.
    pub(crate) follows_constant: bool,
    /// The slots that can be shared. A call's cannot, since retargeting rewrites it.
    shared: HashMap<u64, Slot>,
}

impl<I: Isa> Default for CodeBuffer<I> {
    fn default() -> Self {
        Self {
            pieces: Vec::new(),
            constants: Vec::new(),
            label_count: 0,
            call_count: 0,
            follows_constant: false,
            shared: HashMap::new(),
        }
    }
}

impl<I: Isa> CodeBuffer<I> {
    /// Appends an instruction that does not depend on any address.
    pub fn emit(&mut self, insn: Insn) {
        match self.pieces.last_mut() {
            Some(Piece::Plain(run)) => run.push(insn),
            _ => self.pieces.push(Piece::Plain(vec![insn])),
        }
    }

    /// Appends a line to the listing only.
    pub fn comment(&mut self, text: impl Into<String>) {
        self.pieces.push(Piece::Comment(text.into()));
    }

    pub fn label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.follows_constant = false;
        self.pieces.push(Piece::Bind(label));
    }

    /// A new label, bound here.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    /// As [`here`](Self::here), for a place that nothing will branch to. It changes no code.
    pub fn mark(&mut self) -> Label {
        let label = self.label();
        self.pieces.push(Piece::Bind(label));
        label
    }

    pub fn jump(&mut self, target: Label) {
        self.pieces.push(Piece::Branch(None, target));
    }

    pub fn branch(&mut self, when: I::Condition, target: Label) {
        self.pieces.push(Piece::Branch(Some(when), target));
    }

    /// A slot holding `value`; the section grows unless there is one already.
    pub fn constant(&mut self, value: u64) -> Slot {
        *self.shared.entry(value).or_insert_with(|| {
            self.constants.push(value);
            Slot(self.constants.len() - 1)
        })
    }

    /// A slot of its own, for a value that [`set_constant`](Self::set_constant) supplies later.
    pub fn reserve_constant(&mut self) -> Slot {
        self.constants.push(0);
        Slot(self.constants.len() - 1)
    }

    pub fn set_constant(&mut self, reserved: Slot, value: u64) {
        self.constants[reserved.0] = value;
    }

    pub fn use_constant(&mut self, usage: I::ConstantUse, slot: Slot) {
        self.follows_constant = true;
        self.pieces.push(Piece::Constant(usage, slot));
    }

    /// Appends a call. It always gets a slot, since a move may put any callee out of reach.
    pub fn call(&mut self, callee: Callee) -> Call {
        let call = Call(self.call_count);
        self.call_count += 1;
        self.follows_constant = false;
        let slot = self.reserve_constant();
        self.pieces.push(Piece::Call(call, slot, callee));
        call
    }
}

impl<I: Isa> Extend<Insn> for CodeBuffer<I> {
    fn extend<T: IntoIterator<Item = Insn>>(&mut self, code: T) {
        code.into_iter().for_each(|insn| self.emit(insn));
    }
}
