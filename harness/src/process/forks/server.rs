// The foreign half of a fork server. It is part of each merged doctest program, so it must compile
// in every edition.

use std::ffi::CString;
use std::fs::File;
use std::io::{Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

unsafe extern "C" {
    fn fork() -> i32;
    fn waitpid(pid: i32, status: *mut i32, options: i32) -> i32;
    fn prctl(option: i32, ...) -> i32;
    fn fcntl(descriptor: i32, command: i32, ...) -> i32;
    fn signal(number: i32, handler: usize) -> usize;
    fn raise(number: i32) -> i32;
    fn _exit(code: i32) -> !;
}

const PR_SET_CHILD_SUBREAPER: i32 = 36;
const F_SETFL: i32 = 4;
const WNOHANG: i32 = 1;
const SIG_DFL: usize = 0;

pub struct ForkRequest {
    pub words: Vec<CString>,
    pub is_first: bool,
}

/// Forks a process for each request, and returns only in those.
///
/// A request is its length and then words that end in NUL. When its process has exited, the first
/// word and the exit code are written to each stream.
///
/// # Safety
/// The process has one thread, and the harness opened both descriptors.
pub unsafe fn serve(requests: i32, results: i32) -> ForkRequest {
    let descriptors = [1, 2, results];
    // SAFETY: the caller's promise. The streams are never closed here.
    let (mut requests, streams) = unsafe {
        prctl(PR_SET_CHILD_SUBREAPER, 1usize);
        (
            File::from_raw_fd(requests),
            descriptors.map(|it| ManuallyDrop::new(File::from_raw_fd(it))),
        )
    };
    let mut is_first = true;
    while let Ok(mut words) = read_words(&mut requests) {
        let mut mark = words.remove(0).into_bytes();
        // SAFETY: with one thread the child may run any code.
        match unsafe { fork() } {
            0 => return ForkRequest { words, is_first },
            -1 => break,
            child => mark.push(await_tidy_exit(child)),
        }
        for (descriptor, stream) in descriptors.iter().zip(&streams) {
            // SAFETY: this touches no memory. It undoes a test's choice not to block.
            unsafe { fcntl(*descriptor, F_SETFL, 0) };
            let _ = (&**stream).write_all(&mark);
        }
        is_first = false;
    }
    ::std::process::abort()
}

fn read_words(requests: &mut File) -> ::std::io::Result<Vec<CString>> {
    let mut length = [0; 4];
    requests.read_exact(&mut length)?;
    let mut bytes = ::std::vec![0; u32::from_le_bytes(length) as usize];
    requests.read_exact(&mut bytes)?;
    let word = |word: &[u8]| CString::from_vec_with_nul(word.to_vec()).unwrap();
    Ok(bytes.split_inclusive(|byte| *byte == 0).map(word).collect())
}

/// If `child` dies by a signal or leaves a process behind, the server ends as it did. The harness
/// then explains the death and clears up, as for any process.
fn await_tidy_exit(child: i32) -> u8 {
    let (mut status, mut others) = (0, 0);
    // SAFETY: both statuses are live integers, and the other calls touch no memory.
    unsafe {
        loop {
            match waitpid(-1, &mut status, 0) {
                -1 => ::std::process::abort(),
                ended if ended == child => break,
                _orphan => {}
            }
        }
        let status = ExitStatus::from_raw(status);
        match (status.code(), status.signal()) {
            (Some(code), _) if waitpid(-1, &mut others, WNOHANG) < 0 => return code as u8,
            (Some(code), _) => _exit(code),
            (_, number) => {
                signal(number.unwrap_or_default(), SIG_DFL);
                raise(number.unwrap_or_default());
            }
        }
    }
    ::std::process::abort()
}
