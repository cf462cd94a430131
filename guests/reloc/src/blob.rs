//! Linked code, and how to read it.

use std::ops::{Deref, Range};

use guest_asm::ExecutableMemory;

use crate::buffer::Piece;
use crate::{
    Call, CallForm, CallPlaces, Callee, CodeBuffer, Error, Isa, Label, Options, Reach, Slot,
};

/// Instructions whose fields depend on where things are.
#[derive(Clone, Copy, Debug)]
pub struct Relocation<I: Isa> {
    /// From the start of the blob.
    pub offset: usize,
    pub size: usize,
    pub site: Site<I>,
}

#[derive(Clone, Copy, Debug)]
pub enum Site<I: Isa> {
    Branch {
        when: Option<I::Condition>,
        target: Label,
        reach: Reach,
    },
    Constant {
        usage: I::ConstantUse,
        slot: Slot,
    },
    /// The callee's address is not recorded: the code is the only authority on it. The slot is,
    /// because the near form does not name it. A `padded` site follows a no-op that aligns it.
    Call {
        call: Call,
        slot: Slot,
        padded: bool,
        kind: CalleeKind,
    },
}

/// What an address cannot tell: a label at the end of a blob has that of the next blob's start.
#[derive(Clone, Copy, Debug)]
pub enum CalleeKind {
    Label(Label),
    Generated,
    Native,
}

impl CalleeKind {
    pub(crate) fn at(self, address: u64) -> Callee {
        match self {
            Self::Label(label) => Callee::Label(label),
            Self::Generated => Callee::Generated(address),
            Self::Native => Callee::Native(address),
        }
    }
}

impl From<Callee> for CalleeKind {
    fn from(callee: Callee) -> Self {
        match callee {
            Callee::Label(label) => Self::Label(label),
            Callee::Generated(_) => Self::Generated,
            Callee::Native(_) => Self::Native,
        }
    }
}

/// Offsets from the start of a blob. The stubs follow the code.
#[derive(Clone, Debug)]
pub(crate) struct Sections<I: Isa> {
    pub(crate) constants: I::ConstantsRecord,
    pub(crate) slot_count: usize,
    pub(crate) code: Range<usize>,
}

impl<I: Isa> Sections<I> {
    pub(crate) fn slot(&self, slot: Slot) -> usize {
        I::constants_offset(self.constants) + slot.offset()
    }

    pub(crate) fn stub(&self, call: Call) -> usize {
        self.code.end + call.0 * I::STUB_SIZE
    }

    pub(crate) fn call_places(&self, blob: u64, site: usize, call: Call, slot: Slot) -> CallPlaces {
        let [site, slot, stub] =
            [site, self.slot(slot), self.stub(call)].map(|it| blob + it as u64);
        CallPlaces { site, slot, stub }
    }
}

/// Linked code in memory of type `M`.
#[derive(Debug)]
pub struct Blob<I: Isa, M = Vec<u8>> {
    pub(crate) address: u64,
    pub(crate) memory: M,
    pub(crate) tables: Tables<I>,
}

pub type InstalledBlob<I> = Blob<I, ExecutableMemory>;

/// What stays the same wherever a blob goes.
#[derive(Debug)]
pub(crate) struct Tables<I: Isa> {
    /// Those that it was linked with, which every later change obeys.
    pub(crate) options: Options,
    pub(crate) sections: Sections<I>,
    pub(crate) labels: Vec<Option<usize>>,
    pub(crate) relocations: Vec<Relocation<I>>,
    /// For each call, the index of its relocation.
    pub(crate) calls: Vec<usize>,
}

/// What a call site's relocation says.
pub(crate) struct CallSite {
    pub(crate) offset: usize,
    pub(crate) slot: Slot,
    pub(crate) kind: CalleeKind,
    pub(crate) places: CallPlaces,
}

impl<I: Isa, M> Blob<I, M> {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn memory(&self) -> &M {
        &self.memory
    }

    pub fn options(&self) -> Options {
        self.tables.options
    }

