//! Running a batch of jobs with no word to or from the host until all are done.
//!
//! Under `-icount` the machine repeats itself exactly, so long as no device interrupts it at a time
//! of the host's choosing. So the harness writes the batch, files and all, into a mailbox in the
//! guest's memory while it is paused, and no folder is shared.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Write;
use std::num::NonZeroUsize;
use std::os::unix::fs::{FileExt, OpenOptionsExt, fchown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap_anonymous};
use nix::sys::signal::{SigSet, Signal};
use nix::time::{ClockId, ClockNanosleepFlags, clock_gettime, clock_nanosleep};
use nix::unistd::{SysconfVar, alarm, sysconf};

use crate::boot::{install_busybox, mount_new};
use crate::entropy;
use crate::port::Port;
use crate::spawn::{self, NOT_STARTED, OomWatch, Streams};
use crate::wire::{Batch, COLLECTED_DIR, Counted, Exit, Extent, FileKind, Job, Reply, Tick};
use crate::world::World;

/// Each job starts on a multiple of this, and so at the same point between two timer interrupts.
const GRID: Duration = Duration::from_millis(100);
/// An idle machine's clock races, so a job that waits for ever soon reaches this.
const LONGEST_JOB_SECONDS: u32 = 3600;
const MOST_TEXT: u64 = 1 << 20;
const OUTPUT_FILE: &str = "/run/output";

pub fn run(port: &Port, mailbox_mebibytes: usize) -> Result<Infallible> {
    install_busybox("/".as_ref())?;
    for (at, options) in [("/tmp", "mode=1777"), ("/var/tmp", "mode=1777"), ("/run", "mode=755")] {
        mount_new("tmpfs", "tmpfs", at.as_ref(), options)?;
    }
    for (setting, value) in [
        // The mailbox must stay where the harness was told that it is.
        ("vm/compact_unevictable_allowed", "0"),
        ("vm/compaction_proactiveness", "0"),
        ("vm/stat_interval", "100000"),
        ("kernel/sched_rr_timeslice_ms", "20"),
    ] {
        fs::write(Path::new("/proc/sys").join(setting), value)
            .with_context(|| format!("cannot set {setting}"))?;
    }
    // The kernel's own threads then wait until a job sleeps, and a new thread until its parent does.
    spawn::schedule_thread(nix::libc::SCHED_RR, 1)?;
    let awaited = Signal::SIGCHLD | Signal::SIGALRM;
    awaited.thread_block()?;
    entropy::fix()?;
    let tick = calibrate()?;
    let mailbox = Mailbox::new(mailbox_mebibytes << 20)?;
    port.send(&Reply::Booted(mailbox.extents()?), &[])?;

    let (batch, content): (Batch, _) = postcard::take_from_bytes(mailbox.await_frame())?;
    let world = World::settle(batch.setup, None)?;
    unpack(&world, &batch.files, content)?;
    let mut oom = OomWatch::default();
    let outcomes: Result<Vec<_>> =
        batch.jobs.iter().map(|job| count(job, &world, &awaited, &mut oom)).collect();
    port.send(&Reply::Calibrated(tick), &[])?;
    for outcome in outcomes? {
        port.send(&Reply::Counted(outcome), &[])?;
    }
    // With nothing to wait for, the clock would race until the harness ends the machine.
    port.receive()?;
    anyhow::bail!("a counting machine takes no requests")
}

struct Mailbox {
    start: *const u8,
    length: usize,
}

impl Mailbox {
    fn new(length: usize) -> Result<Mailbox> {
        let size = NonZeroUsize::new(length).context("an empty mailbox")?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_POPULATE | MapFlags::MAP_LOCKED;
        // SAFETY: a new mapping at an address of the kernel's choice, which no child needs.
        let start = unsafe {
            let start = mmap_anonymous(None, size, access, flags)?;
            madvise(start, length, MmapAdvise::MADV_DONTFORK)?;
            start
        };
        Ok(Mailbox { start: start.as_ptr().cast(), length })
    }

    fn extents(&self) -> Result<Vec<Extent>> {
        const FRAME_NUMBER: u64 = (1 << 55) - 1;
        let page = sysconf(SysconfVar::PAGE_SIZE)?.context("no page size")? as u64;
        let mut map = vec![0; self.length / page as usize * 8];
        File::open("/proc/self/pagemap")?.read_exact_at(&mut map, self.start as u64 / page * 8)?;
        let mut extents: Vec<Extent> = Vec::new();
        for entry in map.as_chunks().0 {
            let address = (u64::from_ne_bytes(*entry) & FRAME_NUMBER) * page;
            Extent::append(&mut extents, address, page);
        }
        Ok(extents)
    }

    /// The snapshot is taken in this loop.
    fn await_frame(&self) -> &[u8] {
        loop {
            // SAFETY: the mapping is aligned and never unmapped. The host writes it once, all at
            // one time between two of our instructions, and never after that.
            unsafe {
                let length = u32::from_le(self.start.cast::<u32>().read_volatile()) as usize;
                if length > 0 {
                    std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
                    return &std::slice::from_raw_parts(self.start, self.length)[4..][..length];
                }
            }
        }
    }
}

