//! System mode: processes in virtual machines, each restored from a snapshot of a booted one.
//!
//! A machine runs one process at a time and is then reused, so a panic or a lack of memory has one
//! culprit and one victim. Processes at once get a machine each, unless one is soon free.

mod agent;
mod attach;
mod changes;
pub mod counting;
mod guest;
mod image;
mod initramfs;
mod memory;
mod qemu;
mod reach;
mod surroundings;
#[path = "../../../agent/wire.rs"]
#[allow(dead_code, reason = "the agent uses the rest")]
mod wire;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Context;

use self::attach::{Debugged, Ends};
use self::changes::{Changes, Undoing};
use self::guest::Guest;
pub use self::image::{Hardware, Parts, gdb_server};
use self::image::{Image, Workload};
use self::surroundings::{Identity, job};
use self::wire::{Channel, Exit, Input, Reply, Request, View};
use crate::machine::Site;
use crate::model::MachineInfo;
use crate::process::{Activity, Ending, Launcher, Process, REQUESTS_FD, Running, Stream};

/// About what a further machine costs, since it translates the kernel anew. Waiting this long for
/// a busy one is never more than twice as dear as the better choice.
const COST_OF_ANOTHER: Duration = Duration::from_millis(700);

/// How processes come to a virtual machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// The user asked for system mode. They find BusyBox's programs and none of the host's.
    Chosen,
    /// They began under qemu-user, and find what they found there. Only these report
    /// [`Activity::NeedsHost`].
    Moved,
}

/// The virtual machines of one kind.
pub struct VirtualMachines(Arc<Fleet>);

struct Fleet {
    image: Image,
    identity: Identity,
    view: View,
    /// The shares that are writable, by number.
    writable: Vec<PathBuf>,
    idle: Mutex<Vec<Guest>>,
    /// Each process holds a copy.
    claims: Arc<()>,
}

/// The right to a machine: one that is waiting, or else a new one.
struct Claim {
    waiting: Option<Guest>,
    token: Arc<()>,
}

impl VirtualMachines {
    /// Provisions the image, and has one machine waiting.
    pub fn bring_up(
        site: &Site,
        machine: &Hardware,
        arrival: Arrival,
    ) -> anyhow::Result<VirtualMachines> {
        let identity = Identity::of(site)?;
        let view = surroundings::view(site, &identity, arrival)?;
        let writable = view.shares.iter().filter(|share| share.writable.is_some());
        let writable: Vec<_> = writable.map(|share| share.path.clone()).collect();
        let undoing = if arrival == Arrival::Moved { Undoing::Possible } else { Undoing::Never };
        let image =
            Image::provision(site, machine, Workload::Serve { writable: writable.len(), undoing })?;
        let fleet = Fleet {
            image,
            identity,
            view,
            writable,
            idle: Mutex::default(),
            claims: Arc::default(),
        };
        let first = fleet.restore()?;
        fleet.idle.lock().unwrap().push(first);
        Ok(VirtualMachines(Arc::new(fleet)))
    }

    pub fn describe(&self, info: &mut MachineInfo) {
        self.0.image.describe(info);
    }

    fn begin(&self, claim: Claim, process: &Process, input: Input) -> anyhow::Result<GuestProcess> {
        let guest = claim.waiting.map_or_else(|| self.0.restore(), Ok)?;
        guest.log_line(&format!("running {}", process.program.display()));
        // If this fails the machine is gone, which reading from it will show.
        let _ = guest.send(&Request::Start(job(process), input), &[]);
        Ok(GuestProcess {
            fleet: self.0.clone(),
            guest: Some(guest),
            ending: None,
            changes: Changes::default(),
            has_needed_host: false,
            _claim: claim.token,
        })
    }
}

