//! System mode: processes in virtual machines, each restored from a snapshot of a booted one.
//!
//! A machine runs one process at a time and is then reused, so a panic or a lack of memory has one
//! culprit and one victim. Processes at once get a machine each, unless one is soon free.

mod agent;
mod attach;
pub mod counting;
mod guest;
mod image;
mod initramfs;
mod memory;
mod qemu;
mod surroundings;
#[path = "../../../agent/wire.rs"]
#[allow(dead_code, reason = "the agent uses the rest")]
mod wire;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Context;

use self::attach::{Debugged, Ends};
use self::guest::Guest;
pub use self::image::{Hardware, Parts, gdb_server};
use self::image::{Image, Purpose};
use self::surroundings::Surroundings;
use self::wire::{Channel, Exit, Input, Reply, Request};
use crate::machine::Site;
use crate::model::MachineInfo;
use crate::process::{Activity, Ending, Launcher, Process, REQUESTS_FD, Running, Stream};

/// About what a further machine costs, since it translates the kernel anew. Waiting this long for
/// a busy one is never more than twice as dear as the better choice.
const COST_OF_ANOTHER: Duration = Duration::from_millis(700);

/// The virtual machines of one kind.
pub struct VirtualMachines(Arc<Pool>);

struct Pool {
    image: Image,
    surroundings: Surroundings,
    idle: Mutex<Vec<Guest>>,
    /// Each process holds a copy.
    claims: Arc<()>,
}

impl VirtualMachines {
    /// Provisions the image, and has one machine waiting.
    pub fn bring_up(site: &Site, machine: &Hardware) -> anyhow::Result<VirtualMachines> {
        let surroundings = Surroundings::of(site)?;
        let purpose = Purpose::Serve { writable: surroundings.writable().len() };
        let image = Image::provision(site, machine, purpose)?;
        let pool = Pool { image, surroundings, idle: Mutex::default(), claims: Arc::default() };
        let first = pool.restore()?;
        pool.idle.lock().unwrap().push(first);
        Ok(VirtualMachines(Arc::new(pool)))
    }

    pub fn describe(&self, info: &mut MachineInfo) {
        self.0.image.describe(info);
    }

    fn begin(&self, job: wire::Job, input: Input) -> anyhow::Result<GuestProcess> {
        let process = self.begin_unless(job, input, &|| false)?;
        Ok(process.expect("nothing else serves it"))
    }

    fn begin_unless(
        &self,
        job: wire::Job,
        input: Input,
        is_served: &dyn Fn() -> bool,
    ) -> anyhow::Result<Option<GuestProcess>> {
        let (pool, started) = (&self.0, Instant::now());
        let (waiting, claim) = loop {
            let mut idle = pool.idle.lock().unwrap();
            let waiting = std::iter::from_fn(|| idle.pop()).find(Guest::is_idle);
            let none_is_busy = Arc::strong_count(&pool.claims) == 1;
            if waiting.is_some() || none_is_busy || started.elapsed() > COST_OF_ANOTHER {
                break (waiting, pool.claims.clone());
            }
            drop(idle);
            if is_served() {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(1));
        };
        let guest = waiting.map_or_else(|| pool.restore(), Ok)?;
        // If this fails the machine is gone, which reading from it will show.
        let _ = guest.send(&Request::Start(job, input), &[]);
        Ok(Some(GuestProcess {
            pool: pool.clone(),
            guest: Some(guest),
            ending: None,
            _claim: claim,
        }))
    }
}

impl Pool {
    fn restore(&self) -> anyhow::Result<Guest> {
        self.image.restore(self.surroundings.writable(), |guest| {
            guest.resume()?;
            guest.send(&Request::Settle(self.surroundings.setup()?), &[])?;
            match guest.expect()? {
                Reply::Settled => Ok(()),
                reply => anyhow::bail!("its agent said {reply:?}"),
            }
        })
    }
}

impl Launcher for VirtualMachines {
    fn start(&self, process: &Process) -> anyhow::Result<Box<dyn Running>> {
        Ok(Box::new(self.begin(self.0.surroundings.job(process), Input::Aside(REQUESTS_FD))?))
    }

