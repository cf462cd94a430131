//! Moving linked code, and pointing its calls elsewhere. No offset in the blob changes.

use std::ops::Deref;

use guest_asm::{Arena, encode};

use crate::link::{best_call, check_alignment, entry, near_call, put, put_code};
use crate::{Blob, Call, CallForm, Callee, Error, InstalledBlob, Isa};

impl<I: Isa, M: Deref<Target = [u8]>> Blob<I, M> {
    fn entry(&self, callee: Callee) -> Result<u64, Error> {
        entry(callee, &self.tables.labels, self.address, self.memory.len())
    }

    /// The form that linking would give this call, if it went to `callee`.
    pub fn best_form(&self, call: Call, callee: Callee) -> Result<CallForm, Error> {
        let near =
            near_call::<I>(self.call_places(call), callee, self.entry(callee)?, self.options());
        Ok(near.map_or(CallForm::Far, |_| CallForm::Near))
    }
}

impl<I: Isa> Blob<I> {
    /// The blob as it would be at `address`, with each call going where `redirect` says.
    ///
    /// Branches and uses of constants are relative to the blob, so only calls need any work.
    pub fn moved(
        mut self,
        address: u64,
        mut redirect: impl FnMut(Call, Callee) -> Callee,
    ) -> Result<Self, Error> {
        check_alignment(address)?;
        let shift = address.wrapping_sub(self.address);
        for call in (0..self.tables.calls.len()).map(Call) {
            // The field of a near call means something only at the old address.
            let site = self.call_site(call);
            let (form, old) = self.read_call(&site);
            let callee = redirect(call, site.kind.at(old));
            let entry = entry(callee, &self.tables.labels, address, self.memory.len())?;
            let places = site.places.shifted(shift);
            put(&mut self.memory, self.tables.sections.slot(site.slot), &I::word_bytes(entry));
            match (form, near_call::<I>(places, callee, entry, self.options())) {
                (_, Some(near)) => put_code(&mut self.memory, site.offset, &near),
                (CallForm::Near, None) => {
                    put_code(&mut self.memory, site.offset, &I::call(CallForm::Far, places, entry)?)
                }
                (CallForm::Far, None) => {}
            }
            self.record_kind(call, callee);
        }
        Ok(Self { address, ..self })
    }

    /// Copies each blob to the address that it was linked for or moved to. See [`Arena::install`].
    pub fn install_all(
        blobs: Vec<Self>,
        arena: &mut Arena,
    ) -> Result<Vec<InstalledBlob<I>>, Error> {
        let images: Vec<_> = blobs.iter().map(|blob| (blob.address, &blob.memory[..])).collect();
        let pieces = arena.install(&images)?;
        let install = |(Self { address, tables, .. }, memory)| Blob { address, memory, tables };
        Ok(blobs.into_iter().zip(pieces).map(install).collect())
    }
}

impl<I: Isa> InstalledBlob<I> {
    /// Gives up the executable memory for a copy, which can be [`moved`](Blob::moved).
    pub fn uninstall(self) -> Blob<I> {
        Blob { address: self.address, memory: self.memory.to_vec(), tables: self.tables }
    }

    /// Points a call elsewhere while other threads may be running it.
    ///
    /// The slot is written first and the site second, each as one aligned word, so a thread finds
    /// the old callee or the new. An s390x site keeps its form, and refuses what that cannot reach.
    pub fn retarget(&mut self, call: Call, callee: Callee) -> Result<(), Error> {
        let (site, entry) = (self.call_site(call), self.entry(callee)?);
        let code = if I::SWITCHES_FORM_LIVE {
            best_call::<I>(site.places, callee, entry, self.options())?
        } else {
            I::call(self.call_form(call), site.places, entry)
                .map_err(|_| Error::NeedsOtherForm(entry))?
        };
        self.memory.patch(self.tables.sections.slot(site.slot), I::word_bytes(entry))?;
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
    /// A callee that is refused leaves the blob as it was.
    pub fn rebind(&mut self, call: Call, callee: Callee) -> Result<(), Error> {
        let (site, entry) = (self.call_site(call), self.entry(callee)?);
        let code = encode(&best_call::<I>(site.places, callee, entry, self.options())?);
        let slot = self.tables.sections.slot(site.slot);
        self.memory.rewrite([(slot, &I::word_bytes(entry)), (site.offset, &code)])?;
        self.record_kind(call, callee);
        Ok(())
    }
}
