//! Turning a buffer into bytes: first every offset, then every field.
//!
//! Offsets depend only on the buffer and the options, never on the blob's address. That lets the
//! size be known before memory is mapped.

use std::ops::Range;

use guest_asm::{Insn, OperandError, WritableMemory};

use crate::blob::{Sections, Tables};
use crate::buffer::Piece;
use crate::isa::{distance, size};
use crate::{
    Blob, CallForm, CallPlaces, Callee, CodeBuffer, Error, InstalledBlob, Isa, Label, Reach,
    Relocation, Site, Slot,
};

const CALL_ALIGNMENT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Give each branch its short form if that reaches.
    pub shorten_branches: bool,
    /// Give each call its near form if that reaches, as HotSpot's `ReoptimizeCallSequences` does.
    pub near_calls: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { shorten_branches: true, near_calls: true }
    }
}

impl<I: Isa> CodeBuffer<I> {
    /// The blob as it would be at `address`, in ordinary memory.
    pub fn link(&self, address: u64, options: Options) -> Result<Blob<I>, Error> {
        let layout = Layout::new(self, options)?;
        let mut image = vec![0; layout.size()];
        let relocations = layout.write(address, &mut image)?;
        Ok(layout.into_blob(address, image, relocations))
    }

    /// The blob in executable memory, wherever the system puts it.
    pub fn install(&self, options: Options) -> Result<InstalledBlob<I>, Error> {
        let layout = Layout::new(self, options)?;
        let memory = WritableMemory::new(layout.size())?;
        layout.install(memory)
    }

    /// The blob in executable memory, somewhere inside `range`.
    pub fn install_within(
        &self,
        range: Range<u64>,
        options: Options,
    ) -> Result<InstalledBlob<I>, Error> {
        let layout = Layout::new(self, options)?;
        let memory = WritableMemory::within(range, layout.size())?;
        layout.install(memory)
    }
}

/// Where a piece lies. A call's `offset` is after its padding.
#[derive(Clone, Copy)]
pub(crate) struct Placed {
    pub(crate) offset: usize,
    pub(crate) padded: bool,
    size: usize,
    reach: Reach,
}

pub(crate) struct Layout<'a, I: Isa> {
    buffer: &'a CodeBuffer<I>,
    options: Options,
    pub(crate) sections: Sections<I>,
    pub(crate) placed: Vec<Placed>,
    labels: Vec<Option<usize>>,
}

impl<'a, I: Isa> Layout<'a, I> {
    /// Starts with every branch short and lengthens those that do not reach, until none is left.
    /// Padding comes and goes on the way, but no branch ever shrinks, so this ends.
    pub(crate) fn new(buffer: &'a CodeBuffer<I>, options: Options) -> Result<Self, Error> {
        let mut is_bound = vec![false; buffer.label_count];
        for piece in &buffer.pieces {
            if let Piece::Bind(label) = *piece
                && std::mem::replace(&mut is_bound[label.0], true)
            {
                return Err(Error::BoundTwice(label));
            }
        }
        let reach = if options.shorten_branches { Reach::Short } else { Reach::Long };
        let place = |piece| {
            Ok(Placed { offset: 0, padded: false, size: piece_size::<I>(piece, reach)?, reach })
        };
        let (constants, code) = I::place_constants(buffer.constants.len() * Slot::SIZE);
        let mut layout = Self {
            buffer,
            options,
            sections: Sections { constants, slot_count: buffer.constants.len(), code: code..code },
            placed: buffer.pieces.iter().map(place).collect::<Result<_, Error>>()?,
            labels: vec![None; buffer.label_count],
        };
        loop {
            layout.assign_offsets();
            if !layout.lengthen_branches()? {
                return Ok(layout);
            }
        }
    }

    fn assign_offsets(&mut self) {
        let mut offset = self.sections.code.start;
        for (piece, placed) in self.buffer.pieces.iter().zip(&mut self.placed) {
            match piece {
                Piece::Bind(label) => self.labels[label.0] = Some(offset),
                Piece::Call(..) => {
                    placed.padded = !offset.is_multiple_of(CALL_ALIGNMENT);
                    offset = offset.next_multiple_of(CALL_ALIGNMENT);
                }
                _ => {}
            }
            placed.offset = offset;
            offset += placed.size;
        }
        self.sections.code.end = offset;
    }

    fn lengthen_branches(&mut self) -> Result<bool, Error> {
        let mut changed = false;
        for (index, piece) in self.buffer.pieces.iter().enumerate() {
            let placed = self.placed[index];
            if let Piece::Branch(when, target) = *piece
                && placed.reach == Reach::Short
                && I::branch(when, Reach::Short, self.distance(placed, target)?).is_err()
            {
                let size = piece_size::<I>(piece, Reach::Long)?;
                self.placed[index] = Placed { size, reach: Reach::Long, ..placed };
                changed = true;
            }
        }
        Ok(changed)
    }

    fn distance(&self, from: Placed, to: Label) -> Result<i64, Error> {
        Ok(self.labels[to.0].ok_or(Error::Unbound(to))? as i64 - from.offset as i64)
    }

    fn size(&self) -> usize {
        self.sections.code.end + self.buffer.call_count * I::STUB_SIZE
    }

