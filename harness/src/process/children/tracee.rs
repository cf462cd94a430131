//! A thread that is stopped in a system call: its registers, its memory and its view of paths.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use nix::sys::ptrace;
use nix::unistd::Pid;

pub const WORD: usize = size_of::<u64>();
/// The kernel refuses a longer argument, and more of them than this.
const LONGEST_STRING: usize = 128 * 1024;
const MOST_ARGUMENTS: usize = 1 << 20;

pub struct Tracee {
    pub pid: Pid,
    registers: libc::user_regs_struct,
    memory: File,
}

impl Tracee {
    pub fn of(pid: Pid) -> io::Result<Tracee> {
        let memory = File::options().read(true).write(true).open(format!("/proc/{pid}/mem"))?;
        Ok(Tracee { pid, registers: ptrace::getregs(pid)?, memory })
    }

    pub fn write_registers(self) -> nix::Result<()> {
        ptrace::setregs(self.pid, self.registers)
    }

    pub fn argument(&self, index: usize) -> u64 {
        *argument(&mut { self.registers }, index)
    }

    pub fn set_argument(&mut self, index: usize, value: u64) {
        *argument(&mut self.registers, index) = value;
    }

    /// Of a call that has returned.
    pub fn outcome(&self) -> nix::Result<()> {
        match *result(&mut { self.registers }) as i64 {
            error @ -4095..0 => Err(Errno::from_raw(-error as i32)),
            _ => Ok(()),
        }
    }

    pub fn set_result(&mut self, value: i64) {
        *result(&mut self.registers) = value as u64;
    }

    /// The file that `path` means to the thread. `folder` is the argument that it is relative to.
    pub fn resolve(&self, folder: Option<usize>, path: &Path) -> PathBuf {
        let process = PathBuf::from(format!("/proc/{}", self.pid));
        let folder = match folder.map(|index| self.argument(index) as i32) {
            None | Some(libc::AT_FDCWD) => process.join("cwd"),
            Some(descriptor) => process.join(format!("fd/{descriptor}")),
        };
        if let Ok(rest) = path.strip_prefix("/proc/self") {
            process.join(rest)
        } else if let Ok(descriptor) = path.strip_prefix("/dev/fd") {
            process.join("fd").join(descriptor)
        } else if let Some(stream) = STREAMS.iter().position(|it| path == Path::new(it)) {
            process.join(format!("fd/{stream}"))
        } else if path == OsStr::new("") {
            folder
        } else {
            folder.join(path)
        }
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.memory.read_exact_at(bytes, address)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory.write_all_at(bytes, address)
    }

    /// The string that an argument points to.
    pub fn string(&self, index: usize) -> io::Result<OsString> {
        self.string_at(self.argument(index))
    }

    pub fn string_at(&self, address: u64) -> io::Result<OsString> {
        self.terminated(address, 1, LONGEST_STRING).map(OsString::from_vec)
    }

    /// The vector that an argument points to. The kernel takes none for an empty one.
    pub fn pointers(&self, index: usize) -> io::Result<Vec<u64>> {
        let bytes = match self.argument(index) {
            0 => Vec::new(),
            address => self.terminated(address, WORD, MOST_ARGUMENTS)?,
        };
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
    }

    /// The items of `width` bytes before the first that is all zero.
    fn terminated(&self, address: u64, width: usize, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut chunk = [0; 512];
        while bytes.len() <= most * width {
            let length = self.memory.read_at(&mut chunk, address + bytes.len() as u64)?;
            if length < width {
                break;
            }
            for item in chunk[..length].chunks_exact(width) {
                if item.iter().all(|byte| *byte == 0) {
                    return Ok(bytes);
                }
                bytes.extend(item);
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }
}

const STREAMS: [&str; 3] = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];

#[cfg(target_arch = "x86_64")]
impl Tracee {
    pub fn number(&self) -> i64 {
        self.registers.orig_rax as i64
    }

    pub fn stack_pointer(&self) -> u64 {
        self.registers.rsp
    }
}

#[cfg(target_arch = "x86_64")]
fn argument(registers: &mut libc::user_regs_struct, index: usize) -> &mut u64 {
    match index {
        0 => &mut registers.rdi,
        1 => &mut registers.rsi,
        2 => &mut registers.rdx,
        3 => &mut registers.r10,
        4 => &mut registers.r8,
        _ => &mut registers.r9,
    }
}

#[cfg(target_arch = "x86_64")]
fn result(registers: &mut libc::user_regs_struct) -> &mut u64 {
    &mut registers.rax
}

#[cfg(target_arch = "aarch64")]
impl Tracee {
    pub fn number(&self) -> i64 {
        self.registers.regs[8] as i64
    }

    pub fn stack_pointer(&self) -> u64 {
        self.registers.sp
    }
}

#[cfg(target_arch = "aarch64")]
fn argument(registers: &mut libc::user_regs_struct, index: usize) -> &mut u64 {
    &mut registers.regs[index]
}

#[cfg(target_arch = "aarch64")]
fn result(registers: &mut libc::user_regs_struct) -> &mut u64 {
    &mut registers.regs[0]
}
