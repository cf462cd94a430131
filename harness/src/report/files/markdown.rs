//! A Markdown summary that fits a job's page or a GitHub issue.

use std::collections::BTreeMap;

use super::digest::{self, Cell, Change, Digest, Row, Standing};
use super::text;
use crate::model::{Counts, Verdict};

// Together these keep the summary under the 65,536 characters of an issue's body.
const DETAILED_FAILURES: usize = 30_000;
const BRIEF_FAILURES: usize = 12_000;
const NOTABLE: usize = 6_000;
const MOST_OUTPUT: usize = 2_000;
const MOST_NAME: usize = 400;
const MOST_RUNS: usize = 14;

pub fn summary(digest: &Digest<'_>) -> String {
    let report = digest.report;
    let mark = if digest.is_green() { "✅" } else { "❌" };
    let mut blocks =
        vec![format!("## {mark} {}", digest.headline()), prose(&digest::description(&report.run))];
    blocks.extend(digest::problems(report).iter().map(|text| fenced(text)));
    blocks.extend(digest.warnings().iter().map(|warning| format!("⚠️ {}", prose(warning))));
    blocks.push(machines(digest));
    blocks.extend(failures(digest));
    blocks.extend(notable(digest));
    blocks.extend(runs(digest));
    blocks.join("\n\n") + "\n"
}

fn machines(digest: &Digest<'_>) -> String {
    let rows = digest.report.machines.iter().map(|machine| {
        format!(
            "\n| {} | {} | {} | {} |",
            prose(&machine.id.0),
            count_cells(digest.report.counts_on(&machine.id)),
            text::seconds(machine.seconds),
            prose(&digest::notes(digest.report, machine)),
        )
    });
    "| Machine | Passed | Failed | Skipped | Time | Notes and parts |\n|---|--:|--:|--:|--:|---|"
        .to_owned()
        + &rows.collect::<String>()
}

fn failures(digest: &Digest<'_>) -> Vec<String> {
    let rows = digest.failing_rows();
    if rows.is_empty() {
        return Vec::new();
    }
    let failed = |row: &Row<'_>| entry(row, row.with(Verdict::Failed));
    let detailed =
        within(DETAILED_FAILURES, rows, |row| format!("**{}**\n\n{}", failed(row), evidence(row)));
    let rest = list(BRIEF_FAILURES, &rows[detailed.len()..], failed);
    [vec!["### Failures".into()], detailed, rest].concat()
}

fn evidence(row: &Row<'_>) -> String {
    let older = |cell: &&Cell<'_>| cell.change != Some(Change::NewFailure);
    let cells = row.with(Verdict::Failed).min_by_key(older).into_iter();
    let texts =
        cells.flat_map(|Cell { result, .. }| [digest::explanation(result), result.output.clone()]);
    let texts = texts.filter(|text| !text.trim().is_empty());
    let blocks: Vec<_> = texts.map(|text| fenced(&text)).collect();
    blocks.join("\n\n")
}

fn notable(digest: &Digest<'_>) -> Vec<String> {
    let remarkable =
        |cell: &&Cell<'_>| cell.change == Some(Change::Fixed) || digest::is_remarkable(cell.result);
    let rows = digest.rows.iter();
    let rows: Vec<_> = rows
        .take_while(|row| row.standing <= Standing::Notable)
        .filter(|row| row.filled().any(|cell| remarkable(&cell)))
        .collect();
    let mut blocks = list(NOTABLE, &rows, |row| entry(row, row.filled().filter(remarkable)));
    if !blocks.is_empty() {
        blocks.insert(0, "### Fixed, flaky, unconfirmed and expected to fail".into());
    }
    blocks
}

fn runs(digest: &Digest<'_>) -> Option<String> {
    let rows = digest.runs().take(MOST_RUNS).map(|report| {
        let note = report.run.error.as_ref().map(|error| error.stage);
        format!(
            "\n| {}{} | {} |",
            prose(&digest::label(&report.run)),
            note.map_or(String::new(), |stage| format!(", incomplete ({stage})")),
            count_cells(report.counts()),
        )
    });
    let head = "### Runs\n\n| Run | Passed | Failed | Skipped |\n|---|--:|--:|--:|";
    (!digest.earlier.is_empty()).then(|| head.to_owned() + &rows.collect::<String>())
}

/// Such as `` `codec` `tests::digits`: crashed on ppc64le/power8 (new) ``.
fn entry<'a>(row: &Row<'_>, cells: impl Iterator<Item = &'a Cell<'a>>) -> String {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for Cell { result, change } in cells {
        let doubt = result.unconfirmed.as_ref().map(|call| format!("unconfirmed: {call}"));
        let remarks = change.map(|change| change.to_string()).into_iter().chain(doubt);
        let change: String = remarks.map(|remark| format!(" ({remark})")).collect();
        let machines = alike.entry((change, result.status)).or_default();
        machines.push(result.machine.0.as_str());
    }
    let places: Vec<_> = (alike.iter())
        .map(|((change, status), machines)| format!("{status} on {}{change}", machines.join(", ")))
        .collect();
    let (suite, name) = (code(&row.test.suite()), code(row.test.name));
    format!("{suite} {name}: {}", prose(&places.join("; ")))
}

fn list<T>(budget: usize, items: &[T], render: impl Fn(&T) -> String) -> Vec<String> {
    let mut lines = within(budget, items, |item| format!("- {}", render(item)));
    if let more @ 1.. = items.len() - lines.len() {
        lines.push(format!("- and {more} more, in the HTML and JSON reports"));
    }
    Vec::from_iter((!lines.is_empty()).then(|| lines.join("\n")))
}

/// Renders the first items, as many as fit in `budget` bytes.
fn within<T>(mut budget: usize, items: &[T], render: impl Fn(&T) -> String) -> Vec<String> {
    let fit = |text: String| {
        budget = budget.checked_sub(text.len() + 2)?;
        Some(text)
    };
    items.iter().map(render).map_while(fit).collect()
}

fn count_cells(counts: Counts) -> String {
    let failed = match counts.failed {
        0 => "0".to_owned(),
        failed => format!("**{failed}**"),
    };
    format!("{} | {failed} | {}", counts.passed, counts.skipped)
}

fn prose(text: &str) -> String {
    let mut escaped = String::new();
    for c in text::line(text).chars() {
        if r"\`*_[]<>|&~#!$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A code span, in which nothing is markup, a link or a mention. Not for tables.
fn code(text: &str) -> String {
    let text = text::line(&text::excerpt(text, MOST_NAME));
    match ticks(&text, 1) {
        ticks if ticks.len() > 1 || text.is_empty() => format!("{ticks} {text} {ticks}"),
        ticks => format!("{ticks}{text}{ticks}"),
    }
}

fn fenced(text: &str) -> String {
    let text = text::block(&text::excerpt(text.trim_matches('\n'), MOST_OUTPUT));
    let fence = ticks(&text, 3);
    format!("{fence}text\n{text}\n{fence}")
}

/// More backticks than `text` has in a row.
fn ticks(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max();
    "`".repeat(least.max(longest.unwrap_or(0) + 1))
}
