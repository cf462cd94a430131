//! Reports as files: JSON, JUnit XML, Markdown and HTML, all rendered from one [`Report`].

mod command;
mod destination;
mod digest;
mod github;
mod html;
mod junit;
mod markdown;
mod merge;
mod stored;
mod text;

use std::collections::HashSet;

use anyhow::{Context, anyhow};
use camino::{Utf8Path, Utf8PathBuf};

pub use command::ReportArgs;
pub use destination::Destination;
use digest::Digest;
pub use stored::read as read_report;

use crate::model::Failure;
use crate::model::{FORMAT, Report, Run, RunError, Stage};

/// The report files that a command is to write.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Reports")]
pub struct Outputs {
    /// Write every result as JSON, which `report` reads
    #[arg(long, value_name = "FILE")]
    pub json: Vec<Utf8PathBuf>,
    /// Write JUnit XML, for a CI system
    #[arg(long, value_name = "FILE")]
    pub junit: Vec<Utf8PathBuf>,
    /// Write one self-contained web page
    #[arg(long, value_name = "FILE")]
    pub html: Vec<Utf8PathBuf>,
    /// Write a Markdown summary, for a job's page
    #[arg(long, value_name = "FILE")]
    pub markdown: Vec<Utf8PathBuf>,
}

#[derive(Clone, Copy)]
enum Format {
    Json,
    Junit,
    Html,
    Markdown,
}

impl Outputs {
    /// Refuses a destination that cannot be written, so that no run's results are lost to it.
    pub fn check(&self) -> anyhow::Result<()> {
        self.check_sparing(&[])
    }

    /// Marks each file as that of a run which has not ended. If the run is killed, an earlier
    /// report cannot be taken for its own.
    pub fn reserve(&self, run: Run) -> anyhow::Result<()> {
        let message = "the run was killed, or is still under way".to_owned();
        let run = Run { error: Some(RunError { stage: Stage::Interrupted, message }), ..run };
        let is_file =
            |path: &&Utf8PathBuf| matches!(Destination::prepare(path), Ok(Destination::File(_)));
        let [json, junit, html, markdown] = [&self.json, &self.junit, &self.html, &self.markdown]
            .map(|paths| paths.iter().filter(is_file).cloned().collect());
        let report = Report { format: FORMAT, run, machines: Vec::new(), results: Vec::new() };
        Outputs { json, junit, html, markdown }.write(&report)
    }

    /// Writes each file whole or not at all. One that fails does not stop the others.
    pub fn write(&self, report: &Report) -> anyhow::Result<()> {
        self.write_after(report, &[])
    }

    fn check_sparing(&self, inputs: &[Utf8PathBuf]) -> anyhow::Result<()> {
        let inputs = inputs.iter().filter_map(|path| path.canonicalize().ok());
        let mut taken: HashSet<_> = inputs.collect();
        for (_, path) in self.files() {
            let destination = Destination::prepare(path)
                .and_then(|destination| destination.probe().map(|()| destination))
                .with_context(|| unwritable(path))
                .map_err(Failure::usage)?;
            if let Destination::File(file) = destination
                && !taken.insert(file)
            {
                return Err(Failure::usage(anyhow!(
                    "{path} is named twice, and one report would replace the other: \
                     give each a file of its own"
                ))
                .into());
            }
        }
        Ok(())
    }

    /// `earlier` is the runs to compare with, oldest first.
    fn write_after(&self, report: &Report, earlier: &[Report]) -> anyhow::Result<()> {
        let digest = std::cell::LazyCell::new(|| Digest::new(report, earlier));
        let mut outcome = Ok(());
        for (format, path) in self.files() {
            let written = Destination::prepare(path).and_then(|destination| {
                destination.write(|out| match format {
                    Format::Json => stored::write(report, out),
                    Format::Junit => junit::write(report, out),
                    Format::Html => out.write_all(html::page(&digest).as_bytes()),
                    Format::Markdown => out.write_all(markdown::summary(&digest).as_bytes()),
                })
            });
            outcome = outcome.and(written.with_context(|| unwritable(path)));
        }
        outcome
    }

    fn files(&self) -> impl Iterator<Item = (Format, &Utf8Path)> {
        [
            (Format::Json, &self.json),
            (Format::Junit, &self.junit),
            (Format::Html, &self.html),
            (Format::Markdown, &self.markdown),
        ]
        .into_iter()
        .flat_map(|(format, paths)| paths.iter().map(move |path| (format, path.as_path())))
    }
}

fn unwritable(path: &Utf8Path) -> String {
    format!("cannot write a report to {path}; name a file in a writable folder")
}