    /// In order of offset.
    pub fn relocations(&self) -> &[Relocation<I>] {
        &self.tables.relocations
    }

    pub fn label_offset(&self, label: Label) -> Result<usize, Error> {
        self.tables.labels[label.0].ok_or(Error::Unbound(label))
    }

    pub fn label_address(&self, label: Label) -> Result<u64, Error> {
        Ok(self.address + self.label_offset(label)? as u64)
    }

    pub fn call_places(&self, call: Call) -> CallPlaces {
        self.call_site(call).places
    }

    /// Where the callee returns to, in either form.
    pub fn return_address(&self, call: Call) -> u64 {
        let site = &self.tables.relocations[self.tables.calls[call.0]];
        self.address + (site.offset + I::CALL_SIZE) as u64
    }

    pub(crate) fn call_site(&self, call: Call) -> CallSite {
        let Relocation { offset, site, .. } = self.tables.relocations[self.tables.calls[call.0]];
        let Site::Call { slot, kind, .. } = site else {
            unreachable!("`calls` lists only calls");
        };
        let places = self.tables.sections.call_places(self.address, offset, call, slot);
        CallSite { offset, slot, kind, places }
    }

    pub(crate) fn record_kind(&mut self, call: Call, callee: Callee) {
        let Tables { relocations, calls, .. } = &mut self.tables;
        if let Site::Call { kind, .. } = &mut relocations[calls[call.0]].site {
            *kind = callee.into();
        }
    }
}

impl<I: Isa, M: Deref<Target = [u8]>> Blob<I, M> {
    pub fn constant(&self, slot: Slot) -> u64 {
        let bytes = self.memory[self.tables.sections.slot(slot)..].first_chunk();
        I::word_from(*bytes.expect("a slot lies inside its blob"))
    }

    pub fn call_form(&self, call: Call) -> CallForm {
        self.read_call(&self.call_site(call)).0
    }

    /// The address that a call reaches now, read from the code.
    pub fn callee_address(&self, call: Call) -> u64 {
        self.read_call(&self.call_site(call)).1
    }

    pub(crate) fn read_call(&self, site: &CallSite) -> (CallForm, u64) {
        match I::near_callee(&self.memory[site.offset..site.offset + I::CALL_SIZE], site.places) {
            Some(address) => (CallForm::Near, address),
            None => (CallForm::Far, self.constant(site.slot)),
        }
    }

    /// Turns the blob back into a buffer, with its calls as they now stand. Linking that again is
    /// how code gains constants, or has its branches shortened.
    pub fn reopen(&self) -> CodeBuffer<I> {
        let Tables { sections, labels, relocations, calls, .. } = &self.tables;
        let mut buffer = CodeBuffer::default();
        buffer.label_count = labels.len();
        buffer.call_count = calls.len();
        buffer.constants = (0..sections.slot_count).map(|it| self.constant(Slot(it))).collect();

        let bound = |(index, offset): (usize, &Option<usize>)| {
            offset.map(|offset| (offset..offset, Piece::Bind(Label(index))))
        };
        let mut pieces: Vec<_> = labels.iter().enumerate().filter_map(bound).collect();
        pieces.extend(relocations.iter().map(|&Relocation { offset, size, site }| {
            let span = offset..offset + size;
            match site {
                Site::Branch { when, target, .. } => (span, Piece::Branch(when, target)),
                Site::Constant { usage, slot } => (span, Piece::Constant(usage, slot)),
                Site::Call { call, slot, padded, kind } => {
                    let callee = kind.at(self.callee_address(call));
                    let padding = if padded { I::nop().size() } else { 0 };
                    (offset - padding..span.end, Piece::Call(call, slot, callee))
                }
            }
        }));
        pieces.sort_by_key(|(span, _)| (span.start, span.end));

        let mut copied_to = sections.code.start;
        for (span, piece) in pieces {
            buffer.pieces.extend([Piece::Copied(self.memory[copied_to..span.start].into()), piece]);
            copied_to = span.end;
        }
        buffer.pieces.push(Piece::Copied(self.memory[copied_to..sections.code.end].into()));
        buffer
    }
}
