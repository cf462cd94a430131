//! One encoded instruction and its text.

use std::fmt;

use crate::Target;
use crate::operand::Operand;

const MOST_OPERANDS: usize = 6;

/// An encoded instruction. `Display` gives it in GNU assembler syntax, with a pc-relative
/// operand as `.+N`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Insn {
    bytes: [u8; 6],
    size: u8,
    mnemonic: &'static str,
    operands: [Option<Operand>; MOST_OPERANDS],
}

impl Insn {
    pub(crate) fn new(
        target: Target,
        bits: u64,
        mnemonic: &'static str,
        given: &[Operand],
    ) -> Self {
        let (size, in_memory) = match target {
            Target::Ppc64le => (4, bits.to_le_bytes()),
            Target::S390x => {
                // No opcode in the tables starts with a zero byte, so the width gives the size.
                let size = 8 - bits.leading_zeros() as u8 / 8;
                (size, (bits << (64 - 8 * size)).to_be_bytes())
            }
        };
        let [bytes @ .., _, _] = in_memory;
        let mut operands = [None; MOST_OPERANDS];
        for (index, operand) in given.iter().enumerate() {
            operands[index] = Some(*operand);
        }
        Self { bytes, size, mnemonic, operands }
    }

    /// The instruction in memory order.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.size()]
    }

    pub fn size(&self) -> usize {
        self.size.into()
    }

    /// The mnemonic without any condition suffix.
    pub fn mnemonic(&self) -> &'static str {
        self.mnemonic
    }
}

impl fmt::Display for Insn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands = self.operands.iter().flatten();
        let is_suffix = |operand: &&Operand| matches!(operand, Operand::Suffix(_));
        f.write_str(self.mnemonic)?;
        for suffix in operands.clone().filter(is_suffix) {
            suffix.fmt(f)?;
        }
        for (index, operand) in operands.filter(|it| !is_suffix(it)).enumerate() {
            write!(f, "{}{operand}", if index == 0 { ' ' } else { ',' })?;
        }
        Ok(())
    }
}

impl fmt::Debug for Insn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The bytes of a sequence, in memory order.
pub fn encode(code: &[Insn]) -> Vec<u8> {
    code.iter().flat_map(Insn::bytes).copied().collect()
}

/// The text of a sequence, one instruction a line.
pub fn listing(code: &[Insn]) -> String {
    code.iter().map(|insn| format!("{insn}\n")).collect()
}
