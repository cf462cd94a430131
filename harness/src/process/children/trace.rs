//! The ptrace route: a seccomp filter stops a descendant when it executes a program, and the
//! warden turns the call into one that executes QEMU. No other system call is slowed.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::ptrace::{self, Options};
use nix::unistd::{AccessFlags, Pid, access};

use self::registers::Call;
use super::Emulator;

const WORD: usize = size_of::<u64>();
/// A leaf function may keep data this far below the stack pointer.
const RED_ZONE: u64 = 256;
/// The kernel refuses a longer argument, and more of them than this.
const LONGEST_STRING: usize = 128 * 1024;
const MOST_ARGUMENTS: usize = 1 << 20;

pub fn attach(child: Pid) -> nix::Result<()> {
    let descendants =
        Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
    ptrace::seize(child, descendants | Options::PTRACE_O_TRACESECCOMP | Options::PTRACE_O_EXITKILL)
}

pub fn stop_at_every_exec() -> nix::Result<()> {
    let step = |code: u32, k: u32, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip = |value, if_equal, otherwise| {
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value, if_equal, otherwise)
    };
    let answer = |action| step(libc::BPF_RET | libc::BPF_K, action, 0, 0);
    let mut steps = [
        load(std::mem::offset_of!(libc::seccomp_data, arch) as u32),
        skip(registers::AUDIT_ARCH, 0, 3),
        load(std::mem::offset_of!(libc::seccomp_data, nr) as u32),
        skip(libc::SYS_execve as u32, 2, 0),
        skip(libc::SYS_execveat as u32, 1, 0),
        answer(libc::SECCOMP_RET_ALLOW),
        answer(libc::SECCOMP_RET_TRACE),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    prctl::set_no_new_privs()?;
    // Without the flag, some kernels turn on costly speculation barriers for a filtered process.
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `filter` and the steps that it points to outlive the call, which copies them.
    let result =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter) };
    Errno::result(result).map(drop)
}

/// Lets a stopped tracee go on as if it were not traced.
pub fn resume(pid: Pid, status: i32, emulator: &Emulator) {
    let signal = libc::WSTOPSIG(status);
    let (request, signal) = match status >> 16 {
        0 => (libc::PTRACE_CONT, signal),
        libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => (libc::PTRACE_LISTEN, 0),
        libc::PTRACE_EVENT_SECCOMP => {
            // A call that cannot be read is left to the kernel, which gives the right error.
            let _ = redirect(pid, emulator);
            (libc::PTRACE_CONT, 0)
        }
        _ => (libc::PTRACE_CONT, 0),
    };
    // SAFETY: neither request takes a pointer. It fails only if the tracee was killed meanwhile.
    unsafe { libc::ptrace(request, pid.as_raw(), 0usize, signal as usize) };
}

