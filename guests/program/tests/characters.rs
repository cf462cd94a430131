//! The predicates against the sets that Java 17 printed, so that no JVM is needed.

use guest_program::CharacterClass;

#[test]
#[cfg_attr(
    any(target_arch = "s390x", target_arch = "powerpc64"),
    ignore = "the same on every machine"
)]
fn every_code_point_is_classed_as_java_does() {
    let sets = include_str!("../../intrinsics/tests/members.txt");
    for class in CharacterClass::ALL {
        let line = sets.lines().find_map(|line| line.strip_prefix(&format!("{class:?} "))).unwrap();
        let hex = |text| i32::from_str_radix(text, 16).unwrap();
        let ranges = line.split(' ').map(|range| range.split_once('-').unwrap());
        let expected = Vec::from_iter(ranges.flat_map(|(first, last)| hex(first)..=hex(last)));
        let found = Vec::from_iter((-1..=0x11_0000).filter(|&c| class.contains(c)));
        assert_eq!(found, expected, "{class:?}");
    }
}
