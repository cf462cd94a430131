// A library that each watched program loads. It reports the calls into the C library that QEMU's
// log cannot show, and who made them. A report is a `getxattr` that always fails: QEMU logs its
// arguments, which are the function, the caller's file, the caller's address there, and a number.

use core::ffi::{c_char, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use super::{LOG_FD, SOCKET_FD, return_address};

#[link(name = "c")]
unsafe extern "C" {
    fn __errno_location() -> *mut c_int;
    fn backtrace(frames: *mut usize, most: c_int) -> c_int;
    fn dl_iterate_phdr(visit: Visit, caller: *mut Caller) -> c_int;
    fn dlsym(scope: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dup2(from: c_int, to: c_int) -> c_int;
    fn getenv(name: *const c_char) -> *mut c_char;
    fn getxattr(path: *const c_char, name: *const c_char, value: usize, size: usize) -> isize;
    fn strcmp(a: *const c_char, b: *const c_char) -> c_int;
    fn strrchr(text: *const c_char, byte: c_int) -> *mut c_char;
    fn unsetenv(name: *const c_char) -> c_int;
}

const RTLD_NEXT: *mut c_void = -1isize as _;

type Visit = extern "C" fn(&Object, usize, &mut Caller) -> c_int;

/// The start of `dl_phdr_info`.
#[repr(C)]
struct Object {
    base: usize,
    file: *const c_char,
}

#[repr(C)]
struct Caller {
    address: usize,
    object: Object,
}

/// A caller lies in the last object that starts below it. Code that lies in none gets an address
/// that no symbol covers.
extern "C" fn keep_nearest(object: &Object, _size: usize, caller: &mut Caller) -> c_int {
    if (caller.object.base..=caller.address).contains(&object.base) {
        caller.object = Object { ..*object };
    }
    0
}

fn report(function: &str, address: usize, number: usize) {
    let mut caller = Caller { address, object: Object { base: 0, file: c"".as_ptr() } };
    // SAFETY: both strings end in NUL. The path leads through a device, so nothing is written.
    unsafe {
        let errno = *__errno_location();
        dl_iterate_phdr(keep_nearest, &mut caller);
        let Object { base, file } = caller.object;
        getxattr(function.as_ptr().cast(), file, address.wrapping_sub(base), number);
        *__errno_location() = errno;
    }
}

/// The same call from the same place gets the same verdict, and std makes several for each thread.
fn report_once(function: &str, address: usize, number: usize) {
    const SLOTS: usize = 61;
    static SEEN: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; SLOTS];
    let key = address ^ (function.as_ptr() as usize ^ number).wrapping_mul(0x9e37_79b1);
    if SEEN[key % SLOTS].swap(key, Relaxed) != key {
        report(function, address, number);
    }
}

/// std opens every file from one function, so who wants the memory map shows only further up.
fn report_reader_of_maps(function: &str, _address: usize, path: usize) {
    let mut frames = [0; 7];
    // SAFETY: a path that is not null is the caller's string, and `frames` has the room given.
    if path != 0 && unsafe { strcmp(path as _, c"/proc/self/maps".as_ptr()) } == 0 {
        // SAFETY: as above.
        unsafe { backtrace(frames.as_mut_ptr(), frames.len() as c_int) };
        frames.into_iter().for_each(|address| report(function, address, 0));
    }
}

/// From here on another process may log too, or the warden's notices may have to keep their place
/// among this one's calls.
fn share_log(_function: &str, _address: usize, _number: usize) {
    // SAFETY: this touches no memory.
    unsafe { dup2(SOCKET_FD, LOG_FD) };
}

macro_rules! label {
    ($name:ident) => {
        concat!("/dev/null/", stringify!($name), "\0")
    };
}

/// Whole words pass these functions' arguments and results on unchanged. Each is called as if it
/// were variadic: some are, and on POWER only such a call leaves them the stack space that they use.
macro_rules! interpose {
    ($($report:ident $name:ident($($word:ident $(: $kind:ty)?),*) $number:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($word: interpose!(@kind $($kind)?)),*) -> usize {
            type Function = unsafe extern "C" fn(usize, ...) -> usize;
            static REAL: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
            // SAFETY: the name ends in NUL, and the next definition takes these arguments.
            unsafe {
                if REAL.load(Relaxed).is_null() {
                    let name = concat!(stringify!($name), "\0");
                    REAL.store(dlsym(RTLD_NEXT, name.as_ptr().cast()), Relaxed);
                }
                $report(label!($name), return_address(0) as usize, $number);
                core::mem::transmute::<*mut c_void, Function>(REAL.load(Relaxed))($($word),*)
            }
        }
    )*};
    (@kind) => { usize };
    (@kind $kind:ty) => { $kind };
}

interpose! {
    report_once sysconf(name) name;
    report_once __sysconf(name) name;
    report_once getauxval(key) key;
    report_once __getauxval(key) key;
    report_once getpagesize(unused) 0;
    report_once __getpagesize(unused) 0;
    report_once valloc(size) 0;
    report_once pvalloc(size) 0;
    report_once malloc_usable_size(block) 0;
    report_once pthread_attr_getguardsize(attributes, size) 0;
    report_once pthread_mutexattr_setrobust(attributes, kind) 0;
    report_once mmap(address, length, protection, flags, file, offset) 0;
    report_once mmap64(address, length, protection, flags, file, offset: i64) 0;
    report_once mprotect(address, length, protection) 0;
    report_once madvise(address, length, advice) 0;
    report_once fstat(file, status) 0;
    report_once fstat64(file, status) 0;
    report_once sigaltstack(new, old) 0;
    report_once syscall(number, a, b, c, d, e, f) number;
    report pthread_getattr_np(thread, attributes) 0;
    report_once mremap(address, old_length, new_length, flags, new_address) 0;
    report sigaction(signal, new, old) signal;
    share_log fork(unused) 0;
    share_log posix_spawn(pid, path, actions, attributes, words, variables) 0;
    share_log posix_spawnp(pid, name, actions, attributes, words, variables) 0;
    share_log system(command) 0;
    share_log popen(command, direction) 0;
    share_log execv(path, words) 0;
    share_log execvp(name, words) 0;
    share_log execve(path, words, variables) 0;
    share_log connect(socket, address, length) 0;
    report_reader_of_maps open64(path, flags, mode) path;
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

/// Takes this library off the end of `LD_PRELOAD`, so the program sees the variables it was given.
extern "C" fn on_load() {
    let name = c"LD_PRELOAD".as_ptr();
    // SAFETY: no other thread reads the environment yet, and its strings are writable.
    unsafe {
        let value = getenv(name);
        let separator = if value.is_null() { value } else { strrchr(value, b':'.into()) };
        if separator.is_null() {
            unsetenv(name);
        } else {
            *separator = 0;
        }
    }
    report(label!(loaded), 0, 0);
}
