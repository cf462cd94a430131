//! A [`Launcher`] whose processes act out a script in libtest's words, on a clock of their own.

use std::cell::Cell;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use crate::model::Place;
use crate::process::{Activity, Ending, Launcher, Process, Running, Stream};
use crate::tasks::Cancel;

pub const TICK: Duration = Duration::from_millis(50);

thread_local!(static TICKS: Cell<u32> = const { Cell::new(0) });

/// Each thread's clock moves only while that thread waits for a process.
pub fn clock() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + TICK * TICKS.get()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Pass,
    Fail,
    Crash(i32),
    Exit(i32),
    Hang,
    /// It passes, and makes its process exit with this code in the end.
    SpoilExit(i32),
}

/// When a test does its act. Otherwise it passes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Always,
    FirstRun,
    /// If this earlier test has started in the same process.
    After(usize),
    At(Place),
}

#[derive(Clone, Debug)]
pub struct Role {
    pub act: Act,
    pub when: When,
    pub ticks: u32,
    pub leaves_list: bool,
    pub needs_host: bool,
}

/// What goes wrong from outside, at that activity of the whole run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    MachineFault,
    Cancel,
    /// No further process can be started.
    Error,
}

/// What really became of one process.
#[derive(Clone, Debug, Default)]
pub struct Life {
    pub place: Option<Place>,
    pub tests: Vec<usize>,
    pub passed: Vec<usize>,
    pub failed: Vec<usize>,
    pub hung: Vec<usize>,
    pub left_list: bool,
    /// With the test that caused it, if it is abnormal.
    pub ending: Option<(Ending, Option<usize>)>,
    pub is_retracted: bool,
}

pub struct World {
    pub roles: Vec<Role>,
    pub mishap: Option<(usize, Mishap)>,
    pub cancel: Cancel,
    pub record: Mutex<Record>,
}

#[derive(Default)]
pub struct Record {
    pub lives: Vec<Life>,
    pub mishap: Option<Mishap>,
    activities: usize,
}

pub struct Scripted(pub Arc<World>, pub Place);

enum Step {
    Start(usize),
    LeaveList,
    NeedHost,
    Hang(usize),
    Log(usize, Act),
    Tell(usize, Act),
    End(Ending, Option<usize>),
}

impl Scripted {
    /// The steps of a process, each with its tick, as libtest's threads would take the tests.
    fn steps(&self, tests: &[usize], threads: usize, record: &Record) -> Vec<(u32, Step)> {
        let (mut steps, mut free_at) = (Vec::new(), vec![0u32; threads]);
        let (mut exit, mut last) = ((Ending::Code(0), None), 0);
        for &test in tests {
            let Role { act, when, ticks, leaves_list, needs_host } = self.0.roles[test];
            let has_run = |life: &Life| life.tests.contains(&test);
            let applies = match when {
                When::Always => true,
                When::FirstRun => !record.lives.iter().any(has_run),
                When::After(other) => other < test && tests.contains(&other),
                When::At(place) => place == self.1,
            };
            let act = if applies { act } else { Act::Pass };
            let thread = free_at.iter_mut().min().expect("there is a thread");
            let (start, end) = (*thread, thread.saturating_add(ticks));
            *thread = if act == Act::Hang { u32::MAX } else { end };
            last = last.max(*thread);
            steps.push((start, Step::Start(test)));
            steps.extend(needs_host.then_some((start, Step::NeedHost)));
            steps.extend((leaves_list && self.1 == Place::User).then_some((end, Step::LeaveList)));
            match act {
                Act::Crash(signal) => {
                    steps.push((end, Step::End(Ending::Signal(signal), Some(test))))
                }
                Act::Exit(code) => steps.push((end, Step::End(Ending::Code(code), Some(test)))),
                Act::Hang => steps.push((start, Step::Hang(test))),
                _ => steps.extend([(end, Step::Log(test, act)), (end, Step::Tell(test, act))]),
            }
            match act {
                Act::SpoilExit(code) => exit = (Ending::Code(code), Some(test)),
                Act::Fail if exit.1.is_none() => exit.0 = Ending::Code(101),
                _ => {}
            }
        }
        steps.push((last, Step::End(exit.0, exit.1)));
        steps.sort_by_key(|(tick, _)| *tick);
        steps
    }
}

