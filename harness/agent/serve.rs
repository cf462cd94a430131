//! Running one job after another, with their output streamed to the harness.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

use crate::port::Port;
use crate::reach::{Lookout, NetworkTrace};
use crate::spawn::{self, NOT_STARTED, OomWatch, Streams};
use crate::wire::{Channel, Exit, Input, Job, Programs, Reply, Request, Window};
use crate::world::World;
use crate::{entropy, root};

/// How soon a lookout that is in doubt looks again.
const DOUBT_MILLISECONDS: u16 = 200;

static BUSY: AtomicBool = AtomicBool::new(false);

pub fn run(port: &'static Port) -> Result<Infallible> {
    let children = SigSet::from(Signal::SIGCHLD);
    children.thread_block()?;
    let children = SignalFd::with_flags(&children, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    root::prepare()?;
    // A user's own kernel may lack this, and is still good for BusyBox's programs.
    let network = NetworkTrace::start();
    std::thread::spawn(|| beat(port));
    port.send(&Reply::Booted(Vec::new()), &[])?;

    let (Request::Settle(setup, view), _) = port.receive()? else {
        bail!("the first request is not the set-up")
    };
    entropy::refresh(&setup.entropy)?;
    // Opened now, since `/sys` is about to move.
    let switches = processor_switches();
    let processors =
        std::thread::spawn(|| switches.into_iter().try_for_each(|mut it| it.write_all(b"1")));
    let world = World::settle(setup, Some(&view))?;
    let mut lookout = match view.programs {
        Programs::BusyBox { .. } => None,
        Programs::Hosts { machine } => {
            let dirs = view.shares.iter().map(|share| &*share.path).chain([Path::new("/")]);
            Some(Lookout::new(network?, machine, dirs)?)
        }
    };
    processors.join().expect("a panic aborts")?;
    port.send(&Reply::Settled, &[])?;

    let mut oom = OomWatch::default();
    let mut held: Option<Held> = None;
    loop {
        // Anything else was meant for a job that has ended since.
        let (Request::Start(job, input), _) = port.receive()? else {
            continue;
        };
        BUSY.store(true, Ordering::Relaxed);
        lookout.iter_mut().for_each(Lookout::reset);
        held.take_if(|held| held.program != job.program || held.stamp != job.program_stamp);
        held.get_or_insert_with(|| Held::for_job(&job));
        let (mut relay, streams) = Relay::new(port, lookout.as_mut(), input, job.results_fd)?;
        let exit = match spawn::spawn(&job, &world.user, streams) {
            Ok(pid) => oom.explain(relay.until_exit(pid, &children)?)?,
            Err(complaint) => {
                relay.report_reaches()?;
                port.send(&Reply::Output(Channel::Stderr), complaint.as_bytes())?;
                NOT_STARTED
            }
        };
        BUSY.store(false, Ordering::Relaxed);
        port.send(&Reply::Ended(exit), &[])?;
    }
}

/// The kernel remembers a shared file or folder only while it is open. Most programs are run many
/// times, and their loader walks down each folder of its search path for each library.
struct Held {
    program: PathBuf,
    stamp: String,
    _open: Vec<File>,
}

impl Held {
    fn for_job(job: &Job) -> Held {
        let search_path = job.env.iter().filter(|(name, _)| name == "LD_LIBRARY_PATH");
        let dirs: Vec<_> = search_path.flat_map(|(_, list)| std::env::split_paths(list)).collect();
        // Outer ones first, and links as they are, so that no name is looked up twice.
        let steps: BTreeSet<_> = dirs.iter().flat_map(|dir| dir.ancestors()).collect();
        let mut options = File::options();
        options.read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW);
        let steps = steps.into_iter().map(|step| options.open(step));
        let _open = [File::open(&job.program)].into_iter().chain(steps).flatten().collect();
        Held { program: job.program.clone(), stamp: job.program_stamp.clone(), _open }
    }
}

/// An architecture's file may leave all processors but the first off for the snapshot.
fn processor_switches() -> Vec<File> {
    let path = |number| format!("/sys/devices/system/cpu/cpu{number}/online");
    (1..).map_while(|number| File::options().write(true).open(path(number)).ok()).collect()
}

fn beat(port: &Port) -> Result<()> {
    // Ahead of the job's threads, however many there are.
    spawn::schedule_thread(libc::SCHED_FIFO, 99)?;
    loop {
        std::thread::sleep(Duration::from_secs(1));
        if BUSY.load(Ordering::Relaxed) {
            port.send(&Reply::Heartbeat, &[])?;
        }
    }
}

/// The agent's ends of a job's streams.
struct Relay<'a> {
    port: &'a Port,
    lookout: Option<&'a mut Lookout>,
    /// Standard error first: a panic message belongs to the test whose verdict follows it.
    outputs: Vec<(Channel, File)>,
    input: Option<File>,
    unread: Vec<u8>,
    buffer: Vec<u8>,
}