    /// The instructions of a piece whose fields depend on addresses; nothing for any other.
    pub(crate) fn resolve(
        &self,
        address: u64,
        piece: &Piece<I>,
        placed: Placed,
    ) -> Result<Vec<Insn>, Error> {
        Ok(match *piece {
            Piece::Branch(when, target) => {
                I::branch(when, placed.reach, self.distance(placed, target)?)?
            }
            Piece::Constant(usage, slot) => {
                let section = self.sections.slot(Slot::FIRST) as i64 - placed.offset as i64;
                I::constant(usage, section, slot.offset() as i64)?
            }
            Piece::Call(call, slot, callee) => {
                let places = self.sections.call_places(address, placed.offset, call, slot);
                let entry = entry(callee, &self.labels, address, self.size())?;
                best_call::<I>(places, callee, entry, self.options)?
            }
            _ => Vec::new(),
        })
    }

    fn write(&self, address: u64, image: &mut [u8]) -> Result<Vec<Relocation<I>>, Error> {
        check_alignment(address)?;
        for (index, &value) in self.buffer.constants.iter().enumerate() {
            put(image, self.sections.slot(Slot(index)), &I::word_bytes(value));
        }
        let mut relocations = Vec::new();
        for (piece, &placed) in self.buffer.pieces.iter().zip(&self.placed) {
            let Placed { offset, padded, size, reach } = placed;
            put_code(image, offset, &self.resolve(address, piece, placed)?);
            let site = match *piece {
                Piece::Plain(ref run) => {
                    put_code(image, offset, run);
                    continue;
                }
                Piece::Copied(ref bytes) => {
                    put(image, offset, bytes);
                    continue;
                }
                Piece::Comment(_) | Piece::Bind(_) => continue,
                Piece::Branch(when, target) => Site::Branch { when, target, reach },
                Piece::Constant(usage, slot) => Site::Constant { usage, slot },
                Piece::Call(call, slot, callee) => {
                    if padded {
                        put_code(image, offset - I::nop().size(), &[I::nop()]);
                    }
                    let entry = entry(callee, &self.labels, address, self.size())?;
                    put(image, self.sections.slot(slot), &I::word_bytes(entry));
                    let stub = I::stub(self.sections.call_places(address, offset, call, slot))?;
                    put_code(image, self.sections.stub(call), &stub);
                    Site::Call { call, slot, padded, kind: callee.into() }
                }
            };
            relocations.push(Relocation { offset, size, site });
        }
        Ok(relocations)
    }

    fn install(self, mut memory: WritableMemory) -> Result<InstalledBlob<I>, Error> {
        let address = memory.address();
        let relocations = self.write(address, &mut memory)?;
        Ok(self.into_blob(address, memory.seal()?, relocations))
    }

    fn into_blob<M>(self, address: u64, memory: M, relocations: Vec<Relocation<I>>) -> Blob<I, M> {
        let is_call = |index: &usize| matches!(relocations[*index].site, Site::Call { .. });
        let calls = (0..relocations.len()).filter(is_call).collect();
        let Self { options, sections, labels, .. } = self;
        Blob { address, memory, tables: Tables { options, sections, labels, relocations, calls } }
    }
}

/// `lgrl` and the patching of slots both need it, and QEMU would not notice.
pub(crate) fn check_alignment(blob: u64) -> Result<(), Error> {
    if blob.is_multiple_of(Slot::SIZE as u64) { Ok(()) } else { Err(Error::MisalignedBlob(blob)) }
}

fn piece_size<I: Isa>(piece: &Piece<I>, reach: Reach) -> Result<usize, OperandError> {
    Ok(match *piece {
        Piece::Plain(ref run) => size(run),
        Piece::Copied(ref bytes) => bytes.len(),
        Piece::Comment(_) | Piece::Bind(_) => 0,
        Piece::Branch(when, _) => size(&I::branch(when, reach, 0)?),
        Piece::Constant(usage, slot) => size(&I::constant(usage, 0, slot.offset() as i64)?),
        Piece::Call(..) => I::CALL_SIZE,
    })
}

/// The address of a callee, for a blob of `size` bytes at `blob`.
pub(crate) fn entry(
    callee: Callee,
    labels: &[Option<usize>],
    blob: u64,
    size: usize,
) -> Result<u64, Error> {
    match callee {
        Callee::Label(label) => Ok(blob + labels[label.0].ok_or(Error::Unbound(label))? as u64),
        Callee::Generated(entry) | Callee::Native(entry) => {
            let inside = (0..size as i64).contains(&distance(blob, entry));
            if inside { Err(Error::CalleeInside(entry)) } else { Ok(entry) }
        }
    }
}

/// The near form, if it is wanted, allowed and in reach.
pub(crate) fn near_call<I: Isa>(
    places: CallPlaces,
    callee: Callee,
    entry: u64,
    options: Options,
) -> Option<Vec<Insn>> {
    let allowed = I::NEAR_CALLS_NATIVE || !matches!(callee, Callee::Native(_));
    if options.near_calls && allowed { I::call(CallForm::Near, places, entry).ok() } else { None }
}

pub(crate) fn best_call<I: Isa>(
    places: CallPlaces,
    callee: Callee,
    entry: u64,
    options: Options,
) -> Result<Vec<Insn>, OperandError> {
    near_call::<I>(places, callee, entry, options)
        .map_or_else(|| I::call(CallForm::Far, places, entry), Ok)
}

pub(crate) fn put(image: &mut [u8], offset: usize, bytes: &[u8]) {
    image[offset..offset + bytes.len()].copy_from_slice(bytes);
}

pub(crate) fn put_code(image: &mut [u8], mut offset: usize, code: &[Insn]) {
    for insn in code {
        put(image, offset, insn.bytes());
        offset += insn.size();
    }
}
