//! A managed heap in raw memory, with weak, soft and phantom references.
//!
//! One mutator thread owns a [`Heap`]. Calls that take [`Roots`] are safepoints: they may collect,
//! and afterwards only the references that were handed over as roots are still valid. Compiled code
//! works on the same heap through [`layout`] and [`MutatorState`].
//!
//! ```
//! use guest_references::{ClassId, Classes, Config, Heap, RefWidth, ReferenceKind};
//!
//! let mut heap = Heap::new(Config::default(), Classes::new(RefWidth::Compressed))?;
//! let mut roots = [None, None];
//! roots[0] = Some(heap.new_instance(ClassId::OBJECT, &mut roots)?);
//! roots[1] = Some(heap.new_reference(ReferenceKind::Weak, roots[0], None, &mut roots)?);
//! assert!(heap.refers_to(roots[1].unwrap(), roots[0]));
//!
//! roots[0] = None;
//! heap.collect(&mut roots);
//! assert!(heap.refers_to(roots[1].unwrap(), None));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arena;
mod classes;
mod collector;
mod concurrent;
mod config;
mod copying;
mod discovery;
mod free_list;
mod heap;
pub mod layout;
mod memory;
mod objects;
mod reference;
mod roots;
mod verify;

/// What the marker's protocol synchronises with. The model check substitutes its own.
mod sync {
    pub use std::sync::{Condvar, Mutex, MutexGuard};
}

pub use classes::{ClassId, Classes, Kind, RefWidth, ReferenceKind};
pub use collector::{Command, ControlError};
pub use concurrent::Breakpoint;
pub use config::{CollectorKind, Config, TimeSource, UnknownName};
pub use heap::{Heap, OutOfMemory};
pub use layout::{MutatorState, Obj, Ref, address_of, compress, decompress};
pub use roots::Roots;
pub use verify::Corruption;
