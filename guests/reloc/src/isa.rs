//! What differs between instruction sets.

use std::fmt::Debug;

use guest_asm::{Insn, OperandError, Target};

/// Which of its two encodings a branch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Short,
    Long,
}

/// How a call finds its callee. Both forms have one size, so either can replace the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallForm {
    /// By a pc-relative field.
    Near,
    /// By the address in its slot of the constant section.
    Far,
}

/// The addresses of a call's parts.
#[derive(Clone, Copy, Debug)]
pub struct CallPlaces {
    pub site: u64,
    pub slot: u64,
    pub stub: u64,
}

impl CallPlaces {
    pub(crate) fn shifted(self, by: u64) -> Self {
        Self {
            site: self.site.wrapping_add(by),
            slot: self.slot.wrapping_add(by),
            stub: self.stub.wrapping_add(by),
        }
    }
}

/// The sequences that depend on addresses. Their sizes must not.
pub trait Isa: Copy + Debug + 'static {
    const TARGET: Target;
    /// A blob that starts at a multiple of this keeps its constants and code in separate lines.
    const CACHE_LINE: usize;
    const CALL_SIZE: usize;
    const STUB_SIZE: usize;
    /// Whether a call's two forms differ in a single instruction, so that running threads are
    /// safe from a switch.
    const SWITCHES_FORM_LIVE: bool;
    /// Whether a compiled Rust or C function can be entered by the near form.
    const NEAR_CALLS_NATIVE: bool;

    /// What a conditional branch tests.
    type Condition: Copy + Debug + Send + Sync;
    /// What an instruction does with a slot of the constant section.
    type ConstantUse: Copy + Debug + Send + Sync;
    /// What a blob records about the place of its constant section.
    type ConstantsRecord: Copy + Debug + Send + Sync;

    /// Places a constant section of `size` bytes, and gives the offset of the code after it.
    fn place_constants(size: usize) -> (Self::ConstantsRecord, usize);
    fn constants_offset(record: Self::ConstantsRecord) -> usize;

    fn nop() -> Insn;
    fn word_bytes(value: u64) -> [u8; 8];
    fn word_from(bytes: [u8; 8]) -> u64;

    /// A branch over `distance` bytes from its own start; `None` always branches.
    fn branch(
        when: Option<Self::Condition>,
        reach: Reach,
        distance: i64,
    ) -> Result<Vec<Insn>, OperandError>;
    /// A use of the slot `offset` bytes into a section that is `distance` bytes from this use.
    fn constant(
        usage: Self::ConstantUse,
        distance: i64,
        offset: i64,
    ) -> Result<Vec<Insn>, OperandError>;
    fn call(form: CallForm, places: CallPlaces, callee: u64) -> Result<Vec<Insn>, OperandError>;
    fn stub(places: CallPlaces) -> Result<Vec<Insn>, OperandError>;
    /// Decodes the bytes of a call site: its callee if it has the near form.
    fn near_callee(site: &[u8], places: CallPlaces) -> Option<u64>;
}

pub(crate) fn distance(from: u64, to: u64) -> i64 {
    to.wrapping_sub(from) as i64
}

pub(crate) fn size(code: &[Insn]) -> usize {
    code.iter().map(Insn::size).sum()
}
