//! The counters of the code cache, for one Java file that prints the same whatever they say.

use guest_flags::Flags;
use guest_jit::{Statistics, Variant};
use minijit::{Engine, TestFile};

const SOURCE: &str = include_str!("java/MovingCode.java");
/// All but `never`, with `<entry>`.
const METHODS_CALLED: u64 = 13;
/// A method's call of itself needs no patch.
const SITES_REACHED: u64 = 14;

fn run(assignments: &str) -> Statistics {
    let file = TestFile::parse(SOURCE).unwrap();
    let mut flags = Flags { verify_graph: false, ..file.flags };
    assignments.split_whitespace().for_each(|assignment| flags.assign(assignment).unwrap());
    let (program, mut counts) = (guest_checker::check(SOURCE).unwrap(), Statistics::default());
    let engine = Engine::Compiled(Variant::host().unwrap());
    let outcome = engine.outcome_and_inspect(&program, &flags, |jit| counts = jit.statistics());
    assert_eq!(outcome.unwrap(), file.expected);
    println!("{counts}");
    counts
}

macro_rules! on_guests {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        #[cfg_attr(not(any(target_arch = "s390x", target_arch = "powerpc64")), ignore = "has no code cache")]
        fn $name() $body
    )*};
}

on_guests! {
    fn only_what_is_called_is_compiled_and_each_site_is_patched_once() {
        let once = Statistics { installed: METHODS_CALLED, ..Statistics::default() };
        assert_eq!(run(""), Statistics { patched_near: SITES_REACHED, ..once });
        assert_eq!(run("ReoptimizeCallSequences=false"), Statistics { patched_far: SITES_REACHED, ..once });
    }

    fn a_full_cache_discards_idle_methods_once_and_moves_running_ones() {
        for size in ["0", "3k"] {
            let counts = run(&format!("CodeCacheSize={size}"));
            assert!(counts.compactions > 0 && counts.moved_under_frames > 0);
            assert!((METHODS_CALLED + 1..=2 * METHODS_CALLED).contains(&counts.installed));
            assert!(counts.patched_near > SITES_REACHED, "a discarded method's callers go back to the stub");
        }
    }

    fn scattered_calls_are_patched_to_both_forms_and_stay_patched() {
        let counts = run("MoveCodeAtEverySafepoint=true");
        assert!(counts.patched_near > 0 && counts.patched_far > 0);
        assert_eq!(counts.patched_near + counts.patched_far, SITES_REACHED);
        assert!(counts.moved_under_frames > 100 && counts.moved > counts.moved_under_frames);
    }

    fn scattering_and_compacting_work_together() {
        assert!(run("MoveCodeAtEverySafepoint=true CodeCacheSize=3k").discarded > 0);
    }
}
