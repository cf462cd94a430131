//! One page with everything inside it. The data is JSON, from which `page.js` builds the view.

use std::io::{self, Write};

use guest_ir::dump::{Content, MethodDump, PhaseDump};
use maud::{DOCTYPE, PreEscaped, html};
use serde::Serialize;

use crate::diff::Changes;
use crate::layout::Drawing;
use crate::properties::{Indexed, Properties};

#[derive(Serialize)]
struct Method<'a> {
    signature: &'a str,
    phases: Vec<Phase<'a>>,
    /// Phases with the same graph share one.
    drawings: Vec<Drawing>,
}

#[derive(Default, Serialize)]
struct Phase<'a> {
    name: &'static str,
    title: &'static str,
    text: Option<&'a str>,
    nodes: Vec<Node<'a>>,
    drawing: Option<usize>,
    /// Absent where the phase before has another kind of node, or there is none.
    changes: Option<Changes>,
}

#[derive(Serialize)]
struct Node<'a> {
    id: u32,
    inputs: &'a [Option<u32>],
    properties: Properties,
}

pub fn write_html(mut out: impl Write, title: &str, methods: &[MethodDump]) -> io::Result<()> {
    let methods: Vec<Method> = methods.iter().map(Method::new).collect();
    // JSON has `<` only inside strings, where the escape keeps it from ending the script.
    let data = serde_json::to_string(&methods)?.replace('<', r"\u003c");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { (title) }
                    label { "Method " select #method {} }
                    label { "Zoom " input #zoom type="range" min="10" max="150" value="100"; }
                    p #legend {
                        @for class in ["control", "memory", "data", "mixed", "new", "changed"] {
                            span class=(class) { (class) }
                        }
                    }
                }
                nav #phases aria-label="Phases" {}
                main #view {
                    noscript { "This page needs JavaScript to draw the graphs." }
                }
                aside #details aria-live="polite" {}
                script #data type="application/json" { (PreEscaped(data)) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    out.write_all(page.0.as_bytes())
}

impl<'a> Method<'a> {
    fn new(dump: &'a MethodDump) -> Self {
        let mut method =
            Self { signature: &dump.signature, phases: Vec::new(), drawings: Vec::new() };
        let mut previous = None;
        for PhaseDump { phase, content } in &dump.phases {
            let mut view = Phase { name: phase.name(), title: phase.title(), ..Phase::default() };
            match content {
                Content::Text(text) => view.text = Some(text),
                Content::Graph(graph) => {
                    let indexed = Indexed::new(graph);
                    view.nodes.extend(graph.nodes.iter().map(|node| Node {
                        id: node.id,
                        inputs: &node.inputs,
                        properties: indexed.properties(node),
                    }));
                    view.changes = (previous.filter(|(level, _)| *level == phase.level()))
                        .map(|(_, before)| Changes::between(&before, &indexed));

                    if view.changes != Some(Changes::default()) {
                        method.drawings.push(Drawing::new(&indexed));
                    }
                    view.drawing = Some(method.drawings.len() - 1);
                    previous = Some((phase.level(), indexed));
                }
            }
            method.phases.push(view);
        }
        method
    }
}
