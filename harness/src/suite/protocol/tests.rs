//! The decoders, fed with scraps of their own protocols in any order.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::plan::Selection;
use crate::process::Process;
use crate::process::output::Lines;
use crate::suite::{Listed, Manner, Program, Request};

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

fn decode(protocol: Protocol, output: &[(Stream, &str)]) -> Vec<Sign> {
    let process = Process {
        program: "test".into(),
        args: Vec::new(),
        cwd: "/".into(),
        env: Default::default(),
    };
    let program =
        Program { process, protocol, tests: [Listed::named("a"), Listed::named("b")].into() };
    let selection = Selection::default();
    let (_, mut decoder) = program.command(&Request {
        wanted: &[0, 1],
        threads: 2,
        manner: Manner::Captured,
        selection: &selection,
    });
    let (mut lines, mut signs) = (Lines::new(200), Vec::new());
    decoder.begin(&mut signs);
    for (stream, text) in output {
        lines.push(*stream, text.as_bytes(), |line| decoder.line(*stream, line, &mut signs));
    }
    lines.rest().for_each(|(stream, line)| decoder.line(stream, line, &mut signs));
    decoder.end(Some(&Ending::Code(0)), &mut signs);
    signs
}

fn output_on(streams: &'static [Stream]) -> impl Strategy<Value = Vec<(Stream, &'static str)>> {
    prop::collection::vec((prop::sample::select(streams), prop::sample::select(&SCRAPS[..])), 0..60)
}

const SHARING: [Protocol; 2] = [Protocol::Libtest, Protocol::Mimic];

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_printed_is_a_verdict(output in output_on(&[Stream::Stdout, Stream::Stderr])) {
        for protocol in SHARING {
            let is_verdict = |sign: &Sign| matches!(sign, Sign::Finished(..) | Sign::Stopped(_));
            prop_assert!(!decode(protocol, &output).iter().any(is_verdict));
        }
    }

    #[test]
    fn any_output_speaks_only_of_listed_tests(output in output_on(&[Stream::Stdout, Stream::Results])) {
        for sign in SHARING.into_iter().flat_map(|protocol| decode(protocol, &output)) {
            if let Sign::Started(index) | Sign::Stopped(index) | Sign::Finished(index, _) | Sign::Unclear(index) = sign {
                prop_assert!(index < 2);
            }
        }
        let stdout: String = output.iter().map(|(_, text)| *text).collect();
        let listing = json::listing(&stdout);
        prop_assert!(listing.is_none_or(|tests| tests.len() == 1));
    }
}