impl Fleet {
    /// Waits a while for a busy machine, and gives nothing if `is_served` holds meanwhile.
    fn claim_unless(&self, is_served: &dyn Fn() -> bool) -> Option<Claim> {
        let started = Instant::now();
        loop {
            let mut idle = self.idle.lock().unwrap();
            let waiting = std::iter::from_fn(|| idle.pop()).find(Guest::is_idle);
            let none_is_busy = Arc::strong_count(&self.claims) == 1;
            if waiting.is_some() || none_is_busy || started.elapsed() > COST_OF_ANOTHER {
                return Some(Claim { waiting, token: self.claims.clone() });
            }
            drop(idle);
            if is_served() {
                return None;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn claim(&self) -> Claim {
        self.claim_unless(&|| false).expect("nothing else serves it")
    }

    fn restore(&self) -> anyhow::Result<Guest> {
        self.image.restore(&self.writable, |guest| {
            guest.resume()?;
            guest.send(&Request::Settle(self.identity.setup()?, self.view.clone()), &[])?;
            match guest.expect()? {
                Reply::Settled => Ok(()),
                reply => anyhow::bail!("its agent said {reply:?}"),
            }
        })
    }
}

impl Launcher for VirtualMachines {
    fn start(&self, process: &Process) -> anyhow::Result<Box<dyn Running>> {
        Ok(Box::new(self.begin(self.0.claim(), process, Input::Aside(REQUESTS_FD))?))
    }

    fn start_unless(
        &self,
        process: &Process,
        is_served: &dyn Fn() -> bool,
    ) -> anyhow::Result<Option<Box<dyn Running>>> {
        let Some(claim) = self.0.claim_unless(is_served) else { return Ok(None) };
        Ok(Some(Box::new(self.begin(claim, process, Input::Aside(REQUESTS_FD))?)))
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
        let running = self.begin(self.0.claim(), &wrapped.with_args(&process.args), Input::Pipe)?;
        Ok(Box::new(Debugged::new(running, socket)?))
    }

    fn attach(&self, process: &Process) -> anyhow::Result<Ending> {
        let ends = Ends::ours().context("cannot take over the terminal")?;
        attach::relay(self.begin(self.0.claim(), process, ends.input_kind())?, ends)
    }
}

/// Dropping it before its end drops its machine, and so all that it started.
struct GuestProcess {
    fleet: Arc<Fleet>,
    guest: Option<Guest>,
    ending: Option<Ending>,
    /// What it changed, once it has ended.
    changes: Changes,
    has_needed_host: bool,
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
            Ok(Some((Reply::Reached(_), _))) if self.has_needed_host => return None,
            Ok(Some((Reply::Reached(reach), _))) => {
                let needed = reach::on_the_host(reach)?;
                self.has_needed_host = true;
                return Some(News::Activity(Activity::NeedsHost(needed)));
            }
            Ok(Some((Reply::Ended(exit), _))) => exit.into(),
            Ok(Some((reply, _))) => {
                Ending::MachineFault(guest.post_mortem(&format!("its agent said {reply:?}")))
            }
            Err(cause) => Ending::MachineFault(guest.post_mortem(&format!("{cause:#}"))),
        };
        self.changes = guest.take_changes();
        // Memory that ran out may be held by files in `/tmp`, so that machine is not reused.
        let guest =
            self.guest.take().filter(|_| matches!(ending, Ending::Code(_) | Ending::Signal(_)));
        self.fleet.idle.lock().unwrap().extend(guest);
        self.ending = Some(ending.clone());
        Some(News::Activity(Activity::Ended(ending)))
    }
}

impl Running for GuestProcess {
    fn request(&mut self, bytes: &[u8]) {
        // A fork server's next process begins here, and the work of those before it stands.
        drop(self.guest.as_ref().map(Guest::take_changes));
        self.has_needed_host = false;
        self.send(&Request::Input, bytes);
    }

    fn retract(self: Box<Self>) {
        self.guest.map_or(self.changes, Guest::into_changes).undo();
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
