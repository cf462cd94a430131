//! Counts of what the code cache did.

use std::fmt;
use std::ops::AddAssign;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Methods that entered the cache. One that was discarded may count twice.
    pub installed: u64,
    pub discarded: u64,
    pub compactions: u64,
    /// Calls that went from the stub to their callee, in each form.
    pub patched_near: u64,
    pub patched_far: u64,
    /// Times that a blob changed its address.
    pub moved: u64,
    /// Those of them at which it had a frame on the stack.
    pub moved_under_frames: u64,
}

impl AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.installed += other.installed;
        self.discarded += other.discarded;
        self.compactions += other.compactions;
        self.patched_near += other.patched_near;
        self.patched_far += other.patched_far;
        self.moved += other.moved;
        self.moved_under_frames += other.moved_under_frames;
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { installed, discarded, compactions, .. } = self;
        let Self { patched_near, patched_far, moved, moved_under_frames, .. } = self;
        writeln!(
            f,
            "methods: {installed} compiled, {discarded} discarded in {compactions} compactions"
        )?;
        writeln!(f, "calls: {patched_near} patched near, {patched_far} patched far")?;
        write!(f, "blobs: {moved} moved, {moved_under_frames} of them under live frames")
    }
}
