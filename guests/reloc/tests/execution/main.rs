//! Code is run after every event, with its callees really mapped near and far.

mod machine;
mod subject;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use guest_reloc::CallForm::{Far, Near};
use guest_reloc::{Callee, Error, Isa, Options};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use machine::Native;
use subject::Function::{InBlob, InRegion, Rust};
use subject::{Event, REGIONS, Step, Subject};

/// Enough no-ops to put a label beyond every short conditional branch.
const LONG_GAP: usize = 33_000;
/// Enough slots to put a constant beyond a 16-bit displacement.
const MANY_SLOTS: u64 = 4100;

fn mixed_program() -> Subject {
    let subject = Subject::new(&[
        Step::Constant(0x0123_4567_89AB_CDEF),
        Step::SkipIfOdd(1),
        Step::Call(InRegion(0)),
        Step::Constant(2),
        Step::SkipIfOdd(2),
        Step::Call(InRegion(1)),
        Step::Call(InBlob),
        Step::Call(Rust),
    ]);
    subject.check();
    subject
}

macro_rules! executing {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        #[cfg_attr(not(any(target_arch = "s390x", target_arch = "powerpc64")), ignore = "executes s390x or ppc64le code")]
        fn $name() $body
    )*};
}

executing! {
    fn calls_change_form_both_ways_as_the_blob_moves() {
        let subject = mixed_program();
        assert_eq!(subject.forms()[..3], [Near, Far, Near]);
        let subject = subject.after(Event::Move(1));
        assert_eq!(subject.forms()[..3], [Far, Near, Near]);
        assert_eq!(subject.after(Event::Move(0)).forms()[..3], [Near, Far, Near]);
    }

    fn a_site_changes_form_both_ways_in_place() {
        let subject = mixed_program();
        let (call, _) = subject.calls[0];
        let returns_to = subject.blob.return_address(call);
        let subject = subject.after(Event::Rebind(0, InRegion(1)));
        assert_eq!(subject.forms()[0], Far);
        let subject = subject.after(Event::Rebind(0, InRegion(0)));
        assert_eq!(subject.forms()[0], Near);
        assert_eq!(subject.blob.return_address(call), returns_to);
    }

    fn near_calls_can_be_turned_off() {
        let options = Options { near_calls: false, ..Options::default() };
        let mut subject = mixed_program();
        for event in [Event::Relink(options), Event::Retarget(1, InRegion(0)), Event::Rebind(3, InBlob)] {
            subject = subject.after(event);
            assert_eq!(subject.forms(), [Far; 4]);
        }
    }

    fn a_refused_callee_leaves_the_blob_running() {
        let mut subject = mixed_program();
        let ((call, _), inside) = (subject.calls[0], subject.blob.address());
        let refusal = Err(Error::CalleeInside(inside));
        assert_eq!(subject.blob.rebind(call, Callee::Generated(inside)), refusal);
        assert_eq!(subject.blob.retarget(call, Callee::Generated(inside)), refusal);
        subject.check();
    }

    fn the_constant_section_can_grow() {
        let subject = mixed_program();
        let size = subject.blob.memory().len();
        let subject = subject.after(Event::GrowConstants(1)).after(Event::GrowConstants(MANY_SLOTS));
        assert!(subject.blob.memory().len() > size + 32_000);
    }

    fn distant_constants_load() {
        Subject::new(&[Step::Slots(MANY_SLOTS), Step::Constant(3), Step::Constant(4), Step::Call(Rust)]).check();
    }

    fn branches_can_be_shortened() {
        let subject = mixed_program();
        let size = subject.blob.memory().len();
        assert!(subject.after(Event::Relink(Options::default())).blob.memory().len() < size);
    }

    fn branches_out_of_reach_stay_long() {
        for first in [0, 1] {
            Subject::new(&[Step::Constant(first), Step::SkipIfOdd(LONG_GAP), Step::Call(InBlob)])
                .after(Event::Relink(Options::default()));
        }
    }

    fn a_live_site_changes_form_only_where_that_is_safe() {
        let mut subject = mixed_program();
        let outcome = subject.retarget(0, InRegion(1));
        if Native::SWITCHES_FORM_LIVE {
            assert_eq!((outcome, subject.forms()[0]), (Ok(()), Far));
        } else {
            assert!(matches!(outcome, Err(Error::NeedsOtherForm(_))));
        }
        subject.check();
    }

    fn retargeting_is_safe_while_threads_run_the_code() {
        for (first, second) in [(InRegion(0), InBlob), (InRegion(1), Rust), (InRegion(1), InBlob)] {
            let mut subject = Subject::new(&[Step::Call(first)]);
            let function = subject.function();
            let (done, seen) = (AtomicBool::new(false), [AtomicU64::new(0), AtomicU64::new(0)]);
            std::thread::scope(|scope| {
                let runners = seen.each_ref().map(|seen| {
                    scope.spawn(|| {
                        while !done.load(SeqCst) {
                            let result = (0..200).map(|_| function()).inspect(|result| {
                                assert!([first.result(), second.result()].contains(result));
                            });
                            seen.store(result.fold(0, |_, last| last), SeqCst);
                            std::thread::yield_now();
                        }
                    })
                });
                for target in [second, first].repeat(15) {
                    let outcome = subject.retarget(0, target);
                    done.store(outcome.is_err(), SeqCst);
                    outcome.unwrap();
                    while seen.iter().any(|seen| seen.load(SeqCst) != target.result())
                        && !runners.iter().any(|runner| runner.is_finished())
                    {
                        std::thread::yield_now();
                    }
                }
                done.store(true, SeqCst);
            });
        }
    }

    fn any_sequence_of_events_preserves_the_program() {
        let function = || prop_oneof![(0..REGIONS).prop_map(InRegion), Just(InBlob), Just(Rust)];
        let step = prop_oneof![
            30 => function().prop_map(Step::Call),
            20 => any::<u64>().prop_map(Step::Constant),
            20 => (0..40_usize).prop_map(Step::SkipIfOdd),
            1 => Just(Step::SkipIfOdd(LONG_GAP)),
        ];
        let event = prop_oneof![
            (0..REGIONS).prop_map(Event::Move),
            (1..70_u64).prop_map(Event::GrowConstants),
            any::<(bool, bool)>().prop_map(|(shorten_branches, near_calls)| {
                Event::Relink(Options { shorten_branches, near_calls })
            }),
            (0..64_usize, function()).prop_map(|(call, to)| Event::Retarget(call, to)),
            (0..64_usize, function()).prop_map(|(call, to)| Event::Rebind(call, to)),
        ];
        let cases = (prop::collection::vec(step, 0..12), prop::collection::vec(event, 1..16));
        let config = Config { cases: 48, rng_seed: RngSeed::Fixed(8_167_184), failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&cases, |(mut steps, events)| {
            steps.push(Step::Call(InRegion(0)));
            events.into_iter().fold(Subject::new(&steps), Subject::after);
            Ok(())
        });
        outcome.unwrap();
    }
}
