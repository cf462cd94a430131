//! A report as text for the terminal.

use std::collections::BTreeMap;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::groups;
use crate::model::{
    Cause, Counts, MachineInfo, Mode, Report, Status, TestResult, Verdict, printable,
};

pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
const FAINT: Style = Style::new().dimmed();

const INDENT: &str = "       ";
/// Of a failure's output; the reports have the rest.
const MOST_LINES: usize = 100;
const MOST_UNCONFIRMED: usize = 10;
const LONGEST_LINE: usize = 2000;

pub fn header(machine: &MachineInfo) -> String {
    let MachineInfo { id, arch, cpu, mode, page_size, rustc, .. } = machine;
    let Some(qemu) = &machine.qemu else {
        return format!("{id}: {arch}, rustc {rustc}\n");
    };
    let built =
        machine.target_cpu.as_ref().map(|cpu| format!(", code for {cpu}")).unwrap_or_default();
    format!(
        "{id}: {cpu} in QEMU {qemu} {mode} mode, {}K pages, rustc {rustc}{built}\n",
        page_size / 1024
    )
}

fn title(result: &TestResult, machine_width: usize) -> String {
    let (style, word) = match result.status {
        Status::Passed => (GOOD, "PASS"),
        Status::Failed => (ERROR, "FAIL"),
        Status::Crashed => (ERROR, "CRASH"),
        Status::TimedOut => (ERROR, "HANG"),
        Status::Skipped => (WARNING, "SKIP"),
        Status::Flaky => (WARNING, "FLAKY"),
        Status::ExpectedFailure => (WARNING, "XFAIL"),
        Status::NotRun => (ERROR, "NOTRUN"),
    };
    let binary = result.test().binary;
    format!(
        "{style}{word:>6}{style:#} {:machine_width$}  {binary}  {}",
        result.machine,
        printable(&result.name)
    )
}

pub fn result_line(result: &TestResult, machine_width: usize) -> String {
    let detail = match (result.status, &result.reason, result.instructions) {
        (Status::Skipped, reason, _) => {
            reason.as_deref().map(printable).unwrap_or_else(|| "ignored".into())
        }
        (_, _, Some(count)) => format!("{count} instructions"),
        _ => format!("{:.3} s", result.seconds),
    };
    let mark = match (&result.moved, &result.unconfirmed) {
        (Some(_), _) => ", moved",
        (_, Some(_)) => ", unconfirmed",
        _ => "",
    };
    format!("{}  {FAINT}{detail}{mark}{FAINT:#}\n", title(result, machine_width))
}

fn indented(prefix: &str, line: &str) -> String {
    let line: String = line.chars().take(LONGEST_LINE).collect();
    format!("{}\n", format!("{INDENT}{prefix}{}", printable(&line)).trim_end())
}

/// A line of a test's output.
pub fn quoted(line: &str) -> String {
    indented("| ", line)
}

fn explain(result: &TestResult, output: &str, text: &mut String) {
    let mut add = |prefix: &str, line: &str| text.push_str(&indented(prefix, line));
    let lines: Vec<&str> = output.trim_matches('\n').lines().collect();
    let hidden = MOST_LINES / 2..lines.len().saturating_sub(MOST_LINES / 2);
    for (number, line) in lines.iter().enumerate() {
        if !hidden.contains(&number) {
            add("| ", line);
        } else if number == hidden.start {
            add("", &format!("[{} more lines are in the reports]", hidden.len()));
        }
    }
    result.reason.iter().flat_map(|reason| reason.lines()).for_each(|line| add("", line));
    result.note_on_origin().iter().for_each(|note| add("", note));
    if let Some(diagnosis) = &result.diagnosis {
        diagnosis.message.lines().for_each(|line| add("", line));
        if diagnosis.cause != Cause::Unknown {
            add("cause: ", &diagnosis.cause.to_string());
        }
    }
    result.rerun.iter().for_each(|command| add("again: ", command));
}

/// One failure in full, without colours.
pub fn explanation(result: &TestResult) -> String {
    let mut text = format!("{}\n", printable(&title(result, 0)));
    explain(result, &result.output, &mut text);
    text
}

