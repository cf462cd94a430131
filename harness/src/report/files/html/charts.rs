//! Bar charts of the runs, and of what the tests cost.

use maud::{Markup, html};

use crate::model::TestResult;
use crate::report::files::digest::{self, Digest, Row};
use crate::report::files::text;

const MOST_RUNS: usize = 30;
const MOST_TESTS: usize = 10;

/// Failures in each run. The style lays them out from the right, so that the newest is always in view.
pub fn runs(digest: &Digest<'_>) -> Markup {
    let runs = digest.runs().take(MOST_RUNS);
    let runs: Vec<_> = runs.map(|report| (report, report.counts())).collect();
    let most = runs.iter().map(|(_, counts)| counts.failed).max();
    let most = most.unwrap_or(0) as f64;
    html! {
        @if runs.len() > 1 {
            section {
                h2 { "Failures in each run" }
                #runs {
                    @for (report, counts) in &runs {
                        @let broken = !digest::problems(report).is_empty();
                        @let label = text::line(&digest::label(&report.run));
                        .run title={ (label) ": " (counts) @if broken { ", incomplete" } } {
                            @if broken { "!" } @else { (counts.failed) }
                            .column.failed[broken || counts.failed > 0]
                                style={ "height:" (percent(counts.failed as f64, most) * 0.6) "%" } {}
                            span.faint { (report.run.started.strftime("%m-%d")) }
                        }
                    }
                }
            }
        }
    }
}

pub fn costs(digest: &Digest<'_>) -> Markup {
    let seconds = |result: &TestResult| Some(result.seconds).filter(|&time| time > 0.0);
    let instructions = |result: &TestResult| result.instructions.map(|count| count as f64);
    html! {
        .columns {
            (chart(digest, "Slowest tests, in wall time under emulation", seconds, text::seconds))
            (chart(digest, "Most instructions", instructions, |count| {
                indicatif::HumanCount(count as u64).to_string()
            }))
        }
    }
}

fn chart(
    digest: &Digest<'_>,
    title: &str,
    measure: impl Fn(&TestResult) -> Option<f64>,
    show: impl Fn(f64) -> String,
) -> Markup {
    let peak = |row: &Row<'_>| {
        let values = row.filled().filter_map(|cell| measure(cell.result));
        values.reduce(f64::max)
    };
    let rows = digest.rows.iter();
    let mut rows: Vec<_> = rows.filter_map(|row| Some((peak(row)?, row))).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    html! {
        @if let Some(&(most, _)) = rows.first() {
            section.chart {
                h2 { (title) }
                @for (_, row) in rows.iter().take(MOST_TESTS) {
                    h3 { (super::title(row)) }
                    @for (column, cell) in row.cells.iter().enumerate() {
                        @if let Some((cell, value)) = cell.and_then(|c| Some((c, measure(c.result)?))) {
                            .measure {
                                span.faint { (text::line(&cell.result.machine.0)) }
                                span { span.bar style={
                                    "width:" (percent(value, most)) "%;--hue:" (215 + column * 47)
                                } {} }
                                span.number { (show(value)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn percent(value: f64, most: f64) -> f64 {
    match most > 0.0 {
        true => (value / most * 100.0).round(),
        false => 0.0,
    }
}
