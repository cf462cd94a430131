//! The vector loops behind [`Slices`](crate::Slices).
//!
//! A set of bytes is a 256-bit map, which two vector registers hold. For sixteen bytes at once, a
//! permute by `byte >> 3` fetches the map's byte, and a shift by `byte`, which uses only its low
//! three bits, brings the answer to the lowest bit. So the same code serves every predicate.

use guest_asm::{Insn, Relative, Target, Unsigned, ppc64le as ppc, s390x};

use crate::Predicate;

pub const BLOCK: usize = 16;
/// Counting keeps a byte-sized sum in each lane.
pub const MOST_COUNTED_BLOCKS: usize = u8::MAX as usize;

/// Takes at least one block.
pub type Kernel = unsafe extern "C" fn(*const [u8; BLOCK], usize, &Bitmap) -> usize;

#[derive(Clone, Copy, Debug)]
pub enum Task {
    /// Returns the number of members.
    Count,
    /// Returns the address of the first block with a member, or the end.
    Find,
}

#[derive(Debug)]
#[repr(C, align(16))]
pub struct Bitmap([u64; 4]);

impl Bitmap {
    /// Both targets load doublewords in native order, and number bytes from the top of each.
    pub fn new(predicate: Predicate) -> Self {
        Self([0, 64, 128, 192].map(|first| predicate.window(first).swap_bytes()))
    }
}

pub fn kernel(target: Target, task: Task) -> Vec<Insn> {
    match target {
        Target::S390x => s390x_kernel(task),
        Target::Ppc64le => ppc64le_kernel(task),
    }
}

/// From the end of `body` to its start.
fn back_over<const BITS: u32, const UNIT: i64>(body: &[Insn]) -> Relative<BITS, UNIT> {
    let size: usize = body.iter().map(Insn::size).sum();
    Relative::new(-(size as i64)).expect("the loop is short")
}

fn s390x_kernel(task: Task) -> Vec<Insn> {
    use s390x::*;
    let (data, blocks, bitmap) = (R2, R3, R4);
    let [map_low, map_high, ones, zeros, sums, bytes, bits] = [V0, V1, V2, V3, V4, V5, V6];
    let at = |base, offset| Indexed12::new(base, offset).expect("a small offset");
    let number = |value| Based12::absolute(value).expect("a small number");

    let mut code = vec![vl(map_low, at(bitmap, 0)), vl(map_high, at(bitmap, 16)), vrepib(ones, 1)];
    let mut body = vec![
        vl(bytes, at(data, 0)),
        vesrlb(bits, bytes, number(3)),
        vperm(bits, map_low, map_high, bits),
        vesrlvb(bits, bits, bytes),
    ];
    let mut result = Vec::new();
    match task {
        Task::Count => {
            code.extend([vrepib(zeros, 0), vrepib(sums, 0)]);
            body.extend([vn(bits, bits, ones), vab(sums, sums, bits)]);
            result.extend([
                vsumb(sums, sums, zeros),
                vsumqf(sums, sums, zeros),
                vlgvg(R2, sums, number(1)),
            ]);
        }
        // Leaves over this branch, the step and the loop's own branch.
        Task::Find => body.extend([vtm(bits, ones), brc(Mask::NOT_EQUAL, Rel16::of::<12>())]),
    }
    body.push(aghi(data, BLOCK as i16));
    body.push(brctg(blocks, back_over(&body)));
    [code, body, result, vec![br(R14)]].concat()
}

fn ppc64le_kernel(task: Task) -> Vec<Insn> {
    use ppc::*;
    let (data, blocks, bitmap) = (R3, R4, R5);
    let [map_low, map_high, ones, zeros, sums, bytes, bits, threes] =
        [V0, V1, V2, V3, V4, V5, V6, V7];
    let base = |register| Base::new(register).expect("an argument register");
    let load = |to, from| lxvd2x(Vsr(to), Base::ZERO, from);

    let mut code = vec![
        load(map_low, bitmap),
        addi(bitmap, base(bitmap), 16),
        load(map_high, bitmap),
        vspltisb(zeros, Unsigned::of::<0>()),
        vspltisb(ones, Unsigned::of::<1>()),
        vspltisb(threes, Unsigned::of::<3>()),
        mtctr(blocks),
    ];
    let mut body = vec![
        load(bytes, data),
        vsrb(bits, bytes, threes),
        vperm(bits, map_low, map_high, bits),
        vsrb(bits, bits, bytes),
        vand(bits, bits, ones),
    ];
    let mut result = Vec::new();
    match task {
        Task::Count => {
            code.push(vspltisb(sums, Unsigned::of::<0>()));
            body.push(vaddubm(sums, sums, bits));
            result.extend([
                vsum4ubs(sums, sums, zeros),
                vsumsws(sums, sums, zeros),
                vsldoi(sums, sums, zeros, Unsigned::of::<8>()),
                mfvrd(R3, Vsr(sums)),
            ]);
        }
        // Leaves over this branch, the step and the loop's own branch.
        Task::Find => body.extend([
            vcmpequb(bits, bits, zeros),
            bc(Condition::Clear(Flag::Lt), CR6, Rel14::of::<12>()),
        ]),
    }
    body.push(addi(data, base(data), BLOCK as i16));
    body.push(bdnz(back_over(&body)));
    [code, body, result, vec![blr()]].concat()
}
