// Part of each merged doctest program, so it must compile in every edition. It forks a process for
// each doctest, which under emulation costs far less than starting one.

use std::fs::File;
use std::io::Write;
use std::os::fd::FromRawFd;

unsafe extern "C" {
    fn fork() -> i32;
    fn waitpid(pid: i32, status: *mut i32, options: i32) -> i32;
}

/// Returns only in a new process, with the number of the doctest that it is to run.
pub fn serve(variable: &str, results: i32) -> usize {
    let selection = ::std::env::var(variable).unwrap_or_default();
    // SAFETY: the process has one thread, and the harness opened the descriptor for us.
    let mut results = unsafe {
        ::std::env::remove_var(variable);
        File::from_raw_fd(results)
    };
    let mut report = |line: String| results.write_all(line.as_bytes()).unwrap();
    for index in selection.split(',').filter_map(|number| number.parse::<usize>().ok()) {
        report(::std::format!("started {}\n", index));
        let mut status = 0;
        // SAFETY: with one thread the child may run any code, and `status` is a live integer.
        let reaped = unsafe {
            match fork() {
                0 => return index,
                -1 => -1,
                child => waitpid(child, &mut status, 0),
            }
        };
        ::std::assert!(reaped > 0, "cannot run a doctest in a process of its own");
        report(::std::format!("ended {} {}\n", index, status));
    }
    ::std::process::exit(0)
}
