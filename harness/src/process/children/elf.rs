//! Tells by its header which architecture a program is for.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use xarch_images::{Arch, Endian};

const BYTE_ORDER_AT: usize = 5;
const MACHINE_AT: usize = 18;
type Start = [u8; MACHINE_AT + 2];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ElfKind {
    machine: u16,
    endian: Endian,
}

impl ElfKind {
    /// No real program is of this kind.
    pub(super) const NONE: ElfKind = ElfKind { machine: u16::MAX, endian: Endian::Big };

    pub fn of(arch: &Arch) -> ElfKind {
        ElfKind { machine: arch.elf_machine, endian: arch.endian }
    }

    /// How such a program begins, and which of those bits count.
    pub(super) fn magic_and_mask(self) -> (Start, Start) {
        let (byte_order, machine) = match self.endian {
            Endian::Big => (2, self.machine.to_be_bytes()),
            Endian::Little => (1, self.machine.to_le_bytes()),
        };
        let (mut magic, mut mask) = (Start::default(), Start::default());
        let fields: [(usize, &[u8]); 3] =
            [(0, b"\x7fELF"), (BYTE_ORDER_AT, &[byte_order]), (MACHINE_AT, &machine)];
        for (offset, bytes) in fields {
            magic[offset..][..bytes.len()].copy_from_slice(bytes);
            mask[offset..][..bytes.len()].fill(0xff);
        }
        (magic, mask)
    }

    pub fn fits(self, program: &Path) -> bool {
        let (magic, mask) = self.magic_and_mask();
        let mut start = Start::default();
        program.is_file()
            && File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && (0..start.len()).all(|at| start[at] & mask[at] == magic[at])
    }
}
