//! The root of a machine that serves: the guest's own files over all of the host's, with every
//! change kept in memory.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::unix::fs::chroot;
use std::path::Path;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc;
use nix::mount::{MsFlags, mount};
use nix::sys::stat::{Mode, SFlag, mknod};

use crate::boot::{install_busybox, mount_new};
use crate::wire::{BUSYBOX_LAYER, GNU_LAYER, HOST_TAG, OWN_LAYER, Programs};

pub const NINE_P: &str = "trans=virtio,version=9p2000.L,msize=512000";
const HOST_LAYER: &str = "/layers/host";
const CHANGES: &str = "/layers/changes";
const MERGED: &str = "/layers/merged";
const KERNELS_OWN: [&str; 3] = ["dev", "proc", "sys"];

/// The part that can be in the snapshot. QEMU takes none while a shared folder is mounted.
pub fn prepare() -> Result<()> {
    let own = Path::new(OWN_LAYER);
    for dir in KERNELS_OWN.iter().chain(&["etc"]) {
        fs::create_dir_all(own.join(dir))?;
    }
    // The host's are for its own loader. To overlayfs, this device means that a file is absent.
    for file in ["etc/ld.so.cache", "etc/ld.so.preload"] {
        mknod(&own.join(file), SFlag::S_IFCHR, Mode::empty(), 0)?;
    }
    install_busybox(BUSYBOX_LAYER.as_ref())?;
    for dir in ["bin", "sbin"] {
        hide_lower_layers(&format!("{BUSYBOX_LAYER}/usr/{dir}"))?;
    }
    mount_new("tmpfs", "tmpfs", CHANGES.as_ref(), "")?;
    for dir in
        [HOST_LAYER, MERGED, GNU_LAYER, &format!("{CHANGES}/upper"), &format!("{CHANGES}/work")]
    {
        fs::create_dir_all(dir)?;
    }
    Ok(())
}

fn hide_lower_layers(dir: &str) -> Result<()> {
    let (path, name) = (CString::new(dir)?, c"trusted.overlay.opaque");
    // SAFETY: the call reads two C strings and one byte.
    let result =
        unsafe { libc::setxattr(path.as_ptr(), name.as_ptr(), c"y".as_ptr().cast(), 1, 0) };
    Errno::result(result).map(drop).with_context(|| format!("cannot mark {dir} as opaque"))
}

/// Makes the merged layers the root. Returns the host's root, which no path leads to afterwards.
pub fn enter(programs: &Programs) -> Result<File> {
    mount_new("9p", HOST_TAG, HOST_LAYER.as_ref(), &format!("{NINE_P},cache=loose,noxattr"))?;
    let host = File::open(HOST_LAYER)?;
    let (layer, hidden) = match programs {
        Programs::BusyBox { hidden } => (BUSYBOX_LAYER, &hidden[..]),
        Programs::Hosts { .. } => (GNU_LAYER, &[][..]),
    };
    // With the last two options, folders can be renamed and all files are on one device.
    let options = format!(
        "lowerdir={OWN_LAYER}:{layer}:{HOST_LAYER},upperdir={CHANGES}/upper,\
         workdir={CHANGES}/work,redirect_dir=on,xino=on"
    );
    mount_new("overlay", "overlay", MERGED.as_ref(), &options)?;
    let move_mount =
        |from: &str, to: &str| mount(Some(from), to, None::<&str>, MsFlags::MS_MOVE, None::<&str>);
    std::env::set_current_dir(MERGED)?;
    for dir in KERNELS_OWN {
        move_mount(&format!("/{dir}"), dir)?;
    }
    // A process whose root is not the topmost mount on `/` may make no user namespace.
    move_mount(".", "/")?;
    chroot(".")?;
    for dir in hidden {
        mount_new("tmpfs", "tmpfs", dir, "mode=755")?;
    }
    Ok(host)
}
