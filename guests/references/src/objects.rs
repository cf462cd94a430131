//! Memory seen as objects, without barriers. The mutator and the marker share this view.

use crate::classes::Shape;
use crate::layout::{CLASS_OFFSET, ELEMENTS_OFFSET, LENGTH_OFFSET};
use crate::memory::Memory;
use crate::{ClassId, Classes, Kind, Obj, Ref, RefWidth, ReferenceKind};
use crate::{address_of, compress, decompress};

#[derive(Debug)]
pub struct Objects {
    pub memory: Memory,
    pub classes: Classes,
}

impl Objects {
    #[inline]
    pub fn class(&self, obj: Obj) -> ClassId {
        ClassId::from_raw(self.memory.load32(obj.slot(CLASS_OFFSET)))
    }

    #[inline]
    pub fn length(&self, obj: Obj) -> u32 {
        self.memory.load32(obj.slot(LENGTH_OFFSET))
    }

    pub fn write_header(&self, obj: Obj, class: ClassId, length: u32) {
        self.memory.store32(obj.slot(CLASS_OFFSET), class.raw());
        self.memory.store32(obj.slot(LENGTH_OFFSET), length);
    }

    pub fn size(&self, obj: Obj) -> u64 {
        let class = self.class(obj);
        match self.classes.shape(class) {
            Shape::Instance { size, .. } => u64::from(*size),
            Shape::Array(_) => self.classes.array_size(class, self.length(obj)),
        }
    }

    #[inline]
    pub fn reference_kind(&self, obj: Obj) -> Option<ReferenceKind> {
        self.classes.reference_kind(self.class(obj))
    }

    #[inline]
    pub fn load_ref(&self, slot: u64) -> Ref {
        match self.classes.width() {
            RefWidth::Compressed => decompress(self.memory.load32(slot)),
            RefWidth::Full => Obj::from_address(self.memory.load64(slot)),
        }
    }

    #[inline]
    pub fn store_ref(&self, slot: u64, value: Ref) {
        match self.classes.width() {
            RefWidth::Compressed => self.memory.store32(slot, compress(value)),
            RefWidth::Full => self.memory.store64(slot, address_of(value)),
        }
    }

    /// Visits the address of every reference in `obj` other than a referent.
    pub fn strong_slots(&self, obj: Obj, mut visit: impl FnMut(u64)) {
        match self.classes.shape(self.class(obj)) {
            Shape::Instance { strong, .. } => {
                for &offset in strong {
                    visit(obj.slot(offset));
                }
            }
            Shape::Array(Kind::Ref) => {
                let stride = u64::from(Kind::Ref.size(self.classes.width()));
                for index in 0..u64::from(self.length(obj)) {
                    visit(obj.slot(ELEMENTS_OFFSET) + index * stride);
                }
            }
            Shape::Array(_) => {}
        }
    }
}
