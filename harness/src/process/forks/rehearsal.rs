// The part of the preloaded library that needs libtest's unstable types. Where it does not compile,
// each test's process is started afresh.

use test::{ShouldPanic, StaticTestFn, StaticTestName, TestDesc, TestDescAndFn, TestType};

/// Has libtest run a test called `name` that does nothing.
///
/// # Safety
/// `entry` is `libtest_entry` of the libtest that this was compiled against.
pub unsafe fn rehearse(entry: *mut std::ffi::c_void, name: &'static str) {
    let desc = TestDesc {
        name: StaticTestName(name),
        ignore: false,
        ignore_message: None,
        source_file: "",
        start_line: 0,
        start_col: 0,
        end_line: 0,
        end_col: 0,
        should_panic: ShouldPanic::No,
        compile_fail: false,
        no_run: false,
        test_type: TestType::Unknown,
    };
    // SAFETY: the caller's promise.
    let entry = unsafe { with_type_of(libtest_entry, entry) };
    let test = Box::leak(Box::new(TestDescAndFn { desc, testfn: StaticTestFn(|| Ok(())) }));
    let _ = entry(Box::leak(Box::new([&*test])));
}

/// What the entry returns differs between versions of libtest.
///
/// # Safety
/// `address` is that of a function with this type.
unsafe fn with_type_of<T, R>(_known: fn(T) -> R, address: *mut std::ffi::c_void) -> fn(T) -> R {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute(address) }
}
