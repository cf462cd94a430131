//! Sorts failures into groups that are likely to have one fault in common.

use std::collections::HashMap;
use std::fmt::Write;

use super::summary::ERROR;
use crate::model::{Cause, TestResult, printable};

/// So that the overview fits on the last screen.
const MOST_GROUPS: usize = 5;
const MOST_NAMES: usize = 3;
const LONGEST_MESSAGE: usize = 80;

pub struct Group<'a> {
    /// What they share.
    label: String,
    pub members: Vec<&'a TestResult>,
}

/// By cause where triage has found one, and else by message. The largest come first.
pub fn of(results: &[TestResult]) -> Vec<Group<'_>> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for result in results.iter().filter(|result| result.status.is_own_failure()) {
        let cause = result.diagnosis.as_ref().map(|it| it.cause).filter(|it| *it != Cause::Unknown);
        let label = cause.map_or_else(|| message(result), |cause| cause.to_string());
        let position = *positions.entry(label.clone()).or_insert_with(|| {
            groups.push(Group { label, members: Vec::new() });
            groups.len() - 1
        });
        groups[position].members.push(result);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
    groups
}

/// Every `assert_eq!` starts its message alike, so there the place tells failures apart.
fn message(result: &TestResult) -> String {
    let line = match result.gist()[..] {
        [_, message, ..] if !message.ends_with("` failed") => message,
        [first, ..] => first.trim_end_matches(':'),
        [] => "no message",
    };
    printable(line).chars().take(LONGEST_MESSAGE).collect()
}

pub fn overview(groups: &[Group], steps: &[(&str, String)]) -> String {
    let mut text = String::from("\n");
    for Group { label, members } in groups.iter().take(MOST_GROUPS) {
        let mut names: Vec<&str> = members.iter().map(|result| result.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let mut list =
            Vec::from_iter(names.iter().take(MOST_NAMES).map(|it| printable(it))).join(", ");
        if let more @ 1.. = names.len().saturating_sub(MOST_NAMES) {
            list += &format!(" and {more} more");
        }
        let _ = writeln!(text, "{ERROR}{:6}{ERROR:#} {label}: {list}", members.len());
    }
    if let more @ 1.. = groups.len().saturating_sub(MOST_GROUPS) {
        let _ = writeln!(text, "       and {more} more kinds of failure, shown above");
    }
    for (label, command) in steps {
        let _ = writeln!(text, "       {label}: {}", printable(command));
    }
    text
}
