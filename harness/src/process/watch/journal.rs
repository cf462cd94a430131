//! The changes that a process makes to files, each noted before it happens, and their undoing.
//!
//! The process may be killed between a note and its change, so each step of undoing first looks at
//! what is there.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// What a call is about to do. Paths are absolute, and only their last part may be a link.
pub enum Intent {
    Make(PathBuf),
    Write(PathBuf),
    Remove(PathBuf),
    Rename(PathBuf, PathBuf),
    Exchange(PathBuf, PathBuf),
    SetMode(PathBuf),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Note {
    Change(ChangeId, Change),
    /// The change failed, or the process has undone it itself.
    Void(ChangeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChangeId(usize);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Made(OsString),
    Written(OsString, Content),
    Removed(OsString, Former),
    Renamed {
        from: OsString,
        to: OsString,
    },
    Exchanged(OsString, OsString),
    ModeSet(OsString, u32),
    /// No copy could be kept. What was made before may now hold the only one, so it must stay.
    Irreversible,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Former {
    File(Content),
    Folder {
        mode: u32,
    },
    Link(OsString),
    /// A socket's file, a named pipe or a device.
    Other,
}

/// A file as it was, with its bytes' place in the store.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    start: u64,
    length: u64,
    mode: u32,
    modified: SystemTime,
}

/// Why a path needs no further copy.
enum Known {
    Made(ChangeId),
    Copied,
}

/// The warden's half.
pub struct Journal {
    store: File,
    known: BTreeMap<PathBuf, Known>,
    changes: usize,
}

/// The notes that follow a call, by its result.
#[derive(Default)]
pub struct Sequel {
    void_on_failure: Vec<ChangeId>,
    void_on_success: Option<ChangeId>,
    known_on_success: Option<(PathBuf, Known)>,
}

impl Journal {
    pub fn new(store: File) -> Journal {
        Journal { store, known: BTreeMap::new(), changes: 0 }
    }

    /// From here on, no change relies on an earlier note.
    pub fn start_afresh(&mut self) {
        self.known.clear();
    }

    pub fn before(&mut self, intent: Intent) -> (Vec<Note>, Sequel) {
        let mut sequel = Sequel::default();
        let changes = self.changes(intent, &mut sequel).unwrap_or(vec![Change::Irreversible]);
        let number = |change| {
            let id = ChangeId(self.changes);
            self.changes += 1;
            sequel.void_on_failure.push(id);
            Note::Change(id, change)
        };
        (changes.into_iter().map(number).collect(), sequel)
    }

    pub fn after(&mut self, sequel: Sequel, result: nix::Result<()>) -> Vec<Note> {
        if result.is_err() {
            return sequel.void_on_failure.into_iter().map(Note::Void).collect();
        }
        self.known.extend(sequel.known_on_success);
        sequel.void_on_success.into_iter().map(Note::Void).collect()
    }

    fn changes(&mut self, intent: Intent, sequel: &mut Sequel) -> io::Result<Vec<Change>> {
        let look = |path: &Path| path.symlink_metadata().ok();
        let mut changes = Vec::new();
        match intent {
            Intent::Make(path) | Intent::Write(path) if look(&path).is_none() => {
                changes.push(Change::Made(path.clone().into()));
                sequel.known_on_success = Some((path, Known::Made(ChangeId(self.changes))));
            }
            Intent::Make(_) => {}
            Intent::Write(path) => {
                let file = look(&path).filter(|it| it.is_file() && !self.known.contains_key(&path));
                if let Some(file) = file {
                    changes.push(Change::Written(path.clone().into(), self.copy(&path, &file)?));
                    sequel.known_on_success = Some((path, Known::Copied));
                }
            }
            Intent::Remove(path) => match (look(&path), self.known.remove(&path)) {
                (None, _) => {}
                (Some(it), Some(Known::Made(id))) if !it.is_dir() => {
                    sequel.void_on_success = Some(id);
                }
                (Some(it), _) => changes.push(self.removal(path, &it)?),
            },
            Intent::Rename(from, to) => {
                self.forget(&from);
                self.forget(&to);
                if let Some(displaced) = look(&to) {
                    changes.push(self.removal(to.clone(), &displaced)?);
                }
                changes.push(Change::Renamed { from: from.into(), to: to.into() });
            }
            Intent::Exchange(one, other) => {
                self.forget(&one);
                self.forget(&other);
                changes.push(Change::Exchanged(one.into(), other.into()));
            }
            Intent::SetMode(path) => {
                changes.extend(look(&path).map(|it| Change::ModeSet(path.into(), it.mode())));
            }
        }
        Ok(changes)
    }

    fn forget(&mut self, top: &Path) {
        let from_top = self.known.range(top.to_owned()..).map(|(path, _)| path);
        let below: Vec<_> = from_top.take_while(|path| path.starts_with(top)).cloned().collect();
        for path in below {
            self.known.remove(&path);
        }
    }

    fn removal(&mut self, path: PathBuf, metadata: &Metadata) -> io::Result<Change> {
        let former = match metadata.file_type() {
            kind if kind.is_file() => Former::File(self.copy(&path, metadata)?),
            kind if kind.is_dir() => Former::Folder { mode: metadata.mode() },
            kind if kind.is_symlink() => Former::Link(path.read_link()?.into()),
            _ => Former::Other,
        };
        Ok(Change::Removed(path.into(), former))
    }

    fn copy(&mut self, path: &Path, metadata: &Metadata) -> io::Result<Content> {
        let start = self.store.seek(SeekFrom::End(0))?;
        let length = io::copy(&mut File::open(path)?, &mut self.store)?;
        Ok(Content { start, length, mode: metadata.mode(), modified: metadata.modified()? })
    }
}

/// Goes from the last change to the first, and stops at one that cannot be undone.
pub fn undo(notes: &[Note], store: &File) {
    let mut void = HashSet::new();
    for note in notes.iter().rev() {
        match note {
            Note::Void(id) => drop(void.insert(id)),
            Note::Change(id, change) if !void.contains(id) && revert(change, store).is_err() => {
                return;
            }
            Note::Change(..) => {}
        }
    }
}

fn revert(change: &Change, store: &File) -> io::Result<()> {
    let exists = |path: &OsString| Path::new(path).symlink_metadata().is_ok();
    let set_mode = |path, mode: &u32| fs::set_permissions(path, Permissions::from_mode(*mode));
    match change {
        // A folder that is not empty holds something of another process's.
        Change::Made(path) => drop(fs::remove_file(path).or_else(|_| fs::remove_dir(path))),
        Change::Written(path, content) => restore(path.as_ref(), content, store)?,
        Change::Removed(path, _) if exists(path) => {}
        Change::Removed(path, Former::File(content)) => {
            restore(path.as_ref(), content, store)?;
            set_mode(path, &content.mode)?;
        }
        Change::Removed(path, Former::Folder { mode }) => {
            fs::create_dir(path)?;
            set_mode(path, mode)?;
        }
        Change::Removed(path, Former::Link(target)) => std::os::unix::fs::symlink(target, path)?,
        Change::Renamed { from, to } if exists(to) && !exists(from) => fs::rename(to, from)?,
        Change::Exchanged(one, other) => {
            use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
            renameat2(AT_FDCWD, &**one, AT_FDCWD, &**other, RenameFlags::RENAME_EXCHANGE)?;
        }
        Change::ModeSet(path, mode) => drop(set_mode(path, mode)),
        Change::Removed(_, Former::Other) | Change::Renamed { .. } => {}
        Change::Irreversible => return Err(ErrorKind::Unsupported.into()),
    }
    Ok(())
}

/// Writes over the file before it cuts it, so a reader of one that only grew sees no gap.
fn restore(path: &Path, content: &Content, mut store: &File) -> io::Result<()> {
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    store.seek(SeekFrom::Start(content.start))?;
    io::copy(&mut store.take(content.length), &mut file)?;
    file.set_len(content.length)?;
    // Only the file's owner may do this.
    let _ = file.set_modified(content.modified);
    Ok(())
}
