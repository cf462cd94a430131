//! The decoders, fed with scraps of their own protocols in any order.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::process::output::{Captured, Lines};
use crate::run::listing::parse_json;

const SCRAPS: [&str; 28] = [
    "\n",
    " ",
    "a",
    "b",
    "é\u{0}\"\\",
    "ok a\n",
    "ok ",
    "failed: ",
    "ignored",
    " <0.001s>",
    "test a ... ok\n",
    "test ",
    " ... ",
    " (",
    "failures:\n",
    "---- a ----\n",
    "0 ",
    "99999999999999999999",
    r#"{ "type": ""#,
    r#"{ "type": "test", "name": "a", "event": "ok" }"#,
    r#"{ "type": "test", "name": "b", "event": "failed", "exec_time": -1e308 }"#,
    r#"{ "type": "test", "event": "started", "name": "b" }"#,
    r#"{ "type": "suite", "event": "ok" }"#,
    r#"{ "type": "suite", "event": "completed", "total": 1,"#,
    r#""event": "discovered", "name": ""#,
    r#"", "ignore": true"#,
    r#", "ignore_message": ""#,
    r#"", "source_path": "#,
];

fn decode(dialect: Dialect, output: &[(Stream, &str)]) -> Vec<Signal> {
    let process = Process {
        program: "test".into(),
        args: Vec::new(),
        cwd: "/".into(),
        env: Default::default(),
    };
    let program =
        Program { process, dialect, tests: [Listed::named("a"), Listed::named("b")].into() };
    let selection = Selection::default();
    let (_, mut decoder) = program.command(&Request {
        wanted: &[0, 1],
        threads: 2,
        capture: true,
        selection: &selection,
    });
    let (mut lines, mut signals) = (Lines::new(200), Vec::new());
    decoder.begin(&mut signals);
    for (stream, text) in output {
        lines.push(*stream, text.as_bytes(), |line| decoder.line(*stream, line, &mut signals));
    }
    lines.rest().for_each(|(stream, line)| decoder.line(stream, line, &mut signals));
    decoder.end(Some(&Ending::Code(0)), &mut signals);
    signals
}

fn output_on(streams: &'static [Stream]) -> impl Strategy<Value = Vec<(Stream, &'static str)>> {
    prop::collection::vec((prop::sample::select(streams), prop::sample::select(&SCRAPS[..])), 0..60)
}

const SHARING: [Dialect; 2] = [Dialect::Libtest, Dialect::Mimic];

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_printed_is_a_verdict(output in output_on(&[Stream::Stdout, Stream::Stderr])) {
        for dialect in SHARING {
            let is_verdict = |signal: &Signal| matches!(signal, Signal::Finished(..) | Signal::Stopped(_));
            prop_assert!(!decode(dialect, &output).iter().any(is_verdict));
        }
    }

    #[test]
    fn any_output_speaks_only_of_listed_tests(output in output_on(&[Stream::Stdout, Stream::Results])) {
        for signal in SHARING.into_iter().flat_map(|dialect| decode(dialect, &output)) {
            if let Signal::Started(index) | Signal::Stopped(index) | Signal::Finished(index, _) = signal {
                prop_assert!(index < 2);
            }
        }
        let stdout: String = output.iter().map(|(_, text)| *text).collect();
        let listing = parse_json(&Captured { ending: Some(Ending::Code(0)), stdout, stderr: String::new() });
        prop_assert!(listing.is_none_or(|tests| tests.len() == 1));
    }
}
