//! Branches, constants and calls on ppc64le.
//!
//! A call is one `bl`, to the callee or to the site's own trampoline. The trampoline leaves the
//! callee's address in r12, from which compiled Rust and C functions find their TOC; it also
//! changes r0 and CTR. Constants are read through [`CONSTANTS_BASE`].

use guest_asm::ppc64le::{
    self as asm, AddressD, AddressDs, Base, Cr, Fpr, Gpr, R0, R12, R29, Rel14, Rel24,
};
use guest_asm::{Insn, OperandError, Target};

use crate::isa::distance;
use crate::{CallForm, CallPlaces, CodeBuffer, Isa, Reach, Slot};

/// Holds the address of the constant section once [`ConstantUse::Base`] has run. The ABI has
/// callees preserve it.
pub const CONSTANTS_BASE: Gpr = R29;

#[derive(Clone, Copy, Debug)]
pub struct Ppc64le;

#[derive(Clone, Copy, Debug)]
pub struct Condition(pub asm::Condition, pub Cr);

/// A load from beyond the first 32 KiB of the section changes r12.
#[derive(Clone, Copy, Debug)]
pub enum ConstantUse {
    Value(Gpr),
    Double(Fpr),
    /// Sets [`CONSTANTS_BASE`], whatever the slot. Changes r0.
    Base,
}

impl CodeBuffer<Ppc64le> {
    /// Loads a constant in code that keeps [`CONSTANTS_BASE`] across neither a label nor a call,
    /// and so may move during any call. The first load after either sets the base.
    pub fn load_constant(&mut self, usage: ConstantUse, slot: Slot) {
        if !self.follows_constant {
            self.use_constant(ConstantUse::Base, slot);
        }
        self.use_constant(usage, slot);
    }
}

/// Adds the high half of a distance from the start of the sequence, and gives the low half.
fn approach(register: Gpr, distance: i64) -> Result<(Vec<Insn>, i16), OperandError> {
    // `link_next` is the second instruction, and yields the address of the third.
    let (high, low) = asm::split_offset(distance - 8)?;
    let code = vec![
        asm::mflr(R0),
        asm::link_next(),
        asm::mflr(register),
        asm::mtlr(R0),
        asm::addis(register, Base::new(register)?, high),
    ];
    Ok((code, low))
}

impl Isa for Ppc64le {
    const TARGET: Target = Target::Ppc64le;
    const CACHE_LINE: usize = 128;
    const CALL_SIZE: usize = 4;
    const STUB_SIZE: usize = 32;
    const SWITCHES_FORM_LIVE: bool = true;
    const NEAR_CALLS_NATIVE: bool = false;

    type Condition = Condition;
    type ConstantUse = ConstantUse;
    /// The section starts the blob, so there is nothing to record.
    type ConstantsRecord = ();

    fn place_constants(size: usize) -> ((), usize) {
        ((), size.next_multiple_of(Self::CACHE_LINE))
    }

    fn constants_offset((): ()) -> usize {
        0
    }

    fn nop() -> Insn {
        asm::nop()
    }

    fn word_bytes(value: u64) -> [u8; 8] {
        value.to_le_bytes()
    }

    fn word_from(bytes: [u8; 8]) -> u64 {
        u64::from_le_bytes(bytes)
    }

    fn branch(
        when: Option<Condition>,
        reach: Reach,
        distance: i64,
    ) -> Result<Vec<Insn>, OperandError> {
        Ok(match (when, reach) {
            (None, _) => vec![asm::b(Rel24::new(distance)?)],
            (Some(Condition(when, field)), Reach::Short) => {
                vec![asm::bc(when, field, Rel14::new(distance)?)]
            }
            (Some(Condition(when, field)), Reach::Long) => {
                vec![asm::bc(!when, field, Rel14::of::<8>()), asm::b(Rel24::new(distance - 4)?)]
            }
        })
    }

    fn constant(usage: ConstantUse, distance: i64, offset: i64) -> Result<Vec<Insn>, OperandError> {
        let (high, low) = asm::split_offset(offset)?;
        let section = Base::new(CONSTANTS_BASE)?;
        let (mut code, base) = match high {
            0 => (Vec::new(), CONSTANTS_BASE),
            _ => (vec![asm::addis(R12, section, high)], R12),
        };
        match usage {
            ConstantUse::Value(to) => code.push(asm::ld(to, AddressDs::new(base, low.into())?)),
            ConstantUse::Double(to) => code.push(asm::lfd(to, AddressD::new(base, low.into())?)),
            ConstantUse::Base => {
                let low;
                (code, low) = approach(CONSTANTS_BASE, distance)?;
                code.push(asm::addi(CONSTANTS_BASE, section, low));
            }
        }
        Ok(code)
    }

    fn call(form: CallForm, places: CallPlaces, callee: u64) -> Result<Vec<Insn>, OperandError> {
        let target = match form {
            CallForm::Near => callee,
            CallForm::Far => places.stub,
        };
        Ok(vec![asm::bl(Rel24::new(distance(places.site, target))?)])
    }

    fn stub(places: CallPlaces) -> Result<Vec<Insn>, OperandError> {
        let (mut code, low) = approach(R12, distance(places.stub, places.slot))?;
        code.extend([asm::ld(R12, AddressDs::new(R12, low.into())?), asm::mtctr(R12), asm::bctr()]);
        Ok(code)
    }

    fn near_callee(site: &[u8], places: CallPlaces) -> Option<u64> {
        let target = Rel24::decode((u32::from_le_bytes(*site.first_chunk()?) >> 2).into());
        Some(places.site.wrapping_add_signed(target.distance())).filter(|&it| it != places.stub)
    }
}
