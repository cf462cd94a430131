//! What can be checked of the generated code without running it.

use guest_asm::ppc64le::{R3, R4, R5, R6};
use guest_intrinsics::Predicate::{Digit, LowerCase, UpperCase, Whitespace};
use guest_intrinsics::{Predicate, Sequence, Variant};

#[test]
fn power9_takes_no_more_instructions_than_hotspot() {
    for (predicate, whole, hoisted) in
        [(Digit, 3, 2), (UpperCase, 7, 4), (LowerCase, 11, 6), (Whitespace, 4, 2)]
    {
        let sequence = Sequence::new(predicate, Variant::Power9);
        let without_return = sequence.function().len() - 1;
        let in_a_loop = sequence.emit_ppc64le(R3, R3, &[R4, R5, R6], &[]).len();
        assert_eq!((without_return, in_a_loop), (whole, hoisted), "{predicate:?}");
    }
}

#[test]
fn no_sequence_loads_data_or_exceeds_its_cpu() {
    for variant in Variant::ALL {
        let allowed = match variant {
            Variant::S390x => "lghi lgfi llilf llihf iilf lgr tmll locgr srlg risbg br",
            Variant::Power8 => "li lis ori oris rldicr addi bpermd or rldicl blr",
            Variant::Power9 => "li lis ori cmprb cmpeqb cror setb blr",
        };
        for predicate in Predicate::ALL {
            for insn in Sequence::new(predicate, variant).function() {
                assert!(
                    allowed.split(' ').any(|name| name == insn.mnemonic()),
                    "{insn} on {variant:?}"
                );
            }
        }
    }
}
