//! The text of a buffer, as it would be linked.

use std::fmt;

use guest_asm::Insn;

use crate::buffer::Piece;
use crate::link::Layout;
use crate::{CodeBuffer, Error, Isa, Options};

/// An instruction or a comment, at an offset from the start of the blob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub offset: usize,
    pub text: String,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:06x}  {}", self.offset, self.text)
    }
}

impl<I: Isa> CodeBuffer<I> {
    /// The code section of [`link`](Self::link) with the same arguments.
    pub fn listing(&self, address: u64, options: Options) -> Result<Vec<Line>, Error> {
        let layout = Layout::new(self, options)?;
        let mut lines = Vec::new();
        for (piece, &placed) in self.pieces.iter().zip(&layout.placed) {
            let offset = placed.offset;
            if placed.padded {
                list(&mut lines, offset - I::nop().size(), &[I::nop()]);
            }
            match piece {
                Piece::Plain(run) => list(&mut lines, offset, run),
                Piece::Copied(bytes) => {
                    lines.push(Line { offset, text: format!("# {} bytes", bytes.len()) })
                }
                Piece::Comment(text) => lines.push(Line { offset, text: format!("# {text}") }),
                _ => list(&mut lines, offset, &layout.resolve(address, piece, placed)?),
            }
        }
        Ok(lines)
    }
}

fn list(lines: &mut Vec<Line>, mut offset: usize, code: &[Insn]) {
    for insn in code {
        lines.push(Line { offset, text: format!("    {insn}") });
        offset += insn.size();
    }
}
