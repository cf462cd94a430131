//! What the CPU offers, as the kernel reports it.

use guest_asm::Target;
use nix::libc::{AT_HWCAP, AT_HWCAP2, c_ulong, getauxval};

const PPC_FEATURE_HAS_VSX: c_ulong = 0x80;
const PPC_FEATURE2_ARCH_3_00: c_ulong = 0x0080_0000;
const HWCAP_S390_VXRS: c_ulong = 1 << 11;

/// A family of instruction sequences for the predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variant {
    S390x,
    Power8,
    /// `cmprb`, `cmpeqb` and `setb`, on POWER9 and later.
    Power9,
}

impl Variant {
    pub const ALL: [Self; 3] = [Self::S390x, Self::Power8, Self::Power9];

    /// The best variant that this process can execute.
    pub fn host() -> Option<Self> {
        Some(match Target::NATIVE? {
            Target::S390x => Self::S390x,
            Target::Ppc64le if has(AT_HWCAP2, PPC_FEATURE2_ARCH_3_00) => Self::Power9,
            Target::Ppc64le => Self::Power8,
        })
    }

    pub fn target(self) -> Target {
        match self {
            Self::S390x => Target::S390x,
            Self::Power8 | Self::Power9 => Target::Ppc64le,
        }
    }
}

impl std::fmt::Display for Variant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::S390x => "s390x",
            Self::Power8 => "power8",
            Self::Power9 => "power9",
        })
    }
}

/// The target of this process, if its CPU has VSX or the vector facility.
pub(crate) fn vector_target() -> Option<Target> {
    Target::NATIVE.filter(|target| match target {
        Target::S390x => has(AT_HWCAP, HWCAP_S390_VXRS),
        Target::Ppc64le => has(AT_HWCAP, PPC_FEATURE_HAS_VSX),
    })
}

fn has(entry: c_ulong, feature: c_ulong) -> bool {
    // SAFETY: it only reads the auxiliary vector, and gives zero for a missing entry.
    unsafe { getauxval(entry) & feature != 0 }
}
