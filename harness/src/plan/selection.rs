//! `FILTER` and the arguments after `--`, which mean what they mean to libtest.

use std::num::NonZeroUsize;

use anyhow::{Context, bail};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The filter before the `--`, which also changes the targets that cargo picks.
    pub cargo_filter: Option<String>,
    filters: Vec<String>,
    skip: Vec<String>,
    exact: bool,
    pub ignored: Ignored,
    pub threads: Option<NonZeroUsize>,
    pub no_capture: bool,
    pub show_output: bool,
    pub list: bool,
    pub quiet: bool,
    /// Options that only the test binary knows.
    pub passed_on: Vec<String>,
    /// Everything as given, for a binary whose arguments we do not understand.
    pub verbatim: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ignored {
    #[default]
    Skip,
    Include,
    Only,
}

impl Selection {
    pub fn parse(cargo_filters: &[String], arguments: &[String]) -> anyhow::Result<Selection> {
        let mut selection = Selection {
            cargo_filter: cargo_filters.first().cloned(),
            filters: cargo_filters.to_vec(),
            verbatim: [cargo_filters, arguments].concat(),
            ..Selection::default()
        };
        let mut arguments = arguments.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            let (name, attached) = match argument.split_once('=') {
                Some((name, value)) if name.starts_with("--") => (name, Some(value)),
                _ => (argument, None),
            };
            let mut value = || {
                attached
                    .or_else(|| arguments.next())
                    .with_context(|| format!("`{name}` needs a value"))
            };
            match name {
                "--exact" => selection.exact = true,
                "--skip" => selection.skip.push(value()?.to_owned()),
                "--ignored" => selection.ignored = Ignored::Only,
                "--include-ignored" => selection.ignored = Ignored::Include,
                "--test-threads" => selection.threads = Some(thread_count(name, value()?)?),
                "--nocapture" | "--no-capture" => selection.no_capture = true,
                "--show-output" => selection.show_output = true,
                "--list" => selection.list = true,
                "-q" | "--quiet" => selection.quiet = true,
                // These shape libtest's own report, or are ones that we give in any case.
                "--color" | "--format" | "-Z" => drop(value()?),
                "-Zunstable-options" | "--report-time" | "--test" => {}
                "--logfile" => bail!("`--logfile` is taken: write a report with --json instead"),
                "--bench" => bail!("`-- --bench` is not for tests: use the `bench` command"),
                "--fail-fast" | "-h" | "--help" => {
                    bail!("libtest's `{name}` is not supported: see --help for xarch's own options")
                }
                "--shuffle-seed" => selection.passed_on.push(format!("{name}={}", value()?)),
                "--" => selection.filters.extend(arguments.by_ref().map(str::to_owned)),
                _ if name.starts_with('-') => selection.passed_on.push(argument.to_owned()),
                _ => selection.filters.push(argument.to_owned()),
            }
        }
        Ok(selection)
    }

    /// Whether `option` is one of libtest's that we know.
    pub fn is_libtests(option: &str) -> bool {
        let with_value = [option.to_owned(), "1".into()];
        Selection::parse(&[], &with_value).is_ok_and(|selection| selection.passed_on.is_empty())
    }

    pub fn matches(&self, name: &str) -> bool {
        // libtest-mimic lists a test as `[kind] name`, and takes either form.
        let bare =
            name.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map(|(_, bare)| bare);
        let is_named_by = |filter: &String| match self.exact {
            true => name == filter || bare == Some(filter),
            false => name.contains(filter),
        };
        (self.filters.is_empty() || self.filters.iter().any(is_named_by))
            && !self.skip.iter().any(is_named_by)
    }
}

pub fn thread_count(source: &str, text: &str) -> anyhow::Result<NonZeroUsize> {
    text.parse().ok().with_context(|| format!("`{source}` must be a number above 0, not `{text}`"))
}