impl<'a> Relay<'a> {
    fn new(
        port: &'a Port,
        lookout: Option<&'a mut Lookout>,
        input: Input,
        results_fd: i32,
    ) -> Result<(Relay<'a>, Streams)> {
        let mut outputs = Vec::new();
        let mut pipe = |channel| -> Result<OwnedFd> {
            let (ours, theirs) = io::pipe()?;
            outputs.push((channel, non_blocking(ours.into())?));
            Ok(theirs.into())
        };
        let (errors, results) = (pipe(Channel::Stderr)?, pipe(Channel::Results)?);
        let mut extras = vec![(results, results_fd)];
        let (input_end, stdin, stdout, stderr) = match input {
            Input::Aside(number) => {
                let (theirs, ours) = io::pipe()?;
                extras.push((theirs.into(), number));
                let empty = File::open("/dev/null")?.into();
                (Some(non_blocking(ours.into())?), empty, pipe(Channel::Stdout)?, errors)
            }
            Input::Pipe => {
                let (theirs, ours) = io::pipe()?;
                (Some(non_blocking(ours.into())?), theirs.into(), pipe(Channel::Stdout)?, errors)
            }
            Input::Terminal { window, with_errors } => {
                let pty = openpty(&size(window), None)?;
                for end in [&pty.master, &pty.slave] {
                    fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
                }
                let master = non_blocking(pty.master)?;
                outputs.push((Channel::Stdout, master.try_clone()?));
                let errors = if with_errors { pty.slave.try_clone()? } else { errors };
                (Some(master), pty.slave.try_clone()?, pty.slave, errors)
            }
        };
        outputs.sort_by_key(|(channel, _)| {
            (*channel != Channel::Stderr, *channel == Channel::Results)
        });
        let is_terminal = matches!(input, Input::Terminal { .. });
        let relay = Relay {
            port,
            lookout,
            outputs,
            input: input_end,
            unread: Vec::new(),
            buffer: vec![0; 64 << 10],
        };
        Ok((relay, Streams { stdin, stdout, stderr, extras, is_terminal }))
    }

    fn until_exit(&mut self, job: Pid, children: &SignalFd) -> Result<Exit> {
        loop {
            let readable = [self.port.as_fd(), children.as_fd()]
                .into_iter()
                .chain(self.lookout.iter().flat_map(|lookout| lookout.queues()))
                .chain(self.outputs.iter().map(|(_, it)| it.as_fd()));
            let mut polled: Vec<_> =
                readable.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            let waiting_input = self.input.iter().filter(|_| !self.unread.is_empty());
            polled
                .extend(waiting_input.map(|input| PollFd::new(input.as_fd(), PollFlags::POLLOUT)));
            let is_in_doubt = self.lookout.as_ref().is_some_and(|it| it.is_in_doubt());
            poll(&mut polled, is_in_doubt.then_some(DOUBT_MILLISECONDS))?;
            let [has_request, child_ended] = [0, 1].map(|at| polled[at].any() == Some(true));

            if !self.forward_output()? {
                self.report_reaches()?;
            }
            if has_request {
                self.obey(job)?;
            }
            self.forward_input()?;
            if child_ended
                && children.read_signal()?.is_some()
                && let Some(exit) = spawn::reap(job)
            {
                spawn::kill_the_rest();
                while self.forward_output()? {}
                self.report_reaches()?;
                return Ok(exit);
            }
        }
    }

    fn report_reaches(&mut self) -> Result<()> {
        let mut reaches = self.lookout.iter_mut().flat_map(|lookout| lookout.look());
        reaches.try_for_each(|reach| self.port.send(&Reply::Reached(reach), &[]))
    }

    /// Returns whether there was any.
    fn forward_output(&mut self) -> Result<bool> {
        let (mut any, mut at) = (false, 0);
        while let Some((channel, file)) = self.outputs.get_mut(at) {
            match file.read(&mut self.buffer) {
                Ok(length @ 1..) => {
                    let channel = *channel;
                    self.report_reaches()?;
                    self.port.send(&Reply::Output(channel), &self.buffer[..length])?;
                    any = true;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // A terminal ends with an error.
                _ => {
                    self.outputs.remove(at);
                    continue;
                }
            }
            at += 1;
        }
        Ok(any)
    }

    fn forward_input(&mut self) -> Result<()> {
        let Some(input) = self.input.as_mut().filter(|_| !self.unread.is_empty()) else {
            return Ok(());
        };
        match input.write(&self.unread) {
            Ok(length) => drop(self.unread.drain(..length)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(_) => self.input = None,
        }
        if self.unread.is_empty() {
            self.port.send(&Reply::WantsInput, &[])?;
        }
        Ok(())
    }

    fn obey(&mut self, job: Pid) -> Result<()> {
        match self.port.receive()? {
            (Request::Input, bytes) if bytes.is_empty() => self.input = None,
            (Request::Input, bytes) => self.unread.extend(bytes),
            (Request::Signal(number), _) => drop(killpg(job, Signal::try_from(number)?)),
            (Request::Resize(window), _) => {
                if let Some(terminal) = &self.input {
                    // SAFETY: this request reads one `winsize`.
                    unsafe {
                        libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ as _, &size(window))
                    };
                }
            }
            (request, _) => bail!("unexpected while a job runs: {request:?}"),
        }
        Ok(())
    }
}

fn non_blocking(fd: OwnedFd) -> Result<File> {
    fcntl(&fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(fd.into())
}

fn size(window: Window) -> Winsize {
    Winsize { ws_row: window.rows, ws_col: window.columns, ws_xpixel: 0, ws_ypixel: 0 }
}
