//! One self-contained web page. All but the grid is plain HTML, and reads without scripts.

mod charts;
mod grid;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::digest::{self, Cell, Change, Digest, Row};
use super::text;
use crate::model::Verdict;

/// The grid has the rest, and draws only what is looked at.
const MOST_FAILURES: usize = 20;
const MOST_OUTPUT: usize = 32 << 10;

/// The page may fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn page(digest: &Digest<'_>) -> String {
    let report = digest.report;
    let (class, word) = match digest.is_green() {
        true => ("passed", "PASS"),
        false => ("failed", "FAIL"),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "xarch " (word) ": " (digest.headline()) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { span.badge.(class) { (word) } " " (digest.headline()) }
                    p.faint { (text::line(&digest::description(&report.run))) }
                }
                @for problem in digest::problems(report) {
                    pre.problem { (output(&problem)) }
                }
                @for warning in digest.warnings() { p.drift { (text::line(&warning)) } }
                (failures(digest))
                (fixed(digest))
                .columns { (machines(digest)) (charts::runs(digest)) }
                (grid::section(digest))
                (charts::costs(digest))
                script #rows type="application/json" { (grid::Data(&digest.rows)) }
                script { (PreEscaped(include_str!("grid.js"))) }
            }
        }
    };
    page.into_string()
}

fn machines(digest: &Digest<'_>) -> Markup {
    html! {
        section {
            h2 { "Machines" }
            table #machines {
                tr { td {} th.number { "passed" } th.number { "failed" } th.number { "skipped" }
                     th.number { "time" } th { "notes and parts" } }
                @for machine in &digest.report.machines {
                    @let counts = digest.report.counts_on(&machine.id);
                    tr {
                        th { (text::line(&machine.id.0)) }
                        td.number { (counts.passed) }
                        td.number.bad[counts.failed > 0] { (counts.failed) }
                        td.number { (counts.skipped) }
                        td.number { (text::seconds(machine.seconds)) }
                        td.faint { (text::line(&digest::notes(digest.report, machine))) }
                    }
                }
            }
        }
    }
}

fn failures(digest: &Digest<'_>) -> Markup {
    let rows = digest.failing_rows();
    html! {
        @if !rows.is_empty() {
            section #failures {
                h2 { "Failures" }
                @for row in rows.iter().take(MOST_FAILURES) { (failure(row)) }
                @if rows.len() > MOST_FAILURES {
                    p.faint { (rows.len() - MOST_FAILURES) " more tests fail. The grid has them all." }
                }
            }
        }
    }
}

fn fixed(digest: &Digest<'_>) -> Markup {
    let is_fixed = |cell: &&Cell<'_>| cell.change == Some(Change::Fixed);
    let rows = digest.rows.iter().filter(|row| row.filled().any(|cell| is_fixed(&cell)));
    let rows: Vec<_> = rows.collect();
    html! {
        @if !rows.is_empty() {
            section #fixed {
                h2 { "Fixed" }
                @for row in rows.iter().take(MOST_FAILURES) {
                    p {
                        (title(row))
                        @for cell in row.filled().filter(is_fixed) {
                            " " span.chip.good { (text::line(&cell.result.machine.0)) }
                        }
                    }
                }
                @if rows.len() > MOST_FAILURES {
                    p.faint { (rows.len() - MOST_FAILURES) " more are fixed. The grid has them all." }
                }
            }
        }
    }
}

fn title(row: &Row<'_>) -> Markup {
    html! { span.faint { (text::line(&row.test.suite())) } " " code { (text::line(row.test.name)) } }
}

fn failure(row: &Row<'_>) -> Markup {
    html! {
        details {
            summary {
                (title(row))
                @for Cell { result, change } in row.with(Verdict::Failed) {
                    " "
                    span.chip.new[*change == Some(Change::NewFailure)] {
                        (text::line(&result.machine.0))
                        @if let Some(diagnosis) = &result.diagnosis { " · " (diagnosis.cause) }
                        @if let Some(change) = change { " · " (text::line(&change.to_string())) }
                    }
                }
            }
            @for Cell { result, .. } in row.with(Verdict::Failed) {
                h3 { (result.status) " on " (text::line(&result.machine.0)) }
                pre.explanation { (output(&digest::explanation(result))) }
                pre { (output(&result.output)) }
            }
        }
    }
}

fn output(text: &str) -> String {
    text::block(&text::excerpt(text.trim_matches('\n'), MOST_OUTPUT))
}
