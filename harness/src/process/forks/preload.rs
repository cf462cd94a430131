// Loaded into a libtest binary, this makes it a fork server at the moment when libtest would start
// its test's thread. First it has libtest run a test that does nothing, so that each fork inherits
// the emulator's translation of all that. The first fork then goes on from where libtest was, and
// the others begin `main` again with their own words.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::ptr::null_mut;
use std::sync::Mutex;

use super::{ENTRY_VARIABLE, REQUESTS_FD, RESULTS_FD, server};

type Start = extern "C" fn(*mut c_void) -> *mut c_void;
type Create = unsafe extern "C" fn(*mut usize, *const c_void, Start, *mut c_void) -> c_int;
type Main = unsafe extern "C" fn(c_int, *const *const c_char) -> c_int;

unsafe extern "C" {
    fn dlsym(scope: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dup2(from: c_int, to: c_int) -> c_int;
    fn close(descriptor: c_int) -> c_int;
    fn exit(code: c_int) -> !;
}

const RTLD_NEXT: *mut c_void = -1isize as _;

/// The symbol of libtest's entry, until the program starts its first thread.
static ENTRY: Mutex<Option<CString>> = Mutex::new(None);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    let entry = std::env::var_os(ENTRY_VARIABLE);
    for name in ["LD_PRELOAD", ENTRY_VARIABLE] {
        // SAFETY: there is one thread so far.
        unsafe { std::env::remove_var(name) };
    }
    // qemu-user discards its translations when the first thread starts, so that had better be now.
    // No test's thread inherits so small a stack.
    if let Ok(idler) = std::thread::Builder::new().stack_size(0).spawn(|| {}) {
        let _ = idler.join();
    }
    *ENTRY.lock().unwrap() = entry.and_then(|name| CString::new(name.into_vec()).ok());
}

/// # Safety
/// As the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_create(
    thread: *mut usize,
    attributes: *const c_void,
    start: Start,
    argument: *mut c_void,
) -> c_int {
    let entry = ENTRY.lock().unwrap().take();
    // SAFETY: the entry is there only before the first thread, and the real function has this type.
    unsafe {
        entry.and_then(|entry| become_server(entry));
        let real = dlsym(RTLD_NEXT, c"pthread_create".as_ptr());
        std::mem::transmute::<*mut c_void, Create>(real)(thread, attributes, start, argument)
    }
}

/// Returns in the first fork, or at once if the program cannot be a server.
///
/// # Safety
/// The process has one thread.
unsafe fn become_server(entry: CString) -> Option<()> {
    // libtest opens its log just before it runs tests. Any thread before that is the user's, which
    // a fork would lose.
    let pipe = |descriptor| Some(std::fs::metadata(format!("/dev/fd/{descriptor}")).ok()?.ino());
    let results = pipe(RESULTS_FD)?;
    let log = (3..REQUESTS_FD).find(|descriptor| pipe(*descriptor) == Some(results))?;
    let name = &*std::env::args().next_back()?.leak();

    // SAFETY: the symbols have these types, and libtest holds no lock while it starts a thread. Its
    // rehearsal joins the thread that it starts. `main` sets Rust's runtime up anew, and its words
    // outlive the process.
    unsafe {
        let [entry, main] = [&entry, c"main"].map(|symbol| dlsym(null_mut(), symbol.as_ptr()));
        if entry.is_null() || main.is_null() {
            return None;
        }
        in_silence(|| super::rehearse(entry, name))?;
        let server::ForkRequest { words, is_first } = server::serve(REQUESTS_FD, RESULTS_FD);
        if is_first {
            return Some(());
        }
        close(log);
        let pointers = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]);
        let main = std::mem::transmute::<*mut c_void, Main>(main);
        exit(main(words.len() as c_int, pointers.collect::<Vec<_>>().leak().as_ptr()))
    }
}

/// The rehearsal's verdict must reach nobody.
fn in_silence(work: impl FnOnce()) -> Option<()> {
    let streams = [1, 2, RESULTS_FD];
    let nowhere = std::fs::File::options().write(true).open("/dev/null").ok()?;
    // SAFETY: the harness opened these, and they stay open. `dup2` touches no memory.
    unsafe {
        let copy = |stream| BorrowedFd::borrow_raw(stream).try_clone_to_owned().ok();
        let copies = streams.map(copy).into_iter().collect::<Option<Vec<_>>>()?;
        streams.iter().for_each(|to| assert!(dup2(nowhere.as_raw_fd(), *to) >= 0));
        work();
        copies.iter().zip(streams).for_each(|(from, to)| assert!(dup2(from.as_raw_fd(), to) >= 0));
    }
    Some(())
}
