//! Where a test crashed or hung: a rerun with a small library of ours loaded into it.

use std::ffi::OsString;
use std::time::Duration;

use super::lab::Lab;
use crate::process::Stream;
use crate::process::output::for_each_line;
use crate::run::Subject;

const WITNESS_SOURCE: &str = include_str!("witness.rs");
const WITNESS: &str = "xarch_witness";

/// A hang usually sets in at once, and a longer wait would only hold the report up.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// Reading the debug information is slow under emulation.
const TIME_TO_TESTIFY: Duration = Duration::from_secs(30);
const MOST_FRAMES: usize = 10;

#[derive(Default)]
struct Testimony {
    /// The signal, the program or library, and the instruction's address in it.
    fault: Option<(i32, String, u64)>,
    threads: Vec<Thread>,
}

struct Thread {
    name: String,
    frames: Vec<Frame>,
}

struct Frame {
    function: String,
    place: Option<String>,
}

pub fn crash(lab: &Lab, subject: &Subject) -> Vec<String> {
    let Testimony { fault: Some((signal, object, address)), threads } =
        question(lab, subject, None)
    else {
        return Vec::new();
    };
    let mut frames = threads.first().map_or(&[][..], Thread::own_frames);
    let what = match signal {
        nix::libc::SIGILL => "illegal instruction",
        nix::libc::SIGFPE => "arithmetic fault at",
        nix::libc::SIGABRT => "abort",
        _ => "fault at",
    };
    let mut headline = what.to_owned();
    // An abort is raised in the C library, far from its reason.
    if signal != nix::libc::SIGABRT {
        let (instruction, place) =
            disassemble(lab, subject, &object, address).unwrap_or((format!("{address:#x}"), None));
        headline += &format!(" `{instruction}`");
        if let Some((top, callers)) = frames.split_first() {
            headline += &format!(
                " in {}",
                Frame { function: top.function.clone(), place: place.or(top.place.clone()) }
                    .shown(subject)
            );
            frames = callers;
        }
    }
    [headline].into_iter().chain(trace(frames, subject)).collect()
}

pub fn hang(lab: &Lab, subject: &Subject) -> Vec<String> {
    let wait = subject.timeout().min(LONGEST_WAIT);
    let mut lines = Vec::new();
    for thread in question(lab, subject, Some(wait)).threads {
        lines.push(format!("thread `{}`, {wait:?} into a rerun:", thread.name));
        lines.extend(trace(thread.own_frames(), subject));
    }
    lines
}

fn trace(frames: &[Frame], subject: &Subject) -> Vec<String> {
    // Of a run of frames in the standard library, only the last says what the test asked for.
    let is_shown = |(at, frame): &(usize, &Frame)| {
        !frame.is_in_library() || frames.get(at + 1).is_none_or(|next| !next.is_in_library())
    };
    let shown = frames.iter().enumerate().filter(is_shown).take(MOST_FRAMES);
    shown.map(|(_, frame)| format!("  from {}", frame.shown(subject))).collect()
}

fn question(lab: &Lab, subject: &Subject, dump_after: Option<Duration>) -> Testimony {
    let mut testimony = Testimony::default();
    let Ok(library) = subject.setting.suite.builder.helper_library(
        WITNESS,
        WITNESS_SOURCE,
        &subject.machine().target,
        &lab.cancel(),
    ) else {
        return testimony;
    };
    let mut process = lab.process(subject).with_preload(&library);
    let settings =
        format!("{} {}", crate::process::RESULTS_FD, dump_after.unwrap_or_default().as_millis());
    process.env.insert("XARCH_WITNESS".into(), OsString::from(settings));
    let limit = dump_after.unwrap_or(subject.timeout()).saturating_add(TIME_TO_TESTIFY);
    let listen = |stream, line: String| {
        if stream == Stream::Results {
            testimony.add(line.trim());
        }
    };
    // What it said before any failure still stands.
    let _ = lab.with_host(subject, || {
        let launcher = lab.machines.launcher(subject.machine(), &lab.cancel())?;
        for_each_line(&*launcher, &process, limit, &lab.cancel(), listen)
    });
    testimony
}

