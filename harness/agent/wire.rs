//! What the harness and the agent say to each other. Both compile this file, and the agent is
//! rebuilt whenever it changes, so the two always agree.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The mount tag of the host's root, which is read-only.
pub const HOST_TAG: &str = "host";
/// The start of the tags of writable folders, which end in their number.
pub const WRITABLE_TAG: &str = "writable";
/// On the kernel's command line, the size of a counting machine's mailbox in MiB.
pub const MAILBOX_VARIABLE: &str = "XARCH_MAILBOX";
/// Where the initramfs keeps the kernel's modules.
pub const MODULES_DIR: &str = "/modules";
/// Where the initramfs of a machine that serves keeps the sysroot, BusyBox, and the target's builds
/// of the commonest GNU programs.
pub const OWN_LAYER: &str = "/layers/own";
pub const BUSYBOX_LAYER: &str = "/layers/busybox";
pub const GNU_LAYER: &str = "/layers/gnu";
/// A counted program's files in this folder come back with its outcome.
pub const COLLECTED_DIR: &str = "/run/xarch";
/// Above the largest command line and the most output that one message holds.
const LARGEST_FRAME: usize = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// First, once after a restore.
    Settle(Setup, View),
    Start(Job, Input),
    /// The payload is for the process to read. An empty one ends its input.
    Input,
    Signal(i32),
    Resize(Window),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The machine is ready for its snapshot. Holds the mailbox's place in physical memory.
    Booted(Vec<Extent>),
    Settled,
    /// The payload is what the process wrote.
    Output(Channel),
    /// Sent ahead of all that the process wrote afterwards.
    Reached(Reach),
    /// The process has taken all the input sent so far.
    WantsInput,
    /// Sent each second while a process runs, so that silence means a hung machine.
    Heartbeat,
    Ended(Exit),
    /// One for each job of a [`Batch`], in order.
    Counted(Counted),
    /// What a timer interrupt adds to a count, sent ahead of a batch's outcomes.
    Calibrated(Tick),
    /// The agent cannot go on.
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub user: User,
    /// Since the Unix epoch.
    pub now: std::time::Duration,
    pub entropy: [u8; 32],
    /// Small files of the guest's own, such as `/etc/passwd`.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// Folders to make, if need be, and to give to the user.
    pub scratch: Vec<PathBuf>,
}

/// How the host's files appear in a machine that serves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    /// Outer folders first.
    pub shares: Vec<Share>,
    pub programs: Programs,
}

/// What a process finds when it looks for a program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Programs {
    /// BusyBox's. These folders of the host's programs are empty.
    BusyBox { hidden: Vec<PathBuf> },
    /// The host's, a few of them in the target's build. Each [`Reach`] is reported.
    Hosts { machine: ElfMachine },
}

/// The field of an ELF header that names the instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ElfMachine([u8; 2]);

impl ElfMachine {
    pub const HEADER_LENGTH: usize = 20;

    pub fn of(header: &[u8; Self::HEADER_LENGTH]) -> Option<ElfMachine> {
        let [.., first, second] = *header;
        header.starts_with(b"\x7fELF").then_some(ElfMachine([first, second]))
    }
}

/// Something that a process asked for, and the guest lacks.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reach {
    /// The path of a program that is built for the host.
    Program(String),
    /// One with no route.
    Address(std::net::IpAddr),
    /// A loopback port where nothing listens.
    LocalPort(Protocol, u16),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Protocol {
    Tcp,
    Udp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    pub umask: u32,
    /// The soft and hard limits.
    pub open_files: (u64, u64),
    pub stack: (u64, u64),
}

/// A file or folder of the host, at the same path. Its changes reach the host or are refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// With no symbolic link in it.
    pub path: PathBuf,
    /// The number in its own device's tag.
    pub writable: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    pub results_fd: i32,
    /// Differs when the program does.
    pub program_stamp: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Input {
    /// Standard input is empty, and input goes to a pipe on this descriptor.
    Aside(i32),
    Pipe,
    /// Standard input and output are a terminal, and perhaps standard error.
    Terminal {
        window: Window,
        with_errors: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Channel {
    Stdout,
    Stderr,
    Results,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    OutOfMemory,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    pub address: u64,
    pub length: u64,
}

impl Extent {
    /// Adds a stretch of memory to a list, as part of the last if it follows that.
    pub fn append(extents: &mut Vec<Extent>, address: u64, length: u64) {
        match extents.last_mut() {
            Some(last) if last.address + last.length == address => last.length += length,
            _ => extents.push(Extent { address, length }),
        }
    }
}

/// All that a counting machine will do. The payload is the content of its files, in order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub setup: Setup,
    pub files: Vec<(PathBuf, FileKind)>,
    pub jobs: Vec<Job>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FileKind {
    Folder,
    Link(PathBuf),
    Regular { length: usize, mode: u32 },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Counted {
    pub exit: Exit,
    /// The end of standard output and error together.
    pub output: String,
    /// From [`COLLECTED_DIR`].
    pub files: Vec<(PathBuf, String)>,
    /// The guest's nanoseconds, which are instructions unless it was idle.
    pub elapsed: u64,
    pub idle: u64,
}

/// In instructions.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tick {
    pub period: u64,
    pub cost: u64,
}

/// A frame is its length, a message, and a payload of plain bytes.
pub fn encode(message: &impl Serialize, payload: &[u8]) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    frame.extend_from_slice(payload);
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    Ok(frame)
}

pub fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<(T, Vec<u8>)> {
    let invalid = |cause: String| io::Error::new(io::ErrorKind::InvalidData, cause);
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > LARGEST_FRAME {
        return Err(invalid(format!("a message of {length} bytes")));
    }
    let mut frame = vec![0; length];
    from.read_exact(&mut frame)?;
    let (message, payload) =
        postcard::take_from_bytes(&frame).map_err(|error| invalid(error.to_string()))?;
    Ok((message, payload.to_vec()))
}
