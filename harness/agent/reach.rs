//! Noticing that a job reaches for a program or a network that the guest lacks.
//!
//! The kernel queues a record during the call itself, so a look at the queues after output was read
//! finds all that came before that output. Nothing is attached to the job, so it sees no trace.

use std::fs::{self, File};
use std::io::Read;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use nix::fcntl::AT_FDCWD;
use nix::sys::fanotify::{EventFFlags, Fanotify, InitFlags, MarkFlags, MaskFlags};

use crate::boot::mount_new;
use crate::wire::{ElfMachine, Protocol, Reach};

/// Outside the root that jobs get.
const TRACING: &str = "/layers/tracing";

/// The kernel's trace events, and which of their records count.
const EVENTS: [(&str, &str); 4] = [
    // No route, where the caller named no interface.
    ("fib/fib_table_lookup", "err != 0 && oif == 0"),
    ("fib6/fib6_table_lookup", "err != 0 && oif == 0"),
    // A TCP connection went from SYN_SENT to CLOSE.
    ("sock/inet_sock_set_state", "oldstate == 2 && newstate == 7"),
    // A datagram found no socket on its port.
    ("icmp/icmp_send", "type == 3 && code == 3"),
];

/// The kernel's records of traffic that went nowhere.
pub struct NetworkTrace(File);

impl NetworkTrace {
    /// Enabling an event rewrites the kernel's code, which is slow, so this precedes the snapshot.
    pub fn start() -> Result<NetworkTrace> {
        let tracing = Path::new(TRACING);
        mount_new("tracefs", "tracefs", tracing, "")?;
        fs::write(tracing.join("buffer_size_kb"), "64")?;
        fs::write(tracing.join("options/context-info"), "0")?;
        fs::write(tracing.join("options/record-cmd"), "0")?;
        for (event, filter) in EVENTS {
            let dir = tracing.join("events").join(event);
            fs::write(dir.join("filter"), filter)
                .and_then(|()| fs::write(dir.join("enable"), "1"))
                .with_context(|| format!("the kernel cannot trace {event}"))?;
        }
        let mut options = File::options();
        options.read(true).custom_flags(nix::libc::O_NONBLOCK);
        Ok(NetworkTrace(options.open(tracing.join("trace_pipe"))?))
    }

    fn records(&mut self) -> String {
        let mut bytes = Vec::new();
        // It ends with an error once it is empty.
        let _ = self.0.read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

pub struct Lookout {
    executions: Fanotify,
    hosts_machine: ElfMachine,
    network: NetworkTrace,
    /// The last address that had no route. The kernel also looks one up to learn whether it is
    /// local, or for a namespace that the job made, so it counts only once `unrouted` rises.
    suspect: Option<IpAddr>,
    unrouted: u64,
}

impl Lookout {
    /// Watches the file systems that hold `dirs`.
    pub fn new<'a>(
        network: NetworkTrace,
        hosts_machine: ElfMachine,
        dirs: impl Iterator<Item = &'a Path>,
    ) -> Result<Lookout> {
        let executions = Fanotify::init(
            InitFlags::FAN_CLOEXEC | InitFlags::FAN_NONBLOCK | InitFlags::FAN_UNLIMITED_QUEUE,
            EventFFlags::O_RDONLY | EventFFlags::O_CLOEXEC,
        )?;
        for dir in dirs {
            let flags = MarkFlags::FAN_MARK_ADD | MarkFlags::FAN_MARK_FILESYSTEM;
            executions.mark(flags, MaskFlags::FAN_OPEN_EXEC, AT_FDCWD, Some(dir))?;
        }
        Ok(Lookout { executions, hosts_machine, network, suspect: None, unrouted: 0 })
    }

    /// Forgets the last job's doubt.
    pub fn reset(&mut self) {
        self.suspect = None;
    }

    /// What has been reached for since the last look.
    pub fn look(&mut self) -> Vec<Reach> {
        let mut found = Vec::new();
        loop {
            match self.executions.read_events() {
                Ok(events) => {
                    found.extend(events.iter().filter_map(|it| self.hosts_program(it.fd()?)))
                }
                Err(nix::Error::EAGAIN) => break,
                // That file has gone since, and its event with it.
                Err(_) => {}
            }
        }
        for record in self.network.records().lines() {
            let after = |label| record.split_once(label)?.1.split([' ', '/']).next();
            let refused = |protocol, port: u16| Reach::LocalPort(protocol, port);
            if let Some(port) = after(" dport=").and_then(|port| port.parse().ok()) {
                found.push(refused(Protocol::Tcp, port));
            } else if let Some(to) = after(" to ").and_then(|it| it.parse::<SocketAddr>().ok()) {
                found.push(refused(Protocol::Udp, to.port()));
            } else if let Some(address) = after(" -> ").and_then(|it| it.parse::<IpAddr>().ok()) {
                // A failure to join a group is in no counter.
                match address.is_multicast() {
                    true => found.push(Reach::Address(address)),
                    false => self.suspect = Some(address),
                }
            }
        }
        if self.suspect.is_some() {
            let unrouted = count_unrouted();
            if std::mem::replace(&mut self.unrouted, unrouted) < unrouted {
                found.extend(self.suspect.take().map(Reach::Address));
            }
        }
        found
    }

    fn hosts_program(&self, file: BorrowedFd) -> Option<Reach> {
        let mut header = [0; ElfMachine::HEADER_LENGTH];
        File::from(file.try_clone_to_owned().ok()?).read_exact_at(&mut header, 0).ok()?;
        if ElfMachine::of(&header)? != self.hosts_machine {
            return None;
        }
        let path = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
        Some(Reach::Program(path.to_string_lossy().into_owned()))
    }

    /// These become readable when there is something to look at.
    pub fn queues(&self) -> [BorrowedFd<'_>; 2] {
        [self.executions.as_fd(), self.network.0.as_fd()]
    }

    /// Whether a later look may find something, though no queue becomes readable.
    pub fn is_in_doubt(&self) -> bool {
        self.suspect.is_some()
    }
}

/// How often the machine's own network has refused to send for want of a route.
fn count_unrouted() -> u64 {
    let read = |name| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default();
    let (four, six) = (read("snmp"), read("snmp6"));
    // The first is a row of names and a row of numbers, and the second a name and a number a row.
    let mut rows = four.lines().map(str::split_whitespace);
    let mut columns = rows.next().into_iter().flatten().zip(rows.next().into_iter().flatten());
    let counts = [
        columns.find_map(|(name, count)| (name == "OutNoRoutes").then_some(count)),
        six.lines().find_map(|row| row.strip_prefix("Ip6OutNoRoutes")),
    ];
    counts.into_iter().filter_map(|count| count?.trim().parse::<u64>().ok()).sum()
}
