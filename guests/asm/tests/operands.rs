//! Operands refuse what their fields cannot hold.

use guest_asm::{OperandError, Unsigned, ppc64le as ppc, s390x};

/// `accepts` must hold at both ends of the range and fail one step outside them.
#[track_caller]
fn check_range<T>(accepts: impl Fn(i64) -> Result<T, OperandError>, min: i64, max: i64, step: i64) {
    assert!(accepts(min).is_ok() && accepts(max).is_ok());
    assert!(accepts(min - step).is_err() && accepts(max + step).is_err());
    for misaligned in 1..step {
        assert!(matches!(accepts(misaligned), Err(OperandError::Misaligned { .. })));
    }
}

#[test]
fn branches_know_their_reach() {
    check_range(s390x::Rel16::new, -65536, 65534, 2);
    check_range(s390x::Rel32::new, -(1 << 32), (1 << 32) - 2, 2);
    check_range(ppc::Rel14::new, -32768, 32764, 4);
    check_range(ppc::Rel24::new, -(1 << 25), (1 << 25) - 4, 4);
    assert_eq!(s390x::Rel32::decode(0xC4E8_FFFF_FFE0).distance(), -0x40);
}

#[test]
fn displacements_know_their_reach() {
    check_range(|offset| s390x::Based12::new(s390x::R1, offset), 0, 4095, 1);
    check_range(|offset| s390x::Indexed20::new(s390x::R1, offset), -524288, 524287, 1);
    check_range(|offset| ppc::AddressD::new(ppc::R1, offset), -32768, 32767, 1);
    check_range(|offset| ppc::AddressDs::new(ppc::R1, offset), -32768, 32764, 4);
    check_range(ppc::split_offset, -0x8000_8000, 0x7FFF_7FFF, 1);
    assert_eq!(ppc::split_offset(0x1_8000), Ok((2, -0x8000)));
}

#[test]
fn small_fields_know_their_range() {
    check_range(Unsigned::<5>::new, 0, 31, 1);
    check_range(|number| s390x::Gpr::new(number as usize), 0, 15, 1);
    check_range(|number| ppc::Cr::new(number as usize), 0, 7, 1);
    check_range(|bits| s390x::Mask::new(bits as u8), 1, 14, 1);
    assert!(s390x::Pair::new(s390x::R3).is_err());
}

#[test]
fn r0_is_no_address_register() {
    let refused = Some(OperandError::ZeroRegister);
    assert_eq!(s390x::Based20::new(s390x::R0, 0).err(), refused);
    assert_eq!(s390x::Indexed12::indexed(s390x::R1, s390x::R0, 0).err(), refused);
    assert_eq!(ppc::AddressD::new(ppc::R0, 0).err(), refused);
    assert_eq!(ppc::Base::new(ppc::R0).err(), refused);
}
