//! Branches, constants and calls on s390x.
//!
//! A call is `nopr; brasl` or `lgrl; basr`: eight bytes either way, returning to the same place.
//! The site is 4-aligned, which makes the field of `brasl` an aligned word.

use guest_asm::s390x::{self as asm, Gpr, Mask, R14, Rel16, Rel32, Relation};
use guest_asm::{Insn, OperandError, Target};

use crate::isa::distance;
use crate::{CallForm, CallPlaces, Isa, Reach};

#[derive(Clone, Copy, Debug)]
pub struct S390x;

#[derive(Clone, Copy, Debug)]
pub enum Condition {
    /// A test of the condition code.
    Code(Mask),
    /// A compare-and-branch. Its long form is a compare and a branch, so it may set the
    /// condition code.
    Compare(Relation, Gpr, Comparand),
}

/// The right side of a compare-and-branch, and how to read both sides.
#[derive(Clone, Copy, Debug)]
pub enum Comparand {
    Signed32(Gpr),
    Signed64(Gpr),
    Unsigned32(Gpr),
    Unsigned64(Gpr),
    SmallSigned32(i8),
    SmallSigned64(i8),
    SmallUnsigned32(u8),
}

impl Comparand {
    /// Sets the condition code, without branching.
    pub fn compare(self, left: Gpr) -> Insn {
        match self {
            Self::Signed32(right) => asm::cr(left, right),
            Self::Signed64(right) => asm::cgr(left, right),
            Self::Unsigned32(right) => asm::clr(left, right),
            Self::Unsigned64(right) => asm::clgr(left, right),
            Self::SmallSigned32(right) => asm::chi(left, right.into()),
            Self::SmallSigned64(right) => asm::cghi(left, right.into()),
            Self::SmallUnsigned32(right) => asm::clfi(left, right.into()),
        }
    }

    fn compare_and_branch(self, when: Relation, left: Gpr, target: Rel16) -> Insn {
        match self {
            Self::Signed32(right) => asm::crj(when, left, right, target),
            Self::Signed64(right) => asm::cgrj(when, left, right, target),
            Self::Unsigned32(right) => asm::clrj(when, left, right, target),
            Self::Unsigned64(right) => asm::clgrj(when, left, right, target),
            Self::SmallSigned32(right) => asm::cij(when, left, right, target),
            Self::SmallSigned64(right) => asm::cgij(when, left, right, target),
            Self::SmallUnsigned32(right) => asm::clij(when, left, right, target),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ConstantUse {
    Value(Gpr),
    Address(Gpr),
}

/// The start of the constant section, from the start of the blob. A near call no longer names
/// its slot, so this and the relocation's offset are the only way back to it.
#[derive(Clone, Copy, Debug)]
pub struct ConstantsOffset(u32);

impl Isa for S390x {
    const TARGET: Target = Target::S390x;
    /// Instructions and data have separate caches, which fight over a line that holds both.
    const CACHE_LINE: usize = 256;
    const CALL_SIZE: usize = 8;
    const STUB_SIZE: usize = 0;
    const SWITCHES_FORM_LIVE: bool = false;
    const NEAR_CALLS_NATIVE: bool = true;

    type Condition = Condition;
    type ConstantUse = ConstantUse;
    type ConstantsRecord = ConstantsOffset;

    fn place_constants(size: usize) -> (ConstantsOffset, usize) {
        let code = size.next_multiple_of(Self::CACHE_LINE);
        (ConstantsOffset((code - size) as u32), code)
    }

    fn constants_offset(record: ConstantsOffset) -> usize {
        record.0 as usize
    }

    fn nop() -> Insn {
        asm::nop()
    }

    fn word_bytes(value: u64) -> [u8; 8] {
        value.to_be_bytes()
    }

    fn word_from(bytes: [u8; 8]) -> u64 {
        u64::from_be_bytes(bytes)
    }

    fn branch(
        when: Option<Condition>,
        reach: Reach,
        distance: i64,
    ) -> Result<Vec<Insn>, OperandError> {
        Ok(match (when, reach) {
            (None, Reach::Short) => vec![asm::j(Rel16::new(distance)?)],
            (None, Reach::Long) => vec![asm::jg(Rel32::new(distance)?)],
            (Some(Condition::Code(mask)), Reach::Short) => {
                vec![asm::brc(mask, Rel16::new(distance)?)]
            }
            (Some(Condition::Code(mask)), Reach::Long) => {
                vec![asm::brcl(mask, Rel32::new(distance)?)]
            }
            (Some(Condition::Compare(relation, left, right)), Reach::Short) => {
                vec![right.compare_and_branch(relation, left, Rel16::new(distance)?)]
            }
            (Some(Condition::Compare(relation, left, right)), Reach::Long) => {
                let compare = right.compare(left);
                let target = Rel32::new(distance - compare.size() as i64)?;
                vec![compare, asm::brcl(relation.into(), target)]
            }
        })
    }

    fn constant(usage: ConstantUse, distance: i64, offset: i64) -> Result<Vec<Insn>, OperandError> {
        let slot = Rel32::new(distance + offset)?;
        Ok(vec![match usage {
            ConstantUse::Value(to) => asm::lgrl(to, slot),
            ConstantUse::Address(to) => asm::larl(to, slot),
        }])
    }

    fn call(form: CallForm, places: CallPlaces, callee: u64) -> Result<Vec<Insn>, OperandError> {
        Ok(match form {
            CallForm::Near => {
                vec![asm::nop(), asm::brasl(R14, Rel32::new(distance(places.site + 2, callee))?)]
            }
            CallForm::Far => {
                let slot = Rel32::new(distance(places.site, places.slot))?;
                vec![asm::lgrl(R14, slot), asm::basr(R14, R14)]
            }
        })
    }

    fn stub(_: CallPlaces) -> Result<Vec<Insn>, OperandError> {
        Ok(Vec::new())
    }

    fn near_callee(site: &[u8], places: CallPlaces) -> Option<u64> {
        let field = site.strip_prefix(asm::nop().bytes())?.last_chunk()?;
        let target = Rel32::decode(u32::from_be_bytes(*field).into());
        Some((places.site + 2).wrapping_add_signed(target.distance()))
    }
}
