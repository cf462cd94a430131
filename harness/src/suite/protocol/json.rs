//! libtest's JSON output.

use serde::Deserialize;

use crate::suite::Listed;

pub const OPTIONS: [&str; 5] = ["-Z", "unstable-options", "--format", "json", "--report-time"];

const EVENT_START: &str = r#"{ "type": ""#;

#[derive(Deserialize)]
pub(super) struct JsonEvent {
    #[serde(rename = "type")]
    pub subject: String,
    pub event: String,
    pub name: Option<String>,
    pub exec_time: Option<f64>,
    pub stdout: Option<String>,
    pub message: Option<String>,
    #[serde(default)]
    ignore: bool,
    total: Option<usize>,
}

/// The event at the end of `line`, and where it starts: it may follow a test's unfinished line.
pub(super) fn event_in(line: &str) -> Option<(usize, JsonEvent)> {
    // Quotes within an event are escaped, so it cannot hold its own start.
    let at = line.rfind(EVENT_START)?;
    Some((at, serde_json::from_str(&line[at..]).ok()?))
}

/// The time of the last test in `output`.
pub fn seconds(output: &str) -> Option<f64> {
    let mut events = output.lines().rev().filter_map(event_in).map(|(_, event)| event);
    events.find(|event| event.subject == "test")?.exec_time
}

/// The tests in the output of `--list`, if it is whole.
pub fn listing(output: &str) -> Option<Vec<Listed>> {
    let (mut tests, mut rest) = (Vec::new(), output);
    // libtest does not escape the reason for ignoring a test, so that is cut out first.
    while let Some((head, tail)) = rest.split_once(r#", "ignore_message": ""#) {
        let (reason, after) = tail.split_once(r#"", "source_path": "#)?;
        let (_, JsonEvent { name, ignore, .. }) = event_in(&format!("{head} }}"))?;
        tests.push(Listed { ignored: ignore.then(|| reason.to_owned()), ..Listed::named(name?) });
        rest = after;
    }
    let (_, summary) = rest.lines().rev().find_map(event_in)?;
    (summary.event == "completed" && summary.total == Some(tests.len())).then_some(tests)
}
