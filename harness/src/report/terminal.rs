//! The live view: progress on standard error, a line for each test on standard output.
//!
//! A reader that has gone away is no reason to stop the run, so write errors are ignored.

use std::collections::{HashMap, HashSet};
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use xarch_images::Progress;

use super::summary::{self, ERROR, WARNING};
use crate::event::Event;
use crate::model::{Mode, Status, TestResult, printable};

pub struct Terminal {
    /// Absent where standard error is no terminal, and progress is plain lines.
    bars: Option<MultiProgress>,
    steps: HashMap<String, (Instant, Option<ProgressBar>)>,
    tests: Option<ProgressBar>,
    machine_width: usize,
    verbosity: Verbosity,
    failed: usize,
    shown_panics: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verbosity {
    /// Without progress, and without the lines of tests that pass or are skipped.
    Quiet,
    /// With progress, without those lines, and with each new panic as soon as it is known.
    Brief,
    Usual,
}

pub fn print(text: &str) {
    let _ = anstream::stdout().write_all(text.as_bytes());
}

pub fn print_aside(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn print_error(message: &str) {
    print_aside(&format!("{ERROR}error{ERROR:#}: {message}\n"));
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ")
}

impl Terminal {
    pub fn new(verbosity: Verbosity) -> Terminal {
        let bars = std::io::stderr().is_terminal().then(MultiProgress::new);
        let (steps, shown_panics) = Default::default();
        Terminal { bars, steps, tests: None, machine_width: 0, verbosity, failed: 0, shown_panics }
    }

    fn is_quiet(&self) -> bool {
        self.verbosity == Verbosity::Quiet
    }

    fn above_bars(&self, write: impl FnOnce()) {
        match &self.bars {
            Some(bars) => bars.suspend(write),
            None => write(),
        }
    }

    fn aside(&self, text: &str) {
        self.above_bars(|| print_aside(text));
    }

    /// Says what starts now, in a line that stays.
    pub fn announce(&self, step: &str) {
        if !self.is_quiet() {
            self.aside(&format!("{step}\n"));
        }
    }

    fn add_bar(&self, template: &str) -> Option<ProgressBar> {
        let bar = self.bars.as_ref()?.add(ProgressBar::new(0).with_style(style(template)));
        bar.enable_steady_tick(Duration::from_millis(120));
        Some(bar)
    }

    pub fn fold(&mut self, event: &Event) {
        match event {
            Event::Progress(progress) => self.progress(progress),
            Event::ToolOutput(text) => self.aside(text),
            Event::Warning(text) => self.aside(&format!("{WARNING}warning{WARNING:#}: {text}\n")),
            Event::Planned(machines) => {
                self.machine_width = machines.iter().map(|id| id.0.len()).max().unwrap_or(0)
            }
            // A machine that did not come up has no QEMU to name.
            Event::Machine(machine)
                if !self.is_quiet() && (machine.qemu.is_some() || machine.mode == Mode::Native) =>
            {
                self.aside(&summary::header(machine))
            }
            Event::Held(change) => self.tests.iter().for_each(|bar| {
                bar.set_position(bar.position().saturating_add_signed(*change as i64))
            }),
            Event::Expecting(count) => {
                self.tests = self.tests.take().or_else(|| {
                    self.add_bar("{spinner} testing [{bar:30}] {pos}/{len} {elapsed} {msg}")
                });
                self.tests.iter().for_each(|bar| bar.inc_length(*count as u64));
            }
            Event::Slow(machine, test, time) => {
                let (binary, name) = (&test.binary, printable(&test.name));
                self.aside(&format!(
                    "{WARNING}  SLOW{WARNING:#} {machine}  {binary}  {name} has run for {} s\n",
                    time.as_secs()
                ));
            }
            Event::Output(text) => self.above_bars(|| print(text)),
            Event::Finished(result) => self.finished(result),
            _ => {}
        }
    }

    fn finished(&mut self, result: &TestResult) {
        let has_failed = result.status.is_own_failure();
        self.failed += usize::from(has_failed);
        if let Some(bar) = &self.tests {
            bar.inc(1);
            if has_failed {
                bar.set_message(format!("{} failed", self.failed));
            }
        }
        if !has_failed && (result.status == Status::NotRun || self.verbosity != Verbosity::Usual) {
            return;
        }
        let mut text = summary::result_line(result, self.machine_width);
        let gist = result.gist();
        let is_new = |place: &&str| self.shown_panics.insert((*place).to_owned());
        if self.verbosity == Verbosity::Brief && gist.first().is_some_and(is_new) {
            text.extend(gist.iter().map(|line| summary::quoted(line)));
        }
        self.above_bars(|| print(&text));
    }

    fn progress(&mut self, progress: &Progress) {
        match progress {
            Progress::Started { step } => {
                let bar = self.add_bar("{spinner} {msg} {elapsed}");
                match &bar {
                    Some(bar) => bar.set_message(step.clone()),
                    None => self.announce(step),
                }
                self.steps.insert(step.clone(), (Instant::now(), bar));
            }
            Progress::Advanced { step, done, total } => {
                if let Some((_, Some(bar))) = self.steps.get(step) {
                    bar.set_style(style("{spinner} {msg} [{bar:30}] {percent}% {elapsed}"));
                    bar.set_length(*total);
                    bar.set_position(*done);
                }
            }
            Progress::Finished { step } => {
                let Some((started, bar)) = self.steps.remove(step) else {
                    return;
                };
                bar.iter().for_each(ProgressBar::finish_and_clear);
                if started.elapsed() > Duration::from_secs(2) && !self.is_quiet() {
                    self.aside(&format!("{step}: {:.1} s\n", started.elapsed().as_secs_f64()));
                }
            }
            Progress::Notice(text) => self.aside(&format!("note: {text}\n")),
        }
    }

    /// Takes the bars off the screen.
    pub fn clear(&mut self) {
        let steps = self.steps.drain().filter_map(|(_, (_, bar))| bar);
        steps.chain(self.tests.take()).for_each(|bar| bar.finish_and_clear());
    }
}
