//! The predicates as they run on this machine, against the sets that Java 17 printed.

use std::ops::RangeInclusive;

use guest_asm::{ExecutableMemory, Target, encode};
use guest_intrinsics::{
    Characters, Error, Predicate, Sequence, Slices, Variant, is_digit_by_range,
};
use libtest_mimic::{Arguments, Completion, Trial};
use nix::libc::{_exit, c_int};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

/// Values whose low byte is a member of some set, and values that are no code point.
const PROBES: [i32; 10] =
    [0x109, 0x120, 0x130, 0x141, 0x161, -208, -1, 0x11_0000, i32::MIN, i32::MAX];

fn main() {
    let trial = |name: &str, skip: Option<&'static str>, check: Box<dyn FnOnce() + Send>| {
        Trial::ignorable_test(name, move || {
            Ok(skip.map_or_else(
                || {
                    check();
                    Completion::Completed
                },
                Completion::ignored_with,
            ))
        })
    };
    macro_rules! trial {
        ($check:ident, $skip:expr) => {
            trial(stringify!($check), $skip, Box::new($check))
        };
    }
    let unless = |runs: bool, reason| (!runs).then_some(reason);
    let mut trials = vec![
        trial!(the_portable_forms_give_javas_sets, None),
        trial!(the_chosen_code_gives_javas_sets, None),
        trial!(the_flag_is_obeyed_or_refused, None),
        trial!(scalar_slices_agree_with_java, None),
        trial!(
            vector_slices_agree_with_java,
            unless(
                Slices::new().unwrap().is_vectorised(),
                "needs VSX or the s390x vector facility"
            )
        ),
        trial!(
            power9_is_detected_exactly_where_cmprb_executes,
            unless(Target::NATIVE == Some(Target::Ppc64le), "executes ppc64le code")
        ),
    ];
    for variant in Variant::ALL {
        let runs = Variant::host().is_some_and(|best| {
            best == variant || (best, variant) == (Variant::Power9, Variant::Power8)
        });
        trials.push(trial(
            &format!("{variant:?}_sequences_read_only_the_low_byte").to_lowercase(),
            unless(runs, "this CPU lacks its instructions"),
            Box::new(move || sequences_read_only_the_low_byte(variant)),
        ));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

struct JavaSet(Vec<RangeInclusive<i32>>);

impl JavaSet {
    fn new(predicate: Predicate) -> Self {
        let name = format!("{predicate:?} ");
        let line = include_str!("members.txt").lines().find_map(|line| line.strip_prefix(&name));
        let number = |hex| i32::from_str_radix(hex, 16).unwrap();
        let ranges = line.unwrap().split(' ').map(|range| range.split_once('-').unwrap());
        Self(ranges.map(|(first, last)| number(first)..=number(last)).collect())
    }

    fn contains(&self, code_point: i32) -> bool {
        let candidate = self.0.get(self.0.partition_point(|range| *range.end() < code_point));
        candidate.is_some_and(|range| range.contains(&code_point))
    }
}

#[track_caller]
fn check_sets(test: impl Fn(Predicate, i32) -> bool, more: impl Fn(&JavaSet) -> Vec<i32>) {
    for (predicate, latin1_members) in Predicate::ALL.into_iter().zip([10, 61, 56, 10]) {
        let java = JavaSet::new(predicate);
        assert_eq!((0..256).filter(|&c| test(predicate, c)).count(), latin1_members);
        for c in (0..256).chain(PROBES).chain(more(&java)) {
            assert_eq!(test(predicate, c), java.contains(c), "{predicate:?} of {c:#x}");
        }
    }
}

fn the_portable_forms_give_javas_sets() {
    check_sets(Predicate::test, |java| match Target::NATIVE {
        None => (0..0x2_0000).collect(),
        // The same Rust runs everywhere, so under emulation the edges of each range will do.
        Some(_) => {
            java.0.iter().flat_map(|r| [r.start() - 1, *r.start(), *r.end(), r.end() + 1]).collect()
        }
    });
    assert!((0..=255).all(|byte| is_digit_by_range(byte) == Predicate::Digit.test_latin1(byte)));
}

fn the_chosen_code_gives_javas_sets() {
    for flag in [None, Some(false)] {
        let characters = Characters::new(flag).unwrap();
        check_sets(|predicate, c| characters.test(predicate, c), |_| (256..1024).collect());
    }
}

fn the_flag_is_obeyed_or_refused() {
    let chosen = |flag| Characters::new(flag).map(|characters| characters.variant());
    assert_eq!(chosen(None), Ok(Variant::host()));
    assert_eq!(chosen(Some(false)), Ok(None));
    let forced = match Variant::host() {
        None => Err(Error::NoIntrinsics),
        best => Ok(best),
    };
    assert_eq!(chosen(Some(true)), forced);
}

/// Calls a sequence with a whole register as its argument and its result.
fn whole_register_function(predicate: Predicate, variant: Variant) -> impl Fn(u64) -> u64 {
    let memory =
        ExecutableMemory::new(&encode(&Sequence::new(predicate, variant).function())).unwrap();
    // SAFETY: the code computes one register from another, and the closure owns it.
    move |argument| unsafe { memory.function::<extern "C" fn(u64) -> u64>(0)(argument) }
}

fn sequences_read_only_the_low_byte(variant: Variant) {
    for predicate in Predicate::ALL {
        let (java, function) =
            (JavaSet::new(predicate), whole_register_function(predicate, variant));
        for byte in 0..256 {
            for rest in [0, !0xFF, 0x3061_4120_09DF_3000] {
                let expected = u64::from(java.contains(byte));
                assert_eq!(
                    function(rest | byte as u64),
                    expected,
                    "{predicate:?} of {byte:#x} under {rest:#x}"
                );
            }
        }
    }
}

fn power9_is_detected_exactly_where_cmprb_executes() {
    const ILLEGAL: c_int = 4;
    extern "C" fn leave(_: c_int) {
        // SAFETY: `_exit` is async-signal-safe.
        unsafe { _exit(ILLEGAL) }
    }
    let is_digit = whole_register_function(Predicate::Digit, Variant::Power9);
    // SAFETY: the child makes only async-signal-safe calls, and never returns.
    let child = unsafe {
        match fork().unwrap() {
            ForkResult::Parent { child } => child,
            ForkResult::Child => {
                let _ = signal(Signal::SIGILL, SigHandler::Handler(leave));
                _exit(is_digit(b'7'.into()) as c_int)
            }
        }
    };
    let expected = if Variant::host() == Some(Variant::Power9) { 1 } else { ILLEGAL };
    assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, expected)));
}

