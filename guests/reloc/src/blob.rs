//! Linked code, and the ways to change it.

use std::ops::{Deref, Range};

use guest_asm::{ExecutableMemory, encode};

use crate::buffer::Piece;
use crate::link::{best_call, entry, put};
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
    /// The callee is not recorded: the code is the only authority on it. The slot is, because the
    /// near form does not name it. A `padded` site follows a no-op that aligns it.
    Call {
        call: Call,
        slot: Slot,
        padded: bool,
        native: bool,
    },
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
    address: u64,
    memory: M,
    sections: Sections<I>,
    labels: Vec<Option<usize>>,
    relocations: Vec<Relocation<I>>,
    /// For each call, the index of its relocation.
    calls: Vec<usize>,
}

pub type InstalledBlob<I> = Blob<I, ExecutableMemory>;

/// What a call site's relocation says.
struct CallSite {
    offset: usize,
    slot: Slot,
    native: bool,
    places: CallPlaces,
}

impl<I: Isa, M> Blob<I, M> {
    pub(crate) fn new(
        address: u64,
        memory: M,
        sections: Sections<I>,
        labels: Vec<Option<usize>>,
        relocations: Vec<Relocation<I>>,
    ) -> Self {
        let is_call = |index: &usize| matches!(relocations[*index].site, Site::Call { .. });
        let calls = (0..relocations.len()).filter(is_call).collect();
        Self { address, memory, sections, labels, relocations, calls }
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn memory(&self) -> &M {
        &self.memory
    }

    /// In order of offset.
    pub fn relocations(&self) -> &[Relocation<I>] {
        &self.relocations
    }

    pub fn label_offset(&self, label: Label) -> Result<usize, Error> {
        self.labels[label.0].ok_or(Error::Unbound(label))
    }

    pub fn call_places(&self, call: Call) -> CallPlaces {
        self.call_site(call).places
    }

    /// Where the callee returns to, in either form.
    pub fn return_address(&self, call: Call) -> u64 {
        self.call_places(call).site + I::CALL_SIZE as u64
    }

    fn call_site(&self, call: Call) -> CallSite {
        let Relocation { offset, site, .. } = self.relocations[self.calls[call.0]];
        let Site::Call { slot, native, .. } = site else {
            unreachable!("`calls` lists only calls");
        };
        CallSite {
            offset,
            slot,
            native,
            places: self.sections.call_places(self.address, offset, call, slot),
        }
    }

    fn record_kind(&mut self, call: Call, callee: Callee) {
        if let Site::Call { native, .. } = &mut self.relocations[self.calls[call.0]].site {
            *native = matches!(callee, Callee::Native(_));
        }
    }
}

impl<I: Isa, M: Deref<Target = [u8]>> Blob<I, M> {
    pub fn constant(&self, slot: Slot) -> u64 {
        let bytes = self.memory[self.sections.slot(slot)..].first_chunk();
        I::word_from(*bytes.expect("a slot lies inside its blob"))
    }

    pub fn call_form(&self, call: Call) -> CallForm {
        self.near_callee(&self.call_site(call)).map_or(CallForm::Far, |_| CallForm::Near)
    }

    /// The address that a call reaches now, read from the code.
    pub fn callee_address(&self, call: Call) -> u64 {
        let site = self.call_site(call);
        self.near_callee(&site).unwrap_or_else(|| self.constant(site.slot))
    }

    fn near_callee(&self, site: &CallSite) -> Option<u64> {
        I::near_callee(&self.memory[site.offset..][..I::CALL_SIZE], site.places)
    }

    /// Turns the blob back into a buffer, with its calls as they now stand. Linking that again is
    /// how code moves, gains constants, or has its branches shortened.
    pub fn reopen(&self) -> CodeBuffer<I> {
        let mut buffer = CodeBuffer::default();
        buffer.label_count = self.labels.len();
        buffer.call_count = self.calls.len();
        buffer.constants =
            (0..self.sections.slot_count).map(|index| self.constant(Slot(index))).collect();

        let bound = |(index, offset): (usize, &Option<usize>)| Some(((*offset)?, Label(index)));
        let mut labels: Vec<_> = self.labels.iter().enumerate().filter_map(bound).collect();
        labels.sort_by_key(|&(offset, _)| offset);
        let label_at = |address: u64| {
            let offset = address.wrapping_sub(self.address) as usize;
            let found = labels.binary_search_by_key(&offset, |&(offset, _)| offset);
            found.ok().map(|index| labels[index].1)
        };

        let mut pieces: Vec<_> =
            labels.iter().map(|&(offset, label)| (offset..offset, Piece::Bind(label))).collect();
        pieces.extend(self.relocations.iter().map(|&Relocation { offset, size, site }| {
            let span = offset..offset + size;
            match site {
                Site::Branch { when, target, .. } => (span, Piece::Branch(when, target)),
                Site::Constant { usage, slot } => (span, Piece::Constant(usage, slot)),
                Site::Call { call, slot, padded, .. } => {
                    let address = self.callee_address(call);
                    let callee = match label_at(address) {
                        _ if self.call_site(call).native => Callee::Native(address),
                        Some(label) => Callee::Label(label),
                        None => Callee::Generated(address),
                    };
                    let padding = if padded { I::nop().size() } else { 0 };
                    (offset - padding..span.end, Piece::Call(call, slot, callee))
                }
            }
        }));
        pieces.sort_by_key(|(span, _)| (span.start, span.end));

        let mut copied_to = self.sections.code.start;
        for (span, piece) in pieces {
            buffer.pieces.extend([Piece::Copied(self.memory[copied_to..span.start].into()), piece]);
            copied_to = span.end;
        }
        buffer.pieces.push(Piece::Copied(self.memory[copied_to..self.sections.code.end].into()));
        buffer
    }
}

impl<I: Isa> InstalledBlob<I> {
    /// Points a call elsewhere while other threads may be running it.
    ///
    /// The slot is written first and the site second, each as one aligned word, so a thread finds
    /// the old callee or the new. An s390x site keeps its form, and refuses what that cannot reach.
    pub fn retarget(&mut self, call: Call, callee: Callee) -> Result<(), Error> {
        let site = self.call_site(call);
        let entry = entry(callee, &self.labels, self.address, self.memory.len())?;
        let code = if I::SWITCHES_FORM_LIVE {
            best_call::<I>(site.places, callee, entry, Options::default())?
        } else {
            I::call(self.call_form(call), site.places, entry)
                .map_err(|_| Error::NeedsOtherForm(entry))?
        };
        self.memory.patch(self.sections.slot(site.slot), I::word_bytes(entry))?;
        for (offset, &word) in (site.offset..).step_by(4).zip(encode(&code).as_chunks::<4>().0) {
            if self.memory[offset..offset + 4] != word {
                self.memory.patch(offset, word)?;
            }
        }
        self.record_kind(call, callee);
        Ok(())
    }

    /// Points a call elsewhere, switching it to the best form in either direction. No thread may be
    /// inside the blob: one paused within the site would resume in the middle of an instruction.
    pub fn rebind(mut self, call: Call, callee: Callee, options: Options) -> Result<Self, Error> {
        let site = self.call_site(call);
        let entry = entry(callee, &self.labels, self.address, self.memory.len())?;
        let code = best_call::<I>(site.places, callee, entry, options)?;
        self.record_kind(call, callee);
        let mut memory = self.memory.unseal()?;
        put(&mut memory, self.sections.slot(site.slot), &I::word_bytes(entry));
        put(&mut memory, site.offset, &encode(&code));
        Ok(Self { memory: memory.seal()?, ..self })
    }
}
