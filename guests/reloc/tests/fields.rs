//! The bytes of linked code, on any host. These include what QEMU would forgive.

use guest_asm::{ppc64le as ppc, s390x as z};
use guest_reloc::ppc64le::{self, Ppc64le};
use guest_reloc::s390x::{self, Comparand, S390x};
use guest_reloc::{Blob, CallForm, Callee, CodeBuffer, Error, Isa, Options, Reach, Site};

const AT: u64 = 0x10_0000_0000;

fn link<I: Isa>(buffer: &CodeBuffer<I>) -> Blob<I> {
    buffer.link(AT, Options::default()).unwrap()
}

/// The bytes of the first relocation.
fn first_site<I: Isa>(blob: &Blob<I>) -> &[u8] {
    let relocation = blob.relocations()[0];
    &blob.memory()[relocation.offset..][..relocation.size]
}

/// A blob of one call, to a callee `distance` bytes from the site.
fn call_over<I: Isa>(distance: i64) -> (Blob<I>, CallForm) {
    let site = AT + I::place_constants(8).1 as u64;
    let callee = site.wrapping_add_signed(distance);
    let mut buffer = CodeBuffer::default();
    let call = buffer.call(Callee::Generated(callee));
    let blob = link(&buffer);
    assert_eq!(blob.callee_address(call), callee);
    let form = blob.call_form(call);
    (blob, form)
}

#[test]
fn s390x_calls_have_two_forms_of_eight_bytes() {
    let (near, _) = call_over::<S390x>(2 + 0x1000);
    assert_eq!(first_site(&near), [0x07, 0x00, 0xC0, 0xE5, 0x00, 0x00, 0x08, 0x00]);
    let (far, _) = call_over::<S390x>(1 << 33);
    assert_eq!(first_site(&far), [0xC4, 0xE8, 0xFF, 0xFF, 0xFF, 0xFC, 0x0D, 0xEE]);
}

#[test]
fn calls_are_near_exactly_as_far_as_they_reach() {
    use CallForm::{Far, Near};
    let reach = 1 << 32;
    for (distance, form) in
        [(reach, Near), (reach + 2, Far), (2 - reach, Near), (-reach, Far), (0x1001, Far)]
    {
        assert_eq!(call_over::<S390x>(distance).1, form, "{distance:#x}");
    }
    let reach = 1 << 25;
    for (distance, form) in [(reach - 4, Near), (reach, Far), (-reach, Near), (-reach - 4, Far)] {
        assert_eq!(call_over::<Ppc64le>(distance).1, form, "{distance:#x}");
    }
}

#[test]
fn s390x_call_sites_and_slots_stay_aligned() {
    let mut buffer = CodeBuffer::<S390x>::default();
    let end = buffer.label();
    let calls: Vec<_> = (0..9)
        .map(|count| {
            buffer.jump(end);
            buffer.extend(vec![z::nop(); count]);
            buffer.call(Callee::Generated(0))
        })
        .collect();
    buffer.bind(end);
    let long = buffer.link(AT, Options { shorten_branches: false, ..Options::default() }).unwrap();
    let short = link(&long.reopen());
    assert_eq!(short.memory(), link(&buffer).memory(), "old padding must not pile up");
    for blob in [long, short] {
        for &call in &calls {
            let places = blob.call_places(call);
            assert_eq!((places.site % 4, places.slot % 8), (0, 0));
        }
    }
    assert_eq!(buffer.link(AT + 4, Options::default()).unwrap_err(), Error::MisalignedBlob(AT + 4));
}

/// The form of a forward branch over `gap` bytes of no-ops, and its text.
fn branch_over<I: Isa>(when: I::Condition, gap: usize) -> (Reach, String) {
    let mut buffer = CodeBuffer::<I>::default();
    let end = buffer.label();
    buffer.branch(when, end);
    buffer.extend(vec![I::nop(); gap / I::nop().size()]);
    buffer.bind(end);
    let relocation = link(&buffer).relocations()[0];
    let Site::Branch { reach, .. } = relocation.site else { panic!("not a branch") };
    let mut lines = Vec::new();
    for insn in I::branch(Some(when), reach, (relocation.size + gap) as i64).unwrap() {
        lines.push(insn.to_string());
    }
    (reach, lines.join("; "))
}

#[test]
fn branches_are_short_exactly_as_far_as_they_reach() {
    let when = s390x::Condition::Compare(z::Relation::Lt, z::R2, Comparand::SmallSigned32(-3));
    assert_eq!(branch_over::<S390x>(when, 65528), (Reach::Short, "cijl %r2,-3,.+65534".into()));
    assert_eq!(branch_over::<S390x>(when, 65530), (Reach::Long, "chi %r2,-3; jgl .+65536".into()));
    let when = ppc64le::Condition(ppc::Condition::Set(ppc::Flag::Eq), ppc::CR1);
    assert_eq!(branch_over::<Ppc64le>(when, 32760), (Reach::Short, "beq cr1,.+32764".into()));
    assert_eq!(branch_over::<Ppc64le>(when, 32764), (Reach::Long, "bne cr1,.+8; b .+32768".into()));
}

#[test]
fn lengthening_one_branch_can_lengthen_another() {
    let when = ppc64le::Condition(ppc::Condition::Set(ppc::Flag::Eq), ppc::CR0);
    let mut buffer = CodeBuffer::<Ppc64le>::default();
    let [just_in_reach, out_of_reach] = [buffer.label(), buffer.label()];
    buffer.branch(when, just_in_reach);
    buffer.branch(when, out_of_reach);
    buffer.extend(vec![ppc::nop(); 32756 / 4]);
    buffer.bind(just_in_reach);
    buffer.extend([ppc::nop(); 2]);
    buffer.bind(out_of_reach);
    assert!(link(&buffer).relocations().iter().all(|relocation| relocation.size == 8));
}

