//! One page with everything inside it. The data is JSON, from which the scripts build the view.
//!
//! A graph is laid out in the browser, when it is looked at. Most never are, and laying them all
//! out here would cost many times the compilation.

mod data;
mod diff;

use std::io::{self, Write};

use guest_ir::dump::MethodDump;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;

use data::Method;

/// Each part uses only those before it.
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("elements.js"),
    include_str!("model.js"),
    include_str!("address.js"),
    include_str!("layers.js"),
    include_str!("arrange.js"),
    include_str!("draw.js"),
    include_str!("viewport.js"),
    include_str!("panel.js"),
    include_str!("main.js"),
);

/// `source` is the text of the Java file that `methods` were compiled from.
pub fn write_html(
    mut out: impl Write,
    title: &str,
    source: &str,
    methods: &[MethodDump],
) -> io::Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (header(title))
                nav #phases aria-label="Phases" {}
                aside {
                    section #matches {}
                    section #details tabindex="-1" aria-live="polite" {}
                    section #changes {}
                }
                main {
                    p #notice role="status" {}
                    div #view tabindex="0" role="group" aria-label="Graph" {
                        noscript { "This page needs JavaScript to draw the graphs." }
                    }
                }
                script #source type="application/json" { (json(&source)?) }
                // One for each method, so that only those looked at are parsed.
                @for dump in methods {
                    script data-signature=(dump.signature) type="application/json" {
                        (json(&Method::new(dump))?)
                    }
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    out.write_all(page.0.as_bytes())
}

fn header(title: &str) -> Markup {
    html! {
        header {
            h1 { (title) }
            select #method aria-label="Method" {}
            input #search type="search" aria-label="Find a node"
                placeholder="Find: 12, Load, line:7";
            span {
                button #smaller title="Zoom out (-)" { "−" }
                button #scale title="Actual size (0)" {}
                button #larger title="Zoom in (+)" { "+" }
                button #fit title="Show the whole graph (f)" { "Fit" }
            }
            label { input #blocks type="checkbox"; "Blocks" }
            p #legend {
                @for class in ["control", "memory", "data", "mixed", "new", "changed"] {
                    span class=(class) { (class) }
                }
            }
        }
    }
}

fn json(value: &impl Serialize) -> io::Result<PreEscaped<String>> {
    // JSON has `<` only inside strings, where the escape keeps it from ending the script.
    Ok(PreEscaped(serde_json::to_string(value)?.replace('<', r"\u003c")))
}