impl Testimony {
    /// Our own two kinds of line, and the standard library's backtraces.
    fn add(&mut self, line: &str) -> Option<()> {
        match line.split_once(' ')? {
            ("fault", rest) => {
                let [signal, address, object] = rest.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                    return None;
                };
                self.fault = Some((signal.parse().ok()?, object.to_owned(), address.parse().ok()?));
            }
            ("thread", name) => {
                self.threads.push(Thread { name: name.to_owned(), frames: Vec::new() })
            }
            ("at", place) => {
                let without_column = place
                    .rsplit_once(':')
                    .filter(|(rest, _)| rest.contains(':'))
                    .map_or(place, |(rest, _)| rest);
                self.threads.last_mut()?.frames.last_mut()?.place = Some(without_column.to_owned());
            }
            (_, function) => self
                .threads
                .last_mut()?
                .frames
                .push(Frame { function: function.to_owned(), place: None }),
        }
        Some(())
    }
}

impl Thread {
    /// Without the signal handler above, and the test harness below.
    fn own_frames(&self) -> &[Frame] {
        let handler = self.frames.iter().rposition(|frame| frame.function.contains(WITNESS));
        // The frame after the handler's is the kernel's way back from it.
        let frames = self.frames.get(handler.map_or(0, |at| at + 2)..).unwrap_or_default();
        let start =
            frames.iter().position(|frame| frame.function.contains("__rust_begin_short_backtrace"));
        let mut frames = &frames[..start.unwrap_or(frames.len())];
        while let [rest @ .., last] = frames
            && (last.function.contains("FnOnce")
                || rest.last().is_some_and(|test| {
                    last.function
                        .strip_prefix(&test.function)
                        .is_some_and(|end| end.contains("closure"))
                }))
        {
            frames = rest;
        }
        frames
    }
}

impl Frame {
    fn is_in_library(&self) -> bool {
        self.place.as_ref().is_none_or(|place| place.contains("/library/"))
    }

    fn shown(&self, subject: &Subject) -> String {
        let Some(place) = self.place.as_ref().filter(|_| !self.is_in_library()) else {
            return self.function.clone();
        };
        let root = format!("{}/", subject.program.process.cwd.display());
        format!("{} ({})", self.function, place.trim_start_matches(&root).trim_start_matches("./"))
    }
}

/// The instruction at `address`, and its source line. A backtrace has the line of the one before.
fn disassemble(
    lab: &Lab,
    subject: &Subject,
    object: &str,
    address: u64,
) -> Option<(String, Option<String>)> {
    let (provisioner, arch) = (lab.provisioner().clone(), subject.machine().arch()?.clone());
    let in_sysroot =
        provisioner.user_emulator(&arch).ok()?.prefix.join(object.trim_start_matches('/'));
    let file = match object {
        "-" => subject.program.process.program.clone(),
        _ if in_sysroot.is_file() => in_sysroot,
        _ => object.into(),
    };
    let objdump = crate::tasks::Background::start(move || provisioner.objdump(&arch))
        .wait(&lab.cancel())
        .ok()?;
    let range = [format!("--start-address={address}"), format!("--stop-address={}", address + 16)];
    let output = objdump
        .command()
        .args(["--disassemble", "--line-numbers", "--no-show-raw-insn"])
        .args(range)
        .arg(file)
        .output()
        .ok()?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let label = format!("{address:x}:");
    let mut lines = listing.lines().map(str::trim);
    let place = lines
        .clone()
        .take_while(|line| !line.starts_with(&label))
        .filter(|line| line.contains(".rs:"))
        .last();
    let instruction = lines
        .find_map(|line| line.strip_prefix(&label))?
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    Some((
        instruction,
        place.map(|place| place.split(" (discriminator").next().unwrap_or(place).to_owned()),
    ))
}
