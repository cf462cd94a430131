//! The instruction sequences, apart from their constants so that a compiler can hoist those.
//!
//! Every sequence is straight-line, loads no data, looks only at the low byte of its source, and
//! leaves 0 or 1 in all 64 bits of its destination.

use guest_asm::ppc64le::{self as ppc, CR0, CR1, CrBit, Flag};
use guest_asm::{Insn, Target, Unsigned, s390x};

use crate::{Predicate, Variant};

/// One test against one constant register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// POWER9: the constant holds the bounds of one range.
    Range,
    /// POWER9: the constant holds the bounds of two ranges.
    TwoRanges,
    /// POWER9: each byte of the constant is a member.
    Bytes,
    /// The constant has a bit for each of the 64 values from `first`.
    Window { first: u8 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence {
    variant: Variant,
    stages: Vec<Stage>,
    constants: Vec<u64>,
}

impl Sequence {
    pub fn new(predicate: Predicate, variant: Variant) -> Self {
        let stages = match variant {
            Variant::S390x => quarters(predicate),
            Variant::Power8 => sliding_windows(predicate),
            Variant::Power9 => byte_compares(predicate),
        };
        let (stages, constants) = stages.into_iter().unzip();
        Self { variant, stages, constants }
    }

    /// The values that the sequence expects in registers. It leaves them unchanged.
    pub fn constants(&self) -> &[u64] {
        &self.constants
    }

    /// How many scratch registers the sequence needs.
    pub fn temps(&self) -> usize {
        match self.variant {
            Variant::Power8 => self.stages.len().min(2),
            Variant::S390x | Variant::Power9 => 0,
        }
    }

    /// Clobbers cr0 and cr1. `dst` is written last, so it may be any register.
    ///
    /// # Panics
    /// If the sequence is for s390x, the registers are too few, or `src` is r0 on POWER8.
    pub fn emit_ppc64le(
        &self,
        dst: ppc::Gpr,
        src: ppc::Gpr,
        constants: &[ppc::Gpr],
        temps: &[ppc::Gpr],
    ) -> Vec<Insn> {
        assert_eq!(self.variant.target(), Target::Ppc64le);
        let mut code = Vec::new();
        for (index, &stage) in self.stages.iter().enumerate() {
            // The first stage leaves its answer where the later ones add theirs.
            let (constant, later) = (constants[index], index > 0);
            let field = if later { CR1 } else { CR0 };
            match stage {
                Stage::Range => code.push(ppc::cmprb(field, Unsigned::of::<0>(), src, constant)),
                Stage::TwoRanges => {
                    code.push(ppc::cmprb(field, Unsigned::of::<1>(), src, constant))
                }
                Stage::Bytes => code.push(ppc::cmpeqb(field, src, constant)),
                Stage::Window { first } => {
                    let temp = temps[usize::from(later)];
                    let mut index = src;
                    if first != 0 {
                        let src = ppc::Base::new(src).expect("the source is not r0");
                        code.push(ppc::addi(temp, src, -i16::from(first)));
                        index = temp;
                    }
                    code.push(ppc::bpermd(temp, index, constant));
                }
            }
            if later {
                // A match sets GT, not EQ.
                let [so_far, this] = [CR0, CR1].map(|field| CrBit(field, Flag::Gt));
                code.push(match stage {
                    Stage::Window { .. } => ppc::or(temps[0], temps[0], temps[1]),
                    _ => ppc::cror(so_far, so_far, this),
                });
            }
        }
        code.push(match self.variant {
            Variant::Power9 => ppc::setb(dst, CR0),
            _ => ppc::clrldi(dst, temps[0], Unsigned::of::<63>()),
        });
        code
    }

    /// Clobbers the condition code.
    ///
    /// # Panics
    /// If the sequence is for POWER, the registers are too few, `src` is r0, or `dst` is an input.
    pub fn emit_s390x(
        &self,
        dst: s390x::Gpr,
        src: s390x::Gpr,
        constants: &[s390x::Gpr],
    ) -> Vec<Insn> {
        assert_eq!(self.variant, Variant::S390x);
        assert!(dst != src && !constants.contains(&dst), "{dst} is also an input");
        // Testing two adjacent bits gives their value as the condition code: here, the quarter.
        let mut code = vec![s390x::lghi(dst, 0), s390x::tmll(src, 0xC0)];
        for (index, stage) in self.stages.iter().enumerate() {
            let Stage::Window { first } = stage else {
                unreachable!("s390x has only windows");
            };
            let quarter = s390x::Mask::new(8 >> (first / 64)).expect("one condition code");
            code.push(s390x::locgr(quarter, dst, constants[index]));
        }
        let count = s390x::Based20::new(src, 0).expect("the source is not r0");
        code.push(s390x::srlg(dst, dst, count));
        code.push(s390x::risbg(dst, dst, Unsigned::of::<63>(), 128 + 63, Unsigned::of::<0>()));
        code
    }

    /// The sequence with its constants and a return: an `extern "C" fn(u8) -> bool`.
    pub fn function(&self) -> Vec<Insn> {
        let values = self.constants.iter().map(|&value| value as i64);
        let mut code = Vec::new();
        match self.variant.target() {
            Target::S390x => {
                use s390x::{R1, R2, R3, R4, R5, R14};
                let registers = [R3, R4, R5];
                code.extend(
                    values.zip(registers).flat_map(|(value, to)| s390x::load_constant(to, value)),
                );
                code.push(s390x::lgr(R1, R2));
                code.extend(self.emit_s390x(R2, R1, &registers));
                code.push(s390x::br(R14));
            }
            Target::Ppc64le => {
                use ppc::{R3, R4, R5, R6, R7, R8};
                let registers = [R4, R5, R6];
                code.extend(
                    values.zip(registers).flat_map(|(value, to)| ppc::load_constant(to, value)),
                );
                code.extend(self.emit_ppc64le(R3, R3, &registers, &[R7, R8]));
                code.push(ppc::blr());
            }
        }
        code
    }
}

/// The aligned windows that have a member.
fn quarters(predicate: Predicate) -> Vec<(Stage, u64)> {
    let all = [0, 64, 128, 192].map(|first| (Stage::Window { first }, predicate.window(first)));
    all.into_iter().filter(|&(_, bits)| bits != 0).collect()
}

/// The fewest windows that cover the members, with the bits in the order that `bpermd` counts.
fn sliding_windows(predicate: Predicate) -> Vec<(Stage, u64)> {
    let last_member = |through: u8| (0..=through).rev().find(|&byte| predicate.test_latin1(byte));
    let mut stages = Vec::new();
    let mut uncovered = last_member(u8::MAX);
    // Going downwards ends on a window at zero where one will do, which needs no subtraction.
    while let Some(last) = uncovered {
        let first = last.saturating_sub(63);
        stages.push((Stage::Window { first }, predicate.window(first).reverse_bits()));
        uncovered = first.checked_sub(1).and_then(last_member);
    }
    stages
}

/// Every constant is a sign-extended word, which takes at most two instructions to form.
fn byte_compares(predicate: Predicate) -> Vec<(Stage, u64)> {
    let word = |bytes| i64::from(i32::from_le_bytes(bytes)) as u64;
    let (singles, ranges): (Vec<_>, Vec<_>) =
        predicate.ranges().iter().partition(|(low, high)| low == high);
    let range_stages = ranges.rchunks(2).map(|chunk: &[(u8, u8)]| match *chunk {
        [(low, high)] => (Stage::Range, word([low, high, 0, 0])),
        [(low1, high1), (low2, high2)] => (Stage::TwoRanges, word([low1, high1, low2, high2])),
        _ => unreachable!("a chunk has one or two ranges"),
    });
    let byte_stages = singles.chunks(4).map(|chunk| {
        // Only lower case has lone members. Sign extension adds 0xFF to them, which is one too.
        let constant = word([0, 1, 2, 3].map(|index| chunk[index % chunk.len()].0));
        assert!(constant.to_le_bytes().iter().all(|&byte| predicate.test_latin1(byte)));
        (Stage::Bytes, constant)
    });
    range_stages.chain(byte_stages).collect()
}
