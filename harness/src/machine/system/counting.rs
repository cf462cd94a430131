//! Running processes on a machine whose clock counts instructions, and which repeats itself exactly.
//!
//! Nothing reaches such a machine while it runs, since the host would choose the moment. The
//! processes and the files that they may read are written into its memory beforehand.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use walkdir::WalkDir;

use super::image::{Hardware, Image, Workload};
use super::surroundings::{self, Identity};
use super::wire::{self, Batch, FileKind, Reply};
pub use super::wire::{COLLECTED_DIR, Counted, Tick};
use crate::machine::Site;
use crate::model::MachineInfo;
use crate::process::Process;

/// The most of the workspace's files that a counted process can see. Its own package comes first.
const MOST_DATA: usize = 256 << 20;
const MOST_FILES: usize = 20_000;
const LEAST_MAILBOX_MEBIBYTES: u64 = 128;

impl Counted {
    /// The instructions of the whole process, and of the timer meanwhile.
    pub fn busy(&self) -> u64 {
        self.elapsed.saturating_sub(self.idle)
    }
}

/// Provisions the machine for a batch of usual size, and completes `info` with its parts.
pub fn prepare(site: &Site, machine: &Hardware, info: &mut MachineInfo) -> anyhow::Result<()> {
    let image = Image::provision(
        site,
        machine,
        Workload::Count { mailbox_mebibytes: LEAST_MAILBOX_MEBIBYTES },
    )?;
    image.describe(info);
    image.mailbox().map(drop)
}

/// Runs `processes` one after another, within `limit` of the host's time in all, or gives nothing.
pub fn run(
    site: &Site,
    machine: &Hardware,
    processes: &[Process],
    limit: Duration,
) -> anyhow::Result<Option<(Tick, Vec<Counted>)>> {
    let mut luggage = Luggage::default();
    luggage.pack(site, processes)?;
    let jobs = processes
        .iter()
        .map(|process| wire::Job { program_stamp: String::new(), ..surroundings::job(process) });
    let setup = Identity::of(site)?.fixed_setup();
    let batch = Batch { setup, files: luggage.files, jobs: jobs.collect() };
    let frame = wire::encode(&batch, &luggage.content)?;
    drop(luggage.content);

    let mailbox_mebibytes =
        (frame.len() as u64).div_ceil(1 << 20).next_power_of_two().max(LEAST_MAILBOX_MEBIBYTES);
    let image = Image::provision(site, machine, Workload::Count { mailbox_mebibytes })?;
    let (mut tick, mut outcomes) = (None, Vec::new());
    image.restore(&[], |guest| {
        guest.memory.fill(&image.mailbox()?, &frame[..])?;
        guest.resume()?;
        while outcomes.len() < processes.len() {
            match guest.expect_within(limit)? {
                Some(Reply::Calibrated(measured)) => tick = Some(measured),
                Some(Reply::Counted(outcome)) => outcomes.push(outcome),
                Some(reply) => bail!("its agent said {reply:?}"),
                None => break,
            }
        }
        Ok(())
    })?;
    Ok(tick.filter(|_| outcomes.len() == processes.len()).map(|tick| (tick, outcomes)))
}

/// The folders and programs under `dir` whose paths are compiled into `program`, as those of
/// `CARGO_TARGET_TMPDIR` and `CARGO_BIN_EXE_*` are. Rust's strings have no mark at their end, so
/// each is the longest that names one.
fn paths_under(dir: &Path, program: &[u8]) -> impl Iterator<Item = PathBuf> {
    const LONGEST_TAIL: usize = 512;
    let start = dir.as_os_str().as_bytes();
    let texts = memchr::memmem::find_iter(program, start).filter_map(|at| {
        let text = &program[at..program.len().min(at + start.len() + LONGEST_TAIL)];
        text.split(|byte| *byte == 0).next()
    });
    texts.collect::<BTreeSet<_>>().into_iter().filter_map(|text| {
        let paths =
            (start.len()..=text.len()).map(|end| Path::new(OsStr::from_bytes(&text[..end])));
        let is_wanted = |path: &&Path| path.metadata().is_ok_and(|it| it.mode() & 0o100 != 0);
        paths.rev().find(is_wanted).map(|path| path.components().collect())
    })
}

