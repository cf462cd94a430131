//! A guest's memory, as a file that QEMU maps and that we fill.
//!
//! QEMU's own snapshots visit every page when they load, which takes longer than a test. Ours hold
//! only the pieces that are not zero.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::{Whence, lseek};

use super::wire::Extent;

const CONTENT_FILE: &str = "memory";
const EXTENTS_FILE: &str = "memory.json";
const PIECE: usize = 32 << 10;

/// The machines that we support have their memory at address 0, so an address is an offset.
pub struct Memory {
    pub file: File,
    length: u64,
}

impl Memory {
    pub fn new(mebibytes: u64) -> io::Result<Memory> {
        let memory = Memory {
            file: memfd_create("guest", MFdFlags::MFD_CLOEXEC)?.into(),
            length: mebibytes << 20,
        };
        memory.file.set_len(memory.length)?;
        Ok(memory)
    }

    pub fn save(&self, dir: &Path) -> io::Result<()> {
        let mut content = File::create(dir.join(CONTENT_FILE))?;
        let (mut extents, mut piece, mut address) = (Vec::new(), vec![0; PIECE], 0);
        loop {
            address = match lseek(&self.file, address, Whence::SeekData) {
                Err(Errno::ENXIO) => break,
                found => found? / PIECE as i64 * PIECE as i64,
            };
            self.file.read_exact_at(&mut piece, address as u64)?;
            if piece != [0; PIECE] {
                content.write_all(&piece)?;
                Extent::append(&mut extents, address as u64, PIECE as u64);
            }
            address += PIECE as i64;
        }
        fs::write(dir.join(EXTENTS_FILE), serde_json::to_vec(&extents)?)
    }

    /// Replaces all, including what QEMU wrote when it reset the machine.
    pub fn load(&self, dir: &Path) -> io::Result<()> {
        self.file.set_len(0).and_then(|()| self.file.set_len(self.length))?;
        let extents: Vec<Extent> = serde_json::from_slice(&fs::read(dir.join(EXTENTS_FILE))?)?;
        self.fill(&extents, File::open(dir.join(CONTENT_FILE))?)
    }

    /// Spreads `content` over `extents`, as far as it goes.
    pub fn fill(&self, extents: &[Extent], mut content: impl Read) -> io::Result<()> {
        for extent in extents {
            (&self.file).seek(SeekFrom::Start(extent.address))?;
            // From a file, the kernel does this with no buffer of ours.
            io::copy(&mut (&mut content).take(extent.length), &mut &self.file)?;
        }
        Ok(())
    }
}
