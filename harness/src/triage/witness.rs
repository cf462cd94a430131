// Compiled for the failing machine and preloaded into a rerun of the test. It reports where a
// thread crashed, or where all threads are after a given time. The process is lost in either case,
// so its handlers risk calls that are not async-signal-safe.

use std::backtrace::Backtrace;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::FromRawFd;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

const SIGILL: c_int = 4;
const SIGFPE: c_int = 8;
const SIGUSR2: c_int = 12;
/// SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE and SIGSEGV.
const FATAL: [c_int; 6] = [SIGILL, 5, 6, 7, SIGFPE, 11];
const SA_SIGINFO: c_int = 4;
const RTLD_DL_LINKMAP: c_int = 2;

#[repr(C)]
struct SignalInfo {
    number_error_and_code: [c_int; 3],
    address: usize,
}

#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
}

/// glibc's `sigaction`, with room to spare.
#[repr(C)]
struct Action {
    handler: usize,
    rest: [c_int; 64],
}

type Visitor = extern "C" fn(*mut c_void, *mut c_void) -> c_int;

unsafe extern "C" {
    fn sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int;
    fn dladdr1(
        address: usize,
        info: *mut [usize; 4],
        map: *mut *const LinkMap,
        flags: c_int,
    ) -> c_int;
    fn gettid() -> c_int;
    fn tgkill(process: c_int, thread: c_int, signal: c_int) -> c_int;
    fn _exit(code: c_int) -> !;
    fn _Unwind_Backtrace(visit: Visitor, state: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_exact: *mut c_int) -> usize;
}

static RESULTS: OnceLock<File> = OnceLock::new();
static CAPTURED: Mutex<Option<Backtrace>> = Mutex::new(None);

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    let Ok(settings) = std::env::var("XARCH_WITNESS") else {
        return;
    };
    let numbers: Vec<u64> = settings.split(' ').filter_map(|word| word.parse().ok()).collect();
    let [descriptor, milliseconds] = numbers[..] else {
        return;
    };
    // SAFETY: the program has not begun, so it has one thread; the descriptor was opened for us.
    unsafe {
        std::env::remove_var("XARCH_WITNESS");
        std::env::remove_var("LD_PRELOAD");
        RESULTS.get_or_init(|| File::from_raw_fd(descriptor as c_int));
    }
    if milliseconds == 0 {
        FATAL.into_iter().for_each(|signal| handle(signal, on_fault));
    } else {
        std::thread::spawn(move || dump_threads(Duration::from_millis(milliseconds)));
    }
}

fn handle(signal: c_int, handler: extern "C" fn(c_int, &SignalInfo)) {
    // Architectures order the flags and the mask differently. With this one value in every word,
    // the flags are right wherever they are, and the mask holds back only SIGQUIT and one other.
    let action = Action { handler: handler as usize, rest: [SA_SIGINFO; 64] };
    // SAFETY: `action` is larger than the C library's structure. The C library supplies its own
    // restorer, or the kernel uses none, since the flag that asks for ours is not set.
    unsafe { sigaction(signal, &action, std::ptr::null_mut()) };
}

fn say(text: String) {
    if let Some(mut results) = RESULTS.get() {
        let _ = results.write_all(text.as_bytes());
    }
}

extern "C" fn on_fault(signal: c_int, info: &SignalInfo) {
    // For these two, the saved address may be that of the next instruction.
    let address = if [SIGILL, SIGFPE].contains(&signal) { info.address } else { interrupted_at() };
    let (mut symbol, mut map) = ([0; 4], std::ptr::null());
    // SAFETY: both pointers are to live values; on success `map` points to a loaded object.
    let (bias, object) = unsafe {
        match dladdr1(address, &mut symbol, &mut map, RTLD_DL_LINKMAP) {
            0 => (0, "?".into()),
            _ => ((*map).bias, CStr::from_ptr((*map).name).to_string_lossy()),
        }
    };
    say(format!(
        "fault {signal} {} {}\n",
        address - bias,
        if object.is_empty() { "-" } else { &object }
    ));
    say(format!("thread crashed\n{}\n", Backtrace::force_capture()));
    // SAFETY: ending the process is always sound.
    unsafe { _exit(1) }
}

/// The unwinder marks the frame that a signal interrupted, as its address is no return address.
fn interrupted_at() -> usize {
    extern "C" fn visit(context: *mut c_void, found: *mut c_void) -> c_int {
        let mut is_exact = 0;
        // SAFETY: the unwinder gives a live context, and `found` is the `usize` below.
        unsafe { *found.cast() = _Unwind_GetIPInfo(context, &mut is_exact) };
        is_exact
    }
    let mut found = 0usize;
    // SAFETY: `visit` only writes to `found`, which outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut found).cast()) };
    found
}

extern "C" fn on_request(_: c_int, _: &SignalInfo) {
    *CAPTURED.lock().unwrap() = Some(Backtrace::force_capture());
}

fn dump_threads(after: Duration) {
    std::thread::sleep(after);
    handle(SIGUSR2, on_request);
    for task in fs::read_dir("/proc/self/task").into_iter().flatten().flatten() {
        let Some(thread) = task.file_name().to_str().and_then(|id| id.parse().ok()) else {
            continue;
        };
        // SAFETY: neither call touches memory.
        if unsafe {
            thread == gettid() || tgkill(std::process::id() as c_int, thread, SIGUSR2) != 0
        } {
            continue;
        }
        // The emulator's own threads never answer.
        let answer = (0..100).find_map(|_| {
            std::thread::sleep(Duration::from_millis(10));
            CAPTURED.try_lock().ok()?.take()
        });
        if let Some(backtrace) = answer {
            let name = match thread as u32 == std::process::id() {
                true => "main".into(),
                false => fs::read_to_string(task.path().join("comm")).unwrap_or_default(),
            };
            say(format!("thread {}\n{backtrace}\n", name.trim()));
        }
    }
    // SAFETY: ending the process is always sound.
    unsafe { _exit(1) }
}
