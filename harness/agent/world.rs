//! Making a restored machine the user's: their time, identity and folders.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};
use nix::time::{ClockId, clock_settime};

use crate::boot::mount_new;
use crate::wire::{HOST_TAG, Setup, Share, User, WRITABLE_TAG};

const NINE_P: &str = "trans=virtio,version=9p2000.L,msize=512000";

pub struct World {
    pub user: User,
    /// The host's root, which no path leads to. It is mounted when first needed.
    host: Option<File>,
}

impl World {
    pub fn settle(setup: Setup) -> Result<World> {
        clock_settime(ClockId::CLOCK_REALTIME, setup.now.into())?;
        let mut world = World { user: setup.user, host: None };
        for (path, content) in &setup.files {
            fs::write(path, content)?;
        }
        for dir in &setup.scratch {
            world.make_folder(dir)?;
            if fs::metadata(dir)?.permissions().mode() & 0o002 == 0 {
                chown(dir, Some(world.user.uid), Some(world.user.gid))?;
            }
        }
        for share in &setup.shares {
            world.share(share)?;
        }
        Ok(world)
    }

    /// Makes `dir` and the missing folders above it, for the user.
    pub fn make_folder(&self, dir: &Path) -> Result<()> {
        let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.exists()).collect();
        for dir in missing.iter().rev() {
            fs::create_dir(dir).with_context(|| format!("cannot make {}", dir.display()))?;
            chown(dir, Some(self.user.uid), Some(self.user.gid))?;
        }
        Ok(())
    }

    pub fn share(&mut self, share: &Share) -> Result<()> {
        let at = &share.real_path;
        match share.writable {
            _ if share.is_covered => {}
            // This mode keeps no names or sizes, so that the host's changes show, and allows `mmap`.
            Some(number) => {
                self.make_folder(at)?;
                mount_new(
                    "9p",
                    &format!("{WRITABLE_TAG}{number}"),
                    at,
                    &format!("{NINE_P},cache=mmap"),
                )?;
            }
            None => {
                let source = self.host_root()?.join(at.strip_prefix("/")?);
                if source.is_dir() {
                    self.make_folder(at)?;
                } else if !at.exists() {
                    self.make_folder(at.parent().unwrap_or(at))?;
                    File::create(at)?;
                }
                mount(Some(&source), at, None::<&str>, MsFlags::MS_BIND, None::<&str>)
                    .with_context(|| format!("cannot share {}", at.display()))?;
            }
        }
        if share.path.symlink_metadata().is_err() {
            self.make_folder(share.path.parent().unwrap_or(at))?;
            // With `..` in it, the path may exist now that its folders do.
            if !share.path.exists() {
                symlink(at, &share.path)?;
            }
        }
        Ok(())
    }

    fn host_root(&mut self) -> Result<PathBuf> {
        let root = match &self.host {
            Some(root) => root,
            None => {
                let at = Path::new("/run/.hidden/host");
                mount_new("9p", HOST_TAG, at, &format!("{NINE_P},cache=loose"))?;
                let root = File::open(at)?;
                mount_new("tmpfs", "tmpfs", "/run/.hidden".as_ref(), "")?;
                self.host.insert(root)
            }
        };
        Ok(format!("/proc/self/fd/{}", root.as_raw_fd()).into())
    }
}
