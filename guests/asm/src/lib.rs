//! s390x and ppc64le encoders, and executable memory.
//!
//! Each instruction is a function from operands to an [`Insn`]. Operand types know their range,
//! so an encoder can neither fail nor truncate. Encoding and listing work on any host.
//!
//! ```
//! use guest_asm::s390x::{self, R2, R3, R14};
//!
//! let add = [s390x::agr(R2, R3), s390x::br(R14)];
//! assert_eq!(guest_asm::encode(&add), [0xB9, 0x08, 0x00, 0x23, 0x07, 0xFE]);
//! assert_eq!(guest_asm::listing(&add), "agr %r2,%r3\nbr %r14\n");
//! ```

pub mod icache;
mod insn;
mod mapping;
mod memory;
mod operand;
pub mod ppc64le;
pub mod s390x;
mod table;

use std::fmt;

pub use insn::{Insn, encode, listing};
pub use memory::{Arena, ExecutableMemory, MemoryError, WritableMemory};
pub use operand::{OperandError, Relative, Unsigned};

/// An instruction set, with the byte order and ABI that Linux uses on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    S390x,
    Ppc64le,
}

impl Target {
    pub const ALL: [Self; 2] = [Self::S390x, Self::Ppc64le];

    /// The target whose code this process can execute.
    pub const NATIVE: Option<Self> = if cfg!(target_arch = "s390x") {
        Some(Self::S390x)
    } else if cfg!(all(target_arch = "powerpc64", target_endian = "little")) {
        Some(Self::Ppc64le)
    } else {
        None
    };

    /// Every instruction that has an encoder, several times over with operands at the ends of
    /// their ranges.
    pub fn samples(self) -> Vec<Insn> {
        match self {
            Self::S390x => s390x::samples(),
            Self::Ppc64le => ppc64le::samples(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::S390x => "s390x",
            Self::Ppc64le => "ppc64le",
        })
    }
}
