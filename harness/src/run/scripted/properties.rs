//! What holds for any script. `PROPTEST_CASES` asks for more of them.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::process::Ending;

const MOST_TESTS: usize = 7;

fn role() -> impl Strategy<Value = Role> {
    let bad = [
        Act::Fail,
        Act::Fail,
        Act::Crash(SIGSEGV),
        Act::Crash(SIGABRT),
        Act::Crash(nix::libc::SIGKILL),
        Act::Exit(0),
        Act::Exit(23),
        Act::Hang,
        Act::SpoilExit(23),
    ];
    let act = prop_oneof![Just(Act::Pass), select(bad.to_vec())];
    let when = prop_oneof![
        3 => Just(When::Always),
        2 => Just(When::FirstRun),
        2 => (0..MOST_TESTS / 2).prop_map(When::After),
        1 => select(vec![Place::User, Place::System]).prop_map(When::At),
    ];
    (act, when, 0..8u32, prop::bool::weighted(0.15), prop::bool::weighted(0.05)).prop_map(
        |(act, when, ticks, leaves_list, needs_host)| Role {
            act,
            when,
            ticks,
            leaves_list,
            needs_host,
        },
    )
}

fn script() -> impl Strategy<Value = Script> {
    // A run is seldom green unless most tests that always fail are expected to.
    let roles = prop::collection::vec((role(), 0..10), 1..=MOST_TESTS);
    let routes = vec![
        Route::Direct(Place::User),
        Route::Direct(Place::System),
        Route::Watched,
        Route::Stayed,
    ];
    let mishap = (1..30usize, select(vec![Mishap::MachineFault, Mishap::Cancel, Mishap::Error]));
    (roles, 1..5usize, 0..3u32, select(routes), prop::option::weighted(0.25, mishap)).prop_map(
        |(roles, threads, retries, route, mishap)| {
            let is_expected = |(role, luck): &(Role, i32)| match (role.act, role.when) {
                (Act::Pass, _) | (_, When::FirstRun | When::After(_)) => *luck == 0,
                _ => *luck != 0,
            };
            let expected_to_fail =
                (0..roles.len()).filter(|test| is_expected(&roles[*test])).collect();
            let roles = roles.into_iter().map(|(role, _)| role).collect();
            Script { roles, expected_to_fail, threads, retries, route, mishap }
        },
    )
}

fn check(script: &Script, played: &Played) -> Result<(), TestCaseError> {
    let tests: Vec<usize> = played.results.iter().map(|(test, ..)| *test).collect();
    prop_assert_eq!(tests, Vec::from_iter(0..script.roles.len()), "each test has one status");
    let statuses = played.statuses();
    let lives: Vec<&Life> = played.lives.iter().filter(|life| !life.is_retracted).collect();
    let is_watched = !matches!(script.route, Route::Direct(_));

    for (test, outcome, origin) in &played.results {
        let role = &script.roles[*test];
        if outcome.status == Status::Passed {
            let backs_it = |life: &&Life| {
                life.passed.contains(test)
                    && life.place == Some(origin.ran_in)
                    && (is_watched && life.left_list) == origin.unconfirmed.is_some()
            };
            prop_assert!(lives.iter().any(backs_it), "t{test} passed where its result says");
        }
        if outcome.status == Status::NotRun {
            prop_assert!(played.mishap.is_some(), "only a mishap leaves t{test} not run");
            prop_assert!(
                lives.iter().all(|life| !life.failed.contains(test)),
                "t{test}'s failure is kept"
            );
        } else if role.act == Act::Pass && !script.expected_to_fail.contains(test) {
            prop_assert_eq!(outcome.status, Status::Passed, "a sound test is not blamed");
        }
        let first_failure = lives.iter().position(|life| life.failed.contains(test));
        let first_pass = lives.iter().position(|life| life.passed.contains(test));
        if first_failure.is_some_and(|failure| first_pass.is_none_or(|pass| failure < pass)) {
            prop_assert_ne!(outcome.status, Status::Passed, "a failure gets no second chance");
        }
        prop_assert!(outcome.status != Status::Flaky || script.retries > 0);
        let could_move =
            script.route == Route::Watched && script.roles.iter().all(|it| !it.needs_host);
        prop_assert!(!could_move || origin.unconfirmed.is_none(), "t{test} is confirmed");
    }
    if !played.is_green() || played.mishap == Some(Mishap::Cancel) {
        return Ok(());
    }

    prop_assert_ne!(played.mishap, Some(Mishap::MachineFault));
    let is_forgiven =
        |test: &usize| matches!(statuses[*test], Status::ExpectedFailure | Status::Flaky);
    let alone = |test: usize| lives.iter().filter(move |life| life.tests == [test]);
    for life in &lives {
        prop_assert!(life.failed.iter().all(is_forgiven), "{life:?} had a failure");
        match &life.ending {
            None => prop_assert!(life.hung.iter().any(is_forgiven), "{life:?} hung"),
            Some((ending, Some(culprit))) => {
                let ends_alike =
                    |other: &&Life| other.ending.as_ref().is_some_and(|(own, _)| own == ending);
                let explains = |test: &usize| is_forgiven(test) && alone(*test).any(&ends_alike);
                prop_assert!(life.tests.iter().any(explains), "{life:?} is put down to a test");
                // One that needs another test's company cannot be found alone, but it must be found.
                let dies_alone = |test| {
                    alone(test).any(|it| !matches!(it.ending, Some((Ending::Code(_), None))))
                };
                let is_findable = match script.roles[*culprit].when {
                    When::Always => true,
                    When::After(other) => !dies_alone(other),
                    When::FirstRun | When::At(_) => false,
                };
                prop_assert!(!is_findable || is_forgiven(culprit), "{life:?} has a hidden culprit");
            }
            Some(_) => {}
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(Config {
        cases: Config::default().cases.max(3000),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn green_means_that_nothing_went_wrong_but_what_was_expected(script in script()) {
        let played = script.play();
        check(&script, &played).map_err(|error| TestCaseError::fail(format!("{error}\n{played:?}")))?;
    }
}
