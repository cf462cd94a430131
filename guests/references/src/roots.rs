//! How the mutator hands its references to a collector.

use crate::Ref;

/// The references that the mutator holds outside the heap.
pub trait Roots {
    /// Presents each slot once, and keeps what the visitor leaves in it. One safepoint may call
    /// this several times.
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref));
}

impl Roots for () {
    fn visit(&mut self, _: &mut dyn FnMut(&mut Ref)) {}
}

impl Roots for Ref {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        visitor(self);
    }
}

impl<T: Roots> Roots for [T] {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        for roots in self {
            roots.visit(visitor);
        }
    }
}

impl<T: Roots, const N: usize> Roots for [T; N] {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        self[..].visit(visitor);
    }
}

impl<T: Roots> Roots for Vec<T> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        self[..].visit(visitor);
    }
}

impl<T: Roots + ?Sized> Roots for &mut T {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        (**self).visit(visitor);
    }
}

impl<A: Roots, B: Roots> Roots for (A, B) {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        self.0.visit(visitor);
        self.1.visit(visitor);
    }
}
