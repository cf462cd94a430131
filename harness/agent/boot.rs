//! What is done once, before the snapshot.

use std::fs::{self, File};
use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::kmod::{ModuleInitFlags, finit_module};
use nix::libc;
use nix::mount::{MsFlags, mount};

use crate::wire::MODULES_DIR;

pub fn mount_new(kind: &str, source: &str, at: &Path, options: &str) -> Result<()> {
    fs::create_dir_all(at)?;
    mount(Some(source), at, Some(kind), MsFlags::empty(), Some(options))
        .with_context(|| format!("cannot mount {kind} on {}", at.display()))
}

pub fn prepare_system() -> Result<()> {
    for (kind, at, options) in [
        ("proc", "/proc", ""),
        ("sysfs", "/sys", ""),
        ("cgroup2", "/sys/fs/cgroup", ""),
        ("devtmpfs", "/dev", ""),
        ("devpts", "/dev/pts", "ptmxmode=0666,mode=0620,gid=5"),
        ("mqueue", "/dev/mqueue", ""),
        ("tmpfs", "/dev/shm", "mode=1777"),
    ] {
        mount_new(kind, kind, at.as_ref(), options)?;
    }
    for (name, target) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        symlink(format!("/proc/self/fd{target}"), format!("/dev/{name}"))?;
    }
    load_modules()?;
    nix::unistd::sethostname("xarch")?;
    raise_loopback().context("cannot raise the loopback interface")
}

/// Links each of BusyBox's programs under `root`, which holds it as `usr/bin/busybox`.
pub fn install_busybox(root: &Path) -> Result<()> {
    let listing = Command::new(root.join("usr/bin/busybox")).arg("--list-full").output();
    for program in String::from_utf8(listing.context("cannot start busybox")?.stdout)?.lines() {
        // A file that exists is a program from `packages`, which stays.
        let _ = symlink("/usr/bin/busybox", root.join(program));
    }
    Ok(())
}

fn load_modules() -> Result<()> {
    const COMPRESSED_FILE: u32 = 4;
    let mut modules =
        fs::read_dir(MODULES_DIR)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    modules.sort();
    for path in modules {
        finit_module(File::open(&path)?, c"", ModuleInitFlags::from_bits_retain(COMPRESSED_FILE))
            .with_context(|| format!("cannot load {}", path.display()))?;
    }
    // No other module is here for the kernel to ask for.
    let _ = fs::write("/proc/sys/kernel/modprobe", "\n");
    Ok(fs::remove_dir_all(MODULES_DIR)?)
}

fn raise_loopback() -> Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: `ifreq` is plain data, for which zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads one `ifreq`.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}
