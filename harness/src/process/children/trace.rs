//! The ptrace route: a seccomp filter stops a descendant when it executes a program, and the
//! warden turns the call into one that executes QEMU. Only a watched process has other calls stopped.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::ptrace::{self, Options};
use nix::unistd::{AccessFlags, Pid, access, getpid};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule};
use tempfile::{NamedTempFile, TempPath};

use super::Emulator;
use super::tracee::{Tracee, WORD};
use crate::process::watch::stops::Stops;

/// A leaf function may keep data this far below the stack pointer.
const RED_ZONE: u64 = 256;
/// The stop signal of a call that has returned.
const RETURNED: i32 = libc::SIGTRAP | 0x80;

pub fn attach(child: Pid) -> nix::Result<()> {
    let descendants =
        Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
    let calls = Options::PTRACE_O_TRACESECCOMP | Options::PTRACE_O_TRACESYSGOOD;
    ptrace::seize(child, descendants | calls | Options::PTRACE_O_EXITKILL)
}

pub fn stop_at_every_exec(and_at: Vec<(i64, Vec<SeccompRule>)>) -> anyhow::Result<()> {
    let mut rules = BTreeMap::from_iter(and_at);
    rules.extend([libc::SYS_execve, libc::SYS_execveat].map(|number| (number, Vec::new())));
    let host = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), host)?;
    let mut steps = BpfProgram::try_from(filter)?;
    // The library would kill the host's 32-bit programs.
    let answers = steps.iter_mut().filter(|step| u32::from(step.code) == libc::BPF_RET);
    answers
        .filter(|step| step.k == libc::SECCOMP_RET_KILL_PROCESS)
        .for_each(|step| step.k = libc::SECCOMP_RET_ALLOW);

    prctl::set_no_new_privs()?;
    let program =
        libc::sock_fprog { len: steps.len().try_into()?, filter: steps.as_mut_ptr().cast() };
    // Without the flag, some kernels turn on costly speculation barriers. Others refuse it.
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` and its steps, which have the kernel's layout, outlive the call.
    if unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) }
        < 0
    {
        seccompiler::apply_filter(&steps)?;
    }
    Ok(())
}

/// Answers the stops of one process and all its descendants.
pub struct Tracer<'a> {
    emulator: &'a Emulator,
    root: Pid,
    stops: Option<Stops>,
    /// Copies of programs that have no path, which QEMU needs.
    nameless: Vec<TempPath>,
    has_emulator_aborted: bool,
}

impl<'a> Tracer<'a> {
    pub fn new(emulator: &'a Emulator, root: Pid, stops: Option<Stops>) -> Tracer<'a> {
        Tracer { emulator, root, stops, nameless: Vec::new(), has_emulator_aborted: false }
    }

    pub fn has_emulator_aborted(&self) -> bool {
        self.has_emulator_aborted
    }

    /// Lets a stopped tracee go on as if it were not traced. A call that cannot be read is left to
    /// the kernel, which gives the right error.
    pub fn resume(&mut self, pid: Pid, status: i32) {
        let (mut request, mut delivered) = (libc::PTRACE_CONT, 0);
        match (status >> 16, libc::WSTOPSIG(status), &mut self.stops) {
            (0, RETURNED, Some(stops)) => drop(Tracee::of(pid).map(|it| stops.on_return(it))),
            (0, signal, _) => {
                let _ = self.on_signal(pid, signal);
                delivered = signal;
            }
            (libc::PTRACE_EVENT_STOP, signal, _) if signal != libc::SIGTRAP => {
                request = libc::PTRACE_LISTEN;
            }
            (libc::PTRACE_EVENT_FORK, _, Some(stops)) if pid == self.root => {
                stops.note_fork_of_root();
            }
            (libc::PTRACE_EVENT_SECCOMP, ..) => {
                let _ = self.on_call(pid);
                if self.stops.as_ref().is_some_and(|stops| stops.awaits_return(pid)) {
                    request = libc::PTRACE_SYSCALL;
                }
            }
            _ => {}
        }
        // SAFETY: no request here takes a pointer. It fails only if the tracee was killed meanwhile.
        unsafe { libc::ptrace(request, pid.as_raw(), 0usize, delivered as usize) };
    }

    fn on_signal(&mut self, pid: Pid, signal: i32) -> anyhow::Result<()> {
        match signal {
            // QEMU ends a program that aborts by `kill`, and itself by `abort`.
            libc::SIGABRT if ptrace::getsiginfo(pid)?.si_code == libc::SI_TKILL => {
                let program = fs::read_link(format!("/proc/{pid}/exe"))?;
                self.has_emulator_aborted |=
                    program == self.emulator.qemu.canonicalize()? && !is_caught(pid, signal)?;
            }
            // An untraced process never sees these unless it has a handler, but a traced one is
            // woken by them, and some calls that wait then fail.
            libc::SIGCHLD | libc::SIGURG | libc::SIGWINCH | libc::SIGPIPE => {
                /// The kernel restarts the call, unless another signal runs a handler.
                const ERESTARTNOHAND: i64 = 514;
                let mut tracee = Tracee::of(pid)?;
                let was_waiting = tracee.number() >= 0 && tracee.outcome() == Err(Errno::EINTR);
                // Other hosts have overwritten the call's first argument by now.
                if cfg!(target_arch = "x86_64") && was_waiting && !is_caught(pid, signal)? {
                    tracee.set_result(-ERESTARTNOHAND);
                    tracee.write_registers()?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn on_call(&mut self, pid: Pid) -> anyhow::Result<()> {
        let mut tracee = Tracee::of(pid)?;
        match (tracee.number(), &mut self.stops) {
            (libc::SYS_execve, _) => self.redirect(tracee, None),
            (libc::SYS_execveat, _) => self.redirect(tracee, Some(0)),
            (_, Some(stops)) => stops.on_call(&mut tracee),
            (_, None) => Ok(()),
        }
    }

    /// `execveat` takes a folder first, and then the same arguments as `execve`.
    fn redirect(&mut self, mut tracee: Tracee, folder: Option<usize>) -> anyhow::Result<()> {
        let path_slot = usize::from(folder.is_some());
        let path = PathBuf::from(tracee.string(path_slot)?);
        let seen = tracee.resolve(folder, &path);
        access(&seen, AccessFlags::X_OK)?;
        if !self.emulator.programs.fits(&seen) {
            if let Some(stops) = &self.stops
                && path != self.emulator.qemu
                && is_program(&seen)
            {
                stops.note_host_program(tracee.pid, &path);
            }
            return Ok(());
        }
        let program = match seen.canonicalize() {
            Ok(program) => program,
            Err(_) => {
                let copy = self.nameless.push_mut(NamedTempFile::new()?.into_temp_path());
                fs::copy(seen, &copy)?;
                copy.to_path_buf()
            }
        };

        let given = tracee.pointers(path_slot + 1)?;
        let argv0 = given.first().map(|address| tracee.string_at(*address)).transpose()?;
        let mut added = vec![self.emulator.qemu.clone().into_os_string()];
        if let Some(stops) = &self.stops {
            let variables = tracee.pointers(path_slot + 2)?.into_iter();
            let variables: Vec<_> = variables.flat_map(|it| tracee.string_at(it)).collect();
            let preloaded =
                variables.iter().find_map(|it| it.as_bytes().strip_prefix(b"LD_PRELOAD="));
            let preloaded = preloaded.map(OsStr::from_bytes);
            added.extend(stops.options_for(getpid(), process_of(tracee.pid)?, &program, preloaded));
        }
        added.extend(self.emulator.arguments(program.as_os_str(), &argv0.unwrap_or_default()));
        let (vector, path) = push_vector(&tracee, &added, given.get(1..).unwrap_or_default())?;
        tracee.set_argument(path_slot, path);
        tracee.set_argument(path_slot + 1, vector);
        Ok(tracee.write_registers()?)
    }
}

/// Writes a vector of `added` and `kept` into the unused part of the stack. Returns its address,
/// and that of its first string.
fn push_vector(tracee: &Tracee, added: &[OsString], kept: &[u64]) -> std::io::Result<(u64, u64)> {
    let vector_size = (added.len() + kept.len() + 1) * WORD;
    let size = vector_size + added.iter().map(|text| text.len() + 1).sum::<usize>();
    let vector_address = (tracee.stack_pointer() - RED_ZONE - size as u64) & !15;
    let strings_address = vector_address + vector_size as u64;
    let (mut vector, mut strings) = (Vec::new(), Vec::new());
    for text in added {
        vector.push(strings_address + strings.len() as u64);
        strings.extend(text.as_bytes().iter().chain(&[0]));
    }
    let words = vector.iter().chain(kept).chain(&[0]).flat_map(|word| word.to_ne_bytes());
    tracee.write(vector_address, &words.chain(strings).collect::<Vec<u8>>())?;
    Ok((vector_address, strings_address))
}

fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(&start, b"\x7fELF" | [b'#', b'!', ..])
}

fn status_field(thread: Pid, name: &str) -> anyhow::Result<String> {
    let status = fs::read(format!("/proc/{thread}/status"))?;
    let status = String::from_utf8_lossy(&status);
    Ok(status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim().into())
}

fn process_of(thread: Pid) -> anyhow::Result<Pid> {
    Ok(Pid::from_raw(status_field(thread, "Tgid:")?.parse()?))
}

fn is_caught(thread: Pid, signal: i32) -> anyhow::Result<bool> {
    Ok(u64::from_str_radix(&status_field(thread, "SigCgt:")?, 16)? >> (signal - 1) & 1 == 1)
}
