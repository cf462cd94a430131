//! What a program's file tells of it: whether it is dynamic, and whose code lies at an address.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;

use memchr::memmem;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The parts of Rust's standard library that start programs and threads, detect the
    /// processor's features, and print backtraces.
    Runtime,
    /// Any other code, and code with no symbol.
    Test,
}

/// Parts of mangled names. None of these functions is generic or calls the test's code directly,
/// so none has the test's code inlined into it.
const RUNTIME: [&str; 7] = [
    "10std_detect6detect",
    "2rt7cleanup",
    "3std2rt19lang_start_internal",
    "3std3sys3pal4unix14stack_overflow",
    "3std3sys6thread4unix",
    "3std3sys3pal4unix6thread",
    "3std12backtrace_rs9symbolize5gimli",
];

/// A file's device, inode and time of change, and an address in it.
type FileStamp = (u64, u64, i64, i64, u64);

/// Remembers its answers for all the processes of a machine.
#[derive(Default)]
pub struct Callers(Mutex<HashMap<FileStamp, Caller>>);

impl Callers {
    pub fn at(&self, file: &Path, return_address: u64) -> Caller {
        let Ok((stamp, file)) = File::open(file).and_then(|file| Ok((file.metadata()?, file)))
        else {
            return Caller::Test;
        };
        let place = (stamp.dev(), stamp.ino(), stamp.ctime(), stamp.ctime_nsec(), return_address);
        if let Some(caller) = self.0.lock().unwrap().get(&place) {
            return *caller;
        }
        let caller = look_up(file, return_address).unwrap_or(Caller::Test);
        self.0.lock().unwrap().insert(place, caller);
        caller
    }
}

fn look_up(file: File, return_address: u64) -> Option<Caller> {
    let data = ReadCache::new(file);
    let program = object::File::parse(&data).ok()?;
    let call = return_address.checked_sub(1)?;
    let symbol = program.symbols().find(|symbol| {
        call.wrapping_sub(symbol.address()) < symbol.size() && symbol.kind() == SymbolKind::Text
    })?;
    let name = symbol.name_bytes().ok()?;
    let is_runtime = RUNTIME.iter().any(|part| memmem::find(name, part.as_bytes()).is_some());
    is_runtime.then_some(Caller::Runtime)
}

/// Whether the C library's loader starts `program`, and so loads the interposer.
pub fn is_dynamic(program: &Path) -> bool {
    let Ok(data) = File::open(program).map(ReadCache::new) else { return false };
    let interpreter = |it: object::File<'_, _>| Some(it.section_by_name(".interp")?.size());
    object::File::parse(&data).ok().and_then(interpreter).is_some()
}
