//! Where the linker puts functions.

use xarch_tests::{Fixture, Status};

/// A test that each of many callers lies near its callee, which is in another module.
fn pairs() -> Fixture {
    let each =
        |text: &str| -> String { (0..300).map(|n| text.replace('N', &n.to_string())).collect() };
    Fixture::library(&format!(
        "mod callers {{ {} }}
        mod callees {{ {} }}
        static PAIRS: &[[fn() -> u32; 2]] = &[{}];
        #[test] fn near() {{
            for (n, [caller, callee]) in (0..).zip(PAIRS) {{
                assert_eq!(caller(), n + 1);
                assert!((*caller as usize).abs_diff(*callee as usize) < 4096, \"far apart\");
            }}
        }}",
        each("pub fn fN() -> u32 { crate::callees::fN() + 1 }"),
        each("pub fn fN() -> u32 { N }"),
        each("[callers::fN, callees::fN],"),
    ))
}

#[test]
fn callers_lie_beside_their_callees() {
    let ran = pairs().test("--arch s390x,ppc64le --lib --no-triage").exits(0);
    assert_eq!(ran.names(Status::Passed), ["near", "near"]);
}

#[test]
fn an_order_of_the_users_own_stands() {
    let fixture = pairs();
    fixture.write("order.txt", "main\n");
    fixture.write(
        ".cargo/config.toml",
        "build.rustflags = ['-Clink-arg=-Wl,--symbol-ordering-file=order.txt']",
    );
    fixture.test("--arch s390x --lib --no-triage").exits(100).says("far apart");
}