fn redirect(pid: Pid, emulator: &Emulator) -> anyhow::Result<()> {
    let mut call = Call::read(pid)?;
    let process = PathBuf::from(format!("/proc/{pid}"));
    let memory = Memory(File::options().read(true).write(true).open(process.join("mem"))?);
    // `execveat` takes a folder first, and then the same arguments.
    let path_slot = usize::from(call.number() == libc::SYS_execveat);
    let folder = match *call.argument(0) as i32 {
        descriptor if path_slot == 1 && descriptor != libc::AT_FDCWD => format!("fd/{descriptor}"),
        _ => "cwd".to_owned(),
    };
    let path = PathBuf::from(memory.string(*call.argument(path_slot))?);
    let program = fs::canonicalize(as_seen_by(&process, &process.join(folder), &path))?;
    if !emulator.runs(&program) || access(&program, AccessFlags::X_OK).is_err() {
        return Ok(());
    }

    let given = memory.pointers(*call.argument(path_slot + 1))?;
    let argv0 = given.first().map(|address| memory.string(*address)).transpose()?;
    let mut added = vec![emulator.qemu.clone().into_os_string()];
    added.extend(emulator.arguments(program.as_os_str(), &argv0.unwrap_or_default()));
    let kept = given.get(1..).unwrap_or_default();

    // The new vector, then its new strings, go into the unused part of the stack.
    let vector_size = (added.len() + kept.len() + 1) * WORD;
    let size = vector_size + added.iter().map(|text| text.len() + 1).sum::<usize>();
    let vector_address = (call.stack_pointer() - RED_ZONE - size as u64) & !15;
    let strings_address = vector_address + vector_size as u64;
    let (mut vector, mut strings) = (Vec::new(), Vec::new());
    for text in &added {
        vector.push(strings_address + strings.len() as u64);
        strings.extend(text.as_bytes().iter().chain(&[0]));
    }
    let words = vector.iter().chain(kept).chain(&[0]).flat_map(|word| word.to_ne_bytes());
    memory.0.write_all_at(&words.chain(strings).collect::<Vec<u8>>(), vector_address)?;
    *call.argument(path_slot) = strings_address;
    *call.argument(path_slot + 1) = vector_address;
    Ok(call.write(pid)?)
}

/// The file that `path` means to another process.
fn as_seen_by(process: &Path, folder: &Path, path: &Path) -> PathBuf {
    if let Ok(rest) = path.strip_prefix("/proc/self") {
        process.join(rest)
    } else if let Ok(descriptor) = path.strip_prefix("/dev/fd") {
        process.join("fd").join(descriptor)
    } else if path == OsStr::new("") {
        folder.to_owned()
    } else {
        folder.join(path)
    }
}

struct Memory(File);

impl Memory {
    /// The items of `width` bytes before the first that is all zero.
    fn terminated(&self, address: u64, width: usize, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut chunk = [0; 512];
        while bytes.len() <= most * width {
            let length = self.0.read_at(&mut chunk, address + bytes.len() as u64)?;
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

    fn string(&self, address: u64) -> io::Result<OsString> {
        self.terminated(address, 1, LONGEST_STRING).map(OsString::from_vec)
    }

    fn pointers(&self, address: u64) -> io::Result<Vec<u64>> {
        let bytes = self.terminated(address, WORD, MOST_ARGUMENTS)?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
    }
}

/// A system call in the host's registers.
mod registers {
    use nix::libc;
    use nix::sys::ptrace;
    use nix::unistd::Pid;

    /// A 64-bit little-endian machine, as seccomp names it.
    pub const AUDIT_ARCH: u32 = 0xC000_0000 | ELF_MACHINE as u32;
    const ELF_MACHINE: u16 =
        if cfg!(target_arch = "x86_64") { libc::EM_X86_64 } else { libc::EM_AARCH64 };

    pub struct Call(libc::user_regs_struct);

    impl Call {
        pub fn read(pid: Pid) -> nix::Result<Call> {
            ptrace::getregs(pid).map(Call)
        }

        pub fn write(self, pid: Pid) -> nix::Result<()> {
            ptrace::setregs(pid, self.0)
        }
    }

    #[cfg(target_arch = "x86_64")]
    impl Call {
        pub fn number(&self) -> i64 {
            self.0.orig_rax as i64
        }

        pub fn argument(&mut self, index: usize) -> &mut u64 {
            match index {
                0 => &mut self.0.rdi,
                1 => &mut self.0.rsi,
                _ => &mut self.0.rdx,
            }
        }

        pub fn stack_pointer(&self) -> u64 {
            self.0.rsp
        }
    }

    #[cfg(target_arch = "aarch64")]
    impl Call {
        pub fn number(&self) -> i64 {
            self.0.regs[8] as i64
        }

        pub fn argument(&mut self, index: usize) -> &mut u64 {
            &mut self.0.regs[index]
        }

        pub fn stack_pointer(&self) -> u64 {
            self.0.sp
        }
    }
}
