//! The machine's random numbers: fresh after a restore, or always the same for counting.

use std::fs::{self, File};
use std::io::IoSlice;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc;
use nix::sys::uio::{RemoteIoVec, process_vm_writev};
use nix::unistd::Pid;

/// The state of the fixed sequence.
static STATE: AtomicU64 = AtomicU64::new(0);
/// The most that one call is given. A caller that wants more asks again.
const LONGEST_ANSWER: usize = 1 << 20;

/// Mixes the host's entropy in, and makes the kernel's generators start from it at once.
pub fn refresh(entropy: &[u8; 32]) -> Result<()> {
    #[repr(C)]
    struct Addition {
        bits: i32,
        length: i32,
        bytes: [u8; 32],
    }
    let add = libc::_IOW::<[i32; 2]>(b'R'.into(), 0x03);
    let reseed = libc::_IO(b'R'.into(), 0x07);
    let device = File::open("/dev/urandom")?;
    let addition = Addition { bits: 256, length: 32, bytes: *entropy };
    // SAFETY: the first request reads a header and the `length` bytes after it; the second, nothing.
    unsafe {
        Errno::result(libc::ioctl(device.as_raw_fd(), add, &addition))?;
        Errno::result(libc::ioctl(device.as_raw_fd(), reseed))?;
    }
    Ok(())
}

/// From now on, this thread's descendants get a fixed sequence from `getrandom` and the devices.
/// The kernel's own generator stirs in the time, so any change to a program would change its keys.
pub fn fix() -> Result<()> {
    for device in ["/dev/random", "/dev/urandom"] {
        fs::remove_file(device)?;
        fs::write(device, next_bytes(LONGEST_ANSWER))?;
    }
    // Started first, so that the filter does not apply to it.
    let (send, listener) = mpsc::channel();
    std::thread::spawn(move || listener.recv().map(answer_calls));

    let instruction = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_getrandom as u32, 1),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` points to `len` instructions, which the kernel copies.
    let listener = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
            &program,
        )
    };
    Ok(send.send(Errno::result(listener).context("cannot intercept getrandom")? as i32)?)
}

pub fn restart_sequence() {
    STATE.store(0, Ordering::Relaxed);
}

fn answer_calls(listener: i32) {
    loop {
        // SAFETY: the structure is plain data, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`.
        if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } < 0 {
            continue;
        }
        let [base, wanted, ..] = call.data.args.map(|argument| argument as usize);
        let bytes = next_bytes(wanted.min(LONGEST_ANSWER));
        let buffer = RemoteIoVec { base, len: bytes.len() };
        let (val, error) = match process_vm_writev(
            Pid::from_raw(call.pid as i32),
            &[IoSlice::new(&bytes)],
            &[buffer],
        ) {
            Ok(length) => (length as i64, 0),
            Err(errno) => (0, -(errno as i32)),
        };
        let answer = libc::seccomp_notif_resp { id: call.id, val, error, flags: 0 };
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}

/// Hashes a counter, with keys that never change.
fn next_bytes(length: usize) -> Vec<u8> {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let words = std::iter::repeat_with(|| hasher.hash_one(STATE.fetch_add(1, Ordering::Relaxed)));
    words.flat_map(u64::to_le_bytes).take(length).collect()
}