    fn start_unless(
        &self,
        process: &Process,
        is_served: &dyn Fn() -> bool,
    ) -> anyhow::Result<Option<Box<dyn Running>>> {
        let job = self.0.surroundings.job(process);
        Ok(self
            .begin_unless(job, Input::Aside(REQUESTS_FD), is_served)?
            .map(|it| Box::new(it) as _))
    }

    fn start_for_debugger(
        &self,
        process: &Process,
        socket: &Path,
    ) -> anyhow::Result<Box<dyn Running>> {
        let server = self.0.image.gdb_server()?;
        let wrapped = Process { program: server, args: Vec::new(), ..process.clone() };
        let wrapped = wrapped
            .with_args(["--once", "--no-startup-with-shell", "-"])
            .with_args([&process.program]);
        let mut job = self.0.surroundings.job(&wrapped.with_args(&process.args));
        job.needs.extend(self.0.surroundings.job(process).needs);
        Ok(Box::new(Debugged::new(self.begin(job, Input::Pipe)?, socket)?))
    }

    fn attach(&self, process: &Process) -> anyhow::Result<Ending> {
        let ends = Ends::ours().context("cannot take over the terminal")?;
        attach::relay(self.begin(self.0.surroundings.job(process), ends.input_kind())?, ends)
    }
}

/// Dropping it before its end drops its machine, and so all that it started.
struct GuestProcess {
    pool: Arc<Pool>,
    guest: Option<Guest>,
    ending: Option<Ending>,
    _claim: Arc<()>,
}

enum News {
    Activity(Activity),
    WantsInput,
}

impl GuestProcess {
    fn send(&self, request: &Request, payload: &[u8]) {
        // As in `begin`.
        let _ = self.guest.as_ref().map(|guest| guest.send(request, payload));
    }

    fn news(&mut self, patience: Duration) -> Option<News> {
        let Some(guest) = &mut self.guest else {
            return Some(News::Activity(Activity::Ended(self.ending.clone()?)));
        };
        let ending = match guest.listen(patience) {
            Ok(None | Some((Reply::Heartbeat, _))) => return None,
            Ok(Some((Reply::WantsInput, _))) => return Some(News::WantsInput),
            Ok(Some((Reply::Output(channel), bytes))) => {
                return Some(News::Activity(Activity::Output(channel.into(), bytes)));
            }
            Ok(Some((Reply::Ended(exit), _))) => exit.into(),
            Ok(Some((reply, _))) => {
                Ending::MachineFault(guest.post_mortem(&format!("its agent said {reply:?}")))
            }
            Err(cause) => Ending::MachineFault(guest.post_mortem(&format!("{cause:#}"))),
        };
        // Memory that ran out may be held by files in `/tmp`, so that machine is not reused.
        let guest =
            self.guest.take().filter(|_| matches!(ending, Ending::Code(_) | Ending::Signal(_)));
        self.pool.idle.lock().unwrap().extend(guest);
        self.ending = Some(ending.clone());
        Some(News::Activity(Activity::Ended(ending)))
    }
}

impl Running for GuestProcess {
    fn request(&mut self, bytes: &[u8]) {
        self.send(&Request::Input, bytes);
    }

    fn next(&mut self, patience: Duration) -> Option<Activity> {
        match self.news(patience)? {
            News::Activity(activity) => Some(activity),
            News::WantsInput => None,
        }
    }
}

impl From<Channel> for Stream {
    fn from(channel: Channel) -> Stream {
        match channel {
            Channel::Stdout => Stream::Stdout,
            Channel::Stderr => Stream::Stderr,
            Channel::Results => Stream::Results,
        }
    }
}

impl From<Exit> for Ending {
    fn from(exit: Exit) -> Ending {
        match exit {
            Exit::Code(code) => Ending::Code(code),
            Exit::Signal(signal) => Ending::Signal(signal),
            Exit::OutOfMemory => Ending::OutOfMemory,
        }
    }
}