#[derive(Default)]
struct Luggage {
    files: Vec<(PathBuf, FileKind)>,
    content: Vec<u8>,
    packed: BTreeSet<PathBuf>,
}

impl Luggage {
    fn pack(&mut self, site: &Site, processes: &[Process]) -> anyhow::Result<()> {
        let project = site.project()?;
        let variables = || processes.iter().flat_map(|process| &process.env);
        let named = |start: &'static str| {
            let matching = variables()
                .filter(move |(name, _)| name.as_encoded_bytes().starts_with(start.as_bytes()));
            matching.map(|(_, value)| PathBuf::from(value)).collect::<BTreeSet<_>>()
        };
        let packages: BTreeSet<_> = processes.iter().map(|process| process.cwd.clone()).collect();
        let configured = site.options.read.iter().chain(site.options.write.iter());
        let mut data: Vec<PathBuf> = packages.into_iter().chain(named("OUT_DIR")).collect();
        data.extend(configured.map(|path| site.root.join(path).into()));
        data.push(site.root.clone().into());
        for dir in data {
            self.add_data(&dir, project.target_dir.as_std_path());
        }
        let programs: BTreeSet<_> = processes.iter().map(|it| it.program.clone()).collect();
        let built: Vec<_> = surroundings::build_dirs(project).collect();
        for program in programs.into_iter().chain(named("CARGO_BIN_EXE_")) {
            let start = self.content.len();
            self.add(&program).with_context(|| format!("cannot read {}", program.display()))?;
            let mentioned = built.iter().flat_map(|dir| paths_under(dir, &self.content[start..]));
            for path in mentioned.collect::<BTreeSet<_>>() {
                self.add(&path)?;
            }
        }
        let library_dirs = named("LD_LIBRARY_PATH")
            .into_iter()
            .flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
        for entry in library_dirs
            .flat_map(|dir| WalkDir::new(dir).max_depth(1).sort_by_file_name())
            .flatten()
        {
            // A program names the libraries that it needs, and most need none of these.
            let name = entry.file_name().as_encoded_bytes();
            if memchr::memmem::find(name, b".so").is_some()
                && memchr::memmem::find(&self.content, name).is_some()
            {
                self.add(&entry.path().canonicalize()?).and_then(|()| self.add(entry.path()))?;
            }
        }
        ensure!(
            self.content.len() < 2 << 30,
            "the programs to count are larger than the limit of 2 GiB"
        );
        Ok(())
    }

    /// Adds what fits of a folder, but for builds and version control. What cannot be read is left out.
    fn add_data(&mut self, dir: &Path, target_dir: &Path) {
        let is_data = |path: &Path| {
            path != target_dir && !path.ends_with(".git") && !path.join("CACHEDIR.TAG").exists()
        };
        for entry in WalkDir::new(dir)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|it| is_data(it.path()))
            .flatten()
        {
            if self.files.len() >= MOST_FILES {
                return;
            }
            if entry.metadata().is_ok_and(|it| self.content.len() + it.len() as usize <= MOST_DATA)
            {
                match entry.depth() {
                    // The folder itself may be a link.
                    0 if dir.is_dir() => self.record(dir, FileKind::Folder),
                    _ => drop(self.add(entry.path())),
                }
            }
        }
    }

    fn add(&mut self, path: &Path) -> std::io::Result<()> {
        let metadata = path.symlink_metadata()?;
        let kind = match metadata.file_type() {
            _ if self.packed.contains(path) => return Ok(()),
            kind if kind.is_dir() => FileKind::Folder,
            kind if kind.is_symlink() => FileKind::Link(fs::read_link(path)?),
            kind if kind.is_file() && path.to_str().is_some() => {
                let bytes = fs::read(path)?;
                self.content.extend_from_slice(&bytes);
                FileKind::Regular { length: bytes.len(), mode: metadata.mode() }
            }
            _ => return Ok(()),
        };
        self.record(path, kind);
        Ok(())
    }

    fn record(&mut self, path: &Path, kind: FileKind) {
        if path.to_str().is_some() && self.packed.insert(path.to_owned()) {
            self.files.push((path.to_owned(), kind));
        }
    }
}
