//! `--isolate` forks its processes, and no test can tell the difference.

use std::collections::HashSet;

use xarch_tests::{Fixture, Ran, Status, is_in_use};

/// The number of processes that started the tests which print their parent.
fn parents(ran: &Ran) -> usize {
    let printed = ran.results().iter().filter_map(|result| result.output.strip_prefix("parent "));
    printed.collect::<HashSet<_>>().len()
}

#[test]
fn each_fork_is_a_fresh_process_with_its_own_fate() {
    let fixture = Fixture::copy("isolated");
    for machine in ["--arch s390x", "--arch ppc64le", "--arch s390x --mode system --memory 512M"] {
        let ran = fixture
            .test(&format!("{machine} --lib --isolate -j 1 --no-triage -- --show-output"))
            .exits(100);
        assert_eq!(ran.names(Status::Failed), ["b_panics"], "{ran}");
        assert_eq!(ran.names(Status::Crashed), ["c_exits", "e_dies_at_exit", "f_overflows"]);
        assert_eq!(ran.names(Status::Passed).len(), 9, "{ran}");
        assert!(ran.result("b_panics").output.contains("no newline"), "{ran}");
        assert_eq!(parents(&ran), 1, "{ran}");
        assert!(!is_in_use(&fixture.path("")));
    }
}

#[test]
fn a_program_that_cannot_be_forked_is_started_afresh() {
    let fixture = Fixture::copy("isolated");
    for features in ["early-thread", "runs-once"] {
        let options = format!(
            "--arch s390x --lib --isolate -j 1 --features {features} fresh -- --show-output"
        );
        let ran = fixture.test(&options).exits(0).closes_with("3 passed, 0 failed, 0 skipped");
        assert_eq!(parents(&ran), 3, "{ran}");
    }
}
