//! The snapshot-at-the-beginning collector.
//!
//! A cycle is an opening pause that takes the roots, marking on the marker's thread, and a closing
//! pause that processes references and sweeps. The mutator runs both pauses itself at a safepoint.
//! In between, its barriers log each reference that a store overwrites or a `get` returns.

mod protocol;
mod snapshot;

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::{fmt, io};

pub use protocol::Breakpoint;
use protocol::Protocol;
use snapshot::Snapshot;

use crate::arena::Arena;
use crate::collector::Collector;
use crate::config::by_name;
use crate::{Command, ControlError, Obj, Roots, UnknownName};

/// How many objects the barriers log before they take the lock.
const LOG_CAPACITY: usize = 256;

pub struct Concurrent {
    protocol: Arc<Protocol<Snapshot>>,
    marker: Option<JoinHandle<()>>,
    logged: Vec<Obj>,
    marking: bool,
    controlled: bool,
}

impl Concurrent {
    pub fn spawn() -> io::Result<Self> {
        let protocol = Arc::new(Protocol::new());
        let marker = thread::Builder::new().name("marker".into()).spawn({
            let protocol = protocol.clone();
            move || protocol.run_marker()
        })?;
        Ok(Self {
            protocol,
            marker: Some(marker),
            logged: Vec::with_capacity(LOG_CAPACITY),
            marking: false,
            controlled: false,
        })
    }

    fn start_cycle(
        &mut self,
        arena: &mut Arena,
        roots: &mut dyn Roots,
        stop_at: Option<Breakpoint>,
    ) {
        self.set_marking(arena, true);
        self.protocol.start(Snapshot::take(arena, roots), stop_at);
    }

    fn set_marking(&mut self, arena: &Arena, marking: bool) {
        self.marking = marking;
        arena.state.marking.store(marking.into(), Relaxed);
    }
}

impl Collector for Concurrent {
    fn collect(&mut self, arena: &mut Arena, roots: &mut dyn Roots) {
        // A cycle under way keeps what was reachable at its start, so it will not do.
        self.finish_cycle(arena, roots);
        self.start_cycle(arena, roots, None);
        self.finish_cycle(arena, roots);
    }

    fn safepoint(&mut self, arena: &mut Arena, roots: &mut dyn Roots) {
        if self.controlled {
            return;
        }
        let stress = arena.config.stress;
        if self.marking && (stress || self.protocol.is_done()) {
            self.finish_cycle(arena, roots);
        }
        // The other half of the free memory is for the mutator to use while the marker works.
        if !self.marking && (stress || arena.free.bytes() < arena.free_after_collection / 2) {
            self.start_cycle(arena, roots, None);
        }
    }

    fn finish_cycle(&mut self, arena: &mut Arena, roots: &mut dyn Roots) {
        if self.marking {
            let snapshot = self.protocol.finish(&mut self.logged);
            self.set_marking(arena, false);
            snapshot.reclaim(arena);
            arena.finish_collection(roots);
        }
    }

    fn keep_alive(&mut self, obj: Obj) {
        if self.marking {
            self.logged.push(obj);
            if self.logged.len() >= LOG_CAPACITY {
                self.protocol.publish(&mut self.logged);
            }
        }
    }

    fn control(
        &mut self,
        command: Command,
        arena: &mut Arena,
        roots: &mut dyn Roots,
    ) -> Result<(), ControlError> {
        match (command, self.controlled) {
            (Command::Acquire, true) => return Err(ControlError::AlreadyAcquired),
            (Command::Acquire, false) | (Command::RunToIdle, true) => {
                self.controlled = true;
                self.finish_cycle(arena, roots);
            }
            (_, false) => return Err(ControlError::NotAcquired),
            (Command::Release, true) => {
                self.controlled = false;
                self.protocol.resume(None);
            }
            (Command::RunTo(breakpoint), true) => {
                if self.marking {
                    self.protocol.publish(&mut self.logged);
                    self.protocol.resume(Some(breakpoint));
                } else {
                    self.start_cycle(arena, roots, Some(breakpoint));
                }
                if !self.protocol.wait_until_stopped() {
                    self.finish_cycle(arena, roots);
                    return Err(ControlError::CycleEnded(breakpoint));
                }
            }
        }
        Ok(())
    }
}

impl Drop for Concurrent {
    fn drop(&mut self) {
        self.protocol.close();
        if let Some(marker) = self.marker.take()
            && marker.join().is_err()
            && !thread::panicking()
        {
            panic!("the marker's thread has died");
        }
    }
}

impl Breakpoint {
    /// In the order in which a cycle meets them.
    pub const ALL: [Self; 2] = [Self::AfterMarkingStarted, Self::BeforeMarkingCompleted];
}

impl fmt::Display for Breakpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AfterMarkingStarted => "AFTER MARKING STARTED",
            Self::BeforeMarkingCompleted => "BEFORE MARKING COMPLETED",
        })
    }
}

impl FromStr for Breakpoint {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        by_name("breakpoint", name, &Self::ALL)
    }
}
