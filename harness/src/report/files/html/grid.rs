//! The grid of tests by machines. It travels as data, and `grid.js` draws a page of it at a time.

use maud::{Markup, Render, html};
use serde::Serialize;

use super::output;
use crate::model::Status;
use crate::report::files::digest::{self, Cell, Change, Digest, Row, Standing};
use crate::report::files::text;

#[derive(Serialize)]
struct GridRow {
    suite: String,
    name: String,
    /// The narrowest of the page's filters that shows this row, as an index among them.
    filter: u8,
    cells: Vec<Option<GridCell>>,
}

#[derive(Serialize)]
struct GridCell {
    status: Status,
    time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    new: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    explanation: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    output: String,
}

pub fn section(digest: &Digest<'_>) -> Markup {
    html! {
        section {
            h2 { "Tests by machine" }
            noscript { p { "The grid needs JavaScript." } }
            p.controls {
                input #search type="search" aria-label="Search"
                    placeholder="Search names, statuses, diagnoses and output";
                select #filter aria-label="Filter" {
                    option value="" { "All tests" }
                    option value="differences" { "Failures and differences" }
                    option value="failures" { "Failures" }
                }
                select #machine aria-label="Machine" {
                    option value="" { "All machines" }
                    @for machine in &digest.report.machines { option { (text::line(&machine.id.0)) } }
                }
                span #shown .faint role="status" {}
            }
            table #grid {
                thead { tr {
                    th { "test" }
                    @for machine in &digest.report.machines { th { (text::line(&machine.id.0)) } }
                } }
                tbody {}
            }
            p { button #more hidden { "Show more" } }
        }
    }
}

/// The rows as JSON for a script element, written straight into the page, of which they are most.
pub struct Data<'a>(pub &'a [Row<'a>]);

impl Render for Data<'_> {
    fn render_to(&self, page: &mut String) {
        page.push('[');
        for (index, row) in self.0.iter().enumerate() {
            page.extend((index > 0).then_some(','));
            let json = serde_json::to_string(&grid_row(row)).expect("rows are plain data");
            // With no `<` in it, nothing in the data can end the script element.
            page.push_str(&json.replace('<', "\\u003c"));
        }
        page.push(']');
    }
}

fn grid_row(row: &Row<'_>) -> GridRow {
    GridRow {
        suite: text::line(&row.test.suite()),
        name: text::line(row.test.name),
        filter: match row.standing {
            Standing::Uniform => 0,
            Standing::Differs | Standing::Notable | Standing::Fixed => 1,
            Standing::NotRun
            | Standing::FailsOnAll
            | Standing::FailsOnSome
            | Standing::NewFailure => 2,
        },
        cells: row.cells.iter().map(|c| c.map(grid_cell)).collect(),
    }
}

fn grid_cell(Cell { result, change }: Cell<'_>) -> GridCell {
    GridCell {
        status: result.status,
        time: text::seconds(result.seconds),
        instructions: result.instructions,
        new: change == Some(Change::NewFailure),
        change: change.map(|change| text::line(&change.to_string())),
        explanation: output(&digest::explanation(result)),
        output: output(&result.output),
    }
}
