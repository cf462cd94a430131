//! Room for the passes that recurse over source, however small the caller's stack is.

/// Unoptimised s390x frames are the largest, and one level of nesting takes several.
const BYTES_PER_LEVEL: usize = 64 << 10;
/// So many levels fit beside other work in the 2 MiB of a default thread.
const SHALLOW: u32 = 24;

/// Runs `work` on a stack that is large enough for `nesting` levels of source.
pub fn with_room_for<T: Send>(nesting: u32, work: impl FnOnce() -> T + Send) -> T {
    if nesting <= SHALLOW {
        return work();
    }
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(nesting as usize * BYTES_PER_LEVEL)
            .spawn_scoped(scope, work)
            .expect("a thread can be started")
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