/// Whose output the summary shows.
#[derive(PartialEq)]
pub enum Shown {
    /// One failure for each group of like ones, then their names, and these labelled commands.
    Groups(Vec<(&'static str, String)>),
    Failures,
    All,
}

/// Every result that needs a look, a row for each machine, and the closing line.
pub fn summary(report: &Report, shown: Shown) -> String {
    let show_output = shown == Shown::All;
    let mut text = String::new();
    let is_notable = |result: &&TestResult| match result.status {
        Status::Passed => show_output && !result.output.is_empty(),
        Status::Skipped | Status::NotRun => false,
        _ => true,
    };
    let mut notable: Vec<&TestResult> = report.results.iter().filter(is_notable).collect();
    notable.sort_by_key(|result| result.status.verdict() == Verdict::Failed);
    let groups = groups::of(&report.results);
    let is_repeat = |result: &TestResult| {
        matches!(shown, Shown::Groups(_))
            && result.status.is_own_failure()
            && !groups.iter().any(|group| std::ptr::eq(group.members[0], result))
    };
    for result in notable.into_iter().filter(|result| !is_repeat(result)) {
        let _ = writeln!(text, "\n{}", title(result, 0));
        let is_hidden = !show_output && result.status == Status::ExpectedFailure;
        explain(result, if is_hidden { "" } else { &result.output }, &mut text);
    }
    let not_run = report.results.iter().filter(|result| result.status == Status::NotRun).count();
    if not_run > 0 {
        let _ = writeln!(
            text,
            "\n{ERROR}NOTRUN{ERROR:#} {not_run} of the tests did not run, and count as failed"
        );
    }
    text += &unconfirmed(report);
    if let (Shown::Groups(steps), [_, ..]) = (&shown, &groups[..]) {
        text += &groups::overview(&groups, steps);
    }

    if let Some(width) = report.machines.iter().map(|machine| machine.id.0.len()).max() {
        let _ = writeln!(text, "\n {:width$}  passed  failed  skipped     time", "");
        for machine in &report.machines {
            let Counts { passed, failed, skipped, .. } = report.counts_on(&machine.id);
            let style = if failed > 0 { ERROR } else { Style::new() };
            let label = if machine.mode == Mode::Native { "" } else { " emulated" };
            let remarks: String =
                report.remarks_on(machine).iter().map(|it| format!(", {it}")).collect();
            let (id, seconds) = (&machine.id, machine.seconds);
            let _ = writeln!(
                text,
                " {id:width$}  {passed:6}  {style}{failed:6}{style:#}  {skipped:7}  {seconds:5.1} s{label}{remarks}"
            );
        }
    }
    if let Some(note) = report.run.note_on_absent() {
        let _ = writeln!(text, "\n{WARNING}{}{WARNING:#}", printable(&note));
    }
    text + &format!("\n{}\n", report.counts())
}

/// A line for each binary and call that has left results unconfirmed.
fn unconfirmed(report: &Report) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for result in &report.results {
        if let Some(call) = &result.unconfirmed {
            *counts.entry((&result.machine, result.test().binary, call)).or_default() += 1;
        }
    }
    if counts.is_empty() {
        return String::new();
    }
    let total = report.counts().unconfirmed;
    let mut text = format!(
        "\n{WARNING}UNCONFIRMED{WARNING:#} {total} of the results are qemu-user's, from processes that \
         made a call which it may get wrong and could not move to a real kernel\n"
    );
    for ((machine, binary, call), count) in counts.iter().take(MOST_UNCONFIRMED) {
        let _ = writeln!(text, "{INDENT}{count} on {machine} in {binary}: {}", printable(call));
    }
    if let more @ 1.. = counts.len().saturating_sub(MOST_UNCONFIRMED) {
        let _ = writeln!(text, "{INDENT}[{more} more lines are in the reports]");
    }
    text
}

/// Why the exit code is not 0, where the summary does not show it.
pub fn complaint(report: &Report) -> Option<String> {
    let idle: Vec<&str> = report.idle_machines().map(|machine| machine.id.0.as_str()).collect();
    match &report.run.error {
        Some(error) => Some(error.message.clone()),
        None if report.lacks_confirmation() => {
            Some("results are unconfirmed, which --require-confirmed forbids".into())
        }
        None if idle.is_empty() => None,
        None => Some(format!(
            "no test ran on {}: check the filter, the chosen packages and the config",
            idle.join(", ")
        )),
    }
}