#[test]
fn a_native_callee_gets_r12_from_the_trampoline() {
    let mut buffer = CodeBuffer::<Ppc64le>::default();
    let call = buffer.call(Callee::Native(AT + 0x1000));
    let blob = link(&link(&buffer).reopen());
    assert_eq!(blob.call_form(call), CallForm::Far);
    assert!(blob.memory().ends_with(&guest_asm::encode(&[ppc::mtctr(ppc::R12), ppc::bctr()])));
}

#[test]
fn only_s390x_pays_for_recording_its_constant_section() {
    assert_eq!(size_of::<<Ppc64le as Isa>::ConstantsRecord>(), 0);
    assert!(size_of::<Blob<Ppc64le>>() < size_of::<Blob<S390x>>());
}

#[test]
fn mistakes_are_errors() {
    let mut buffer = CodeBuffer::<S390x>::default();
    buffer.call(Callee::Generated(AT + 256));
    assert_eq!(buffer.link(AT, Options::default()).unwrap_err(), Error::CalleeInside(AT + 256));
    let nowhere = buffer.label();
    buffer.jump(nowhere);
    assert_eq!(buffer.link(0, Options::default()).unwrap_err(), Error::Unbound(nowhere));
    buffer.bind(nowhere);
    let mut reopened = buffer.link(0, Options::default()).unwrap().reopen();
    for buffer in [&mut buffer, &mut reopened] {
        buffer.bind(nowhere);
        assert_eq!(buffer.link(0, Options::default()).unwrap_err(), Error::BoundTwice(nowhere));
    }
}

#[test]
fn a_callee_just_past_the_end_stays_behind_and_a_label_there_does_not() {
    let mut buffer = CodeBuffer::<S390x>::default();
    let (end, past) = (buffer.label(), AT + 256 + 16);
    let calls = [Callee::Generated(past), Callee::Label(end)].map(|callee| buffer.call(callee));
    buffer.bind(end);
    let blob = link(&buffer);
    assert_eq!(AT + blob.memory().len() as u64, past);
    let relinked = blob.reopen().link(AT + 0x1000, Options::default()).unwrap();
    for blob in [relinked, blob.moved(AT + 0x1000, |_, callee| callee).unwrap()] {
        assert_eq!(calls.map(|call| blob.callee_address(call)), [past, past + 0x1000]);
    }
}

#[test]
fn moving_gives_the_bytes_that_linking_would() {
    fn check<I: Isa>(options: Options) {
        let places = [AT, AT + 0x10_0000, 2 * AT, AT];
        let buffer = |first: u64| {
            let mut buffer = CodeBuffer::<I>::default();
            let start = buffer.here();
            for callee in [
                Callee::Generated(first - 0x1000),
                Callee::Generated(2 * AT + 0x1000),
                Callee::Native(AT + 0x1000),
                Callee::Label(start),
            ] {
                buffer.call(callee);
                buffer.jump(start);
            }
            buffer
        };
        let mut blob = buffer(AT).link(0, options).unwrap();
        for (&before, &address) in [AT].iter().chain(&places).zip(&places) {
            let follow = |_, callee| match callee {
                Callee::Generated(it) if it == before - 0x1000 => {
                    Callee::Generated(address - 0x1000)
                }
                other => other,
            };
            blob = blob.moved(address, follow).unwrap();
            assert_eq!(blob.memory(), buffer(address).link(address, options).unwrap().memory());
        }
    }
    for near_calls in [true, false] {
        check::<S390x>(Options { near_calls, ..Options::default() });
        check::<Ppc64le>(Options { near_calls, ..Options::default() });
    }
}

#[test]
fn power_finds_its_constants_again_after_each_label_and_call() {
    let mut buffer = CodeBuffer::<Ppc64le>::default();
    let slot = buffer.constant(7);
    let load_twice = |buffer: &mut CodeBuffer<Ppc64le>| {
        for _ in 0..2 {
            buffer.load_constant(ppc64le::ConstantUse::Value(ppc::R3), slot);
            buffer.mark();
        }
    };
    load_twice(&mut buffer);
    let label = buffer.here();
    load_twice(&mut buffer);
    buffer.call(Callee::Label(label));
    load_twice(&mut buffer);
    let initial = |site| match site {
        Site::Constant { usage: ppc64le::ConstantUse::Base, .. } => 'B',
        Site::Constant { .. } => 'l',
        _ => 'C',
    };
    let sites: String = link(&buffer).relocations().iter().map(|it| initial(it.site)).collect();
    assert_eq!(sites, "BllBllCBll");
}

#[test]
fn the_listing_shows_resolved_fields() {
    let mut buffer = CodeBuffer::<S390x>::default();
    let start = buffer.here();
    let slot = buffer.constant(7);
    buffer.comment("again");
    buffer.use_constant(s390x::ConstantUse::Value(z::R2), slot);
    buffer.call(Callee::Label(start));
    let lines: Vec<_> =
        buffer.listing(AT, Options::default()).unwrap().iter().map(ToString::to_string).collect();
    let expected = [
        "000100  # again",
        "000100      lgrl %r2,.-16",
        "000106      nopr %r0",
        "000108      nopr %r0",
        "00010a      brasl %r14,.-10",
    ];
    assert_eq!(lines, expected);
}
