//! The Ideal Graph Visualizer's format: a group for each method, and in it each phase in full.

use std::io::{self, Write};

use guest_ir::dump::{BlockDump, Content, GraphDump, MethodDump, PhaseDump};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesStart, BytesText, Event};

use crate::properties::{Indexed, Properties, inputs};

pub fn write_xml(out: impl Write, methods: &[MethodDump]) -> io::Result<()> {
    let mut xml = Xml(Writer::new_with_indent(out, ' ', 1));
    xml.0.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.element("graphDocument", &[], |xml| {
        (1..).zip(methods).try_for_each(|(number, method)| xml.group(number, method))
    })?;
    writeln!(xml.0.get_mut())
}

struct Xml<W: Write>(Writer<W>);

impl<W: Write> Xml<W> {
    fn group(&mut self, number: u32, method: &MethodDump) -> io::Result<()> {
        self.element("group", &[], |xml| {
            xml.properties(vec![
                ("name", method.signature.clone()),
                ("compilationId", number.to_string()),
                ("public", method.is_public.to_string()),
                ("static", method.is_static.to_string()),
            ])?;
            xml.method(&method.name, &method.inlined)?;
            method.phases.iter().try_for_each(|phase| xml.phase(phase))
        })
    }

    fn method(&mut self, name: &str, inlined: &[String]) -> io::Result<()> {
        let short_name = name.rsplit('.').next().unwrap_or(name);
        // The compiler reads source, so there is no bytecode to index.
        let attributes = [("name", name), ("shortName", short_name), ("bci", "0")];
        if inlined.is_empty() {
            return self.empty("method", &attributes);
        }
        self.element("method", &attributes, |xml| {
            xml.element("inlined", &[], |xml| {
                inlined.iter().try_for_each(|name| xml.method(name, &[]))
            })
        })
    }

    fn phase(&mut self, dump: &PhaseDump) -> io::Result<()> {
        self.element("graph", &[("name", dump.phase.title())], |xml| {
            let phase = ("phase", dump.phase.name().to_owned());
            match &dump.content {
                Content::Text(text) => xml.properties(vec![phase, ("assembly", text.clone())]),
                Content::Graph(graph) => {
                    xml.properties(vec![phase])?;
                    xml.graph(graph)
                }
            }
        })
    }

    fn graph(&mut self, graph: &GraphDump) -> io::Result<()> {
        let indexed = Indexed::new(graph);
        self.element("nodes", &[], |xml| {
            graph.nodes.iter().try_for_each(|node| {
                let id = node.id.to_string();
                xml.element("node", &[("id", &id)], |xml| xml.properties(indexed.properties(node)))
            })
        })?;
        self.element("edges", &[], |xml| {
            for node in &graph.nodes {
                for (slot, input) in inputs(node) {
                    let [from, to, index] =
                        [input, node.id, slot as u32].map(|number| number.to_string());
                    xml.empty("edge", &[("from", &from), ("to", &to), ("index", &index)])?;
                }
            }
            Ok(())
        })?;
        if graph.blocks.is_empty() {
            return Ok(());
        }
        self.element("controlFlow", &[], |xml| {
            graph.blocks.iter().try_for_each(|block| xml.block(block))
        })
    }

    fn block(&mut self, block: &BlockDump) -> io::Result<()> {
        self.element("block", &[("name", &block.id.to_string())], |xml| {
            xml.numbers("successors", "successor", "name", &block.successors)?;
            xml.numbers("nodes", "node", "id", &block.nodes)
        })
    }

    fn numbers(
        &mut self,
        list: &str,
        item: &str,
        attribute: &str,
        numbers: &[u32],
    ) -> io::Result<()> {
        self.element(list, &[], |xml| {
            numbers
                .iter()
                .try_for_each(|number| xml.empty(item, &[(attribute, &number.to_string())]))
        })
    }

    fn properties(&mut self, properties: Properties) -> io::Result<()> {
        self.element("properties", &[], |xml| {
            for (name, value) in properties {
                let p = xml.0.create_element("p").with_attribute(("name", name));
                p.write_text_content(BytesText::new(&value))?;
            }
            Ok(())
        })
    }

    fn element(
        &mut self,
        name: &str,
        attributes: &[(&str, &str)],
        content: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let start = BytesStart::new(name).with_attributes(attributes.iter().copied());
        self.0.write_event(Event::Start(start.borrow()))?;
        content(self)?;
        self.0.write_event(Event::End(start.to_end()))
    }

    fn empty(&mut self, name: &str, attributes: &[(&str, &str)]) -> io::Result<()> {
        self.0.write_event(Event::Empty(
            BytesStart::new(name).with_attributes(attributes.iter().copied()),
        ))
    }
}