fn scalar_slices_agree_with_java() {
    check_slices(&Slices::SCALAR);
}

fn vector_slices_agree_with_java() {
    check_slices(&Slices::new().unwrap());
}

fn check_slices(slices: &Slices) {
    for predicate in Predicate::ALL {
        let java = JavaSet::new(predicate);
        let members: Vec<bool> = (0..256).map(|c| java.contains(c)).collect();
        let check = |text: &[u8]| {
            let is_member = |byte: &u8| members[usize::from(*byte)];
            let expected = (
                text.iter().filter(|byte| is_member(byte)).count(),
                text.iter().position(is_member),
            );
            let actual = (slices.count(predicate, text), slices.find(predicate, text));
            assert_eq!(actual, expected, "{predicate:?} in {text:x?}");
        };
        // Each value alone, in a lane that changes with it.
        for byte in 0..=255 {
            let mut text = [0x80; 50];
            text[usize::from(byte) % 50] = byte;
            check(&text);
        }
        // Every alignment and every length of tail, with members just outside the slice.
        let mixed: Vec<u8> = (0..80_u32).map(|i| (i * i * 37 + i * 11) as u8).collect();
        let member = *java.0[0].start() as u8;
        for start in 0..17 {
            for length in [0, 1, 15, 16, 17, 31, 32, 33 + start] {
                check(&mixed[start..][..length]);
                check(
                    &[vec![member; start], vec![0; length], vec![member; 16]].concat()[start..]
                        [..length],
                );
            }
        }
        // More members than a lane's sum can hold, and one member far in.
        check(&[member; 16 * 513 + 5]);
        check(&[vec![0; 5000], vec![member; 20]].concat());
    }
}
