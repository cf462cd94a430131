//! Connecting a guest process to our own input, output and terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};

use super::wire::{Input, Request, Window};
use super::{GuestProcess, News};
use crate::process::{Activity, Ending, Running, Stream};

/// A signal that is meant for the guest process, or 0.
static PENDING_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Our side of a process's streams.
pub struct Ends {
    input: File,
    output: File,
    /// How our terminal was set, while the guest's does its work.
    terminal: Option<Termios>,
}

impl Ends {
    pub fn ours() -> io::Result<Ends> {
        extern "C" fn note(signal: i32) {
            PENDING_SIGNAL.store(signal, Ordering::SeqCst);
        }
        let action =
            SigAction::new(SigHandler::Handler(note), SaFlags::SA_RESTART, SigSet::empty());
        for signal in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM] {
            // SAFETY: the handler only stores to an atomic.
            unsafe { sigaction(signal, &action) }?;
        }
        let (input, output) =
            (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
        let mut ends = Ends { input: input.into(), output: output.into(), terminal: None };
        if ends.input.is_terminal() && ends.output.is_terminal() {
            let mut raw = ends.terminal.insert(tcgetattr(&ends.input)?).clone();
            cfmakeraw(&mut raw);
            tcsetattr(&ends.input, SetArg::TCSADRAIN, &raw)?;
        }
        Ok(ends)
    }

    fn socket(socket: UnixStream) -> io::Result<Ends> {
        let input = File::from(OwnedFd::from(socket));
        Ok(Ends { output: input.try_clone()?, input, terminal: None })
    }

    pub fn input_kind(&self) -> Input {
        self.window().map_or(Input::Pipe, |window| Input::Terminal {
            window,
            with_errors: io::stderr().is_terminal(),
        })
    }

    fn window(&self) -> Option<Window> {
        self.terminal.as_ref()?;
        let (rows, columns) = console::Term::stdout().size();
        Some(Window { rows, columns })
    }

    /// What can be read at once, which is nothing at the end of the input.
    fn read(&mut self) -> Option<Vec<u8>> {
        let mut polled = [PollFd::new(self.input.as_fd(), PollFlags::POLLIN)];
        (poll(&mut polled, PollTimeout::ZERO) == Ok(1)).then(|| {
            let mut bytes = vec![0; 32 << 10];
            let length = self.input.read(&mut bytes).unwrap_or(0);
            bytes.truncate(length);
            bytes
        })
    }
}

impl Drop for Ends {
    fn drop(&mut self) {
        if let Some(before) = &self.terminal {
            let _ = tcsetattr(&self.input, SetArg::TCSADRAIN, before);
        }
    }
}

/// A process whose input and standard output are connected to some [`Ends`].
struct Relay {
    process: GuestProcess,
    ends: Option<Ends>,
    wants_input: bool,
}

impl Relay {
    /// Passes on what there is, and returns what is left for the caller.
    fn turn(&mut self) -> Option<Activity> {
        /// Short enough that typing feels direct.
        const TURN: Duration = Duration::from_millis(2);
        if self.wants_input
            && let Some(bytes) = self.ends.as_mut().and_then(Ends::read)
        {
            self.wants_input = false;
            self.process.send(&Request::Input, &bytes);
        }
        match (self.process.news(TURN)?, &mut self.ends) {
            (News::WantsInput, _) => {
                self.wants_input = true;
                None
            }
            (News::Activity(Activity::Output(Stream::Stdout, bytes)), Some(ends)) => {
                // The process would have been told the same by its own write.
                ends.output
                    .write_all(&bytes)
                    .err()
                    .map(|_| Activity::Ended(Ending::Signal(libc::SIGPIPE)))
            }
            (News::Activity(activity), _) => Some(activity),
        }
    }
}

pub fn relay(process: GuestProcess, ends: Ends) -> anyhow::Result<Ending> {
    let mut window = ends.window();
    let mut relay = Relay { process, ends: Some(ends), wants_input: true };
    loop {
        if let signal @ 1.. = PENDING_SIGNAL.swap(0, Ordering::SeqCst) {
            relay.process.send(&Request::Signal(signal), &[]);
        }
        let now = relay.ends.as_ref().and_then(Ends::window);
        if let Some(now) = now.filter(|now| window.replace(*now) != Some(*now)) {
            relay.process.send(&Request::Resize(now), &[]);
        }
        match relay.turn() {
            Some(Activity::Ended(ending)) => return Ok(ending),
            Some(Activity::Output(Stream::Stderr, bytes)) => drop(io::stderr().write_all(&bytes)),
            _ => {}
        }
    }
}

/// A gdbserver that speaks on its standard input and output, and the socket that gdb comes to. The
/// server sends the output of what it debugs to standard error.
pub struct Debugged {
    relay: Relay,
    listener: UnixListener,
}

impl Debugged {
    pub fn new(process: GuestProcess, socket: &Path) -> io::Result<Debugged> {
        let listener = UnixListener::bind(socket)?;
        listener.set_nonblocking(true)?;
        Ok(Debugged { relay: Relay { process, ends: None, wants_input: true }, listener })
    }
}

impl Running for Debugged {
    fn next(&mut self, _: Duration) -> Option<Activity> {
        if self.relay.ends.is_none() {
            self.relay.ends =
                self.listener.accept().and_then(|(socket, _)| Ends::socket(socket)).ok();
        }
        self.relay.turn()
    }
}
