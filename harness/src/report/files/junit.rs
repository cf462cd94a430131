//! JUnit XML: a suite for each test binary on each machine.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quick_xml::events::{BytesDecl, BytesText, Event};
use quick_xml::writer::{ElementWriter, Writer};

use super::digest::{self, TestKey};
use super::text;
use crate::model::{Report, Status, TestResult, Verdict};

/// libxml2, which many CI systems use, refuses a text node of 10 MB.
const MOST_OUTPUT: usize = 256 << 10;

type Xml<'a> = Writer<&'a mut dyn Write>;

/// JUnit's statuses. A failure is an assertion's; an error is any other bad end.
enum Outcome {
    Pass,
    Failure,
    Error,
    Skipped,
}

#[derive(Default)]
struct Totals {
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
    seconds: f64,
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut suites = BTreeMap::<_, Vec<_>>::new();
    for result in &report.results {
        let suite = suites.entry((&result.machine, TestKey::of(result).suite()));
        suite.or_default().push(result);
    }
    let problems = digest::problems(report);
    let timestamp = report.run.started.strftime("%FT%T").to_string();
    let mut totals = Totals::of(&report.results);
    let absent = report.run.note_on_absent();
    totals.tests += problems.len() + usize::from(absent.is_some());
    totals.errors += problems.len();

    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let root = element(&mut xml, "testsuites", [("name", "xarch")]);
    totals.put_on(root).write_inner_content(|xml| {
        write_problems(xml, &problems, absent.as_deref())?;
        for ((id, suite), results) in &suites {
            let name = format!("{id} {suite}");
            let machine = report.machines.iter().find(|machine| machine.id == **id);
            let parts = machine.map(digest::parts).unwrap_or_default();
            let totals = Totals::of(results.iter().copied());
            suite_element(xml, &name, &totals)
                .with_attribute(("timestamp", timestamp.as_str()))
                .write_inner_content(|xml| {
                    write_properties(xml, parts)?;
                    (results.iter()).try_for_each(|result| write_case(xml, &name, result))
                })?;
        }
        Ok(())
    })?;
    writeln!(xml.get_mut())
}

/// A CI system knows only test cases, so a run that broke must contain a failing one.
fn write_problems(xml: &mut Xml<'_>, problems: &[String], absent: Option<&str>) -> io::Result<()> {
    if problems.is_empty() && absent.is_none() {
        return Ok(());
    }
    let (errors, skipped) = (problems.len(), usize::from(absent.is_some()));
    let totals = Totals { tests: errors + skipped, errors, skipped, ..Totals::default() };
    suite_element(xml, "xarch", &totals).write_inner_content(|xml| {
        if let Some(note) = absent {
            element(xml, "testcase", [("name", "absent machines"), ("classname", "xarch")])
                .write_inner_content(|xml| {
                    write_text(element(xml, "skipped", [("message", note)]), note)
                })?;
        }
        for (number, problem) in (1..).zip(problems) {
            let name = format!("run problem {number}");
            let message = problem.lines().next().unwrap_or_default();
            element(xml, "testcase", [("name", &name), ("classname", "xarch")])
                .write_inner_content(|xml| {
                    let error = element(xml, "error", [("type", "run"), ("message", message)]);
                    write_text(error, problem)
                })?;
        }
        Ok(())
    })?;
    Ok(())
}

fn write_properties(xml: &mut Xml<'_>, parts: BTreeMap<&str, &str>) -> io::Result<()> {
    xml.create_element("properties").write_inner_content(|xml| {
        for (name, value) in parts {
            element(xml, "property", [("name", name), ("value", value)]).write_empty()?;
        }
        Ok(())
    })?;
    Ok(())
}

fn write_case(xml: &mut Xml<'_>, suite: &str, result: &TestResult) -> io::Result<()> {
    let time = format!("{:.3}", result.seconds);
    // The machine is in the class name, or CI systems would take its results for repeats.
    let identity = [("name", &*result.name), ("classname", suite), ("time", &time)];
    let case = element(xml, "testcase", identity);
    if result.status == Status::Passed && result.output.is_empty() && result.unconfirmed.is_none() {
        return case.write_empty().map(drop);
    }

    let status = result.status.to_string();
    let message = result.reason.as_deref().unwrap_or(&status);
    // Several CI systems show a failure's own text and never `system-out`.
    let details = [&*digest::explanation(result), &result.output].join("\n\n");
    let details = details.trim_matches('\n');
    let attributes = [("type", &*status), ("message", message)];
    case.write_inner_content(|xml| match Outcome::of(result.status) {
        Outcome::Failure => write_text(element(xml, "failure", attributes), details),
        Outcome::Error => write_text(element(xml, "error", attributes), details),
        Outcome::Skipped => write_text(element(xml, "skipped", [("message", message)]), details),
        Outcome::Pass => {
            let note = format!("{status}\n{details}");
            write_text(xml.create_element("system-out"), &note)
        }
    })?;
    Ok(())
}

impl Outcome {
    fn of(status: Status) -> Self {
        match status.verdict() {
            Verdict::Passed => Outcome::Pass,
            Verdict::Failed if status == Status::Failed => Outcome::Failure,
            Verdict::Failed => Outcome::Error,
            Verdict::Skipped => Outcome::Skipped,
        }
    }
}

fn suite_element<'a, W: Write>(
    xml: &'a mut Writer<W>,
    name: &str,
    totals: &Totals,
) -> ElementWriter<'a, W> {
    let suite = totals.put_on(element(xml, "testsuite", [("name", name)]));
    suite.with_attribute(("skipped", &*totals.skipped.to_string()))
}

fn element<'a, W: Write, const N: usize>(
    xml: &'a mut Writer<W>,
    name: &'a str,
    attributes: [(&str, &str); N],
) -> ElementWriter<'a, W> {
    (attributes.into_iter()).fold(xml.create_element(name), |element, (key, value)| {
        element.with_attribute((key, &*text::line(value)))
    })
}

fn write_text<W: Write>(element: ElementWriter<'_, W>, content: &str) -> io::Result<()> {
    let content = text::block(&text::excerpt(content, MOST_OUTPUT));
    element.write_text_content(BytesText::new(&content))?;
    Ok(())
}

impl Totals {
    fn of<'a>(results: impl IntoIterator<Item = &'a TestResult>) -> Self {
        let mut totals = Totals::default();
        for result in results {
            totals.tests += 1;
            totals.seconds += result.seconds;
            match Outcome::of(result.status) {
                Outcome::Failure => totals.failures += 1,
                Outcome::Error => totals.errors += 1,
                Outcome::Skipped => totals.skipped += 1,
                Outcome::Pass => {}
            }
        }
        totals
    }

    fn put_on<'a, W: Write>(&self, element: ElementWriter<'a, W>) -> ElementWriter<'a, W> {
        element.with_attributes([
            ("tests", &*self.tests.to_string()),
            ("failures", &*self.failures.to_string()),
            ("errors", &*self.errors.to_string()),
            ("time", &*format!("{:.3}", self.seconds)),
        ])
    }
}
