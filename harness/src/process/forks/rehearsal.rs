// The part of the preloaded library that needs libtest's unstable types. Where it does not compile,
// each test's process is started afresh.

use test::{ShouldPanic, StaticTestFn, StaticTestName, TestDesc, TestDescAndFn, TestType};

/// Has libtest run a test called `name` that does nothing.
///
/// # Safety
/// `entry` is `test_main_static` of the libtest that this was compiled against.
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
    let _same_type: fn(&[&TestDescAndFn]) = test::test_main_static;
    // SAFETY: the caller's promise.
    let entry: fn(&[&TestDescAndFn]) = unsafe { std::mem::transmute(entry) };
    entry(&[&TestDescAndFn { desc, testfn: StaticTestFn(|| Ok(())) }]);
}
