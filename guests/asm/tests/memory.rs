//! Executable memory: its protection, its placement, and running what it holds.

use guest_asm::{Arena, ExecutableMemory, MemoryError, Target, WritableMemory, encode, icache};
use guest_asm::{ppc64le as ppc, s390x};

fn protection(address: u64) -> String {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let covering = maps.lines().find_map(|line| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
        (start..end).contains(&address).then(|| rest[..3].to_owned())
    });
    covering.unwrap()
}

#[test]
fn memory_is_never_writable_and_executable() {
    let memory = WritableMemory::new(100).unwrap();
    let address = memory.address();
    assert_eq!(protection(address), "rw-");
    let mut memory = memory.seal().unwrap();
    assert_eq!(protection(address), "r-x");
    memory.patch(8, [1, 2, 3, 4]).unwrap();
    assert_eq!(protection(address), "r-x");
    memory.rewrite([(0, &[5]), (11, &[6])]).unwrap();
    assert_eq!(protection(address), "r-x");
    assert_eq!(memory[..13], [5, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 6, 0]);
}

#[test]
fn pieces_of_an_arena_share_pages_and_outlive_it() {
    let mut arena = Arena::new(0, 1 << 20).unwrap();
    let all = arena.free();
    let mut pieces = arena.install(&[(all.start, &[1; 8]), (all.start + 16, &[2; 8])]).unwrap();
    pieces[0].patch(4, [3; 4]).unwrap();
    pieces.extend(arena.install(&[(all.start + 24, &[4; 100_000])]).unwrap());
    pieces[1].rewrite([(7, &[5])]).unwrap();
    assert_eq!(arena.free(), all.start + 100_024..all.end);
    assert_eq!(
        [all.start, all.start + 100_000, all.end - 1].map(protection),
        ["r-x", "r-x", "rw-"]
    );
    for taken_or_outside in [all.start + 100_023, all.end - 1] {
        let outcome = arena.install(&[(taken_or_outside, &[0; 2])]);
        assert!(matches!(outcome, Err(MemoryError::NoRoom { .. })));
    }
    drop(arena);
    assert_eq!(*pieces[0], [1, 1, 1, 1, 3, 3, 3, 3]);
    assert_eq!(*pieces[1], [2, 2, 2, 2, 2, 2, 2, 5]);
    assert_eq!(*pieces[2], [4; 100_000]);
}

#[test]
fn placement_stays_in_its_range_and_replaces_nothing() {
    let range = 0x30_0000_0000..0x30_0010_0000;
    let mut first = WritableMemory::within(range.clone(), 0x9_0000).unwrap();
    first[0] = 7;
    let second = WritableMemory::within(range.clone(), 0x100).unwrap();
    assert!(range.contains(&first.address()) && range.contains(&second.address()));
    assert!(matches!(WritableMemory::within(range, 0x9_0000), Err(MemoryError::NoRoom { .. })));
    assert_eq!(first[0], 7);
}

#[test]
#[should_panic(expected = "misaligned")]
fn a_misaligned_patch_is_refused() {
    ExecutableMemory::new(&[0; 16]).unwrap().patch(4, [0; 8]).unwrap();
}

#[test]
#[cfg_attr(
    not(any(target_arch = "s390x", target_arch = "powerpc64")),
    ignore = "executes s390x or ppc64le code"
)]
fn constants_of_every_shape_load() {
    let halves = [
        0,
        1,
        0x7FFF,
        0x8000,
        0xFFFF,
        0x1_0000,
        0x7FFF_FFFF,
        0x8000_0000,
        0x8765_4321,
        0xFFFF_8000,
        0xFFFF_FFFF_u64,
    ];
    for value in halves.iter().flat_map(|high| halves.map(|low| (high << 32 | low) as i64)) {
        let code = match Target::NATIVE.unwrap() {
            Target::S390x => [s390x::load_constant(s390x::R2, value), vec![s390x::br(s390x::R14)]],
            Target::Ppc64le => [ppc::load_constant(ppc::R3, value), vec![ppc::blr()]],
        };
        let memory = ExecutableMemory::new(&encode(&code.concat())).unwrap();
        // SAFETY: the code sets the result register and returns.
        let function: extern "C" fn() -> i64 = unsafe { memory.function(0) };
        assert_eq!(function(), value);
    }
}

#[test]
fn the_flush_writes_back_then_invalidates() {
    let routine = icache::flush_routine();
    let steps: Vec<_> = routine
        .iter()
        .map(|insn| insn.mnemonic())
        .filter(|name| ["dcbst", "sync", "icbi", "isync"].contains(name))
        .collect();
    assert_eq!(steps, ["dcbst", "sync", "icbi", "sync", "isync"]);
}

#[test]
#[cfg_attr(not(target_arch = "powerpc64"), ignore = "only POWER needs a cache flush")]
fn every_write_to_code_is_flushed() {
    let mut memory = ExecutableMemory::new(&[0; 1000]).unwrap();
    let start = memory.address();
    assert_eq!(icache::last_flush(), Some(start..start + 1024));
    memory.patch(100, [1; 4]).unwrap();
    assert_eq!(icache::last_flush(), Some(start + 96..start + 128));
    memory.rewrite([(40, &[1]), (200, &[1])]).unwrap();
    assert_eq!(icache::last_flush(), Some(start + 32..start + 224));
    let mut arena = Arena::new(0, 1000).unwrap();
    let start = arena.free().start;
    arena.install(&[(start + 64, &[0; 40])]).unwrap();
    assert_eq!(icache::last_flush(), Some(start + 64..start + 128));
}