/// Finds the timer's interrupts as the gaps in a loop that reads the clock.
fn calibrate() -> Result<Tick> {
    const SAMPLES: usize = 25;
    const LONGER_THAN_A_READING: Duration = Duration::from_nanos(600);
    let (mut gaps, mut reading) = (Vec::with_capacity(SAMPLES), Duration::MAX);
    let mut before = Instant::now();
    while gaps.len() < SAMPLES {
        let now = Instant::now();
        match now - std::mem::replace(&mut before, now) {
            gap if gap > LONGER_THAN_A_READING => gaps.push(gap),
            gap => reading = reading.min(gap),
        }
    }
    gaps.sort();
    let period = Duration::from(nix::time::clock_getres(ClockId::CLOCK_MONOTONIC_COARSE)?);
    Ok(Tick {
        period: period.as_nanos() as u64,
        cost: (gaps[SAMPLES / 2] - reading).as_nanos() as u64,
    })
}

fn unpack(world: &World, files: &[(PathBuf, FileKind)], mut content: &[u8]) -> Result<()> {
    for (path, kind) in files {
        world.make_folder(path.parent().unwrap_or(path))?;
        match *kind {
            FileKind::Folder => world.make_folder(path)?,
            FileKind::Link(ref target) => symlink(target, path)?,
            FileKind::Regular { length, mode } => {
                let mut file = File::options()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .mode(mode)
                    .open(path)?;
                file.write_all(content.split_off(..length).context("the batch is cut short")?)?;
                fchown(&file, Some(world.user.uid), Some(world.user.gid))?;
            }
        }
    }
    Ok(())
}

fn count(job: &Job, world: &World, awaited: &SigSet, oom: &mut OomWatch) -> Result<Counted> {
    world.make_folder(COLLECTED_DIR.as_ref())?;
    world.make_folder(&job.cwd)?;
    let mut output = File::options().read(true).append(true).create_new(true).open(OUTPUT_FILE)?;
    let streams = Streams {
        stdin: File::open("/dev/null")?.into(),
        stdout: output.try_clone()?.into(),
        stderr: output.try_clone()?.into(),
        extras: vec![(output.try_clone()?.into(), job.results_fd)],
        is_terminal: false,
    };
    entropy::restart_sequence();
    let now = Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC)?);
    let start = GRID * (now.div_duration_f64(GRID) as u32 + 2);
    clock_nanosleep(ClockId::CLOCK_MONOTONIC, ClockNanosleepFlags::TIMER_ABSTIME, &start.into())?;

    let (idle_before, started) = (idle_time()?, Instant::now());
    alarm::set(LONGEST_JOB_SECONDS);
    let exit = match spawn::spawn(job, &world.user, streams) {
        Ok(pid) => loop {
            if awaited.wait()? == Signal::SIGALRM {
                break Exit::Signal(Signal::SIGALRM as i32);
            }
            if let Some(exit) = spawn::reap(pid) {
                break exit;
            }
        },
        Err(complaint) => output.write_all(complaint.as_bytes()).map(|()| NOT_STARTED)?,
    };
    let (elapsed, idle) = (started.elapsed().as_nanos() as u64, idle_time()? - idle_before);
    spawn::kill_the_rest();

    let mut files = Vec::new();
    collect(COLLECTED_DIR.as_ref(), &mut files)?;
    fs::remove_dir_all(COLLECTED_DIR)?;
    fs::remove_file(OUTPUT_FILE)?;
    Ok(Counted { exit: oom.explain(exit)?, output: tail(&output)?, files, elapsed, idle })
}

/// The nanoseconds for which the processor has had nothing to do.
fn idle_time() -> Result<u64> {
    // A kernel that keeps its timer ticking while idle may have this instead.
    if let Ok(microseconds) = fs::read_to_string("/sys/devices/system/cpu/cpu0/idle_time_us") {
        return Ok(microseconds.trim().parse::<u64>()? * 1000);
    }
    let timers = fs::read_to_string("/proc/timer_list")?;
    let line = timers.lines().find(|line| line.trim_start().starts_with(".idle_sleeptime"));
    let number = line.and_then(|line| line.split(':').nth(1)?.split_whitespace().next());
    Ok(number.context("the kernel does not tell its idle time")?.parse()?)
}

fn collect(dir: &Path, files: &mut Vec<(PathBuf, String)>) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_dir() => collect(&entry.path(), files)?,
            kind if kind.is_file() => files.push((entry.path(), tail(&File::open(entry.path())?)?)),
            _ => {}
        }
    }
    Ok(())
}

fn tail(file: &File) -> Result<String> {
    let length = file.metadata()?.len();
    let mut bytes = vec![0; length.min(MOST_TEXT) as usize];
    file.read_exact_at(&mut bytes, length.saturating_sub(MOST_TEXT))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
