//! Java's `isDigit`, `isLowerCase`, `isUpperCase` and `isWhitespace` as generated machine code.
//!
//! [`Predicate`] is the portable definition. [`Sequence`] is the lowering that a compiler inlines.
//! [`Characters`] and [`Slices`] generate callable code for the CPU they find themselves on.
//!
//! ```
//! use guest_intrinsics::{Characters, Predicate, Slices};
//!
//! let characters = Characters::new(None)?;
//! assert!(characters.test(Predicate::LowerCase, 0xB5));
//! assert_eq!(Slices::new()?.find(Predicate::Digit, b"route 66"), Some(6));
//! # Ok::<(), guest_intrinsics::Error>(())
//! ```

mod characters;
mod cpu;
mod kernels;
mod predicate;
mod sequence;
mod slices;

pub use characters::Characters;
pub use cpu::Variant;
pub use predicate::{Predicate, is_digit_by_range};
pub use sequence::Sequence;
pub use slices::Slices;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "UseCharacterCompareIntrinsics needs an s390x or ppc64le machine; leave the flag unset"
    )]
    NoIntrinsics,
    #[error(transparent)]
    Memory(#[from] guest_asm::MemoryError),
}