impl Launcher for Scripted {
    fn start(&self, process: &Process) -> anyhow::Result<Box<dyn Running>> {
        let words: Vec<&str> = process.args.iter().filter_map(|word| word.to_str()).collect();
        let numbers = |start| {
            Vec::from_iter(words.iter().filter_map(|it| it.strip_prefix(start)?.parse().ok()))
        };
        let (mut tests, skipped): (Vec<usize>, _) = (numbers("t"), numbers("--skip=t"));
        if tests.is_empty() {
            tests.extend((0..self.0.roles.len()).filter(|test| !skipped.contains(test)));
        }
        let threads = words.iter().skip_while(|word| **word != "--test-threads").nth(1);
        let threads = threads.expect("xarch always says").parse()?;

        let mut record = self.0.record.lock().unwrap();
        anyhow::ensure!(record.mishap != Some(Mishap::Error), "the machine is gone");
        let steps = self.steps(&tests, threads, &record).into();
        record.lives.push(Life { place: Some(self.1), tests, ..Life::default() });
        Ok(Box::new(Play { world: self.0.clone(), life: record.lives.len() - 1, steps, tick: 0 }))
    }

    fn start_for_debugger(&self, _: &Process, _: &Path) -> anyhow::Result<Box<dyn Running>> {
        anyhow::bail!("a script has no debugger")
    }

    fn attach(&self, _: &Process) -> anyhow::Result<Ending> {
        anyhow::bail!("a script has no terminal")
    }
}

struct Play {
    world: Arc<World>,
    life: usize,
    steps: VecDeque<(u32, Step)>,
    tick: u32,
}

impl Running for Play {
    fn next(&mut self, _: Duration) -> Option<Activity> {
        let Some((_, mut step)) = self.steps.pop_front_if(|(tick, _)| *tick <= self.tick) else {
            self.tick += 1;
            TICKS.set(TICKS.get() + 1);
            return None;
        };
        let record = &mut *self.world.record.lock().unwrap();
        record.activities += 1;
        if let Some((_, mishap)) = self.world.mishap.filter(|(at, _)| *at == record.activities) {
            record.mishap = Some(mishap);
            match mishap {
                Mishap::MachineFault => step = Step::End(Ending::MachineFault("lost".into()), None),
                Mishap::Cancel => self.world.cancel.request(),
                Mishap::Error => {}
            }
        }
        let life = &mut record.lives[self.life];
        let word = |act| if act == Act::Fail { "failed" } else { "ok" };
        let event = |test, event| {
            let line = format!(r#"{{ "type": "test", "event": "{event}", "name": "t{test}" }}"#);
            Activity::Output(Stream::Stdout, (line + "\n").into())
        };
        Some(match step {
            Step::Start(test) => event(test, "started"),
            Step::LeaveList => {
                life.left_list = true;
                Activity::LeftList("a call".into())
            }
            Step::NeedHost => Activity::NeedsHost("a program".into()),
            Step::Hang(test) => {
                life.hung.push(test);
                return None;
            }
            Step::Log(test, act) => Activity::Output(
                Stream::Results,
                format!("{} t{test} <0.001s>\n", word(act)).into(),
            ),
            Step::Tell(test, act) => {
                if act == Act::Fail { &mut life.failed } else { &mut life.passed }.push(test);
                event(test, word(act))
            }
            Step::End(ending, culprit) => {
                life.ending = Some((ending.clone(), culprit));
                Activity::Ended(ending)
            }
        })
    }

    fn retract(self: Box<Self>) {
        self.world.record.lock().unwrap().lives[self.life].is_retracted = true;
    }
}
