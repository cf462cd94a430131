//! The predicates as intrinsic, table and range test, and their slice forms against the scalar loop.
//!
//! Every single-character form is called through a pointer. `call_only` is what that costs.

use std::hint::black_box;

use guest_asm::{ExecutableMemory, Target, encode, ppc64le as ppc, s390x};
use guest_intrinsics::{Predicate, Sequence, Slices, Variant, is_digit_by_range};
use xarch_count::bench;

type Form = extern "C" fn(u8) -> u8;

const CODE_POINTS: [u8; 9] = [9, 48, 65, 97, 128, 170, 192, 223, 0xFF];
const SLICE_BYTES: usize = 4096;

fn main() {
    call("call_only", identity, 0);
    for code_point in CODE_POINTS {
        call(&format!("Digit/range/{code_point}"), digit_by_range, code_point);
    }
    let slices = Slices::new().unwrap();
    for predicate in Predicate::ALL {
        if let Some(variant) = Variant::host() {
            generated(
                predicate,
                "intrinsic",
                &encode(&Sequence::new(predicate, variant).function()),
            );
            generated(predicate, "table", &table_lookup(predicate, variant.target()));
        }
        let mixed: Vec<u8> = CODE_POINTS.into_iter().cycle().take(SLICE_BYTES).collect();
        let mut member_last = vec![0x80; SLICE_BYTES - 1];
        member_last.extend(CODE_POINTS.into_iter().find(|&byte| predicate.test_latin1(byte)));
        let forms = [("scalar", &Slices::SCALAR), ("vector", &slices)];
        for (form, slices) in &forms[..1 + usize::from(slices.is_vectorised())] {
            let name = |task| format!("{predicate:?}/{task}_{SLICE_BYTES}/{form}");
            bench(&name("count"), || slices.count(predicate, black_box(&mixed)));
            bench(&name("find"), || slices.find(predicate, black_box(&member_last)));
        }
    }
}

extern "C" fn identity(byte: u8) -> u8 {
    byte
}

extern "C" fn digit_by_range(byte: u8) -> u8 {
    is_digit_by_range(byte).into()
}

#[inline(never)]
fn call(name: &str, form: Form, code_point: u8) {
    let form = black_box(form);
    bench(name, || form(code_point));
}

fn generated(predicate: Predicate, name: &str, code: &[u8]) {
    let memory = ExecutableMemory::new(code).unwrap();
    // SAFETY: both kinds of code map a byte to 0 or 1 on this machine, and `memory` outlives the calls.
    let form: Form = unsafe { memory.function(0) };
    for code_point in CODE_POINTS {
        assert_eq!(form(code_point), predicate.test_latin1(code_point).into());
        call(&format!("{predicate:?}/{name}/{code_point}"), form, code_point);
    }
}

/// The shortest lookup that we can write: the table lies just behind the code.
fn table_lookup(predicate: Predicate, target: Target) -> Vec<u8> {
    let code = match target {
        Target::S390x => {
            use s390x::{Indexed20, R1, R2, R14, Rel32};
            let entry = Indexed20::indexed(R1, R2, 0).unwrap();
            [s390x::larl(R1, Rel32::of::<14>()), s390x::llgc(R2, entry), s390x::br(R14)]
        }
        Target::Ppc64le => {
            // The ABI puts the function's own address in r12.
            use ppc::{AddressD, R3, R12};
            [ppc::add(R3, R3, R12), ppc::lbz(R3, AddressD::new(R3, 12).unwrap()), ppc::blr()]
        }
    };
    [&encode(&code), &predicate.table()[..]].concat()
}
