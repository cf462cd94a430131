//! The virtio port to the harness.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::wire::{self, Reply, Request};

pub struct Port {
    file: File,
    sending: Mutex<()>,
}

impl Port {
    /// Waits for the machine's only port, which appears some time after its driver has loaded.
    pub fn open() -> Result<Port> {
        loop {
            let found = fs::read_dir("/sys/class/virtio-ports")
                .context("the kernel has no virtio console")?
                .next();
            if let Some(entry) = found
                && let Ok(file) = File::options()
                    .read(true)
                    .write(true)
                    .open(Path::new("/dev").join(entry?.file_name()))
            {
                return Ok(Port { file, sending: Mutex::new(()) });
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn send(&self, reply: &Reply, payload: &[u8]) -> Result<()> {
        let frame = wire::encode(reply, payload)?;
        let _turn = self.sending.lock();
        Ok((&self.file).write_all(&frame)?)
    }

    pub fn receive(&self) -> Result<(Request, Vec<u8>)> {
        Ok(wire::receive(&mut &self.file)?)
    }
}

impl AsFd for Port {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
