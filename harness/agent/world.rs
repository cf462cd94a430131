//! Making a restored machine the user's: their time, identity and folders.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};
use nix::time::{ClockId, clock_settime};

use crate::boot::mount_new;
use crate::root::{self, NINE_P};
use crate::wire::{OWN_LAYER, Setup, Share, User, View, WRITABLE_TAG};

pub struct World {
    pub user: User,
}

impl World {
    /// With no `view`, the machine has only its own files.
    pub fn settle(setup: Setup, view: Option<&View>) -> Result<World> {
        clock_settime(ClockId::CLOCK_REALTIME, setup.now.into())?;
        let world = World { user: setup.user };
        let own = Path::new(view.map_or("/", |_| OWN_LAYER));
        for (path, content) in &setup.files {
            fs::write(own.join(path.strip_prefix("/")?), content)?;
        }
        if let Some(view) = view {
            let host = root::enter(&view.programs)?;
            for share in &view.shares {
                world.share(share, &host)?;
            }
        }
        for dir in &setup.scratch {
            world.make_folder(dir)?;
            if fs::metadata(dir)?.permissions().mode() & 0o002 == 0 {
                chown(dir, Some(world.user.uid), Some(world.user.gid))?;
            }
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

    fn share(&self, share: &Share, host: &File) -> Result<()> {
        let at = &share.path;
        if let Some(number) = share.writable {
            self.make_folder(at)?;
            // This mode keeps no names or sizes, so that the host's changes show, and allows `mmap`.
            let options = format!("{NINE_P},cache=mmap");
            return mount_new("9p", &format!("{WRITABLE_TAG}{number}"), at, &options);
        }
        let source = Path::new("/proc/self/fd")
            .join(host.as_raw_fd().to_string())
            .join(at.strip_prefix("/")?);
        if source.is_dir() {
            self.make_folder(at)?;
        } else if !at.exists() {
            self.make_folder(at.parent().unwrap_or(at))?;
            File::create(at)?;
        }
        mount(Some(&source), at, None::<&str>, MsFlags::MS_BIND, None::<&str>)
            .with_context(|| format!("cannot share {}", at.display()))
    }
}
