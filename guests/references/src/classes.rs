//! The shapes of objects. A compiler can lay out classes without having a heap.

use std::cmp::Reverse;

use crate::layout::{
    ELEMENTS_OFFSET, HEAD_OFFSET, NEXT_OFFSET, OBJECT_ALIGNMENT, QUEUE_OFFSET, TIMESTAMP_OFFSET,
};

/// How references are stored in objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RefWidth {
    #[default]
    Compressed,
    Full,
}

/// What a field or an array element holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    I8,
    I16,
    U16,
    I32,
    I64,
    F32,
    F64,
    Ref,
}

impl Kind {
    pub const fn size(self, width: RefWidth) -> u32 {
        match (self, width) {
            (Kind::I8, _) => 1,
            (Kind::I16 | Kind::U16, _) => 2,
            (Kind::I32 | Kind::F32, _) | (Kind::Ref, RefWidth::Compressed) => 4,
            (Kind::I64 | Kind::F64, _) | (Kind::Ref, RefWidth::Full) => 8,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ReferenceKind {
    Soft,
    Weak,
    Phantom,
}

impl ReferenceKind {
    /// Strongest first.
    pub const ALL: [Self; 3] = [Self::Soft, Self::Weak, Self::Phantom];
}

/// The first word of an object. Zero is no class, so that unused memory is never an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(u32);

impl ClassId {
    pub const OBJECT: Self = Self(1);
    pub const QUEUE: Self = Self(2);

    pub const fn reference(kind: ReferenceKind) -> Self {
        Self(3 + kind as u32)
    }

    pub const fn from_raw(raw: u32) -> Self {
        Self(raw)
    }

    pub const fn raw(self) -> u32 {
        self.0
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Instance {
        size: u32,
        /// Offsets of the reference fields, without a referent.
        strong: Vec<u32>,
        reference: Option<ReferenceKind>,
    },
    Array(Kind),
}

/// Every class of one program.
#[derive(Clone, Debug)]
pub struct Classes {
    width: RefWidth,
    shapes: Vec<Shape>,
}

impl Classes {
    /// The built-in classes, in the order of their ids.
    pub fn new(width: RefWidth) -> Self {
        let instance = |size, strong: &[u32], reference| Shape::Instance {
            size,
            strong: strong.to_vec(),
            reference,
        };
        let mut shapes = vec![
            instance(ELEMENTS_OFFSET, &[], None),
            instance(HEAD_OFFSET + 8, &[HEAD_OFFSET], None),
        ];
        shapes.extend(ReferenceKind::ALL.map(|kind| {
            let last_field = match kind {
                ReferenceKind::Soft => TIMESTAMP_OFFSET,
                ReferenceKind::Weak | ReferenceKind::Phantom => NEXT_OFFSET,
            };
            instance(last_field + 8, &[QUEUE_OFFSET, NEXT_OFFSET], Some(kind))
        }));
        Self { width, shapes }
    }

    pub fn width(&self) -> RefWidth {
        self.width
    }

    /// Defines a class, and returns the offset of each field in the order given.
    pub fn define_instance(&mut self, fields: &[Kind]) -> (ClassId, Vec<u32>) {
        // Widest first aligns every field without padding.
        let mut order: Vec<usize> = (0..fields.len()).collect();
        order.sort_by_key(|&field| Reverse(fields[field].size(self.width)));
        let mut offsets = vec![0; fields.len()];
        let mut strong = Vec::new();
        let mut end = ELEMENTS_OFFSET;
        for field in order {
            offsets[field] = end;
            if fields[field] == Kind::Ref {
                strong.push(end);
            }
            end += fields[field].size(self.width);
        }
        let class = self.define(Shape::Instance {
            size: end.next_multiple_of(OBJECT_ALIGNMENT),
            strong,
            reference: None,
        });
        (class, offsets)
    }

    /// Defines an array class, distinct from any other with the same elements.
    pub fn define_array(&mut self, element: Kind) -> ClassId {
        self.define(Shape::Array(element))
    }

    pub fn instance_size(&self, class: ClassId) -> u64 {
        match self.shape(class) {
            Shape::Instance { size, .. } => u64::from(*size),
            Shape::Array(_) => panic!("{class:?} is an array class"),
        }
    }

    pub fn array_size(&self, class: ClassId, length: u32) -> u64 {
        let Shape::Array(element) = self.shape(class) else {
            panic!("{class:?} is not an array class");
        };
        let elements = u64::from(length) * u64::from(element.size(self.width));
        (u64::from(ELEMENTS_OFFSET) + elements).next_multiple_of(OBJECT_ALIGNMENT.into())
    }

    #[inline]
    pub fn reference_kind(&self, class: ClassId) -> Option<ReferenceKind> {
        match self.shape(class) {
            Shape::Instance { reference, .. } => *reference,
            Shape::Array(_) => None,
        }
    }

    #[inline]
    pub(crate) fn contains(&self, class: ClassId) -> bool {
        class.0 != 0 && class.0 as usize <= self.shapes.len()
    }

    #[inline]
    pub(crate) fn shape(&self, class: ClassId) -> &Shape {
        assert!(
            self.contains(class),
            "{:#x} is no class: a reference was probably kept across a safepoint without being a root",
            class.0
        );
        &self.shapes[class.0 as usize - 1]
    }

    fn define(&mut self, shape: Shape) -> ClassId {
        self.shapes.push(shape);
        ClassId(self.shapes.len() as u32)
    }
}
