//! Connecting a guest process to our own input, output and terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};

use super::wire::{Input, Request, Window};
use super::{GuestProcess, News};
use crate::machine::{Activity, Ending, Stream};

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
        let action = SigAction::new(
            SigHandler::Handler(note),
            SaFlags::SA_RESTART,
            SigSet::empty(),
        );
        for signal in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM] {
            // SAFETY: the handler only stores to an atomic.
            unsafe { sigaction(signal, &action) }?;
        }
        let (input, output) = (
            io::stdin().as_fd().try_clone_to_owned()?,
            io::stdout().as_fd().try_clone_to_owned()?,
        );
        let mut ends = Ends {
            input: input.into(),
            output: output.into(),
            terminal: None,
        };
        if ends.input.is_terminal() && ends.output.is_terminal() {
            let mut raw = ends.terminal.insert(tcgetattr(&ends.input)?).clone();
            cfmakeraw(&mut raw);
            tcsetattr(&ends.input, SetArg::TCSADRAIN, &raw)?;
        }
        Ok(ends)
    }

    pub fn socket(socket: UnixStream) -> io::Result<Ends> {
        let input = File::from(OwnedFd::from(socket));
        Ok(Ends {
            output: input.try_clone()?,
            input,
            terminal: None,
        })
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

pub fn relay(mut process: GuestProcess, mut ends: Ends) -> anyhow::Result<Ending> {
    /// Short enough that typing feels direct.
    const TURN: Duration = Duration::from_millis(2);
    let (mut wants_input, mut window) = (true, ends.window());
    loop {
        if wants_input && let Some(bytes) = ends.read() {
            wants_input = false;
            process.send(&Request::Input, &bytes);
        }
        if let signal @ 1.. = PENDING_SIGNAL.swap(0, Ordering::SeqCst) {
            process.send(&Request::Signal(signal), &[]);
        }
        if let Some(now) = ends
            .window()
            .filter(|now| window.replace(*now) != Some(*now))
        {
            process.send(&Request::Resize(now), &[]);
        }
        let written = match process.news(TURN) {
            Some(News::Activity(Activity::Ended(ending))) => return Ok(ending),
            Some(News::Activity(Activity::Output(Stream::Stdout, bytes))) => {
                ends.output.write_all(&bytes)
            }
            Some(News::Activity(Activity::Output(Stream::Stderr, bytes))) => {
                io::stderr().write_all(&bytes)
            }
            Some(News::WantsInput) => {
                wants_input = true;
                continue;
            }
            Some(News::Activity(Activity::Output(Stream::Results, _))) | None => continue,
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return Ok(Ending::Signal(libc::SIGPIPE));
            }
            written => written?,
        }
    }
}
